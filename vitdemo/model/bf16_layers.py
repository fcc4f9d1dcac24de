"""Runs the linear layers of any network in bf16 on a CPU, and checks that its answers stay the same.

Only the matrix products are in bf16. Their results go on in fp32, so rounding errors do not pile up along the residual
stream as they do under `torch.autocast`. Convolutions and the classifier's last layer stay in fp32.
"""

import torch
from torch import Tensor, nn

from vitdemo.model.acceleration import PackedLinear, pack
from vitdemo.model.as_is import AsIsNetwork
from vitdemo.model.hardware import keep_freed_memory
from vitdemo.model.module_copies import copy_sharing_weights

MOST_CHANGE = 0.03  # of a probability
RIVALS = 3  # A change is measured among this many of the most probable classes.


class Bf16Linear(PackedLinear):
    def forward(self, x: Tensor, then_gelu: bool = False) -> Tensor:
        return super().forward(x, then_gelu).to(x.dtype)


def plain_linear_layers(network: AsIsNetwork) -> list[nn.Linear]:
    """Returns the layers that can run in bf16. A subclass or a pruned layer computes something of its own."""
    return [
        part
        for path, part in network.inner.named_modules()
        if type(part) is nn.Linear and "weight" in part._parameters and path != network.config.head
    ]


def switch_to_bf16(network: AsIsNetwork) -> None:
    keep_freed_memory()
    for layer in plain_linear_layers(network):
        pack(layer, torch.bfloat16, Bf16Linear)


def switch_to_fp32(network: AsIsNetwork) -> None:
    for part in network.modules():
        if isinstance(part, Bf16Linear):
            del part.cache, part.product_dtype
            part.__class__ = nn.Linear  # type: ignore[assignment]


@torch.no_grad()
def keeps_its_answers(network: AsIsNetwork, pixels: Tensor, multi_label: bool) -> bool:
    """Says whether bf16 would change no probability by over `MOST_CHANGE`, judging by these pictures.

    A model that is sure of a picture hides any error, so the logits are compared. A probability changes by at most a
    quarter of the change in the logits, which it does when two classes are tied.
    """
    trial = copy_sharing_weights(network)
    switch_to_bf16(trial)
    exact, rounded = network(pixels), trial(pixels)
    if not network.config.classes:  # These are embeddings.
        return bool(((rounded - exact).norm(dim=1) <= MOST_CHANGE * exact.norm(dim=1)).all())
    errors = (rounded - exact).gather(1, exact.topk(min(RIVALS, exact.shape[1])).indices)
    change = errors.abs().amax(dim=1) if multi_label else errors.amax(dim=1) - errors.amin(dim=1)
    return bool((change / 4 <= MOST_CHANGE).all())
