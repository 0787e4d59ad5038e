"""The forms that a GPU runs give what torch's own layers give."""

from functools import partial

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from cingulum.learning.networks.convolutions import FirstConv3d
from cingulum.learning.networks.norms import group_norm


def assert_same_values_and_gradients(ours, reference, layer, x):
    results = []
    for function in (ours, reference):
        y = function(x)
        direction = torch.arange(y.numel(), dtype=y.dtype).sin().view(y.shape)
        results.append((y, *torch.autograd.grad(y, [x, *layer.parameters()], direction)))
    torch.testing.assert_close(*results, atol=2e-4, rtol=1e-4)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    kind=st.sampled_from([(k, 2, k // 2) for k in range(3, 8)] + [(4, 4, 0)]),
    shape=st.tuples(*[st.integers(4, 13)] * 3),
)
def test_a_folded_convolution_is_the_strided_one(kind, shape):
    """In float64, since oneDNN crashes on AVX-512 where a kernel is larger than its input."""
    torch.manual_seed(0)
    layer = FirstConv3d(1, 4, *kind).double()
    x = torch.randn(2, 1, *shape, dtype=torch.float64, requires_grad=True)
    assert_same_values_and_gradients(layer.folded, partial(nn.Conv3d.forward, layer), layer, x)


@pytest.mark.parametrize("shape", [(3, 16, 4, 5, 6), (2, 256, 1, 1, 1), (2, 8, 7, 3)])
def test_group_norm_by_moments_is_torchs(shape):
    torch.manual_seed(0)
    layer, x = group_norm(shape[1]), (1 + 2 * torch.randn(shape)).requires_grad_()
    for parameter in layer.parameters():
        nn.init.normal_(parameter)
    assert_same_values_and_gradients(layer.by_moments, layer, layer, x)
