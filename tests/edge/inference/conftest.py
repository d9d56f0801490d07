import pytest

from edge.backends.session import Session


@pytest.fixture
def batch_sizes(monkeypatch):
    """The frame count of each inference call."""
    sizes = []
    infer = Session.infer
    monkeypatch.setattr(Session, "infer", lambda self, frames: sizes.append(len(frames)) or infer(self, frames))
    return sizes
