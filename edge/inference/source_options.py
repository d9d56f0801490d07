"""The keyword options of `Saliency`, which `predict`, `stream` and `pushed_source` can override."""

from dataclasses import dataclass, field, fields
from typing import Any

from edge.postprocess.options import DetectionOptions
from edge.postprocess.reframing.options import ReframingOptions


@dataclass(frozen=True)
class SourceOptions:
    detection: DetectionOptions = field(default_factory=DetectionOptions)
    reframing: ReframingOptions = field(default_factory=ReframingOptions)

    def apply_overrides(self, **overrides: Any) -> "SourceOptions":
        """Return a copy with `overrides`, which are named after the fields of both classes. None keeps a value."""
        reframing_overrides = _pop_reframing_overrides(overrides)
        return SourceOptions(
            self.detection.apply_overrides(**overrides), self.reframing.apply_overrides(**reframing_overrides)
        )

    def expand_per_source(self, source_count: int, **overrides: Any) -> list["SourceOptions"]:
        """Like `apply_overrides`, but a detection option may be a list with one value for each source."""
        reframing = self.reframing.apply_overrides(**_pop_reframing_overrides(overrides))
        detections = self.detection.expand_per_source(source_count, **overrides)
        return [SourceOptions(detection, reframing) for detection in detections]


def _pop_reframing_overrides(overrides: dict[str, Any]) -> dict[str, Any]:
    return {option.name: overrides.pop(option.name, None) for option in fields(ReframingOptions)}
