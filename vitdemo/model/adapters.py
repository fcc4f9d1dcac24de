"""Adapters: small changes that suit a ViT to patches larger than those that it was trained on.

An adapter is added to the biases, the norms, the learned tokens and the position table. It holds no matrices,
so an adapted network shares nearly all of its memory with the bare one.
"""

import copy
import hashlib
from dataclasses import dataclass, field
from typing import TypeVar

from torch import Tensor, nn

from vitdemo.model.traced_vit import TracedViT
from vitdemo.model.weight_cache import WeightCache

ModuleT = TypeVar("ModuleT", bound=nn.Module)
Changes = dict[str, Tensor]  # what to add to each weight, by its name


@dataclass(frozen=True)
class Adapters:
    digest: str = ""  # of the weights that they were made for
    by_size: dict[int, Changes] = field(default_factory=dict)
    _networks: WeightCache[TracedViT | None] = field(default_factory=lambda: WeightCache(6), init=False)

    def apply(self, network: TracedViT, patch_size: int) -> TracedViT | None:
        """The adapted network. None if this size has no adapter, or the weights have been changed since."""
        if patch_size not in self.by_size:
            return None

        def adapt() -> TracedViT | None:
            return changed_by(network, self.by_size[patch_size]) if weights_digest(network) == self.digest else None

        # Watching a weight costs nothing on the CPU, and a copy elsewhere. The matrices are shared in any case.
        weights = list(network.parameters())
        watched: list[Tensor] = [weight for weight in weights if weight.is_cpu or weight.ndim != 2]
        return self._networks.get(watched, (patch_size, *map(id, weights)), adapt)


def adaptable_weights(network: TracedViT) -> dict[str, nn.Parameter]:
    """A hybrid's CNN is left alone, since it sees the same pixels at every patch size."""
    return {
        name: weight
        for name, weight in network.named_parameters()
        if (weight.ndim == 1 or name.endswith(("_token", "pos_embed"))) and ".backbone." not in name
    }


def weights_digest(network: nn.Module) -> str:
    """Tells one set of weights from another by the shape of each and a sample of its numbers.

    The head's matrix is left out: an imported model's is measured and not copied, so its last bits differ.
    """
    digest = hashlib.sha256()
    for name, weight in sorted(network.named_parameters()):
        if name not in ("head.weight", "head_dist.weight"):
            sample = weight.detach().flatten()[:: weight.numel() // 64 | 1].float().cpu().clone()
            digest.update(f"{list(weight.shape)}".encode() + sample.numpy().tobytes())
    return digest.hexdigest()


def changed_by(network: TracedViT, changes: Changes) -> TracedViT:
    """A network that shares all other weights with this one."""
    adapted = sharing_weights(network)
    for name, change in changes.items():
        path, _, own_name = name.rpartition(".")
        weight = network.get_parameter(name)
        setattr(adapted.get_submodule(path), own_name, nn.Parameter(weight + change.to(weight), requires_grad=False))
    return adapted


def sharing_weights(part: ModuleT) -> ModuleT:
    """A copy that has the original's weights and hooks, until it is given others."""
    duplicate = copy.copy(part)
    duplicate._parameters = dict(part._parameters)
    duplicate._modules = {name: sharing_weights(child) for name, child in part._modules.items() if child is not None}
    return duplicate
