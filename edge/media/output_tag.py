"""The metadata tag that marks a file as an output of edge-saliency, and holds the hash of its input and options."""

import os
from pathlib import Path

from PIL import ExifTags

from edge.core.errors import InputError
from edge.core.overwrite import OverwritePolicy
from edge.media import png
from edge.media.image_reader import IMAGE_SUFFIXES, open_image

TAG_KEY = "edge-saliency"
RECORDING_TAG = "recording"  # replaces the hash if the input cannot be read again, as from a camera
_TRANSPORT_PACKET_BYTES = 188
_PNG_CHUNK_TYPE = b"tEXt"
_PNG_KEYWORD = TAG_KEY.encode() + b"\0"


def add_png_tag(data: bytes, input_hash: str) -> bytes:
    chunk = png.encode_chunk(_PNG_CHUNK_TYPE, _PNG_KEYWORD + input_hash.encode())
    return data[: png.HEADER_BYTES] + chunk + data[png.HEADER_BYTES :]


def format_tag(input_hash: str) -> str:
    """Return the value of a video's `comment` field, or of the EXIF Software field of an image that is not PNG."""
    return f"{TAG_KEY} {input_hash}"


def read_output_hash(path: Path) -> str | None:
    """Return the hash in the tag, "" if the file is missing or incomplete, or None if another program wrote it."""
    if not (path.is_file() and path.stat().st_size):
        return ""
    suffix = path.suffix.lower()
    if suffix == ".png":
        return _read_png_hash(path)
    if suffix == ".ts":
        return _read_transport_stream_hash(path)
    key, _, input_hash = (_read_exif_tag(path) if suffix in IMAGE_SUFFIXES else _read_video_tag(path)).partition(" ")
    return input_hash if key == TAG_KEY else None


def _is_reproducible_output(path: Path) -> bool:
    return read_output_hash(path) not in (None, RECORDING_TAG)


REPLACE_OWNED_ONLY = OverwritePolicy(is_owned=_is_reproducible_output)


def _read_png_hash(path: Path) -> str | None:
    with path.open("rb") as file:
        file.seek(png.HEADER_BYTES)
        text_length = int.from_bytes(file.read(4), "big")
        expected_prefix = _PNG_CHUNK_TYPE + _PNG_KEYWORD
        if file.read(len(expected_prefix)) != expected_prefix:
            return None
        input_hash = file.read(text_length - len(_PNG_KEYWORD))
        file.seek(-len(png.END_CHUNK), os.SEEK_END)
        return input_hash.decode(errors="replace") if file.read() == png.END_CHUNK else ""


def _read_transport_stream_hash(path: Path) -> str | None:
    """MPEG-TS has no comment field. The tag is the service name, which PyAV does not expose, in the first packet."""
    with path.open("rb") as file:
        packet = file.read(_TRANSPORT_PACKET_BYTES)
    tag_offset = packet.find(format_tag("").encode())
    if tag_offset < 1:
        return None
    tag_length = packet[tag_offset - 1]
    return packet[tag_offset : tag_offset + tag_length].decode(errors="replace").removeprefix(format_tag(""))


def _read_exif_tag(path: Path) -> str:
    try:
        with open_image(path) as image:
            return str(image.getexif().get(ExifTags.Base.Software, ""))
    except InputError:
        return ""


def _read_video_tag(path: Path) -> str:
    import av  # a job with only images starts faster without it

    try:
        with av.open(str(path.absolute())) as container:
            metadata = {name.lower(): value for name, value in container.metadata.items()}
    except (av.FFmpegError, UnicodeDecodeError):
        return ""
    return str(metadata.get("comment", ""))
