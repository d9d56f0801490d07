"""The data of the accuracy report."""

from dataclasses import dataclass, field

from benchmarks.accuracy.scoring import Scores
from edge.core.serialization import JsonObject
from edge.core.types import Pixels

FORMAT_VERSION = 2


@dataclass(frozen=True, order=True)
class ImageResult:
    mae: float
    file_name: str
    thumbnails: Pixels = field(compare=False)  # the image, its ground truth and the predicted mask, side by side


@dataclass(frozen=True)
class VariantResult:
    """One row of the report: a model on one backend. If `scores` is None, `error` has the reason."""

    model: str
    name: str
    scores: Scores | None = None
    worst_images: list[ImageResult] = field(default_factory=list)
    error: str = ""
    is_default: bool = False  # `run` selects this backend and precision, given the same options

    def to_json(self) -> JsonObject:
        identity = {"model": self.model, "name": self.name, "default": self.is_default}
        if not self.scores:
            return {**identity, "error": self.error}
        worst_images = [{"file": image.file_name, "mae": image.mae} for image in self.worst_images]
        return {**identity, **self.scores.to_json(), "worst": worst_images}


@dataclass(frozen=True)
class AccuracyResults:
    dataset_name: str
    image_count: int
    mask_encoding: str
    edges: str
    requested_backend: str | None
    requested_precision: str | None
    unlabeled_file_names: list[str]
    machine: dict[str, str]
    rows: list[VariantResult]

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(row.model for row in self.rows))

    @property
    def default_rows(self) -> list[VariantResult]:
        """One row for each model."""
        return [row for row in self.rows if row.is_default]

    def to_json(self) -> JsonObject:
        return {
            "model": ", ".join(self.models),
            "dataset": self.dataset_name,
            "pictures": self.image_count,
            "mask_encoding": self.mask_encoding,
            "edges": self.edges,
            "without_mask": self.unlabeled_file_names,
            "machine": self.machine,
            "rows": [row.to_json() for row in self.rows],
        }
