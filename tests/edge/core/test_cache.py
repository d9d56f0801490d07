import os
import subprocess
import sys
from pathlib import Path

import pytest

from edge.core import cache
from edge.core.cache import compute_source_digest, get_cache_path, load_bytes, load_or_build, save_bytes

BUILD_SCRIPT = """
import time
from pathlib import Path
from edge.core.cache import load_bytes, load_or_build, save_bytes

path = Path("cache/entry.bin")
def build():
    with open("builds.log", "a") as log: log.write("x")
    time.sleep(1)
    save_bytes(path, b"plan")
    return b"plan"
assert load_or_build(path, lambda: load_bytes(path), build) == b"plan"
"""


def test_concurrent_processes_build_once():
    processes = [subprocess.Popen([sys.executable, "-c", BUILD_SCRIPT]) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert Path("builds.log").read_text() == "x"


def test_unwritable_cache_only_logs_a_warning(caplog):
    Path("file").touch()
    path = Path("file/entry.bin")

    def build():
        save_bytes(path, b"plan")
        return b"plan"

    assert load_or_build(path, lambda: load_bytes(path), build) == b"plan"
    assert "Not cached" in caplog.text


@pytest.mark.parametrize(
    "source_path",
    ["core/images.py", "model/samples/__init__.py", "graph/quantize.py", "backends/openvino.py", "compiler/builder.py"],
)
def test_source_digest_covers_the_code_that_builds(source_path, monkeypatch, tmp_path):
    assert (cache._SOURCE_ROOT / source_path).is_file(), "code that moves to another package may leave the cache key"
    monkeypatch.setattr(cache, "_SOURCE_ROOT", tmp_path)
    original_digest = compute_source_digest()
    Path(source_path).parent.mkdir(parents=True)
    Path(source_path).write_text("CHANGED = True")
    assert compute_source_digest() != original_digest


def use_entry(name, byte_count=400, elapsed_seconds=2 * cache.MIN_IDLE_SECONDS):
    """Load or build an entry of two files, after making all other entries `elapsed_seconds` older."""
    for path in Path("cache").glob("*"):
        os.utime(path, (0, path.stat().st_mtime - elapsed_seconds))
    path = get_cache_path(name, ".engine", name)

    def build():
        save_bytes(path, bytes(byte_count))
        path.with_suffix(".json").touch()

    load_or_build(path, lambda: load_bytes(path), build)


def list_entry_names():
    return {path.name.split("-")[0] for path in Path("cache").iterdir()}


@pytest.fixture
def small_cache(monkeypatch):
    """It has room for two entries."""
    monkeypatch.setenv("EDGE_SALIENCY_CACHE", "cache")
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 1000)


def test_least_recently_used_entry_is_evicted(small_cache):
    for name in ("first", "second", "first", "third"):
        use_entry(name)
    assert list_entry_names() == {"first", "third"}


def test_new_entry_above_the_limit_is_kept(small_cache):
    use_entry("small")
    use_entry("large", 2000)
    assert list_entry_names() == {"large"}


def test_entries_in_use_together_are_kept_above_the_limit(small_cache):
    use_entry("first", 2000)
    use_entry("second", 2000, elapsed_seconds=60)
    assert list_entry_names() == {"first", "second"}


def test_eviction_keeps_files_that_are_not_entries(small_cache):
    Path("cache").mkdir()
    for name in ("notes.json", f"photo-{'a' * 20}.jpg"):
        Path("cache", name).write_bytes(bytes(2000))
    use_entry("large", 2000)
    assert list_entry_names() == {"large", "notes.json", "photo"}
