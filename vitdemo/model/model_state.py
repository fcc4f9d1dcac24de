"""Notices that a model's weights or hooks have changed, so that one explanation never mixes two models."""

import hashlib
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from vitdemo.errors import InputError
from vitdemo.model.loaded import Model
from vitdemo.model.mapped_weights import release_pages
from vitdemo.model.weight_cache import WeightCache

_CHECKSUMS: WeakKeyDictionary[nn.Module, WeightCache[bytes]] = WeakKeyDictionary()


class ModelState:
    """Records a model's weights and hooks as they are now. It keeps a checksum, and no copy of the weights."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._recorded = self._current()

    @property
    def has_changed(self) -> bool:
        return self._current() != self._recorded

    def unchanged_model(self) -> Model:
        """Returns the model for a further pass, or refuses if it is no longer as it was recorded."""
        if self.has_changed:
            raise InputError(
                f"The weights or hooks of {self._model.title} have changed since this explanation was made, so a "
                "further pass would describe another model. Ask for its maps before the change, or explain again."
            )
        return self._model

    def _current(self) -> tuple[bytes, list[tuple[int, Callable[..., Any]]]]:
        # A model with typed classes or an adapter shares the weights and hooks of the one that it was made from.
        network = self._model.as_loaded.network
        weights: list[Tensor] = []
        hooks: list[tuple[int, Callable[..., Any]]] = []
        for place, part in enumerate(network.modules()):
            weights += [each for each in (*part._parameters.values(), *part._buffers.values()) if each is not None]
            hooks += [(place, hook) for hook in (*part._forward_pre_hooks.values(), *part._forward_hooks.values())]
        if not weights[0].is_cpu:  # on a GPU, a checksum is cheaper than the copy that a cache would need
            return _checksum(weights), hooks
        return _CHECKSUMS.setdefault(network, WeightCache()).get(weights, None, lambda: _checksum(weights)), hooks


@torch.no_grad()
def _checksum(weights: list[Tensor]) -> bytes:
    """Hashes each vector, and the row and column sums of each matrix. Reordered rows also change the hash."""
    vectors = [weight.flatten().float() for weight in weights if weight.ndim < 2]
    matrices = [weight.flatten(1) for weight in weights if weight.ndim >= 2]
    sums = [matrix.sum(dim, dtype=torch.float32) for matrix in matrices for dim in (0, 1)]
    for weight in weights:
        release_pages(weight)
    return hashlib.sha256(torch.cat(vectors + sums).cpu().numpy().tobytes()).digest()
