"""Reads the format that torch.save wrote before PyTorch 1.6, without running any code from the file.

The file holds five pickles (magic number, protocol version, system information, the object and its storage keys) and
then, for each key, the storage's element count as an int64 and its elements.
"""

import collections
import os
import pickle
from collections.abc import Sequence
from typing import Any, BinaryIO

import torch
from torch import Tensor

_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
_ELEMENT_COUNT_BYTES = 8
_STORAGE_DTYPES = {
    "DoubleStorage": torch.float64,
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ShortStorage": torch.int16,
    "CharStorage": torch.int8,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}
_CONTAINER_TYPES = {"OrderedDict": collections.OrderedDict, "Counter": collections.Counter}


def load_legacy_checkpoint(file: BinaryIO) -> object:
    """Return the saved object, with its tensors on the CPU."""
    storages = _Storages(os.fstat(file.fileno()).st_size)

    def load_pickle() -> Any:
        return _TensorUnpickler(file, storages).load()

    if load_pickle() != _MAGIC_NUMBER:
        raise ValueError("The file does not start with PyTorch's magic number.")
    load_pickle()  # the protocol version
    load_pickle()  # the system information; elements are little-endian regardless of it
    saved_object = load_pickle()
    storages.read_elements(file, keys=load_pickle())
    return saved_object


class _Storages:
    """Flat tensors that are allocated during unpickling and filled afterwards."""

    def __init__(self, file_size: int) -> None:
        self._remaining_bytes = file_size
        self._by_key: dict[str, Tensor] = {}

    def get_or_allocate(self, key: str, dtype: torch.dtype, element_count: int) -> Tensor:
        if key not in self._by_key:
            self._remaining_bytes -= element_count * dtype.itemsize
            if self._remaining_bytes < 0:
                raise EOFError(f"Storage {key} has element_count={element_count}, which exceeds the file size.")
            self._by_key[key] = torch.empty(element_count, dtype=dtype)
        return self._by_key[key]

    def read_elements(self, file: BinaryIO, keys: Sequence[str]) -> None:
        if sorted(keys) != sorted(self._by_key):
            raise ValueError("The stored keys do not match the storages that the tensors refer to.")
        for key in keys:
            storage = self._by_key[key]
            element_count = int.from_bytes(file.read(_ELEMENT_COUNT_BYTES), "little")
            byte_count = file.readinto(storage.view(torch.uint8).numpy())  # type: ignore[attr-defined]
            if element_count != storage.numel() or byte_count != storage.nbytes:
                raise EOFError(f"Storage {key} is truncated.")


class _TensorUnpickler(pickle.Unpickler):
    def __init__(self, file: BinaryIO, storages: _Storages) -> None:
        super().__init__(file, encoding="utf-8")  # for the str objects of Python 2
        self._storages = storages

    def find_class(self, module: str, name: str) -> object:
        """Bound methods are returned because a pickle cannot set their attributes."""
        if module in ("torch", "torch.cuda") and name in _STORAGE_DTYPES:
            return _STORAGE_DTYPES[name]
        if module == "torch._utils" and name in ("_rebuild_tensor", "_rebuild_tensor_v2"):
            return self._rebuild_tensor
        if module == "torch._utils" and name == "_rebuild_parameter":
            return self._rebuild_parameter
        if module == "collections" and name in _CONTAINER_TYPES:
            return _CONTAINER_TYPES[name]
        raise pickle.UnpicklingError(f"{module}.{name} is not allowed in a checkpoint.")

    def persistent_load(self, persistent_id: Any) -> Tensor:
        _, dtype, key, _, element_count, view = persistent_id
        storage = self._storages.get_or_allocate(key, dtype, element_count)
        if view is None:
            return storage
        _, offset, length = view
        return storage.narrow(0, offset, length)

    def _rebuild_tensor(
        self, storage: Tensor, offset: int, shape: Sequence[int], strides: Sequence[int], *autograd_state: object
    ) -> Tensor:
        return torch.as_strided(storage, shape, strides, storage.storage_offset() + offset)

    def _rebuild_parameter(self, tensor: Tensor, *autograd_state: object) -> Tensor:
        return tensor
