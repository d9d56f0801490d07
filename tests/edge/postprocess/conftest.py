import pytest

from edge import Saliency


@pytest.fixture(scope="package")
def default_model():
    with Saliency(backend="cpu") as saliency:
        yield saliency
