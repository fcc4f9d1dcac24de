"""Computes the class map of Chefer, Gur and Wolf (2021), which is a rollout weighted by gradients."""

import torch
from torch import Tensor
from torch.autograd import grad

from vitdemo.maps.class_map_method import ClassMapMethod
from vitdemo.maps.class_pass import ClassPass


def chefer(class_pass: ClassPass) -> Tensor:
    """Returns the relevance of each patch, [rows, cols].

    The paper updates a matrix R in each layer, by R += mean over heads of relu(attention × gradient) @ R. Only the
    class token's row of R is needed, so that row is computed from the last layer backwards.
    """
    trace = class_pass.trace(keep="attention")
    attentions = [layer.attention for layer in trace.layers]
    score, row = class_pass.score(trace), trace.query_weights()
    if trace.pooling is not None:  # attention pooling is one more layer, with a single row for its learned query
        [gradient] = grad(score, trace.pooling, retain_graph=True)
        row = (trace.pooling.detach() * gradient).relu()[0].mean(dim=0)
    gradients = grad(score, attentions, materialize_grads=True)  # A skipped layer's gradient is zero.
    for attention, gradient in zip(attentions[::-1], gradients[::-1], strict=True):
        row = row + row @ (attention.detach() * gradient).relu_()[0].mean(dim=0, dtype=torch.float32)
    return trace.on_grid(row)


METHOD = ClassMapMethod(
    label="Chefer",
    description="The method of Chefer and others (2021) is a rollout in which gradients weight the attention.",
    caption="Bright patches are the strongest evidence for “{label}”, according to Chefer’s method.",
    compute=chefer,
)
