"""The hyperparameters of a training run."""

from dataclasses import dataclass, replace

from edge.core.options import declare_option, make_positive_parser
from edge.core.types import Size

MIN_FINE_TUNING_STEPS = 400
TARGET_VALIDATION_COUNT = 32

_parse_int = make_positive_parser(int)
_parse_float = make_positive_parser(float)


@dataclass(frozen=True)
class Recipe:
    """An older resume file lacks the newer fields, so a new field's default must keep the previous behavior."""

    epochs: float = declare_option(40, "default: 40, and at least 400 steps to fine-tune", type=_parse_float)
    minutes: float | None = declare_option(None, "time budget; the schedule is shortened to fit", type=_parse_float)
    batch_size: int = declare_option(16, "default: 16, or 8 to fine-tune", "--batch", type=_parse_int)
    peak_learning_rate: float = declare_option(
        1.5e-3, "default: 0.0015, or 0.0002 to fine-tune", "--rate", type=_parse_float
    )
    freeze_stride: int = declare_option(
        0,
        "freeze the backbone up to this stride; default: 0, or 8 to fine-tune",
        "--freeze",
        type=int,
        choices=(0, 2, 4, 8, 16, 32),
    )
    input_size: Size | None = None  # None unless it was requested
    validation_fraction: float = declare_option(
        0.03, "default: 0.03 to 0.2 of the images", "--validation", type=make_positive_parser(float, 0.5)
    )
    seed: int = declare_option(0, "random seed; default: 0", type=_parse_int)
    fine_tuning: bool = False  # BatchNorm statistics are frozen, and training starts at the full input size
    degradations: bool = False  # augment with motion blur, JPEG artifacts and low light

    @classmethod
    def create_default(cls, image_count: int, fine_tuning: bool) -> "Recipe":
        """A small dataset gets a validation fraction of up to 0.2, and more fine-tuning epochs."""
        fraction = max(cls.validation_fraction, min(TARGET_VALIDATION_COUNT / image_count, 0.2))
        recipe = cls(validation_fraction=fraction, fine_tuning=fine_tuning, degradations=True)
        if not fine_tuning:
            return recipe
        batch_size = 8
        epochs = max(cls.epochs, round(MIN_FINE_TUNING_STEPS * batch_size / (image_count * (1 - fraction))))
        return replace(recipe, epochs=epochs, batch_size=batch_size, peak_learning_rate=2e-4, freeze_stride=8)
