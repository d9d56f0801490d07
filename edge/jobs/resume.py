"""The resume hash, which is stored in each output file and identifies its input and options.

The serialization is a stored format. It has the syntax of Python's repr, and its type names are fixed labels that do
not follow the classes. Changing it makes every directory job write its finished outputs again.
"""

import enum
import functools
import hashlib
from dataclasses import fields
from pathlib import Path

import numpy as np

from edge.core.errors import InputError
from edge.core.types import Box
from edge.inference.saliency import Saliency
from edge.jobs.tasks import FileTask
from edge.media.directories import InputFile
from edge.media.output_tag import read_output_hash
from edge.postprocess.options import DetectionOptions
from edge.postprocess.resampling import Edges
from edge.views import View

_READ_BLOCK_BYTES = 1 << 20
_VERSION_PREFIX = b"3"
_NO_AUDIO_SUFFIX = b"NoAudio"


class ResumeHasher:
    """Hashes an input file together with everything else that its output depends on."""

    def __init__(self, saliency: Saliency, view: View, smooth: bool, reuse: bool, audio: bool | None) -> None:
        self._omits_audio = audio is False
        reframing = saliency.options.reframing
        # Options at their defaults add nothing, so that the jobs of releases without them resume.
        suffix = _serialize_options("Reframing", vars(reframing)) if reframing.is_enabled else ""

        def serialize_options(edges: Edges) -> bytes:
            precision = _serialize_enum("Precision", saliency.precision)
            model = f"({saliency.files.fingerprint!r}, {precision}, {_serialize_enum('Edges', edges)})"
            detection = _serialize_detection(saliency.detection_options)
            return f"({model}, '{_serialize_view(view)}', {detection}, {smooth}, {reuse}){suffix}".encode()

        self._options = _VERSION_PREFIX + serialize_options(saliency.edges)
        # Release 0.2.0 had no prefix, and its default was BILINEAR. The files that it finished are not written again.
        self._version_2_options = serialize_options(Edges.BILINEAR if saliency.edges is Edges.AUTO else saliency.edges)
        self._hash_multi_page_file = functools.lru_cache(functools.partial(_hash_file, self._options))

    def compute_hash(self, file: InputFile) -> str:
        """The first page of a file has the hash of a single-page file."""
        if file.page is None:
            return _hash_file(self._options + self._get_audio_suffix(file), file.path)
        file_hash = self._hash_multi_page_file(file.path)
        return file_hash if file.page == 1 else hashlib.sha256(f"{file_hash}{file.page}".encode()).hexdigest()

    def is_up_to_date(self, task: FileTask, resume_hash: str) -> bool:
        """Raise InputError if the output must be written and the task's overwrite policy forbids that."""
        path = task.output_path
        if path is None or (task.is_explicit_output and path.suffix.lower() != ".png"):
            return False
        stored_hash = read_output_hash(path)
        if stored_hash and (stored_hash == resume_hash or stored_hash == self._compute_version_2_hash(task)):
            return True
        task.overwrite_policy.check(path)
        return False

    def _compute_version_2_hash(self, task: FileTask) -> str:
        return _hash_file(self._version_2_options + self._get_audio_suffix(task.input_file), task.input_path)

    def _get_audio_suffix(self, file: InputFile) -> bytes:
        return _NO_AUDIO_SUFFIX if file.is_video and self._omits_audio else b""


def _hash_file(serialized_options: bytes, input_path: Path) -> str:
    digest = hashlib.sha256(serialized_options)
    try:
        with input_path.open("rb") as file:
            while block := file.read(_READ_BLOCK_BYTES):
                digest.update(block)
    except OSError as error:
        raise InputError(f"Cannot read {input_path}: {error.strerror}. Check the path.") from error
    return digest.hexdigest()


def _serialize_enum(label: str, member: enum.Enum | None) -> str:
    return "None" if member is None else f"<{label}.{member.value.upper()}: {member.value!r}>"


def _serialize_view(view: View) -> str:
    options = {field.name: getattr(view.renderer, field.name) for field in fields(view.renderer)}
    return _serialize_options(view.name.capitalize(), options)


def _serialize_detection(detection: DetectionOptions) -> str:
    options = {name: value for name, value in vars(detection).items() if name != "empty_scene"}
    scene_hash = None if detection.empty_scene is None else hashlib.sha256(detection.empty_scene.data).hexdigest()
    return f"({_serialize_options('Focus', options)}, {scene_hash!r})"


def _serialize_options(label: str, options: dict[str, object]) -> str:
    """The keys are public option names, so a new option enters the hash without a change here."""
    assignments = ", ".join(f"{name}={_serialize_value(value)}" for name, value in options.items())
    return f"{label}({assignments})"


def _serialize_value(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"Backdrop({value.shape}, {hashlib.sha256(value.data).hexdigest()})"
    return "Box(x={}, y={}, width={}, height={})".format(*value) if isinstance(value, Box) else str(value)
