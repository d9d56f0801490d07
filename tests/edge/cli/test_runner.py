import logging
import re

from edge import InputError
from edge.cli import runner
from edge.core.logs import enable_timestamps


def test_messages_have_a_time_and_a_level_once_enabled(capsys):
    def run_command():
        log = logging.getLogger("edge.run")
        enable_timestamps(delay_seconds=1e6)
        log.info("Starting.")
        enable_timestamps()
        log.warning("The camera is lost.")
        raise InputError("The disk is full.")

    assert runner.run_with_exit_status(run_command) == 1
    output = re.sub(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}[+-]\d\d:\d\d", "TIME", capsys.readouterr().err)
    assert output.splitlines() == ["Starting.", "TIME WARNING The camera is lost.", "TIME ERROR The disk is full."]


def test_next_command_starts_without_timestamps(capsys):
    runner.run_with_exit_status(enable_timestamps)
    runner.run_with_exit_status(lambda: logging.getLogger("edge").info("Starting."))
    assert capsys.readouterr().err == "Starting.\n"
