"""The exit status and error reporting of every command."""

import logging
import os
from collections.abc import Callable

from edge.core.errors import ClosedPipeError, SaliencyError
from edge.core.interrupts import handle_stop_signals
from edge.core.logs import ERROR_PREFIX, log_to_stderr
from edge.core.subprocess_runner import is_subprocess_error

log = logging.getLogger("edge")

EXIT_FAILURE = 1
EXIT_INTERRUPTED = 130


def run_with_exit_status(run_command: Callable[[], int | None]) -> int:
    """Report user errors without a traceback. SIGTERM is handled like Ctrl-C."""
    with log_to_stderr(), handle_stop_signals():
        try:
            return run_command() or 0
        except ClosedPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # otherwise flushing standard output fails at exit
            return 0
        except (SaliencyError, OSError) as error:
            return _report_error(str(error))
        except MemoryError:
            return _report_error("The system ran out of memory. Free some, or use smaller inputs.")
        except KeyboardInterrupt:
            log.warning("Interrupted.")
            return EXIT_INTERRUPTED
        except Exception as error:
            if not is_subprocess_error(error):
                raise
            return _report_error(f"{type(error).__name__}: {error}")


def _report_error(message: str) -> int:
    log.error("%s%s", ERROR_PREFIX, message)
    return EXIT_FAILURE
