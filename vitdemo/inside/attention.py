"""Step 6: one patch's attention, from making its query to adding the result to its token."""

import math
from typing import Any

import torch

from vitdemo.explaining.anatomy import Anatomy
from vitdemo.explaining.explanation import Explanation
from vitdemo.figures.part_types import GroupPart, TablePart
from vitdemo.figures.parts import attention_matrix, column, heat_map, matrix_stride, row, shape, table, tiled, words
from vitdemo.figures.payload import shown_aspect
from vitdemo.inside.arithmetic import (
    FINE_PLACES,
    beside_picture,
    bias_of,
    dot_product,
    other_indices,
    residual_table,
    softmax_table,
)
from vitdemo.inside.step import Focus, Step, block_source, prefix_names
from vitdemo.inside.token_tables import TokenRow, digits, token_table
from vitdemo.inside.wording import Wording, names
from vitdemo.maps.anatomy_arrays import AttentionSteps
from vitdemo.model.config import ViTConfig
from vitdemo.model.query_scaling import ScaledQueries
from vitdemo.model.vit import Attention

KEYS_SHOWN = 4
ENTRIES_SHOWN_PER_KEY = 3


def attention(explanation: Explanation, focus: Focus) -> Step:
    anatomy, config = explanation.anatomy, explanation.model.vit.config
    steps = anatomy.attention_steps(focus.layer, focus.head, focus.patch)
    matrix = anatomy.trace.layers[focus.layer].attention[0, focus.head]
    stride, prefix_weight = matrix_stride(matrix), float(steps.weights[: config.prefix].sum())
    text = Wording("attention", heads=config.heads, tokens=len(matrix), stride=stride, prefix_weight=prefix_weight)

    percents = 100 * anatomy.trace.on_grid(steps.weights)
    notes = [*_off_note(anatomy, focus), text("figure.row")]
    if config.prefix:
        notes.append(
            text("figure.prefix.one" if config.class_token and config.prefix == 1 else "figure.prefix.several")
        )
    matrix_title = text("figure.matrix.whole" if stride == 1 else "figure.matrix.thinned")
    return Step(
        title=text("title"),
        formula=text("formula"),
        shapes=f"{shape(anatomy.tokens)} → {shape(anatomy.tokens)}",
        sentences=[text("idea"), text("weights"), text("heads")],
        figure=column(
            row(
                heat_map(text("figure.map"), shown_aspect(explanation), percents, unit="%", pointing_selects=False),
                attention_matrix(matrix_title, matrix, config.prefix),
            ),
            words(" ".join(notes)),
        ),
        source=[Attention.project_qkv, Attention.mix_values, Attention.merge_heads],
    )


def _off_note(anatomy: Anatomy, focus: Focus) -> list[str]:
    """Returns a sentence if the selected head is switched off, and otherwise none."""
    return [] if focus.head in anatomy.trace.layers[focus.layer].heads_on else [names("head_off", head=focus.head + 1)]


def query_key_value(explanation: Explanation, focus: Focus) -> Step:
    anatomy, config = explanation.anatomy, explanation.model.vit.config
    block: Any = anatomy.network.blocks[focus.layer]
    activations, token = anatomy.trace.layers[focus.layer].activations, config.prefix + focus.patch
    made = activations.queries, activations.keys, activations.values
    is_rotary = config.rotary != "none"
    # The trace holds the queries and keys after their rotation.
    unrotated = block.attn.project_qkv(activations.inputs) if is_rotary else made
    query, key, value = (part[0, focus.head, token] for part in unrotated)
    sizes = {"head_width": len(query), "tokens": activations.inputs.shape[1]}
    text = Wording("query_key_value", patch=focus.patch + 1, head=focus.head + 1, **sizes)

    rows = [TokenRow(text("row.query"), query), TokenRow(text("row.key"), key), TokenRow(text("row.value"), value)]
    if is_rotary:
        rows.append(TokenRow(text("row.rotated_query"), activations.queries[0, focus.head, token]))
        rows.append(TokenRow(text("row.rotated_key"), activations.keys[0, focus.head, token]))
    name = names("normalised_token" if config.norm_place == "pre" else "token")
    given = TokenRow(name, activations.inputs[0, token], focus.patch)
    qkv: Any = block.attn.qkv
    factor = 1.0
    notes = [text("everyone.rotary" if is_rotary else "everyone.plain")]
    if isinstance(qkv, ScaledQueries):
        factor, qkv = qkv.factor, qkv.qkv
        notes.append(text("scaled", factor=factor))
    first_row = focus.head * len(query)  # One matrix holds the rows of Q of all heads in turn.
    matrix_row, bias = factor * qkv.weight[first_row], factor * bias_of(qkv, first_row)
    return Step(
        title=text("title"),
        formula=text("formula"),
        shapes=f"[{len(query)}, {config.width}] · [{config.width}] → {shape(query)}",
        sentences=[text(f"input.{config.norm_place}"), text("product"), *notes],
        figure=beside_picture(
            explanation,
            *dot_product(given, "Q", matrix_row, bias, float(query[0])),
            token_table(text("figure.table"), rows, marked=0),
        ),
        source=[Attention.project_qkv],
    )


def _tokens_shown(config: ViTConfig, steps: AttentionSteps, patch: int) -> dict[int, str]:
    """Names a few tokens, in the order of their weights: the patch's own, the class token, and the best matches."""
    ranked = steps.weights.argsort(descending=True).tolist()
    wanted = [config.prefix + patch, *range(min(config.prefix, 1)), ranked[0], ranked[len(ranked) // 2], *ranked]
    chosen = list(dict.fromkeys(wanted))[:KEYS_SHOWN]
    prefix = prefix_names(config)
    return {
        token: prefix[token] if token < len(prefix) else names("patch", patch=token - len(prefix) + 1)
        for token in sorted(chosen, key=ranked.index)
    }


def _patches_of(config: ViTConfig, tokens: dict[int, str]) -> list[int | None]:
    return [token - config.prefix if token >= config.prefix else None for token in tokens]


def attention_weights(explanation: Explanation, focus: Focus) -> Step:
    config = explanation.model.vit.config
    steps = explanation.anatomy.attention_steps(focus.layer, focus.head, focus.patch)
    tokens = _tokens_shown(config, steps, focus.patch)
    sizes = {"head_width": len(steps.query), "tokens": len(steps.scores), "shown": len(tokens)}
    text = Wording("attention_weights", patch=focus.patch + 1, **sizes)
    return Step(
        title=text("title"),
        formula=text("formula"),
        shapes=f"{shape(steps.keys)} · {shape(steps.query)} → {shape(steps.weights)}",
        sentences=[text("scores"), text("softmax"), text("rows")],
        figure=beside_picture(
            explanation,
            _scores_table(config, steps, tokens, focus.patch),
            softmax_table("attention", steps.scores, tokens, _patches_of(config, tokens)),
        ),
        source=[Attention.mix_values],
    )


def _scores_table(config: ViTConfig, steps: AttentionSteps, tokens: dict[int, str], patch: int) -> TablePart:
    """Works out the scaled dot product of the query with each token's key."""
    query, shown = steps.query, min(ENTRIES_SHOWN_PER_KEY, len(steps.query))
    text = Wording("attention_scores", shown=shown, hidden=len(query) - shown, head_width=len(query))
    rows = [
        [names("entry"), *map(str, range(1, shown + 1)), *text.cells("columns")],
        [text("row.query"), *map(digits, query[:shown]), "", "", "", ""],
    ]
    for token, name in tokens.items():
        key = steps.keys[token]
        products = query * key
        sums = products[:shown].sum(), products[shown:].sum(), products.sum(), steps.scores[token]
        rows.append([text("row.key", token=name.lower()), *map(digits, (*key[:shown], *sums))])
    return table(text("title"), rows, marked=1, patches=[patch, *_patches_of(config, tokens)])


def weighted_values(explanation: Explanation, focus: Focus) -> Step:
    config = explanation.model.vit.config
    steps = explanation.anatomy.attention_steps(focus.layer, focus.head, focus.patch)
    tokens = _tokens_shown(config, steps, focus.patch)
    others, products = other_indices(len(steps.weights), list(tokens)), steps.weights[:, None] * steps.values
    counts = {"tokens": len(steps.weights), "shown": len(tokens), "others": len(others)}
    text = Wording("weighted_values", patch=focus.patch + 1, head=focus.head + 1, **counts)

    values, terms = [], []
    for (token, name), patch in zip(tokens.items(), _patches_of(config, tokens), strict=True):
        label = text("row.product", weight=digits(steps.weights[token], FINE_PLACES), token=name)
        values.append(TokenRow(name, steps.values[token], patch))
        terms.append(TokenRow(label, products[token], places=FINE_PLACES))
    terms.append(TokenRow(text("row.others"), products[others].sum(dim=0), places=FINE_PLACES))
    terms.append(TokenRow(text("row.sum"), steps.gathered))
    return Step(
        title=text("title"),
        formula=text("formula"),
        shapes=f"{shape(steps.weights)} · {shape(steps.values)} → {shape(steps.gathered)}",
        sentences=[text("idea"), text("meaning"), *_off_note(explanation.anatomy, focus)],
        figure=beside_picture(
            explanation,
            token_table(text("figure.values"), values),
            token_table(text("figure.products"), terms, marked=len(terms) - 1),
        ),
        source=[Attention.mix_values],
    )


def attention_output(explanation: Explanation, focus: Focus) -> Step:
    anatomy, config = explanation.anatomy, explanation.model.vit.config
    block: Any = anatomy.network.blocks[focus.layer]
    token, output = config.prefix + focus.patch, anatomy.trace.layers[focus.layer].activations.output
    assert output is not None
    on = anatomy.trace.layers[focus.layer].heads_on
    results = [
        anatomy.attention_steps(focus.layer, head, focus.patch).gathered * (head in on) for head in range(config.heads)
    ]
    first, last = (head * len(results[0]) for head in (focus.head, focus.head + 1))
    sizes = {"heads": config.heads, "width": config.width}
    text = Wording("attention_output", head=focus.head + 1, first=first + 1, last=last, **sizes)

    joined = TokenRow(text("row.joined"), torch.cat(results), focus.patch)
    result = TokenRow(text("row.result"), output[0, token].float().cpu())
    before, after = anatomy.entering(focus.layer)[token], anatomy.after_attention(focus.layer)[token]
    projection = block.attn.proj
    return Step(
        title=text("title"),
        formula=text("formula"),
        shapes=f"{shape(projection.weight)} · {shape(joined.values)} → {shape(after)}",
        sentences=[
            text("joining"),
            *([text("some_off")] if len(on) < config.heads else []),
            text("projecting"),
            text("adding"),
        ],
        figure=beside_picture(
            explanation,
            *dot_product(joined, "W", projection.weight[0], bias_of(projection), float(result.values[0]), first),
            residual_table(before, result, block.ls1, after, focus.patch),
        ),
        source=[Attention.merge_heads, block_source(config)],
    )


def head_maps(anatomy: Anatomy, aspect: float, layer: int, patch: int | None) -> GroupPart:
    """Returns a map of the attention of `patch`, or else of the class token, for each head of a layer."""
    text, tiles = Wording("heads"), []
    for head, percents in enumerate(100 * anatomy.heads(layer, patch)):
        is_on = head in anatomy.trace.layers[layer].heads_on
        title = text("figure.head" if is_on else "figure.head_off", head=head + 1, percent=float(percents.sum()))
        tiles.append(heat_map(title, aspect, percents, unit="%", pointing_selects=False))
    return tiled(tiles, across=math.ceil(math.sqrt(1.4 * len(tiles))))


def heads(explanation: Explanation, focus: Focus) -> Step:
    config = explanation.model.vit.config
    head_width = config.width // config.heads
    text = Wording("heads", heads=config.heads, head_width=head_width, width=config.width)
    return Step(
        title=text("title"),
        formula=text("formula"),
        shapes=f"{config.heads} × [{head_width}] → [{config.width}]",
        sentences=[text("idea"), text("share")],
        figure=head_maps(explanation.anatomy, shown_aspect(explanation), focus.layer, focus.patch),
        source=[Attention.project_qkv, Attention.merge_heads],
    )
