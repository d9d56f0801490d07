"""Third-party models, through the import and every later graph pass."""

import json
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import onnx
import pytest
from onnx.numpy_helper import to_array

import edge.cli
from calib.calibrate import calibrate
from convert.importing import external_model, import_module, import_onnx
from edge import AccuracyError, InputError, Saliency
from edge.backends import get_backend
from edge.backends.onnxruntime import compute_masks, open_cpu_session
from edge.compiler import builder
from edge.compiler.precision_conversion import convert_precision
from edge.core.overwrite import ALWAYS_REPLACE
from edge.graph.editor import set_attribute
from edge.model.expected_masks import MaskDifference
from edge.model.lookup import find_model
from edge.model.precision import Precision
from tests.support import external_models as models
from tests.support.images import compute_mean_abs_error, load_photo
from tests.support.models import save_model
from tests.support.qdq_rules import assert_tensorrt_form

CASES = {  # name: (model factory, options of import_onnx)
    "opset 9": (models.make_old_opset_model, {}),
    "opset 10": (partial(models.make_old_opset_model, 10), {}),
    "shapes": (models.make_shape_arithmetic_model, {"input_size": (64, 48)}),
    "nhwc": (models.make_channels_last_model, {"logits": True}),
    "attention": (models.make_attention_model, {"logits": True}),
    "opset 22": (partial(models.make_attention_model, 22), {"logits": True}),
    "epsilon": (models.make_epsilon_division_model, {}),
    "fp16": (models.make_fp16_model, {}),
    "two classes": (models.make_two_class_model, {"logits": True}),
    "uint8": (models.make_uint8_input_model, {}),
}


class ImportedModel(NamedTuple):
    case: str
    difference: MaskDifference
    path: Path
    ranges_path: Path


@pytest.fixture(scope="module", autouse=True)
def in_process_compiler():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(builder, "run_in_subprocess", lambda function, *arguments: function(*arguments))
        yield


def import_case(case, directory=Path()):
    make_model, options = CASES[case]
    source_path = save_model(make_model(), directory / "source.onnx")
    return import_onnx(source_path, directory / "imported.onnx", like="u2net", **options)


@pytest.fixture(scope="module", params=CASES)
def imported(request, tmp_path_factory, image_directory):
    directory = tmp_path_factory.mktemp("imported")
    result = import_case(request.param, directory)
    model = ImportedModel(request.param, result.difference, directory / "imported.onnx", directory / "ranges.json")
    calibrate(image_directory, model.path).save(model.ranges_path, ALWAYS_REPLACE)
    return model


def test_masks_match_original(imported):
    assert imported.difference.worst < (0.002 if imported.case == "fp16" else 1e-5)


@pytest.mark.parametrize(
    ("channels_last", "softmax", "channel"), [(False, False, 1), (True, False, 0), (False, True, 0), (True, True, 1)]
)
def test_two_class_output_gives_the_softmax_of_the_foreground_channel(channels_last, softmax, channel):
    frames = load_photo(size=(64, 48))[None]
    images = (frames[..., ::-1] / 255).astype("float32").transpose(0, 3, 1, 2)
    session = open_cpu_session(models.make_two_class_model(softmax=True).SerializeToString())
    expected = cv2.resize(session.run(None, {"input.1": images})[0][0, channel], (64, 48))
    source_path = save_model(models.make_two_class_model(channels_last, softmax), "source.onnx")
    import_onnx(source_path, "out.onnx", mean=[0], std=[1], logits=not softmax, foreground_channel=channel)
    assert expected.std() > 0.01
    assert compute_masks(Path("out.onnx").read_bytes(), frames)[0] == pytest.approx(expected, abs=1e-5)


def test_graph_has_canonical_form(imported):
    model = onnx.load(imported.path)
    onnx.checker.check_model(model, full_check=True)
    assert [value.name for value in (*model.graph.input, *model.graph.output)] == ["frames", "masks"]
    assert not {"Shape", "Constant", "BatchNormalization"} & {node.op_type for node in model.graph.node}
    assert len({node.name for node in model.graph.node}) == len(model.graph.node)


def test_model_runs_in_every_cpu_precision(imported):
    with Saliency(imported.path, "onnxruntime") as saliency:
        expected = saliency(load_photo())
    assert expected.std() > 5
    for precision, ranges in (("fp32", None), ("fp16", None), ("auto", imported.ranges_path)):
        with Saliency(imported.path, "cpu", precision, ranges=ranges) as saliency:
            assert compute_mean_abs_error(saliency(load_photo()), expected) < (2.55 if ranges else 0.5)
            assert saliency.precision == ("int8" if ranges else precision)


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_tensorrt_builds_model(imported, precision):
    pytest.importorskip("tensorrt_rtx")
    argv = ["--fp16"] if precision == "fp16" else ["--ranges", str(imported.ranges_path)]
    assert edge.cli.main(["build", *argv, "--model", str(imported.path), "--target", "sm86"]) == 0
    assert json.loads(Path(f"imported-{precision}.json").read_text())["convolutions"][precision] >= 1
    if imported.case != "epsilon":  # assert_tensorrt_form does not allow its FP32 nodes
        assert_tensorrt_form(onnx.load(f"imported-{precision}.onnx"))


def test_division_keeps_its_epsilon_in_fp16():
    import_case("epsilon")
    record = convert_precision(find_model("imported.onnx"), Precision.FP16, get_backend("tensorrt")).record
    assert {name.split("_")[0] for name in record.fp32_nodes} == {"Add", "Sqrt", "Div"}
    assert any(0 < tensor.max() < 1e-8 for tensor in map(to_array, onnx.load("imported.onnx").graph.initializer))


def test_operator_unsupported_by_tensorrt_imports_for_cpu():
    source_path = save_model(models.make_model_with_operator("Det"), "source.onnx")
    import_onnx(source_path, "imported.onnx", like="u2net", cpu_only=True)
    with Saliency("imported.onnx", "onnxruntime") as saliency:
        assert saliency(load_photo()).any()


def test_missing_external_data_is_reported():
    models.save_with_external_data(models.make_shape_arithmetic_model(), "source.onnx")
    Path("weights.bin").unlink()
    with pytest.raises(InputError, match="Cannot read the external data"):
        import_onnx("source.onnx", "imported.onnx", like="u2net")


def test_size_limit_includes_external_data(monkeypatch):
    models.save_with_external_data(models.make_shape_arithmetic_model(), "source.onnx")
    monkeypatch.setattr(external_model, "MAX_BYTES", Path("source.onnx").stat().st_size + 100)
    with pytest.raises(InputError, match="exceed the limit"):
        import_onnx("source.onnx", "imported.onnx", like="u2net")


def test_conversion_that_changes_masks_is_rejected(monkeypatch):
    def set_wrong_attribute(node, name, value):
        set_attribute(node, name, "half_pixel" if value == "asymmetric" else value)

    monkeypatch.setattr("convert.importing.simplification.set_attribute", set_wrong_attribute)
    with pytest.raises(AccuracyError, match="Compared with the original"):
        import_case("opset 10")
    assert not Path("imported.onnx").exists()


@pytest.mark.torch
@pytest.mark.slow
def test_pytorch_module_is_imported_from_a_copy():
    import torch
    from torch import nn

    class TwoOutputNetwork(nn.Module):
        def __init__(self):
            super().__init__()
            encoder = nn.Conv2d(3, 16, 3, 2, 1), nn.BatchNorm2d(16), nn.GELU(), nn.Dropout(), nn.GroupNorm(4, 16)
            self.layers = nn.Sequential(*encoder, nn.ConvTranspose2d(16, 1, 2, 2))

        def forward(self, image):
            return image, self.layers(image)

    torch.manual_seed(0)
    network = TwoOutputNetwork()
    result = import_module(network, "mine.onnx", mean=[0], std=[1], input_size=(64, 48), output_index=1, logits=True)
    assert network.training
    assert result.difference.worst < 1e-5
    frame = load_photo(size=(64, 48))
    image = torch.from_numpy(frame[None, ..., ::-1] / 255).float().permute(0, 3, 1, 2)
    expected = network.eval()(image)[1][0, 0].sigmoid().detach().numpy() * 255
    with Saliency("mine.onnx", "cpu", "fp32") as saliency:
        assert compute_mean_abs_error(saliency(frame), expected) < 0.5
