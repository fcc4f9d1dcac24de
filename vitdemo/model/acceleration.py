"""Makes a trained ViT quick on a CPU, without touching the file that explains it.

Each class here is a part of the ViT that remembers something which it would otherwise work out in every
pass. The weights stay where they are, so the model can still be read, saved, changed and trained.

On an x86 CPU the blocks' matrices are also laid out for oneDNN, in bf16 where the CPU has it. The
residual stream, the norms, the patch embedding and the head stay in fp32.
"""

import copy
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from vitdemo.model.flexible_patches import FlexiblePatchEmbedding
from vitdemo.model.hardware import keep_freed_memory
from vitdemo.model.positions import PositionFitter
from vitdemo.model.traced_vit import TracedViT
from vitdemo.model.value_norms import value_gains
from vitdemo.model.vit import MLP
from vitdemo.model.weight_cache import WeightCache
from vitdemo.pictures.framing import Grid

TYPICAL_TOKENS = 197
_IN_FULL_PRECISION = ContextVar("in_full_precision", default=False)


def can_pack(device: torch.device) -> bool:
    x86 = platform.machine().lower() in ("x86_64", "amd64")
    return device.type == "cpu" and x86 and torch.backends.mkldnn.is_available()


def accelerate(network: TracedViT, dtype: torch.dtype) -> None:
    """Turn the parts of `network` into their quick subclasses, in place, as `torch.nn.utils.parametrize` does."""
    keep_freed_memory()
    _become(network.fit_positions, QuickPositionFitter, remembered=WeightCache(8))
    _become(network.patch_embed, QuickPatchEmbedding, remembered=WeightCache(3))
    blocks: Any = network.blocks
    for block in blocks:
        value_gains(block.attn.proj, block.attn.heads, dtype)
        if can_pack(block.attn.qkv.weight.device):
            if isinstance(block.mlp, MLP):
                _become(block.mlp, QuickMLP)
            for linear in (block.attn.qkv, block.attn.proj, block.mlp.fc1, block.mlp.fc2):
                pack(linear, dtype)


def pack(linear: Any, dtype: torch.dtype) -> None:
    """Turn an `nn.Linear` into one whose products oneDNN does, in `dtype`."""
    _become(linear, PackedLinear, remembered=WeightCache(2), product_dtype=dtype)
    linear.packed()


@contextmanager
def full_precision() -> Iterator[None]:
    """On this thread, products are in fp32 whatever the model was loaded with."""
    token = _IN_FULL_PRECISION.set(True)
    try:
        yield
    finally:
        _IN_FULL_PRECISION.reset(token)


def _become(part: nn.Module, kind: type[nn.Module], **attributes: object) -> None:
    part.__class__ = kind
    vars(part).update(attributes)


def _are_frozen(weights: list[Tensor]) -> bool:
    """Weights that are being trained need their gradients, and so take the plain path."""
    return not any(weight.requires_grad for weight in weights)


class QuickPositionFitter(PositionFitter):
    remembered: WeightCache[Tensor]

    def forward(self, table: Tensor, grid: Grid) -> Tensor:
        compute = partial(super().forward, table, grid)
        if not isinstance(table, nn.Parameter) or not _are_frozen([table]):
            return compute()
        return self.remembered.get([table], grid, compute)

    def __copy__(self) -> "QuickPositionFitter":
        """An adapted network has another table, and so needs a memory of its own."""
        duplicate = object.__new__(QuickPositionFitter)
        vars(duplicate).update(vars(self), remembered=copy.copy(self.remembered))
        return duplicate


class QuickPatchEmbedding(FlexiblePatchEmbedding):
    remembered: WeightCache[Tensor]

    def matrix(self, size: int) -> Tensor:
        weight, compute = self.proj.weight, partial(super().matrix, size)
        if size == weight.shape[-1] or not _are_frozen([weight]):
            return compute()
        return self.remembered.get([weight], size, compute)


class QuickMLP(MLP):
    """Does the first product and the GELU in one step, unless someone wants to see what lies between them."""

    def forward(self, x: Tensor) -> Tensor:
        first, act = self.fc1, self.act
        is_plain_gelu = type(act) is nn.GELU and act.approximate == "none"
        is_hooked = any(part._forward_hooks or part._forward_pre_hooks for part in (first, act))
        if isinstance(first, PackedLinear) and is_plain_gelu and not is_hooked and not x.requires_grad:
            return self.fc2(first.forward(x, then_gelu=True))
        return super().forward(x)


class PackedLinear(nn.Linear):
    """The only user of torch's private oneDNN operators."""

    remembered: WeightCache[Tensor]
    product_dtype: torch.dtype

    def forward(self, x: Tensor, then_gelu: bool = False) -> Tensor:
        weights: list[Tensor] = [self.weight] if self.bias is None else [self.weight, self.bias]
        needs_more_bits = self.product_dtype != torch.float32 and _IN_FULL_PRECISION.get()
        if needs_more_bits or not (x.is_cpu and _are_frozen(weights)):
            y = super().forward(x.to(self.weight.dtype))
            return nn.functional.gelu(y) if then_gelu else y
        if x.requires_grad:
            return _Differentiable.apply(x, self)
        return _product(x, self.packed(), self.bias, then_gelu)

    def packed(self, transposed: bool = False) -> Tensor:
        """The matrix as oneDNN wants it. A backward pass needs it transposed. Adapted networks share it."""

        def compute() -> Tensor:
            matrix = (self.weight.T if transposed else self.weight).to(self.product_dtype, copy=True).contiguous()
            return torch.ops.mkldnn._reorder_linear_weight(matrix, TYPICAL_TOKENS)

        return self.remembered.get([self.weight], transposed, compute)


def _product(x: Tensor, matrix: Tensor, bias: Tensor | None, then_gelu: bool = False) -> Tensor:
    after: tuple[str, list[float], str] = ("gelu", [], "none") if then_gelu else ("none", [], "")
    bias = None if bias is None else bias.to(matrix.dtype)
    return torch.ops.mkldnn._linear_pointwise(x.to(matrix.dtype), matrix, bias, *after)


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, layer: PackedLinear) -> Tensor:
        ctx.layer = layer
        return _product(x, layer.packed(), layer.bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return _product(gradients[0], ctx.layer.packed(transposed=True), None), None
