"""Opens a TIFF file at one of its pages, without walking the linked list of the pages before it."""

import io
from typing import Literal

from edge.core.types import PathLike

_BIGTIFF_VERSION = 43


class TiffPageFile(io.BufferedReader):
    """Reads as the file at `path`, but its header points to the image file directory at `directory_offset`."""

    def __init__(self, path: PathLike, directory_offset: int) -> None:
        super().__init__(io.FileIO(path))
        signature = super().read(8)
        byte_order: Literal["little", "big"] = "little" if signature.startswith(b"II") else "big"
        offset_size = 8 if int.from_bytes(signature[2:4], byte_order) == _BIGTIFF_VERSION else 4
        # In both variants, the offset is the second half of the header.
        self._header = signature[:offset_size] + directory_offset.to_bytes(offset_size, byte_order)
        self.seek(0)

    def read(self, size: int | None = -1, /) -> bytes:
        position = self.tell()
        data = super().read(size)
        header_part = self._header[position : position + len(data)]
        return header_part + data[len(header_part) :] if header_part else data
