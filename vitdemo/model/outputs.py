"""Finds the scores in what another library's network returns, and the logits behind a final softmax or sigmoid."""

from collections.abc import Mapping
from typing import Any, Literal, get_args

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

Ending = Literal["softmax", "log_softmax", "sigmoid"]


def vectors_in(output: Any) -> list[Tensor]:
    """Returns the tensors that could be the scores. The output may be a dict, a tuple or an object with `logits`."""
    output = getattr(output, "logits", output)
    if isinstance(output, Mapping):
        output = output.get("logits", list(output.values()))
    values = output if isinstance(output, tuple | list) else [output]
    return [each for each in values if isinstance(each, Tensor) and all(length == 1 for length in each.shape[2:])]


class LastEnding(TorchFunctionMode):
    """A context that remembers the last softmax or sigmoid of this thread: its name, its input and its result."""

    name: Ending | None = None
    logits: Tensor
    result: Tensor

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name: Any = getattr(func, "__name__", "").removesuffix("_")
        if name not in get_args(Ending):
            return func(*args, **kwargs or {})
        logits = (args[0] if args else kwargs["input"]).clone()  # `sigmoid_` would overwrite them.
        self.name, self.logits, self.result = name, logits, func(*args, **kwargs or {})
        return self.result

    def gives(self, scores: Tensor) -> bool:
        """Says whether the scores are its result, or the logarithm of a softmax's."""
        if not self.name or self.result.numel() != scores.numel():
            return False
        result = self.result.reshape(scores.shape)
        return torch.equal(result, scores) or (self.name == "softmax" and torch.equal(result.log(), scores))
