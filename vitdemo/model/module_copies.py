"""Copies a torch module without `copy.deepcopy`, which fails on the tensors that hooks and pruning leave in one."""

from collections import OrderedDict
from collections.abc import Callable
from types import MethodType
from typing import Any

import torch
from torch import Tensor, nn

_CONTAINERS = (dict, OrderedDict)
_SEQUENCES = (list, tuple, set)


def copy_sharing_weights(module: nn.Module) -> Any:
    """Returns a copy that has the same tensors, but hooks and attributes of its own. It takes a few milliseconds."""
    return _Copier(lambda tensor: tensor).copy(module)


def cpu_eval_copy(module: nn.Module) -> Any:
    """Returns a copy in fp32 on the CPU, in eval mode, without torch.compile's or DataParallel's wrappers.

    A tensor that is already in fp32 on the CPU is shared.
    """
    return _in_eval_mode(_Copier(_on_cpu).copy(module))


def independent_copy(module: nn.Module) -> Any:
    """Returns a copy like `cpu_eval_copy`'s, which no later change to the original's weights can reach."""
    return _in_eval_mode(_Copier(_cloned_on_cpu).copy(module))


class _Copier:
    """Copies modules, with their lists, dicts and bound methods. Any other value is shared with the original."""

    def __init__(self, copy_tensor: Callable[[Tensor], Tensor]) -> None:
        self._copy_tensor = copy_tensor
        self._copies: dict[int, Any] = {}  # A module or a tensor that is used in two places is copied once.

    def copy(self, value: Any) -> Any:
        kind = type(value)
        if kind in _CONTAINERS:
            return kind({key: self.copy(each) for key, each in value.items()}) if value else kind()
        if kind in _SEQUENCES:
            return kind(map(self.copy, value))
        if kind is MethodType and id(value.__self__) in self._copies:
            return MethodType(value.__func__, self._copies[id(value.__self__)])
        if id(value) in self._copies:
            return self._copies[id(value)]
        if isinstance(value, nn.Module):
            return self._copy_module(value)
        if isinstance(value, Tensor):
            return self._copies.setdefault(id(value), self._copy_tensor(value))
        return value

    def _copy_module(self, module: nn.Module) -> nn.Module:
        if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
            return self.copy(module.module)
        if "_orig_mod" in module._modules:  # from torch.compile
            return self.copy(module._modules["_orig_mod"])
        fresh = self._copies[id(module)] = object.__new__(type(module))
        vars(fresh).update(self.copy(vars(module)), _compiled_call_impl=None)
        return fresh


def _in_eval_mode(module: nn.Module) -> nn.Module:
    for part in module.modules():  # A subclass may override `eval`, and change weights there.
        part.training = False
    return module


def _on_cpu(tensor: Tensor) -> Tensor:
    return tensor.detach().to("cpu", torch.float32 if tensor.is_floating_point() else None)


def _cloned_on_cpu(tensor: Tensor) -> Tensor:
    clone = _on_cpu(tensor).clone()
    return nn.Parameter(clone, requires_grad=False) if isinstance(tensor, nn.Parameter) else clone
