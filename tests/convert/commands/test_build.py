"""Real TensorRT-RTX engines, built without a GPU."""

import json
import os
import sysconfig
from pathlib import Path

import numpy as np
import onnx
import pytest

import edge.cli
from calib.statistics import ActivationCollector
from edge.compiler.validation import validate_masks
from edge.core import system_info
from edge.core.overwrite import ALWAYS_REPLACE
from edge.graph.interface import read_interface
from edge.graph.layers import infer_tensor_types, list_convolutions
from edge.graph.metadata import read_batch_size, read_expected_masks, read_model_spec, read_precision
from edge.model.interface import Interface, Layout, convert_frames_to_nchw
from edge.model.lookup import find_model
from edge.model.ranges import Ranges
from edge.model.registry import BUNDLED_MODELS
from edge.model.samples import load_sample_inputs
from tests.support.models import corrupt_weights
from tests.support.qdq_rules import assert_tensorrt_form
from tests.support.system import REPOSITORY_ROOT, run_python

pytest.importorskip("tensorrt_rtx")
polygraphy_json = pytest.importorskip("polygraphy.json")
polygraphy_comparator = pytest.importorskip("polygraphy.comparator")

POLYGRAPHY_PATH = Path(sysconfig.get_path("scripts"), "polygraphy")


def run_cli(*argv):
    return edge.cli.main(list(map(str, argv)))


def build_engine(*argv):
    """Return the ONNX model that `build` writes, and the convolution counts in its build record."""
    assert run_cli("build", *argv, "--target", "sm86", "-o", "out.engine") == 0
    assert Path("out.engine").stat().st_size > 1000
    graph = onnx.load("out.onnx")
    assert_tensorrt_form(graph)
    return graph, json.loads(Path("out.json").read_text())["convolutions"]


@pytest.fixture(scope="module")
def nchw_model_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "nchw.onnx"
    assert run_cli("export", "--layout", "nchw", "--batch", "dynamic", "--input-size", "160x160", "-o", path) == 0
    return path


def assert_polygraphy_accepts(onnx_path):
    """Run the file on ONNX Runtime with default options, and compare the sample images' masks with FP32."""
    model = onnx.load(onnx_path)
    expected = read_expected_masks(model)
    frames = load_sample_inputs(expected.input_size)
    if read_interface(model).layout is Layout.NCHW:
        frames = convert_frames_to_nchw(frames)
    polygraphy_json.save_json([{"frames": frame[None]} for frame in frames], "inputs.json")
    argv = ["run", onnx_path, "--onnxrt", "--validate", "--load-inputs", "inputs.json", "--save-outputs", "masks.json"]
    process = run_python(POLYGRAPHY_PATH, *argv, env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"})
    assert process.returncode == 0, process.stdout
    (results,) = polygraphy_comparator.RunResults.load("masks.json").values()
    masks = np.concatenate([result["masks"][:, 0] for result in results])
    validate_masks(masks, expected, read_precision(model), "Polygraphy's run")


def assert_builds_in_fp16(model):
    graph, counts = build_engine("--fp16", "--model", model)
    convolution_count = len(list_convolutions(graph))
    assert counts["fp16"] >= 0.9 * convolution_count
    return convolution_count


def assert_builds_in_int8(model, convolution_count, *argv):
    graph, counts = build_engine("--int8", "--model", model, *argv)
    depthwise_precisions = [layer.precision for layer in list_convolutions(graph) if layer.is_depthwise]
    assert "int8" not in depthwise_precisions
    assert counts["int8"] >= (convolution_count - len(depthwise_precisions)) / 2
    assert counts["int8_share"] >= 0.8


@pytest.mark.slow
@pytest.mark.parametrize("model", BUNDLED_MODELS)
def test_bundled_model_builds_in_reduced_precision(model):
    convolution_count = assert_builds_in_fp16(model)
    assert_builds_in_int8(model, convolution_count)
    assert_polygraphy_accepts("out.onnx")


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_polygraphy_accepts_each_precision_of_a_dynamic_nchw_build(precision, nchw_model_path):
    ranges_argv = ["--ranges", find_model("ras-fast").ranges] if precision == "int8" else []
    argv = [f"--{precision}", "--model", nchw_model_path, "--batch", 5, *ranges_argv]
    assert run_cli("build", *argv, "--target", "sm86", "-o", "out.engine") == 0
    assert read_interface(onnx.load("out.onnx")) == Interface(Layout.NCHW, has_dynamic_batch=True)
    assert_polygraphy_accepts("out.onnx")


@pytest.mark.slow
@pytest.mark.torch
@pytest.mark.parametrize(("model", "size_argv"), [("ras-vgg16", ["--input-size", "128x128"]), ("picanet-vgg16", [])])
def test_untrained_paper_network_builds_in_reduced_precision(model, size_argv):
    """PiCANet takes only its default input size."""
    assert run_cli("export", "--model", model, *size_argv, "--untrained", "-o", "model.onnx") == 0
    graph = onnx.load("model.onnx")
    spec = read_model_spec(graph)
    assert "untrained" in spec.format_label(model)
    collector = ActivationCollector(graph, list_convolutions(graph))
    for image in load_sample_inputs(spec.input_size)[:5]:
        collector.add_image(image)
    Ranges(model, spec.weights_hash, 5, "mse", collector.compute_ranges("mse")).save(
        Path("ranges.json"), ALWAYS_REPLACE
    )
    convolution_count = assert_builds_in_fp16("model.onnx")
    assert_builds_in_int8("model.onnx", convolution_count, "--calib", "ranges.json")


@pytest.mark.slow
def test_script_builds_default_model_without_torch(monkeypatch):
    Path("stubs").mkdir()
    Path("stubs/torch.py").write_text("raise ModuleNotFoundError(name='torch')")
    monkeypatch.setenv("PYTHONPATH", str(Path("stubs").absolute()), prepend=os.pathsep)
    process = run_python(REPOSITORY_ROOT / "convert/build_engine.py", "--fp16", "--batch", 2)
    assert process.returncode == 0, process.stderr
    assert "Checked the ONNX file" in process.stdout
    assert read_batch_size(onnx.load("ras-fast-fp16.onnx")) == 2


@pytest.mark.slow
def test_custom_input_size_reaches_int8_engine(image_directory):
    assert run_cli("export", "--input-size", "160x128", "-o", "small.onnx") == 0
    assert run_cli("calibrate", image_directory, "--input-size", "160x128", "--method", "mse", "-o", "ranges.json") == 0
    for argv in (["--model", "small.onnx"], ["--input-size", "160x128"]):
        graph, _ = build_engine("--int8", "--calib", "ranges.json", *argv)
        assert infer_tensor_types(graph)["frames"].shape == (1, 128, 160, 3)


@pytest.mark.slow
def test_inaccurate_ranges_fail_without_writing_files(capsys):
    ranges = json.loads(find_model("ras").ranges.read_text())
    for layer in ranges["layers"].values():
        layer["input"] = [limit / 20 for limit in layer["input"]]
    Path("narrow.json").write_text(json.dumps(ranges))
    assert run_cli("build", "--int8", "--calib", "narrow.json", "--target", "sm86") == 1
    assert "not accurate in INT8" in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["narrow.json"]


@pytest.mark.slow
def test_fp16_onnx_file_is_validated_against_fp32_masks(tiny_model_path, capsys):
    build_engine("--model", tiny_model_path)
    build_engine("--model", "out.onnx")
    assert json.loads(Path("out.json").read_text())["graph_difference"] > 0
    corrupt_weights("out.onnx")
    assert run_cli("build", "--model", "out.onnx", "--target", "sm86") == 1
    assert "not accurate in FP16" in capsys.readouterr().err


def test_recorded_command_names_the_target(tiny_model_path):
    build_engine("--model", tiny_model_path)
    assert json.loads(Path("out.json").read_text())["command"].endswith("--target sm86 -o out.engine")


@pytest.mark.slow
def test_calib_option_calibrates_on_directory(tiny_model_path, image_directory, capsys):
    _, counts = build_engine("--int8", "--model", tiny_model_path, "--calib", image_directory)
    assert counts["int8"] == 2
    assert "of their multiply-adds in INT8" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["--target", "sm87"], "copy the resulting .onnx file to the Jetson"),
        (["--target", "sm90"], "sm86"),
        (["--calib", "."], "--int8"),
        (["-o", "x.onnx"], ".engine"),
        (["--model", "tiny.onnx", "-o", "tiny.engine", "--target", "sm86"], "overwritten"),
        (["--model", "tiny.onnx", "--batch", "2", "--target", "sm86"], "--batch 2"),
    ],
)
def test_invalid_options_are_rejected(argv, message, tiny_model_path, capsys):
    Path("tiny.onnx").write_bytes(tiny_model_path.read_bytes())
    assert run_cli("build", *argv) == 1
    assert message in capsys.readouterr().err


def test_missing_tensorrt_error_gives_install_command(monkeypatch, capsys):
    monkeypatch.setattr(system_info, "has_nvidia_gpu", lambda: False)
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    assert run_cli("build", "--fp16") == 1
    assert 'pip install ".[rtx]"' in capsys.readouterr().err
