"""Real TensorRT-RTX builds."""

import pytest

from edge import BackendError
from edge.backends.base import OnnxGraph
from edge.backends.tensorrt import compiler
from edge.backends.tensorrt.device import find_target_gpu
from edge.graph.fp16 import convert_to_fp16
from edge.model.precision import Precision
from tests.support.models import make_brightness_graph

pytest.importorskip("tensorrt_rtx")


def test_tensorrt_accepts_a_strongly_typed_graph():
    graph = OnnxGraph(convert_to_fp16(make_brightness_graph(), set()).SerializeToString(), Precision.FP16)
    compiled = compiler.compile_plan(graph, find_target_gpu("sm86"))
    assert len(compiled.data) > 1000
    assert compiled.typing_mode == compiler.STRONGLY_TYPED


def test_an_invalid_graph_raises_backend_error():
    with pytest.raises(BackendError, match="could not build"):
        compiler.compile_plan(OnnxGraph(b"not a graph", Precision.FP16), find_target_gpu("sm86"))
