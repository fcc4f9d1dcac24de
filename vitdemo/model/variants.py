"""Where later ViTs, and the Train tab's options, depart from the paper. Each method replaces one of vit.py's.

A saved run numbers its optimiser's state by the order of the parameters, so the parts keep their order.
"""

from dataclasses import replace

import torch
from torch import Tensor, nn

from vitdemo.intervention import NO_INTERVENTION, Intervention
from vitdemo.model.config import ViTConfig
from vitdemo.model.layers import DropPath, GatedMLP, LayerScale, learned_tokens, make_norm
from vitdemo.model.positions import PositionFitter, sincos_positions
from vitdemo.model.readouts import AttentionPool, make_head_layers
from vitdemo.model.rotary import rotary_angles, rotate
from vitdemo.model.trace import AttentionActivations, Keep, Recorder, Trace
from vitdemo.model.vit import Attention, Block, Encoder, PatchEmbedding, ViT
from vitdemo.pictures.framing import Grid


def is_as_in_the_paper(config: ViTConfig) -> bool:
    """Whether vit.py alone can build it."""
    other_tokens = not config.class_token or config.distilled or config.registers
    other_positions = config.position != "learned" or not config.prefix_positions or config.table_grid
    other_parts = config.rotary != "none" or config.mlp != "plain" or config.input_norm
    other_blocks = config.norm_place != "pre" or config.layer_scale or config.dropout or config.drop_path
    other_norm = config.norm_after_pool or not config.final_norm
    other_head = config.pool != "class" or other_norm or not config.classes or config.head_layers
    return not (other_tokens or other_positions or other_parts or other_blocks or other_head)


class VariantAttention(Attention):
    def forward(
        self, x: Tensor, count: int | None = None, angles: Tensor | None = None
    ) -> tuple[Tensor, AttentionActivations]:
        """All tokens attend, but only the first `count` gather. `angles` are rotary positions."""
        queries, keys, values = self.split(x)
        if angles is not None:
            queries, keys = rotate(queries, angles), rotate(keys, angles)
        weights = self.attend(queries, keys)
        return self.gather(weights[:, :, :count], values), AttentionActivations(x, queries, keys, values, weights)


class VariantBlock(Block):
    """A block with the norms before or after, a learned gain on each branch, and dropout while it trains."""

    def __init__(self, config: ViTConfig, layer: int) -> None:
        super().__init__(config)
        self.attn.__class__ = VariantAttention  # the same weights
        if config.mlp != "plain":
            self.mlp = GatedMLP(config)  # type: ignore[assignment]
        self.norms_come_first = config.norm_place == "pre"
        self.ls1 = LayerScale(config.width) if config.layer_scale else nn.Identity()
        self.ls2 = LayerScale(config.width) if config.layer_scale else nn.Identity()
        self.drop: nn.Module = nn.Identity()
        if config.dropout or config.drop_path:
            rate = config.drop_path * (layer + 1) / config.depth  # deeper branches are dropped more often
            self.drop = nn.Sequential(nn.Dropout(config.dropout), DropPath(rate))

    def forward(
        self, x: Tensor, count: int | None = None, angles: Tensor | None = None
    ) -> tuple[Tensor, AttentionActivations]:
        """With `count`, only so many of the first tokens are finished and returned."""
        if self.norms_come_first:
            gathered, attended = self.attn(self.norm1(x), count, angles)
            x = x[:, :count] + self.drop(self.ls1(gathered))
            x = x + self.drop(self.ls2(self.mlp(self.norm2(x))))
        else:  # the order of the first Transformer
            gathered, attended = self.attn(x, count, angles)
            x = self.norm1(x[:, :count] + self.drop(self.ls1(gathered)))
            x = self.norm2(x + self.drop(self.ls2(self.mlp(x))))
        return x, attended._replace(update=gathered)


class VariantViT(ViT):
    def __init__(self, config: ViTConfig) -> None:
        nn.Module.__init__(self)
        self.config = config
        width = config.width

        self.patch_embed = PatchEmbedding(config)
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

        self.blocks = Encoder(VariantBlock(config, layer) for layer in range(config.depth))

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
        """Rotary positions go to every block. Attention pooling leaves its weights in the trace."""
        config, grid = self.config, grid or self.config.grid
        x = self.embed(pixels, grid, intervention)
        recorder = Recorder(config, grid, keep, x)
        has_angles = intervention.positions and config.rotary != "none"
        angles = rotary_angles(config, grid, self.fit_positions.library).to(x.device) if has_angles else None
        for block in self.blocks:
            x, attended = block(x, recorder.tokens_needed(block) if block is self.blocks[-1] else None, angles)
            recorder.add(block, x, attended)
        summary, pooling = self.pool(x)
        return replace(recorder.finish(self.score(summary)), pooling=pooling)

    def embed(self, pixels: Tensor, grid: Grid, intervention: Intervention) -> Tensor:
        """CLIP has a norm here."""
        return self.norm_pre(super().embed(pixels, grid, intervention))

    def prepend_tokens(self, patches: Tensor) -> Tensor:
        """The class token, DeiT's distillation token and DINOv2's registers, for the models that have them."""
        prefix = [self.get_parameter(name).expand(len(patches), -1, -1) for name in self.prefix_names]
        return torch.cat([*prefix, patches], dim=1)  # [B, N, D] -> [B, T, D]

    def positions(self, grid: Grid) -> Tensor:
        """What is added to each token to say where it stands: [T, D]."""
        config, device = self.config, self.patch_embed.proj.weight.device
        if config.position == "learned":
            return super().positions(grid)
        if config.position == "sincos":
            table = sincos_positions(config.grid, config.width).to(device)
        elif config.position == "linear":
            table = self.pos_line(torch.arange(config.patches, device=device).float()[:, None])
        else:
            table = torch.zeros(config.patches, config.width, device=device)
        return self.fit_positions(table[None], grid)

    def pool(self, tokens: Tensor) -> tuple[Tensor, Tensor | None]:
        """[B, T, D] to one vector for each picture; and the weights [B, H, T], if it pools by attention."""
        config, tokens, weights = self.config, self.norm(tokens), None
        patches = tokens[:, config.prefix :]
        if config.pool == "attention":
            pooled, weights = self.attn_pool(tokens)
        elif config.pool == "mean":
            pooled = patches.mean(dim=1)
        elif config.pool == "class_and_mean":
            pooled = torch.stack([tokens[:, 0], patches.mean(dim=1)], dim=1)
        elif config.pool == "class":
            pooled = tokens[:, : 2 if config.distilled else 1]
        else:
            pooled = tokens
        return self.fc_norm(pooled).flatten(1), weights

    def summarise(self, tokens: Tensor) -> Tensor:
        return self.pool(tokens)[0]

    def classify(self, tokens: Tensor) -> Tensor:
        return self.score(self.summarise(tokens))

    def score(self, summary: Tensor) -> Tensor:
        """A score for each class: [B, classes]. DeiT averages two heads."""
        if not self.config.classes:
            return summary[:, :0]
        if not self.config.distilled:
            return self.head(self.head_layers(summary))
        of_class, of_distillation = summary.chunk(2, dim=1)
        return (self.head(of_class) + self.head_dist(of_distillation)) / 2
