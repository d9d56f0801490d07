"""The implementations that are timed. Each is created in its own process, and every call is synchronous."""

import functools
import json
from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from benchmarks.speed.baseline_sessions import BASELINE_SESSION_OPENERS
from edge.backends.onnxruntime import get_onnxruntime_version
from edge.core.types import Floats, Pixels, Size
from edge.inference.saliency import Saliency
from edge.jobs.options import ModelOptions
from edge.model.spec import ModelSpec
from edge.sinks import open_sink
from edge.views.overlay import Overlay

_IMAGENET_MEAN = np.array(ModelSpec.mean, np.float32).reshape(3, 1, 1)
_IMAGENET_STD = np.array(ModelSpec.std, np.float32).reshape(3, 1, 1)


class Runner(ABC):
    detail: str

    @abstractmethod
    def run_network(self) -> None:
        """Run the network alone on the last frame's input, with no host-device transfer."""

    @abstractmethod
    def compute_mask(self, frame: Pixels) -> Pixels: ...

    @abstractmethod
    def render_overlay(self, frame: Pixels) -> Pixels: ...

    def process_video(self, video_path: Path, json_path: Path) -> Generator[object, None, None]:
        """Write each frame's regions as a line of JSON, and yield after each frame."""
        capture = cv2.VideoCapture(str(video_path))
        with json_path.open("w") as file:
            while (frame := capture.read()[1]) is not None:
                _, foreground = cv2.threshold(self.compute_coarse_mask(frame), 127, 255, cv2.THRESH_BINARY)
                _, _, boxes, centroids = cv2.connectedComponentsWithStats(foreground)
                print(json.dumps({"boxes": boxes[1:].tolist(), "centroids": centroids[1:].tolist()}), file=file)
                yield None

    def compute_coarse_mask(self, frame: Pixels) -> Pixels:
        """Return the mask at the lowest resolution that this runner provides."""
        return self.compute_mask(frame)


class SaliencyRunner(Runner):
    def __init__(self, options: ModelOptions) -> None:
        self._saliency = options.open()
        self._session = self._saliency.session
        self.detail = f"{self._saliency.backend.title}, {str(self._saliency.precision).upper()}"

    def run_network(self) -> None:
        self._session.forward_on_device()

    def compute_mask(self, frame: Pixels) -> Pixels:
        return self._saliency(frame)

    def render_overlay(self, frame: Pixels) -> Pixels:
        return self._saliency.render(frame, "overlay")

    def process_video(self, video_path: Path, json_path: Path) -> Generator[object, None, None]:
        return run_json_stream(self._saliency, [video_path], json_path)


def run_json_stream(saliency: Saliency, video_paths: Sequence[Path], json_path: Path) -> Generator[object, None, None]:
    """Run the network on every frame. This includes smoothing and tracking, which the baselines omit."""
    with open_sink(json_path) as sink, closing(saliency.stream(*video_paths, reuse=False)) as results:
        for result in results:
            sink.write(result)
            yield None


class OpenCvRunner(Runner):
    """A baseline with typical preprocessing and postprocessing: OpenCV on the CPU."""

    input_size: Size

    @abstractmethod
    def compute_probabilities(self, blob: Floats) -> Floats:
        """Return a [height, width] array for `blob`, which is NCHW RGB in 0..1."""

    def compute_mask(self, frame: Pixels) -> Pixels:
        return cv2.resize(self.compute_coarse_mask(frame), Size.from_shape(frame.shape))

    def compute_coarse_mask(self, frame: Pixels) -> Pixels:
        return cv2.convertScaleAbs(self._infer(frame), alpha=255)

    def render_overlay(self, frame: Pixels) -> Pixels:
        return _blend_tint(frame, cv2.resize(self._infer(frame) * Overlay.opacity, Size.from_shape(frame.shape)))

    def _infer(self, frame: Pixels) -> Floats:
        return self.compute_probabilities(cv2.dnn.blobFromImage(frame, 1 / 255, self.input_size, swapRB=True))


class BaselineExportRunner(OpenCvRunner):
    """An ONNX file with float NCHW input, on the benchmarked backend with that backend's default settings."""

    def __init__(self, path: Path, backend_name: str, normalize: bool = False) -> None:
        self._normalize = normalize
        self._session = BASELINE_SESSION_OPENERS[backend_name](path)
        self.detail = self._session.detail
        self.input_size = Size.from_shape(self._session.input.shape[2:])

    def run_network(self) -> None:
        self._session.run_on_device()

    def compute_probabilities(self, blob: Floats) -> Floats:
        np.copyto(self._session.input, (blob - _IMAGENET_MEAN) / _IMAGENET_STD if self._normalize else blob)
        output = self._session.run()
        return output.reshape(output.shape[-2:])


class RembgRunner(Runner):
    def __init__(self) -> None:
        get_onnxruntime_version()  # disables ONNX Runtime's telemetry
        import rembg

        self._remove = rembg.remove
        self._session = rembg.new_session("u2netp")
        network = self._session.inner_session
        self._zero_inputs = {network.get_inputs()[0].name: np.zeros((1, 3, 320, 320), np.float32)}
        self.detail = f"u2netp, {network.get_providers()[0]}"

    def run_network(self) -> None:
        self._session.inner_session.run(None, self._zero_inputs)

    def compute_mask(self, frame: Pixels) -> Pixels:
        return np.asarray(self._remove(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB), session=self._session, only_mask=True))

    def render_overlay(self, frame: Pixels) -> Pixels:
        return _blend_tint(frame, self.compute_mask(frame) * np.float32(Overlay.opacity / 255))


def _blend_tint(frame: Pixels, alpha: Floats) -> Pixels:
    return cv2.blendLinear(_make_tint_image(frame.shape), frame, alpha, 1 - alpha)


@functools.cache
def _make_tint_image(shape: tuple[int, ...]) -> Pixels:
    return np.full(shape, Overlay.tint, np.uint8)
