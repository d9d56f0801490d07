"""The authors' Caffe checkpoints and the Ugness checkpoints, against independent implementations."""

from pathlib import Path

import numpy as np
import pytest

import edge.cli
from edge import InputError
from edge.backends.onnxruntime import compute_masks
from tests.support.images import load_photo

torch = pytest.importorskip("torch")

from convert.checkpoints import load_network
from convert.networks import preprocess_frames
from tests.support import caffe_reference
from tests.support.reference_checkpoints import CaffePicanet, UgnessPicanet, encode_caffemodel, make_caffe_ras


@pytest.fixture(autouse=True)
def seeded_torch():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture(autouse=True)
def single_sample_image(monkeypatch):
    """Loading and export run these large networks on every sample image, up to four times."""
    photo = load_photo("coffee", (320, 320))
    monkeypatch.setattr("edge.model.samples.load_sample_images", lambda: {"coffee": photo})


@pytest.fixture(scope="class")
def caffe_ras_layers():
    torch.manual_seed(0)
    layers, _ = make_caffe_ras()
    return layers


def assert_logits_match(path, name, expected):
    network = load_network(None, Path(path))
    actual = network(preprocess_frames(torch.from_numpy(load_photo(size=(224, 224))[None])))[-1]
    assert network.spec.name == name
    assert (actual - expected).abs().max() < 1e-3 * expected.std()


@pytest.mark.slow
class TestCaffeRas:
    def test_export_matches_opencv(self, caffe_ras_layers):
        Path("ras.bin").write_bytes(encode_caffemodel(caffe_ras_layers))
        expected = caffe_reference.read_mask()
        assert expected.std() > 0.02
        assert edge.cli.main(["export", "--weights", "ras.bin"]) == 0
        (mask,) = compute_masks(Path("ras-vgg16.onnx").read_bytes(), caffe_reference.make_frame()[None])
        assert np.abs(mask - expected).max() < 1e-3

    def test_missing_layer_is_reported(self, caffe_ras_layers):
        layers = dict(caffe_ras_layers)
        layers["renamed"] = layers.pop("conv3-dsn4")
        Path("ras.bin").write_bytes(encode_caffemodel(layers))
        with pytest.raises(InputError, match="conv3-dsn4 is missing"):
            load_network(None, Path("ras.bin"))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["picanet-vgg16", "picanet-resnet50"])
def test_caffe_picanet_matches_reference(name):
    reference = CaffePicanet(load_photo(size=(224, 224)), is_resnet="resnet" in name)
    Path("model.caffemodel").write_bytes(encode_caffemodel(reference.layers))
    assert_logits_match("model.caffemodel", name, reference.logits)


@pytest.fixture(scope="class")
def ugness_reference():
    torch.manual_seed(0)
    return UgnessPicanet(load_photo(size=(224, 224)))


def load_with_statistics(reference, attention_version):
    statistics = {"decoder.0.bn_feature.running_mean": reference.attention_means[attention_version]}
    torch.save(reference.state | statistics, "step.ckpt")
    return load_network(None, Path("step.ckpt"))


@pytest.mark.slow
class TestUgnessPicanet:
    def test_logits_match_reference(self, ugness_reference):
        torch.save(ugness_reference.state, "step.ckpt", _use_new_zipfile_serialization=False)
        assert_logits_match("step.ckpt", "picanet-ugness", ugness_reference.logits)

    def test_statistics_of_the_current_attention_are_accepted(self, ugness_reference):
        assert load_with_statistics(ugness_reference, "current").spec.name == "picanet-ugness"

    def test_statistics_of_the_early_attention_are_rejected(self, ugness_reference):
        with pytest.raises(InputError, match="before mid-October 2018"):
            load_with_statistics(ugness_reference, "early")


def test_early_ugness_checkpoint_is_rejected():
    torch.save({"encoder.seq.0.weight": torch.zeros(1), "decoder.0.conv1.weight": torch.zeros(1, 1, 3, 3)}, "old.ckpt")
    with pytest.raises(InputError, match="before September 2018"):
        load_network(None, Path("old.ckpt"))
