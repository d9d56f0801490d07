"""The precision that OpenVINO computes in, and its concurrent sessions."""

from types import SimpleNamespace

import numpy as np
import pytest

from edge import BackendError, Saliency
from edge.backends import openvino
from edge.compiler import builder
from tests.support.gpu_fixtures import disable_subprocesses
from tests.support.images import compute_mean_abs_error, load_photo, make_moving_square_frames

pytest.importorskip("openvino")
HINT = "INFERENCE_PRECISION_HINT"


class FakeCore:
    """An OpenVINO Core on a CPU whose default inference type is `default_type`.

    It records the type that each model requests, and computes in FP32, which every CPU supports.
    """

    def __init__(self, core, default_type):
        self.core = core
        self.default_type = default_type
        self.types = []
        self.import_options = None

    def __getattr__(self, name):
        return getattr(self.core, name)

    def get_property(self, device, name):
        assert name == HINT
        return SimpleNamespace(get_type_name=lambda: self.default_type)

    def compile_model(self, model, device, options):
        self.types.append(options.get(HINT, self.default_type))
        return self.core.compile_model(model, device, {**options, HINT: "f32"})

    def import_model(self, stream, device, options):
        self.import_options = options
        self.types.append(options.get(HINT, self.default_type))
        return self.core.import_model(stream, device, {**options, HINT: "f32"})


@pytest.fixture
def install_fake_core(monkeypatch):
    def install(default_type):
        core = FakeCore(openvino.get_openvino_core(), default_type)
        monkeypatch.setattr(openvino, "get_openvino_core", lambda: core)
        return core

    monkeypatch.setenv("EDGE_SALIENCY_CACHE", "cache")
    disable_subprocesses(builder, monkeypatch)
    return install


@pytest.mark.parametrize(
    ("default_type", "requested_precision", "expected_precision", "expected_type"),
    [("bf16", "fp32", "fp32", "f32"), ("bf16", "auto", "bf16", "bf16"), ("f32", "auto", "fp32", "f32")],
)
def test_a_model_computes_in_the_precision_that_it_reports(
    tiny_model_path, install_fake_core, default_type, requested_precision, expected_precision, expected_type
):
    core = install_fake_core(default_type)
    with Saliency(tiny_model_path, "openvino", requested_precision) as saliency:
        assert saliency.precision == expected_precision
    assert core.types == [expected_type, expected_type]


def test_bf16_is_rejected_on_a_cpu_without_it(tiny_model_path, install_fake_core):
    install_fake_core("f32")
    with pytest.raises(BackendError, match="does not run BF16"):
        Saliency(tiny_model_path, "openvino", "bf16")


def test_bf16_masks_differ_from_fp32_masks(tiny_model_path, brightness_model):
    if openvino.BACKEND.find_device().unsupported_precisions:
        pytest.skip("this CPU has no BF16")
    with Saliency(tiny_model_path, "openvino", "fp32") as fp32, Saliency(tiny_model_path, "openvino", "bf16") as bf16:
        assert (
            compute_mean_abs_error(fp32(load_photo()), brightness_model(load_photo()))
            < 0.01
            < compute_mean_abs_error(bf16(load_photo()), brightness_model(load_photo()))
        )


@pytest.mark.slow
def test_int8_runs_with_integer_convolutions(ras_model):
    with Saliency("ras", "openvino", "int8") as saliency:
        assert compute_mean_abs_error(saliency(load_photo()), ras_model(load_photo())) < 2.55
        layers = [op.get_rt_info() for op in saliency.session.model.get_runtime_model().get_ops()]
    input_types = [
        info["runtimePrecision"].astype(str) for info in layers if "Convolution" in info["layerType"].astype(str)
    ]
    assert input_types.count("u8") + input_types.count("i8") > len(input_types) / 2


def test_concurrent_sessions_share_one_model(tiny_model_path):
    with Saliency(tiny_model_path, "openvino", "fp32", threads=2) as saliency:
        pool = saliency.session_pools.get_pool(2)
        with pool.acquire() as first, pool.acquire() as second:
            assert first.model is second.model
            assert not np.shares_memory(first.inputs, second.inputs)


def test_a_pool_divides_its_threads_into_one_stream_per_session(tiny_model_path, install_fake_core):
    core = install_fake_core("f32")
    with Saliency(tiny_model_path, "openvino", threads=6) as saliency, saliency.session_pools.get_pool(3).acquire():
        assert (core.import_options["NUM_STREAMS"], core.import_options["INFERENCE_NUM_THREADS"]) == (3, 6)


def test_concurrent_sessions_give_the_masks_of_direct_calls(tiny_model_path):
    frames = make_moving_square_frames(12)
    with Saliency(tiny_model_path, "openvino", "fp32", threads=2) as saliency:
        for result, frame in zip(saliency.stream(frames, smooth=False, reuse=False), frames, strict=True):
            assert compute_mean_abs_error(result.mask, saliency(frame)) < 0.01
