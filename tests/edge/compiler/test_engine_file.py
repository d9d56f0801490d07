"""Loading an engine file that a user built, on the fake TensorRT."""

import json
from pathlib import Path

import pytest

from edge import AccuracyError, BackendError, InputError, Saliency, cli
from edge.compiler import builder, engine_file
from tests.support.fake_tensorrt import replace_sigmoid_with_tanh
from tests.support.gpu_fixtures import disable_subprocesses, one_fake_gpu
from tests.support.images import make_square_frame

pytestmark = one_fake_gpu


@pytest.fixture
def engine_path(trt, tiny_model_path):
    assert cli.main(["build", "--model", str(tiny_model_path), "-o", "model.engine"]) == 0
    return Path("model.engine")


@pytest.fixture
def wrong_engine_path(trt, tiny_model_path, monkeypatch):
    """An engine that passed validation where it was built, and gives wrong masks on this GPU."""
    trt.modify_graph = replace_sigmoid_with_tanh
    with monkeypatch.context() as patch:
        patch.setattr(builder, "validate_session", lambda *_: None)
        assert cli.main(["build", "--model", str(tiny_model_path), "-o", "wrong.engine"]) == 0
    return Path("wrong.engine")


def test_an_engine_file_runs(engine_path):
    with Saliency(engine_path) as saliency:
        assert saliency(make_square_frame()).max() > 200


def test_another_precision_is_rejected(engine_path):
    with pytest.raises(InputError, match="is fp16, not int8"):
        Saliency(engine_path, precision="int8")


def test_an_engine_is_validated_when_it_is_loaded(gpu, wrong_engine_path):
    with pytest.raises(AccuracyError, match=r"wrong\.engine is not accurate"):
        Saliency(wrong_engine_path)
    assert not gpu.has_leaks


@pytest.fixture(params=["no record", "no expected masks"])
def remove_expected_masks(request, monkeypatch):
    """Build records of release 0.1.0 have no expected masks."""
    disable_subprocesses(engine_file, monkeypatch)

    def remove(engine_path):
        record_path = engine_path.with_suffix(".json")
        record_path.write_text(json.dumps(json.loads(record_path.read_text()) | {"expected": None}))
        if request.param == "no record":
            record_path.unlink()

    return remove


def test_a_correct_engine_passes_validation_against_its_onnx_file(engine_path, remove_expected_masks, caplog):
    remove_expected_masks(engine_path)
    with Saliency(engine_path) as saliency:
        assert saliency.spec.name == "tiny"
    assert "not validated" not in caplog.text


def test_a_wrong_engine_fails_validation_against_its_onnx_file(wrong_engine_path, remove_expected_masks):
    remove_expected_masks(wrong_engine_path)
    with pytest.raises(AccuracyError, match=r"wrong\.engine is not accurate"):
        Saliency(wrong_engine_path)


def test_an_engine_with_no_reference_is_rejected(gpu, engine_path, remove_expected_masks):
    remove_expected_masks(engine_path)
    Path("model.onnx").unlink()
    with pytest.raises(InputError, match=r"cannot be validated.*model\.onnx"):
        Saliency(engine_path)
    assert not gpu.has_leaks


@pytest.mark.slow
def test_an_engine_of_bundled_weights_needs_no_onnx_file(trt, monkeypatch):
    disable_subprocesses(engine_file, monkeypatch)
    assert cli.main(["build", "--fp32", "--input-size", "64x64", "-o", "model.engine"]) == 0
    Path("model.json").write_text(json.dumps(json.loads(Path("model.json").read_text()) | {"expected": None}))
    Path("model.onnx").unlink()
    with Saliency("model.engine") as saliency:
        assert saliency.spec.name == "ras-fast"


def test_the_rebuild_command_for_this_gpu_omits_the_recorded_target(trt, engine_path):
    command = "edge-saliency build --fp16 --target sm86 -o model.engine"
    Path("model.json").write_text(json.dumps(json.loads(Path("model.json").read_text()) | {"command": command}))
    Path("model.onnx").unlink()
    trt.version = b"version 2"
    with pytest.raises(BackendError, match=r"build --fp16 -o model\.engine$"):
        Saliency(engine_path)


def test_an_incompatible_engine_is_reported_with_a_working_rebuild_command(trt, engine_path):
    record = json.loads(Path("model.json").read_text()) | {"tensorrt": "tensorrt 10.3.0", "gpu": "Orin (sm87)"}
    Path("model.json").write_text(json.dumps(record))
    trt.version = b"version 2"
    command = "build --model model.onnx -o model.engine"
    expected = f"tensorrt 10.3.0 for Orin.*{trt.module.__version__} on Fake GPU.*version tag.*{command}"
    with pytest.raises(BackendError, match=expected):
        Saliency(engine_path)
    assert cli.main(command.split()) == 0
    Saliency(engine_path).close()
