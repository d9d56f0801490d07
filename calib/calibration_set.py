"""Samples a calibration set from a directory, a video or a live source."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from edge.core.errors import InputError
from edge.core.images import resize_to_network_input
from edge.core.types import Pixels, Size
from edge.media.directories import list_input_images
from edge.media.image import to_host
from edge.media.image_reader import read_picture
from edge.sources.base import Source

log = logging.getLogger("edge.calib")

THUMBNAIL_SIZE = Size(16, 16)
MIN_THUMBNAIL_STD = 3.0  # in gray levels; an image below this in every channel is blank
MAX_DUPLICATE_DIFFERENCE = 12  # images are near-duplicates if no thumbnail pixel differs by more gray levels


@dataclass
class CalibrationSet:
    """Yields up to `max_image_count` network inputs. `dropped_counts` counts the skipped images by reason."""

    source: Source
    input_size: Size
    max_image_count: int
    duration_seconds: float  # of a source whose duration is unknown
    dropped_counts: Counter[str] = field(default_factory=Counter)

    def __iter__(self) -> Iterator[Pixels]:
        thumbnails = np.empty((self.max_image_count, *THUMBNAIL_SIZE.shape, 3), np.int16)
        image_count = 0
        for image in self._read_images() if self.source.is_still else self._sample_frames():
            network_input = resize_to_network_input(image, self.input_size)
            thumbnail = cv2.resize(network_input, THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA)
            if thumbnail.std((0, 1)).max() < MIN_THUMBNAIL_STD:
                self.dropped_counts["blank"] += 1
            elif (np.abs(thumbnails[:image_count] - thumbnail).max((1, 2, 3)) <= MAX_DUPLICATE_DIFFERENCE).any():
                self.dropped_counts["near-duplicate"] += 1
            else:
                thumbnails[image_count] = thumbnail
                image_count += 1
                yield network_input
                if image_count == self.max_image_count:
                    return

    def _read_images(self) -> Iterator[Pixels]:
        """Yield images in content-hash order, which samples them uniformly and is independent of file names."""
        paths = filter(Path.is_file, list_input_images(Path(self.source.location)))
        for path in sorted(paths, key=lambda path: hashlib.sha256(path.read_bytes()).digest()):
            try:
                yield read_picture(path)
            except InputError as error:
                log.warning("Skipped: %s", error)
                self.dropped_counts["unreadable"] += 1

    def _sample_frames(self) -> Iterator[Pixels]:
        """Yield one frame from each of `max_image_count` equal intervals of the duration."""
        last_interval_index = -1
        start_time = 0.0
        for frame in self.source.read_frames():
            stream_info = frame.stream_info
            start_time = start_time or frame.arrival_time
            elapsed = frame.arrival_time - start_time if stream_info.is_live else frame.timestamp
            interval_index = int(elapsed / (stream_info.duration or self.duration_seconds) * self.max_image_count)
            if interval_index >= self.max_image_count and stream_info.is_live:
                return
            if interval_index > last_interval_index:
                last_interval_index = interval_index
                yield to_host(frame.image)
