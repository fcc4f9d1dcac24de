"""Makes a disposable copy of a user's model, so that converting it leaves the original unchanged."""

import copy
from typing import Any

import torch
from torch import Tensor, nn


def cpu_eval_copy(module: nn.Module) -> Any:
    """Returns a copy in fp32 on the CPU, in eval mode, without torch.compile's or DataParallel's wrappers.

    `copy.deepcopy` would fail on the tensors that hooks and pruning leave in a module.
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
        _parameters={key: _on_cpu(tensor) for key, tensor in module._parameters.items()},
        _buffers={key: _on_cpu(tensor) for key, tensor in module._buffers.items()},
        _modules={key: None if part is None else cpu_eval_copy(part) for key, part in module._modules.items()},
    )
    return fresh


def _on_cpu(tensor: Tensor | None) -> Tensor | None:
    if tensor is None:
        return None
    return tensor.detach().to("cpu", torch.float32 if tensor.is_floating_point() else None)
