"""Audio and subtitle tracks of the input, in a video output."""

import os
from pathlib import Path

import av
import pytest

from edge import open_sink
from tests.support.media import measure_audio_duration, read_all_frames, read_frame_intervals, write_recording


@pytest.mark.parametrize(
    ("input_name", "video_codec", "audio_codec", "output_name"),
    [
        ("a.ts", "libx264", "aac", "out.mp4"),
        ("a.ts", "libx264", "aac", "out.mkv"),
        ("a.ts", "libx264", "aac", "out.ts"),
        ("a.m3u8", "libx264", "aac", "out.mp4"),
        ("a.wmv", "wmv2", "wmav2", "out.mkv"),
        ("a.avi", "mpeg4", "adpcm_ima_wav", "out.mkv"),
        ("a.vob", "mpeg2video", "pcm_dvd", "out.mkv"),
    ],
)
def test_audio_is_preserved_across_containers(invoke_run, input_name, video_codec, audio_codec, output_name):
    write_recording(input_name, video_codec, audio_tracks=[(audio_codec, "stereo", "eng")])
    assert invoke_run(input_name, "-o", output_name)[0] == 0
    assert len(read_all_frames(output_name)) == 10
    assert measure_audio_duration(output_name) == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("suffix", ["mkv", "mp4", "webm"])
def test_audio_track_properties_are_preserved(invoke_run, suffix):
    write_recording("a.mkv", audio_tracks=[("aac", "stereo", "eng"), ("ac3", "5.1", "deu")])
    invoke_run("a.mkv", "-o", f"out.{suffix}")
    with av.open(f"out.{suffix}") as container:
        properties = [(track.language, track.codec_context.channels) for track in container.streams.audio]
    assert properties == [("eng", 2), ("deu", 6)]


def write_subtitled_video(path, srt_text="1\n00:00:00,200 --> 00:00:00,800\nHello\n\n"):
    Path("a.srt").write_text(srt_text)
    write_recording("plain.mkv")
    with av.open("plain.mkv") as video, av.open("a.srt") as subtitles, av.open(path, "w") as output:
        tracks = [output.add_stream_from_template(source.streams[0], opaque=True) for source in (video, subtitles)]
        for source, track in zip((video, subtitles), tracks, strict=True):
            for packet in filter(lambda packet: packet.size, source.demux()):
                packet.stream = track
                output.mux(packet)
    return path


def test_subtitles_are_copied(invoke_run):
    invoke_run(write_subtitled_video("a.mkv"), "-o", "out.mkv")
    with av.open("out.mkv") as container:
        assert bytes(next(container.demux(subtitles=0))) == b"Hello"


def read_subtitle_cues(path):
    """Return the (text, start, duration) of each cue."""
    with av.open(path) as container:
        stream = container.streams.subtitles[0]
        return [
            (cue.dialogue, float(packet.pts * packet.time_base), float(packet.duration * packet.time_base))
            for packet in container.demux(stream)
            for cue in stream.decode(packet)
            if cue.dialogue
        ]


EXPECTED_CUE = (b"Hello", pytest.approx(0.2, abs=0.01), pytest.approx(0.6, abs=0.01))


@pytest.mark.parametrize("suffixes", [["mp4"], ["mov"], ["webm"], ["mp4", "mkv"], ["webm", "mp4"]])
def test_text_subtitles_are_converted(invoke_run, suffixes):
    path = write_subtitled_video("a.mkv")
    for suffix in suffixes:
        assert invoke_run(path, "-o", f"out.{suffix}")[0] == 0
        path = f"out.{suffix}"
    assert read_subtitle_cues(path) == [EXPECTED_CUE]


@pytest.mark.parametrize("suffix", ["avi", "ts"])
def test_subtitles_that_the_container_cannot_store_are_written_beside_it(invoke_run, suffix):
    write_subtitled_video("a.mkv")
    for _ in range(2):
        assert invoke_run("a.mkv", "-o", f"out.{suffix}")[0] == 0
    assert read_subtitle_cues("out.mks") == [EXPECTED_CUE]


def test_subtitle_file_of_another_program_is_kept(invoke_run):
    expected = Path(write_subtitled_video("a.mkv")).read_bytes()
    Path("out.mks").write_bytes(expected)
    assert invoke_run("a.mkv", "-o", "out.avi")[0] == 1
    assert Path("out.mks").read_bytes() == expected


def test_overlapping_cues_are_merged_in_mp4(invoke_run):
    write_subtitled_video("a.mkv", "1\n00:00:00,100 --> 00:00:00,700\nA\n\n2\n00:00:00,400 --> 00:00:00,900\nB\n\n")
    assert invoke_run("a.mkv", "-o", "out.mp4")[0] == 0
    assert read_subtitle_cues("out.mp4") == [(b"A", 0.1, 0.3), (b"A\nB", 0.4, 0.3), (b"B", 0.7, 0.2)]


def test_copied_cue_does_not_overlap_that_of_the_previous_stream(invoke_run, brightness_model):
    invoke_run(write_subtitled_video("a.mkv"), "-o", "a.mp4")
    with open_sink("out.mp4") as sink:
        for result in [*brightness_model.stream("a.mp4", frames=4), *brightness_model.stream("a.mp4")]:
            sink.write(result)
    assert read_subtitle_cues("out.mp4") == [(b"Hello", 0.2, 0.6), (b"Hello", 0.8, 0.4)]


def test_subtitles_do_not_alter_the_frame_timestamps(invoke_run):
    invoke_run(write_subtitled_video("a.mkv"), "-o", "out.mp4")
    assert read_frame_intervals("out.mp4") == pytest.approx([0.1] * 9)


def test_mp4_with_subtitles_is_not_written_to_a_pipe(invoke_run):
    os.mkfifo("out.mp4")
    status, output = invoke_run(write_subtitled_video("a.mkv"), "-o", "out.mp4")
    assert status == 1
    assert "MP4 cannot have subtitles" in output
