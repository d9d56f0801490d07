"""The build steps that run in a subprocess, so that the caller imports neither the onnx package nor the compiler."""

from contextlib import closing
from dataclasses import replace

from edge.backends import list_cpu_backends
from edge.backends.base import Backend, CompiledModel, Device, OnnxGraph
from edge.compiler.record import Artifact, BuildRecord
from edge.compiler.request import BuildRequest, BuildResult
from edge.compiler.validation import validate_masks
from edge.core.errors import MissingLibraryError
from edge.core.types import Floats
from edge.model.files import ModelFiles
from edge.model.precision import Precision
from edge.model.samples import load_sample_inputs


def read_file_precision(files: ModelFiles) -> Precision:
    from edge.graph.load import load_graph
    from edge.graph.metadata import read_precision

    return read_precision(load_graph(files))


def read_file_record(files: ModelFiles) -> BuildRecord:
    """Return the specification, precision and expected masks of a model, without converting it."""
    from edge.compiler.precision_conversion import create_record
    from edge.graph.load import load_graph
    from edge.graph.metadata import read_precision

    model = load_graph(files)
    return create_record(model, read_precision(model), files)


def compile_model(request: BuildRequest, precision: Precision, backend: Backend, device: Device) -> BuildResult:
    """If `device` is not present, the graph is validated on the CPU in place of the artifact."""
    from edge.compiler.precision_conversion import convert_interface, convert_precision, make_portable

    typed_graph = convert_precision(request.model, precision, backend, request.batch_size)
    record = typed_graph.record
    if not device.is_present and record.expected and record.is_compared_with_fp32:
        masks = _compute_masks_on_cpu(make_portable(typed_graph.graph))
        difference = validate_masks(masks, record.expected, precision, f"The graph of {request.model.name}")
        record = replace(record, graph_difference=difference)
    graph = convert_interface(typed_graph.graph, request.interface, request.batch_size)
    compiled = backend.compile(graph, device)
    record = replace(record, library=device.library, processor=device.processor, typing_mode=compiled.typing_mode)
    return BuildResult(Artifact(compiled.data, record), graph)


def compile_fp16_baseline(graph: OnnxGraph, backend: Backend, device: Device) -> CompiledModel:
    from edge.compiler.precision_conversion import build_fp16_baseline

    return backend.compile(build_fp16_baseline(graph), device)


def _compute_masks_on_cpu(graph: OnnxGraph) -> Floats:
    """Run the sample images on the reference backend or, if it does not load, on another CPU backend."""
    errors = []
    for backend in reversed(list_cpu_backends()):
        try:
            device = backend.find_device()
            compiled = backend.compile(graph, device)
            with closing(backend.open_session(compiled.data, graph.precision, device)) as session:
                return session.infer(load_sample_inputs(session.input_size))
        except MissingLibraryError as error:
            errors.append(error)
    raise errors[0]
