import os

import pytest

from edge import BackendError
from edge.cli.runner import run_with_exit_status
from edge.core.subprocess_runner import run_in_subprocess


def test_crash_raises_backend_error():
    with pytest.raises(BackendError, match="status 3"):
        run_in_subprocess(os._exit, 3)


def test_exception_keeps_its_type():
    with pytest.raises(ValueError, match="invalid literal"):
        run_in_subprocess(int, "x")


def test_command_prints_an_exception_without_a_traceback(capsys):
    assert run_with_exit_status(lambda: run_in_subprocess(int, "x")) == 1
    assert capsys.readouterr().err == "error: ValueError: invalid literal for int() with base 10: 'x'\n"


def test_standard_output_is_redirected_to_standard_error(capfd):
    assert run_in_subprocess(os.write, 1, b"noise") == 5
    assert capfd.readouterr() == ("", "noise")
