"""Loads a user's engine file, and validates it on this GPU."""

import re
import shlex
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from edge.backends.base import Backend
from edge.backends.session import Session
from edge.compiler.record import Artifact, BuildRecord, get_record_path
from edge.compiler.request import BuildRequest, LoadedModel
from edge.compiler.subprocess_tasks import read_file_record
from edge.compiler.validation import log_build_warnings, validate_session
from edge.core.errors import BackendError, InputError, StaleArtifactError
from edge.core.subprocess_runner import run_in_subprocess
from edge.model.files import ModelFiles
from edge.model.lookup import find_bundled_name, find_model
from edge.model.precision import Precision
from edge.model.registry import DEFAULT_MODEL

_TARGET_OPTION = re.compile(r" --target \w+(?= -o )")


def load_engine_file(request: BuildRequest, backend: Backend) -> LoadedModel:
    path = request.model.graph
    record = _load_record(path)
    precision = record.precision if record else None
    if request.precision not in (None, precision):
        raise InputError(
            f"{path} is {precision or 'of unknown precision'}, not {request.precision}. "
            "Omit precision, or build another engine."
        )
    device = backend.find_device(library=record.library if record else "")
    data = path.read_bytes()
    try:
        session = backend.open_session(data, precision, device, request.thread_count)
    except StaleArtifactError as error:
        origin = f"{record.library} for {record.processor}" if record else "an unknown TensorRT for an unknown GPU"
        raise BackendError(
            f"{path} was built with {origin}, and this machine has {device.library} on {device.processor}. {error} "
            f"Rebuild it here: {_format_rebuild_command(path, record)}"
        ) from error
    with ExitStack() as on_failure:
        on_failure.callback(session.close)
        request.model.require_input_size(session.input_size)
        reference = record if record and record.expected else _find_reference(path, record, session)
        validate_session(session, reference, str(path))
        log_build_warnings(reference, str(path))
        on_failure.pop_all()
    return LoadedModel(backend, device, data, precision, reference.spec, session, request.thread_count)


def _find_reference(engine_path: Path, record: BuildRecord | None, session: Session) -> BuildRecord:
    """Return a record with expected masks, for an engine whose own record is missing or has none."""
    onnx_path = engine_path.with_suffix(".onnx")
    if onnx_path.is_file():
        files = ModelFiles(onnx_path.stem, onnx_path)
    elif bundled_name := record and find_bundled_name(record.spec.weights_hash):
        files = find_model(bundled_name, input_size=session.input_size)
    else:
        raise InputError(
            f"{engine_path} cannot be validated on this GPU: there is neither a build record with expected masks nor "
            f"{onnx_path.name} beside it. Copy the ONNX file that it was built from to {onnx_path}, or rebuild it."
        )
    reference = run_in_subprocess(read_file_record, files)
    if record:
        return replace(record, expected=reference.expected, is_compared_with_fp32=reference.is_compared_with_fp32)
    # Another tool can build an FP32 file with TensorRT's FP16 or TF32 flag.
    return replace(reference, precision=Precision.FP16) if reference.precision is Precision.FP32 else reference


def _load_record(engine_path: Path) -> BuildRecord | None:
    if not get_record_path(engine_path).exists():
        return None
    try:
        return Artifact.load(engine_path).record
    except StaleArtifactError as error:
        raise InputError(f"{error} Rebuild it: {_format_rebuild_command(engine_path, None)}") from error


def _format_rebuild_command(engine_path: Path, record: BuildRecord | None) -> str:
    onnx_path = engine_path.with_suffix(".onnx")
    if record and record.command and not onnx_path.exists():
        return _TARGET_OPTION.sub("", record.command)  # this GPU replaces the recorded target
    model = str(onnx_path) if onnx_path.exists() else DEFAULT_MODEL
    batch_argv = ["--batch", str(record.batch_size)] if record and record.batch_size > 1 else []
    return shlex.join(["edge-saliency", "build", "--model", model, *batch_argv, "-o", str(engine_path)])
