"""The options of the serve command: the address, and the limits that bound its memory."""

from dataclasses import dataclass

from edge.core.images import MAX_PIXELS
from edge.core.options import declare_option, make_positive_parser, parse_port
from edge.server.access import LOOPBACK_HOST

MEGA = 10**6
MAX_PENDING_BODY_FACTOR = 4  # the bodies of all pending requests total at most this multiple of one body's limit


@dataclass(frozen=True)
class ServiceOptions:
    host: str = declare_option(LOOPBACK_HOST, "any address but loopback needs a token; default: %(default)s")
    port: int = declare_option(8000, "0 selects a free port; default: %(default)s", type=parse_port)
    max_requests: int = declare_option(
        128,
        "requests that are being received, queued or processed; default: %(default)s",
        type=make_positive_parser(int),
        metavar="N",
    )
    max_body_megabytes: float = declare_option(
        100, "of one request; default: %(default)s", type=make_positive_parser(float), metavar="MB"
    )
    max_megapixels: float = declare_option(
        64,
        "of an input or output image; default: %(default)s",
        type=make_positive_parser(float, MAX_PIXELS / MEGA),
        metavar="N",
    )
    transfer_timeout_seconds: float = 20  # with no progress in receiving a body or sending a response
    shutdown_timeout_seconds: int = 60  # for the requests in flight

    @property
    def max_body_bytes(self) -> int:
        return round(self.max_body_megabytes * MEGA)

    @property
    def max_pixels(self) -> int:
        return round(self.max_megapixels * MEGA)
