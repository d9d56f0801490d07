"""Converts a third-party model's output, one mask or two class channels, to the subject's probabilities."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto

from convert.importing.preprocessing import PreprocessingSpec
from edge.core.errors import InputError
from edge.core.types import Floats, Size
from edge.graph.editor import GraphEditor
from edge.graph.layers import map_producers

_PROBABILITY_TOLERANCE = 1e-3  # the rounding error that a probability may have


@dataclass(frozen=True)
class MaskOutput:
    """The softmax of two class logits is computed as the sigmoid of their difference, which is equal to it."""

    shape: tuple[int, ...]  # for one image, without the axes of length 1
    class_axis: int | None  # None for one mask
    is_logits: bool
    foreground_channel: int

    @classmethod
    def from_shape(cls, shape: tuple[int, ...], spec: PreprocessingSpec) -> "MaskOutput":
        if len(shape) == 2:
            return cls(shape, None, spec.outputs_logits, spec.foreground_channel)
        if len(shape) == 3 and 2 in (shape[0], shape[2]):
            return cls(shape, 0 if shape[0] == 2 else 2, spec.outputs_logits, spec.foreground_channel)
        raise InputError(
            f"The model's output has shape {list(shape)}, which is not one mask or two classes. Choose another with "
            "--output-name, or export the model with one or two output channels."
        )

    @property
    def size(self) -> Size:
        return Size.from_shape(self.shape[1:] if self.class_axis == 0 else self.shape[:2])

    def check_activation(self, outputs: Floats, model: onnx.ModelProto) -> None:
        """A wrong `logits` option would give masks with plausible shapes but wrong probabilities."""
        is_in_range = outputs.min() >= -_PROBABILITY_TOLERANCE and outputs.max() <= 1 + _PROBABILITY_TOLERANCE
        if not self.is_logits and not is_in_range:
            raise InputError(
                f"The model's output ranges from {outputs.min():.3g} to {outputs.max():.3g}, so it is not a "
                "probability. If it needs a sigmoid or a softmax, pass --logits."
            )
        last_node = map_producers(model).get(model.graph.output[0].name)
        if self.is_logits and last_node and last_node.op_type == "Sigmoid":
            raise InputError("The model already ends in a sigmoid, so its output is not logits. Pass --no-logits.")
        if self.is_logits and is_in_range and self._is_softmax_output(outputs):
            raise InputError("The model already applies a softmax, so its output is not logits. Pass --no-logits.")

    def compute_probabilities(self, outputs: Floats) -> Floats:
        """Return the masks for stacked `outputs`. They are the reference for the nodes of `add_nodes`."""
        if self.class_axis is None:
            return 0.5 + 0.5 * np.tanh(outputs / 2) if self.is_logits else outputs  # a sigmoid that cannot overflow
        classes = np.moveaxis(outputs, self.class_axis + 1, 0)
        foreground = classes[self.foreground_channel]
        return np.exp(foreground - np.logaddexp(*classes)) if self.is_logits else foreground

    def add_nodes(self, editor: GraphEditor, output_name: str) -> str:
        """Return the name of the FP32 probabilities, with shape [1, 1, height, width]."""
        mask = editor.add("Cast", output_name, to=TensorProto.FLOAT)
        if self.class_axis is not None:
            classes = editor.add("Reshape", mask, editor.add_int64_constant(1, *self.shape))
            channels = editor.split(classes, 2, axis=self.class_axis + 1)
            foreground = channels[self.foreground_channel]
            background = channels[1 - self.foreground_channel]
            mask = editor.add("Sub", foreground, background) if self.is_logits else foreground
        mask = editor.add("Reshape", mask, editor.add_int64_constant(1, 1, *self.size.shape))
        return editor.add("Sigmoid", mask) if self.is_logits else mask

    def _is_softmax_output(self, outputs: Floats) -> bool:
        if self.class_axis is None:
            return False
        return np.allclose(outputs.sum(self.class_axis + 1), 1, atol=_PROBABILITY_TOLERANCE)
