"""Step 5: LayerNorm, and how it differs from BatchNorm."""

from collections.abc import Callable
from typing import Any

import torch

from vitdemo.explaining.explanation import Explanation
from vitdemo.figures.parts import column, numbers, row, shape
from vitdemo.inside.step import Focus, Step, picture
from vitdemo.inside.token_tables import TokenRow, digits, sample_rows, token_table
from vitdemo.inside.wording import Wording, names
from vitdemo.maps.anatomy_arrays import normalised
from vitdemo.model.config import ViTConfig
from vitdemo.model.traced_vit import TracedBlock
from vitdemo.model.variant_layers import TokenBatchNorm
from vitdemo.model.vit import Block


def block_source(config: ViTConfig) -> Callable[..., Any]:
    """Returns the plainest `forward` method that is true of this model's blocks."""
    return Block.forward if config.norm_place == "pre" and not config.layer_scale else TracedBlock.forward


def layer_norm(explanation: Explanation, focus: Focus) -> Step:
    anatomy, config = explanation.anatomy, explanation.model.vit.config
    if config.norm_place == "pre":
        tokens = anatomy.entering(focus.layer)
    else:
        mlp_steps = anatomy.mlp_steps(focus.layer)
        tokens = mlp_steps.before + mlp_steps.added
    token = tokens[config.prefix + focus.patch].float()
    std, mean = torch.std_mean(token, correction=0)
    result = normalised(token[None], "layer")[0]
    text = Wording("layer_norm", depth=config.depth, patch=focus.patch + 1, layer=focus.layer + 1)
    arithmetic = [
        TokenRow(names("token"), token, focus.patch),
        TokenRow(text("row.centred", mean=digits(mean)), token - mean),
        TokenRow(text("row.scaled", std=digits(std)), result),
    ]
    return Step(
        title=text("title"),
        formula=text("formula"),
        shapes=f"{shape(tokens)} → {shape(tokens)}",
        sentences=[text("layers"), text(f"place.{config.norm_place}"), text(f"norm.{config.norm}")],
        figure=row(
            picture(explanation),
            column(
                token_table(text(f"figure.table.{config.norm_place}"), arithmetic, marked=2),
                numbers(text("figure.before"), token, limit=3),
                numbers(text("figure.after"), result, limit=3),
                grow=2,
            ),
        ),
        source=[block_source(config)],
    )


def batch_norm(explanation: Explanation, focus: Focus) -> Step:
    """Applies both norms to this picture alone, and again in a batch with its negative."""
    anatomy, text = explanation.anatomy, Wording("batch_norm")
    tokens = anatomy.entering(focus.layer)
    batch = torch.cat([tokens, anatomy.entering_negative(focus.layer)])
    tables, changes = [], {}
    for axis in ("layer", "batch"):
        alone = normalised(tokens, axis)
        tables.append(token_table(text(f"figure.{axis}"), *sample_rows(alone[anatomy.trace.prefix :], focus.patch)))
        changes[axis] = float((normalised(batch, axis)[: len(tokens)] - alone).abs().mean())
    return Step(
        title=text("title"),
        formula=text("formula"),
        sentences=[text("idea"), text("experiment", layer_change=changes["layer"], batch_change=changes["batch"])],
        figure=row(picture(explanation), column(*tables, grow=2)),
        source=[TokenBatchNorm.forward],
    )
