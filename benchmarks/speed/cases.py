"""The benchmark cases for one model, and the untimed setup of each."""

import importlib.util
import logging
import pkgutil
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.speed import results
from benchmarks.speed.baseline_sessions import BASELINE_SESSION_OPENERS
from benchmarks.speed.measure import BenchmarkCase, RunnerFactory
from benchmarks.speed.results import RunnerResult
from benchmarks.speed.runners import BaselineExportRunner, RembgRunner, SaliencyRunner
from benchmarks.speed.scope import RowGroup
from edge.backends.base import Backend, OnnxGraph
from edge.core.errors import BackendError, SaliencyError
from edge.core.subprocess_runner import run_in_subprocess
from edge.jobs.options import ModelOptions
from edge.model.files import ModelFiles
from edge.model.precision import Precision

log = logging.getLogger("edge.bench")


@dataclass(frozen=True)
class CaseBuilder:
    files: ModelFiles
    options: ModelOptions  # with the default precision
    ranges_path: Path | None  # for INT8, if the model has no ranges of its own
    backend: Backend
    temporary_directory: Path

    def list_cases(
        self, row_groups: Container[RowGroup], external_model_paths: Sequence[Path], use_compile: bool
    ) -> list[BenchmarkCase]:
        is_gpu = self.backend.is_gpu
        cases = []
        if RowGroup.EAGER in row_groups:
            cases.append(self._make_torch_case(results.EAGER_TORCH, "EagerTorchRunner", is_gpu))
        if RowGroup.OPTIMIZED in row_groups:
            cases.append(self._make_torch_case(results.OPTIMIZED_TORCH, "OptimizedTorchRunner", is_gpu, use_compile))
            if is_gpu:
                cases.append(self._make_torch_case(results.TORCH_GPU_PIPELINE, "GpuPipelineRunner", use_compile))
        if RowGroup.EXPORT in row_groups:
            cases.append(BenchmarkCase(RunnerResult(results.BASELINE_EXPORT), self._prepare_baseline_export))
        cases += self._list_saliency_cases(RowGroup.PRECISIONS in row_groups)
        for path in external_model_paths:
            prepare = partial(self._prepare_onnx_file, path, normalize=True)
            cases.append(BenchmarkCase(RunnerResult(path.name), prepare, has_same_network=False))
        if RowGroup.REMBG in row_groups:
            cases.append(BenchmarkCase(RunnerResult(results.REMBG), _prepare_rembg, has_same_network=False))
        return cases

    def _list_saliency_cases(self, include_other_precisions: bool) -> list[BenchmarkCase]:
        """The other precisions are FP32, INT8 and those that "auto" tries, as far as the backend supports them."""
        log.info("Loading %s", self.files.name)
        try:
            with self.options.open() as saliency:
                default_precision = saliency.precision
        except SaliencyError:
            if not include_other_precisions:
                raise
            default_precision = None  # each row reports its own error
        precisions = {Precision.FP32, Precision.INT8, *self.backend.auto_precisions} & set(self.backend.precisions)
        cases = []
        for precision in Precision:
            if precision is default_precision:
                cases.append(_make_saliency_case(f"ours, {precision.name} (default)", self.options, is_default=True))
            elif include_other_precisions and precision in precisions:
                ranges_path = self.ranges_path if precision is Precision.INT8 else None
                options = replace(self.options, precision=precision, ranges=ranges_path)
                cases.append(_make_saliency_case(f"ours, {precision.name}", options))
        if include_other_precisions and self.backend.name == "tensorrt":  # the portable GPU backend is timed too
            cases.append(_make_saliency_case("ours, cuda", replace(self.options, backend="cuda")))
        return cases

    def _make_torch_case(self, row_name: str, class_name: str, *arguments: bool) -> BenchmarkCase:
        def prepare_runner() -> RunnerFactory:
            return partial(_call_torch_module, class_name, self._get_weights_path(), self.files.input_size, *arguments)

        return BenchmarkCase(RunnerResult(row_name), prepare_runner)

    def _prepare_baseline_export(self) -> RunnerFactory:
        path = self.temporary_directory / "baseline.onnx"
        arguments = self._get_weights_path(), self.files.input_size, path, self.backend.is_gpu
        run_in_subprocess(_call_torch_module, "export_baseline", *arguments)
        return self._prepare_onnx_file(path, normalize=False)

    def _prepare_onnx_file(self, path: Path, normalize: bool) -> RunnerFactory:
        backend = self.backend
        if backend.name not in BASELINE_SESSION_OPENERS:
            raise BackendError(f"Backend {backend.name} has no entry in benchmarks/speed/baseline_sessions.py.")
        if backend.is_gpu:
            graph = OnnxGraph(path.read_bytes(), Precision.FP32)
            compiled_model = run_in_subprocess(backend.compile, graph, backend.find_device())
            path = self.temporary_directory / f"{path.stem}{backend.suffix}"
            path.write_bytes(compiled_model.data)
        return partial(BaselineExportRunner, path, backend.name, normalize)

    def _get_weights_path(self) -> Path:
        if not (importlib.util.find_spec("torch") and importlib.util.find_spec("timm")):
            raise BackendError('PyTorch is not installed. For this row, run: pip install ".[convert]"')
        if not self.files.weights:
            raise BackendError(f"{self.files.name} has no PyTorch weights. For this row, pass a checkpoint as --model.")
        return self.files.weights


def _make_saliency_case(row_name: str, options: ModelOptions, is_default: bool = False) -> BenchmarkCase:
    def prepare_runner() -> RunnerFactory:
        options.open().close()  # fills the cache, so that the build counts toward neither time nor memory
        return partial(SaliencyRunner, options)

    return BenchmarkCase(RunnerResult(row_name, is_baseline=False, is_default=is_default), prepare_runner)


def _prepare_rembg() -> RunnerFactory:
    if not importlib.util.find_spec("rembg"):
        raise BackendError('rembg is not installed. For this row, run: pip install "rembg[cpu]"')
    run_in_subprocess(_fetch_rembg_weights)
    return RembgRunner


def _fetch_rembg_weights() -> None:
    RembgRunner()


def _call_torch_module(name: str, *arguments: object) -> Any:
    """Call `name` in `torch_runners`. It is resolved here, so that only the subprocess imports PyTorch."""
    return pkgutil.resolve_name(f"benchmarks.speed.torch_runners:{name}")(*arguments)
