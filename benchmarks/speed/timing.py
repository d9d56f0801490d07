"""Statistics of call durations that are measured in interleaved rounds."""

import statistics
from dataclasses import dataclass, field

import numpy as np

from edge.core.serialization import JsonObject

ROUND_COUNT = 5
MIN_TAIL_CALL_COUNT = 5  # a percentile is reported only if this many calls are slower


@dataclass(frozen=True)
class Estimate:
    """A value over all rounds, with its minimum and maximum in a single round."""

    value: float
    low: float
    high: float

    def format(self, unit: str = "") -> str:
        value, low, high = (f"{x:.0f}" if x >= 100 else f"{x:#.3g}" for x in (self.value, self.low, self.high))
        return f"{value}{unit} ({low} to {high})"


@dataclass
class Timings:
    """The duration of each call, grouped by round."""

    rounds: list[list[float]] = field(default_factory=list)

    @property
    def durations(self) -> list[float]:
        return [duration for durations in self.rounds for duration in durations]

    @property
    def median(self) -> Estimate:
        round_medians = [statistics.median(durations) for durations in self.rounds]
        return Estimate(statistics.median(self.durations), min(round_medians), max(round_medians))

    def compute_percentile(self, percent: int) -> float | None:
        has_tail = len(self.durations) * (100 - percent) >= 100 * MIN_TAIL_CALL_COUNT
        return float(np.percentile(self.durations, percent)) if has_tail else None

    def compute_speedup(self, baseline: "Timings") -> Estimate:
        """Return the ratio of the two overall medians, so that it agrees with the medians in the report."""
        round_ratios = [
            statistics.median(baseline_durations) / statistics.median(durations)
            for durations, baseline_durations in zip(self.rounds, baseline.rounds, strict=True)
        ]
        ratio = baseline.median.value / self.median.value
        return Estimate(ratio, min(*round_ratios, ratio), max(*round_ratios, ratio))

    def to_json(self) -> JsonObject:
        median = self.median
        percentiles = {"p50": median.value, "p95": self.compute_percentile(95), "p99": self.compute_percentile(99)}
        return {**percentiles, "fastest_round": median.low, "slowest_round": median.high, "runs": len(self.durations)}
