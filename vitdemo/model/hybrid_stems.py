"""Stems: the CNNs that turn the pixels into a feature map in front of a hybrid ViT."""

from functools import partial
from itertools import pairwise

from torch import nn

from vitdemo.model.config import ViTConfig


def make_stem(config: ViTConfig) -> tuple[nn.Module, int]:
    """Returns the stem and the number of channels in its feature map. A pure ViT's stem changes nothing."""
    if config.stem == "conv":
        return _small_cnn(config.channels, 32, 64, 128), 128
    if config.stem == "resnet":
        return _resnet(config.channels, config.stem_blocks)
    return nn.Identity(), config.channels


def _small_cnn(*channels: int) -> nn.Module:
    stages: list[nn.Module] = []
    for before, after in pairwise(channels):
        stages += [nn.Conv2d(before, after, 3, padding=1, bias=False), nn.MaxPool2d(2)]
        stages += [nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*stages)


def _resnet(channels: int, blocks: tuple[int, ...]) -> tuple[nn.Module, int]:
    """Returns the ResNet of the ViT paper's hybrids and its channels. With no blocks, it is the first convolution."""
    from timm.layers import StdConv2dSame  # timm takes seconds to import, and pure ViTs do without it
    from timm.models.resnetv2 import ResNetV2, create_resnetv2_stem

    conv = partial(StdConv2dSame, eps=1e-8)
    if not blocks:
        return create_resnetv2_stem(channels, stem_type="same", preact=False, conv_layer=conv), 64
    resnet = ResNetV2(
        list(blocks), in_chans=channels, num_classes=0, global_pool="", preact=False, stem_type="same", conv_layer=conv
    )
    return resnet, resnet.num_features
