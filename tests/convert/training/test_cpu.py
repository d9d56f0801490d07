import pytest

torch = pytest.importorskip("torch")

from convert.training.cpu import FrozenDepthwiseConv


def test_frozen_depthwise_convolution_has_exact_gradient():
    x = torch.randn(1, 2, 6, 7, dtype=torch.double, requires_grad=True)
    kernel = torch.randn(2, 1, 5, 5).double()
    assert torch.autograd.gradcheck(FrozenDepthwiseConv.apply, (x, kernel))
