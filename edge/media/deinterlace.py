"""Deinterlaces decoded frames with FFmpeg's yadif filter, one output frame for each input frame."""

import itertools
from collections import deque
from collections.abc import Iterator
from typing import Any

import av
import av.filter


def deinterlace_frames(frames: Iterator[Any]) -> Iterator[Any]:
    """Frames before the first interlaced one bypass the filter, and so its latency of one frame."""
    for frame in frames:
        if frame.interlaced_frame:
            for _, group in itertools.groupby(itertools.chain([frame], frames), _get_layout):
                yield from _filter_frames(group)
        else:
            yield frame


def _get_layout(frame: Any) -> dict[str, str]:
    """Return the options of FFmpeg's buffer source, which must stay constant in one graph."""
    return {
        "video_size": f"{frame.width}x{frame.height}",
        "pix_fmt": frame.format.name,
        "colorspace": str(int(frame.colorspace)),
        "range": str(int(frame.color_range)),
    }


def _filter_frames(frames: Iterator[Any]) -> Iterator[Any]:
    graph = None
    unfiltered: deque[Any] = deque()
    for frame in frames:
        graph = graph or _create_graph(frame)
        unfiltered.append(frame)
        graph.push(frame)
        yield from _pull_frames(graph, unfiltered)
    if graph:
        graph.push(None)
        yield from _pull_frames(graph, unfiltered)


def _create_graph(first_frame: Any) -> Any:
    graph = av.filter.Graph()
    source = graph.add("buffer", time_base="1/90000", **_get_layout(first_frame))
    graph.link_nodes(source, graph.add("yadif", "mode=send_frame:deint=interlaced"), graph.add("buffersink"))
    graph.configure()
    return graph


def _pull_frames(graph: Any, unfiltered: deque[Any]) -> Iterator[Any]:
    """Each frame gets its input's timestamps back, because the filter rescales only some of them."""
    while True:
        try:
            filtered = graph.pull()
        except (av.BlockingIOError, av.EOFError):
            return
        original = unfiltered.popleft()
        filtered.pts = original.pts
        filtered.dts = original.dts
        filtered.duration = original.duration
        filtered.time_base = original.time_base
        yield filtered
