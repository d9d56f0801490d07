import importlib.util
import platform

import pytest
from hypothesis import settings

from edge import Saliency, cli
from edge.core import system_info
from tests.support.gpu_fixtures import cuda_provider, gpu, gpu_model, to_gpu, trt  # noqa: F401
from tests.support.http_mock import http_mock  # noqa: F401
from tests.support.images import write_varied_images
from tests.support.models import make_brightness_graph
from tests.support.servers import start_service  # noqa: F401
from tests.support.system import SHARED_DIRECTORY

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
HAS_GPU = system_info.has_nvidia_gpu()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "trt" in item.fixturenames and not item.get_closest_marker("gpu"):
            item.add_marker("fake_gpu")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not HAS_GPU:
        pytest.skip("no NVIDIA GPU")
    if item.get_closest_marker("torch") and not importlib.util.find_spec("torch"):
        pytest.skip("PyTorch is not installed")


@pytest.fixture(scope="session", autouse=True)
def cache_directory(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        directory = tmp_path_factory.mktemp("cache")
        patch.setenv("EDGE_SALIENCY_CACHE", str(directory))
        yield directory


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """Keeps the tests from reading or writing the user's tokens, and from notifying a service manager."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        for name in ("EDGE_SALIENCY_TOKEN", "NOTIFY_SOCKET", "JOURNAL_STREAM"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def shared_directory():
    if not SHARED_DIRECTORY.is_dir():
        pytest.skip(f"{SHARED_DIRECTORY} does not exist")
    return SHARED_DIRECTORY


@pytest.fixture(scope="session")
def tiny_model_path(tmp_path_factory):
    """The path of a model that segments bright pixels, in a fraction of a millisecond."""
    path = tmp_path_factory.mktemp("tiny") / "tiny.onnx"
    path.write_bytes(make_brightness_graph().SerializeToString())
    return path


@pytest.fixture(scope="session")
def brightness_model(tiny_model_path):
    with Saliency(tiny_model_path, "onnxruntime", threads=1) as saliency:
        yield saliency


@pytest.fixture(scope="session")
def ras_model():
    with Saliency("ras", "cpu", "fp32") as saliency:
        yield saliency


@pytest.fixture(scope="session")
def image_directory(tmp_path_factory):
    return write_varied_images(tmp_path_factory.mktemp("images"), 24)


@pytest.fixture
def isolated_training_state(monkeypatch):
    """Keeps training's process-wide settings (malloc options, flushed denormals) from affecting other tests."""
    monkeypatch.setattr(platform, "libc_ver", lambda: ("", ""))
    yield
    importlib.import_module("torch").set_flush_denormal(False)


@pytest.fixture
def invoke_run(tiny_model_path, capfd):
    """A function that calls the run command, preview included, on `tiny_model_path`. It returns (status, output)."""

    def run_command(*argv):
        status = cli.main(["run", *map(str, argv), "--model", str(tiny_model_path), "--backend", "onnxruntime"])
        captured = capfd.readouterr()
        return status, captured.out + captured.err

    return run_command
