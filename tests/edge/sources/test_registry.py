from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge import InputError
from edge.media.frame import Frame, StreamInfo
from edge.sources import registry
from edge.sources.base import Source
from edge.sources.camera import UsbCameraSource
from edge.sources.demo import DemoSource
from edge.sources.files import DirectorySource, VideoFileSource
from edge.sources.gstreamer import CsiCameraSource, PipelineSource
from edge.sources.iterable import IterableSource
from edge.sources.network import NetworkSource
from edge.sources.registry import parse_source
from tests.support.images import make_square_frame


@pytest.mark.parametrize(
    ("argument", "expected_type"),
    [
        (0, UsbCameraSource),
        ("/dev/video2", UsbCameraSource),
        ("csi://1", CsiCameraSource),
        ("videotestsrc ! videoconvert", PipelineSource),
        ("RTSP://camera/live", NetworkSource),
        ("demo", DemoSource),
        (Path(), DirectorySource),
        ([], IterableSource),
    ],
)
def test_argument_selects_source_type(argument, expected_type):
    assert type(parse_source(argument)) is expected_type


@pytest.mark.parametrize("name", ["demo", "0"])
def test_path_object_is_never_a_keyword(name):
    Path(name).touch()
    assert type(parse_source(Path(name))) is VideoFileSource


def test_parsed_source_is_returned_unchanged():
    source = parse_source("demo")
    assert parse_source(source) is source


def test_unknown_argument_error_lists_source_types():
    with pytest.raises(InputError, match=r"'missing\.mp4'.*a camera index.*csi://0"):
        parse_source("missing.mp4")


@given(st.text("abc@/:#?!%&= ", max_size=8))
def test_password_is_redacted(infix):
    for url in (f"rtsp://admin:hunter{infix}secret@camera/live", "http://camera/video?user=a&password=huntersecret"):
        source = parse_source(url)
        assert "camera" in source.name
        assert not any(fragment in f"{source.name} {source!r}" for fragment in ("hunter", "secret"))


def test_registered_source_type_can_be_streamed(brightness_model, monkeypatch):
    class SquareSource(Source):
        type_name = syntax = pattern = "square"

        def read_frames(self, frame_ops=None):
            yield Frame(make_square_frame(), 0.0, StreamInfo(self.name))

    monkeypatch.setattr(registry, "SOURCE_TYPES", (SquareSource, *registry.SOURCE_TYPES))
    (result,) = brightness_model.stream("square")
    assert result.regions
