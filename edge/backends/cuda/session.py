"""The base of GPU sessions: buffers that are allocated once, a dedicated stream, and a validated CUDA graph."""

import logging
import math
from abc import abstractmethod
from contextlib import ExitStack

import numpy as np

from edge.backends.cuda import Cuda, GpuTask, open_cuda
from edge.backends.session import Session
from edge.core.errors import BackendError
from edge.core.types import Floats, Pixels

log = logging.getLogger("edge.cuda")

_REPLAY_TOLERANCE = 1e-3  # mean absolute error; kernels that sum in any order are not bit-reproducible


class Buffer:
    """Pinned host memory and its device copy. An integrated GPU maps the host memory, so nothing is copied."""

    def __init__(self, cuda: Cuda, shape: tuple[int, ...], dtype: type, exit_stack: ExitStack) -> None:
        pinned = cuda.allocate_pinned(math.prod(shape) * np.dtype(dtype).itemsize, exit_stack)
        self._cuda = cuda
        self._bytes = pinned.host
        self._bytes.fill(0)
        self.host: Pixels = self._bytes.view(dtype).reshape(shape)
        self.address = pinned.gpu_address or cuda.allocate(self.host.nbytes, exit_stack)

    def upload(self) -> None:
        if not self._cuda.is_integrated:
            self._cuda.upload(self.address, self._bytes)

    def download(self) -> None:
        if not self._cuda.is_integrated:
            self._cuda.download(self._bytes, self.address)


class GpuSession(Session):
    _frames: Buffer
    _masks: Buffer

    def __init__(self) -> None:
        self._cuda = open_cuda()
        self._exit_stack = ExitStack()
        try:
            with self._cuda.activate():
                self._bind_network()
                self.inputs = self._create_inputs()
                self._replay = self._capture_network()
        except BaseException:
            self.close()
            raise

    @abstractmethod
    def _bind_network(self) -> None:
        """Load the network on `self._cuda`, set `_frames` and `_masks`, and register cleanup with `_exit_stack`."""

    @abstractmethod
    def _run_network(self) -> None:
        """Enqueue the network on the stream."""

    def _create_inputs(self) -> Pixels:
        return self._frames.host

    def _upload_inputs(self) -> None:
        self._frames.upload()

    def _record_network(self) -> None:
        """Enqueue the network while the stream is being captured."""
        self._run_network()

    def forward(self) -> Floats:
        with self._cuda.activate():
            return self._run_with_transfers(self._replay or self._run_network)

    def forward_on_device(self) -> None:
        with self._cuda.activate():
            enqueue = self._replay or self._run_network
            enqueue()
            self._cuda.synchronize()

    def close(self) -> None:
        try:
            with self._cuda.activate(), self._exit_stack:
                self._cuda.synchronize()
        finally:
            vars(self).pop("inputs", None)  # it points to memory that has just been freed
            self._cuda.close()

    def _capture_network(self) -> GpuTask | None:
        """Return the network's CUDA graph replay, or None if capture fails or the replay differs from a direct run."""
        self.inputs[:] = np.random.default_rng(0).integers(0, 256, self.inputs.shape[1:], np.uint8)
        expected = self._run_with_transfers(self._run_network).copy()  # a first run allocates, which a capture must not
        try:
            replay = self._cuda.capture(self._record_network, self._exit_stack)
            self._masks.host.fill(np.nan)
            self._masks.upload()
            mean_error = np.abs(self._run_with_transfers(replay) - expected).mean()
            if not mean_error <= _REPLAY_TOLERANCE:
                raise BackendError(f"The replayed graph's masks differ from a direct run's by {mean_error:.3g}.")
        except BackendError as error:
            self.capture_failure = str(error)
            level = logging.WARNING if self._cuda.has_graphs else logging.INFO
            log.log(level, "The engine runs with no CUDA graph, which is slower. %s", error)
            return None
        return replay

    def _run_with_transfers(self, enqueue: GpuTask) -> Floats:
        self._upload_inputs()
        enqueue()
        self._masks.download()
        self._cuda.synchronize()
        return self._masks.host[:, 0]
