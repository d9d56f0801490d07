"""Subtitle cues, and their merging for a format that shows only one at a time."""

from dataclasses import dataclass

_ASS_TEXT_FIELD = 8  # ReadOrder, Layer, Style, Name, MarginL, MarginR, MarginV, Effect, Text
_ASS_LINE_BREAK = rb"{\r}\N"  # also resets the style


@dataclass(frozen=True)
class Cue:
    start_ms: int
    end_ms: int
    event: bytes  # an ASS event, as FFmpeg decodes every text format


class CueMerger:
    """Turns overlapping cues into consecutive ones, each of which has the text of all that are visible during it."""

    def __init__(self) -> None:
        self._active_cues: list[Cue] = []
        self._position_ms = 0  # the end of the cues that have been returned

    def add(self, cue: Cue) -> list[Cue]:
        """Return the merged cues that precede `cue`, which must not start before an earlier one."""
        merged_cues = self.pop_finished(cue.start_ms)
        if self._active_cues and self._position_ms < cue.start_ms:
            merged_cues.append(self._merge_until(cue.start_ms))
        self._position_ms = max(self._position_ms, cue.start_ms)
        if cue.end_ms > self._position_ms:
            self._active_cues.append(cue)
        return merged_cues

    def pop_finished(self, time_ms: float) -> list[Cue]:
        """Return the merged cues that end by `time_ms`. No later cue may start before that time."""
        merged_cues = []
        while self._active_cues and (end_ms := min(cue.end_ms for cue in self._active_cues)) <= time_ms:
            merged_cues.append(self._merge_until(end_ms))
        return merged_cues

    def _merge_until(self, end_ms: int) -> Cue:
        first_cue, *other_cues = self._active_cues
        other_texts = [cue.event.split(b",", _ASS_TEXT_FIELD)[-1] for cue in other_cues]
        merged_cue = Cue(self._position_ms, end_ms, _ASS_LINE_BREAK.join([first_cue.event, *other_texts]))
        self._position_ms = end_ms
        self._active_cues = [cue for cue in self._active_cues if cue.end_ms > end_ms]
        return merged_cue
