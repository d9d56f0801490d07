import importlib.metadata
from pathlib import Path

import pytest

from edge.core.errors import MissingLibraryError
from edge.model import checkpoint


def test_missing_exporter_error_names_the_installation_command(monkeypatch):
    monkeypatch.setattr(checkpoint, "run_in_subprocess", lambda function, *arguments: function(*arguments))
    monkeypatch.setattr(importlib.metadata, "entry_points", lambda **selection: [])
    Path("model.pth").write_bytes(b"not a safetensors file")
    with pytest.raises(MissingLibraryError, match=r"no exporter for model\.pth.*pip install"):
        checkpoint.resolve_checkpoint(Path("model.pth"), None)
