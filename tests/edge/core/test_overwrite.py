import os
import re
from pathlib import Path

import pytest

from edge import InputError
from edge.core.overwrite import (
    ALWAYS_REPLACE,
    NEVER_REPLACE,
    IncrementalFile,
    OverwritePolicy,
    remove_partial_files,
    replace_atomically,
    write_atomically,
)


@pytest.fixture
def existing_path():
    path = Path("out.bin")
    path.write_bytes(b"old")
    return path


def write_incrementally(path, data, policy):
    output_file = IncrementalFile(path, policy)
    output_file.path.write_bytes(data)
    output_file.finish(is_complete=True)


all_writers = pytest.mark.parametrize("write_file", [write_atomically, write_incrementally])


@all_writers
def test_always_replace_leaves_only_the_new_file(existing_path, write_file):
    write_file(existing_path, b"new", ALWAYS_REPLACE)
    assert [path.read_bytes() for path in Path().iterdir()] == [b"new"]


@all_writers
@pytest.mark.parametrize("create_link", [os.link, os.symlink])
def test_input_is_protected_under_another_name(existing_path, write_file, create_link):
    create_link(existing_path, "link.bin")
    with pytest.raises(InputError, match=r"out\.bin is an input"):
        write_file(existing_path, b"new", OverwritePolicy([None, "missing.bin", "link.bin"]))
    assert existing_path.read_bytes() == b"old"


@all_writers
def test_file_of_another_program_is_protected(existing_path, write_file):
    with pytest.raises(InputError, match="not made by edge-saliency"):
        write_file(existing_path, b"new", OverwritePolicy(is_owned=lambda path: False))
    assert existing_path.read_bytes() == b"old"


@all_writers
def test_owned_file_is_replaced(existing_path, write_file):
    write_file(existing_path, b"new", OverwritePolicy(is_owned=lambda path: path.read_bytes() == b"old"))
    assert existing_path.read_bytes() == b"new"


@all_writers
def test_backup_is_named_after_the_modification_time(existing_path, write_file):
    write_file(existing_path, b"new", OverwritePolicy(keep_backup=True))
    (backup_path,) = Path().glob("out-*")
    assert re.fullmatch(r"out-\d{8}-\d{6}\.bin", backup_path.name)
    assert (backup_path.read_bytes(), existing_path.read_bytes()) == (b"old", b"new")


@all_writers
@pytest.mark.parametrize("name", ["out.bin", "dangling.bin"])
def test_never_replace_rejects_any_existing_path(existing_path, write_file, name):
    Path("dangling.bin").symlink_to("missing.bin")
    with pytest.raises(InputError, match=f"{name} exists"):
        write_file(Path(name), b"new", NEVER_REPLACE)


def test_failed_atomic_write_leaves_only_the_old_file(existing_path):
    with pytest.raises(RuntimeError), replace_atomically(existing_path, ALWAYS_REPLACE) as partial_path:
        partial_path.write_bytes(b"new")
        raise RuntimeError
    assert [path.read_bytes() for path in Path().iterdir()] == [b"old"]


def test_incomplete_files_are_numbered_beside_the_old_file(existing_path):
    for data in (b"first", b"second"):
        output_file = IncrementalFile(existing_path, ALWAYS_REPLACE)
        output_file.path.write_bytes(data)
        output_file.finish(is_complete=False)
    contents = {path.name: path.read_bytes() for path in Path().iterdir()}
    assert contents == {"out.bin": b"old", "out-incomplete.bin": b"first", "out-incomplete-2.bin": b"second"}


def test_partial_files_of_other_outputs_are_not_removed():
    with replace_atomically(Path("a.bin"), ALWAYS_REPLACE) as active_path:
        active_path.touch()
        with replace_atomically(Path("b.bin"), ALWAYS_REPLACE) as stale_path:
            stale_path.touch()
        Path("b.bin").rename(stale_path)
        remove_partial_files([Path("b.bin")])
        assert list(Path().iterdir()) == [active_path]


def test_partial_file_of_a_running_writer_is_not_removed():
    with replace_atomically(Path("a.bin"), ALWAYS_REPLACE) as partial_path:
        partial_path.write_bytes(b"data")
        remove_partial_files([Path("a.bin")])
    assert Path("a.bin").read_bytes() == b"data"


@pytest.mark.parametrize("is_linked", [False, True])
def test_atomic_write_appends_to_an_inherited_descriptor(existing_path, is_linked):
    with existing_path.open("ab") as log_file:
        path = Path(f"/dev/fd/{log_file.fileno()}")
        Path("link.bin").symlink_to(path)
        write_atomically(Path("link.bin") if is_linked else path, b"new", OverwritePolicy(keep_backup=True))
    assert existing_path.read_bytes() == b"oldnew"


def test_atomic_write_does_not_replace_a_fifo():
    os.mkfifo("fifo")
    with open(os.open("fifo", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(Path("fifo"), b"new", ALWAYS_REPLACE)
        assert reader.read() == b"new"
    assert Path("fifo").is_fifo()


@all_writers
def test_url_is_rejected_without_its_password(write_file):
    with pytest.raises(InputError, match="mqtt://") as error_info:
        write_file(Path("mqtt://user:secret@localhost/topic"), b"new", ALWAYS_REPLACE)
    assert "secret" not in str(error_info.value)
    assert not list(Path().iterdir())
