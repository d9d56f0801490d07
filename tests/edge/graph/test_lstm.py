import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edge.graph.lstm import unroll_lstms
from tests.support.graphs import assert_pass_replaces_operator


@given(st.integers(1, 9), st.integers(1, 4))
def test_unrolling_preserves_the_output(step_count, batch_size):
    def add_lstm(editor):
        rng = np.random.default_rng(1)
        shapes = (2, 16, 6), (2, 16, 4), (2, 32)
        weights = [editor.add_constant(rng.uniform(-1, 1, shape), np.float32) for shape in shapes]
        editor.add("LSTM", "x", *weights, output="y", hidden_size=4, direction="bidirectional")

    assert_pass_replaces_operator(unroll_lstms, "LSTM", (step_count, batch_size, 6), add_lstm)
