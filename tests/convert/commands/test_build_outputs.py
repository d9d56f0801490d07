"""Which existing files `build` replaces, on the fake TensorRT."""

import shutil
from pathlib import Path

import pytest

from edge import cli
from tests.support.gpu_fixtures import one_fake_gpu
from tests.support.graphs import RELEASE_0_1_0_DIRECTORY
from tests.support.models import make_brightness_graph, make_channel_mean_graph, save_model

pytestmark = [one_fake_gpu, pytest.mark.usefixtures("trt")]

UNRELATED_FILES = {
    "third-party network": ("out.onnx", make_channel_mean_graph().SerializeToString()),
    "export of the same weights": ("out.onnx", make_brightness_graph().SerializeToString()),
    "build of other weights": ("out.onnx", (RELEASE_0_1_0_DIRECTORY / "tiny-int8.onnx").read_bytes()),
    "ranges": ("out.json", (RELEASE_0_1_0_DIRECTORY / "ranges.json").read_bytes()),
    "other JSON": ("out.json", b"[1, 2]"),
}


def run_build(model_path, *argv):
    return cli.main(["build", "--model", str(model_path), "-o", "out.engine", *argv])


@pytest.mark.parametrize("has_earlier_build", [False, True])
@pytest.mark.parametrize(("name", "content"), UNRELATED_FILES.values(), ids=UNRELATED_FILES)
def test_unrelated_file_stops_the_build_before_it_starts(
    trt, tiny_model_path, capsys, name, content, has_earlier_build
):
    if has_earlier_build:
        assert run_build(tiny_model_path, "--fp32") == 0
    trt.builds.clear()
    Path(name).write_bytes(content)
    assert run_build(tiny_model_path) == 1
    assert f"{name} would be overwritten" in capsys.readouterr().err
    assert Path(name).read_bytes() == content
    assert not trt.builds


@pytest.mark.parametrize("earlier_precision", ["--fp32", "--fp16"])
def test_earlier_build_is_replaced(tiny_model_path, earlier_precision):
    assert run_build(tiny_model_path, earlier_precision) == 0
    earlier_onnx = Path("out.onnx").read_bytes()
    Path("out.engine").unlink()
    assert run_build(save_model(make_brightness_graph(weights_hash="other"), "other.onnx")) == 0
    assert Path("out.onnx").read_bytes() != earlier_onnx


def test_fp32_source_beside_its_engine_is_never_replaced(tiny_model_path):
    shutil.copy(tiny_model_path, "out.onnx")
    assert run_build("out.onnx", "--fp32") == 0
    assert run_build(tiny_model_path) == 1
    assert Path("out.onnx").read_bytes() == tiny_model_path.read_bytes()
