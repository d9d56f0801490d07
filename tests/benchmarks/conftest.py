import pytest

from edge.core import system_info


@pytest.fixture
def write_system_files(monkeypatch, tmp_path):
    """A function that writes {relative path: text} under a fake file system root."""
    monkeypatch.setattr(system_info, "ROOT", tmp_path)

    def write_files(files):
        for name, text in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    return write_files
