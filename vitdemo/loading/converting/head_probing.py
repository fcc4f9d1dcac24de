"""Measures the classifier of another library's model by running it, so that it does not matter how it is coded.

A linear function is fully known from its outputs for zero and for each unit vector. These inputs are the probes. The
model runs once, with a batch of probes in place of its classifier's input. Whatever arrives at an activation function
is the output of one linear piece. That piece is recorded, and fresh probes are sent on to the next.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from vitdemo.loading.converting.unsupported import UnsupportedPart

CHECKS = 4  # the number of random probes, which show whether a piece is linear
ENDINGS: dict[str, Callable[[Tensor], Tensor]] = {  # These turn scores into probabilities.
    "softmax": lambda scores: scores.softmax(dim=-1),
    "log_softmax": lambda scores: scores.log_softmax(dim=-1),
    "sigmoid": torch.sigmoid,
}
_ACTIVATIONS = ("relu", "gelu", "silu", "tanh", "layer_norm", *ENDINGS)  # the names of torch's functions


class ProbesNotRead(UnsupportedPart):
    """The classifier answered without reading the probes, so it takes its input from an earlier part."""


class Linear(NamedTuple):
    weight: Tensor  # [out, in]
    bias: Tensor

    @property
    def changes_nothing(self) -> bool:
        is_square = self.weight.shape[0] == self.weight.shape[1]
        return is_square and not self.bias.any() and torch.equal(self.weight, torch.eye(len(self.weight)))


class Activation(NamedTuple):
    name: str
    weights: dict[str, Tensor]  # empty, except for a LayerNorm


@dataclass
class Head:
    """A measured classifier: linear layers with activations between them, and perhaps a softmax or a sigmoid."""

    layers: list[Linear | Activation] = field(default_factory=list)  # The last one is linear.
    ending: str | None = None  # one of ENDINGS


def probes(width: int) -> Tensor:
    """Returns zero, each unit vector, and a few random vectors: [1 + width + CHECKS, width]."""
    checks = 3 * torch.randn(CHECKS, width, generator=torch.Generator().manual_seed(0))
    return torch.cat([torch.zeros(1, width), torch.eye(width), checks])


def linear_from(answers: Tensor, width: int, what: str) -> Linear:
    """Returns the linear layer that gives these answers to `probes(width)`, or refuses if no linear layer does."""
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
    """Intercepts activation functions to measure a classifier piece by piece.

    Run the model inside this context, put `send(width)` where the classifier's input would be, and give the model's
    output to `finish`.
    """

    def __init__(self, what: str) -> None:
        super().__init__()
        self._what, self._head = what, Head()
        self._widths: list[int] = []  # the width of each set of probes that was sent

    def send(self, width: int) -> Tensor:
        self._widths.append(width)
        return probes(width)

    def _receive(self, answers: Tensor) -> Linear:
        """Returns the linear piece that gave these answers.

        Answers to earlier probes mean that the pieces since then were a dead end, such as a pooler that nothing reads.
        Those pieces are dropped.
        """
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
            raise UnsupportedPart(f"{self._what} has more layers after a {early[0]}")
        return head
