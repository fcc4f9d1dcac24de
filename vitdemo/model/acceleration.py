"""Makes a trained ViT fast on a CPU, by replacing some of its modules with subclasses that give the same results.

The subclasses cache what would otherwise be computed again in every pass. The weights stay where they are, so the model
can still be read, saved, changed and trained.

On an x86 CPU, the blocks also multiply by packed copies of their matrices (packed_matrices.py). The copies are in bf16
if the CPU supports it. The residual stream, the norms, the patch embedding and the classifier stay in fp32.
"""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from vitdemo.model.flexible_patches import FlexiblePatchEmbedding
from vitdemo.model.hardware import keep_freed_memory
from vitdemo.model.mapped_weights import release_pages
from vitdemo.model.packed_matrices import PackedMatrix, can_multiply, can_pack, pack_matrix
from vitdemo.model.positions import PositionFitter
from vitdemo.model.traced_vit import TracedViT
from vitdemo.model.value_norms import value_gains
from vitdemo.model.variant_layers import SwitchableMLP
from vitdemo.model.weight_cache import WeightCache
from vitdemo.pictures.framing import Grid

_IN_FULL_PRECISION = ContextVar("in_full_precision", default=False)


def accelerate(network: TracedViT, dtype: torch.dtype) -> None:
    """Turns the modules of `network` into their fast subclasses in place, as `torch.nn.utils.parametrize` does."""
    keep_freed_memory()
    _change_class(network.fit_positions, CachedPositionFitter, cache=WeightCache(8))
    _change_class(network.patch_embed, CachedPatchEmbedding, cache=WeightCache(3))
    blocks: Any = network.blocks
    for block in blocks:
        value_gains(block.attn.proj, block.attn.heads, dtype)
        if can_pack(block.attn.qkv.weight.device):
            if isinstance(block.mlp, SwitchableMLP):
                _change_class(block.mlp, FusedMLP)
            for linear in (block.attn.qkv, block.attn.proj, block.mlp.fc1, block.mlp.fc2):
                pack(linear, dtype)


def pack(linear: Any, dtype: torch.dtype, subclass: "type[PackedLinear] | None" = None) -> None:
    """Turns an `nn.Linear` into a `PackedLinear`, or a subclass of it, that multiplies in `dtype`."""
    _change_class(linear, subclass or PackedLinear, cache=WeightCache(2), product_dtype=dtype)
    linear.packed()


def release_memory(network: nn.Module) -> None:
    """Frees the packed matrices and the pages of mapped weights. The next pass then takes about twice as long."""
    for part in network.modules():
        if isinstance(part, PackedLinear):
            part.cache.clear()
    for weight in network.parameters():
        release_pages(weight)


@contextmanager
def full_precision() -> Iterator[None]:
    """Makes this thread multiply in fp32, whatever precision the model was loaded with."""
    token = _IN_FULL_PRECISION.set(True)
    try:
        yield
    finally:
        _IN_FULL_PRECISION.reset(token)


def _change_class(part: nn.Module, subclass: type[nn.Module], **attributes: object) -> None:
    part.__class__ = subclass
    vars(part).update(attributes)


def _are_frozen(weights: list[Tensor]) -> bool:
    """Returns whether none of the weights is being trained. A cached value would pass them no gradients."""
    return not any(weight.requires_grad for weight in weights)


class CachedPositionFitter(PositionFitter):
    """Caches the position table for each of the last few grids."""

    cache: WeightCache[Tensor]

    def forward(self, table: Tensor, grid: Grid) -> Tensor:
        compute = partial(super().forward, table, grid)
        if not isinstance(table, nn.Parameter) or not _are_frozen([table]):
            return compute()
        return self.cache.get([table], grid, compute)

    def __copy__(self) -> "CachedPositionFitter":
        """Gives the copy its own cache, because a network with an adapter has another position table."""
        duplicate = object.__new__(CachedPositionFitter)
        vars(duplicate).update(vars(self), cache=copy.copy(self.cache))
        return duplicate


class CachedPatchEmbedding(FlexiblePatchEmbedding):
    """Caches the resampled embedding matrix for each of the last few patch sizes."""

    cache: WeightCache[Tensor]

    def matrix(self, size: int) -> Tensor:
        weight, compute = self.proj.weight, partial(super().matrix, size)
        if size == weight.shape[-1] or not _are_frozen([weight]):
            return compute()
        return self.cache.get([weight], size, compute)


class FusedMLP(SwitchableMLP):
    """Computes the first linear layer and the GELU in one step, unless a hook or a gradient needs them apart."""

    def activations(self, x: Tensor) -> Tensor:
        first, act = self.fc1, self.act
        is_plain_gelu = type(act) is nn.GELU and act.approximate == "none"
        is_hooked = any(part._forward_hooks or part._forward_pre_hooks for part in (first, act))
        if isinstance(first, PackedLinear) and is_plain_gelu and not is_hooked and not x.requires_grad:
            return first.forward(x, then_gelu=True)
        return super().activations(x)


class PackedLinear(nn.Linear):
    """A linear layer that multiplies by a packed copy of its matrix."""

    cache: WeightCache[PackedMatrix]
    product_dtype: torch.dtype

    def forward(self, x: Tensor, then_gelu: bool = False) -> Tensor:
        weights: list[Tensor] = [self.weight] if self.bias is None else [self.weight, self.bias]
        needs_more_bits = self.product_dtype != torch.float32 and _IN_FULL_PRECISION.get()
        if needs_more_bits or not (can_multiply(x) and _are_frozen(weights)):
            y = super().forward(x.to(self.weight.dtype))
            return nn.functional.gelu(y) if then_gelu else y
        if x.requires_grad:
            return _PackedProduct.apply(x, self)
        return self.packed().multiply(x, self.bias, then_gelu)

    def packed(self, transposed: bool = False) -> PackedMatrix:
        """Returns the packed matrix, or for a backward pass its transpose. Networks with adapters share both."""

        def compute() -> PackedMatrix:
            matrix = (self.weight.T if transposed else self.weight).to(self.product_dtype, copy=True).contiguous()
            release_pages(self.weight)  # Passes read only the packed copy.
            return pack_matrix(matrix)

        return self.cache.get([self.weight], transposed, compute)


class _PackedProduct(torch.autograd.Function):
    """A packed product that gives a gradient for its input, which oneDNN's operator does not do itself."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, layer: PackedLinear) -> Tensor:
        ctx.layer = layer
        # oneDNN may return a view, which autograd would not let a hook change in place.
        return layer.packed().multiply(x, layer.bias).detach()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        if torch.is_grad_enabled():  # The caller wants a derivative of this gradient, too.
            return gradients[0].to(ctx.layer.weight.dtype) @ ctx.layer.weight, None
        return ctx.layer.packed(transposed=True).multiply(gradients[0]), None
