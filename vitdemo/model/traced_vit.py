"""The ViT that vitdemo runs: the network of vit.py, with a trace of each pass and the options of later models.

Read vit.py first, which explains the shapes. With the default options, `TracedViT` has the same parameters and gives
the same logits. It differs in four ways:

- A pass returns a `Trace`, which holds the tokens and the attention weights as well as the logits.
- A pass takes any grid of patches, and an `Intervention` that switches parts of the network off.
- `ViTConfig` can add what other ViTs have, such as a hybrid's CNN, registers or rotary positions.
- The last block computes only the tokens that will be read. That saves most of a block.

A saved run numbers its optimiser's state by the order of the parameters, so the constructors must keep their order.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vitdemo.intervention import NO_INTERVENTION, Intervention
from vitdemo.model.attention_pool import AttentionPool
from vitdemo.model.config import ViTConfig
from vitdemo.model.flexible_patches import FlexiblePatchEmbedding
from vitdemo.model.gates import ALL_ON, Gates, gated, gates_of
from vitdemo.model.positions import PositionFitter, sincos_positions
from vitdemo.model.rotary import rotary_angles, rotate
from vitdemo.model.trace import AttentionActivations, Keep, Recorder, Trace
from vitdemo.model.variant_layers import (
    DropPath,
    GatedMLP,
    LayerScale,
    learned_tokens,
    make_head_layers,
    make_mlp,
    make_norm,
)
from vitdemo.model.vit import Attention
from vitdemo.pictures.framing import Grid


class TracedAttention(Attention):
    """Attention that also returns its queries, keys, values and weights."""

    def __init__(self, config: ViTConfig) -> None:
        super().__init__(config)
        if not config.qkv_bias:
            self.qkv.register_parameter("bias", None)

    def forward(  # type: ignore[override]
        self,
        x: Tensor,
        *,
        outputs: int | None = None,
        angles: Tensor | None = None,
        gates: Gates = ALL_ON,
        keeps_weights: bool = True,
    ) -> tuple[Tensor, AttentionActivations]:
        """Weighs all tokens, but returns only the first `outputs` of them. `angles` are rotary positions.

        Without `keeps_weights`, nobody will read the weights, so they may be incomplete or empty.
        """
        queries, keys, values = self.project_qkv(x)
        if angles is not None:
            queries, keys = rotate(queries, angles), rotate(keys, angles)
        asking = queries if keeps_weights else _first(queries, outputs)
        if keeps_weights or (x.is_cpu and queries.dtype == torch.bfloat16):
            scores = (asking * asking.shape[-1] ** -0.5) @ keys.mT  # the queries are fewer numbers to divide by √d
            weights = scores.softmax(dim=-1)  # [B, H, T, T]
            mixed = _first(weights, outputs) @ values
        else:  # PyTorch's fused attention is faster, except in bf16 on a CPU
            weights, mixed = x.new_empty(0), F.scaled_dot_product_attention(asking, keys, values)
        if gates.heads is not None:
            mixed = gated(mixed, gates.heads[..., None, None])
        return self.merge_heads(mixed), AttentionActivations(x, queries, keys, values, weights)


class TracedBlock(nn.Module):
    """A block that may have its norms after the branches, LayerScale, a gated MLP, and dropout."""

    def __init__(self, config: ViTConfig, layer: int) -> None:
        super().__init__()
        self.norms_come_first = config.norm_place == "pre"
        self.norm1 = make_norm(config)
        self.attn = TracedAttention(config)
        self.norm2 = make_norm(config)
        self.mlp = make_mlp(config) if config.mlp == "plain" else GatedMLP(config)
        self.ls1 = LayerScale(config.width) if config.layer_scale else None
        self.ls2 = LayerScale(config.width) if config.layer_scale else None
        rate = config.drop_path * (layer + 1) / config.depth  # deeper branches are dropped more often
        self.drop = nn.Sequential(nn.Dropout(config.dropout), DropPath(rate)) if config.dropout or rate else None

    def forward(
        self, x: Tensor, *, outputs: int | None = None, gates: Gates = ALL_ON, **options: Any
    ) -> tuple[Tensor, AttentionActivations]:
        """Returns the first `outputs` tokens, or by default all, and what the attention computed."""
        given = self.norm1(x) if self.norms_come_first else x
        update, activations = self.attn(given, outputs=outputs, gates=gates, **options)
        x = _first(x, outputs)
        if gates.skipped:  # the attention ran only so that its weights can be shown
            update = torch.zeros_like(update)
        elif self.norms_come_first:
            x = x + self.scaled(update, self.ls1)
            x = x + self.scaled(self.run_mlp(self.norm2(x), gates), self.ls2)
        else:  # the order of the first Transformer
            x = self.norm1(x + self.scaled(update, self.ls1))
            x = self.norm2(x + self.scaled(self.run_mlp(x, gates), self.ls2))
        return x, activations._replace(output=update)

    def run_mlp(self, x: Tensor, gates: Gates) -> Tensor:
        """Passes on a gate only if there is one, so that a user may replace the MLP with any module."""
        return self.mlp(x) if gates.neurons is None else self.mlp(x, gate=gates.neurons)

    def scaled(self, branch: Tensor, layer_scale: LayerScale | None) -> Tensor:
        """Applies LayerScale and dropout to a branch, if the block has them."""
        branch = branch if layer_scale is None else layer_scale(branch)
        return branch if self.drop is None else self.drop(branch)


class TracedViT(nn.Module):
    """The network of every ViT that vitdemo loads or trains. It keeps nothing between passes."""

    def __init__(self, config: ViTConfig) -> None:
        super().__init__()
        self.config = config
        width = config.width

        self.patch_embed = FlexiblePatchEmbedding(config)
        counts = {
            "cls_token": int(config.class_token),
            "dist_token": int(config.distilled),
            "reg_token": config.registers,
        }
        self.prefix_names = [name for name, count in counts.items() if count]
        for name in self.prefix_names:
            self.register_parameter(name, learned_tokens(counts[name], width))
        if config.position == "learned":
            self.pos_embed = learned_tokens(config.position_rows, width)
        elif config.position == "linear":
            self.pos_line = nn.Linear(1, width)
        self.fit_positions = PositionFitter(config)
        self.norm_pre = make_norm(config) if config.input_norm else nn.Identity()

        self.blocks = nn.ModuleList(TracedBlock(config, layer) for layer in range(config.depth))

        self.norm = make_norm(config) if config.final_norm and not config.norm_after_pool else nn.Identity()
        self.fc_norm = make_norm(config) if config.norm_after_pool else nn.Identity()
        if config.pool == "attention":
            self.attn_pool = AttentionPool(config)
        self.head_layers = make_head_layers(config)
        if config.classes:
            self.head = nn.Linear(config.head_width, config.classes)
        if config.classes and config.distilled:
            self.head_dist = nn.Linear(width, config.classes)

    def forward(
        self,
        pixels: Tensor,
        grid: Grid | None = None,
        intervention: Intervention = NO_INTERVENTION,
        keep: Keep = "nothing",
    ) -> Trace:
        """Returns the trace of pixels [B, 3, height, width]: the logits, the tokens, and what `keep` asks for."""
        config, grid = self.config, grid or self.config.grid
        x = self.embed(pixels, grid, intervention)
        angles, recorder = self.angles(grid, intervention), Recorder(config, grid, keep, x)
        for layer, (block, gates) in enumerate(zip(self.blocks, self.gates(intervention), strict=True)):
            if gates.skipped and not recorder.keeps_attention:
                recorder.add_tokens(x)
                continue
            outputs = recorder.tokens_needed(block) if layer == len(self.blocks) - 1 else None
            x, activations = block(x, outputs=outputs, angles=angles, gates=gates)
            recorder.add(block, x, activations, gates)
        summary, pooling_weights = self.pool(x)
        embedding = self.head_layers(summary)  # most models have no such layers
        return recorder.finish(self.apply_head(embedding), embedding, pooling_weights)

    def gates(self, intervention: Intervention) -> list[Gates]:
        """Returns the gates of each block. It counts the blocks, because a user may have removed or added some."""
        return gates_of(intervention, self.config, len(self.blocks), self.patch_embed.proj.weight.device)

    def embed(self, pixels: Tensor, grid: Grid, intervention: Intervention) -> Tensor:
        """Returns the tokens [B, T, D] that enter the first block."""
        x = self.prepend_tokens(self.patch_embed(pixels, grid))
        if intervention.positions:
            x = x + self.positions(grid)
        return self.norm_pre(x)  # only CLIP has this norm

    def prepend_tokens(self, patches: Tensor) -> Tensor:
        """Puts the class token, DeiT's distillation token and DINOv2's registers first, if the model has them."""
        prefix = [getattr(self, name).expand(len(patches), -1, -1) for name in self.prefix_names]
        return torch.cat([*prefix, patches], dim=1)  # [B, N, D] -> [B, T, D]

    def positions(self, grid: Grid) -> Tensor:
        """Returns the position embedding of each token on this grid, [T, D]."""
        config = self.config
        if config.position == "learned":
            return self.fit_positions(self.pos_embed, grid)
        device = self.patch_embed.proj.weight.device
        if config.position == "sincos":
            table = sincos_positions(config.grid, config.width).to(device)
        elif config.position == "linear":
            table = self.pos_line(torch.arange(config.patches, device=device).float()[:, None])
        else:
            table = torch.zeros(config.patches, config.width, device=device)
        return self.fit_positions(table[None], grid)

    def angles(self, grid: Grid, intervention: Intervention) -> Tensor | None:
        """Returns the rotary positions on this grid, or None if the pass has none."""
        if not intervention.positions or self.config.rotary == "none":
            return None
        return rotary_angles(self.config, grid, self.fit_positions.library).to(self.patch_embed.proj.weight.device)

    def pool(self, tokens: Tensor) -> tuple[Tensor, Tensor | None]:
        """Reduces the tokens [B, T, D] to one vector for each picture. Attention pooling also gives its weights."""
        config, weights = self.config, None
        if config.pool == "class":
            pooled = self.norm(tokens[:, : 2 if config.distilled else 1])
        elif config.pool == "mean":
            pooled = self.norm(tokens)[:, config.prefix :].mean(dim=1)
        elif config.pool == "class_and_mean":
            tokens = self.norm(tokens)
            pooled = torch.stack([tokens[:, 0], tokens[:, config.prefix :].mean(dim=1)], dim=1)
        elif config.pool == "attention":
            pooled, weights = self.attn_pool(self.norm(tokens))  # [B, D] and [B, H, T]
        else:
            pooled = self.norm(tokens)
        return self.fc_norm(pooled).flatten(1), weights

    def apply_head(self, embedding: Tensor) -> Tensor:
        """Returns the logits [B, classes] of the picture's embedding. DeiT averages two classifiers."""
        if not self.config.classes:
            return embedding[:, :0]
        if not self.config.distilled:
            return self.head(embedding)
        of_class, of_distillation = embedding.chunk(2, dim=1)
        return (self.head(of_class) + self.head_dist(of_distillation)) / 2

    def summarise(self, tokens: Tensor) -> Tensor:
        """Returns the vector that the classifier would read from these tokens [B, T, D]."""
        return self.pool(tokens)[0]

    def classify(self, tokens: Tensor) -> Tensor:
        """Returns the logits [B, classes] that the classifier would give for these tokens [B, T, D]."""
        return self.apply_head(self.head_layers(self.summarise(tokens)))


def _first(per_token: Tensor, count: int | None) -> Tensor:
    """Returns the rows of the first `count` tokens of [..., T, n], or all rows if there is no count."""
    return per_token if count is None else per_token[..., :count, :]
