import pytest

from edge import InputError, View


def test_view_rejects_two_component_background_color():
    with pytest.raises(InputError, match="color"):
        View("replace", (1, 2))
