"""A Triton model repository, for the ONNX Runtime backend with TensorRT as its GPU accelerator."""

from pathlib import Path

from convert.deployment.runtime import Deployment, ExportedModel, Runtime
from edge.model.interface import DEFAULT_MAX_BATCH_SIZE, Layout
from edge.model.spec import INPUT_NAME, OUTPUT_NAME

_INPUT_TYPES = {Layout.NHWC: "TYPE_UINT8", Layout.NCHW: "TYPE_FP32"}


class Triton(Runtime):
    title = "Triton"
    layouts = (Layout.NHWC, Layout.NCHW)
    default_max_batch_size = DEFAULT_MAX_BATCH_SIZE

    def create_deployment(self, model: ExportedModel, directory: Path) -> Deployment:
        model_directory = directory / model.identifier
        return Deployment(model_directory / "1/model.onnx", model_directory / "config.pbtxt", _format_config(model))


def _format_config(model: ExportedModel) -> str:
    """With a `max_batch_size` of 0, Triton does not batch, and `dims` includes the batch axis."""
    is_batched = model.interface.has_dynamic_batch
    layout = model.interface.layout
    batch_dims = [] if is_batched else [1]
    input_dims = [*batch_dims, *layout.get_frame_shape(model.input_size)]
    output_dims = [*batch_dims, 1, *model.input_size.shape]
    parameters = _get_tensorrt_parameters(model).items()
    lines = [
        f'name: "{model.identifier}"',
        'backend: "onnxruntime"',
        f"max_batch_size: {model.max_batch_size if is_batched else 0}",
        f'input [{{ name: "{INPUT_NAME}", data_type: {_INPUT_TYPES[layout]}, dims: {input_dims} }}]',
        f'output [{{ name: "{OUTPUT_NAME}", data_type: TYPE_FP32, dims: {output_dims} }}]',
        *(["dynamic_batching { }"] if is_batched else []),
        "optimization { execution_accelerators { gpu_execution_accelerator [{",
        '  name: "tensorrt"',
        *(f'  parameters {{ key: "{key}", value: "{value}" }}' for key, value in parameters),
        "}] } }",
    ]
    return "\n".join(lines) + "\n"


def _get_tensorrt_parameters(model: ExportedModel) -> dict[str, str]:
    parameters = {"precision_mode": "FP16" if model.fits_fp16 else "FP32"}
    if model.interface.has_dynamic_batch:  # without a profile, a request of a new batch size rebuilds the engine
        frame_shape = "x".join(map(str, model.interface.layout.get_frame_shape(model.input_size)))
        for bound, batch_size in (("min", 1), ("opt", model.max_batch_size), ("max", model.max_batch_size)):
            parameters[f"trt_profile_{bound}_shapes"] = f"{INPUT_NAME}:{batch_size}x{frame_shape}"
    return parameters
