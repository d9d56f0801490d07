"""Replaces the HTTP call of `requests` in every Python subprocess, so that requests are recorded and never sent."""

import os
from dataclasses import dataclass
from pathlib import Path

import pytest

SITE_CUSTOMIZE = """
import os, sys
import requests.adapters

def append_line(file_name, line):
    with open(os.path.join(os.path.dirname(__file__), file_name), "a") as file:
        print(line, file=file)

def record_request(adapter, request, **options):
    append_line("urls.txt", request.url)
    raise requests.ConnectionError("intercepted by the test")

requests.adapters.HTTPAdapter.send = record_request
append_line("programs.txt", " ".join(map(os.path.basename, sys.orig_argv[1:4])))
"""


@dataclass(frozen=True)
class HttpMock:
    directory: Path

    def read_urls(self):
        return (self.directory / "urls.txt").read_text().splitlines()

    def read_programs(self):
        """Return the leading arguments of each process in which the mock was installed."""
        return (self.directory / "programs.txt").read_text().split()


@pytest.fixture
def http_mock(tmp_path_factory, monkeypatch):
    pytest.importorskip("requests")
    directory = tmp_path_factory.mktemp("http_mock")
    (directory / "sitecustomize.py").write_text(SITE_CUSTOMIZE)
    (directory / "urls.txt").touch()
    monkeypatch.setenv("PYTHONPATH", str(directory), prepend=os.pathsep)
    return HttpMock(directory)
