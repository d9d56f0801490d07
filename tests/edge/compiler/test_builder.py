"""Building, validating and caching an engine, on the fake TensorRT."""

import json
from pathlib import Path

import pytest

from edge import AccuracyError, Saliency, cli
from edge.backends import onnxruntime
from edge.compiler import builder
from edge.core.errors import OutOfMemoryError
from tests.support.fake_tensorrt import replace_sigmoid_with_tanh
from tests.support.gpu_fixtures import FAKE_GPUS, REAL_GPUS, one_fake_gpu
from tests.support.graphs import RELEASE_0_1_0_DIRECTORY
from tests.support.models import corrupt_weights

pytestmark = pytest.mark.usefixtures("trt")

INT8_MODEL_PATH = RELEASE_0_1_0_DIRECTORY / "tiny-int8.onnx"  # has no expected masks


@pytest.fixture
def short_timing(monkeypatch):
    """Time each engine once, because a call of the fake engine runs the whole network on the CPU."""
    monkeypatch.setattr(builder, "TIMING_ROUND_COUNT", 1)
    monkeypatch.setattr(builder, "CALLS_PER_ROUND", 1)


@one_fake_gpu
def test_a_corrupt_cached_engine_is_rebuilt(trt, tiny_model_path):
    for _ in range(2):
        Saliency(tiny_model_path, "tensorrt").close()
    assert len(trt.builds) == 1
    next(Path("cache").glob("*.engine")).write_bytes(b"corrupt")
    Saliency(tiny_model_path, "tensorrt").close()
    assert len(trt.builds) == 2


@one_fake_gpu
def test_a_cached_engine_that_tensorrt_rejects_is_rebuilt(trt, tiny_model_path):
    Saliency(tiny_model_path, "tensorrt").close()
    trt.version = b"version 2"
    Saliency(tiny_model_path, "tensorrt").close()
    assert len(trt.builds) == 2


@one_fake_gpu
def test_an_out_of_memory_error_does_not_cause_a_rebuild(trt, tiny_model_path):
    Saliency(tiny_model_path, "tensorrt").close()
    trt.load_error = "[resizingAllocator.cpp::allocate::74] Error Code 1: Cuda Runtime (out of memory)"
    with pytest.raises(OutOfMemoryError, match="Free some memory"):
        Saliency(tiny_model_path, "tensorrt")
    assert len(trt.builds) == 1


@one_fake_gpu
def test_an_engine_with_wrong_masks_is_not_cached(gpu, trt, tiny_model_path):
    trt.modify_graph = replace_sigmoid_with_tanh
    with pytest.raises(AccuracyError, match="The engine of tiny"):
        Saliency(tiny_model_path, "tensorrt")
    assert not list(Path("cache").glob("*.engine"))
    assert not gpu.has_leaks


@one_fake_gpu
def test_corrupt_weights_in_an_fp16_file_fail_its_build(tiny_model_path, capsys):
    assert cli.main(["build", "--model", str(tiny_model_path), "-o", "fp16.engine"]) == 0
    assert cli.main(["build", "--model", "fp16.onnx", "-o", "intact.engine"]) == 0
    corrupt_weights("fp16.onnx")
    assert cli.main(["build", "--model", "fp16.onnx", "-o", "corrupt.engine"]) == 1
    assert "not accurate in FP16" in capsys.readouterr().err
    assert not Path("corrupt.engine").exists()


@one_fake_gpu
def test_a_typed_file_without_expected_masks_is_not_reported_to_match_fp32(short_timing, capsys):
    assert cli.main(["build", "--model", str(INT8_MODEL_PATH)]) == 0
    output = capsys.readouterr().out
    assert "from its graph on the CPU" in output
    assert "Not checked: accuracy against FP32" in output
    assert "difference from FP32" not in output


@pytest.mark.slow
@one_fake_gpu
def test_a_bundled_model_is_validated_without_onnxruntime(short_timing, monkeypatch):
    def fail(*arguments):
        pytest.fail("ONNX Runtime was started")

    monkeypatch.setattr(onnxruntime, "open_cpu_session", fail)  # the fake TensorRT has its own reference to it
    assert cli.main(["build", "--int8", "-o", "out.engine"]) == 0
    assert 0 < json.loads(Path("out.json").read_text())["engine_difference"] < 0.01


@pytest.mark.parametrize("gpu", FAKE_GPUS[:1] + REAL_GPUS[:1], indirect=True)
def test_an_int8_build_reports_its_measurements(gpu, short_timing, tiny_model_path, image_directory, capsys):
    assert cli.main(["build", "--int8", "--model", str(tiny_model_path), "--calib", str(image_directory)]) == 0
    output = capsys.readouterr().out
    assert all(phrase in output for phrase in ("Checked the engine", "Layers as built", "ms, FP16"))
    record = json.loads(Path("tiny-int8.json").read_text())
    assert record["engine_layers"]["int8"] >= 1
    if gpu:  # the fake compiles each convolution to one layer; a real compiler can fuse them
        convolutions = record["convolutions"]
        assert record["engine_layers"] == {"other": 1, "fp16": convolutions["fp16"], "int8": convolutions["int8"]}


@pytest.mark.parametrize("gpu", FAKE_GPUS[:1] + REAL_GPUS[:1], indirect=True)
def test_an_fp16_build_reports_no_int8_layers(tiny_model_path):
    assert cli.main(["build", "--fp16", "--model", str(tiny_model_path)]) == 0
    layer_counts = json.loads(Path("tiny-fp16.json").read_text())["engine_layers"]
    assert layer_counts["fp16"] >= 1
    assert "int8" not in layer_counts


@one_fake_gpu
@pytest.mark.parametrize(("int8_ms", "is_warning_expected"), [(3.0, True), (1.0, False)])
def test_a_warning_is_logged_if_int8_is_slower_than_fp16(trt, monkeypatch, caplog, int8_ms, is_warning_expected):
    durations_ms = iter([int8_ms, 2.0])
    monkeypatch.setattr(builder, "_measure_milliseconds", lambda session: next(durations_ms))
    Saliency(INT8_MODEL_PATH, "tensorrt").close()
    assert ("slower in INT8" in caplog.text) == is_warning_expected
    is_quantized = ["QuantizeLinear" in {node.op_type for node in build.model.graph.node} for build in trt.builds]
    assert is_quantized == [True, False]
