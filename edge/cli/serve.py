"""Serve masks, cutouts, crops and regions of still images over HTTP. The OpenAPI page is at /docs."""

import argparse
import contextlib
import sys
from dataclasses import replace

import cv2

from edge.core.dependencies import require_extra
from edge.core.logs import enable_timestamps
from edge.core.options import add_option, add_options, list_options, read_options
from edge.jobs.options import ModelOptions
from edge.postprocess.options import DetectionOptions
from edge.server.access import read_environment_token
from edge.server.service.options import ServiceOptions
from edge.server.systemd import SystemdNotifier

DEFAULT_BATCH_SIZE = 4  # an engine computes its whole batch even for one request
_BATCH_SIZE_OVERRIDES = {"default": DEFAULT_BATCH_SIZE, "help": "requests in one GPU call; default: %(default)s"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_options(parser.add_argument_group("service"), ServiceOptions)
    add_options(parser.add_argument_group("detection", "The defaults of each request."), DetectionOptions)
    model_group = parser.add_argument_group("model")
    for option in list_options(ModelOptions):
        add_option(model_group, option, **(_BATCH_SIZE_OVERRIDES if option.name == "batch_size" else {}))


def run_command(arguments: argparse.Namespace) -> None:
    with require_extra("serve"):
        from edge.server.service.server import bind_socket, format_url, open_server
    cv2.setNumThreads(1)  # each request has its own thread, with which OpenCV's would compete
    options = read_options(ServiceOptions, arguments)
    detection_options = vars(read_options(DetectionOptions, arguments))
    model_options = replace(read_options(ModelOptions, arguments), detection_options=detection_options)
    token = read_environment_token()
    with (
        bind_socket(options, token) as listener,
        model_options.open() as saliency,
        open_server(saliency, listener, options, token, model_options.threads) as server,
        contextlib.suppress(KeyboardInterrupt),  # Uvicorn raises the signal again once the requests have finished
    ):
        print(f"Serving on {format_url(listener)}", file=sys.stderr, flush=True)
        enable_timestamps()
        SystemdNotifier().notify_ready()
        server.run([listener])
