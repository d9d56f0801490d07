"""The three files that `build` writes, and which existing files it may replace."""

from dataclasses import dataclass
from pathlib import Path

from edge.backends.base import OnnxGraph
from edge.compiler.precision_conversion import make_portable
from edge.compiler.record import Artifact, get_record_path, load_record
from edge.core.errors import InputError, StaleArtifactError
from edge.core.overwrite import OverwritePolicy, write_atomically
from edge.graph import metadata
from edge.graph.load import read_onnx


@dataclass(frozen=True)
class BuildOutputs:
    """The user names the engine. The other two paths are derived from it, so they can hold unrelated files."""

    engine_path: Path
    policy: OverwritePolicy
    typed_source_path: Path | None  # the model's file, if it already has the engine's precision

    @property
    def onnx_path(self) -> Path:
        return self.engine_path.with_suffix(".onnx")

    @property
    def record_path(self) -> Path:
        return get_record_path(self.engine_path)

    @property
    def _needs_onnx_file(self) -> bool:
        source_path = self.typed_source_path
        return not (source_path and self.onnx_path.exists() and self.onnx_path.samefile(source_path))

    def require_replaceable(self) -> None:
        """Raise InputError if an output is an input, or if a derived path holds a file that no earlier build wrote."""
        derived_paths = [self.record_path, self.onnx_path] if self._needs_onnx_file else [self.record_path]
        self.policy.check(self.engine_path, *derived_paths)
        for path in derived_paths:
            if path.exists() and not self._is_from_earlier_build(path):
                raise InputError(
                    f"{path} would be overwritten, and no earlier build of {self.engine_path} wrote it. "
                    "Move it, or choose another name with -o."
                )

    def write_files(self, artifact: Artifact, graph: OnnxGraph) -> None:
        if self._needs_onnx_file:
            write_atomically(self.onnx_path, make_portable(graph).onnx, self.policy)
        artifact.save(self.engine_path, self.policy)

    def _is_from_earlier_build(self, path: Path) -> bool:
        try:
            record = load_record(self.record_path)
            if path == self.record_path:
                return True
            model = read_onnx(path)
            # Only a build writes the precision entry: an export or an import of the same weights has none.
            has_same_precision = metadata.read_precision_entry(model) is record.precision
            return has_same_precision and metadata.read_model_spec(model) == record.spec
        except (InputError, StaleArtifactError, OSError):
            return False
