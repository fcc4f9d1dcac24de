"""The description of another library's ViT, and the helpers that read its layers' weights.

The module for each library fills in a `ForeignViT`. `copy_and_verify.py` then builds our ViT from it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from vitdemo.loading.converting.foreign_model import ForeignModel
from vitdemo.loading.converting.head_probing import linear_from, probes
from vitdemo.model.config import ViTConfig
from vitdemo.pictures.framing import Size

Weights = dict[str, Tensor]


@dataclass
class ForeignViT(ForeignModel):
    """Describes another library's ViT: its config, its weights, and the parts whose outputs we compare with ours."""

    config: ViTConfig  # without the classifier
    weights: Callable[[], Weights]  # returns all weights but the classifier's, under our names
    embedding: nn.Module  # the part that cuts the pixels into patches
    blocks: Sequence[nn.Module]
    final_parts: Sequence[nn.Module]  # whichever follow the blocks: a norm, attention pooling, another norm
    has_head: bool
    run: Callable[[Tensor], Any] | None = None  # runs the ViT alone, if the whole model needs text too

    @property
    def last_part(self) -> nn.Module:
        """Returns the part whose output the classifier reads. That output is either all tokens or one vector."""
        return [*self.blocks, *self.final_parts][-1]

    def with_own_head(self) -> "ForeignViT":
        """Returns the description for a model whose owner has added a head to it."""
        return replace(self, config=replace(self.config, head_layers=()), has_head=True, text=None, run=None)

    def without_last_part(self) -> "ForeignViT":
        """Returns the description for a head that skips the last of the final parts."""
        config = self.config
        if config.norm_after_pool or config.pool != "attention":
            config = replace(config, norm_after_pool=False, final_norm=False)
        else:
            config = replace(config, pool="mean")
        return replace(self, config=config, final_parts=self.final_parts[:-1])


def inherits_from(part: nn.Module, library: str, *class_names: str) -> bool:
    """Works like `isinstance`, but without importing the library, which would take seconds."""
    return any(kind.__name__ in class_names and kind.__module__.startswith(f"{library}.") for kind in type(part).mro())


def whole_patches(size: Size, patch_size: int) -> tuple[Size, Size | None]:
    """Splits an input size into the part that is whole patches and the margin, if any, that a ViT never reads."""
    margin = size[0] % patch_size, size[1] % patch_size
    return (size[0] - margin[0], size[1] - margin[1]), margin if any(margin) else None


def layer_weights(name: str, part: Any) -> Weights:
    """Returns the weight and the bias of a linear layer, a norm or a convolution, under our `name` for it.

    They are read from the layer's attributes, because a pruned weight is not in the state dict. A layer that wraps
    another, as in LoRA, is measured with probes.
    """
    inner: Any = next((each for each in part.modules() if isinstance(each, nn.Linear | nn.Conv2d)), part)
    if inner is not part:
        shape = inner.weight.shape[1:]
        with torch.no_grad():
            answers = part(probes(shape.numel()).view(-1, *shape))
        weight, bias = linear_from(answers, shape.numel(), f"its {name}")
        weight = weight.view(-1, *shape)
    else:
        weight = part.weight
        bias = weight.new_zeros(len(weight)) if part.bias is None else part.bias
    return {f"{name}.weight": weight.detach(), f"{name}.bias": bias.detach()}


def joined_weights(name: str, parts: Sequence[nn.Module]) -> Weights:
    """Returns the weights of one linear layer that gives the outputs of these layers side by side."""
    each = [layer_weights(name, part) for part in parts]
    return {key: torch.cat([weights[key] for weights in each]) for key in each[0]}
