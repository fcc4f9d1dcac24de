"""From a config to a network: with random weights, or with weights that exist already."""

import torch
from torch import Tensor, nn

from vitdemo.model.cnn import CNNConfig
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


def make_network(config: ViTConfig | CNNConfig) -> nn.Module:
    return make_vit(config) if isinstance(config, ViTConfig) else config.make()


def logits_of(output: Trace | Tensor) -> Tensor:
    """A ViT gives a trace, and a CNN only its scores."""
    return output.logits if isinstance(output, Trace) else output


def build(config: ViTConfig | CNNConfig, weights: dict[str, Tensor]) -> nn.Module:
    """A network that holds exactly these weights, with no time spent on random ones."""
    with torch.device("meta"):
        network = make_network(config)
    # Copies, so that the file they were mapped from does not stay in memory.
    network.load_state_dict({name: tensor.clone() for name, tensor in weights.items()}, strict=True, assign=True)
    return network
