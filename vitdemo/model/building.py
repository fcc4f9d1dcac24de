"""Makes the ViT that a config describes, with random weights."""

import torch
from torch import Tensor

from vitdemo.model.config import ViTConfig
from vitdemo.model.trace import Recorder, Trace
from vitdemo.model.variants import VariantBlock, VariantViT, is_as_in_the_paper
from vitdemo.model.vit import Encoder, ViT


class ClassTokenOnlyEncoder(Encoder):
    """Where the head reads the class token alone, the last block need not finish the patches.

    That saves most of a block, which is a fifth of a small model.
    """

    def forward(self, x: Tensor, recorder: Recorder) -> Tensor:
        *earlier, last = self
        x = Encoder(earlier).forward(x, recorder)
        x, attended = last(x, recorder.tokens_needed(last))
        recorder.add(last, x, attended)
        return x


def make_vit(config: ViTConfig) -> ViT:
    """With random weights."""
    if not is_as_in_the_paper(config):
        return VariantViT(config)
    network = ViT(config)
    with torch.device("meta"):
        last = VariantBlock(config, config.depth - 1)  # the kind of block that can stop early
    last.load_state_dict(network.blocks[-1].state_dict(), assign=True)
    network.blocks = ClassTokenOnlyEncoder([*network.blocks[:-1], last])
    return network


def logits_of(output: Trace | Tensor) -> Tensor:
    """A ViT gives a trace, and a CNN only its scores."""
    return output.logits if isinstance(output, Trace) else output
