"""Adapters: small learned changes that fit a ViT to another patch size than it was trained on.

An adapter is added to the biases, the norms, the learned tokens and the position table. It holds no matrices, so an
adapted network shares nearly all of its memory with the original one.
"""

import copy
import hashlib
from dataclasses import dataclass, field
from typing import TypeVar

from torch import Tensor, nn

from vitdemo.model.traced_vit import TracedViT
from vitdemo.model.weight_cache import WeightCache

ModuleT = TypeVar("ModuleT", bound=nn.Module)
Changes = dict[str, Tensor]  # maps a weight's name to the tensor that is added to it


@dataclass(frozen=True)
class Adapters:
    """The adapters of one model, by patch size."""

    digest: str = ""  # the `weights_digest` of the network that they were trained for
    by_size: dict[int, Changes] = field(default_factory=dict)
    _networks: WeightCache[TracedViT | None] = field(default_factory=lambda: WeightCache(6), init=False)

    def apply(self, network: TracedViT, patch_size: int) -> TracedViT | None:
        """Returns the adapted network, or None if this size has no adapter or the weights no longer match it."""
        if patch_size not in self.by_size:
            return None

        def adapt() -> TracedViT | None:
            return changed_by(network, self.by_size[patch_size]) if weights_digest(network) == self.digest else None

        # To watch a weight for changes is free on the CPU, but takes a copy on a GPU. There the matrices are not
        # watched, since the adapted network shares them and so follows their changes.
        weights = list(network.parameters())
        watched: list[Tensor] = [weight for weight in weights if weight.is_cpu or weight.ndim != 2]
        return self._networks.get(watched, (patch_size, *map(id, weights)), adapt)


def adaptable_weights(network: TracedViT) -> dict[str, nn.Parameter]:
    """Returns the weights that an adapter changes. A hybrid's CNN is left out, as patch size does not affect it."""
    return {
        name: weight
        for name, weight in network.named_parameters()
        if (weight.ndim == 1 or name.endswith(("_token", "pos_embed"))) and ".backbone." not in name
    }


def weights_digest(network: nn.Module) -> str:
    """Returns a hash that identifies a network's weights, from the shape of each and a sample of its numbers.

    The classifier's matrix is left out. When a model is imported, that matrix is measured and not copied, so its last
    bits can differ.
    """
    digest = hashlib.sha256()
    for name, weight in sorted(network.named_parameters()):
        if name not in ("head.weight", "head_dist.weight"):
            sample = weight.detach().flatten()[:: weight.numel() // 64 | 1].float().cpu().clone()
            digest.update(f"{list(weight.shape)}".encode() + sample.numpy().tobytes())
    return digest.hexdigest()


def changed_by(network: TracedViT, changes: Changes) -> TracedViT:
    """Returns a network with `changes` added to its weights. It shares all other weights with `network`."""
    adapted = sharing_weights(network)
    for name, change in changes.items():
        path, _, own_name = name.rpartition(".")
        weight = network.get_parameter(name)
        setattr(adapted.get_submodule(path), own_name, nn.Parameter(weight + change.to(weight), requires_grad=False))
    return adapted


def sharing_weights(part: ModuleT) -> ModuleT:
    """Returns a copy of a module that shares its weights and hooks. Replacing a weight changes only the copy."""
    duplicate = copy.copy(part)
    duplicate._parameters = dict(part._parameters)
    duplicate._modules = {name: sharing_weights(child) for name, child in part._modules.items() if child is not None}
    return duplicate
