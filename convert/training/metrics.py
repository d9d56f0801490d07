"""The training loss and the validation metrics."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from convert.networks import compute_masks
from convert.training.batches import Batch
from edge.core.types import Size

BORDER_WEIGHT = 4


def compute_loss(side_outputs: list[Tensor], mask: Tensor) -> Tensor:
    """Sum cross-entropy and soft IoU over the side outputs. The finest counts double, and borders are upweighted."""
    blurred_mask = F.avg_pool2d(F.avg_pool2d(mask, 4), 7, 1, 3, count_include_pad=False)
    loss = mask.new_zeros(())
    for logits in side_outputs:
        output_weight = 1.0 if logits is side_outputs[-1] else 0.5
        target = F.adaptive_avg_pool2d(mask, (logits.shape[2], logits.shape[3]))
        weight = 1 + BORDER_WEIGHT * (F.interpolate(blurred_mask, logits.shape[2:], mode="bilinear") - target).abs()
        cross_entropy = F.binary_cross_entropy_with_logits(logits.float(), target, weight) / weight.mean()
        probability = logits.float().sigmoid()
        intersection = (probability * target * weight).sum((2, 3))
        iou = (intersection + 1) / (((probability + target) * weight).sum((2, 3)) - intersection + 1)
        loss = loss + output_weight * (cross_entropy + 1 - iou.mean())
    return loss


class ValidationScores(NamedTuple):
    """Means over the validation images, at the network's input size."""

    iou: float
    mae: float

    @property
    def combined_score(self) -> float:
        """Higher is better. IoU dominates, and MAE separates masks that are equal after thresholding."""
        return self.iou - self.mae

    def __str__(self) -> str:
        return f"IoU {self.iou:.4f} and MAE {self.mae:.4f}"


@torch.no_grad()
def compute_scores(forward: Callable[[Tensor], list[Tensor]], batches: Iterable[Batch], size: Size) -> ValidationScores:
    ious = []
    errors = []
    for batch in batches:
        predicted = compute_masks(forward(batch.images)[-1].cpu(), size).flatten(1)
        ground_truth = batch.masks.flatten(1)
        intersection = ((predicted > 0.5) & (ground_truth > 0.5)).sum(1)
        union = ((predicted > 0.5) | (ground_truth > 0.5)).sum(1)
        ious.append((intersection + 1) / (union + 1))  # 1 if both masks are empty
        errors.append((predicted - ground_truth).abs().mean(1))
    return ValidationScores(torch.cat(ious).mean().item(), torch.cat(errors).mean().item())
