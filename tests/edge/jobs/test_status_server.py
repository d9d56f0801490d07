import json
import os
import re
import socket
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest
from prometheus_client.parser import text_string_to_metric_families

from edge import Notice
from edge.inference.statistics import Statistics
from edge.jobs.sink_group import JobOutput, SinkGroup
from edge.jobs.status_server import StatusServer
from edge.sources.base import SourceState
from tests.support.http_client import fetch
from tests.support.images import make_square_frame
from tests.support.media import make_result


def read_health(url):
    response = fetch(f"{url}health")
    return response.status, json.loads(response.body)["problems"]


def read_samples(url, metric_name):
    families = text_string_to_metric_families(fetch(f"{url}metrics").body.decode())
    return [sample for family in families for sample in family.samples if sample.name == f"edge_saliency_{metric_name}"]


def read_values(url, metric_name):
    return [sample.value for sample in read_samples(url, metric_name)]


@pytest.fixture
def result():
    return make_result(make_square_frame())


@pytest.fixture
def sources(result, monkeypatch):
    """Two sources that have each delivered one frame."""
    monkeypatch.setattr("edge.inference.statistics.STALL_TIMEOUT_SECONDS", 1e6)
    statistics = [Statistics("door"), Statistics("yard")]
    for source in statistics:
        source.add(result)
    return statistics


@pytest.fixture
def output():
    return JobOutput("out.mp4", SimpleNamespace(failure=None, missed=7), source_index=0)


@pytest.fixture
def server(sources, output):
    with closing(StatusServer("127.0.0.1", 0, "model", sources, [output])) as status_server:
        yield status_server


@pytest.mark.parametrize("state", [SourceState.LOST, SourceState.FAILED])
def test_one_missing_source_is_unhealthy(server, sources, state):
    sources[1].notice = Notice(state, "A reason that is only for the log.")
    assert read_health(server.url) == (503, [f"source 1 (yard): {state.value}"])
    assert read_values(server.url, "source_up") == [1, 0]


def test_ended_file_is_healthy(server, sources):
    sources[1].notice = Notice(SourceState.ENDED)
    assert read_health(server.url) == (200, [])


def test_stalled_source_is_unhealthy(server, sources, monkeypatch):
    monkeypatch.setattr(Statistics, "idle_seconds", 1e7)
    assert read_health(server.url) == (503, ["source 0 (door): stalled", "source 1 (yard): stalled"])


def test_reconnection_restores_health_and_is_counted(server, sources, result):
    sources[1].notice = Notice(SourceState.LOST)
    sources[1].add(result)
    sources[1].add(result)
    assert read_health(server.url) == (200, [])
    assert read_values(server.url, "reconnections_total") == [0, 1]


def test_late_first_connection_is_not_a_reconnection(result):
    source = Statistics("door", notice=Notice(SourceState.LOST))
    source.add(result)
    assert source.reconnection_count == 0


def test_failed_output_is_unhealthy(server, output):
    output.sink.failure = "Connection refused."
    assert read_health(server.url) == (503, ["output out.mp4: failed"])
    assert read_values(server.url, "output_up") == [0]


def test_metrics_count_each_source_and_output(server, sources, result):
    late_result = replace(result, source=1, dropped=3, latency=0.25, reused=True)
    sources[1].add(late_result)
    server.record_latency(late_result)
    assert read_values(server.url, "frames_total") == [1, 2]
    assert read_values(server.url, "dropped_frames_total") == [0, 3]
    assert read_values(server.url, "reused_masks_total") == [0, 1]
    assert read_values(server.url, "latency_seconds_sum") == [0, 0.25]
    assert read_values(server.url, "output_dropped_frames_total") == [7]


@pytest.mark.parametrize(
    ("name", "expected_label"), [('a"} 1\nb\\', 'a"} 1\nb\\'), (os.fsdecode(b"caf\xe9.mp4"), r"caf\udce9.mp4")]
)
def test_source_name_stays_a_label(name, expected_label):
    with closing(StatusServer("127.0.0.1", 0, name, [Statistics(name)], [])) as server:
        (sample,) = read_samples(server.url, "frames_total")
        assert read_health(server.url)[0] == 503
    assert sample.labels == {"source": "0", "name": expected_label}


def test_headless_run_serves_its_status_on_loopback(invoke_run, monkeypatch, caplog):
    write = SinkGroup.write
    observations = []

    def write_and_observe(sinks, result):
        write(sinks, result)
        url = re.search(r"Health at (http://127\.0\.0\.1:\d+/)health", caplog.text)[1]
        observations.append((read_health(url)[0], *read_values(url, "latency_seconds_count")))

    monkeypatch.setattr("edge.inference.statistics.STALL_TIMEOUT_SECONDS", 1e6)
    monkeypatch.setattr(SinkGroup, "write", write_and_observe)
    assert invoke_run("demo", "--frames", 3, "--headless", "--status-port", 0, "-o", "out.mp4")[0] == 0
    assert observations == [(503, 0), (200, 1), (200, 2)]


def test_port_in_use_is_an_error(invoke_run):
    with socket.create_server(("127.0.0.1", 0)) as other_server:
        status, output = invoke_run("demo", "--headless", "--status-port", other_server.getsockname()[1])
    assert status == 1
    assert "Give a free --status-port" in output
