"""Matrices that are packed: copied into the memory layout that oneDNN, PyTorch's library of CPU kernels, reads fastest.

This is the only file that multiplies through PyTorch's private oneDNN operators.
"""

import math
import platform
from functools import lru_cache
from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd import forward_ad

from vitdemo.model.weight_cache import is_inside_torch_func

TYPICAL_TOKENS = 197  # oneDNN chooses a matrix's layout for inputs with about this many rows
_PLAIN_CONVOLUTION = ([0, 0], [1, 1], [1, 1], 1)  # padding, stride, dilation and groups


class PackedMatrix(Protocol):
    def multiply(self, x: Tensor, bias: Tensor | None = None, then_gelu: bool = False) -> Tensor:
        """Returns what a linear layer with this matrix and the bias gives for `x`, in the matrix's precision."""


def can_pack(device: torch.device) -> bool:
    """Returns whether matrices on this device can be packed."""
    x86 = platform.machine().lower() in ("x86_64", "amd64")
    return device.type == "cpu" and x86 and torch.backends.mkldnn.is_available()


def can_multiply(x: Tensor) -> bool:
    """Returns whether oneDNN can take `x`. It would lose the derivatives of `torch.func` and of the forward mode."""
    return x.is_cpu and not is_inside_torch_func() and forward_ad.unpack_dual(x).tangent is None


def pack_matrix(matrix: Tensor) -> PackedMatrix:
    """Packs the matrix [outputs, inputs] of a linear layer, for the kernel that suits this CPU."""
    suits_convolution = matrix.dtype == torch.float32 and torch.backends.cpu.get_cpu_capability() == "AVX2"
    return ConvolutionMatrix(matrix) if suits_convolution else LinearMatrix(matrix)


class LinearMatrix:
    """A matrix for oneDNN's linear kernel, which uses one layout for any number of tokens."""

    def __init__(self, matrix: Tensor) -> None:
        self._packed = torch.ops.mkldnn._reorder_linear_weight(matrix, TYPICAL_TOKENS)

    def multiply(self, x: Tensor, bias: Tensor | None = None, then_gelu: bool = False) -> Tensor:
        dtype = self._packed.dtype
        bias = None if bias is None else bias.to(dtype)
        return torch.ops.mkldnn._linear_pointwise(x.to(dtype), self._packed, bias, *_activation(then_gelu))


class ConvolutionMatrix:
    """A matrix for oneDNN's 1 × 1 convolution, which treats each token as a pixel and so computes a linear layer.

    With only AVX2 instructions it is about a fifth faster than the linear kernel, since its layout suits their 16
    registers. But oneDNN wants another layout for some numbers of tokens, and would convert the matrix in every call,
    which takes many times as long as the product. So the tokens are cut into columns of a height that suits the layout.
    """

    def __init__(self, matrix: Tensor) -> None:
        self._outputs, self._inputs = matrix.shape
        self.layouts: dict[bytes, Tensor] = {}
        self._add_layout(matrix[..., None, None], 1, TYPICAL_TOKENS)

    def multiply(self, x: Tensor, bias: Tensor | None = None, then_gelu: bool = False) -> Tensor:
        count = math.prod(x.shape[:-1])
        tokens = x.float().contiguous().view(count, self._inputs)
        columns = max(1, math.ceil(count / TYPICAL_TOKENS))
        height, packed = self._fit(columns, max(1, math.ceil(count / columns)))
        if columns * height > count:
            tokens = F.pad(tokens, (0, 0, 0, columns * height - count))
        # Each column is a picture that is one pixel wide. Its channels come last in memory, as they do in the result.
        pictures = tokens.view(columns, height, 1, self._inputs).permute(0, 3, 1, 2)
        bias, activation = None if bias is None else bias.float(), _activation(then_gelu)
        y = torch.ops.mkldnn._convolution_pointwise(pictures, packed, bias, *_PLAIN_CONVOLUTION, *activation)
        return y.permute(0, 2, 3, 1).reshape(-1, self._outputs)[:count].view(*x.shape[:-1], self._outputs)

    def _fit(self, columns: int, least: int) -> tuple[int, Tensor]:
        """Returns a height of `least` or a little more and its packed matrix. A new layout is the last resort."""
        for height in (least, least + 1, least + 2, least + 8, least + 16, least + 24):
            if (packed := self.layouts.get(self._layout(columns, height))) is not None:
                return height, packed
        return least, self._add_layout(next(iter(self.layouts.values())).to_dense(), columns, least)

    def _layout(self, columns: int, height: int) -> bytes:
        return _wanted_layout(self._outputs, self._inputs, columns, height, torch.get_num_threads())

    def _add_layout(self, kernel: Tensor, columns: int, height: int) -> Tensor:
        return self.layouts.setdefault(self._layout(columns, height), _pack_kernel(kernel, columns, height))


def _pack_kernel(kernel: Tensor, columns: int, height: int) -> Tensor:
    input_shape = [columns, kernel.shape[1], height, 1]
    return torch.ops.mkldnn._reorder_convolution_weight(kernel, *_PLAIN_CONVOLUTION, input_shape)


@lru_cache(maxsize=4096)
def _wanted_layout(outputs: int, inputs: int, columns: int, height: int, _threads: int) -> bytes:
    """Returns oneDNN's description of the layout for these sizes, which also depends on the number of threads."""
    trial = _pack_kernel(torch.empty(outputs, inputs, 1, 1, dtype=torch.float32, device="cpu"), columns, height)
    return torch.ops.mkldnn._get_mkldnn_serialized_md(trial).numpy().tobytes()


def _activation(is_gelu: bool) -> tuple[str, list[float], str]:
    return ("gelu", [], "none") if is_gelu else ("none", [], "")
