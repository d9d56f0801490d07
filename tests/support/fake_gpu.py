"""A fake GPU in host memory, behind the cuda-bindings and PyCUDA APIs.

A stream's tasks are deferred until it is synchronized, so a missing synchronization gives a wrong result.
"""

import ctypes
import itertools
import sys
import threading
from types import SimpleNamespace

import numpy as np

from edge.backends.cuda import LEGACY_STREAM, dlpack


class FakeGpu:
    def __init__(self, package_name, is_integrated):
        self.package_name = package_name
        self.is_integrated = is_integrated
        self.capability = (8, 6)
        self.driver_version = 13000
        self.memory = {}
        self.graphs = {}
        self.total_memory = 8 << 30
        self.context_flags = 0
        self.launch_count = 0
        self.transferred_bytes = 0
        self.queues = {LEGACY_STREAM: []}  # by stream: pending tasks, each with the thread that submitted it
        self.recordings = {}  # by stream, while it is captured
        self.allocation_count = 0
        self.transfer_count = 0
        self.replay_count = 0
        self.context_count = 0
        self.is_out_of_memory = False
        self.has_empty_replays = False
        self._thread_local = threading.local()
        self._stream_handles = itertools.count(77)
        self._lock = threading.RLock()

    @property
    def has_leaks(self):
        return bool(self.memory or self.graphs or self.context_count or self._thread_local.depth)

    def push_context(self, step=1):
        self._thread_local.depth = getattr(self._thread_local, "depth", 0) + step

    def require_context(self):
        assert getattr(self._thread_local, "depth", 0) > 0, "no context is current in this thread"

    def create_stream(self):
        stream = next(self._stream_handles)
        self.queues[stream] = []
        return stream

    def allocate(self, size):
        self.require_context()
        block = np.full(size, 171, np.uint8)
        with self._lock:
            self.memory[block.ctypes.data] = block
            self.allocation_count += 1
        return block.ctypes.data

    def free(self, address):
        self.require_context()
        with self._lock:
            submitting_threads = [thread for queue in self.queues.values() for _, thread in queue]
            assert threading.current_thread() not in submitting_threads, "memory was freed with tasks pending"
            del self.memory[address]

    def get_view(self, address, size):
        with self._lock:
            start = max(start for start in self.memory if start <= address)
            assert address + size <= start + len(self.memory[start]), "out of bounds"
            return self.memory[start][address - start :][:size]

    def submit(self, stream, task):
        self.require_context()
        with self._lock:
            if int(stream) in self.recordings:
                self.recordings[int(stream)].append(task)
            else:
                self.queues[int(stream)].append((task, threading.current_thread()))

    def enqueue(self, stream, task):
        """Queue another library's task."""
        with self._lock:
            self.queues[stream].append((task, None))

    def copy(self, target, source, size, stream):
        self.submit(stream, lambda: np.copyto(self.get_view(target, size), self.get_view(source, size)))

    def upload(self, target, host, size, stream):
        self.submit(stream, lambda: self._copy_bytes(self.get_view(target, size).ctypes.data, host, size))

    def download(self, host, source, size, stream):
        self.submit(stream, lambda: self._copy_bytes(host, self.get_view(source, size).ctypes.data, size))

    def _copy_bytes(self, target, source, size):
        ctypes.memmove(target, source, size)
        self.transfer_count += 1
        self.transferred_bytes += size

    def synchronize(self, stream):
        self.require_context()
        with self._lock:
            assert int(stream) not in self.recordings, "a stream cannot be synchronized while it is captured"
            while queue := self.queues[int(stream)]:
                task, _ = queue.pop(0)
                task()

    def synchronize_all(self):
        for stream in list(self.queues):
            self.synchronize(stream)

    def register_array(self, array):
        with self._lock:
            self.memory[array.ctypes.data] = array.reshape(-1)

    def create_frame(self, image, protocol):
        """Return a caller's array stream the GPU, whose contents are still queued stream the caller's stream."""
        memory = np.zeros_like(image, order="C")
        self.register_array(memory)
        stream = LEGACY_STREAM if protocol == "default stream" else self.create_stream()
        self.enqueue(stream, lambda: np.copyto(memory, image))
        if protocol == "dlpack":
            return _DlpackFrame(self, memory, stream)
        interface = {**memory.__array_interface__, "stream": None if stream == LEGACY_STREAM else stream}
        return SimpleNamespace(__cuda_array_interface__=interface, memory=memory)


class _DlpackFrame:
    def __init__(self, gpu, memory, stream):
        self.memory = memory
        self._gpu = gpu
        self._stream = stream

    def __dlpack_device__(self):
        return dlpack.CUDA_DEVICE_TYPE, 0

    def __dlpack__(self, *, stream):
        self._gpu.enqueue(stream, lambda: self._gpu.synchronize(self._stream))
        return self.memory.__dlpack__()


def patch_warp(gpu, monkeypatch):
    """The real kernels run on Warp's CPU device, in the order of the fake stream."""
    import warp

    from edge.frame_ops import launcher

    def open_stream(cuda):
        stream = cuda.stream

        def launch(*arguments):
            gpu.launch_count += 1
            gpu.submit(stream, lambda: warp.launch(*arguments, device="cpu"))

        return launcher.WarpStream("cpu", launch)

    monkeypatch.setattr(launcher, "open_warp_stream", open_stream)


def patch_bindings(gpu, monkeypatch):
    from cuda.bindings import driver

    status = driver.CUresult
    attribute = driver.CUdevice_attribute

    def store_graph(tasks):
        key = object()
        gpu.graphs[key] = tasks
        return key

    def launch(graph, stream):
        gpu.replay_count += 1
        for task in [] if gpu.has_empty_replays else gpu.graphs[graph]:
            gpu.submit(stream, task)

    def count_context(step):
        gpu.context_count += step

    def get_attribute(name, device):
        return {
            attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: gpu.capability[0],
            attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: gpu.capability[1],
            attribute.CU_DEVICE_ATTRIBUTE_INTEGRATED: gpu.is_integrated,
        }[name]

    functions = {
        "cuInit": lambda flags: None,
        "cuDriverGetVersion": lambda: gpu.driver_version,
        "cuDeviceGet": lambda ordinal: driver.CUdevice(ordinal),
        "cuDeviceGetAttribute": get_attribute,
        "cuDeviceGetName": lambda length, device: b"Fake GPU\0   ",
        "cuDevicePrimaryCtxRetain": lambda device: count_context(1) or driver.CUcontext(5),
        "cuDevicePrimaryCtxRelease": lambda device: count_context(-1),
        "cuCtxPushCurrent": lambda context: gpu.push_context(),
        "cuCtxPopCurrent": lambda: gpu.push_context(-1),
        "cuDeviceTotalMem": lambda device: gpu.total_memory,
        "cuDeviceGetPCIBusId": lambda length, device: b"0000:65:00.0\0   ",
        "cuDevicePrimaryCtxSetFlags": lambda device, flags: setattr(gpu, "context_flags", flags),
        "cuStreamCreate": lambda flags: driver.CUstream(gpu.create_stream()),
        "cuStreamDestroy": lambda stream: gpu.require_context(),
        "cuStreamSynchronize": gpu.synchronize,
        "cuMemAlloc": gpu.allocate,
        "cuMemFree": gpu.free,
        "cuMemHostAlloc": lambda size, flags: gpu.allocate(size),
        "cuMemFreeHost": gpu.free,
        "cuMemHostGetDevicePointer": lambda pointer, flags: driver.CUdeviceptr(pointer),
        "cuMemcpyHtoDAsync": gpu.upload,
        "cuMemcpyDtoHAsync": gpu.download,
        "cuMemcpyDtoDAsync": gpu.copy,
        "cuStreamBeginCapture": lambda stream, mode: gpu.recordings.update({int(stream): []}),
        "cuStreamEndCapture": lambda stream: store_graph(gpu.recordings.pop(int(stream))),
        "cuGraphInstantiate": lambda graph, flags: store_graph(gpu.graphs[graph]),
        "cuGraphDestroy": gpu.graphs.pop,
        "cuGraphExecDestroy": gpu.graphs.pop,
        "cuGraphLaunch": launch,
    }

    def wrap_with_status(name, function):
        def call(*arguments):
            if gpu.is_out_of_memory and name in ("cuMemHostAlloc", "cuMemAlloc"):
                return status.CUDA_ERROR_OUT_OF_MEMORY, None
            return status.CUDA_SUCCESS, function(*arguments)

        return call

    for name, function in functions.items():
        monkeypatch.setattr(driver, name, wrap_with_status(name, function))  # fails if the real module lacks the name
    monkeypatch.setattr(
        driver,
        "cuDevicePrimaryCtxGetState",
        lambda device: (status.CUDA_SUCCESS, gpu.context_flags, gpu.context_count > 0),
    )


def patch_pycuda(gpu, monkeypatch):
    """PyCUDA cannot be imported without a driver, so the module itself is replaced."""

    class Error(Exception):
        pass

    class Allocation:
        def __init__(self, size):
            self.address = gpu.allocate(size)

        def __int__(self):
            return self.address

        def free(self):
            gpu.free(self.address)

    def allocate_pagelocked(size, dtype, mem_flags):
        if gpu.is_out_of_memory:
            raise Error("cuMemHostAlloc failed: out of memory")
        allocation = Allocation(size)
        base = (ctypes.c_uint8 * size).from_address(allocation.address)
        base.free = allocation.free
        base.get_device_pointer = lambda: allocation.address
        return np.ndarray(size, dtype, base)

    def create_stream(flags):
        handle = gpu.create_stream()
        return SimpleNamespace(handle=handle, synchronize=lambda: gpu.synchronize(handle))

    context = SimpleNamespace(push=gpu.push_context, pop=lambda: gpu.push_context(-1), synchronize=gpu.synchronize_all)
    device = SimpleNamespace(
        name=lambda: "Fake GPU",
        compute_capability=lambda: gpu.capability,
        get_attribute=lambda name: gpu.is_integrated,
        total_memory=lambda: gpu.total_memory,
        pci_bus_id=lambda: "0000:65:00.0",
        retain_primary_context=lambda: context,
    )
    driver = SimpleNamespace(
        Error=Error,
        init=lambda: None,
        get_driver_version=lambda: gpu.driver_version,
        Device=lambda ordinal: device,
        device_attribute=SimpleNamespace(INTEGRATED=18),
        host_alloc_flags=SimpleNamespace(DEVICEMAP=2),
        Stream=create_stream,
        Event=lambda: SimpleNamespace(
            record=lambda: SimpleNamespace(synchronize=lambda: gpu.synchronize(LEGACY_STREAM))
        ),
        mem_alloc=Allocation,
        pagelocked_empty=allocate_pagelocked,
        memcpy_htod_async=lambda address, host, stream: gpu.upload(
            address, host.ctypes.data, host.nbytes, stream.handle
        ),
        memcpy_dtoh_async=lambda host, address, stream: gpu.download(
            host.ctypes.data, address, host.nbytes, stream.handle
        ),
        memcpy_dtod_async=lambda target, source, size, stream: gpu.copy(target, source, size, stream.handle),
    )
    monkeypatch.setitem(sys.modules, "pycuda", SimpleNamespace(driver=driver))
    sys.modules.pop("edge.backends.cuda.pycuda", None)
