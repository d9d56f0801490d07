"""The FastAPI application: its routes, and the status code of each error."""

import asyncio
import logging
from collections.abc import Callable
from http import HTTPStatus
from importlib import metadata

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline

from edge.core.errors import InputError, OutOfMemoryError
from edge.media.image_reader import ImageTooLargeError
from edge.media.image_writer import MEDIA_TYPES
from edge.server.health import create_health_response
from edge.server.metrics import create_metrics_response
from edge.server.response import HttpResponse
from edge.server.service.admission import RETRY_HEADERS, AdmissionControl
from edge.server.service.metrics import ServiceMetrics
from edge.server.service.middleware import (
    API_PREFIX,
    AccessMiddleware,
    AccessPolicy,
    MetricsMiddleware,
    create_error_response,
)
from edge.server.service.openapi import describe_operation
from edge.server.service.options import ServiceOptions
from edge.server.service.processor import JSON_MEDIA_TYPE, RequestProcessor
from edge.server.service.upload import RawRequest

log = logging.getLogger("edge.serve")

RENDER_PATH = f"{API_PREFIX}/render"
REGIONS_PATH = f"{API_PREFIX}/regions"
_PROGRAM = "edge-saliency"

RequestHandler = Callable[[RawRequest], HttpResponse]


def create_app(
    processor: RequestProcessor, metrics: ServiceMetrics, options: ServiceOptions, policy: AccessPolicy
) -> FastAPI:
    app = FastAPIOffline(  # FastAPI's own documentation page loads its scripts from a CDN
        title=_PROGRAM,
        version=metadata.version(_PROGRAM),
        description="Salient-object masks, cutouts, crops and regions of still images.",
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
    )
    admission = AdmissionControl(options)
    metrics.pending_count.set_function(lambda: admission.pending_count)
    # AccessMiddleware checks the token. This dependency only declares it in the OpenAPI document.
    api_router = APIRouter(dependencies=[Depends(HTTPBearer(auto_error=False))] if policy.token else [])

    async def process_request(request: Request, handler: RequestHandler) -> Response:
        async with admission.admit_request(request) as body:
            raw_request = RawRequest(body, request.headers.get("content-type", ""), request.query_params.multi_items())
            return await asyncio.wrap_future(processor.executor.submit(_call_handler, handler, raw_request))

    render_operation = describe_operation(processor.render_parser, MEDIA_TYPES.values(), options)
    regions_operation = describe_operation(processor.regions_parser, [JSON_MEDIA_TYPE], options)

    @api_router.post(RENDER_PATH, response_class=Response, openapi_extra=render_operation)
    async def render_view(request: Request) -> Response:
        """Return the image rendered as `view`."""
        return await process_request(request, processor.render_view)

    @api_router.post(REGIONS_PATH, response_class=Response, openapi_extra=regions_operation)
    async def find_regions(request: Request) -> Response:
        """Return the image's regions and target, as the line that `run --json` writes."""
        return await process_request(request, processor.find_regions)

    app.include_router(api_router)

    @app.api_route("/health", methods=["HEAD"], include_in_schema=False)
    @app.get("/health")
    async def get_health() -> Response:
        """Return 200, or 503 if the last call of the network failed."""
        return _convert_response(create_health_response(processor.list_problems()))

    @app.get("/metrics", response_class=Response)
    async def get_metrics() -> Response:
        """Return the metrics in Prometheus's text format."""
        return _convert_response(create_metrics_response(metrics.registry))

    @app.get("/", include_in_schema=False)
    async def redirect_to_docs() -> Response:
        return Response(status_code=HTTPStatus.TEMPORARY_REDIRECT, headers={"Location": "docs"})

    app.add_middleware(AccessMiddleware, policy=policy)
    app.add_middleware(MetricsMiddleware, metrics=metrics, paths={RENDER_PATH, REGIONS_PATH})
    return app


def _convert_response(response: HttpResponse) -> Response:
    return Response(response.body, response.status, response.headers, response.content_type)


def _call_handler(handler: RequestHandler, request: RawRequest) -> Response:
    """An exception must not leave the worker: its future and traceback would form a cycle that keeps the body alive."""
    try:
        return _convert_response(handler(request))
    except ImageTooLargeError as error:
        return create_error_response(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, str(error))
    except InputError as error:
        return create_error_response(HTTPStatus.BAD_REQUEST, str(error))
    except (MemoryError, OutOfMemoryError) as error:
        log.error("A request ran out of memory. Lower --max-megapixels. %s", error)
        detail = "The server is out of memory. Retry later."
        return create_error_response(HTTPStatus.SERVICE_UNAVAILABLE, detail, RETRY_HEADERS)
    except Exception:
        log.exception("A request failed.")  # the message is not sent, because it may contain the server's paths
        detail = "The request failed. The server's log has the cause."
        return create_error_response(HTTPStatus.INTERNAL_SERVER_ERROR, detail)
