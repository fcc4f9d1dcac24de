"""A cache for values that are computed from weights. It empties itself when the weights change."""

from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from vitdemo.model.mapped_weights import is_mapped

T = TypeVar("T")


def is_inside_torch_func() -> bool:
    """Returns whether a transform such as `torch.func.grad` or `vmap` is running. Its tensors must not outlive it."""
    return torch._C._are_functorch_transforms_active()


class Snapshot:
    """A record of a weight, which tells later whether the weight has changed.

    PyTorch's version counter would miss a change made through `.data` or NumPy, so the record is a copy-on-write clone.
    It shares the weight's memory until either is written to. It therefore costs nothing, and equal addresses mean that
    nothing has changed. A vector is really copied, because oneDNN asks for write access to a bias, and two threads must
    not end the sharing at the same moment. A mapped weight never changes, so it is its own record.
    """

    def __init__(self, weight: Tensor) -> None:
        self.copy = weight.detach()
        if not is_mapped(weight):
            can_share = weight.is_cpu and weight.ndim > 1 and weight.untyped_storage().resizable()
            self.copy = torch._lazy_clone(self.copy) if can_share else self.copy.clone()
        self.address = torch._C._data_address(self.copy)  # type: ignore[attr-defined]

    def matches(self, weight: Tensor) -> bool:
        if torch._C._data_address(weight) == self.address:  # type: ignore[attr-defined]
            return weight.stride() == self.copy.stride()
        return weight.device == self.copy.device and torch.equal(weight, self.copy)


class WeightCache(Generic[T]):
    """Keeps up to `count` values, each under a key, for as long as the weights that are passed in stay the same."""

    def __init__(self, count: int = 1) -> None:
        self._count = count
        self._state: tuple[list[Snapshot], dict[Hashable, T]] = ([], {})  # replaced whole, so that it is thread-safe

    def get(self, weights: list[Tensor], key: Hashable, compute: Callable[[], T]) -> T:
        if is_inside_torch_func():
            return compute()
        snapshots, values = self._state
        if len(snapshots) != len(weights) or not all(map(Snapshot.matches, snapshots, weights)):
            snapshots, values = [], {}
        if key in values:
            return values[key]
        with torch.inference_mode(False), torch.no_grad():  # a cached value must also be usable with autograd
            snapshots = snapshots or [Snapshot(weight) for weight in weights]
            value = compute()
        self._state = snapshots, dict([*values.items(), (key, value)][-self._count :])
        return value

    def clear(self) -> None:
        self._state = [], {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Makes a copied or pickled cache start empty."""
        return WeightCache, (self._count,)
