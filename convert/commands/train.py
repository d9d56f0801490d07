"""Fine-tune a model on your images and masks, or train one from ImageNet weights."""

import argparse
import logging
import shlex
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from convert.training.datasets import open_dataset
from convert.training.recipe import Recipe
from edge.core.dependencies import require_extra
from edge.core.errors import BackendError, InputError
from edge.core.options import add_input_size, add_options
from edge.core.overwrite import OverwritePolicy
from edge.media.directories import list_input_images
from edge.model.registry import ARCHITECTURES, BUNDLED_MODELS, DEFAULT_MODEL, get_architecture

log = logging.getLogger("edge.train")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("dataset", type=Path, help="a directory that contains images/ and masks/")
    add("--scenes", type=Path, metavar="DIRECTORY", help="unlabeled images of the empty scene")
    add("--model", help=f"{', '.join(ARCHITECTURES)}, or a checkpoint; default: {DEFAULT_MODEL}")
    add("--weights", type=Path, help="a checkpoint to fine-tune, or a bundled model's name")
    add("--from-scratch", action="store_true", help="start from ImageNet weights instead of the bundled model")
    add("--backbone", help="a timm name, or a checkpoint to copy the backbone from (compact networks only)")
    add_input_size(add)
    add("-o", "--output", type=Path, help="default: MODEL-trained.safetensors")
    add_options(parser, Recipe, default=None)  # the defaults depend on the dataset and on the resume file
    add("--device", choices=("auto", "cpu", "cuda"), default="auto")
    add("--licence", help="license terms to record in the checkpoint")


def run_command(arguments: argparse.Namespace) -> None:
    samples = open_dataset(arguments.dataset).samples
    if arguments.scenes and not arguments.scenes.exists():
        raise InputError(f"--scenes {arguments.scenes} does not exist. Pass a directory of images of the empty scene.")
    scene_paths = list_input_images(arguments.scenes) if arguments.scenes else []
    weights = _select_initial_weights(arguments)
    with require_extra("convert"):
        import torch

        from convert.training.initialization import create_initial_network
        from convert.training.resume import get_resume_path, read_run_state
        from convert.training.trainer import Trainer
    if arguments.device == "cuda" and not torch.cuda.is_available():
        raise BackendError("PyTorch finds no CUDA GPU. Install a CUDA build of PyTorch, or pass --device cpu.")
    device = "cuda" if arguments.device != "cpu" and torch.cuda.is_available() else "cpu"
    torch.manual_seed(arguments.seed or Recipe.seed)
    model_name = arguments.model if arguments.model in ARCHITECTURES else None
    network = create_initial_network(model_name, weights, arguments.backbone)
    spec = get_architecture(network.spec.name).resize_spec(network.spec, arguments.input_size)
    network.spec = replace(spec, license=arguments.licence or spec.license)
    output_path = arguments.output or _get_default_output_path(spec.name)
    policy = OverwritePolicy([weights, arguments.backbone], keep_backup=True)
    policy.check(output_path)
    fine_tuning = bool(weights) and not arguments.backbone
    if fine_tuning:
        log.info("Fine-tuning %s, whose license terms also apply to the result: %s.", weights, network.spec.license)
    saved_state = read_run_state(get_resume_path(output_path))
    recipe = saved_state.recipe if saved_state else Recipe.create_default(len(samples), fine_tuning)
    options = {field.name: vars(arguments).get(field.name) for field in fields(Recipe)}
    overrides: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    trainer = Trainer(network, samples, replace(recipe, **overrides), device, output_path, scene_paths)
    scores = trainer.run(policy)
    print(f"On {len(trainer.validation_samples)} validation images: {trainer.initial_scores} before, {scores} after.")
    print(f"Wrote {output_path}. Next: {shlex.join(['edge-saliency', 'run', '--model', str(output_path)])}")


def _get_default_output_path(model_name: str) -> Path:
    path = Path(f"{model_name}-trained.safetensors")
    if path.exists():
        raise InputError(f"The default output {path} exists. Name the new checkpoint with -o, or move that file.")
    return path


def _select_initial_weights(arguments: argparse.Namespace) -> Path | None:
    """Return a checkpoint or a bundled model's name, or None to start from ImageNet weights."""
    if arguments.model and arguments.model not in ARCHITECTURES:
        if arguments.weights or arguments.from_scratch:
            raise InputError(f"--model {arguments.model} is a checkpoint. Remove --weights and --from-scratch.")
        return Path(arguments.model)
    if arguments.weights and arguments.from_scratch:
        raise InputError(f"--weights {arguments.weights} and --from-scratch both set the initial weights. Remove one.")
    name = arguments.model or DEFAULT_MODEL
    if name in BUNDLED_MODELS and not (arguments.weights or arguments.from_scratch or arguments.backbone):
        return Path(name)
    return arguments.weights
