"""The overwrite policy: what happens to an existing file at an output path.

Every writer passes an `OverwritePolicy` to `write_atomically`, `replace_atomically` or `IncrementalFile`.
"""

import errno
import itertools
import logging
import os
import re
import shutil
import tempfile
import time
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from edge.core.errors import ClosedPipeError, InputError
from edge.core.stdout import find_descriptor, reserve_descriptor
from edge.core.types import PathLike

log = logging.getLogger("edge.output")

PARTIAL_SUFFIX = ".partial"
_URL_PATTERN = re.compile(r"([a-zA-Z][a-zA-Z\d+.-]+):/")  # `Path` collapses the two slashes; one letter is a drive


class OverwritePolicy:
    """Decides whether an existing file is replaced, backed up or protected.

    Args:
        inputs: Files that must not be overwritten under any name or link. Entries that are not files are ignored.
        is_owned: If set, an existing file is replaced only if this returns True, meaning that a run can reproduce it.
        keep_backup: Rename an existing file instead of replacing it, for data that cannot be reproduced.
        require_new: Reject any existing path, including a directory or a dangling link.
    """

    def __init__(
        self,
        inputs: Iterable[PathLike | None] = (),
        *,
        is_owned: Callable[[Path], bool] | None = None,
        keep_backup: bool = False,
        require_new: bool = False,
    ) -> None:
        self._input_ids = {_get_file_id(path) for path in inputs if path is not None and os.path.isfile(path)}
        self._is_owned = is_owned
        self._keep_backup = keep_backup
        self._require_new = require_new

    def check(self, *paths: PathLike) -> None:
        """Raise InputError if one of `paths` is protected. Changes no file, so call it before slow work."""
        for path in paths:
            if self._require_new and os.path.lexists(path):
                raise InputError(f"{path} exists. Delete it, or choose another path.")
            if self._input_ids and os.path.isfile(path) and _get_file_id(path) in self._input_ids:
                raise InputError(f"{path} is an input and would be overwritten. Choose another output with -o.")
            if self._is_owned and os.path.isfile(path) and not self._is_owned(Path(path)):
                raise InputError(
                    f"{path} was not made by edge-saliency, or is a recording, so it is not overwritten. "
                    "Move it, or choose another output directory."
                )

    def prepare_file(self, path: Path) -> None:
        """Check `path`, create its directory, and back up an existing file if the policy requires that."""
        reject_url(path)
        self.check(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        if self._keep_backup and (existing_path := _find_existing_file(path)):
            backup_path = _find_unused_path(existing_path, _format_modification_time(existing_path))
            existing_path.rename(backup_path)
            log.info("Renamed the existing %s to %s.", path, backup_path)


ALWAYS_REPLACE = OverwritePolicy()
NEVER_REPLACE = OverwritePolicy(require_new=True)


def reject_url(path: PathLike) -> None:
    """The message names only the scheme, because the rest may contain a password."""
    if match := _URL_PATTERN.match(os.fspath(path)):
        raise InputError(f"Cannot write to a {match[1]}:// URL: this output takes no such scheme. Pass a file path.")


def is_stream(path: Path) -> bool:
    """Return whether `path` is an inherited descriptor, a FIFO or a device, which is written to and never replaced."""
    return find_descriptor(path) is not None or (path.exists() and not (path.is_file() or path.is_dir()))


@contextmanager
def open_output(path: Path) -> Iterator[BinaryIO]:
    """Open `path` for writing. An inherited descriptor keeps its offset and its append mode."""
    descriptor = find_descriptor(path)
    if descriptor is None:
        with path.open("wb") as file:
            yield file
    else:
        # Not sys.stdout: Python needs its lock to exit, and a write to a stalled reader would hold that lock.
        with reserve_descriptor(descriptor) as data_descriptor, open(data_descriptor, "wb", closefd=False) as file:
            yield file


def write_atomically(path: Path, data: bytes | memoryview, policy: OverwritePolicy) -> None:
    with replace_atomically(path, policy) as partial_path:
        partial_path.write_bytes(data)


@contextmanager
def replace_atomically(path: Path, policy: OverwritePolicy) -> Iterator[Path]:
    """Yield a hidden path to write. Readers of `path` see the old file or the complete new one, even after SIGKILL."""
    try:
        policy.prepare_file(path)
        with _write_through_temporary_file(path) if is_stream(path) else _replace_file(path) as partial_path:
            yield partial_path
    except OSError as error:
        raise make_write_error(path, error) from error


@contextmanager
def _replace_file(path: Path) -> Iterator[Path]:
    partial_path = path.with_name(f".{_hash_file_name(path)}.{uuid.uuid4().hex}{PARTIAL_SUFFIX}{path.suffix}")
    try:
        with _lock_file(partial_path):
            yield partial_path
            partial_path.replace(path)
    finally:
        if os.path.exists(partial_path):
            partial_path.unlink()


@contextmanager
def _write_through_temporary_file(path: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as directory:
        partial_path = Path(directory, f"output{path.suffix}")
        yield partial_path
        with partial_path.open("rb") as partial_file, open_output(path) as stream:
            shutil.copyfileobj(partial_file, stream)


class IncrementalFile:
    """An output that is readable while it grows. Write to `path`, then call `finish`.

    If a file remains at `output_path`, `path` is STEM-incomplete beside it, and replaces it only when complete.
    """

    def __init__(self, output_path: Path, policy: OverwritePolicy) -> None:
        policy.prepare_file(output_path)
        self._existing_path = _find_existing_file(output_path)
        self.path = _find_unused_path(self._existing_path, "incomplete") if self._existing_path else output_path

    def finish(self, is_complete: bool) -> None:
        if self._existing_path and is_complete:
            self.path.replace(self._existing_path)
        elif self._existing_path and self.path.exists():
            log.warning("The existing %s is unchanged. The incomplete output is in %s.", self._existing_path, self.path)
        self._existing_path = None


def move_to_backup_directory(paths: Sequence[Path]) -> None:
    """Move `paths`, which are in one directory, to a new subdirectory that is named after the last one's time."""
    if not paths:
        return
    last_path = max(paths)
    backup_directory = _find_unused_path(last_path.parent / "earlier", _format_modification_time(last_path))
    backup_directory.mkdir()
    for path in paths:
        path.rename(backup_directory / path.name)
    log.info("Moved %d existing files in %s to %s.", len(paths), last_path.parent, backup_directory)


def remove_partial_files(output_paths: Sequence[Path]) -> None:
    """Delete the hidden files that killed writers of `output_paths` did not remove. Running writers keep theirs."""
    name_hashes = {(path.parent, _hash_file_name(path)) for path in output_paths}
    for directory in {path.parent for path in output_paths}:
        for partial_path in directory.glob(f".*{PARTIAL_SUFFIX}*"):
            if (directory, partial_path.name.split(".")[1]) in name_hashes:
                with suppress(OSError), _lock_file(partial_path):  # a running writer holds the lock
                    partial_path.unlink()


def make_write_error(path: PathLike, error: OSError) -> InputError:
    if isinstance(error, BrokenPipeError):
        return ClosedPipeError(f"The program that was reading {path} has closed it.")
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    remedy = "Free some disk space or choose another output path." if is_full else "Choose another output path."
    return InputError(f"Cannot write {path}: {error.strerror}. {remedy}")


@contextmanager
def _lock_file(path: Path) -> Iterator[None]:
    """Create `path`, and lock it until the block or the process ends. Raise BlockingIOError if it is locked."""
    if os.name != "posix":  # Windows does not delete a file that its writer has open
        yield
        return
    import fcntl  # filelock truncates the file that it locks

    with path.open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise
        except OSError as error:
            log.debug("The file system of %s does not support locks: %s", path, error)
        yield


def _get_file_id(path: PathLike) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def _hash_file_name(path: Path) -> str:
    return f"{zlib.crc32(os.fsencode(path.name)):08x}"


def _find_existing_file(path: Path) -> Path | None:
    """Return the non-empty regular file that `path` names or links to."""
    if is_stream(path) or not (path.is_file() and path.stat().st_size):
        return None
    return path.resolve() if path.is_symlink() else path


def _format_modification_time(path: Path) -> str:
    return time.strftime("%Y%m%d-%H%M%S", time.localtime(path.stat().st_mtime))


def _find_unused_path(path: Path, label: str) -> Path:
    """Return `path` with the stem STEM-LABEL, or STEM-LABEL-2, STEM-LABEL-3 and so on if that exists."""
    labels = itertools.chain([label], (f"{label}-{number}" for number in itertools.count(2)))
    candidates = (path.with_stem(f"{path.stem}-{numbered_label}") for numbered_label in labels)
    return next(candidate for candidate in candidates if not candidate.exists())
