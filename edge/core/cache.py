"""The disk cache of engines and compiled models, keyed by everything that they depend on."""

import contextlib
import hashlib
import logging
import os
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

import platformdirs

from edge.core.errors import InputError, StaleArtifactError
from edge.core.overwrite import ALWAYS_REPLACE, write_atomically

log = logging.getLogger("edge.cache")

T = TypeVar("T")
MAX_CACHE_BYTES = 10**9
MIN_IDLE_SECONDS = 24 * 3600  # models that are in use together never evict each other, whatever their size
_MAX_NAME_LENGTH = 48  # a character takes up to 4 bytes, and a file name is limited to 255 bytes
_DIGEST_SIZE = hashlib.sha256().digest_size
_SOURCE_ROOT = Path(__file__).parents[1]
_COMPILER_PACKAGES = ("core", "model", "graph", "backends", "compiler")  # edge.compiler and all that it imports
_ENTRY_STEM_PATTERN = re.compile(r".*-[0-9a-f]{20}")
# Each entry has a file with one of these suffixes. Other files in the directory are the user's, and are never evicted.
_ENTRY_SUFFIXES = {".json", ".trace", ".timings", ".kernels"}


class _Entry(NamedTuple):
    """The files that share one key."""

    last_use_time: float
    byte_count: int
    paths: list[Path]


def get_cache_directory() -> Path:
    return Path(os.environ.get("EDGE_SALIENCY_CACHE") or platformdirs.user_cache_dir("edge-saliency"))


def get_cache_path(name: str, suffix: str, *key_parts: object) -> Path:
    """Return the path of the entry whose key is `repr(key_parts)`. `name` is only a readable prefix."""
    key = hashlib.sha256(repr(key_parts).encode()).hexdigest()
    return get_cache_directory() / f"{name[:_MAX_NAME_LENGTH]}-{key[:20]}{suffix}"


def compute_source_digest() -> str:
    """Hash the code that builds artifacts. Every model's key includes it, so releases never share entries."""
    digest = hashlib.sha256()
    for package in _COMPILER_PACKAGES:
        for source_path in sorted((_SOURCE_ROOT / package).rglob("*.py")):
            digest.update(source_path.read_bytes())
    return digest.hexdigest()


def load_or_build(path: Path, load: Callable[[], T], build: Callable[[], T]) -> T:
    """Return `load()`, or `build()` if the entry at `path` is missing or stale. Concurrent processes build it once."""
    _record_use(path)
    with contextlib.suppress(StaleArtifactError):
        return load()
    with _lock_entry(path):
        with contextlib.suppress(StaleArtifactError):  # the previous lock holder may have built it
            return load()
        result = build()
    evict_entries(path.parent)
    return result


def evict_entries(directory: Path) -> None:
    """Delete the least recently used entries beyond MAX_CACHE_BYTES, if they have been idle for MIN_IDLE_SECONDS."""
    with contextlib.suppress(OSError):  # the cache is read-only, or another process is evicting the same entries
        byte_count = 0
        for entry in sorted(_list_entries(directory), reverse=True):
            byte_count += entry.byte_count
            if byte_count > MAX_CACHE_BYTES and time.time() - entry.last_use_time > MIN_IDLE_SECONDS:
                for path in entry.paths:
                    path.unlink()


@contextlib.contextmanager
def ignore_cache_write_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        log.warning("Not cached, so the next start will rebuild it. %s Set EDGE_SALIENCY_CACHE to move it.", error)


def save_bytes(path: Path, data: bytes) -> None:
    """Write an entry that has no build record, prefixed with its checksum."""
    with ignore_cache_write_errors():
        write_atomically(path, hashlib.sha256(data).digest() + data, ALWAYS_REPLACE)


def load_bytes(path: Path) -> bytes:
    _record_use(path)
    try:
        content = path.read_bytes()
    except OSError as error:
        raise StaleArtifactError(f"Cannot read {path}: {error.strerror}.") from error
    data = content[_DIGEST_SIZE:]
    if hashlib.sha256(data).digest() != content[:_DIGEST_SIZE]:
        raise StaleArtifactError(f"{path} does not match its checksum.")
    return data


def _record_use(path: Path) -> None:
    """Update the modification time, because file systems often do not maintain the access time."""
    with contextlib.suppress(OSError):  # the entry is missing, or the cache is read-only
        os.utime(path)


def _list_entries(directory: Path) -> Iterator[_Entry]:
    paths_by_stem = defaultdict(list)
    for path in directory.iterdir():
        if _ENTRY_STEM_PATTERN.fullmatch(path.stem):
            paths_by_stem[path.stem].append(path)
    for paths in paths_by_stem.values():
        if any(path.suffix in _ENTRY_SUFFIXES for path in paths):
            statuses = [path.stat() for path in paths]
            last_use_time = max(status.st_mtime for status in statuses)
            yield _Entry(last_use_time, sum(status.st_size for status in statuses), paths)


@contextlib.contextmanager
def _lock_entry(path: Path) -> Iterator[None]:
    import filelock  # it imports asyncio, which a warm start does not need

    with contextlib.ExitStack() as exit_stack:
        with contextlib.suppress(OSError):  # the cache is read-only
            path.parent.mkdir(parents=True, exist_ok=True)
            exit_stack.enter_context(filelock.FileLock(path.with_suffix(".lock")))
        yield
