"""The Vision Transformer of Dosovitskiy et al. (2021), in the order that the data flows.

    z_0  = [class; patch_1 E; ...; patch_N E] + positions      (1)
    z'_l = z_(l-1) + Attention(Norm(z_(l-1)))                  (2)
    z_l  = z'_l + MLP(Norm(z'_l))                              (3)
    y    = Head(Norm(z_L[class]))                              (4)

Shapes: B pictures, N patches, T tokens (N and the class token), D numbers per token, H heads.
Parameters have timm's names, so published weights load as they are. Nothing is kept between calls.
Later models depart from the paper in small ways, which are in variants.py. building.py puts a model
together, and lets its last block skip the tokens that nobody reads.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vitdemo.intervention import NO_INTERVENTION, Intervention
from vitdemo.model.config import ViTConfig
from vitdemo.model.layers import learned_tokens, make_activation, make_norm
from vitdemo.model.positions import PositionFitter
from vitdemo.model.resample import resample_kernel
from vitdemo.model.stems import make_stem
from vitdemo.model.trace import AttentionActivations, Keep, Recorder, Trace
from vitdemo.pictures.framing import Grid, to_patches


class PatchEmbedding(nn.Module):
    """Cuts the picture into patches and projects each to a token. A hybrid cuts a CNN's feature map."""

    def __init__(self, config: ViTConfig) -> None:
        super().__init__()
        self.backbone, channels = make_stem(config)
        size = config.patch_size // config.stem_stride
        self.proj = nn.Conv2d(channels, config.width, size, stride=size, bias=not config.input_norm)

    def forward(self, pixels: Tensor, grid: Grid) -> Tensor:
        features = self.backbone(pixels)  # [B, C, height, width]; a pure ViT keeps the pixels
        patches = to_patches(features, grid)  # [B, N, C, P, P]
        return F.linear(patches.flatten(2), self.kernel(patches.shape[-1]), self.proj.bias)  # [B, N, D]

    def kernel(self, size: int) -> Tensor:
        """The matrix E of equation 1, for patches of any size: [D, C * size * size]."""
        return resample_kernel(self.proj.weight, size).flatten(1)


class Attention(nn.Module):
    """Every token gathers from every token, in H independent heads."""

    def __init__(self, config: ViTConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.qkv = nn.Linear(config.width, 3 * config.width, bias=config.qkv_bias)
        self.proj = nn.Linear(config.width, config.width)

    def forward(self, x: Tensor) -> tuple[Tensor, AttentionActivations]:
        queries, keys, values = self.split(x)
        weights = self.attend(queries, keys)
        return self.gather(weights, values), AttentionActivations(x, queries, keys, values, weights)

    def split(self, x: Tensor) -> list[Tensor]:
        """Make each token's query, key and value, for each head."""
        qkv = self.qkv(x).unflatten(-1, (3, self.heads, -1))  # [B, T, 3, H, D/H]
        return [part.transpose(1, 2).contiguous() for part in qkv.unbind(2)]  # [B, H, T, D/H] each

    def attend(self, queries: Tensor, keys: Tensor) -> Tensor:
        """Decide how much each token takes from each other token."""
        scores = (queries * queries.shape[-1] ** -0.5) @ keys.mT  # [B, H, T, T]
        return scores.softmax(dim=-1)

    def gather(self, weights: Tensor, values: Tensor) -> Tensor:
        """Take it, and join the heads into one token again."""
        gathered = weights @ values  # [B, H, T, D/H]
        return self.proj(gathered.transpose(1, 2).flatten(2))  # [B, T, D]


class MLP(nn.Module):
    """Works on each token by itself."""

    def __init__(self, config: ViTConfig) -> None:
        super().__init__()
        self.fc1 = nn.Linear(config.width, config.mlp_width)
        self.act = make_activation(config)
        self.fc2 = nn.Linear(config.mlp_width, config.width)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc2(self.act(self.fc1(x)))  # [B, T, D] -> [B, T, 4D] -> [B, T, D]


class Block(nn.Module):
    """One layer: two branches, each added to what was there."""

    def __init__(self, config: ViTConfig) -> None:
        super().__init__()
        self.norm1 = make_norm(config)
        self.attn = Attention(config)
        self.norm2 = make_norm(config)
        self.mlp = MLP(config)

    def forward(self, x: Tensor) -> tuple[Tensor, AttentionActivations]:
        gathered, attended = self.attn(self.norm1(x))
        x = x + gathered  # equation 2
        x = x + self.mlp(self.norm2(x))  # equation 3
        return x, attended._replace(update=gathered)


class Encoder(nn.ModuleList):
    """The blocks, one after another. The recorder keeps what the maps are made from."""

    def forward(self, x: Tensor, recorder: Recorder) -> Tensor:
        for block in self:
            x, attended = block(x)
            recorder.add(block, x, attended)
        return x


class ViT(nn.Module):
    def __init__(self, config: ViTConfig) -> None:
        super().__init__()
        self.config = config
        self.patch_embed = PatchEmbedding(config)
        self.cls_token = learned_tokens(1, config.width)
        self.pos_embed = learned_tokens(1 + config.patches, config.width)
        self.fit_positions = PositionFitter(config)
        self.blocks = Encoder(Block(config) for _ in range(config.depth))
        self.norm = make_norm(config)
        self.head = nn.Linear(config.width, config.classes)

    def forward(
        self,
        pixels: Tensor,
        grid: Grid | None = None,
        intervention: Intervention = NO_INTERVENTION,
        keep: Keep = "nothing",
    ) -> Trace:
        """From [B, 3, height, width] to a trace: the class scores, the tokens, and as much more as `keep` says."""
        grid = grid or self.config.grid
        x = self.embed(pixels, grid, intervention)  # equation 1
        recorder = Recorder(self.config, grid, keep, x)
        x = self.blocks(x, recorder)  # equations 2 and 3, in every layer
        return recorder.finish(self.classify(x))  # equation 4

    def embed(self, pixels: Tensor, grid: Grid, intervention: Intervention) -> Tensor:
        x = self.prepend_tokens(self.patch_embed(pixels, grid))  # [B, T, D]
        return x + self.positions(grid) if intervention.positions else x

    def prepend_tokens(self, patches: Tensor) -> Tensor:
        class_token = self.cls_token.expand(len(patches), -1, -1)  # the same for every picture
        return torch.cat([class_token, patches], dim=1)  # [B, N, D] -> [B, T, D]

    def positions(self, grid: Grid) -> Tensor:
        """What is added to each token to say where it stands: [T, D]."""
        return self.fit_positions(self.pos_embed, grid)

    def summarise(self, tokens: Tensor) -> Tensor:
        """What the head reads, which is the class token: [B, T, D] to [B, D]."""
        return self.norm(tokens[:, 0])

    def classify(self, tokens: Tensor) -> Tensor:
        """A score for each class: [B, classes]."""
        return self.head(self.summarise(tokens))
