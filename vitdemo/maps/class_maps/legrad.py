"""Computes the LeGrad class map (Bousselham et al., 2025) from the gradients of the last layers' attention."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import grad

from vitdemo.maps.anatomy_arrays import embed_each
from vitdemo.maps.class_map_method import ClassMapMethod
from vitdemo.maps.class_pass import ClassPass
from vitdemo.model.families.family import Output


def legrad(class_pass: ClassPass, layers: int = 2) -> Tensor:
    """Returns how much the attention to each patch raises the class's score, summed over the last layers.

    In each layer the classifier scores the mean token. For a model with attention pooling, the authors pool the layer's
    tokens that way instead, and use the pooling's attention. Two layers is the authors' default. Layers whose
    heads are all off do not count.
    """
    network: Any = class_pass.model.vit
    trace, maps = class_pass.trace(keep="everything"), []
    for index in trace.attending_layers()[-layers:]:
        layer, state = trace.layers[index], trace.states[index + 1]
        if trace.pooling is None:
            embedding, attention = embed_each(network, state.mean(dim=1)), layer.attention
        else:
            pooled, attention = network.pool(state)
            embedding = network.head_layers(pooled)
        score = class_pass.score(Output(network.apply_head(embedding), embedding))
        [gradient] = grad(score, attention, retain_graph=True, materialize_grads=True)
        maps.append(gradient.relu().flatten(0, -2).mean(dim=0, dtype=torch.float32))
    return trace.on_grid(torch.stack(maps).sum(dim=0))


METHOD = ClassMapMethod(
    label="LeGrad",
    description="LeGrad uses the gradient of the class’s score with respect to the attention of the last two layers.",
    caption="Bright patches are the strongest evidence for “{label}”, according to LeGrad.",
    compute=legrad,
)
