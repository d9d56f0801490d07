"""Converts import failures into errors that name the installation command."""

import contextlib
import io
import sys
from collections.abc import Iterator

from edge.core import system_info
from edge.core.errors import MissingLibraryError


def require_opencv() -> None:
    """Import OpenCV, which is the only required library that pip does not install on a Jetson."""
    if sys.modules.get("cv2"):
        return
    try:
        with contextlib.redirect_stderr(io.StringIO()):  # NumPy prints its own traceback for an ABI mismatch
            import cv2  # noqa: F401
    except ImportError as error:
        raise MissingLibraryError(f"OpenCV does not load ({error}). {_get_opencv_remedy(error)}") from None


def _get_opencv_remedy(error: ImportError) -> str:
    if "numpy" in str(error).lower():
        return 'This OpenCV was built for NumPy 1. Run: pip install "numpy<2"'
    if system_info.get_jetson_release():
        return (
            "On a Jetson it comes with JetPack. Run sudo apt install nvidia-jetpack, and create the environment "
            "again with: python3 -m venv --system-site-packages .venv"
        )
    return "Run: pip install --force-reinstall opencv-python-headless"


@contextlib.contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Raise MissingLibraryError, with the command that installs `extra`, if the block imports a missing module."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingLibraryError(
            f'This needs {error.name}, which is not installed. In the checkout, run: pip install ".[{extra}]"'
        ) from error
