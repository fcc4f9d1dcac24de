"""A patch embedding that takes patches of any size, and that can have a hybrid's CNN in front of it."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vitdemo.model.config import ViTConfig
from vitdemo.model.hybrid_stems import make_stem
from vitdemo.model.vit import cut_into_patches
from vitdemo.pictures.framing import Grid


class FlexiblePatchEmbedding(nn.Module):
    """Replaces the `PatchEmbedding` of vit.py. A hybrid cuts a CNN's feature map into patches, and not the pixels."""

    def __init__(self, config: ViTConfig) -> None:
        super().__init__()
        self.backbone, channels = make_stem(config)
        size = config.patch_size // config.stem_stride
        self.proj = nn.Conv2d(channels, config.width, size, stride=size, bias=not config.input_norm)

    def forward(self, pixels: Tensor, grid: Grid) -> Tensor:
        features = self.backbone(pixels)  # [B, C, height, width]. A pure ViT keeps the pixels
        size = features.shape[-1] // grid[1]
        patches = cut_into_patches(features, size)  # [B, N, C·size·size]
        return F.linear(patches, self.matrix(size), self.proj.bias)  # [B, N, D]

    def matrix(self, size: int) -> Tensor:
        """Returns the embedding matrix E for patches of this size, [D, C·size·size]."""
        return resample_kernel(self.proj.weight, size).flatten(1)


def resample_kernel(kernel: Tensor, size: int) -> Tensor:
    """Resizes a kernel [D, C, p, p] to [D, C, size, size], so that a resized patch gives nearly the same token.

    This is the pseudo-inverse resize of FlexiViT (Beyer et al., 2023), applied to one axis at a time.
    """
    trained = kernel.shape[-1]
    if size == trained:
        return kernel
    identity = torch.eye(trained)[None, None]
    resize = F.interpolate(identity, (size, trained), mode="bicubic", antialias=True)[0, 0]  # [size, p]
    undo = torch.linalg.pinv(resize).to(kernel)  # [p, size]
    return undo.T @ kernel @ undo
