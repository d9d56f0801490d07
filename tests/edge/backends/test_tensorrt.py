"""The TensorRT backend, on the fake GPU and, marked gpu, on a real GPU."""

import gc
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
import pytest

from edge import BackendError, Saliency, cli
from edge.backends.onnxruntime import compute_masks
from edge.compiler import builder
from edge.compiler.request import BuildRequest
from edge.core import system_info
from edge.core.errors import OutOfMemoryError
from edge.core.types import Size
from edge.graph.interface import apply_interface, read_interface
from edge.model.interface import Interface, Layout
from edge.model.lookup import find_model
from edge.model.registry import BUNDLED_MODELS
from edge.model.samples import load_sample_inputs
from tests.support.gpu_fixtures import (
    FAKE_GPUS,
    REAL_GPUS,
    all_fake_gpus,
    fake_and_real_gpus,
    one_fake_gpu,
    real_gpus,
)
from tests.support.graphs import make_color_graph
from tests.support.images import compute_mean_abs_error, load_photo, make_moving_square_frames, make_square_frame
from tests.support.models import make_brightness_graph, save_model
from tests.support.system import run_python

pytestmark = pytest.mark.usefixtures("trt")


@fake_and_real_gpus
def test_masks_match_the_cpu_from_any_thread(tiny_model_path, brightness_model, capsys):
    frames = make_moving_square_frames(12)
    with Saliency(tiny_model_path) as saliency, ThreadPoolExecutor(4) as pool:
        masks = list(pool.map(saliency, frames))
    assert "FP16 with TensorRT" in capsys.readouterr().err
    for mask, frame in zip(masks, frames, strict=True):
        assert compute_mean_abs_error(mask, brightness_model(frame)) < 0.5


@fake_and_real_gpus
def test_a_mask_does_not_depend_on_its_batch():
    frames = [load_photo(), make_square_frame(), load_photo("coffee", (50, 70)), make_square_frame(60), load_photo()]
    with Saliency(save_model(make_brightness_graph(4), "four.onnx"), "tensorrt") as saliency:
        masks = saliency.batch(frames)
        assert np.array_equal(masks[0], masks[4])
        assert np.array_equal(masks[1], saliency.batch([make_square_frame()])[0])


@pytest.mark.parametrize("gpu", FAKE_GPUS[:1] + REAL_GPUS, indirect=True)
def test_a_clone_runs_after_its_original_is_closed(tiny_model_path):
    frames = [make_square_frame()]
    with closing(builder.load_model(BuildRequest(find_model(tiny_model_path), "tensorrt")).session) as original:
        expected = original.infer(frames)
        clone = original.clone()
    with closing(clone):
        assert np.allclose(clone.infer(frames), expected, atol=1e-3)


@pytest.mark.parametrize("gpu", FAKE_GPUS[:2] + REAL_GPUS[:1], indirect=True)
def test_a_build_keeps_a_dynamic_nchw_interface(trt):
    model = make_color_graph()
    interface = Interface(Layout.NCHW, has_dynamic_batch=True)
    save_model(apply_interface(model, interface), "nchw.onnx")
    assert cli.main(["build", "--model", "nchw.onnx", "--batch", "4", "-o", "out.engine"]) == 0
    assert read_interface(onnx.load("out.onnx")) == interface
    if trt:
        assert trt.builds[0].profile == [(1, 3, 48, 80), (4, 3, 48, 80), (4, 3, 48, 80)]
    frames = load_sample_inputs(Size(80, 48))
    expected = compute_masks(model.SerializeToString(), frames)
    for path in ("out.engine", "out.onnx"):
        with Saliency(path, "tensorrt") as saliency:
            assert compute_mean_abs_error(saliency.session.infer(frames), expected) < 0.002


@one_fake_gpu
def test_concurrent_sessions_share_one_engine(gpu, trt, tiny_model_path):
    with Saliency(tiny_model_path, "tensorrt") as saliency:
        assert saliency.session_pools.get_pool().size == 2
    assert trt.deserialization_count == 1
    assert not gpu.has_leaks


@all_fake_gpus
def test_a_failed_allocation_leaks_nothing(gpu, trt, tiny_model_path):
    Saliency(tiny_model_path, "tensorrt").close()
    gpu.is_out_of_memory = True
    with pytest.raises(OutOfMemoryError, match=r"(?i)out.of.memory"):
        Saliency(tiny_model_path, "tensorrt")
    assert len(trt.builds) == 1
    assert not gpu.has_leaks


@all_fake_gpus
def test_a_failed_run_leaks_nothing(gpu, trt, tiny_model_path):
    Saliency(tiny_model_path, "tensorrt").close()
    trt.should_fail_runs = True
    with pytest.raises(BackendError, match="could not run"):
        Saliency(tiny_model_path, "tensorrt")
    assert len(trt.builds) == 1
    assert not gpu.has_leaks


@one_fake_gpu
def test_an_unclosed_model_is_freed_with_a_warning(gpu, tiny_model_path):
    saliency = Saliency(tiny_model_path, "tensorrt")
    assert gpu.has_leaks
    with pytest.warns(ResourceWarning, match="never closed"):
        del saliency
        gc.collect()
    assert not gpu.has_leaks


@all_fake_gpus
def test_a_call_reuses_the_session_resources(gpu, tiny_model_path):
    with Saliency(tiny_model_path, "tensorrt") as saliency:
        allocation_count = gpu.allocation_count
        replay_count = gpu.replay_count
        saliency(make_square_frame())
        assert gpu.allocation_count == allocation_count
        assert (gpu.replay_count > replay_count) == (gpu.package_name == "cuda-bindings")
        assert (gpu.transfer_count == 0) == gpu.is_integrated
    assert not gpu.has_leaks


@one_fake_gpu
def test_a_closed_model_rejects_calls(tiny_model_path):
    saliency = Saliency(tiny_model_path, "tensorrt")
    saliency.close()
    with pytest.raises(BackendError, match="closed"):
        saliency(make_square_frame())


@pytest.fixture(params=["capture fails", "replay does nothing"])
def capture_fault(request, gpu, trt):
    trt.should_fail_capture = request.param == "capture fails"
    gpu.has_empty_replays = request.param == "replay does nothing"


@one_fake_gpu
def test_a_failed_capture_falls_back_to_direct_runs(gpu, capture_fault, tiny_model_path, brightness_model, caplog):
    frame = make_square_frame()
    with Saliency(tiny_model_path, "tensorrt") as saliency:
        replay_count = gpu.replay_count
        assert compute_mean_abs_error(saliency(frame), brightness_model(frame)) < 0.5
        assert gpu.replay_count == replay_count
    assert caplog.text.count("no CUDA graph") == 1


@one_fake_gpu
def test_a_failed_capture_is_recorded(capture_fault, tiny_model_path):
    assert cli.main(["build", "--model", str(tiny_model_path)]) == 0
    assert json.loads(Path("tiny-fp16.json").read_text())["capture_failure"]


@one_fake_gpu
def test_the_builder_is_configured_for_its_library(trt, tiny_model_path):
    for precision in ("fp16", "fp32"):
        with Saliency(tiny_model_path, "tensorrt", precision) as saliency:
            assert saliency.session.capture_failure is None
    assert all(build.is_strongly_typed for build in trt.builds)
    if trt.is_rtx:
        assert [(build.flags, build.target) for build in trt.builds] == [({"REQUIRE_USER_ALLOCATION"}, "CURRENT")] * 2
    else:
        assert [(build.flags, build.timing_cache) for build in trt.builds] == [(set(), b""), (set(), b"timed;")]


@one_fake_gpu
def test_only_tensorrt_10_falls_back_to_precision_flags(trt, tiny_model_path, image_directory, capsys):
    trt.should_reject = lambda build: build.is_strongly_typed
    status = cli.main(["build", "--int8", "--model", str(tiny_model_path), "--calib", str(image_directory)])
    output = capsys.readouterr()
    if trt.is_rtx or not trt.module.__version__.startswith("10."):
        assert status == 1
        assert "Could not find any implementation" in output.err
        return
    assert status == 0
    assert "precision flags" in output.out
    assert trt.builds[1].flags == {"FP16", "INT8"}
    assert onnx.TensorProto.FLOAT16 not in {tensor.data_type for tensor in trt.builds[1].model.graph.initializer}


@one_fake_gpu
@pytest.mark.parametrize(("jetson_release", "remedy"), [("", "pip install.*--backend cpu"), ("36.4.3", "JetPack")])
def test_a_missing_tensorrt_is_reported_with_its_remedy(monkeypatch, tiny_model_path, jetson_release, remedy):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    monkeypatch.setattr(system_info, "get_jetson_release", lambda: jetson_release)
    with pytest.raises(BackendError, match=remedy):
        Saliency(tiny_model_path, "tensorrt")


@one_fake_gpu
def test_the_fake_rejects_calls_that_the_bindings_reject(trt):
    fake_builder = trt.module.Builder(trt.module.Logger())
    with pytest.raises(AssertionError, match="do not match"):
        fake_builder.create_network(0, 1)
    with pytest.raises(AssertionError, match="do not match"):
        fake_builder.create_builder_config().set_flag("TF32")
    with pytest.raises(AttributeError):
        fake_builder.build_cuda_engine()


@real_gpus
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 0.6), ("fp16", 0.6), ("int8", 2.55)])
@pytest.mark.parametrize("model", BUNDLED_MODELS)
def test_bundled_models_match_the_cpu(model, precision, tolerance):
    with Saliency(model, "tensorrt", precision) as actual, Saliency(model, "cpu", "fp32") as expected:
        assert compute_mean_abs_error(actual(load_photo()), expected(load_photo())) < tolerance


@real_gpus
@pytest.mark.torch
@pytest.mark.parametrize("is_torch_first", [True, False])
def test_it_runs_beside_pytorch_without_importing_onnxruntime(tiny_model_path, is_torch_first):
    steps = ["import torch; torch.ones(1).cuda()", f"from edge import Saliency; s = Saliency({str(tiny_model_path)!r})"]
    check = (
        "import sys; frame = torch.full((48, 64, 3), 240, dtype=torch.uint8).cuda(); "
        "assert torch.as_tensor(s(frame), device='cuda').float().mean() > 200; assert 'onnxruntime' not in sys.modules"
    )
    process = run_python("-c", "; ".join([*steps[:: 1 if is_torch_first else -1], check]))
    assert process.returncode == 0, process.stderr
