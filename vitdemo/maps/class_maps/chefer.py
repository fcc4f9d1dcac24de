"""The class map of Chefer, Gur and Wolf (2021)."""

import torch
from torch import Tensor
from torch.autograd import grad

from vitdemo.maps.class_map_method import ClassMapMethod
from vitdemo.maps.class_pass import ClassPass


def chefer(class_pass: ClassPass) -> Tensor:
    """R += mean over heads of relu(A x gradient) R, of which only the class token's row is wanted."""
    trace = class_pass.trace(keep="attention")
    attentions = [layer.attention for layer in trace.layers]
    score, row = class_pass.score(trace.logits), trace.query_weights()
    if trace.pooling is not None:  # one more attention, whose only row is that of the learned query
        [gradient] = grad(score, trace.pooling, retain_graph=True)
        row = (trace.pooling.detach() * gradient).relu()[0].mean(dim=0)
    gradients = grad(score, attentions)
    for attention, gradient in zip(attentions[::-1], gradients[::-1], strict=True):
        row = row + row @ (attention.detach() * gradient).relu_()[0].mean(dim=0, dtype=torch.float32)
    return trace.on_grid(row)


METHOD = ClassMapMethod(
    label="Chefer",
    description="A published method: rollout weighted by gradients.",
    caption="Brighter patches are stronger evidence for “{label}”, by Chefer’s method.",
    compute=chefer,
)
