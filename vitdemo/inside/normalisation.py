"""Step 5: LayerNorm, and how it differs from BatchNorm."""

from typing import Any

import torch

from vitdemo.explaining.explanation import Explanation
from vitdemo.figures.parts import numbers, shape
from vitdemo.inside.arithmetic import beside_picture, norm_table
from vitdemo.inside.step import Focus, Step, block_source
from vitdemo.inside.token_tables import TokenRow, sample_rows, token_table
from vitdemo.inside.wording import Wording, names
from vitdemo.maps.anatomy_arrays import normalised
from vitdemo.model.variant_layers import TokenBatchNorm


def layer_norm(explanation: Explanation, focus: Focus) -> Step:
    anatomy, config = explanation.anatomy, explanation.model.vit.config
    block: Any = anatomy.network.blocks[focus.layer]
    if config.norm_place == "pre":
        norm, tokens = block.norm1, anatomy.entering(focus.layer)
        results = anatomy.trace.layers[focus.layer].activations.inputs[0]
    else:
        steps = anatomy.mlp_steps(focus.layer)
        norm, tokens, results = block.norm2, steps.before + steps.added, steps.after
    token, result = (each[config.prefix + focus.patch] for each in (tokens, results))
    text = Wording("layer_norm", depth=config.depth, width=config.width, patch=focus.patch + 1, layer=focus.layer + 1)
    title = text(f"figure.table.{config.norm_place}")
    return Step(
        title=text("title"),
        formula=text("formula"),
        shapes=f"{shape(tokens)} → {shape(tokens)}",
        sentences=[text("layers"), text(f"place.{config.norm_place}"), text(f"norm.{config.norm}")],
        figure=beside_picture(
            explanation,
            norm_table(title, norm, TokenRow(names("token"), token, focus.patch), result),
            numbers(text("figure.before"), token),
            numbers(text("figure.after"), result),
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
        sentences=[
            text("idea"),
            text("experiment"),
            text("result", layer_change=changes["layer"], batch_change=changes["batch"]),
        ],
        figure=beside_picture(explanation, *tables),
        source=[TokenBatchNorm.forward],
    )
