"""What every class map starts from: one pass that can be differentiated.

Gradients are asked for and never stored, so any number of threads can share a model.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.autograd import grad

from vitdemo.intervention import NO_INTERVENTION, Intervention
from vitdemo.model.loaded import Model
from vitdemo.model.trace import Keep, Trace
from vitdemo.pictures.framing import Grid


@dataclass(frozen=True)
class ClassPass:
    model: Model
    pixels: Tensor  # [3, h, w]
    grid: Grid
    index: int  # of the class
    intervention: Intervention = NO_INTERVENTION
    against: int | None = None  # another class: why the one, rather than this?

    def map_by(self, method: Callable[["ClassPass"], Tensor]) -> Tensor:
        """Run `method` with gradients on, whatever the caller has turned off."""
        with torch.inference_mode(False), torch.enable_grad():
            return method(self).detach()

    def score(self, logits: Tensor) -> Tensor:
        """What is explained, of [1, classes]: the class's score, or its lead over the other's."""
        return logits[0, self.index] - (0 if self.against is None else logits[0, self.against])

    def trace(self, keep: Keep) -> Trace:
        return self.model.trace(self.pixels[None].clone().requires_grad_(), self.grid, self.intervention, keep)


def cnn_grad_cam(class_pass: ClassPass) -> Tensor:
    """A CNN's only class map: Grad-CAM on its last feature map."""
    cnn: Any = class_pass.model.network
    features = cnn.forward_features(class_pass.pixels[None].clone()).requires_grad_()
    [gradient] = grad(class_pass.score(cnn.forward_head(features)), features)
    return grad_cam(features[0], gradient[0])


def grad_cam(features: Tensor, gradient: Tensor) -> Tensor:
    """Selvaraju et al. (2017): each channel of [channels, rows, cols], weighted by its mean gradient."""
    return (gradient.mean(dim=(1, 2), keepdim=True) * features).sum(dim=0).relu()
