"""/health and /metrics of a live job, for --status-port."""

from collections.abc import Iterator, Sequence
from http import HTTPStatus
from typing import NamedTuple

from prometheus_client import Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from edge.core.errors import InputError
from edge.inference.result import Result
from edge.inference.statistics import SourceStatus, Statistics
from edge.jobs.sink_group import JobOutput
from edge.server.background_server import BackgroundServer, HttpRequest
from edge.server.health import create_health_response
from edge.server.metrics import LATENCY_BUCKETS_SECONDS, NAMESPACE, create_metrics_response, create_registry
from edge.server.response import HttpResponse, create_text_response

_HEALTHY_STATUSES = (SourceStatus.RUNNING, SourceStatus.ENDED)
_SOURCE_LABELS = ("source", "name")  # the index is included because two sources may have one name
_OUTPUT_LABELS = ("output",)


class _SourceMetric(NamedTuple):
    family_type: type[CounterMetricFamily] | type[GaugeMetricFamily]
    name: str
    attribute_name: str  # of `Statistics`
    documentation: str


_SOURCE_METRICS = (
    _SourceMetric(GaugeMetricFamily, "source_up", "is_running", "1 while the source delivers frames."),
    _SourceMetric(CounterMetricFamily, "frames", "frame_count", "Frames processed."),
    _SourceMetric(CounterMetricFamily, "dropped_frames", "dropped_count", "Live frames skipped for a newer one."),
    _SourceMetric(CounterMetricFamily, "reused_masks", "reused_count", "Unchanged frames that needed no inference."),
    _SourceMetric(CounterMetricFamily, "reconnections", "reconnection_count", "Recoveries of a lost source."),
)


class StatusServer:
    """Reads `statistics` and `outputs` when a request arrives. Only the latency is recorded for each frame."""

    def __init__(
        self,
        host: str,
        port: int,
        model_description: str,
        statistics: Sequence[Statistics],
        outputs: Sequence[JobOutput],
    ) -> None:
        self._statistics = statistics
        self._outputs = outputs
        self._source_labels = [(str(index), _to_label(source.name)) for index, source in enumerate(statistics)]
        self._registry = create_registry(_to_label(model_description))
        self._registry.register(self)
        latency = Histogram(
            f"{NAMESPACE}_latency_seconds",
            "The time from a live frame's arrival to its mask, or a file frame's processing time.",
            _SOURCE_LABELS,
            registry=self._registry,
            buckets=LATENCY_BUCKETS_SECONDS,
        )
        self._latency_histograms = [latency.labels(*labels) for labels in self._source_labels]
        try:
            self._server = BackgroundServer(host, port, self._handle_get)
        except OSError as error:
            raise InputError(
                f"Cannot serve /health and /metrics on {host}, port {port} ({error}). "
                "Give a free --status-port, and a --status-host that is an address of this machine."
            ) from error
        self.url = self._server.url

    def record_latency(self, result: Result) -> None:
        self._latency_histograms[result.source].observe(result.latency)

    def close(self) -> None:
        self._server.close()

    def collect(self) -> Iterator[Metric]:
        """The method of prometheus-client's `Collector` interface."""
        yield from self._collect_sources()
        yield from self._collect_outputs()

    def _collect_sources(self) -> Iterator[Metric]:
        for metric in _SOURCE_METRICS:
            family = metric.family_type(f"{NAMESPACE}_{metric.name}", metric.documentation, labels=_SOURCE_LABELS)
            for labels, source in zip(self._source_labels, self._statistics, strict=True):
                family.add_metric(labels, getattr(source, metric.attribute_name))
            yield family

    def _collect_outputs(self) -> Iterator[Metric]:
        up = GaugeMetricFamily(f"{NAMESPACE}_output_up", "1 while the output is being written.", labels=_OUTPUT_LABELS)
        dropped = CounterMetricFamily(
            f"{NAMESPACE}_output_dropped_frames", "Frames that the output was too slow for.", labels=_OUTPUT_LABELS
        )
        for output in self._outputs:
            up.add_metric([_to_label(output.name)], not output.has_failed)
            dropped.add_metric([_to_label(output.name)], output.sink.missed)
        yield up
        yield dropped

    def _handle_get(self, request: HttpRequest) -> HttpResponse:
        if request.path == "/health":
            return create_health_response(list(self._find_problems()))
        if request.path == "/metrics":
            return create_metrics_response(self._registry)
        return create_text_response(HTTPStatus.NOT_FOUND, "The paths are /health and /metrics.")

    def _find_problems(self) -> Iterator[str]:
        """The reasons are only in the log, because any client may read these."""
        for index, source in enumerate(self._statistics):
            status = source.status
            if status not in _HEALTHY_STATUSES:
                yield f"source {index} ({source.name}): {status.value}"
        for output in self._outputs:
            if output.has_failed:
                yield f"output {output.name}: failed"


def _to_label(name: str) -> str:
    """Escape the bytes of a file name that are not UTF-8, which the text format cannot encode."""
    return name.encode(errors="backslashreplace").decode()
