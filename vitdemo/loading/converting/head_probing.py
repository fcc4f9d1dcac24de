"""The classifier of someone's own model, measured by what it does, however its code is written.

A linear piece is known from its answers to zero and to each unit vector. So their model runs once, with such probes in
place of what its head would read. At each activation, what arrives is one piece's answers, and new probes go on.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from vitdemo.loading.converting.unsupported import UnsupportedPart

CHECKS = 4  # random probes, which show whether a piece is linear
ENDINGS: dict[str, Callable[[Tensor], Tensor]] = {  # from scores to probabilities
    "softmax": lambda scores: scores.softmax(dim=-1),
    "log_softmax": lambda scores: scores.log_softmax(dim=-1),
    "sigmoid": torch.sigmoid,
}
_ACTIVATIONS = ("relu", "gelu", "silu", "tanh", "layer_norm", *ENDINGS)  # by the names of torch's functions


class ProbesNotRead(UnsupportedPart):
    """Their head answers without reading the probes, so it takes its input from an earlier place."""


class Linear(NamedTuple):
    weight: Tensor  # [out, in]
    bias: Tensor

    @property
    def changes_nothing(self) -> bool:
        is_square = self.weight.shape[0] == self.weight.shape[1]
        return is_square and not self.bias.any() and torch.equal(self.weight, torch.eye(len(self.weight)))


class Activation(NamedTuple):
    name: str
    weights: dict[str, Tensor]  # a norm's


@dataclass
class Head:
    layers: list[Linear | Activation] = field(default_factory=list)  # the last is linear
    ending: str | None = None  # one of ENDINGS


def probes(width: int) -> Tensor:
    """[1 + width + CHECKS, width]."""
    checks = 3 * torch.randn(CHECKS, width, generator=torch.Generator().manual_seed(0))
    return torch.cat([torch.zeros(1, width), torch.eye(width), checks])


def linear_from(answers: Tensor, width: int, what: str) -> Linear:
    """The linear layer that gives these answers to `probes(width)`."""
    if len(answers) != 1 + width + CHECKS:
        raise ProbesNotRead(f"{what} does not read the ViT’s last tokens")
    answers = answers.detach().reshape(len(answers), -1).float()
    bias, expected = answers[0].clone(), answers[-CHECKS:]
    weight = (answers[1:-CHECKS] - bias).T.contiguous()
    if not (F.linear(probes(width)[-CHECKS:], weight, bias) - expected).abs().max() <= 1e-3 * expected.abs().max():
        raise UnsupportedPart(
            f"{what} has a step that is not linear, and is none of ReLU, GELU, SiLU, tanh and LayerNorm"
        )
    return Linear(weight, bias)


class HeadProbe(TorchFunctionMode):
    """Run their model within it, put `send(width)` where its head begins, and give its output to `finish`."""

    def __init__(self, what: str) -> None:
        super().__init__()
        self._what, self._head = what, Head()
        self._widths: list[int] = []  # of the probes that were sent

    def send(self, width: int) -> Tensor:
        self._widths.append(width)
        return probes(width)

    def _receive(self, answers: Tensor) -> Linear:
        """Answers to earlier probes show that what came since leads nowhere, as a pooler that nobody reads."""
        while len(self._widths) > 1 and len(answers) != 1 + self._widths[-1] + CHECKS:
            del self._widths[-1], self._head.layers[-2:]
        return linear_from(answers, self._widths[-1], self._what)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", "").removesuffix("_"), kwargs or {}
        if not self._widths or name not in _ACTIVATIONS:
            return func(*args, **kwargs)
        piece = self._receive(args[0])
        self._head.layers.append(piece)
        width, weights = len(piece.bias), {}
        if name == "layer_norm":
            plain = {"weight": torch.ones(width), "bias": torch.zeros(width)}
            weights = {key: plain[key] if kwargs.get(key) is None else kwargs[key] for key in plain}
        self._head.layers.append(Activation("gelu_tanh" if kwargs.get("approximate") == "tanh" else name, weights))
        return self.send(width)

    def finish(self, output: Tensor) -> Head:
        head, last = self._head, self._receive(output)
        before = head.layers[-1] if head.layers else None
        if isinstance(before, Activation) and before.name in ENDINGS and last.changes_nothing:
            head.ending = before.name
            head.layers.pop()
        else:
            head.layers.append(last)
        if early := [layer.name for layer in head.layers if isinstance(layer, Activation) and layer.name in ENDINGS]:
            raise UnsupportedPart(f"{self._what} goes on after a {early[0]}")
        return head
