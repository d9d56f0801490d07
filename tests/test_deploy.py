"""The files in deploy/ agree with the package. `.ci/run` lints their syntax."""

import configparser
import re
import shlex
import socket

import cv2
import pytest

from tests.support.media import FakeVideoCapture
from tests.support.system import REPOSITORY_ROOT

DEPLOY_DIRECTORY = REPOSITORY_ROOT / "deploy"


@pytest.fixture(scope="module")
def setup_config():
    config = configparser.ConfigParser()
    config.read(REPOSITORY_ROOT / "setup.cfg")
    return config


def test_unit_command_streams_the_camera(invoke_run, monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", FakeVideoCapture)
    unit = (DEPLOY_DIRECTORY / "edge-saliency.service").read_text()
    arguments = re.search(r"^ExecStart=/usr/bin/env edge-saliency run (.*):5000$", unit, re.M)[1]
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        receiver.settimeout(10)
        argv = shlex.split(f"{arguments}:{receiver.getsockname()[1]} --status-port 0 --frames 12")
        assert invoke_run(*argv)[0] == 0
        assert receiver.recv(65536)


@pytest.mark.parametrize("name", ["Dockerfile", "Dockerfile.jetpack6"])
class TestDockerfile:
    def test_every_package_is_copied(self, name, setup_config):
        package_names = re.findall(r"\w+", setup_config["options.packages.find"]["include"])
        copied_names = re.findall(r"^COPY (\w+) \1$", (DEPLOY_DIRECTORY / name).read_text(), re.M)
        assert sorted(copied_names) == sorted(package_names)

    def test_extras_exist(self, name, setup_config):
        extras = re.search(r"^ARG EXTRAS=(.*)", (DEPLOY_DIRECTORY / name).read_text(), re.M)[1].split(",")
        assert set(extras) <= set(setup_config["options.extras_require"])


def test_desktop_image_has_the_python_version_of_the_project():
    image_versions = re.findall(r"^FROM python:([\d.]+)", (DEPLOY_DIRECTORY / "Dockerfile").read_text(), re.M)
    assert set(image_versions) == {(REPOSITORY_ROOT / ".python-version").read_text().strip()}
