"""The interface of a runtime that takes an ONNX file with a configuration file."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from edge.core.overwrite import OverwritePolicy, write_atomically
from edge.core.types import Size
from edge.model.interface import Interface, Layout


@dataclass(frozen=True)
class ExportedModel:
    """A validated FP32 ONNX file."""

    name: str
    onnx: bytes
    interface: Interface
    input_size: Size
    max_batch_size: int  # 1 unless the batch is dynamic
    fits_fp16: bool  # the runtime may compute every layer in FP16

    @property
    def identifier(self) -> str:
        """`name`, in characters that need no escaping in a path, a URL or a configuration file."""
        return re.sub(r"^[.-]|[^\w.-]", "_", self.name, flags=re.ASCII)


@dataclass(frozen=True)
class Deployment:
    onnx_path: Path
    config_path: Path
    config: str

    def write_config(self) -> None:
        """An existing file with other content is renamed, because the user may have edited it."""
        data = self.config.encode()
        if not (self.config_path.is_file() and self.config_path.read_bytes() == data):
            write_atomically(self.config_path, data, OverwritePolicy(keep_backup=True))


class Runtime(ABC):
    title: str
    layouts: tuple[Layout, ...]  # the first is the default
    default_max_batch_size: int

    @abstractmethod
    def create_deployment(self, model: ExportedModel, directory: Path) -> Deployment:
        """Return the paths under `directory`, and the configuration. Nothing is written."""
