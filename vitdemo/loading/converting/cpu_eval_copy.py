"""A copy of someone's own model to experiment on, so that theirs is left as it is."""

import copy
from typing import Any

import torch
from torch import Tensor, nn


def cpu_eval_copy(module: nn.Module) -> Any:
    """In fp32 on the CPU, set to evaluate, and without the wrappers that compile it or spread it over devices.

    A deep copy would fail on what hooks and pruning leave in it.
    """
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return cpu_eval_copy(module.module)
    if "_orig_mod" in module._modules:  # from torch.compile
        return cpu_eval_copy(module.get_submodule("_orig_mod"))
    fresh = object.__new__(type(module))
    vars(fresh).update(
        {key: copy.copy(value) if key.startswith("_forward_") else value for key, value in vars(module).items()},
        training=False,
        _compiled_call_impl=None,
        _parameters={key: _plain(tensor) for key, tensor in module._parameters.items()},
        _buffers={key: _plain(tensor) for key, tensor in module._buffers.items()},
        _modules={key: None if part is None else cpu_eval_copy(part) for key, part in module._modules.items()},
    )
    return fresh


def _plain(tensor: Tensor | None) -> Tensor | None:
    if tensor is None:
        return None
    return tensor.detach().to("cpu", torch.float32 if tensor.is_floating_point() else None)
