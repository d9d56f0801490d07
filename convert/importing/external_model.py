"""Reads a third-party ONNX file, and resolves its input and output."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, external_data_helper, helper

from convert.importing.preprocessing import PreprocessingSpec
from edge.backends.onnxruntime import open_cpu_session
from edge.core.errors import BackendError, InputError, StaleArtifactError
from edge.core.types import Floats, Pixels, Size
from edge.graph.editor import IR_VERSION
from edge.model.spec import METADATA_KEY

MAX_BYTES = 1500 * 10**6  # an ONNX file is limited to 2 GB, and constant folding can enlarge it
MAX_INPUT_SIDE = 4096
_INPUT_DTYPES = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE, TensorProto.UINT8)


@dataclass(frozen=True)
class ExternalModel:
    """A model with one fixed-size input and one output, the mask."""

    model: onnx.ModelProto
    input_size: Size
    channels_last: bool
    preprocessing: PreprocessingSpec

    @property
    def input_dtype(self) -> np.dtype:
        """A model with a uint8 input does its own normalization."""
        return helper.tensor_dtype_to_np_dtype(self.model.graph.input[0].type.tensor_type.elem_type)

    def preprocess_frames(self, frames: Pixels) -> Floats:
        """Convert BGR `frames` to the model's input format."""
        images = frames[..., ::-1] if self.preprocessing.color_order == "rgb" else frames
        if self.input_dtype != np.uint8:
            images = (images / 255 - self.preprocessing.mean) / self.preprocessing.std
        return np.ascontiguousarray(images if self.channels_last else images.transpose(0, 3, 1, 2), self.input_dtype)

    def predict(self, frames: Pixels) -> Floats:
        """Return the model's raw output for each of the BGR `frames`, without its axes of length 1."""
        images = self.preprocess_frames(frames)
        try:
            session = open_cpu_session(self.model.SerializeToString())
            outputs = [session.run(None, {self.model.graph.input[0].name: image[None]})[0] for image in images]
        except Exception as error:  # ONNX Runtime's errors share no base class
            if isinstance(error, BackendError) and not isinstance(error, StaleArtifactError):
                raise
            raise InputError(
                f"The model fails on one {self.input_size} image: {error.__cause__ or error} "
                "Check that the file is complete, and that it accepts this --input-size and a batch size of 1."
            ) from error
        return np.stack([np.squeeze(output) for output in outputs]).astype(np.float32)


def load_external_model(
    path: Path, preprocessing: PreprocessingSpec, size: Size | None, output_name: str | None
) -> ExternalModel:
    """The input size is `size` if it is set, else the model's static size, else `preprocessing.default_size`."""
    model = _read_onnx_with_weights(path)
    graph = model.graph
    initializer_names = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in initializer_names]
    if len(inputs) != 1:
        names = ", ".join(value.name for value in inputs) or "none"
        raise InputError(f"The model must have one input, the image, but has: {names}. Export it with only that input.")
    outputs = [value for value in graph.output if output_name in (None, value.name)]
    if not outputs:
        names = ", ".join(value.name for value in graph.output)
        raise InputError(f"output_name={output_name!r} is not an output of the model. Choose one of: {names}.")
    tensor = inputs[0].type.tensor_type
    shape = [max(dimension.dim_value, 0) for dimension in tensor.shape.dim] if tensor.HasField("shape") else [0] * 4
    channels_last = shape[-1:] == [3] and shape[1:2] != [3]
    if len(shape) != 4 or not (channels_last or shape[1] in (0, 3)) or tensor.elem_type not in _INPUT_DTYPES:
        raise InputError(
            f"The input {inputs[0].name} has shape {shape} and type {TensorProto.DataType.Name(tensor.elem_type)}. "
            "Export the model with a batch of three-channel images as its input: NCHW or NHWC, float or uint8."
        )
    declared_size = Size.from_shape(shape[1:] if channels_last else shape[2:])
    size = size or (declared_size if all(declared_size) else preprocessing.default_size)
    if size is None:
        raise InputError("The model's input size is dynamic. Pass the size that it was trained at: --input-size WxH")
    if not 2 <= min(size) <= max(size) <= MAX_INPUT_SIDE:
        raise InputError(f"The input size {size} must have sides from 2 to {MAX_INPUT_SIDE}. Change --input-size.")
    static_shape = (1, *size.shape, 3) if channels_last else (1, 3, *size.shape)
    image_input = helper.make_tensor_value_info(inputs[0].name, tensor.elem_type, static_shape)
    mask_output = helper.make_tensor_value_info(outputs[0].name, outputs[0].type.tensor_type.elem_type, None)
    del graph.input[:], graph.output[:], graph.value_info[:]
    graph.input.append(image_input)
    graph.output.append(mask_output)
    for node in graph.node:  # node names may be missing or duplicated
        node.ClearField("name")
    model.ir_version = max(model.ir_version, IR_VERSION)  # early IR versions require initializers to be inputs
    return ExternalModel(model, size, channels_last, preprocessing)


def _read_onnx_with_weights(path: Path) -> onnx.ModelProto:
    if not path.is_file():
        raise InputError(f"The file {path} does not exist. Check the path.")
    _check_byte_count(path.stat().st_size, path)
    try:
        model = onnx.load_model_from_string(path.read_bytes())
        external_tensors = filter(external_data_helper.uses_external_data, model.graph.initializer)
        _check_byte_count(path.stat().st_size + sum(map(_count_bytes, external_tensors)), path)
        onnx.load_external_data_for_model(model, str(path.parent))
    except DecodeError as error:
        raise InputError(f"{path} is corrupt or is not an ONNX file. Copy or export it again.") from error
    except InputError:
        raise
    except (onnx.checker.ValidationError, ValueError, OSError) as error:
        raise InputError(f"Cannot read the external data of {path} ({error}). Copy it with the model.") from error
    if not model.graph.node:
        raise InputError(f"{path} is empty or is not an ONNX file. Copy or export it again.")
    if any(entry.key == METADATA_KEY for entry in model.metadata_props):
        raise InputError(f"{path} is already an edge-saliency model. Use it directly: edge-saliency run --model {path}")
    return model


def _count_bytes(tensor: TensorProto) -> int:
    return int(np.prod(tensor.dims, dtype=float)) * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize


def _check_byte_count(byte_count: int, path: Path) -> None:
    if byte_count > MAX_BYTES:
        raise InputError(f"{path} and its weights exceed the limit of {MAX_BYTES // 10**6} MB. Use a smaller model.")
