"""A pool of GPU memory for frames, and the copies into and out of it."""

import contextlib
import math
import threading
import weakref
from collections import deque
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from edge.backends.cuda import LEGACY_STREAM, Cuda, open_cuda
from edge.backends.cuda.arrays import ArrayLayout, DeviceArray, compute_contiguous_strides
from edge.core.types import Pixels

BLOCK_ALIGNMENT = 1 << 16
MAX_FREE_BYTES = 512 << 20
FRAME_BUDGET_FRACTION = 0.25  # of the GPU's memory, for the frames of results that a caller still holds


@dataclass(frozen=True)
class _BlockType:
    byte_count: int
    is_mapped: bool


@dataclass
class _Block:
    address: int
    host: Pixels | None  # the same bytes, if they are mapped
    is_exported: bool = False


class _Lease:
    """Returns its block to the pool when the last array that refers to it is dropped."""

    def __init__(self, block: _Block, free_list: deque[_Block]) -> None:
        self.block = block
        self.upload_source: Pixels | None = None  # must outlive an asynchronous copy
        self._free_list = free_list

    def __del__(self) -> None:
        self._free_list.append(self.block)


class GpuMemory:
    """Thread-safe. It has one stream, and stays open until it and all of its arrays are dropped."""

    def __init__(self) -> None:
        self.cuda = open_cuda()
        self._free_lists: dict[_BlockType, deque[_Block]] = {}
        self._allocations: dict[int, ExitStack] = {}  # by address
        self._frame_bytes = 0
        self._frame_bytes_lock = threading.RLock()  # a finalizer can run in a thread that holds it
        self._finalizer = weakref.finalize(self, _close, self.cuda, self._allocations)
        self._finalizer.atexit = False  # type: ignore[misc]

    def allocate(self, shape: tuple[int, ...]) -> DeviceArray:
        lease = self._acquire_block(math.prod(shape), is_mapped=False)
        return DeviceArray(self, ArrayLayout(lease.block.address, shape, compute_contiguous_strides(shape)), lease)

    def allocate_mapped(self, shape: tuple[int, ...]) -> tuple[DeviceArray, Pixels]:
        """Return the GPU's and the CPU's view of one buffer. Only for an integrated GPU."""
        byte_count = math.prod(shape)
        lease = self._acquire_block(byte_count, is_mapped=True)
        assert lease.block.host is not None
        layout = ArrayLayout(lease.block.address, shape, compute_contiguous_strides(shape))
        return DeviceArray(self, layout, lease), lease.block.host[:byte_count].reshape(shape)

    def upload(self, host: Pixels) -> DeviceArray:
        """Enqueue the copy on the stream. `host` is contiguous apart from padding at the end of its rows."""
        if self.cuda.is_integrated:
            array, mapped = self.allocate_mapped(host.shape)
            np.copyto(mapped, host)
            return array
        byte_count = ArrayLayout(0, host.shape, host.strides).byte_range.length
        lease = self._acquire_block(byte_count, is_mapped=False)
        lease.upload_source = np.lib.stride_tricks.as_strided(host, (byte_count,), (1,))
        with self.cuda.activate():
            self.cuda.upload(lease.block.address, lease.upload_source)
        return DeviceArray(self, ArrayLayout(lease.block.address, host.shape, host.strides), lease)

    def download(self, array: DeviceArray) -> Pixels:
        """Wait for the stream, and return a contiguous copy."""
        address, shape, strides = array.layout
        start, byte_count = array.layout.byte_range
        host = np.empty(byte_count, np.uint8)
        with self.cuda.activate():
            self.cuda.download(host, start)
            self.cuda.synchronize()
        return np.ascontiguousarray(np.ndarray(shape, np.uint8, host, address - start, strides))

    def copy(self, array: DeviceArray) -> DeviceArray:
        """Return a copy with the same strides, once it is complete."""
        start, byte_count = array.layout.byte_range
        copy = self.allocate((byte_count,))
        with self.cuda.activate():
            self.cuda.copy(copy.layout.address, start, byte_count)
            self.cuda.synchronize()
        return copy.create_view(array.shape, array.layout.strides, array.layout.address - start)

    def synchronize(self, stream: int | None = None) -> None:
        """Wait for `stream`, or for this pool's stream if it is None."""
        with self.cuda.activate():
            self.cuda.synchronize(stream)

    def has_frame_budget(self, byte_count: int) -> bool:
        """If False, keep the frame in host memory, so that a caller who collects results cannot exhaust the GPU."""
        return self._frame_bytes + byte_count <= FRAME_BUDGET_FRACTION * self.cuda.total_memory

    def register_frame(self, array: DeviceArray) -> DeviceArray:
        """Count `array` against the frame budget for as long as it is alive, and return it."""
        byte_count = array.layout.byte_range.length
        self._add_frame_bytes(byte_count)
        weakref.finalize(array, self._add_frame_bytes, -byte_count)
        return array

    def mark_exported(self, owner: object) -> None:
        if isinstance(owner, _Lease):
            owner.block.is_exported = True

    def _add_frame_bytes(self, byte_count: int) -> None:
        with self._frame_bytes_lock:
            self._frame_bytes += byte_count

    def _acquire_block(self, byte_count: int, is_mapped: bool) -> _Lease:
        block_type = _BlockType(BLOCK_ALIGNMENT * math.ceil(byte_count / BLOCK_ALIGNMENT), is_mapped)
        free_list = self._free_lists.setdefault(block_type, deque())
        try:
            block = free_list.pop()
        except IndexError:
            block = self._allocate_block(block_type)
        if block.is_exported:  # PyTorch and CuPy drop an array while their kernels on it are still queued
            self.synchronize(LEGACY_STREAM)
            block.is_exported = False
        return _Lease(block, free_list)

    def _allocate_block(self, block_type: _BlockType) -> _Block:
        exit_stack = ExitStack()
        with self.cuda.activate():
            self._trim_free_lists()
            if block_type.is_mapped:
                pinned = self.cuda.allocate_pinned(block_type.byte_count, exit_stack)
                assert pinned.gpu_address
                block = _Block(pinned.gpu_address, pinned.host)
            else:
                block = _Block(self.cuda.allocate(block_type.byte_count, exit_stack), None)
        self._allocations[block.address] = exit_stack
        return block

    def _trim_free_lists(self) -> None:
        free_lists = self._free_lists.copy()
        if sum(block_type.byte_count * len(blocks) for block_type, blocks in free_lists.items()) <= MAX_FREE_BYTES:
            return
        self.cuda.synchronize()
        for blocks in free_lists.values():
            with contextlib.suppress(IndexError):
                while True:
                    self._allocations.pop(blocks.pop().address).close()


def _close(cuda: Cuda, allocations: dict[int, ExitStack]) -> None:
    with cuda.activate():
        cuda.synchronize()
        for exit_stack in allocations.values():
            exit_stack.close()
    cuda.close()
