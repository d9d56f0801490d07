"""A model's input normalization and output activation, which its ONNX file does not record."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from edge.core.errors import InputError
from edge.core.types import Size
from edge.model.spec import ModelSpec

COLOR_ORDERS = ("rgb", "bgr")
CLASS_CHANNELS = (0, 1)


@dataclass(frozen=True)
class PreprocessingSpec:
    """The model's input is (pixel / 255 - mean) / std."""

    mean: tuple[float, ...]
    std: tuple[float, ...]
    color_order: str = "rgb"
    outputs_logits: bool = False
    foreground_channel: int = 1  # of a two-class output
    default_size: Size | None = None  # for a model with a dynamic input size


# These match rembg's sessions. rembg also divides an image by its maximum and min-max normalizes each mask. Both steps
# are omitted, because they produce a false subject in a dark or empty scene.
FAMILIES = {
    "u2net": PreprocessingSpec(ModelSpec.mean, ModelSpec.std, default_size=Size(320, 320)),
    "isnet": PreprocessingSpec((0.5, 0.5, 0.5), (1.0, 1.0, 1.0), default_size=Size(1024, 1024)),
    "birefnet": PreprocessingSpec(ModelSpec.mean, ModelSpec.std, outputs_logits=True, default_size=Size(1024, 1024)),
}


def resolve_preprocessing(
    like: str | None,
    mean: Sequence[float] | None,
    std: Sequence[float] | None,
    colour: str | None,
    logits: bool | None,
    foreground_channel: int,
) -> PreprocessingSpec:
    """Return the preprocessing of the family `like`, overridden by the arguments that are not None."""
    if like is not None and like not in FAMILIES:
        raise InputError(f"like={like!r} is not a model family. Choose one of: {', '.join(FAMILIES)}.")
    if colour not in (None, *COLOR_ORDERS):
        raise InputError(f"colour={colour!r} is not a channel order. Choose one of: {', '.join(COLOR_ORDERS)}.")
    if foreground_channel not in CLASS_CHANNELS:
        raise InputError(f"foreground_channel={foreground_channel!r} must be 0 or 1.")
    if like is None and (mean is None or std is None):
        raise InputError(
            f"A model file does not record its input normalization. Pass --like ({', '.join(FAMILIES)}), or "
            "--mean and --std for pixels in 0..1. For unnormalized input in 0..1, pass --mean 0 --std 1."
        )
    defaults = FAMILIES[like] if like else PreprocessingSpec((), ())
    spec = replace(
        defaults,
        mean=defaults.mean if mean is None else _expand_to_channels(mean, "mean"),
        std=defaults.std if std is None else _expand_to_channels(std, "std"),
        color_order=colour or defaults.color_order,
        outputs_logits=defaults.outputs_logits if logits is None else logits,
        foreground_channel=foreground_channel,
    )
    if min(spec.std) <= 0:
        raise InputError(f"std={spec.std} must be above 0.")
    if max(spec.mean) > 1:
        raise InputError(f"mean={spec.mean} must be for pixels in 0..1. Divide mean and std by 255.")
    return spec


def _expand_to_channels(values: Sequence[float], name: str) -> tuple[float, ...]:
    if len(values) not in (1, 3) or not all(map(math.isfinite, values)):
        raise InputError(f"{name}={list(values)} must be one finite number or three.")
    return tuple(map(float, values)) * (3 // len(values))
