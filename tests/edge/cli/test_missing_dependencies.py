"""Libraries that are missing, mismatched or crash as they load, as on a new Jetson."""

import configparser
import json
import os
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support.system import REPOSITORY_ROOT, run_python

PATCH_JETSON = "from edge.core import system_info; system_info.get_jetson_release = lambda: '36.4.3'"
MISSING_OPENCV_SOURCE = "raise ModuleNotFoundError(\"No module named 'cv2'\", name='cv2')"
NUMPY_1_OPENCV_SOURCE = (
    "import sys; sys.stderr.write('Traceback (most recent call last):'); "
    "raise ImportError('numpy.core.multiarray failed to import')"
)
ABORT_SOURCE = "import os, resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); os.abort()"
broken_opencv_builds = pytest.mark.parametrize(
    ("opencv_source", "remedy"),
    [(MISSING_OPENCV_SOURCE, "--system-site-packages"), (NUMPY_1_OPENCV_SOURCE, "numpy<2")],
    ids=["missing", "numpy_1"],
)


@pytest.fixture
def install_stub_module(monkeypatch):
    """Shadows an installed module, in the processes that a test starts."""
    Path("stubs").mkdir()
    monkeypatch.setenv("PYTHONPATH", str(Path("stubs").absolute()), prepend=os.pathsep)
    monkeypatch.setenv("EDGE_SALIENCY_CACHE", "cache")
    return lambda name, source: Path("stubs", f"{name}.py").write_text(source)


def run_on_jetson(*argv):
    return run_python("-c", f"{PATCH_JETSON}; from edge.cli import main; raise SystemExit(main())", *argv)


def assert_fails_with_remedy(process, remedy):
    output = process.stdout + process.stderr
    assert process.returncode == 1, output
    assert remedy in output
    assert "Traceback" not in output


@broken_opencv_builds
@pytest.mark.parametrize("command_line", ["run demo", "build", "calibrate demo", "bench"])
def test_command_gives_the_remedy_for_a_broken_opencv(install_stub_module, opencv_source, remedy, command_line):
    install_stub_module("cv2", opencv_source)
    assert_fails_with_remedy(run_on_jetson(*command_line.split()), remedy)


@broken_opencv_builds
def test_doctor_continues_after_a_broken_opencv(install_stub_module, opencv_source, remedy):
    install_stub_module("cv2", opencv_source)
    process = run_on_jetson("doctor")
    assert_fails_with_remedy(process, remedy)
    assert "ok       Cache" in process.stdout


@pytest.mark.parametrize("opencv_source", [MISSING_OPENCV_SOURCE, NUMPY_1_OPENCV_SOURCE], ids=["missing", "numpy_1"])
class TestBrokenOpenCv:
    def test_entry_script_prints_no_traceback(self, install_stub_module, opencv_source):
        install_stub_module("cv2", opencv_source)
        assert_fails_with_remedy(run_python("-m", "edge.run_camera", "demo"), "OpenCV")

    def test_import_raises_missing_library_error(self, install_stub_module, opencv_source):
        install_stub_module("cv2", opencv_source)
        assert "MissingLibraryError: OpenCV does not load" in run_python("-c", "from edge import Saliency").stderr


@pytest.mark.parametrize(("kernel_release", "allows_numpy_2"), [("5.15.148-tegra", False), ("6.8.0-generic", True)])
def test_only_a_jetson_requires_numpy_1(kernel_release, allows_numpy_2):
    setup = configparser.ConfigParser()
    setup.read(REPOSITORY_ROOT / "setup.cfg")
    lines = setup["options"]["install_requires"].splitlines()
    requirements = [Requirement(line) for line in lines if line.startswith("numpy")]
    environment = {"platform_release": kernel_release}
    specifiers = [item.specifier for item in requirements if not item.marker or item.marker.evaluate(environment)]
    assert all("2.1" in specifier for specifier in specifiers) == allows_numpy_2


@pytest.mark.parametrize("command", ["run", "calibrate", "doctor"])
def test_onnxruntime_abort_names_nvpmodel(install_stub_module, tiny_model_path, image_directory, command):
    install_stub_module("onnxruntime", ABORT_SOURCE)
    argv = {
        "run": ["demo", "--headless", "--backend", "onnxruntime"],
        "calibrate": [image_directory, "--model", tiny_model_path, "-o", "ranges.json"],
        "doctor": [],
    }
    assert_fails_with_remedy(run_on_jetson(command, *argv[command]), "nvpmodel")


@pytest.mark.slow
def test_bundled_model_runs_without_onnxruntime(install_stub_module):
    pytest.importorskip("openvino")
    install_stub_module("onnxruntime", ABORT_SOURCE)
    process = run_on_jetson("run", "demo", "--headless", "--frames", "2", "--backend", "cpu")
    assert process.returncode == 0, process.stderr


@pytest.mark.slow
def test_bundled_model_is_validated_without_onnxruntime(install_stub_module):
    pytest.importorskip("openvino")
    pytest.importorskip("tensorrt_rtx")
    install_stub_module("onnxruntime", ABORT_SOURCE)
    process = run_on_jetson("build", "--int8", "--target", "sm86", "-o", "out.engine")
    assert process.returncode == 0, process.stderr
    assert 0 < json.loads(Path("out.json").read_text())["graph_difference"] < 0.01
