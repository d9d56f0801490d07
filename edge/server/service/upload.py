"""Splits a request into its files and its parameters, in memory. Starlette's form parser spools files to disk."""

import math
import reprlib
from dataclasses import dataclass, field

from python_multipart import FormParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, parse_options_header

from edge.core.errors import InputError

IMAGE_PART_NAME = "file"
MULTIPART_MEDIA_TYPE = "multipart/form-data"
MAX_PART_COUNT = 64
MAX_PARAMETER_BYTES = 1000

Parameter = tuple[str, str]  # name and value


@dataclass(frozen=True)
class RawRequest:
    body: bytes
    content_type: str
    query_parameters: list[Parameter]


@dataclass
class Upload:
    """The content of a request. `attachments` are the files other than `image`, by part name."""

    image: bytes = b""
    parameters: list[Parameter] = field(default_factory=list)
    attachments: dict[str, bytes] = field(default_factory=dict)


def parse_upload(request: RawRequest) -> Upload:
    """A body that is not multipart is the image, whatever its Content-Type."""
    media_type, media_type_options = parse_options_header(request.content_type)
    upload = Upload(parameters=list(request.query_parameters))
    if media_type.lower() == MULTIPART_MEDIA_TYPE.encode():
        for part in _parse_parts(request.body, media_type_options.get(b"boundary")):
            _add_part(upload, part)
    else:
        upload.image = request.body
    if not upload.image:
        raise InputError(
            f"The request has no image. Send one as the body, or as the multipart part {IMAGE_PART_NAME!r}."
        )
    return upload


@dataclass(frozen=True)
class _Part:
    name: str
    content: bytes
    is_file: bool


def _parse_parts(body: bytes, boundary: bytes | None) -> list[_Part]:
    parts: list[_Part] = []
    is_complete = False

    def append_part(parsed: Field | File) -> None:
        if len(parts) == MAX_PART_COUNT:
            raise InputError(f"The multipart body has more than {MAX_PART_COUNT} parts. Send one image per request.")
        name = (parsed.field_name or b"").decode(errors="replace")
        if isinstance(parsed, File):
            parsed.file_object.seek(0)
            parts.append(_Part(name, parsed.file_object.read(), is_file=bool(parsed.file_name)))
        else:
            parts.append(_Part(name, parsed.value or b"", is_file=False))

    def mark_complete() -> None:
        nonlocal is_complete
        is_complete = True

    if not boundary:
        raise InputError(f"The Content-Type {MULTIPART_MEDIA_TYPE} has no boundary. Let the HTTP client set it.")
    config = {"MAX_MEMORY_FILE_SIZE": math.inf}
    try:
        form_parser = FormParser(MULTIPART_MEDIA_TYPE, append_part, append_part, mark_complete, boundary, config=config)
        part_parser, form_parser.parser = form_parser.parser, None  # their reference cycle would keep the parts alive
        assert part_parser is not None
        part_parser.write(body)
    except FormParserError as error:
        raise InputError(f"The multipart body is malformed ({error}). Check its boundary and headers.") from error
    if not is_complete:
        raise InputError("The multipart body has no closing boundary. Send all of it.")
    return parts


def _add_part(upload: Upload, part: _Part) -> None:
    if not (part.content or part.is_file):  # a form's input that was left blank
        return
    if part.name in upload.attachments or (part.name == IMAGE_PART_NAME and upload.image):
        raise InputError(f"The multipart part {reprlib.repr(part.name)} is repeated. Send one image per request.")
    if part.name == IMAGE_PART_NAME:
        upload.image = part.content
    elif part.is_file:
        upload.attachments[part.name] = part.content
    elif len(part.content) <= MAX_PARAMETER_BYTES:
        upload.parameters.append((part.name, part.content.decode(errors="replace")))
    else:
        raise InputError(
            f"The multipart field {reprlib.repr(part.name)} exceeds {MAX_PARAMETER_BYTES} bytes. "
            "If it is an image, give the part a filename."
        )
