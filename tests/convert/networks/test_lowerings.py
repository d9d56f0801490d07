import pytest
from hypothesis import given
from hypothesis import strategies as st

torch = pytest.importorskip("torch")

from convert.networks.lowerings import ATTENTION_FORMS, attend_by_windows


@given(st.sampled_from(["shifts", "bands"]), st.integers(1, 3), st.integers(1, 8), st.integers(1, 8))
def test_local_attention_form_matches_reference_form(form, batch_size, half_height, half_width):
    torch.manual_seed(0)
    features, logits = (torch.randn(batch_size, channels, 2 * half_height, 2 * half_width) for channels in (5, 49))
    weights = logits.softmax(1)
    assert torch.allclose(ATTENTION_FORMS[form](features, weights), attend_by_windows(features, weights), atol=1e-5)
