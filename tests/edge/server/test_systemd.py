from types import SimpleNamespace

from edge.server import systemd
from tests.support.notify_socket import open_notify_socket


def test_watchdog_messages_are_limited_to_four_per_timeout(monkeypatch):
    monkeypatch.setenv("WATCHDOG_USEC", "4000000")
    clock = SimpleNamespace(monotonic=iter([10, 10.5, 10.9, 11, 11.5]).__next__)
    monkeypatch.setattr(systemd, "time", clock)
    with open_notify_socket(monkeypatch) as receive_messages:
        notifier = systemd.SystemdNotifier()
        for _ in range(5):
            notifier.notify_watchdog()
        assert receive_messages() == ["WATCHDOG=1"] * 2


def test_service_without_a_watchdog_only_reports_its_state(monkeypatch):
    monkeypatch.delenv("WATCHDOG_USEC", raising=False)
    with open_notify_socket(monkeypatch) as receive_messages:
        notifier = systemd.SystemdNotifier()
        notifier.notify_ready()
        notifier.notify_watchdog()
        notifier.notify_stopping()
        assert receive_messages() == ["READY=1", "STOPPING=1"]
