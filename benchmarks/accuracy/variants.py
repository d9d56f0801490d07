"""The variants of one model that are scored: PyTorch, and each precision on each backend."""

import argparse
import contextlib
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from benchmarks.accuracy.scope import RowGroup
from convert.exporting.model_selection import ModelSelection
from edge.backends import AUTO, BACKENDS, get_backend, list_cpu_backends, select_backend
from edge.backends.base import Backend
from edge.compiler.precision_conversion import convert_precision
from edge.core.errors import BackendError
from edge.core.images import resize_to_network_input
from edge.core.types import Pixels
from edge.inference.saliency import Saliency
from edge.model.files import ModelFiles
from edge.model.precision import Precision
from edge.postprocess.resampling import Edges, upsample_probabilities

PYTORCH_VARIANT = "PyTorch FP32"
Predictor = Callable[[Pixels], Pixels]
PredictorOpener = Callable[[], contextlib.AbstractContextManager[Predictor]]


def format_row_name(backend: Backend, precision: str | None) -> str:
    return f"{backend.name} {precision.upper()}" if precision else backend.name


@dataclass(frozen=True)
class ModelVariants:
    """Lists functions that each open one variant, keyed by row name."""

    arguments: argparse.Namespace
    selection: ModelSelection
    files: ModelFiles
    temporary_directory: Path

    def open_default(self) -> Saliency:
        """Open the model as `run` does with the same options, fallbacks included."""
        return self._open_saliency(self.arguments.backend or AUTO, self.arguments.precision or AUTO)

    def select_backend(self) -> Backend:
        precision = Precision.parse(self.arguments.precision or AUTO)
        return select_backend(self.arguments.backend or AUTO, precision, self.files.graph)

    def list_variants(self, groups: Container[RowGroup], default_backend: Backend) -> dict[str, PredictorOpener]:
        """The result can include the default variant, under the same name."""
        requested_precision = self.arguments.precision
        openers: dict[str, PredictorOpener] = {}
        if RowGroup.PYTORCH in groups:
            openers[PYTORCH_VARIANT] = self._open_pytorch
        is_backend_fixed = self.arguments.backend or default_backend.is_artifact_path(self.files.graph)
        compares_backends = RowGroup.BACKENDS in groups and not is_backend_fixed
        backends = [default_backend] if RowGroup.PRECISIONS in groups else []
        if compares_backends:
            backends += [backend for backend in list_cpu_backends() if backend is not default_backend]
        for backend in backends:
            for precision in [requested_precision] if requested_precision else backend.precisions:
                openers[format_row_name(backend, precision)] = partial(self._open_saliency, backend.name, precision)
        if compares_backends and requested_precision in (None, Precision.INT8):
            reference_backend = list_cpu_backends()[-1]
            for backend in map(get_backend, BACKENDS):
                if backend.is_gpu and Precision.INT8 in backend.precisions and backend is not default_backend:
                    name = f"{backend.title}'s INT8 graph, on {reference_backend.name}"
                    openers[name] = partial(self._open_simulated_int8, backend, reference_backend)
        return openers

    @contextlib.contextmanager
    def _open_pytorch(self) -> Iterator[Predictor]:
        if not self.files.weights:
            raise BackendError(f"{self.files.name} has no PyTorch weights. For this row, pass a checkpoint as --model.")
        network = replace(self.selection, model=None, weights=self.files.weights).create_network()
        from convert.networks import predict_masks

        def predict_mask(image: Pixels) -> Pixels:
            probabilities = predict_masks(network, resize_to_network_input(image, network.spec.input_size)[None])[0]
            return upsample_probabilities(probabilities, image, Edges.parse(self.arguments.edges))

        yield predict_mask

    def _open_saliency(self, backend_name: str, precision: str) -> Saliency:
        arguments = self.arguments
        ranges = arguments.ranges if precision in (Precision.INT8, AUTO) else None
        model = self.selection.prepare_model_argument(self.files, self.temporary_directory)
        input_size = arguments.input_size
        return Saliency(model, backend_name, precision, edges=arguments.edges, ranges=ranges, input_size=input_size)

    def _open_simulated_int8(self, gpu_backend: Backend, reference_backend: Backend) -> Saliency:
        """Run the INT8 graph of `gpu_backend`, which is unavailable, on `reference_backend`."""
        path = self.temporary_directory / f"{self.files.name}-int8.onnx"
        path.write_bytes(convert_precision(self.files, Precision.INT8, gpu_backend).graph.onnx)
        return Saliency(path, reference_backend.name, edges=self.arguments.edges)
