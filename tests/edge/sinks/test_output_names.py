from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge import InputError, open_sink, write_picture
from edge.sinks.directory import assign_output_names
from tests.support.images import make_square_frame


@given(st.lists(st.from_regex(r"[aA](\.jpg|\.png|-2){0,2}\.(jpg|png|JPG)", fullmatch=True), min_size=1, unique=True))
def test_output_names_are_unique_ignoring_case(names):
    output_paths = assign_output_names([Path("in", name) for name in names], Path("out"))
    assert len({path.name.casefold() for path in output_paths}) == len(names)


def test_images_of_two_sources_cannot_share_an_output(brightness_model):
    with pytest.raises(InputError, match=r"two sources would be written to out/CAT\.png"), open_sink("out/") as sink:
        for path in ("a/cat.jpg", "b/CAT.jpg"):
            write_picture(path, make_square_frame())
            sink.write(brightness_model.predict(path))
