"""The service's Prometheus metrics."""

from prometheus_client import Counter, Gauge, Histogram

from edge.server.metrics import LATENCY_BUCKETS_SECONDS, NAMESPACE, create_registry

_BATCH_SIZE_BUCKETS = (1, 2, 4, 8, 16, 32)


class ServiceMetrics:
    def __init__(self, model_description: str) -> None:
        self.registry = create_registry(model_description)
        self.request_count = Counter(
            "http_requests", "Responses to /v1 requests.", ["path", "status"], NAMESPACE, registry=self.registry
        )
        self.request_duration = Histogram(
            "http_request_duration_seconds",
            "Time from a successful request's headers to its response.",
            ["path"],
            NAMESPACE,
            registry=self.registry,
            buckets=LATENCY_BUCKETS_SECONDS,
        )
        self.pending_count = Gauge(
            "http_pending_requests",
            "Requests that are being received, queued or processed.",
            namespace=NAMESPACE,
            registry=self.registry,
        )
        self.batch_size = Histogram(
            "batch_size",
            "Images in one call of the network.",
            namespace=NAMESPACE,
            registry=self.registry,
            buckets=_BATCH_SIZE_BUCKETS,
        )
