"""The OpenAPI description of the /v1 operations, which read their requests without FastAPI's parameter injection."""

from collections.abc import Collection
from http import HTTPStatus

from edge.core.serialization import JsonObject
from edge.server.service.options import ServiceOptions
from edge.server.service.parameters import ParameterDescription, ParameterParser
from edge.server.service.upload import IMAGE_PART_NAME, MULTIPART_MEDIA_TYPE

_BINARY_SCHEMA = {"type": "string", "format": "binary"}
_ERROR_SCHEMA = {"type": "object", "properties": {"detail": {"type": "string"}}, "required": ["detail"]}
_SCHEMA_TYPES: dict[object, str] = {float: "number", int: "integer"}


def describe_operation(parser: ParameterParser, media_types: Collection[str], options: ServiceOptions) -> JsonObject:
    """Return the `openapi_extra` of an operation whose response has one of `media_types`."""
    parts = dict.fromkeys([IMAGE_PART_NAME, *parser.attachment_names], _BINARY_SCHEMA)
    request_content = {
        MULTIPART_MEDIA_TYPE: {"schema": {"type": "object", "properties": parts, "required": [IMAGE_PART_NAME]}},
        "application/octet-stream": {"schema": _BINARY_SCHEMA},
    }
    size_limits = f"{options.max_body_megabytes:g} MB, or an image exceeds {options.max_megapixels:g} megapixels"
    return {
        "parameters": [_describe_parameter(parameter) for parameter in parser.describe_parameters()],
        "requestBody": {"required": True, "content": request_content},
        "responses": {
            "200": {"content": {media_type: {} for media_type in media_types}},
            **_describe_error(HTTPStatus.BAD_REQUEST, "An image or a parameter is invalid."),
            **_describe_error(HTTPStatus.UNAUTHORIZED, "The service has a token, and the request lacks it."),
            **_describe_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The body exceeds {size_limits}."),
            **_describe_error(HTTPStatus.SERVICE_UNAVAILABLE, "The queue is full."),
        },
    }


def _describe_parameter(parameter: ParameterDescription) -> JsonObject:
    schema: JsonObject = {"type": _SCHEMA_TYPES.get(parameter.value_type, "string")}
    if parameter.choices:
        schema["enum"] = parameter.choices
    return {"name": parameter.name, "in": "query", "description": parameter.help, "schema": schema}


def _describe_error(status: HTTPStatus, description: str) -> JsonObject:
    return {str(status.value): {"description": description, "content": {"application/json": {"schema": _ERROR_SCHEMA}}}}
