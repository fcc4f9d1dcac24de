"""A network that runs as it is: Swin, ConvNeXt, a ResNet, or anyone's own module from pixels to scores.

A plain ViT is converted to our own, which shows its attention. Any other network keeps its own code, and `AsIsNetwork`
gives all of them one interface.
"""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from vitdemo.errors import check_choice, check_count
from vitdemo.model.blueprint import Blueprint
from vitdemo.model.module_copies import copy_sharing_weights
from vitdemo.model.outputs import Ending, LastEnding, vectors_in
from vitdemo.model.stages import Stages, find_stages

SMALLEST_SIDE, LARGEST_SIDE = 8, 2048  # of a network's input, in pixels


@dataclass(frozen=True, kw_only=True)
class AsIsConfig:
    """What vitdemo knows about a network that runs as it is. Most of it was measured by running the network."""

    blueprint: Blueprint | None  # It is None for a network that only its owner's code can build.
    input_size: tuple[int, int] = (224, 224)  # height and width, in pixels
    channels: int = 3
    size_step: int | None = None  # It takes pictures whose sides are multiples of this, or else only its input size.
    patch_size: int  # The network may have no patches. This is the side of one cell of a map, in pixels.
    classes: int
    stages: int = 4  # the number of steps at which its features can be shown
    gigaflops: float  # the cost of one pass at its input size
    head: str | None = None  # the path of its classifier's last layer, whose input is the embedding
    ending: Ending | None = None  # It ends in this function, whose input vitdemo takes as the logits.
    has_one_logit: bool = False  # Its single output z stands for two classes, with the logits -z / 2 and z / 2.
    new_head_width: int | None = None  # A fine-tuned linear layer on an embedding this long replaces its classifier.

    def __post_init__(self) -> None:
        check_choice("number of channels", self.channels, (1, 3))
        check_count("number of classes", self.classes, least=0)
        for length in (self.patch_size, self.size_step or 1):
            check_count("length in pixels", length, least=1)
        for length in self.input_size:
            check_count("length of a side", length, least=self.patch_size)

    @property
    def patch_sizes(self) -> tuple[int, ...]:
        return (self.patch_size,)


class AsIsNetwork(nn.Module):
    """Wraps the owner's module, `inner`, so that it gives logits and an embedding, and threads can share it.

    Some modules change their own attributes during a pass. Transformers' Swin, for example, shrinks its windows for a
    small picture and leaves them so. Every pass therefore runs on a private copy, which shares only the weights.
    """

    def __init__(self, config: AsIsConfig, inner: nn.Module) -> None:
        super().__init__()
        self.config, self.inner = config, inner
        self.new_head = nn.Linear(config.new_head_width, config.classes) if config.new_head_width else None

    @property
    def stages(self) -> Stages:
        """Returns the network's blocks and stages. They are found by running it once."""
        device = next(self.parameters()).device
        return find_stages(self, (self.config.channels, *self.config.input_size), device)

    def forward(self, pixels: Tensor) -> Tensor:
        """Returns the logits, [B, classes]. A network with no classes returns its embedding, [B, D]."""
        logits, embedding = self.run(pixels)
        return logits if self.config.classes else embedding

    def run(self, pixels: Tensor, watch: Callable[[nn.Module], object] | None = None) -> tuple[Tensor, Tensor]:
        """Returns the logits, [B, classes], and the embedding, [B, D].

        `watch` is first given this pass's copy of `inner`. Hooks that it registers there need not be removed.
        """
        config, inner, head_inputs = self.config, copy_sharing_weights(self.inner), list[Tensor]()
        if config.head is not None:
            head = inner.get_submodule(config.head)
            head.forward = partial(_run_head, head, head.forward, head_inputs)
        if watch:
            watch(inner)
        ending = LastEnding()
        with ending if config.ending else nullcontext():
            output = inner(pixels.clone())  # The network may change its input in place.
        scores = (ending.logits if config.ending else vectors_in(output)[0]).reshape(len(pixels), -1).float()
        embedding = head_inputs[-1].reshape(len(pixels), -1) if head_inputs else scores
        if self.new_head:
            return self.new_head(embedding), embedding
        if config.has_one_logit:
            return torch.cat([-scores, scores], dim=1) / 2, embedding
        return scores[:, : config.classes], embedding


def _run_head(head: nn.Module, forward: Callable[..., Any], inputs: list[Tensor], x: Tensor, *args: Any) -> Any:
    """Runs the classifier's last layer, and adds its input, averaged over any positions, to `inputs`."""
    channels_last = x.movedim(1, -1) if isinstance(head, nn.Conv1d | nn.Conv2d) else x
    inputs.append(channels_last.flatten(1, -2).mean(dim=1) if x.ndim > 2 else x)
    return forward(x, *args)
