"""The exception hierarchy. Each message names the cause and the remedy."""

import re


class SaliencyError(Exception):
    """An error that the user can correct. Commands print it without a traceback."""


class InputError(SaliencyError, ValueError):
    """A file, stream, array or option is invalid."""


class ClosedPipeError(InputError):
    """The reader of an output closed it, as `head` does. The command then exits successfully."""


class BackendError(SaliencyError, RuntimeError):
    """A runtime, driver or engine failed on this machine."""


class AccuracyError(SaliencyError):
    """The mask error of a converted model exceeds its tolerance."""


class MissingLibraryError(BackendError, ImportError):
    """A library is not installed, or fails to load."""


class OutOfMemoryError(BackendError):
    """An allocation failed. The model is not at fault, so a retry may succeed."""


class StaleArtifactError(BackendError):
    """An engine or compiled model is corrupt, or is for another runtime or processor. A rebuild fixes it."""


def classify_runtime_error(reason: str, default_type: type[BackendError], remedy: str = "") -> BackendError:
    """Return the error for a runtime's message `reason`, which is the only indication of a failed allocation."""
    if re.search(r"out.?of.?memory|bad_alloc|(failed to|cannot|could not) allocate", reason, re.IGNORECASE):
        return OutOfMemoryError(f"{reason} Free some memory, or use a smaller batch size.")
    return default_type(f"{reason} {remedy}".strip())
