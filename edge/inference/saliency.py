"""`Saliency`, the entry point of the Python API."""

import sys
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, overload

from edge.backends import AUTO
from edge.backends.cuda.arrays import DeviceArray
from edge.backends.cuda.interop import is_gpu_array
from edge.backends.session import Session
from edge.compiler.builder import load_model
from edge.compiler.request import BuildRequest
from edge.core import system_info
from edge.core.errors import InputError
from edge.core.types import GpuArray, PathLike, Pixels, Size
from edge.frame_ops.base import FrameOps
from edge.frame_ops.cpu import CPU_FRAME_OPS
from edge.frame_ops.gpu import GpuFrameOps
from edge.inference.frame_processor import FrameProcessor, ProcessingOptions
from edge.inference.model_sessions import ModelSessions
from edge.inference.pushed_source import PushedSource
from edge.inference.result import Result
from edge.inference.scheduler import FrameScheduler
from edge.inference.source_options import SourceOptions
from edge.inference.source_processor import SourceProcessor
from edge.inference.still_image import ImageArgument, load_still_frame
from edge.inference.stream_sources import parse_stream_sources
from edge.media.frame import Frame, StreamInfo
from edge.model.lookup import find_model
from edge.model.precision import Precision, resolve_precision
from edge.postprocess.options import DetectionOptions
from edge.postprocess.resampling import Edges
from edge.sources.base import Notice
from edge.sources.registry import SourceArgument
from edge.views import View, resolve_view

_DIRECT_CALL_STREAM_INFO = StreamInfo("the frame")


class Saliency:
    """A loaded model. It is thread-safe. Close it, or use `with`, to free its memory.

    Args:
        model: A bundled model's name, or the path of a checkpoint, an .onnx file or an .engine file. The default is
            "ras-fast" or, with `ranges`, the bundled model that they belong to.
        backend: "auto", "tensorrt", "cuda" or "cpu"; or one CPU backend, "openvino" or "onnxruntime".
        precision: "auto", "fp32", "fp16", "bf16" or "int8".
        batch_size: The frame count of one GPU call. The default is 1 for calls, and the source count for a stream.
        edges: "auto" refines the outline of a still image's cutout at full resolution, and "bilinear" does not.
            "guided" also aligns every mask with its frame's edges.
        ranges: A file from `edge-saliency calibrate`. It implies INT8.
        input_size: Overrides the width and height of the network's input.
        threads: The maximum thread count of a CPU backend; 0 is every core available to this process.
        options: For detection: `empty_scene` (an image file or BGR array), `roi` (x, y, width and height), `threshold`
            and `min_area`. For reframing: `crop` (an aspect ratio such as "9:16", or "subject"), `margin` and
            `output_size`.

    Example:
        >>> import numpy as np
        >>> with Saliency(backend="cpu") as saliency:
        ...     saliency(np.zeros((480, 640, 3), np.uint8)).shape
        (480, 640)
    """

    def __init__(
        self,
        model: PathLike | None = None,
        backend: str = AUTO,
        precision: str = AUTO,
        *,
        batch_size: int | None = None,
        edges: str = AUTO,
        ranges: PathLike | None = None,
        input_size: tuple[int, int] | None = None,
        threads: int = 0,
        **options: Any,
    ) -> None:
        threads = threads or system_info.get_cpu_quota()
        requested_precision = resolve_precision(ranges, Precision.parse(precision))
        self.edges = Edges.parse(edges)
        self.options = SourceOptions().apply_overrides(**options)
        self.files = find_model(model, ranges, Size.from_pair(input_size) if input_size else None)
        request = BuildRequest(
            self.files, backend, requested_precision, 1 if batch_size is None else batch_size, threads
        )
        loaded = load_model(request)
        self.spec = loaded.spec
        self.precision = loaded.precision
        self.backend = loaded.backend
        self.batch_size = loaded.session.batch_size
        precision_name = loaded.precision.name if loaded.precision else "an unknown precision"
        label = self.spec.format_label(self.files.name)
        self.description = f"{label} in {precision_name} with {loaded.backend.title} on {loaded.device.processor}"
        self.session_pools = loaded.create_pools()
        can_rebatch = loaded.backend.is_gpu and batch_size is None and not self.files.is_self_contained
        rebatch_request = replace(request, backend=loaded.backend.name) if can_rebatch else None
        self._sessions = ModelSessions(self.session_pools, rebatch_request, self.description)
        self._set_frame_ops(GpuFrameOps() if loaded.backend.is_gpu else CPU_FRAME_OPS)
        if backend == AUTO:
            print(f"edge-saliency: {self.description}", file=sys.stderr)

    @property
    def detection_options(self) -> DetectionOptions:
        return self.options.detection

    @property
    def session(self) -> Session:
        """The session of direct calls, for timing and inspection. It is not thread-safe."""
        with self.session_pools.single_pool.acquire() as session:
            return session

    @overload
    def __call__(self, frame: Pixels) -> Pixels: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, frame: GpuArray) -> DeviceArray: ...
    def __call__(self, frame: Pixels | GpuArray) -> Pixels | DeviceArray:
        """Segment the salient object.

        Args:
            frame: uint8 BGR, BGRA or grayscale, of any size, in host or GPU memory.

        Returns:
            The uint8 mask at the frame's size, 255 where it is salient. A frame on the GPU gives a mask on the GPU.
        """
        (mask,) = self._render_frames([frame], "mask", self._uncropped_processor)
        return mask

    @overload
    def batch(self, frames: Iterable[Pixels]) -> list[Pixels]: ...  # type: ignore[overload-overlap]
    @overload
    def batch(self, frames: Iterable[GpuArray]) -> list[DeviceArray]: ...
    def batch(self, frames: Iterable[Pixels | GpuArray]) -> list[Pixels] | list[DeviceArray]:
        """Return the masks of several frames, computed `batch_size` at a time.

        Args:
            frames: As for a call. Their sizes may differ.
        """
        shape: Sequence[int] = getattr(frames, "shape", ())
        if len(shape) in (1, 2, 3) and shape[-1] <= 4:
            raise InputError(
                f"frames must be a sequence of images, but is one array of shape {tuple(shape)}. "
                "Use saliency(frame) or batch([frame])."
            )
        return self._render_frames(list(frames), "mask", self._uncropped_processor)

    @overload
    def render(self, frame: Pixels, view: View | str | None = ...) -> Pixels: ...  # type: ignore[overload-overlap]
    @overload
    def render(self, frame: GpuArray, view: View | str | None = ...) -> DeviceArray: ...
    def render(self, frame: Pixels | GpuArray, view: View | str | None = None) -> Pixels | DeviceArray:
        """Segment the salient object, and return the frame rendered as `view`, and reframed as a still image.

        Args:
            frame: As for a call.
            view: A `View`, or the name of one. The default is "overlay" or, with `crop`, "original".
        """
        (image,) = self._render_frames([frame], view, self.image_processor)
        return image

    def predict(self, image: ImageArgument, **options: Any) -> Result:
        """Return the result of one still image. Unlike a video's first frame, it has its target at once.

        Args:
            image: A path, an encoded image as bytes or a binary file, a PIL image, or an array as for a call.
            options: Override the constructor's.

        Example:
            >>> import numpy as np
            >>> with Saliency(backend="cpu") as saliency:
            ...     saliency.predict(np.zeros((480, 640, 3), np.uint8)).regions
            []
        """
        processor = self.create_image_processor(**options)
        (result,) = processor.process([load_still_frame(image, self.frame_ops)], self.session_pools.single_pool)
        return result

    def stream(
        self,
        *sources: SourceArgument,
        smooth: bool = True,
        view: View | str | None = None,
        frames: int | None = None,
        size: tuple[int, int] | None = None,
        rate: float | None = None,
        reuse: bool = True,
        pace: bool = False,
        audio: bool | None = None,
        on_notice: Callable[[Notice], None] | None = None,
        **options: Any,
    ) -> Generator[Result, None, None]:
        """Yield the results of one or more sources, each source's in order.

        Args:
            sources: Cameras, streams, videos, images or directories, as the run command takes them; or iterables of
                frames, which are read in another thread and drop no frame.
            smooth: Smooth video masks over time. Images are never smoothed.
            view: The view that you will render, so that a GPU loads its kernels before the first frame.
            frames: The maximum result count of each source.
            size: The width and height to request from a camera.
            rate: The frame rate to request from a camera, or that of an iterable, for which the default is 30.
            reuse: Reuse a video's last mask, for at most 0.5 s, while its image is unchanged.
            pace: Read each file in real time.
            audio: Read the audio, for sinks to write. The default is True for files, and False for live sources.
            on_notice: Called, in your thread and in order, when a source is lost, ends or fails.
            options: Override the constructor's. A detection option may be a list with one value for each source.

        Example:
            >>> with Saliency(backend="cpu") as saliency:
            ...     [result.index for result in saliency.stream("demo", frames=3)]
            [0, 1, 2]
        """
        if frames is not None and frames < 1:
            raise InputError(f"frames must be at least 1, not {frames}. Omit it to read every frame.")
        parsed = parse_stream_sources(sources, size, rate, pace, audio)
        source_options = self.options.expand_per_source(len(parsed), **options)
        if not all(source.is_still for source in parsed):
            source_options[0].reframing.require_video_support()
            self._prepare_view(view, source_options[0])
        processing = self._create_processing_options(smooth, reuse, pace)
        processors = [
            SourceProcessor(source, index, processing, source_options[index]) for index, source in enumerate(parsed)
        ]
        pools = self._sessions.get_stream_pools(len(parsed))
        pool = pools.get_pool(len(parsed) if all(source.is_live for source in parsed) else None)
        if pace:
            with pool.acquire():  # opening the session later would delay the first frames, which then play at once
                pass
        with closing(FrameScheduler(processors, self.frame_ops, pool, pools.batch_size).run(frames)) as events:
            for event in events:
                if isinstance(event, Result):
                    yield event
                elif on_notice:
                    on_notice(event)

    def pushed_source(
        self, *, smooth: bool = True, reuse: bool = True, view: View | str | None = None, **options: Any
    ) -> PushedSource:
        """Return a source for one camera's frames that arrive in a callback. The arguments are those of `stream`.

        Example:
            >>> import numpy as np
            >>> with Saliency(backend="cpu") as saliency:
            ...     camera = saliency.pushed_source()
            ...     camera.push(np.zeros((480, 640, 3), np.uint8)).target is None
            True
        """
        source_options = self.options.apply_overrides(**options)
        processor = FrameProcessor(self._create_processing_options(smooth, reuse), source_options, is_video=True)
        self._prepare_view(view, source_options)
        stream_info = StreamInfo("the pushed frames", is_live=True, is_pushed=True)
        return PushedSource(processor, self.frame_ops, self.session_pools.single_pool, stream_info)

    def close(self, wait: bool = True) -> None:
        """Free the model.

        Args:
            wait: Has no effect, because nothing is built in the background.
        """
        self._set_frame_ops(CPU_FRAME_OPS)  # only live results then reference the GPU's frame operations
        self._sessions.close()

    def __repr__(self) -> str:
        return f"<Saliency: {self.description}>"

    def __enter__(self) -> "Saliency":
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def create_processor(
        self, detection: DetectionOptions, is_video: bool, smooth: bool = False, reuse: bool = False
    ) -> FrameProcessor:
        """Return a processor that does not reframe."""
        return FrameProcessor(self._create_processing_options(smooth, reuse), SourceOptions(detection), is_video)

    def create_image_processor(self, **options: Any) -> FrameProcessor:
        """Return a thread-safe processor of still images. `options` override the constructor's."""
        return FrameProcessor(
            self._create_processing_options(), self.options.apply_overrides(**options), is_video=False
        )

    def _create_processing_options(
        self, smooth: bool = False, reuse: bool = False, pace: bool = False
    ) -> ProcessingOptions:
        return ProcessingOptions(self.spec.input_size, self.edges, self.frame_ops, smooth, reuse, pace)

    def _set_frame_ops(self, frame_ops: FrameOps) -> None:
        self.frame_ops = frame_ops
        self.image_processor = self.create_image_processor()
        self._uncropped_processor = self.create_processor(self.detection_options, is_video=False)

    def _prepare_view(self, view: View | str | None, options: SourceOptions) -> None:
        if view and (options.reframing.is_enabled or not resolve_view(view).renderer.uses_raw_mask):
            self.frame_ops.load_kernels()

    def _render_frames(self, frames: Sequence[object], view: View | str | None, processor: FrameProcessor) -> list[Any]:
        """Each image is returned in the memory of its frame: host or GPU."""
        images = []
        for start in range(0, len(frames), self.batch_size):
            batch = frames[start : start + self.batch_size]
            imported = [
                Frame(self.frame_ops.import_image(frame, copy=False), 0.0, _DIRECT_CALL_STREAM_INFO) for frame in batch
            ]
            for frame, result in zip(batch, processor.process(imported, self.session_pools.single_pool), strict=True):
                images.append(result.render_on_gpu(view) if is_gpu_array(frame) else result.render(view))
        return images
