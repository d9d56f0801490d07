import json
from dataclasses import replace
from pathlib import Path

import pytest

import edge.cli
from convert.training.datasets import open_dataset
from convert.training.recipe import Recipe
from edge.core.types import Size
from edge.model.spec import METADATA_KEY
from tests.support.images import write_labeled_dataset

torch = pytest.importorskip("torch")

import safetensors.torch

from convert.checkpoints import load_network
from convert.training import metrics
from convert.training.trainer import Trainer

pytestmark = pytest.mark.usefixtures("isolated_training_state")


def run_train(options):
    return edge.cli.main(["train", "dataset", *options.split()])


def convert_resume_file_to_version_1(path):
    with safetensors.safe_open(path, "pt") as file:
        document = json.loads(file.metadata()[METADATA_KEY])
    document["version"] = 1
    del document["best"]
    for key in ("fine_tuning", "camera_faults", "scenes"):
        del document["identity"][key]
    tensors = safetensors.torch.load(path.read_bytes())
    path.write_bytes(safetensors.torch.save(tensors, {METADATA_KEY: json.dumps(document)}))


@pytest.mark.slow
def test_time_limited_fine_tuning_changes_only_unfrozen_layers():
    write_labeled_dataset(Path("dataset"), 4)
    assert run_train("--weights picanet --batch 2 --minutes 0.02 --freeze 8") == 0
    initial = load_network("picanet")
    trained = load_network(None, Path("picanet-trained.safetensors"))
    assert torch.equal(initial.backbone.conv_stem.weight, trained.backbone.conv_stem.weight)
    assert not torch.equal(initial.heads[-1].bias, trained.heads[-1].bias)


@pytest.mark.slow
def test_checkpoint_records_training_input_size():
    write_labeled_dataset(Path("dataset"), 4)
    assert run_train("--batch 2 --epochs 1 --input-size 128x96") == 0
    assert load_network(None, Path("ras-fast-trained.safetensors")).spec.input_size == (128, 96)


@pytest.mark.slow
def test_version_1_run_resumes_with_its_stored_settings(monkeypatch):
    samples = open_dataset(write_labeled_dataset(Path("dataset"), 6)).samples
    recipe = Recipe(epochs=8, peak_learning_rate=3e-4, input_size=Size(64, 64))
    network = load_network("ras")
    network.spec = replace(network.spec, input_size=recipe.input_size)
    trainer = Trainer(network, samples, recipe, "cpu", Path("out.safetensors"))
    trainer._train_step(trainer.training_set.load_batch(0, recipe.input_size))
    trainer.state.step = 1
    trainer._save_state()
    convert_resume_file_to_version_1(trainer.resume_path)
    steps = []

    def record_step(self, batch):
        steps.append((self.state.step, len(batch.masks)))
        return 0.0

    monkeypatch.setattr(Trainer, "_train_step", record_step)
    assert run_train("--weights ras --input-size 64x64 -o out.safetensors") == 0
    assert steps == [(1, 16), (2, 16)]


@pytest.mark.slow
def test_worse_model_is_not_written(capsys, monkeypatch):
    def compute_inverted_loss(logits, mask):
        return metrics.compute_loss(logits, 1 - mask)

    write_labeled_dataset(Path("dataset"), 10)
    monkeypatch.setattr("convert.training.trainer.compute_loss", compute_inverted_loss)
    Path("out.safetensors").write_text("previous")
    assert run_train("--input-size 96x96 --epochs 6 --rate 0.002 -o out.safetensors") == 1
    captured = capsys.readouterr()
    assert "worse, so out.safetensors was not written. On 2 validation images" in captured.err
    assert "Next" not in captured.out
    assert [path.read_text() for path in Path().glob("out*")] == ["previous"]


def test_existing_default_output_is_not_replaced(capsys):
    write_labeled_dataset(Path("dataset"), 3)
    Path("ras-fast-trained.safetensors").write_text("previous")
    assert run_train("--input-size 64x64 --epochs 1") == 1
    assert "ras-fast-trained.safetensors exists" in capsys.readouterr().err
    assert Path("ras-fast-trained.safetensors").read_text() == "previous"


def test_existing_named_output_is_backed_up(monkeypatch):
    write_labeled_dataset(Path("dataset"), 3)
    Path("out.safetensors").write_text("previous")
    monkeypatch.setattr(Trainer, "_train_step", lambda self, batch: 0.0)
    assert run_train("--input-size 64x64 --epochs 1 -o out.safetensors") == 0
    assert [path.read_text() for path in Path().glob("out-*.safetensors")] == ["previous"]
    assert load_network(None, Path("out.safetensors")).spec.input_size == (64, 64)


def test_fine_tuning_freezes_batch_norm_statistics():
    write_labeled_dataset(Path("dataset"), 3)
    assert run_train("--input-size 64x64 --epochs 1 --batch 2") == 0
    initial = load_network("ras-fast").context[0][1]
    trained = load_network(None, Path("ras-fast-trained.safetensors")).context[0][1]
    assert torch.equal(initial.running_mean, trained.running_mean)
