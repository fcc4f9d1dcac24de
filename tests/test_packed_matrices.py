"""Packed matrices give a linear layer's results, and are not converted again while they are in use."""

import copy

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.autograd import forward_ad
from torch.autograd.functional import hvp, jacobian

from tests.helpers import close
from vitdemo.model.acceleration import pack
from vitdemo.model.packed_matrices import ConvolutionMatrix, LinearMatrix, can_pack

pytestmark = pytest.mark.skipif(not can_pack(torch.device("cpu")), reason="Packing needs x86.")
sizes = st.sampled_from([1, 2, 7, 24, 100])
leading_sizes = st.sampled_from([(), (0,), (1,), (1, 17), (1, 197), (1, 198), (3, 197), (1, 785), (2, 5, 7), (1, 1, 1)])


@given(sizes, sizes, leading_sizes, st.booleans(), st.booleans(), st.booleans(), st.integers(0, 999))
def test_both_kernels_equal_a_linear_layer(inputs, outputs, leading, has_bias, then_gelu, is_strided, seed):
    rng = torch.Generator().manual_seed(seed)
    matrix, bias = torch.randn(outputs, inputs, generator=rng), torch.randn(outputs, generator=rng)
    x = torch.randn(2, *leading, 2 * inputs if is_strided else inputs, generator=rng)[1][..., :: 1 + is_strided]
    expected = F.linear(x, matrix, bias if has_bias else None)
    for kernel in (ConvolutionMatrix, LinearMatrix):
        got = kernel(matrix).multiply(x, bias if has_bias else None, then_gelu)
        close(got, F.gelu(expected) if then_gelu else expected, 1e-4)


@pytest.mark.skipif(torch.backends.cpu.get_cpu_capability() != "AVX2", reason="Other CPUs use the linear kernel.")
@pytest.mark.parametrize("shape", [(1536, 384), (384, 1536), (2304, 768), (768, 3072)])
def test_a_convolution_is_never_converted_in_a_call_and_keeps_few_layouts(shape, capfd):
    packed = ConvolutionMatrix(torch.randn(shape))
    for count in (1, 17, 50, 193, 197, 209, 785):
        x = torch.randn(1, count, shape[1])
        packed.multiply(x)
        with torch.backends.mkldnn.verbose(torch.backends.mkldnn.VERBOSE_ON):
            packed.multiply(x)
        log = capfd.readouterr().out
        assert ",convolution," in log and ",reorder," not in log
    assert len(packed.layouts) <= 2


def test_a_matrix_is_packed_again_if_no_height_suits_its_layout():
    matrix, x = torch.randn(48, 32), torch.randn(1, 50, 32)
    packed = ConvolutionMatrix(matrix)
    packed.layouts = {b"one that oneDNN never wants": packed.layouts.popitem()[1]}
    for _ in range(2):
        close(packed.multiply(x), F.linear(x, matrix), 1e-4)
        assert len(packed.layouts) == 2


@pytest.fixture(params=[ConvolutionMatrix, LinearMatrix])
def layers(request, monkeypatch):
    """A packed layer with each kernel, and its plain twin."""
    monkeypatch.setattr("vitdemo.model.acceleration.pack_matrix", request.param)
    plain = torch.nn.Linear(8, 4).requires_grad_(False)
    pack(packed := copy.deepcopy(plain), torch.float32)
    return packed, plain


def gradient_through_a_hook_that_works_in_place(layer, x):
    layer.register_forward_hook(lambda _, __, output: output.mul_(2))
    return jacobian(lambda x: layer(x).sum(), x)


def each_picture_alone(layer, x):
    return torch.vmap(layer)(x)


def gradient_through_vmap(layer, x):
    return jacobian(lambda x: torch.vmap(layer)(x).sin().sum(), x)


def batched_gradients(layer, x):
    return jacobian(lambda x: layer(x).sum(dim=1), x, vectorize=True)


def second_derivative(layer, x):
    return hvp(lambda x: layer(x).sin().sum(), x, x)[1]


def forward_mode_derivative(layer, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(layer(forward_ad.make_dual(x, x))).tangent


@pytest.mark.parametrize(
    "use",
    [
        gradient_through_a_hook_that_works_in_place,
        each_picture_alone,
        gradient_through_vmap,
        batched_gradients,
        second_derivative,
        forward_mode_derivative,
    ],
)
def test_a_researchers_tools_get_the_results_of_a_plain_layer(layers, use):
    x = torch.randn(3, 199, 8, generator=torch.Generator().manual_seed(0))  # so many tokens need padding
    close(*(use(layer, x) for layer in layers), 1e-4)


@pytest.mark.parametrize("width", [4, 16])
def test_tokens_of_the_wrong_width_are_refused(layers, width):
    with pytest.raises(RuntimeError):
        layers[0](torch.randn(1, 6, width))
