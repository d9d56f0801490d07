import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edge.graph.resize import replace_resize_with_matmul
from tests.support.graphs import assert_pass_replaces_operator


@given(st.integers(1, 9), st.integers(1, 9), st.integers(2, 4), st.integers(1, 4))
def test_matmul_preserves_the_output(height, width, scale_y, scale_x):
    def add_resize(editor):
        scales = editor.add_constant([1, 1, scale_y, scale_x], np.float32)
        editor.add("Resize", "x", "", scales, output="y", mode="linear")

    assert_pass_replaces_operator(replace_resize_with_matmul, "Resize", (2, 1, height, width), add_resize)
