"""Finds attention sinks: background patches whose tokens grow very long and draw attention (Darcet et al., 2024)."""

import torch
from torch import Tensor

from vitdemo.model.trace import Trace

SINK_RATIO = 3  # ordinary tokens stay under about twice the median norm; sinks reach 4 to 18 times


def relative_norms(trace: Trace) -> Tensor:
    """Returns the length of each token as it enters each layer, divided by the median patch's, [layers, T]."""
    norms = torch.stack([state[0].detach().norm(dim=-1) for state in trace.states[:-1]])
    return norms / norms[:, trace.prefix :].median(dim=1, keepdim=True).values.clamp_min(1e-30)


def sinks(trace: Trace) -> Tensor:
    """Returns a mask [T] of the patches whose tokens are sinks anywhere in the deeper half of the model."""
    sizes = relative_norms(trace)
    found = (sizes > SINK_RATIO)[len(sizes) // 2 :].any(dim=0)
    found[: trace.prefix] = False
    return found
