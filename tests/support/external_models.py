"""Small ONNX models in the styles of third-party exporters. Each has a few layers with random weights."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

FLOAT = TensorProto.FLOAT


class GraphBuilder:
    """Calling it adds a node. The nodes are unnamed, or all have the name `node_name`."""

    def __init__(self, opset, shape=(1, 3, 48, 64), dtype=FLOAT, node_name=""):
        self.opset = opset
        self.dtype = dtype
        self.node_name = node_name
        self.input = helper.make_tensor_value_info("input.1", dtype, shape)
        self.nodes = []
        self.constants = []
        self.rng = np.random.default_rng(0)

    def add_constant(self, value, dtype=np.float32):
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name := f"c{len(self.constants)}"))
        return name

    def add_ints(self, *values):
        return self.add_constant(values, np.int64)

    def add_weights(self, *shape, dtype=np.float32):
        return self.add_constant(self.rng.normal(0, (2 / np.prod(shape[1:])) ** 0.5, shape), dtype)

    def __call__(self, operator, *inputs, output=None, **attributes):
        output = output or str(len(self.nodes))
        self.nodes.append(helper.make_node(operator, inputs, [output], self.node_name, **attributes))
        return output

    def add_conv(self, x, in_channels, out_channels, stride=1, dtype=np.float32):
        weights = self.add_weights(out_channels, in_channels, 3, 3, dtype=dtype)
        return self("Conv", x, weights, pads=[1] * 4, strides=[stride] * 2)

    def add_backbone(self, x="input.1"):
        """The output has 16 channels, at half the input size."""
        return self("Relu", self.add_conv(self("Relu", self.add_conv(x, 3, 16, 2)), 16, 16))

    def build_model(self, *outputs, dtype=FLOAT, ir_version=8):
        values = [helper.make_tensor_value_info(name, dtype, None) for name in outputs]
        legacy_inputs = [
            helper.make_tensor_value_info(c.name, c.data_type, c.dims) for c in self.constants if ir_version < 4
        ]
        graph = helper.make_graph(self.nodes, "external", [self.input, *legacy_inputs], values, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=ir_version)


def make_old_opset_model(opset=9):
    """It has weights listed as inputs, BatchNorm, and the bilinear upsampling of the early opsets."""
    graph = GraphBuilder(opset)
    x = graph.add_backbone()
    x = graph("BatchNormalization", x, *(graph.add_constant(graph.rng.uniform(0.5, 1.5, 16)) for _ in range(4)))
    x = graph("Upsample" if opset == 9 else "Resize", x, graph.add_constant([1, 1, 2, 2]), mode="linear")
    return graph.build_model(graph("Sigmoid", graph.add_conv(x, 16, 1)), ir_version=3 if opset == 9 else 5)


def make_shape_arithmetic_model():
    """Like U²-Net: dynamic axes, sizes from Shape, Gather and Div, a side output, and one name for every node."""
    graph = GraphBuilder(11, ("batch", 3, "height", "width"), node_name="node")
    x = graph.add_backbone()
    sides = graph("Cast", graph("Gather", graph("Shape", "input.1"), graph.add_ints(2, 3)), to=FLOAT)
    sides = graph("Cast", graph("Floor", graph("Div", sides, graph.add_constant(1))), to=TensorProto.INT64)
    sizes = graph("Concat", graph("Slice", graph("Shape", x), graph.add_ints(0), graph.add_ints(2)), sides, axis=0)
    empty = graph.add_constant([])
    x = graph("Resize", x, empty, empty, sizes, mode="linear", coordinate_transformation_mode="pytorch_half_pixel")
    # The two output names collide with the tensor names of the edge-saliency interface.
    side_output = graph("Sigmoid", graph.add_conv(x, 16, 1), output="frames")
    mask = graph("Sigmoid", graph.add_conv(graph("Concat", x, x, axis=1), 32, 1), output="masks")
    return graph.build_model(mask, side_output)


def make_channels_last_model():
    """Like a TensorFlow export: NHWC input and output, a transposed convolution, and logits."""
    graph = GraphBuilder(13, (None, 48, 64, 3))
    x = graph.add_backbone(graph("Transpose", "input.1", perm=[0, 3, 1, 2]))
    x = graph("ConvTranspose", x, graph.add_weights(16, 1, 2, 2), strides=[2, 2])
    return graph.build_model(graph("Transpose", x, perm=[0, 2, 3, 1]))


def make_attention_model(opset=20):
    """It has layer and instance normalization, masked self-attention, GELU, and small logits without a channel axis."""
    graph = GraphBuilder(opset)
    x = graph.add_backbone()
    x = graph("InstanceNormalization", x, graph.add_constant(np.ones(16)), graph.add_constant(np.zeros(16)))
    x = graph("AveragePool", x, kernel_shape=[2, 2], strides=[2, 2])
    tokens = graph("Transpose", graph("Reshape", x, graph.add_ints(0, 16, -1)), perm=[0, 2, 1])
    normalized = graph("LayerNormalization", tokens, graph.add_constant(np.ones(16)), graph.add_constant(np.zeros(16)))
    query, key, value = (graph("MatMul", normalized, graph.add_weights(16, 16)) for _ in range(3))
    scores = graph("Div", graph("MatMul", query, graph("Transpose", key, perm=[0, 2, 1])), graph.add_constant(8))
    scores = graph("Add", scores, graph.add_constant(np.eye(192) * -1e9))
    tokens = graph("Gelu", graph("Add", tokens, graph("MatMul", graph("Softmax", scores, axis=-1), value)))
    logits = graph("MatMul", tokens, graph.add_constant(graph.rng.normal(0, 0.3, (16, 1))))
    return graph.build_model(graph("Reshape", logits, graph.add_ints(1, 12, 16)))


def make_epsilon_division_model():
    """It normalizes with an epsilon that underflows in FP16, and that prevents 0 / 0 on a constant image."""
    graph = GraphBuilder(12)
    centered = graph("Sub", "input.1", graph("ReduceMean", "input.1", axes=[2, 3]))
    variance = graph("ReduceMean", graph("Mul", centered, centered), axes=[2, 3])
    x = graph("Div", centered, graph("Sqrt", graph("Add", variance, graph.add_constant(1e-9))))
    return graph.build_model(graph("Sigmoid", graph.add_conv(graph.add_backbone(x), 16, 1)))


def make_fp16_model():
    graph = GraphBuilder(17, dtype=TensorProto.FLOAT16)
    x = graph("Relu", graph.add_conv("input.1", 3, 16, dtype=np.float16))
    x = graph("Relu", graph.add_conv(x, 16, 16, dtype=np.float16))
    return graph.build_model(graph("Sigmoid", graph("Cast", graph.add_conv(x, 16, 1, dtype=np.float16), to=FLOAT)))


def make_uint8_input_model():
    graph = GraphBuilder(15, (1, 48, 64, 3), TensorProto.UINT8)
    x = graph("Div", graph("Cast", graph("Transpose", "input.1", perm=[0, 3, 1, 2]), to=FLOAT), graph.add_constant(255))
    return graph.build_model(graph("Sigmoid", graph.add_conv(graph.add_backbone(x), 16, 1)))


def make_first_channel_model():
    graph = GraphBuilder(13)
    return graph.build_model(graph("Gather", "input.1", graph.add_constant(0, np.int64), axis=1))


def make_model_with_operator(operator, *inputs, **attributes):
    """The mask is scaled by a function of the output of `operator`."""
    graph = GraphBuilder(17, (1, 3, 32, 32))
    mask = graph("Sigmoid", graph.add_conv(graph.add_backbone(), 16, 1))
    other = graph("Cast", graph(operator, mask, *inputs, **attributes), to=FLOAT)
    return graph.build_model(graph("Mul", mask, graph("Sigmoid", graph("ReduceMean", other, keepdims=0))))


def make_two_class_model(channels_last=False, softmax=False):
    """Its logits, for background and foreground, are at half the input size."""
    graph = GraphBuilder(13)
    x = graph.add_conv(graph.add_backbone(), 16, 2)
    x = graph("Softmax", x, axis=1) if softmax else x
    return graph.build_model(graph("Transpose", x, perm=[0, 2, 3, 1]) if channels_last else x)


def make_multichannel_output_model():
    graph = GraphBuilder(13)
    return graph.build_model(graph.add_backbone())


def make_vector_input_model():
    graph = GraphBuilder(13, (1, 10))
    return graph.build_model(graph("Relu", "input.1"))


def save_with_external_data(model, path):
    onnx.save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=200)
