"""The data of the speed report, and its form in speed.json."""

import enum
from dataclasses import asdict, dataclass, field

from benchmarks.accuracy.scoring import PaperScores, Scores
from benchmarks.speed.timing import Timings
from edge.core.serialization import JsonObject
from edge.core.types import Size
from edge.diagnostics.stage_timing import FrameCost

FORMAT_VERSION = 3
# Programs that read speed.json identify the rows by these names.
EAGER_TORCH = "PyTorch eager"
OPTIMIZED_TORCH = "PyTorch at its best"
TORCH_GPU_PIPELINE = "PyTorch, all on the GPU"
BASELINE_EXPORT = "stock recipe"
REMBG = "rembg"
ROW_DESCRIPTIONS = {
    EAGER_TORCH: "The same network in eager PyTorch, in FP32, with OpenCV preprocessing and postprocessing.",
    OPTIMIZED_TORCH: "Optimized PyTorch: the same, in the fastest variant that was tried.",
    TORCH_GPU_PIPELINE: "On a GPU: that variant, with the frame also resized and blended on the GPU.",
    BASELINE_EXPORT: (
        "The baseline export: the same network through torch.onnx.export, on the same backend with its default "
        "settings, with OpenCV preprocessing and postprocessing."
    ),
    "ours": "edge-saliency, in each precision. A direct call always runs the network.",
    REMBG: "rembg.remove with its smallest model, u2netp, if rembg is installed.",
}
FRAME_SIZES = {"480p": Size(640, 480), "1080p": Size(1920, 1080), "4K": Size(3840, 2160)}


class Operation(enum.Enum):
    NETWORK = "network"
    MASK = "mask"
    OVERLAY = "overlay"
    VIDEO = "JSON"  # from a video file, decoding included


@dataclass(frozen=True)
class Workload:
    """An operation at one frame size. Every runner is timed on every workload."""

    operation: Operation
    size_name: str = "480p"

    def __str__(self) -> str:
        if self.operation is Operation.VIDEO:
            return "Video file to JSON"
        return "Network alone" if self.operation is Operation.NETWORK else f"{self.size_name} to {self.operation.value}"


NETWORK = Workload(Operation.NETWORK)
MASK_1080P = Workload(Operation.MASK, "1080p")
OVERLAY_1080P = Workload(Operation.OVERLAY, "1080p")
VIDEO = Workload(Operation.VIDEO, "1080p")
FRAME_WORKLOADS = [
    NETWORK,
    *(Workload(Operation.MASK, size_name) for size_name in FRAME_SIZES),
    *(Workload(Operation.OVERLAY, size_name) for size_name in FRAME_SIZES),
]


@dataclass
class RunnerResult:
    """One row of the report. `error` is set if the runner failed."""

    name: str
    is_baseline: bool = True
    is_default: bool = False
    error: str = ""
    detail: str = ""
    startup_seconds: float = 0.0
    host_mb: float = 0.0
    gpu_mb: float | None = None
    joules: float | None = None
    mask_difference: float | None = None  # from eager PyTorch, if the runner has the same network
    scores: Scores | None = None
    timings: dict[Workload, Timings] = field(default_factory=dict)  # in milliseconds
    video_cpu_ms: Timings = field(default_factory=Timings)  # per frame, summed over all threads

    @property
    def paper_scores(self) -> PaperScores | None:
        return self.scores.paper_scores if self.scores else None

    def get_timings_by_size(self, operation: Operation) -> dict[str, Timings]:
        return {
            workload.size_name: timings for workload, timings in self.timings.items() if workload.operation is operation
        }

    def compute_fps(self, workload: Workload) -> float:
        return 1000 / self.timings[workload].median.value

    def to_json(self) -> JsonObject:
        if self.error:
            return {"name": self.name, "error": self.error}
        return {
            "name": self.name,
            "default": self.is_default,
            "detail": self.detail,
            "network_ms": self.timings[NETWORK].to_json(),
            "mask_ms": self._format_sizes(Operation.MASK),
            "composite_ms": self._format_sizes(Operation.OVERLAY),
            "video_ms": self.timings[VIDEO].to_json(),
            "video_cpu_ms": self.video_cpu_ms.to_json(),
            "fps": self.compute_fps(MASK_1080P),
            "overlay_fps": self.compute_fps(OVERLAY_1080P),
            "startup_s": self.startup_seconds,
            "host_mb": self.host_mb,
            "gpu_mb": self.gpu_mb,
            "joules": self.joules,
            "mask_difference": self.mask_difference,
            "scores": self.scores and self.scores.to_json(include_curves=False),
        }

    def _format_sizes(self, operation: Operation) -> JsonObject:
        return {size_name: timings.to_json() for size_name, timings in self.get_timings_by_size(operation).items()}


@dataclass
class CommandResult:
    """The seconds from start to exit of a command, and of an alternative tool for the same job."""

    job_name: str
    timings: Timings = field(default_factory=Timings)
    alternative_name: str = ""
    alternative_timings: Timings = field(default_factory=Timings)
    error: str = ""

    def to_json(self) -> JsonObject:
        if self.error:
            return {"job": self.job_name, "error": self.error}
        durations = self.alternative_timings.durations
        alternative = {"name": self.alternative_name, "seconds": durations} if durations else None
        return {"job": self.job_name, "seconds": self.timings.durations, "alternative": alternative}


@dataclass(frozen=True)
class BatchCost:
    """Median milliseconds per frame. The field names are keys of speed.json."""

    batch_size: int
    network_batch_size: int  # 1 on a CPU, and fixed in an ONNX file
    network_ms: float
    mask_ms: float


@dataclass
class ModelResults:
    label: str
    rows: list[RunnerResult]
    commands: list[CommandResult] = field(default_factory=list)
    views: dict[str, Timings] = field(default_factory=dict)  # in milliseconds, at 1080p
    stages: dict[str, FrameCost] = field(default_factory=dict)
    batches: list[BatchCost] = field(default_factory=list)
    streams: dict[int, FrameCost] = field(default_factory=dict)  # by source count

    @property
    def successful_rows(self) -> list[RunnerResult]:
        return [row for row in self.rows if not row.error]

    @property
    def default_row(self) -> RunnerResult | None:
        return next((row for row in self.successful_rows if row.is_default), None)

    def to_json(self) -> JsonObject:
        default_row = self.default_row
        ratios = {
            f"{default_row.name} against {row.name}": {
                str(workload): asdict(timings.compute_speedup(row.timings[workload]))
                for workload, timings in default_row.timings.items()
            }
            for row in self.successful_rows
            if default_row and row is not default_row
        }
        scaling_curve = [
            {"streams": source_count, "fps": 1000 / cost.wall_ms, "cpu_ms": cost.cpu_ms}
            for source_count, cost in self.streams.items()
        ]
        return {
            "model": self.label,
            "rows": [row.to_json() for row in self.rows],
            "ratios": ratios,
            "commands": [command.to_json() for command in self.commands],
            "views_ms": {name: timings.to_json() for name, timings in self.views.items()},
            "stages": {name: asdict(cost) for name, cost in self.stages.items()},
            "batches": [asdict(batch) for batch in self.batches],
            "streams": {"curve": scaling_curve},
        }


@dataclass(frozen=True)
class SpeedResults:
    machine: dict[str, str]
    is_gpu: bool
    duration_seconds: float  # of each workload on each runner
    dataset_name: str | None
    video_description: str
    models: list[ModelResults]

    def to_json(self) -> JsonObject:
        return {
            "machine": self.machine,
            "gpu": self.is_gpu,
            "seconds": self.duration_seconds,
            "dataset": self.dataset_name,
            "video": self.video_description,
            "models": [model.to_json() for model in self.models],
        }
