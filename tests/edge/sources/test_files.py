from pathlib import Path

import pytest
from PIL import Image

from tests.support.images import make_moving_square_frames, make_square_frame
from tests.support.media import read_frame_intervals

animation_suffixes = pytest.mark.parametrize("suffix", ["gif", "webp", "png"])


@animation_suffixes
def test_animation_is_read_as_video(invoke_run, suffix):
    first, *rest = map(Image.fromarray, make_moving_square_frames(10))
    first.save(f"a.{suffix}", save_all=True, append_images=rest, duration=100, lossless=True)
    invoke_run(f"a.{suffix}", "-o", "out.mp4")
    assert read_frame_intervals("out.mp4") == pytest.approx([0.1] * 9)


@animation_suffixes
def test_single_frame_is_read_as_image(invoke_run, suffix):
    Image.fromarray(make_square_frame()).save(f"still.{suffix}")
    invoke_run(f"still.{suffix}")
    assert Path("still-overlay.png").exists()
