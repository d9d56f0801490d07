"""A frame that does not fit the detection options fails only its source."""

import numpy as np
import pytest

from edge import InputError
from edge.sources.base import SourceState
from tests.support.images import make_moving_square_frames, make_square_frame


@pytest.mark.parametrize("options", [{"roi": (100, 0, 50, 50)}, {"empty_scene": np.full((120, 160, 3), 20, np.uint8)}])
def test_source_that_changes_size_fails_alone(brightness_model, options):
    resized_frames = make_moving_square_frames(3) + [make_square_frame(size=(80, 120))] * 3
    events = [[], []]
    results = brightness_model.stream(
        resized_frames,
        make_moving_square_frames(20),
        on_notice=lambda notice: events[notice.source].append(notice.state),
        **options,
    )
    with pytest.raises(InputError, match=r"^frames: .*80x120"):
        for result in results:
            events[result.source].append(result.index)
    assert events == [[0, 1, 2, SourceState.FAILED], [*range(20), SourceState.ENDED]]
