"""Associates regions with tracks across frames, and selects the target."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from edge.core.types import Floats
from edge.postprocess.regions import Region
from edge.postprocess.track import MAX_MERGE_SECONDS, MIN_SIMILARITY, Track, contains_box, get_corners

CONFIRMATION_FRAME_COUNT = 3  # a track is confirmed, and gets an id, after this many frames
MAX_FRAGMENT_SECONDS = 1.0  # how long a small region inside a track is treated as a fragment of it
FRAGMENT_MARGIN_FRACTION = 0.25  # of a track's sides: how far outside its box a fragment may be
TARGET_TIMEOUT_SECONDS = 0.5  # how long the target may be undetected or outweighed before it is replaced
TARGET_SWITCH_RATIO = 1.75  # of area x score, at which another region outweighs the target
MAX_TRACK_COUNT = 64  # only a frame's largest regions are tracked


@dataclass(frozen=True)
class TrackingResult:
    regions: list[Region]
    target: Region | None


class Tracker:
    """Holds one source's state. It must receive every frame's regions, largest first, in frame order."""

    def __init__(self) -> None:
        self._tracks: list[Track] = []
        self._ids = itertools.count(1)
        self._target: Track | None = None
        self._target_time = 0.0  # when the target was last detected and not outweighed
        self._now = -math.inf
        self._frame_interval = 0.0

    def update(self, regions: list[Region], timestamp: float) -> TrackingResult:
        now = self._advance_clock(timestamp)
        tracked_regions = regions[:MAX_TRACK_COUNT]
        boxes = [get_corners(region) for region in tracked_regions]
        matches = self._match_tracks(boxes, now)
        merged_indices = self._resolve_merges(boxes, matches, now)
        regions_by_track: dict[Track, Region] = {}
        for index, region in enumerate(tracked_regions):
            track = matches.get(index)
            if track is None:
                track = Track(boxes[index], np.array(region.centroid), now, update_time=now, detection_time=now)
                self._tracks.append(track)
            elif index not in merged_indices and not _is_track_fragment(track, boxes[index], now):
                track.update_state(region, now)
            track.detection_time = now
            if track.id is None and self._can_confirm(track, now):
                track.id = next(self._ids)
            velocity = tuple(track.velocity.round(1).tolist())
            age = round(now - track.start_time, 3)
            regions_by_track[track] = replace(region, id=track.id, velocity=velocity, age=age)
        self._tracks = [track for track in self._tracks if track.is_active(now)]
        target = self._select_target(regions_by_track, now)
        return TrackingResult([*regions_by_track.values(), *regions[MAX_TRACK_COUNT:]], target)

    def end_tracks(self) -> None:
        """Forget every track and the target. Their ids are not reused."""
        self._tracks = []
        self._target = None

    def mark_clock_discontinuity(self) -> None:
        """The time until the next frame is unknown. The tracks keep their ids and velocities across it."""
        for track in self._tracks:
            track.is_clock_continuous = False

    def _can_confirm(self, candidate: Track, now: float) -> bool:
        """Confirmation is delayed while the candidate may be a fragment of a confirmed track."""
        if candidate.frame_count < CONFIRMATION_FRAME_COUNT:
            return False
        return now - candidate.start_time >= MAX_FRAGMENT_SECONDS or not any(
            track.id is not None and track.contains_fragment(candidate.box, now, FRAGMENT_MARGIN_FRACTION)
            for track in self._tracks
        )

    def _advance_clock(self, timestamp: float) -> float:
        """Return a strictly increasing time. After a gap in the frames, remove the tracks that timed out during it."""
        now = max(timestamp, self._now + 1e-3)
        interval = now - self._now
        if interval > 3 * self._frame_interval > 0:
            self._tracks = [track for track in self._tracks if track.is_active(now)]
        self._frame_interval = interval if math.isfinite(interval) else 0.0
        self._now = now
        return now

    def _match_tracks(self, boxes: list[Floats], now: float) -> dict[int, Track]:
        """Return the tracks by region index, matched greedily by similarity. Confirmed tracks have priority."""
        pairs = [
            (track.compute_similarity(box, now), track, index)
            for track in self._tracks
            for index, box in enumerate(boxes)
        ]
        matches: dict[int, Track] = {}
        for similarity, track, index in sorted(pairs, key=lambda pair: (pair[1].id is None, -pair[0])):
            if similarity >= MIN_SIMILARITY and index not in matches and track not in matches.values():
                matches[index] = track
        return matches

    def _resolve_merges(self, boxes: list[Floats], matches: dict[int, Track], now: float) -> set[int]:
        """Return the indices of regions that contain several tracks, which are extrapolated until they separate."""
        merged_indices = set()
        for track in self._tracks:
            if track.id is None or track in matches.values() or now - track.update_time > MAX_MERGE_SECONDS:
                continue
            predicted = track.predict_box(now)
            for index, matched_track in matches.items():
                if matched_track.id is not None and contains_box(boxes[index], predicted):
                    merged_indices.add(index)
                    track.detection_time = now
                    if track is self._target:
                        matches[index] = track
                    break
        return merged_indices

    def _select_target(self, regions: dict[Track, Region], now: float) -> Region | None:
        weights = {track: region.area * region.score for track, region in regions.items() if track.id is not None}
        best = max(weights, key=weights.__getitem__, default=None)
        if best and self._target in weights and weights[best] < TARGET_SWITCH_RATIO * weights[self._target]:
            self._target_time = now
        elif best and (self._target is None or now - self._target_time > TARGET_TIMEOUT_SECONDS):
            self._target = best
            self._target_time = now
        return regions.get(self._target) if self._target else None


def _is_track_fragment(track: Track, box: Floats, now: float) -> bool:
    return track.id is not None and now - track.update_time < MAX_FRAGMENT_SECONDS and track.contains_fragment(box, now)
