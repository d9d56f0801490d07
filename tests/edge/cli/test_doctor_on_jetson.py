from edge import cli
from edge.sources import gstreamer
from tests.support.fake_cameras import simulate_jetson


def test_opencv_without_gstreamer_is_a_problem_on_jetson(monkeypatch, tmp_path, capsys):
    simulate_jetson(monkeypatch, tmp_path)
    monkeypatch.setattr(gstreamer, "has_gstreamer", lambda: False)
    assert cli.main(["doctor"]) == 1
    output = capsys.readouterr().out
    assert "JetPack 6, Jetson Linux 36.4.3" in output
    assert "PROBLEM  OpenCV" in output
