"""A complete Vision Transformer (ViT) in one file, in the order that the data flows. Start reading here.

A ViT cuts a picture into square patches and turns each patch into a vector, called a token. A stack of blocks lets
the tokens exchange information, and a linear classifier reads the result. These are the four equations of
"An Image is Worth 16x16 Words" (Dosovitskiy et al., 2021), where x is the sequence of tokens:

    (1)  x = [class token, patch_1 E, ..., patch_N E] + position embeddings
    (2)  x = x + Attention(LayerNorm(x))        in every block
    (3)  x = x + MLP(LayerNorm(x))              in every block
    (4)  y = LayerNorm(x[class token])          which the classifier reads

A comment such as [B, T, D] gives the shape of a tensor. The numbers here are those of ViT-S/16:

    B  pictures in the batch                    D  numbers in a token: 384
    P  pixels along a patch's side: 16          H  attention heads: 6
    N  patches: (224 / 16)² = 196               d  numbers in one head's share of a token: D / H = 64
    T  tokens: N + the class token = 197

This file needs only PyTorch. Its parameters have the names that timm uses, so published weights load as they are:

    model = ViT(ViTSizes())
    model.load_state_dict(timm.create_model("vit_small_patch16_224", pretrained=True).state_dict())
    probabilities = model(pixels).softmax(dim=-1)  # for pixels [B, 3, 224, 224] from -1 to 1

vitdemo runs the same network as `TracedViT`, in traced_vit.py, which also records what happens inside it.
"""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn


@dataclass(frozen=True)
class ViTSizes:
    """The sizes of a ViT. The defaults are those of ViT-S/16, which has 22 million parameters."""

    image_size: int = 224  # pixels along the picture's side
    patch_size: int = 16  # P
    width: int = 384  # D
    depth: int = 12  # the number of blocks, which are also called layers
    heads: int = 6  # H
    mlp_ratio: float = 4.0  # how many times wider than a token the MLP's hidden layer is
    classes: int = 1000

    @property
    def mlp_width(self) -> int:
        return round(self.width * self.mlp_ratio)


def cut_into_patches(pixels: Tensor, size: int) -> Tensor:
    """Cuts pictures into squares of `size` pixels, in reading order, and flattens each square into one row."""
    batch, channels, height, width = pixels.shape
    rows, cols = height // size, width // size
    squares = pixels.reshape(batch, channels, rows, size, cols, size)  # [B, 3, rows, P, cols, P]
    squares = squares.permute(0, 2, 4, 1, 3, 5)  # [B, rows, cols, 3, P, P]
    return squares.reshape(batch, rows * cols, channels * size * size)  # [B, N, 3·P·P]


class PatchEmbedding(nn.Module):
    """Turns each patch into a token, by multiplying its pixels by one learned matrix, E."""

    def __init__(self, sizes: ViTSizes) -> None:
        super().__init__()
        self.patch_size = sizes.patch_size
        # Published weights store E as a convolution that moves one whole patch at a time, which computes the same.
        self.proj = nn.Conv2d(3, sizes.width, kernel_size=sizes.patch_size, stride=sizes.patch_size)

    def forward(self, pixels: Tensor) -> Tensor:
        patches = cut_into_patches(pixels, self.patch_size)  # [B, N, 3·P·P]
        matrix = self.proj.weight.flatten(1)  # [D, 3·P·P]
        return F.linear(patches, matrix, self.proj.bias)  # [B, N, D]


class Attention(nn.Module):
    """Multi-head self-attention, the only place where tokens exchange information.

    Each token makes a query (what it looks for), a key (what it can be found by) and a value (what it passes on).
    It then receives a weighted average of all the values, with most weight where a key matches its query.
    H heads do this side by side, each with its own queries, keys and values, so each can look for something else.
    """

    def __init__(self, sizes: ViTSizes) -> None:
        super().__init__()
        self.heads = sizes.heads
        self.qkv = nn.Linear(sizes.width, 3 * sizes.width)
        self.proj = nn.Linear(sizes.width, sizes.width)

    def forward(self, x: Tensor) -> Tensor:
        queries, keys, values = self.project_qkv(x)
        mixed = self.mix_values(queries, keys, values)
        return self.merge_heads(mixed)

    def project_qkv(self, x: Tensor) -> list[Tensor]:
        """Returns the queries, the keys and the values of all heads. One linear layer computes them all."""
        qkv = self.qkv(x).unflatten(-1, (3, self.heads, -1))  # [B, T, D] -> [B, T, 3, H, d]
        return [part.transpose(1, 2).contiguous() for part in qkv.unbind(2)]  # [B, H, T, d] each

    def mix_values(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """Computes softmax(Q Kᵀ / √d) V in each head. This is scaled dot-product attention.

        A score is a sum of d products, so its standard deviation grows as √d. Dividing by √d undoes that.
        Otherwise the softmax would put nearly all weight on one token, and its gradients would be too small to learn.
        """
        d = queries.shape[-1]
        scores = queries @ keys.transpose(-2, -1) / math.sqrt(d)  # [B, H, T, T]: rows are queries, columns are keys
        weights = scores.softmax(dim=-1)  # each row sums to 1. There is no mask: every token sees every token
        return weights @ values  # [B, H, T, d]

    def merge_heads(self, mixed: Tensor) -> Tensor:
        """Concatenates the results of the heads, and combines them with one more linear layer."""
        return self.proj(mixed.transpose(1, 2).flatten(2))  # [B, H, T, d] -> [B, T, D]


class MLP(nn.Module):
    """A multi-layer perceptron, which transforms each token by itself. It holds two thirds of a block's parameters."""

    def __init__(self, sizes: ViTSizes) -> None:
        super().__init__()
        self.fc1 = nn.Linear(sizes.width, sizes.mlp_width)
        # GELU is a smooth ReLU: it keeps large positive numbers, and brings negative ones close to zero.
        # Without it, the two linear layers would amount to a single one.
        self.act: nn.Module = nn.GELU()
        self.fc2 = nn.Linear(sizes.mlp_width, sizes.width)

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.act(self.fc1(x))  # [B, T, D] -> [B, T, 4·D]
        return self.fc2(hidden)  # [B, T, D]


class Block(nn.Module):
    """One layer of the Transformer: attention, and then the MLP.

    Each of the two is added to its own input. This residual connection means that a block only has to learn a change,
    and it lets gradients reach the first block. LayerNorm keeps the inputs of both on one scale: it gives each token
    mean 0 and standard deviation 1 over its D numbers, and then applies a learned scale and shift.
    """

    def __init__(self, sizes: ViTSizes) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(sizes.width, eps=1e-6)
        self.attn = Attention(sizes)
        self.norm2 = nn.LayerNorm(sizes.width, eps=1e-6)
        self.mlp = MLP(sizes)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attn(self.norm1(x))  # equation 2
        x = x + self.mlp(self.norm2(x))  # equation 3
        return x  # [B, T, D], the shape that came in, so blocks can be stacked


class ViT(nn.Module):
    """The whole model, from pixels to a score for each class."""

    def __init__(self, sizes: ViTSizes) -> None:
        super().__init__()
        patches = (sizes.image_size // sizes.patch_size) ** 2
        self.patch_embed = PatchEmbedding(sizes)
        self.cls_token = nn.Parameter(0.02 * torch.randn(1, 1, sizes.width))
        self.pos_embed = nn.Parameter(0.02 * torch.randn(1, 1 + patches, sizes.width))
        self.blocks = nn.ModuleList(Block(sizes) for _ in range(sizes.depth))
        self.norm = nn.LayerNorm(sizes.width, eps=1e-6)
        self.head = nn.Linear(sizes.width, sizes.classes)  # the classifier, which is no attention head

    def forward(self, pixels: Tensor) -> Tensor:
        x = self.embed(pixels)  # equation 1: [B, 3, height, width] -> [B, T, D]
        for block in self.blocks:
            x = block(x)  # equations 2 and 3
        return self.classify(x)  # equation 4: [B, T, D] -> [B, classes]

    def embed(self, pixels: Tensor) -> Tensor:
        """Returns the tokens that enter the first block."""
        x = self.patch_embed(pixels)  # [B, N, D]
        # The class token belongs to no patch, and starts the same for every picture. Through attention it collects
        # what the classifier needs.
        class_token = self.cls_token.expand(len(x), -1, -1)  # [B, 1, D]
        x = torch.cat([class_token, x], dim=1)  # [B, T, D]
        # The blocks ignore the order of the tokens, so each token gets a learned vector that says where it is.
        return x + self.pos_embed

    def classify(self, x: Tensor) -> Tensor:
        """Returns the logits, a score for each class. Softmax turns them into probabilities."""
        class_token = self.norm(x[:, 0])  # [B, D]. The patches' tokens are not read
        return self.head(class_token)  # [B, classes]
