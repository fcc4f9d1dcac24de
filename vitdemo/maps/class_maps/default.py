"""vitdemo's own class map. docs/methods.md has the rule."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd import grad

from vitdemo.maps.class_map_method import ClassMapMethod
from vitdemo.maps.class_maps import gradcam
from vitdemo.maps.class_pass import ClassPass
from vitdemo.maps.linearised_pass import LinearisedPass
from vitdemo.maps.sinks import sinks


def default_map(class_pass: ClassPass) -> Tensor:
    return _smoothed(shares_of_the_score(class_pass).sum(dim=0))


def shares_of_the_score(class_pass: ClassPass) -> Tensor:
    """[layers, rows, cols]: each patch token's share of the score. Below zero is evidence against.

    Only the last two thirds of the layers count: before that, tokens are still edges and colours.
    With attention pooling it is the last half, and the tokens that are pooled.
    A sink's share is about the whole picture, so it gets the median.
    """
    with LinearisedPass():
        trace = class_pass.trace(keep="attention")
    score = class_pass.score(trace.logits)
    if class_pass.against is None and not class_pass.model.multi_label:  # labels of that kind have no rivals
        score = score + _lead_over_the_rest(trace.logits[0], class_pass.index)
    depth = len(trace.layers)
    states = trace.states[depth // 3 : -1] if trace.pooling is None else trace.states[(depth + 1) // 2 :]
    gradients = grad(score, states)
    shares = torch.stack([torch.linalg.vecdot(x.detach(), g)[0] for x, g in zip(states, gradients, strict=True)])
    typical = shares[:, trace.prefix :].quantile(0.5, dim=1, keepdim=True)
    return trace.on_grid(torch.where(sinks(trace), typical, shares))


def _lead_over_the_rest(logits: Tensor, index: int) -> Tensor | int:
    rivals = torch.cat([logits[:index], logits[index + 1 :]])
    return logits[index] - rivals.logsumexp(dim=0) if len(rivals) else 0


def _smoothed(heat: Tensor, neighbour: float = 0.25) -> Tensor:
    line = heat.new_tensor([neighbour, 1, neighbour]) / (1 + 2 * neighbour)
    return F.conv2d(F.pad(heat[None], (1, 1, 1, 1), mode="replicate"), line.outer(line)[None, None])[0]


METHOD = ClassMapMethod(
    label="Default",
    description="vitdemo’s own method: each patch’s share of the class’s score.",
    caption="Orange or lit patches are evidence for “{label}”, and blue ones are evidence against.",
    compute=default_map,
    shares=shares_of_the_score,
    fallback=gradcam.METHOD,
)
