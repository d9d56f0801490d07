"""Selects a backend and a precision, then loads the artifact from the cache or compiles and validates it."""

import logging
import timeit
from contextlib import ExitStack, closing
from dataclasses import replace

from edge.backends import run_with_fallback, select_backend
from edge.backends.base import Backend, OnnxGraph
from edge.backends.session import Session
from edge.compiler.engine_file import load_engine_file
from edge.compiler.record import Artifact, Timing
from edge.compiler.request import BuildRequest, BuildResult, LoadedModel
from edge.compiler.subprocess_tasks import compile_fp16_baseline, compile_model, read_file_precision
from edge.compiler.validation import log_build_warnings, validate_session
from edge.core.cache import (
    compute_source_digest,
    evict_entries,
    get_cache_path,
    ignore_cache_write_errors,
    load_or_build,
)
from edge.core.errors import AccuracyError, BackendError
from edge.core.overwrite import ALWAYS_REPLACE
from edge.core.subprocess_runner import run_in_subprocess
from edge.model.precision import Precision

log = logging.getLogger("edge.compiler")

TIMING_ROUND_COUNT = 10  # the fastest round is reported
CALLS_PER_ROUND = 20


def load_model(request: BuildRequest) -> LoadedModel:
    """Load the model on this machine: from the cache, or by building, validating and caching it."""

    def load_on_backend(backend: Backend) -> LoadedModel:
        if backend.is_artifact_path(request.model.graph):
            return load_engine_file(request, backend)
        builder = _Builder(request, backend)
        return load_or_build(builder.cache_path, builder.load_cached, builder.build_and_load)

    return run_with_fallback(request.backend, request.precision, request.model.graph, load_on_backend)


def build_model(request: BuildRequest) -> BuildResult:
    """Build and validate a new artifact, even if one is cached. The caller closes the result's session."""
    builder = _Builder(request, select_backend(request.backend, request.precision))
    result = builder.build()
    evict_entries(builder.cache_path.parent)
    return result


class _Builder:
    def __init__(self, request: BuildRequest, backend: Backend) -> None:
        self._request = request if backend.is_gpu else replace(request, batch_size=1)
        self._backend = backend
        self._device = backend.find_device(request.target)
        self._precisions = self._resolve_precisions()
        # A self-contained ONNX file can already be FP16 or INT8, and "auto" then means that precision.
        self._uses_file_precision = request.precision is None and request.model.is_self_contained
        cache_key_parts = (
            request.model.fingerprint,
            self._precisions,
            self._uses_file_precision,
            self._request.batch_size,
            request.interface,
            backend.name,
            backend.quantization_scheme,
            self._device,
            compute_source_digest(),
        )
        name = f"{request.model.name}-{self._precisions[0]}"
        self.cache_path = get_cache_path(name, backend.suffix, *cache_key_parts)

    def load_cached(self) -> LoadedModel:
        artifact = Artifact.load(self.cache_path)
        return self._create_loaded_model(self._open_session(artifact.data, artifact.record.precision), artifact)

    def build_and_load(self) -> LoadedModel:
        result = self.build()
        assert result.session
        return self._create_loaded_model(result.session, result.artifact)

    def build(self) -> BuildResult:
        """Build in the first candidate precision that passes validation."""
        file_precision = self._read_file_precision() if self._uses_file_precision else Precision.FP32
        *faster_precisions, last_precision = self._precisions if file_precision is Precision.FP32 else (file_precision,)
        for precision in faster_precisions:
            try:
                return self._build_in_precision(precision)
            except AccuracyError as error:
                log.warning("Trying a slower precision. %s", error)
        return self._build_in_precision(last_precision)

    def _resolve_precisions(self) -> tuple[Precision, ...]:
        """Return the candidate precisions, in the order to try them."""
        backend = self._backend
        requested = self._request.precision
        unsupported = self._device.unsupported_precisions
        supported = [precision for precision in backend.precisions if precision not in unsupported]
        if requested is None:
            has_ranges = bool(self._request.model.ranges)
            usable = [precision for precision in supported if precision is not Precision.INT8 or has_ranges]
            return tuple(precision for precision in backend.auto_precisions if precision in usable)
        if requested not in supported:
            raise BackendError(
                f"{backend.title} on {self._device.processor} does not run {requested.name}. "
                f"Set precision to one of: {', '.join(supported)}."
            )
        return (requested,)

    def _read_file_precision(self) -> Precision:
        precision = run_in_subprocess(read_file_precision, self._request.model)
        if self._backend.is_gpu and precision not in self._backend.precisions:  # CPU backends run any graph
            raise BackendError(
                f"{self._request.model.graph} is {precision.name}, which {self._backend.title} does not run. "
                "Use the FP32 export, or another backend."
            )
        return precision

    def _build_in_precision(self, precision: Precision) -> BuildResult:
        name = self._request.model.name
        hint = "This can take minutes." if self._backend.has_slow_build else "It is then cached."
        log.info("Building %s in %s for %s. %s", name, precision.name, self._device, hint)
        result = run_in_subprocess(compile_model, self._request, precision, self._backend, self._device)
        if not self._device.is_present:
            return result
        artifact = result.artifact
        with ExitStack() as on_failure:
            session = on_failure.enter_context(closing(self._open_session(artifact.data, precision)))
            subject = f"The engine of {name} on {self._backend.title}"
            record = replace(
                artifact.record,
                engine_difference=validate_session(session, artifact.record, subject),
                engine_layers=session.count_layer_precisions(),
                capture_failure=session.capture_failure,
                timing=self._time_against_fp16(session, result.graph),
            )
            artifact = replace(artifact, record=record)
            with ignore_cache_write_errors():
                artifact.save(self.cache_path, ALWAYS_REPLACE)
            on_failure.pop_all()
        return replace(result, artifact=artifact, session=session)

    def _time_against_fp16(self, session: Session, graph: OnnxGraph) -> Timing | None:
        if not (self._backend.needs_fp16_baseline and graph.precision is Precision.INT8):
            return None
        log.info("Building an FP16 baseline, to compare its speed with INT8.")
        try:
            baseline = run_in_subprocess(compile_fp16_baseline, graph, self._backend, self._device)
            with closing(self._open_session(baseline.data, Precision.FP16)) as baseline_session:
                return Timing(int8=_measure_milliseconds(session), fp16=_measure_milliseconds(baseline_session))
        except BackendError as error:
            log.warning("INT8 was not timed against FP16. %s", error)
            return None

    def _open_session(self, data: bytes, precision: Precision) -> Session:
        return self._backend.open_session(data, precision, self._device, self._request.thread_count)

    def _create_loaded_model(self, session: Session, artifact: Artifact) -> LoadedModel:
        record = artifact.record
        log_build_warnings(record, self._request.model.name)
        thread_count = self._request.thread_count
        return LoadedModel(
            self._backend, self._device, artifact.data, record.precision, record.spec, session, thread_count
        )


def _measure_milliseconds(session: Session) -> float:
    round_seconds = timeit.repeat(session.forward_on_device, number=CALLS_PER_ROUND, repeat=TIMING_ROUND_COUNT)
    return 1000 * min(round_seconds) / CALLS_PER_ROUND
