"""Both CUDA packages without an engine, so that these tests run on any NVIDIA GPU, even one that TensorRT rejects."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np
import pytest

from edge import BackendError
from edge.backends.cuda import open_cuda
from edge.backends.cuda.session import Buffer
from edge.core.errors import OutOfMemoryError
from tests.support.gpu_fixtures import fake_and_real_gpus, real_gpus
from tests.support.images import load_photo


@pytest.fixture
def cuda(gpu):
    with closing(open_cuda()) as device:
        yield device


class RoundTrip:
    """Uploads an image, copies it on the GPU, and downloads the copy."""

    def __init__(self, cuda, exit_stack):
        self.cuda = cuda
        self.source, self.target = (Buffer(cuda, load_photo().shape, np.uint8, exit_stack) for _ in range(2))

    def enqueue(self):
        self.source.upload()
        self.cuda.copy(self.target.address, self.source.address, self.source.host.nbytes)
        self.target.download()

    def __call__(self, image, replay=None):
        np.copyto(self.source.host, image)
        (replay or self.enqueue)()
        self.cuda.synchronize()
        return self.target.host.copy()


@fake_and_real_gpus
def test_the_device_is_identified(cuda):
    assert cuda.architecture.startswith("sm")
    assert cuda.driver_version.major >= 12


@fake_and_real_gpus
def test_an_image_round_trips_through_the_gpu(cuda):
    with cuda.activate(), ExitStack() as exit_stack:
        assert np.array_equal(RoundTrip(cuda, exit_stack)(load_photo()), load_photo())


@fake_and_real_gpus
def test_a_captured_graph_replays_on_new_data(cuda):
    with cuda.activate(), ExitStack() as exit_stack:
        round_trip = RoundTrip(cuda, exit_stack)
        if not cuda.has_graphs:
            with pytest.raises(BackendError, match="cuda-bindings"):
                cuda.capture(round_trip.enqueue, exit_stack)
            return
        replay = cuda.capture(round_trip.enqueue, exit_stack)
        for name in ("coffee", "rocket"):
            assert np.array_equal(round_trip(load_photo(name), replay), load_photo(name))


@fake_and_real_gpus
def test_a_failed_capture_leaves_the_stream_usable(cuda):
    with cuda.activate(), ExitStack() as exit_stack:
        round_trip = RoundTrip(cuda, exit_stack)

        def fail_during_capture():
            round_trip.source.upload()
            raise BackendError("injected fault")

        with pytest.raises(BackendError):
            cuda.capture(fail_during_capture, exit_stack)
        assert np.array_equal(round_trip(load_photo()), load_photo())


@fake_and_real_gpus
def test_threads_share_one_stream_without_creating_contexts(cuda):
    def run_round_trip(value):
        with cuda.activate(), ExitStack() as exit_stack:
            return RoundTrip(cuda, exit_stack)(np.full_like(load_photo(), value)).mean()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run_round_trip, range(16))) == list(range(16))


@real_gpus
def test_a_failed_allocation_raises_out_of_memory_error(cuda):
    with cuda.activate(), ExitStack() as exit_stack, pytest.raises(OutOfMemoryError):
        cuda.allocate(1 << 44, exit_stack)
