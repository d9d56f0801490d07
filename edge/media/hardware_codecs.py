"""Common to NVDEC and NVENC: the conditions for using them, and the reporting of a fallback to the CPU."""

import contextlib
import logging
import os
import threading
from collections.abc import Callable

import av
import av.logging

from edge.core import system_info
from edge.core.types import Size

log = logging.getLogger("edge.codecs")

MIN_PIXELS = 1280 * 720  # smaller frames are cheap enough on the CPU
CODEC_ERRORS = (av.FFmpegError, ValueError, RuntimeError)
_FIRST_JETSON_RELEASE_WITH_NVCUVID = 38  # JetPack 7; on JetPack 6, only GStreamer reaches the codecs
_reported_messages: set[str] = set()
_lock = threading.Lock()


def should_use_hardware_codec(size: Size) -> bool:
    if os.environ.get("EDGE_SALIENCY_CODECS") == "cpu" or size.width * size.height < MIN_PIXELS:
        return False
    jetson_release = system_info.get_jetson_release()
    return not jetson_release or int(jetson_release.split(".")[0]) >= _FIRST_JETSON_RELEASE_WITH_NVCUVID


def report_fallback(message: str, level: int = logging.WARNING) -> None:
    """Log each message once, even if several sources fail concurrently."""
    with _lock:
        if message not in _reported_messages:
            _reported_messages.add(message)
            log.log(level, "%s", message)


def describe_error(error: Exception) -> str:
    return f"{error.strerror}." if isinstance(error, av.FFmpegError) else str(error)


def diagnose_failure(error: Exception, reproduce: Callable[[], object]) -> str:
    """FFmpeg gives the cause only in its log, which is off by default, so the failure is reproduced with it on."""
    if not isinstance(error, av.FFmpegError):
        return str(error)
    with _lock, av.logging.Capture(local=False) as records:  # also keeps other threads' URLs out of the user's log
        previous_level = av.logging.get_level()
        did_skip_repeated = av.logging.get_skip_repeated()
        av.logging.set_level(av.logging.WARNING)
        av.logging.set_skip_repeated(False)
        try:
            with contextlib.suppress(*CODEC_ERRORS):
                reproduce()
        finally:
            av.logging.set_level(previous_level)
            av.logging.set_skip_repeated(did_skip_repeated)
    messages = dict.fromkeys(message.strip().rstrip(".") for _, _, message in records if "://" not in message)
    return f"{'; '.join(list(messages)[:3])}." if messages else describe_error(error)
