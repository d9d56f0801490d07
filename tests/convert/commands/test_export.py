"""Exports with another layout or a dynamic batch, and the files for Triton and DeepStream."""

import configparser
import importlib.metadata
import runpy
from pathlib import Path

import numpy as np
import onnx
import pytest
from google.protobuf import text_format

from edge import Saliency, cli
from edge.backends.onnxruntime import compute_masks, open_cpu_session
from edge.core.types import Size
from edge.graph import metadata
from edge.graph.interface import apply_interface
from edge.model.expected_masks import subsample_masks
from edge.model.interface import Interface
from edge.model.samples import load_sample_inputs
from tests.support.graphs import RELEASE_0_1_0_DIRECTORY, make_color_graph
from tests.support.images import compute_mean_abs_error
from tests.support.models import make_brightness_graph, make_channel_mean_graph, save_model

FRAMES = load_sample_inputs(Size(80, 48))


def run_export(*argv):
    return cli.main(["export", *map(str, argv)])


@pytest.fixture
def expected_masks():
    """Writes static.onnx and dynamic.onnx, and returns their masks for FRAMES."""
    model = make_color_graph()
    save_model(model, "static.onnx")
    save_model(apply_interface(model, Interface(has_dynamic_batch=True)), "dynamic.onnx")
    return compute_masks(model.SerializeToString(), FRAMES)


@pytest.fixture
def nchw_path(expected_masks):
    assert run_export("--model", "dynamic.onnx", "--layout", "nchw", "--batch", "dynamic", "-o", "nchw.onnx") == 0
    return Path("nchw.onnx")


def run_onnx_file(path, inputs):
    return open_cpu_session(Path(path).read_bytes()).run(["masks"], {"frames": inputs})[0][:, 0]


def convert_to_planar_rgb(frames):
    return np.float32(frames[..., ::-1].transpose(0, 3, 1, 2))


def test_nchw_file_takes_planar_rgb_in_unit_range(nchw_path, expected_masks):
    masks = run_onnx_file(nchw_path, convert_to_planar_rgb(FRAMES) / 255)
    np.testing.assert_allclose(masks, expected_masks, atol=1e-4)


@pytest.mark.slow
def test_dynamic_batch_of_picanet_matches_pytorch():
    """PiCANet is the only bundled network with constants that depend on the batch size."""
    assert run_export("--model", "picanet", "--batch", "dynamic") == 0
    expected = metadata.read_expected_masks(onnx.load("picanet.onnx"))  # from PyTorch
    frames = load_sample_inputs(expected.input_size)
    for batch_size in (1, 3):
        masks = subsample_masks(run_onnx_file("picanet.onnx", frames[:batch_size]))
        assert compute_mean_abs_error(masks, expected.masks[:batch_size]) < 1e-4


@pytest.mark.parametrize("backend", ["cpu", "onnxruntime"])
def test_cpu_backend_runs_a_dynamic_nchw_file(nchw_path, expected_masks, backend):
    with Saliency(nchw_path, backend, "fp32") as saliency:
        np.testing.assert_allclose(saliency.session.infer(FRAMES), expected_masks, atol=1e-4)


@pytest.fixture(scope="module")
def parse_triton_config():
    """Triton's own schema. Its package's __init__ would import gRPC."""
    try:
        path = importlib.metadata.distribution("tritonclient").locate_file("tritonclient/grpc/model_config_pb2.py")
    except importlib.metadata.PackageNotFoundError:
        pytest.skip("tritonclient is not installed")
    config_type = runpy.run_path(str(path))["ModelConfig"]
    return lambda path: text_format.Parse(Path(path).read_text(), config_type())


@pytest.mark.parametrize(("layout", "data_type"), [("nhwc", "TYPE_UINT8"), ("nchw", "TYPE_FP32")])
@pytest.mark.parametrize(("name", "max_batch_size"), [("dynamic", 8), ("static", 0)])
def test_triton_config_describes_its_model(
    parse_triton_config, expected_masks, name, max_batch_size, layout, data_type
):
    assert run_export("--model", f"{name}.onnx", "--for", "triton", "--layout", layout, "-o", "models") == 0
    config = parse_triton_config(f"models/{name}/config.pbtxt")
    session = open_cpu_session(Path(f"models/{name}/1/model.onnx").read_bytes())
    assert (config.name, config.max_batch_size) == (name, max_batch_size)
    assert config.HasField("dynamic_batching") == bool(max_batch_size)
    assert f"data_type: {data_type}" in str(config.input[0])
    batch_dims = ["batch"] if max_batch_size else []
    tensors = [(tensor.name, [*batch_dims, *tensor.dims]) for tensor in (*config.input, *config.output)]
    assert tensors == [(tensor.name, tensor.shape) for tensor in (*session.get_inputs(), *session.get_outputs())]


def test_model_name_cannot_change_the_triton_config(parse_triton_config, expected_masks):
    path = Path("dynamic.onnx").rename('my "net"\n.onnx')
    assert run_export("--model", path, "--for", "triton", "--batch", 4, "-o", "models") == 0
    config = parse_triton_config("models/my__net__/config.pbtxt")
    (accelerator,) = config.optimization.execution_accelerators.gpu_execution_accelerator
    assert config.name == "my__net__"
    assert accelerator.parameters["trt_profile_max_shapes"] == "frames:4x48x80x3"


def export_for_deepstream(*argv):
    """Return the [property] group of the configuration."""
    assert run_export("--model", "dynamic.onnx", "--for", "deepstream", *argv) == 0
    config = configparser.ConfigParser()
    config.read("dynamic-deepstream/config_infer_dynamic.txt")
    return config["property"]


def test_deepstream_preprocessing_gives_the_expected_masks(expected_masks):
    """nvinfer feeds net-scale-factor * pixel, as planes in the order of model-color-format, where 0 is RGB."""
    config = export_for_deepstream("--batch", 5)
    assert (config["model-color-format"], config["batch-size"], config["network-mode"]) == ("0", "5", "2")
    assert config["model-engine-file"] == f"{config['onnx-file']}_b5_gpu0_fp16.engine"
    inputs = convert_to_planar_rgb(FRAMES) * config.getfloat("net-scale-factor")
    masks = run_onnx_file(Path("dynamic-deepstream", config["onnx-file"]), inputs)
    np.testing.assert_allclose(masks, expected_masks, atol=1e-4)


def test_model_that_overflows_fp16_is_configured_for_fp32():
    save_model(apply_interface(make_brightness_graph(gain=1e6), Interface(has_dynamic_batch=True)), "dynamic.onnx")
    assert export_for_deepstream()["network-mode"] == "0"


def test_deepstream_engine_name_changes_with_the_model(expected_masks):
    engine_name = export_for_deepstream()["model-engine-file"]
    save_model(apply_interface(make_brightness_graph(), Interface(has_dynamic_batch=True)), "dynamic.onnx")
    assert export_for_deepstream()["model-engine-file"] != engine_name


def test_only_an_edited_config_is_backed_up(expected_masks):
    export_for_deepstream()
    export_for_deepstream()
    (config_path,) = Path("dynamic-deepstream").glob("*.txt")
    config_path.write_text("edited")
    export_for_deepstream()
    assert [path.read_text() for path in config_path.parent.glob("*.txt") if path != config_path] == ["edited"]


def test_default_output_does_not_replace_a_third_party_network(tiny_model_path, capsys):
    content = save_model(make_channel_mean_graph(), "tiny.onnx").read_bytes()
    assert run_export("--model", tiny_model_path) == 1
    assert "tiny.onnx would be overwritten" in capsys.readouterr().err
    assert Path("tiny.onnx").read_bytes() == content


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["--for", "deepstream", "--layout", "nhwc"], "Omit --layout"),
        (["--for", "triton", "-o", "model.onnx"], "must be a directory"),
        (["--model", "static.onnx", "--batch", "dynamic", "-o", "out.onnx"], "static batch size of 1"),
        (["--model", RELEASE_0_1_0_DIRECTORY / "tiny-int8.onnx", "--layout", "nchw"], "is INT8"),
    ],
)
def test_invalid_options_are_rejected(expected_masks, argv, message, capsys):
    assert run_export(*argv) == 1
    assert message in capsys.readouterr().err
