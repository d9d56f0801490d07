from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pytest

import edge.cli
from edge import Saliency
from edge.compiler import builder
from tests.support import external_models as models
from tests.support.models import save_model


@pytest.fixture(autouse=True)
def in_process_compiler(monkeypatch):
    monkeypatch.setattr(builder, "run_in_subprocess", lambda function, *arguments: function(*arguments))


@pytest.mark.parametrize(
    ("options", "expected_level"),
    [("--mean 0 --std 1", 200), ("--mean 0 --std 1 --colour bgr", 50), ("--mean=-1,0,0 --std 2 1 1", 227.5)],
)
def test_preprocessing_options_are_applied(options, expected_level):
    save_model(models.make_first_channel_model(), "red.onnx")
    assert edge.cli.main(["import", "red.onnx", *options.split()]) == 0
    with Saliency("red-imported.onnx", "onnxruntime") as saliency:
        mask = saliency(np.full((20, 20, 3), (50, 100, 200), np.uint8))
        assert mask.mean() == pytest.approx(expected_level, abs=0.5)
        assert saliency.description.startswith("red-imported in FP32")


@pytest.fixture(scope="module")
def side_output_model_path(tmp_path_factory):
    """The import of the second output of a model with external data, which is then deleted."""
    directory = tmp_path_factory.mktemp("external_data")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(directory)
        models.save_with_external_data(models.make_shape_arithmetic_model(), "source.onnx")
        assert (
            edge.cli.main(["import", "source.onnx", "--like", "u2net", "--output-name", "frames", "-o", "a.onnx"]) == 0
        )
    (directory / "weights.bin").unlink()
    return directory / "a.onnx"


def test_imported_model_opens_without_external_data(side_output_model_path):
    with Saliency(side_output_model_path, "onnxruntime") as saliency:
        assert saliency.spec.input_size == (320, 320)


def test_output_name_prunes_other_outputs(side_output_model_path):
    assert [node.op_type for node in onnx.load(side_output_model_path).graph.node].count("Conv") == 3


@pytest.mark.parametrize(
    ("make_model", "options", "message"),
    [
        (partial(models.make_model_with_operator, "Det"), "--like u2net", "TensorRT does not support Det"),
        (partial(models.make_model_with_operator, "Mine", domain="my.ops"), "--like u2net", "my.ops.Mine"),
        (partial(models.make_model_with_operator, "NonZero"), "--like u2net", "NonZero node has a data-dependent"),
        (models.make_channels_last_model, "--like u2net", "pass --logits"),
        (models.make_old_opset_model, "--like birefnet", "--no-logits"),
        (models.make_old_opset_model, "", "--mean and --std"),
        (models.make_old_opset_model, "--mean 124 116 104 --std 58", "Divide mean and std by 255"),
        (models.make_old_opset_model, "--mean 0 0 --std 1", "one finite number or three"),
        (models.make_old_opset_model, "--like u2net -o source.onnx", "overwritten"),
        (models.make_attention_model, "--like birefnet --input-size 96x96", "96x96"),
        (models.make_shape_arithmetic_model, "--mean 0 --std 1", "--input-size"),
        (models.make_shape_arithmetic_model, "--like u2net --output-name d0", "masks, frames"),
        (models.make_multichannel_output_model, "--like u2net", "not one mask"),
        (models.make_two_class_model, "--like u2net", "pass --logits"),
        (partial(models.make_two_class_model, True, True), "--like birefnet", "already applies a softmax"),
        (models.make_vector_input_model, "--like u2net", "three-channel"),
        (onnx.ModelProto, "--like u2net", "not an ONNX file"),
    ],
)
def test_invalid_import_fails_without_writing_files(make_model, options, message, capsys):
    save_model(make_model(), "source.onnx")
    assert edge.cli.main(["import", "source.onnx", *options.split()]) == 1
    assert message in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["source.onnx"]


def test_run_suggests_import_for_third_party_model(capsys):
    save_model(models.make_old_opset_model(), "my net.onnx")
    assert edge.cli.main(["run", "demo", "--model", "my net.onnx", "--headless", "--backend", "cpu"]) == 1
    assert "edge-saliency import 'my net.onnx' --like u2net" in capsys.readouterr().err
