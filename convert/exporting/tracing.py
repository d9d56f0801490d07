"""Traces a network into a weightless ONNX graph that takes uint8 BGR frames and returns probabilities."""

import contextlib
import logging
import warnings
from collections.abc import Iterator
from typing import Any

import onnx
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from convert.networks import Network
from convert.networks.attention import set_attention_form
from edge.graph.layers import map_producers
from edge.model.spec import INPUT_NAME, OPSET, OUTPUT_NAME

_WEIGHT_PREFIX = "network."


class _InferenceModule(nn.Module):
    """A network with its pre- and postprocessing. The BGR to RGB swap is folded into the first kernel."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        self.is_rgb = network.spec.color == "rgb"
        mean = network.mean * 255
        scale = 1 / (network.std * 255)
        self.pixel_mean = mean.flip(1) if self.is_rgb else mean
        self.pixel_scale = scale.flip(1) if self.is_rgb else scale

    def forward(self, frames: Tensor) -> Tensor:
        image = (frames.float().permute(0, 3, 1, 2) - self.pixel_mean) * self.pixel_scale
        name, kernel = next(self.network.backbone.named_parameters())
        overrides = {name: kernel.flip(1)} if self.is_rgb else {}
        logits = self.network.decode(torch.func.functional_call(self.network.backbone, overrides, image))[-1]
        factor = self.network.spec.input_size.width / int(logits.shape[-1])
        if factor != 1:  # resizing by a factor keeps the input size out of the graph
            logits = F.interpolate(logits, scale_factor=factor, mode="bilinear")
        return logits.sigmoid()


def trace_network(network: Network, attention_form: str) -> onnx.ModelProto:
    """Return the graph that `edge.graph.assemble` takes: it has a dynamic batch size, and its weights are inputs."""
    frames = torch.zeros(2, *network.spec.input_size.shape, 3, dtype=torch.uint8)
    set_attention_form(network, attention_form)
    try:
        with suppress_exporter_warnings():
            program = torch.onnx.export(
                _InferenceModule(network).eval(),
                (frames,),
                input_names=[INPUT_NAME],
                output_names=[OUTPUT_NAME],
                opset_version=OPSET,
                dynamic_shapes=({0: "batch"},),
                optimize=False,
                verbose=False,
            )
    finally:
        set_attention_form(network, "windows")
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    _set_convolution_names(model)
    _convert_weights_to_inputs(model.graph, set(network.state_dict()))
    del model.graph.value_info[:]
    item: Any
    for item in (model, model.graph, *model.graph.node, *model.graph.input, *model.graph.output):
        del item.metadata_props[:]  # stack traces, which contain local paths
    return model


def _set_convolution_names(model: onnx.ModelProto) -> None:
    producers = map_producers(model)
    for node in model.graph.node:
        if node.op_type == "Conv":
            kernel = node.input[1]
            while kernel in producers:
                kernel = producers[kernel].input[0]
            node.name = kernel.removeprefix(_WEIGHT_PREFIX).removesuffix(".weight")


def _convert_weights_to_inputs(graph: onnx.GraphProto, keys: set[str]) -> None:
    key_by_name = {_WEIGHT_PREFIX + key: key for key in keys}
    used_names = {name for node in graph.node for name in node.input}
    for node in graph.node:
        node.input[:] = [key_by_name.get(name, name) for name in node.input]
    for index in reversed(range(len(graph.initializer))):
        tensor = graph.initializer[index]
        del tensor.metadata_props[:]
        if key := key_by_name.get(tensor.name):
            if tensor.name in used_names:
                graph.input.append(onnx.helper.make_tensor_value_info(key, tensor.data_type, tensor.dims))
            del graph.initializer[index]


@contextlib.contextmanager
def suppress_exporter_warnings() -> Iterator[None]:
    """The exporter's warnings concern its internals. The export is validated against PyTorch instead."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(logging.NOTSET)
