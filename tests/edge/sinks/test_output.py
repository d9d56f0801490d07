from pathlib import Path

import pytest

from edge import InputError, View, open_sink, sinks
from edge.sinks import Sink, parse_output
from edge.sinks.directory import DirectoryOutput
from edge.sinks.gstreamer import GStreamerOutput
from edge.sinks.image import ImageOutput
from edge.sinks.jsonl import JsonLinesOutput
from edge.sinks.output import FileOutput, UnknownOutput
from edge.sinks.video_outputs import NetworkOutput, PipeOutput, VideoFileOutput
from tests.support.media import make_live_result


@pytest.mark.parametrize(
    ("target", "expected_type"),
    [
        ("appsrc ! rtspclientsink location=rtsp://server/a.mp4", GStreamerOutput),
        ("rtsp://server/a.mp4", NetworkOutput),
        ("-", PipeOutput),
        ("/dev/stdout", PipeOutput),
        ("/dev/null", PipeOutput),
        ("out", DirectoryOutput),
        ("out.png/", DirectoryOutput),
        ("OUT.MP4", VideoFileOutput),
        (Path("out.jpg"), ImageOutput),
        ("out.ndjson", JsonLinesOutput),
        ("out.xyz", UnknownOutput),
    ],
)
def test_target_is_parsed_into_its_type(target, expected_type):
    assert type(parse_output(target)) is expected_type


def test_existing_directory_is_a_directory_despite_its_suffix():
    Path("out.png").mkdir()
    assert parse_output("out.png").is_directory


@pytest.mark.parametrize(
    ("target", "expected"),
    [("out/", True), ("a.png", True), ("a.webm", True), ("a.jpg", False), ("a.mp4", False), ("-", False)],
)
def test_alpha_is_kept_only_where_the_format_supports_it(target, expected):
    assert parse_output(target).select_view(View("cutout")).renderer.has_alpha is expected


@pytest.mark.parametrize(
    ("target", "expected_targets"),
    [("out.mkv", ["out-0.mkv", "out-1.mkv"]), ("out/", ["out/0-a.mp4", "out/1-b.mp4"]), ("-", ["-"])],
)
def test_output_is_split_by_source(target, expected_targets):
    assert parse_output(target).split(["a", "b"]) == list(map(parse_output, expected_targets))


@pytest.mark.parametrize(
    ("target", "expected_message"),
    [
        ("out.xyz", r"out\.xyz: its format is unknown.*\.mp4, .*\.png"),
        ("srt://", "Use an rtsp:// or rtp:// URL"),
        ("/dev/fd/987", "descriptor 987 is not open"),
        ("videoconvert ! fakesink", "must begin with appsrc"),
    ],
)
def test_unsupported_target_is_rejected_when_opened(target, expected_message):
    with pytest.raises(InputError, match=expected_message):
        open_sink(target)


def test_registered_output_type_receives_the_results(monkeypatch):
    written_indices = []

    class IndexSink(Sink):
        def write(self, result):
            written_indices.append(result.index)

        def close(self):
            pass

    class IndexOutput(FileOutput):
        suffixes = (".index",)

        def create_sink(self, view):
            return IndexSink()

    monkeypatch.setattr(sinks, "OUTPUT_TYPES", [*sinks.OUTPUT_TYPES, IndexOutput])
    with open_sink("out.index") as sink:
        sink.write(make_live_result(7))
    assert written_indices == [7]
