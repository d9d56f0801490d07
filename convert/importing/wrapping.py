"""Adds this package's input and output nodes around an external graph."""

import numpy as np
import onnx
from onnx import TensorProto, helper

from convert.importing.external_model import ExternalModel
from convert.importing.mask_output import MaskOutput
from edge.graph.assemble import replace_batch_norm
from edge.graph.editor import GraphEditor
from edge.model.spec import INPUT_NAME, OUTPUT_NAME


def wrap_model(simplified: onnx.ModelProto, external: ExternalModel, mask_output: MaskOutput) -> onnx.ModelProto:
    """Return a graph from uint8 BGR frames to probabilities at the input size, with unique node names."""
    size = external.input_size
    model = onnx.compose.add_prefix(simplified, "network/")  # avoids name collisions with the added tensors
    inner_input_name = model.graph.input.pop().name
    model.graph.input.append(helper.make_tensor_value_info(INPUT_NAME, TensorProto.UINT8, (1, *size.shape, 3)))
    del model.metadata_props[:]
    editor = GraphEditor(model)
    editor.add("Identity", _add_preprocessing(editor, external), output=inner_input_name)
    for node in model.graph.node:
        del editor.copy(node).metadata_props[:]
    shape = (1, 1, *size.shape)
    mask = mask_output.add_nodes(editor, model.graph.output[0].name)
    if mask_output.size != size:
        mask = editor.add("Resize", mask, "", "", editor.add_int64_constant(*shape), mode="linear")
    editor.add("Identity", mask, output=OUTPUT_NAME)
    model = replace_batch_norm(editor.finish([helper.make_tensor_value_info(OUTPUT_NAME, TensorProto.FLOAT, shape)]))
    for index, node in enumerate(model.graph.node):
        node.name = f"{node.op_type}_{index}"
        node.ClearField("doc_string")  # exporters store stack traces there
    return model


def _add_preprocessing(editor: GraphEditor, external: ExternalModel) -> str:
    """TensorRT accepts a uint8 tensor only as the direct input of a Cast."""
    planes = editor.add("Transpose", editor.add("Cast", INPUT_NAME, to=TensorProto.FLOAT), perm=[0, 3, 1, 2])
    if external.preprocessing.color_order == "rgb":
        planes = editor.add("Concat", *reversed(editor.split(planes, 3, axis=1)), axis=1)
    if external.input_dtype != np.uint8:
        mean = 255 * np.reshape(external.preprocessing.mean, (1, 3, 1, 1))
        scale = 1 / (255 * np.reshape(external.preprocessing.std, (1, 3, 1, 1)))
        planes = editor.add("Sub", planes, editor.add_constant(mean, np.float32))
        planes = editor.add("Mul", planes, editor.add_constant(scale, np.float32))
    return editor.add("Transpose", planes, perm=[0, 2, 3, 1]) if external.channels_last else planes
