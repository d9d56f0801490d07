"""Results with a known mask, for tests of reframing that need no network."""

from dataclasses import dataclass, field
from fractions import Fraction

import cv2
import numpy as np

from edge.core.types import Size
from edge.frame_ops.cpu import CPU_FRAME_OPS
from edge.media.frame import Frame, StreamInfo
from edge.postprocess.options import DetectionOptions
from edge.postprocess.reframing.options import ReframingOptions
from edge.postprocess.reframing.reframer import Reframer, frame_still_image
from edge.postprocess.regions import assign_region_ids, find_frame_regions
from edge.postprocess.tracker import Tracker

FRAME_SIZE = Size(854, 480)
FRAME_RATE = 30
MASK_SIZE = Size(320, 320)


@dataclass
class FakeResult:
    origin: Frame
    coarse_mask: np.ndarray
    regions: list
    target: object
    detection_options: DetectionOptions = field(default_factory=DetectionOptions)
    shot_boundary: bool = False
    framing: object = None
    refines_edges: bool = False
    frame_ops: object = CPU_FRAME_OPS


def draw_mask(boxes, frame_size):
    mask = np.zeros(MASK_SIZE.shape, np.uint8)
    scale = np.tile(np.divide(MASK_SIZE, frame_size), 2)
    for x, y, width, height in boxes:
        left, top, right, bottom = (scale * (x, y, x + width, y + height)).round().astype(int).tolist()
        cv2.rectangle(mask, (left, top), (right - 1, bottom - 1), 255, cv2.FILLED)
    return mask


def make_blank_image(size):
    return np.broadcast_to(np.uint8(0), (*size.shape, 3))


def make_still_result(boxes, image=None, pixel_aspect=None, roi=None, **options):
    """`boxes` are the subjects, relative to `roi` if there is one. `options` are those of reframing."""
    image = make_blank_image(FRAME_SIZE) if image is None else image
    frame = Frame(image, 0.0, StreamInfo("test", pixel_aspect=pixel_aspect))
    detection_options = DetectionOptions(roi=roi)
    mask = draw_mask(boxes, detection_options.get_window(frame.size).size)
    regions = assign_region_ids(find_frame_regions(mask, frame.size, detection_options))
    result = FakeResult(frame, mask, regions, next(iter(regions), None), detection_options)
    result.framing = frame_still_image(result, ReframingOptions(**options)) if options else None
    return result


def generate_video_results(boxes_by_frame, size=FRAME_SIZE, is_live=False, cut_indices=(), frame_rate=FRAME_RATE):
    stream_info = StreamInfo("test", is_live, Fraction(frame_rate))
    tracker = Tracker()
    options = DetectionOptions()
    for index, boxes in enumerate(boxes_by_frame):
        if index in cut_indices:
            tracker.end_tracks()
        frame = Frame(make_blank_image(size), index / frame_rate, stream_info)
        mask = draw_mask(boxes, size)
        tracking = tracker.update(find_frame_regions(mask, size, options), frame.timestamp)
        yield FakeResult(frame, mask, tracking.regions, tracking.target, options, index in cut_indices)


def plan_crops(boxes_by_frame, crop="9:16", **video_options):
    """Return an array with the crop's x, y, width and height for each frame."""
    reframer = Reframer(ReframingOptions(crop))
    results = generate_video_results(boxes_by_frame, **video_options)
    framed = [pair for result in results for pair in reframer.push(result)] + reframer.flush()
    return np.array([framing.box for _, framing in framed])
