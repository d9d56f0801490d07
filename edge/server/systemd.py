"""Readiness and watchdog messages for a systemd service with Type=notify, as sd_notify(3) specifies them."""

import contextlib
import math
import os
import socket
import time

_MESSAGES_PER_WATCHDOG_TIMEOUT = 4


class SystemdNotifier:
    """Does nothing unless systemd has set NOTIFY_SOCKET."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = f"\0{address[1:]}" if address.startswith("@") else address  # @ is the abstract namespace
        watchdog_timeout_seconds = int(os.environ.get("WATCHDOG_USEC") or 0) / 1e6 or math.inf
        self._watchdog_interval_seconds = watchdog_timeout_seconds / _MESSAGES_PER_WATCHDOG_TIMEOUT
        self._next_watchdog_time = 0.0 if math.isfinite(watchdog_timeout_seconds) else math.inf

    def notify_ready(self) -> None:
        self._send_message(b"READY=1")

    def notify_stopping(self) -> None:
        self._send_message(b"STOPPING=1")

    def notify_watchdog(self) -> None:
        """Reset the watchdog's timer. The messages are rate-limited, so it can be called for every frame."""
        now = time.monotonic()
        if now >= self._next_watchdog_time:
            self._next_watchdog_time = now + self._watchdog_interval_seconds
            self._send_message(b"WATCHDOG=1")

    def _send_message(self, message: bytes) -> None:
        """An error is ignored, as sd_notify(3) recommends: systemd's own timeouts report a missing message."""
        if self._address:
            with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.sendto(message, socket.MSG_DONTWAIT, self._address)
