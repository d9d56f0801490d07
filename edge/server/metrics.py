"""The Prometheus registry and the response of /metrics, for `serve` and for `run --status-port`."""

from http import HTTPStatus

from prometheus_client import CollectorRegistry, Info, ProcessCollector, generate_latest

from edge.server.response import HttpResponse

NAMESPACE = "edge_saliency"
LATENCY_BUCKETS_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.02, 0.033, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0)
_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"  # Prometheus 2 does not know version 1.0.0


def create_registry(model_description: str) -> CollectorRegistry:
    """Return a new registry with the process's CPU time and memory, and `model_description` as an info metric."""
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    model_info = Info("model", "The model, its precision and its backend.", namespace=NAMESPACE, registry=registry)
    model_info.info({"description": model_description})
    return registry


def create_metrics_response(registry: CollectorRegistry) -> HttpResponse:
    return HttpResponse(HTTPStatus.OK, _CONTENT_TYPE, generate_latest(registry))
