"""The GPU checks of the doctor command."""

import pytest

from edge import cli
from edge.backends.tensorrt.library import Library
from tests.support.fake_tensorrt import replace_sigmoid_with_tanh, simulate_missing_tensorrt
from tests.support.gpu_fixtures import cuda_bindings_gpus, fake_and_real_gpus, one_fake_gpu


def run_doctor(capsys):
    """Return the output lines by check name."""
    cli.main(["doctor"])
    return {line[9:21].strip(): line for line in capsys.readouterr().out.splitlines()}


def list_problem_names(findings):
    return [name for name, line in findings.items() if line.startswith("PROBLEM")]


@fake_and_real_gpus
def test_a_working_gpu_passes(trt, capsys):
    findings = run_doctor(capsys)
    assert all(findings[name].startswith("ok") for name in ("CUDA", "TensorRT", "Engine", "CUDA graph", "Kernels"))
    assert "differs from the CPU by 0.000" in findings["Engine"]


@one_fake_gpu
def test_wrong_masks_fail_only_the_engine_check(trt, capsys):
    trt.modify_graph = replace_sigmoid_with_tanh
    assert list_problem_names(run_doctor(capsys)) == ["Engine"]


@one_fake_gpu
def test_a_failed_capture_fails_only_the_graph_check(trt, capsys):
    trt.should_fail_capture = True
    assert list_problem_names(run_doctor(capsys)) == ["CUDA graph"]


@one_fake_gpu
def test_an_incompatible_tensorrt_is_reported(gpu, trt, monkeypatch, capsys):
    gpu.driver_version = 12080
    gpu.capability = (9, 0)
    if not trt.is_rtx:  # only its bindings are installed
        monkeypatch.setattr(Library, "get_cuda_major_version", lambda library: 13)
    finding = run_doctor(capsys)["TensorRT"]
    assert all(phrase in finding for phrase in ("PROBLEM", "for CUDA 13", "CUDA 12.8", '-cu12]"'))
    assert ("this GPU is sm90" in finding) == trt.is_rtx


@one_fake_gpu
def test_an_overwritten_provider_is_reported(cuda_provider, monkeypatch, capsys):
    simulate_missing_tensorrt(monkeypatch)
    cuda_provider.simulate_overwritten_files()
    assert cli.main(["doctor"]) == 1
    (finding,) = [line for line in capsys.readouterr().out.splitlines() if line[9:].startswith("Provider")]
    assert finding.startswith("PROBLEM")
    assert finding.endswith("pip install --force-reinstall --no-deps onnxruntime-gpu")


@cuda_bindings_gpus
def test_a_gpu_with_only_the_cuda_backend_passes(cuda_provider, monkeypatch, capsys):
    pytest.importorskip("warp")
    simulate_missing_tensorrt(monkeypatch)
    status = cli.main(["doctor"])
    output = capsys.readouterr().out
    assert status == 0, output
    assert "resize, reframe and composite match OpenCV" in output
