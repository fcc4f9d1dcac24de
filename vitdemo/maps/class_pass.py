"""Defines `ClassPass`, the differentiable forward pass from which every class map starts.

Gradients are returned and never stored on the weights, so any number of threads can share a model.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from vitdemo.intervention import NO_INTERVENTION, Intervention
from vitdemo.model.loaded import Model
from vitdemo.model.trace import Keep, Trace
from vitdemo.pictures.framing import Grid


@dataclass(frozen=True)
class ClassPass:
    """A model, a picture and the class whose score is to be explained."""

    model: Model
    pixels: Tensor  # [3, h, w]
    grid: Grid
    index: int  # the class to explain
    intervention: Intervention = NO_INTERVENTION
    against: int | None = None  # a second class, to ask why the model chose `index` rather than it

    def map_by(self, method: Callable[["ClassPass"], Tensor]) -> Tensor:
        """Returns the map that `method` computes. Gradients are on, even if the caller has turned them off."""
        with torch.inference_mode(False), torch.enable_grad():
            return method(self).detach()

    def score(self, logits: Tensor) -> Tensor:
        """Returns the number to explain from logits [1, classes]: the class's logit, minus that of `against`."""
        return logits[0, self.index] - (0 if self.against is None else logits[0, self.against])

    def trace(self, keep: Keep) -> Trace:
        """Runs the pass, and returns a trace whose tensors can be differentiated."""
        return self.model.trace(self.pixels[None].clone().requires_grad_(), self.grid, self.intervention, keep)
