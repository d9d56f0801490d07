"""The per-file tasks of a directory job: their output paths and their results."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from edge.core.disk_space import find_existing_ancestor
from edge.core.errors import InputError
from edge.core.overwrite import ALWAYS_REPLACE, OverwritePolicy
from edge.core.serialization import JsonObject
from edge.core.stdout import is_standard_output
from edge.media.directories import InputFile, add_page_number, list_input_files
from edge.media.image_writer import WRITABLE_IMAGE_SUFFIXES
from edge.media.output_tag import REPLACE_OWNED_ONLY
from edge.sinks import Output
from edge.sinks.directory import map_output_paths, select_video_suffix
from edge.sources.base import Source
from edge.sources.files import ImageSource
from edge.views import View


@dataclass(frozen=True)
class FileTask:
    index: int
    input_file: InputFile
    output_path: Path | None
    is_explicit_output: bool = False  # the user named this output file
    writes_to_stdout: bool = False  # a PNG, in place of `output_path`
    error: str = ""  # why the file cannot be processed, if that is known in advance

    @property
    def input_path(self) -> Path:
        return self.input_file.path

    @property
    def is_video(self) -> bool:
        return self.input_file.is_video

    @property
    def overwrite_policy(self) -> OverwritePolicy:
        return ALWAYS_REPLACE if self.is_explicit_output else REPLACE_OWNED_ONLY


@dataclass
class TaskResult:
    task: FileTask
    is_up_to_date: bool = False  # a previous job wrote the output, so it was not written again
    has_no_subject: bool = False  # of an image
    error: str = ""  # why the file was skipped
    json_records: list[JsonObject] = field(default_factory=list)
    stdout_data: bytes = b""


def is_file_job(sources: Sequence[Source], outputs: Sequence[Output]) -> bool:
    """Return whether each input file has its own output. Otherwise the sources are streams."""
    if is_single_image(sources) and len(outputs) == 1 and is_standard_output(outputs[0].target):
        return True
    return all(source.is_still for source in sources) and not any(output.is_video for output in outputs)


def get_default_output(sources: Sequence[Source], view: View, image_suffix: str) -> str:
    """Return a path in the working directory: an image for a single image, and otherwise a directory."""
    stem = Path(sources[0].location).resolve().stem if len(sources) == 1 else "pictures"
    label = "crop" if view.renderer.is_identity else view.name  # "original" would misname an output
    return f"{stem}-{label}{image_suffix}" if is_single_image(sources) else f"{stem}-{label}/"


def create_tasks(
    sources: Sequence[Source], output: Output | None, view: View, image_suffix: str, is_explicit_output: bool
) -> list[FileTask]:
    """Return one task for each input file or page. If `output` is None, the tasks only find regions."""
    output_path = output.path if output else None
    inputs = [file for source in sources for file in list_input_files(Path(source.location), output_path)]
    if output and is_standard_output(output.target):
        if len(inputs) > 1:
            raise InputError(f"-o - writes one PNG, but {inputs[0].path} has {len(inputs)} pages. Pass a directory.")
        return [FileTask(0, inputs[0], None, writes_to_stdout=True)]
    if output is None or output_path is None:
        return [FileTask(index, file, None) for index, file in enumerate(inputs)]
    if not output.is_directory:
        if is_single_image(sources):  # the user did not name the files of its later pages
            return [
                FileTask(index, page, add_page_number(output_path, page.page), is_explicit_output and index == 0)
                for index, page in enumerate(inputs)
            ]
        if output_path.suffix.lower() in WRITABLE_IMAGE_SUFFIXES:
            raise InputError(f"-o {output.target} is one image, but there are {len(inputs)} inputs. Pass a directory.")
    _check_output_directory(output_path)
    output_paths = map_output_paths(inputs, output_path, select_video_suffix(view), image_suffix)
    subdirectories = {file.subdirectory for file in inputs}
    directories = {output_path / ancestor for path in subdirectories for ancestor in (path, *path.parents)}
    return [
        FileTask(index, file, path, error=_describe_directory_conflict(file, path) if path in directories else "")
        for index, (file, path) in enumerate(zip(inputs, output_paths, strict=True))
    ]


def _check_output_directory(directory: Path) -> None:
    """Raise one error before the model loads, in place of one for each file."""
    existing_path = find_existing_ancestor(directory)
    if not existing_path.is_dir():
        raise InputError(f"Cannot create {directory}, because {existing_path} is a file. Choose another with -o.")
    if existing_path != directory and not os.access(existing_path, os.W_OK):
        raise InputError(f"Cannot create {directory}, because {existing_path} is read-only. Choose another with -o.")


def _describe_directory_conflict(file: InputFile, output_path: Path) -> str:
    return f"The output of {file.path} would be {output_path}, which is the output of a subdirectory. Rename either."


def is_single_image(sources: Sequence[Source]) -> bool:
    return len(sources) == 1 and isinstance(sources[0], ImageSource)
