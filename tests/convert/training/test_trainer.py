from dataclasses import replace
from pathlib import Path

import pytest

from convert.training.datasets import open_dataset
from convert.training.recipe import Recipe
from edge import InputError
from edge.core.overwrite import ALWAYS_REPLACE
from edge.core.types import Size
from edge.model.registry import get_architecture
from tests.support.images import write_labeled_dataset

torch = pytest.importorskip("torch")

from convert.checkpoints import load_network
from convert.networks import create_network
from convert.training.metrics import ValidationScores
from convert.training.trainer import Trainer

pytestmark = pytest.mark.usefixtures("isolated_training_state")


@pytest.fixture
def samples():
    return open_dataset(write_labeled_dataset(Path("dataset"), 12)).samples


def make_trainer(samples, output_name, **recipe_options):
    torch.manual_seed(0)
    spec = replace(get_architecture("ras").spec, backbone="mobilenetv4_conv_small", input_size=Size(96, 96))
    recipe = Recipe(batch_size=4, validation_fraction=0.25, **recipe_options)
    return Trainer(create_network(spec), samples, recipe, "cpu", Path(output_name))


def run_until_step(trainer, step):
    train_step = trainer._train_step

    def train_or_interrupt(batch):
        if trainer.state.step == step:
            raise KeyboardInterrupt
        return train_step(batch)

    trainer._train_step = train_or_interrupt
    with pytest.raises(KeyboardInterrupt):
        trainer.run(ALWAYS_REPLACE)


@pytest.mark.slow
def test_training_improves_validation_iou(samples):
    trainer = make_trainer(samples, "out.safetensors", epochs=30, peak_learning_rate=5e-3)
    assert trainer.initial_scores.iou < 0.3
    assert trainer.run(ALWAYS_REPLACE).iou > 0.6


@pytest.mark.slow
def test_interrupted_run_resumes_to_identical_weights(samples):
    make_trainer(samples, "uninterrupted.safetensors", epochs=3).run(ALWAYS_REPLACE)
    run_until_step(make_trainer(samples, "resumed.safetensors", epochs=3), 3)
    trainer = make_trainer(samples, "resumed.safetensors", epochs=3)
    assert trainer.state.step == 3
    trainer.run(ALWAYS_REPLACE)
    assert Path("resumed.safetensors").read_bytes() == Path("uninterrupted.safetensors").read_bytes()
    assert not Path("resumed.safetensors.resume").exists()


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_weights_of_the_best_validation_pass_are_written(samples, monkeypatch, is_interrupted):
    scores_by_step = [(0.5, 0.2), (0.6, 0.1), (0.8, 0.1), (0.9, 0.3), (0.7, 0.1), (0.9, float("nan"))]

    def store_step_in_weights(self, batch):
        next(self.network.parameters()).data.fill_(self.state.step + 1)
        return 0.0

    monkeypatch.setattr(Trainer, "_train_step", store_step_in_weights)
    monkeypatch.setattr(Trainer, "validate", lambda self: ValidationScores(*scores_by_step[self.state.step]))
    if is_interrupted:
        run_until_step(make_trainer(samples, "out.safetensors", epochs=2), 3)
    assert make_trainer(samples, "out.safetensors", epochs=2).run(ALWAYS_REPLACE) == (0.8, 0.1)
    assert next(load_network(None, Path("out.safetensors")).parameters()).unique() == 2


def test_resuming_with_other_settings_is_rejected(samples):
    run_until_step(make_trainer(samples, "out.safetensors", epochs=3), 0)
    with pytest.raises(InputError, match=r"other settings \(epochs=3.0\)"):
        make_trainer(samples, "out.safetensors", epochs=4)
