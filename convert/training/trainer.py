"""The training loop and its schedules."""

import logging
import math
import os
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import torch

from convert.checkpoints.native import StateDict, compute_weights_hash, save_checkpoint
from convert.networks import Network
from convert.networks.attention import set_attention_form
from convert.training import resume
from convert.training.batches import Batch, TrainingSet, load_validation_batch, split_samples
from convert.training.cpu import prepare_cpu_training, supports_cpu_bf16
from convert.training.datasets import Sample
from convert.training.initialization import freeze_backbone
from convert.training.metrics import ValidationScores, compute_loss, compute_scores
from convert.training.recipe import Recipe
from edge.core.errors import AccuracyError, InputError
from edge.core.overwrite import OverwritePolicy
from edge.core.progress import ProgressBar
from edge.core.types import Size
from edge.model.registry import BUNDLED_MODELS, INPUT_SIZE_MULTIPLE

log = logging.getLogger("edge.train")

WARMUP_FRACTION = 0.03
BACKBONE_LEARNING_RATE_SCALE = 0.25
WEIGHT_DECAY = 0.05
SIZE_SCHEDULE = ((0.5, 0.7), (0.72, 0.8), (math.inf, 1.0))  # (progress limit, fraction of the input size)
SAVE_INTERVAL_SECONDS = 120
VALIDATION_PASS_COUNT = 10
FINAL_SCORE_TOLERANCE = 1e-3  # a smaller drop from the initial score is rounding noise
MIN_INTERMEDIATE_GAIN = 0.01  # the first passes of a harmful run still score like the initial network


class _GroupOptions(NamedTuple):
    lr_scale: float
    weight_decay: float


class Trainer:
    """Trains for the recipe's epochs or minutes, whichever limit is reached first."""

    def __init__(
        self,
        network: Network,
        samples: list[Sample],
        recipe: Recipe,
        device: str,
        output_path: Path,
        scene_paths: Sequence[Path] = (),
    ) -> None:
        if len(samples) < 2:
            raise InputError(f"The dataset has {len(samples)} labeled image. Add more: one is needed for validation.")
        self.recipe = recipe
        self.device = torch.device(device)
        self.output_path = output_path
        self.resume_path = resume.get_resume_path(output_path)
        training_samples, self.validation_samples = split_samples(samples, recipe.validation_fraction)
        self.training_set = TrainingSet(training_samples, scene_paths, recipe, network.spec.input_size)
        weights_hash = compute_weights_hash(network.state_dict())
        inputs = resume.RunInputs(network.spec.name, len(samples), weights_hash, len(scene_paths))
        self.state = resume.RunState(recipe, inputs)
        self.frozen_modules = freeze_backbone(network, recipe.freeze_stride)
        if recipe.fine_tuning:  # a small dataset would degrade statistics that were estimated on thousands of images
            self.frozen_modules += [module for module in network.modules() if isinstance(module, torch.nn.BatchNorm2d)]
        set_attention_form(network, "bands")
        if self.device.type == "cpu":
            prepare_cpu_training(network)
        self.network = network.to(self.device)
        for module in network.modules():
            if isinstance(module, torch.nn.Conv2d):
                module.weight.data = module.weight.data.contiguous(memory_format=torch.channels_last)
        self.optimizer = torch.optim.AdamW(self._group_parameters(), fused=True)
        self.initial_scores = self.validate()
        self._best_weights: StateDict = {}
        if saved_state := resume.read_run_state(self.resume_path):
            self._resume_from(saved_state)

    @property
    def progress(self) -> float:
        """The completed fraction of the run. The last step can take it above 1."""
        image_budget = self.recipe.epochs * len(self.training_set.samples)
        time_fraction = self.state.elapsed_seconds / 60 / (self.recipe.minutes or math.inf)
        return max(self.state.step * self.recipe.batch_size / image_budget, time_fraction)

    def run(self, overwrite_policy: OverwritePolicy) -> ValidationScores:
        """Train, write the weights of the best validation pass and return their scores.

        If the run ends worse than the initial network and no earlier pass was better, raise `AccuracyError`.
        """
        self._train()
        best_scores = self.state.best_scores
        if best_scores is None:
            self.resume_path.unlink(missing_ok=True)
            raise AccuracyError(
                f"Training made the model worse, so {self.output_path} was not written. On "
                f"{len(self.validation_samples)} validation images: {self.initial_scores} before, {self.validate()} "
                "after. Keep using the initial model, or check the masks and train for longer or at a lower --rate."
            )
        self.network.load_state_dict(self._best_weights)
        save_checkpoint(self.network, self.output_path, overwrite_policy)
        self.resume_path.unlink(missing_ok=True)
        return best_scores

    def validate(self) -> ValidationScores:
        self.network.eval()
        size = self.network.spec.input_size
        samples = self.validation_samples
        starts = range(0, len(samples), self.recipe.batch_size)
        batches = (load_validation_batch(samples[start : start + self.recipe.batch_size], size) for start in starts)
        return compute_scores(self._forward, batches, size)

    def _train(self) -> None:
        image_counts = len(self.training_set.samples), len(self.validation_samples)
        log.info("Training on %d images, validating on %d.", *image_counts)
        log.info("Initial validation: %s", self.initial_scores)
        start_time = time.monotonic() - self.state.elapsed_seconds
        last_save_seconds = self.state.elapsed_seconds
        validation_pass = int(self.progress * VALIDATION_PASS_COUNT)
        with ProgressBar(total=100, bar_format="{l_bar}{bar}| {elapsed}<{remaining}{postfix}", leave=True) as bar:
            try:
                for batch in self._iter_batches():
                    loss = self._train_step(batch)
                    self.state.step += 1
                    self.state.elapsed_seconds = time.monotonic() - start_time
                    bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
                    bar.update(min(self.progress, 1) * 100 - bar.n)
                    if self.state.elapsed_seconds - last_save_seconds > SAVE_INTERVAL_SECONDS:
                        last_save_seconds = self.state.elapsed_seconds
                        self._save_state()
                    if validation_pass < int(self.progress * VALIDATION_PASS_COUNT) < VALIDATION_PASS_COUNT:
                        validation_pass = int(self.progress * VALIDATION_PASS_COUNT)
                        self._run_validation_pass()
                self._run_validation_pass()
            except (KeyboardInterrupt, InputError):
                self._save_state()
                log.info("Stopped at %.0f%%. The same command resumes from %s.", self.progress * 100, self.resume_path)
                raise

    def _run_validation_pass(self) -> None:
        scores = self.validate()
        if scores.combined_score >= self._get_min_score():  # false for NaN
            self._best_weights = {key: value.to("cpu", copy=True) for key, value in self.network.state_dict().items()}
            self.state.best_scores = scores
        epochs = self.state.step * self.recipe.batch_size / len(self.training_set.samples)
        message = "%3.0f%%, %.1f epochs, %.1f min: validation %s"
        log.info(message, min(self.progress, 1) * 100, epochs, self.state.elapsed_seconds / 60, scores)

    def _get_min_score(self) -> float:
        """Return the combined score that the current weights need to become the best."""
        if self.state.best_scores:
            return self.state.best_scores.combined_score
        margin = -FINAL_SCORE_TOLERANCE if self.progress >= 1 else MIN_INTERMEDIATE_GAIN
        return self.initial_scores.combined_score + margin

    def _group_parameters(self) -> list[dict[str, Any]]:
        groups: dict[_GroupOptions, list[torch.Tensor]] = {}
        for name, parameter in self.network.named_parameters():
            if parameter.requires_grad:
                lr_scale = BACKBONE_LEARNING_RATE_SCALE if name.startswith("backbone.") else 1.0
                weight_decay = WEIGHT_DECAY if parameter.ndim > 1 else 0.0
                groups.setdefault(_GroupOptions(lr_scale, weight_decay), []).append(parameter)
        return [{"params": parameters, **options._asdict()} for options, parameters in groups.items()]

    def _get_scheduled_size(self) -> Size:
        spec = self.network.spec
        if self.recipe.fine_tuning or spec.name not in BUNDLED_MODELS:
            return spec.input_size
        fraction = next(fraction for limit, fraction in SIZE_SCHEDULE if self.progress < limit)
        return Size(*(round(side * fraction / INPUT_SIZE_MULTIPLE) * INPUT_SIZE_MULTIPLE for side in spec.input_size))

    def _iter_batches(self) -> Iterator[Batch]:
        """On a GPU, threads prefetch the batches. CPU training leaves no idle cores for that."""
        prefetch_count = 1 if self.device.type == "cpu" else os.cpu_count() or 1
        pending: deque[Future[Batch]] = deque()
        with ThreadPoolExecutor(prefetch_count) as executor:
            while self.progress < 1:
                for step in range(self.state.step + len(pending), self.state.step + prefetch_count):
                    pending.append(executor.submit(self.training_set.load_batch, step, self._get_scheduled_size()))
                yield pending.popleft().result()

    def _forward(self, images: torch.Tensor) -> list[torch.Tensor]:
        is_cuda = self.device.type == "cuda"
        has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False) if is_cuda else supports_cpu_bf16()
        with torch.autocast(self.device.type, torch.bfloat16, enabled=has_bf16):
            return self.network(images.to(self.device))

    def _train_step(self, batch: Batch) -> float:
        warmup = min((self.progress + 1e-3) / WARMUP_FRACTION, 1)
        cosine_decay = (1 + math.cos(math.pi * self.progress)) / 2
        for group in self.optimizer.param_groups:
            group["lr"] = self.recipe.peak_learning_rate * group["lr_scale"] * warmup * cosine_decay
        if not self.network.training:
            self.network.train()
            for module in self.frozen_modules:
                module.eval()
        loss = compute_loss(self._forward(batch.images), batch.masks.to(self.device))
        if not loss.isfinite():
            raise AccuracyError(f"Training diverged: the loss is {loss.item()}. Restart it with a lower --rate.")
        self.optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 2.0)
        self.optimizer.step()
        return loss.item()

    def _save_state(self) -> None:
        resume.save_resume_file(self.resume_path, self.state, self.network, self.optimizer, self._best_weights)

    def _resume_from(self, saved_state: resume.RunState) -> None:
        settings = vars(self.recipe) | vars(self.state.inputs)
        saved_settings = vars(saved_state.recipe) | vars(saved_state.inputs)
        if mismatches := [f"{name}={value}" for name, value in saved_settings.items() if value != settings[name]]:
            raise InputError(
                f"{self.resume_path} belongs to a run with other settings ({', '.join(mismatches)}). "
                "Repeat that run's command, choose another -o, or delete the file."
            )
        self._best_weights = resume.restore_tensors(self.resume_path, self.network, self.optimizer)
        self.state = saved_state
        log.info("Resuming at %.0f%% from %s.", self.progress * 100, self.resume_path)
