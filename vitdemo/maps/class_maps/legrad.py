"""LeGrad, of Bousselham et al. (2025)."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import grad

from vitdemo.maps.class_map_method import ClassMapMethod
from vitdemo.maps.class_pass import ClassPass
from vitdemo.maps.internals import classify_each


def legrad(class_pass: ClassPass, layers: int = 2) -> Tensor:
    """How the attention of each of the last layers moves the score of its mean token. Two is the authors' default.

    For a model that pools by attention, they pool each layer's tokens that way, and take that attention.
    """
    network: Any = class_pass.model.vit
    trace, maps = class_pass.trace(keep="everything"), []
    for layer, state in zip(trace.layers[-layers:], trace.states[1:][-layers:], strict=True):
        if trace.pooling is None:
            logits, attention = classify_each(network, state.mean(dim=1)), layer.attention
        else:
            pooled, attention = network.pool(state)
            logits = network.apply_head(pooled)
        [gradient] = grad(class_pass.score(logits), attention, retain_graph=True)
        maps.append(gradient.relu().flatten(0, -2).mean(dim=0, dtype=torch.float32))
    return trace.on_grid(torch.stack(maps).sum(dim=0))


METHOD = ClassMapMethod(
    label="LeGrad",
    description="A published method: gradients to the last two layers’ attention.",
    caption="Brighter patches are stronger evidence for “{label}”, by LeGrad.",
    compute=legrad,
)
