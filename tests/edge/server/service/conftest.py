import pytest

from tests.support.http_service import serve_in_thread, skip_without_serve_extra


@pytest.fixture(scope="package")
def client(brightness_model):
    skip_without_serve_extra()
    with serve_in_thread(brightness_model, max_megapixels=2, max_body_megabytes=5) as client:
        yield client
