"""Defines `ClassPass`, the differentiable forward pass from which every class map starts.

Gradients are returned and never stored on the weights, so any number of threads can share a model.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from vitdemo.intervention import NO_INTERVENTION, Intervention
from vitdemo.model.loaded import Model
from vitdemo.model.trace import Keep, Trace
from vitdemo.pictures.framing import Grid

Target = int | Tensor  # a class, or another picture's embedding [D], to ask why the two pictures are alike


class Answer(Protocol):
    """What a pass over one picture ends in."""

    @property
    def logits(self) -> Tensor: ...  # [1, classes]
    @property
    def embedding(self) -> Tensor: ...  # [1, D]


@dataclass(frozen=True)
class ClassPass:
    """A model, a picture and the target whose score is to be explained."""

    model: Model
    pixels: Tensor  # [3, h, w]
    grid: Grid
    target: Target
    intervention: Intervention = NO_INTERVENTION
    against: Target | None = None  # a second target, to ask why the model chose the first rather than it

    def map_by(self, method: Callable[["ClassPass"], Tensor]) -> Tensor:
        """Returns the map that `method` computes. Gradients are on, even if the caller has turned them off."""
        with torch.inference_mode(False), torch.enable_grad():
            return method(self).detach()

    def score(self, answer: Answer) -> Tensor:
        """Returns the number to explain: the score of the target, minus that of `against`."""
        return _score_of(self.target, answer) - (0 if self.against is None else _score_of(self.against, answer))

    def score_with_lead(self, answer: Answer) -> Tensor:
        """Returns the score, plus the class's log-odds if it competes with all other classes."""
        if isinstance(self.target, Tensor) or self.against is not None or not self._has_rivals:
            return self.score(answer)
        return self.score(answer) + self.log_odds(answer.logits)[0]

    def log_odds(self, logits: Tensor) -> Tensor:
        """Returns the class's log-odds [B]: its logit minus the log-sum-exp of the other logits [B, classes].

        A class without rivals has a sigmoid, so its logit is its log-odds. A regressor gives its value.
        """
        index = int(self.target)
        if not self._has_rivals:
            return logits[:, index]
        return logits[:, index] - torch.cat([logits[:, :index], logits[:, index + 1 :]], dim=1).logsumexp(dim=1)

    @property
    def _has_rivals(self) -> bool:
        return self.model.task.has_rivals and len(self.model.labels) > 1

    def trace(self, keep: Keep) -> Trace:
        """Runs the pass, and returns a trace whose tensors can be differentiated."""
        return self.model.trace(self.pixels[None].clone().requires_grad_(), self.grid, self.intervention, keep)


def _score_of(target: Target, answer: Answer) -> Tensor:
    """Returns a class's logit, or the cosine between two embeddings.

    The embedding's length counts as a constant. Otherwise no scaling of the features would change the cosine, and their
    shares would add up to zero.
    """
    if not isinstance(target, Tensor):
        return answer.logits[0, target]
    own = answer.embedding[0].float()
    return own @ F.normalize(target.to(own.device), dim=0) / own.detach().norm().clamp_min(1e-12)
