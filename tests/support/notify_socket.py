"""A socket in the role of systemd's NOTIFY_SOCKET."""

import contextlib
import socket
import uuid


@contextlib.contextmanager
def open_notify_socket(monkeypatch):
    """Yield a function that returns the messages that have arrived since its previous call."""
    name = f"edge-saliency-test-{uuid.uuid4().hex}"
    monkeypatch.setenv("NOTIFY_SOCKET", f"@{name}")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as receiver:
        receiver.bind(f"\0{name}")
        receiver.setblocking(False)

        def receive_messages():
            messages = []
            with contextlib.suppress(BlockingIOError):
                while True:
                    messages.append(receiver.recv(4096).decode())
            return messages

        yield receive_messages
