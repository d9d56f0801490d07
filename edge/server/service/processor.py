"""Computes a request's response in a worker thread: decode, segment, render and encode."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http import HTTPStatus

import numpy as np

from edge.core import system_info
from edge.core.errors import OutOfMemoryError
from edge.inference.frame_processor import Inference, PreprocessedFrame
from edge.inference.json_record import format_json_line, make_json_record
from edge.inference.result import Result
from edge.inference.result_image import encode_result
from edge.inference.saliency import Saliency
from edge.media.frame import Frame, StreamInfo
from edge.media.image_reader import ImageTooLargeError, decode_image
from edge.media.image_writer import MEDIA_TYPES
from edge.server.response import HttpResponse
from edge.server.service.batcher import DynamicBatcher
from edge.server.service.metrics import ServiceMetrics
from edge.server.service.options import MEGA
from edge.server.service.parameters import ParameterParser, read_processor_options
from edge.server.service.upload import RawRequest, Upload, parse_upload
from edge.views import create_view

JSON_MEDIA_TYPE = "application/json"
_STREAM_INFO = StreamInfo("the image")


class RequestProcessor:
    """Call `render_view` and `find_regions` on `executor`, whose size bounds the count of decoded images.

    Args:
        saliency: The model. The constructor opens and warms up all of its sessions.
        metrics: Receives the size of each batch.
        max_pixels: The limit for each input and output image.
        thread_count: The worker count for a CPU; 0 is every core. A GPU gets enough workers to fill its batches.
    """

    def __init__(self, saliency: Saliency, metrics: ServiceMetrics, max_pixels: int, thread_count: int = 0) -> None:
        self.render_parser = ParameterParser(has_view=True)
        self.regions_parser = ParameterParser(has_view=False)
        self._saliency = saliency
        self._max_pixels = max_pixels
        self._has_inference_failed = False
        self._pool = saliency.session_pools.get_pool()
        self._warm_up_sessions()
        self._batcher = DynamicBatcher(self._pool, saliency.batch_size, metrics.batch_size.observe)
        core_count = thread_count or system_info.count_usable_cores()
        self.executor = ThreadPoolExecutor(max(core_count, self._pool.size * saliency.batch_size), "edge-request")

    def render_view(self, request: RawRequest) -> HttpResponse:
        upload = parse_upload(request)
        arguments = self._parse_arguments(self.render_parser, upload)
        view = create_view(arguments, is_cropped=arguments.crop is not None)
        result = self._compute_result(upload.image, arguments)
        if result.output_size.width * result.output_size.height > self._max_pixels:
            raise ImageTooLargeError(
                f"The output would be {result.output_size}; the limit is {self._max_pixels / MEGA:g} megapixels. "
                "Reduce output_size or margin."
            )
        suffix = f".{arguments.format}"
        return HttpResponse(HTTPStatus.OK, MEDIA_TYPES[suffix], encode_result(result, view, suffix))

    def find_regions(self, request: RawRequest) -> HttpResponse:
        upload = parse_upload(request)
        result = self._compute_result(upload.image, self._parse_arguments(self.regions_parser, upload))
        return HttpResponse(HTTPStatus.OK, JSON_MEDIA_TYPE, format_json_line(make_json_record(result)).encode())

    def list_problems(self) -> list[str]:
        return ["The last call of the network failed. The log has the cause."] if self._has_inference_failed else []

    def close(self) -> None:
        self.executor.shutdown(cancel_futures=True)
        self._batcher.close()

    def _warm_up_sessions(self) -> None:
        image = np.zeros((*self._saliency.spec.input_size.shape, 3), np.uint8)
        with ExitStack() as exit_stack:
            for _ in range(self._pool.size):
                exit_stack.enter_context(self._pool.acquire()).infer([image])
        self._saliency.frame_ops.load_kernels()

    def _parse_arguments(self, parser: ParameterParser, upload: Upload) -> argparse.Namespace:
        images = {}
        for part_name, content in upload.attachments.items():
            name = parser.resolve_attachment_name(part_name)
            images[name] = decode_image(content, f"The file {name!r}", max_pixels=self._max_pixels).image
        return parser.parse_parameters(upload.parameters, images)

    def _compute_result(self, encoded_image: bytes, arguments: argparse.Namespace) -> Result:
        frame_processor = self._saliency.create_image_processor(**read_processor_options(arguments))
        decoded = decode_image(encoded_image, max_pixels=self._max_pixels)
        preprocessed = frame_processor.preprocess(Frame.from_decoded_image(decoded, 0.0, _STREAM_INFO))
        return frame_processor.postprocess(preprocessed, self._run_inference(preprocessed), index=0)

    def _run_inference(self, frame: PreprocessedFrame) -> Inference:
        future = self._batcher.submit_frame(frame)
        error = future.exception()
        self._has_inference_failed = error is not None and not isinstance(error, MemoryError | OutOfMemoryError)
        return future.result()
