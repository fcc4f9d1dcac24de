"""Watches what the modules of a network return during one pass."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, NamedTuple, Protocol

from torch import Tensor, nn


class Watchable(Protocol):
    """A network that runs each pass on a private copy of its modules, so that hooks never reach another thread."""

    def run(self, pixels: Tensor, watch: Callable[[nn.Module], None] | None = None) -> tuple[Tensor, Tensor]:
        """Gives the copy to `watch`, and then returns the logits [B, classes] and the embedding [B, D]."""
        ...


class Call(NamedTuple):
    """One call of a module. A network may call the same module several times in a pass."""

    path: str  # the module's name, as `named_modules` gives it
    number: int  # 0 for its first call


def run_watched(
    network: Watchable,
    pixels: Tensor,
    watcher: Callable[[Call, nn.Module, list[Tensor]], None],
    paths: Collection[str] | None = None,
) -> tuple[Tensor, Tensor]:
    """Runs one pass, in which the modules at `paths`, or by default all, give their output tensors to `watcher`."""
    counts = Counter[str]()

    def report(path: str, module: nn.Module, inputs: Any, output: Any) -> None:
        counts[path] += 1
        watcher(Call(path, counts[path] - 1), module, _tensors_in(output))

    def add_hooks(copy: nn.Module) -> None:
        for path, module in copy.named_modules():
            if paths is None or path in paths:
                module.register_forward_hook(partial(report, path))

    return network.run(pixels, add_hooks)


def _tensors_in(value: Any) -> list[Tensor]:
    """Returns the tensors in a module's output, which may be nested in tuples, lists or dictionaries."""
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, Mapping):
        value = list(value.values())
    return [tensor for each in value for tensor in _tensors_in(each)] if isinstance(value, list | tuple) else []
