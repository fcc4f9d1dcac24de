"""Step 6: one patch's attention in one head, with digits that can be checked by hand."""

import math

import torch

from vitdemo.explaining.anatomy import Anatomy
from vitdemo.explaining.explanation import Explanation
from vitdemo.figures.part_types import GroupPart, TablePart
from vitdemo.figures.parts import attention_matrix, column, heat_map, matrix_stride, row, shape, table, tiled
from vitdemo.figures.payload import shown_aspect
from vitdemo.inside.step import Focus, Step, prefix_names
from vitdemo.inside.token_tables import digits
from vitdemo.inside.wording import Wording, names
from vitdemo.maps.anatomy_arrays import AttentionSteps
from vitdemo.model.config import ViTConfig
from vitdemo.model.vit import Attention

KEYS_SHOWN = 4
NUMBERS_SHOWN_PER_KEY = 3


def attention(explanation: Explanation, focus: Focus) -> Step:
    anatomy, config = explanation.anatomy, explanation.model.vit.config
    steps = anatomy.attention_steps(focus.layer, focus.head, focus.patch)
    matrix = anatomy.trace.layers[focus.layer].attention[0, focus.head]
    text = Wording("attention", head_width=len(steps.query), heads=config.heads)

    prefix_case = {0: "no_prefix", 1: "one_prefix"}.get(config.prefix, "several_prefix")
    prefix_weight = float(steps.weights[: config.prefix].sum())
    map_title = text(f"figure.map.{prefix_case}", prefix_weight=prefix_weight, first_token=_token_name(config, 0))
    percents = 100 * anatomy.trace.on_grid(steps.weights)
    stride = matrix_stride(matrix)
    matrix_case = "whole" if stride == 1 else "thinned"
    matrix_title = text(f"figure.matrix.{matrix_case}", matrix_shape=shape(matrix), stride=stride)
    tokens = _tokens_shown(steps, config.prefix)
    return Step(
        title=text("title"),
        formula=text("formula"),
        shapes=f"{shape(steps.query)} · {shape(steps.keys.T)} → {shape(steps.weights)} → {shape(steps.gathered)}",
        sentences=[text("idea"), text("weights"), text("mixing")],
        figure=row(
            column(
                heat_map(map_title, shown_aspect(explanation), percents, unit="%", pointing_selects=False),
                attention_matrix(matrix_title, matrix, config.prefix),
            ),
            column(_scores_table(config, steps, tokens, focus.patch), _softmax_table(config, steps, tokens), grow=2.3),
        ),
        source=[Attention.project_qkv, Attention.mix_values, Attention.merge_heads],
    )


def _token_name(config: ViTConfig, token: int) -> str:
    return prefix_names(config)[token] if token < config.prefix else names("patch", patch=token - config.prefix + 1)


def _patches_of(config: ViTConfig, tokens: list[int]) -> list[int | None]:
    return [token - config.prefix if token >= config.prefix else None for token in tokens]


def _tokens_shown(steps: AttentionSteps, prefix: int) -> list[int]:
    """Picks the tokens with the largest weights, the class token, and the token with the median weight."""
    ranked = steps.weights.argsort(descending=True).tolist()
    chosen = {*ranked[: KEYS_SHOWN - 2], *range(min(prefix, 1)), ranked[len(ranked) // 2]}
    chosen |= set([token for token in ranked if token not in chosen][: KEYS_SHOWN - len(chosen)])
    return [token for token in ranked if token in chosen]


def _scores_table(config: ViTConfig, steps: AttentionSteps, tokens: list[int], patch: int) -> TablePart:
    """Works out the scaled dot product of the query with each token's key."""
    query, shown = steps.query, min(NUMBERS_SHOWN_PER_KEY, len(steps.query))
    text = Wording("attention_scores", shown=shown, hidden=len(query) - shown, head_width=len(query))
    rows = [
        ["", *map(str, range(1, shown + 1)), *text.cells("columns")],
        [text("row.query"), *map(digits, query[:shown]), "", "", "", ""],
    ]
    for token in tokens:
        key = steps.keys[token]
        products = query * key
        sums = products[:shown].sum(), products[shown:].sum(), products.sum(), steps.scores[token]
        rows.append([text("row.key", token=_token_name(config, token)), *map(digits, (*key[:shown], *sums))])
    return table(text("title"), rows, marked=1, patches=[patch, *_patches_of(config, tokens)])


def _softmax_table(config: ViTConfig, steps: AttentionSteps, tokens: list[int]) -> TablePart:
    """Works out the softmax of the scores, and the first number of the weighted sum of the values."""
    top_score, values = steps.scores.max(), steps.values[:, 0]
    powers, products = (steps.scores - top_score).exp(), steps.weights * values
    total = digits(powers.sum(), 3)
    text = Wording("attention_softmax", top_score=digits(top_score), total=total, head_width=steps.values.shape[1])

    rows = [["", *text.cells("columns")]]
    for token in tokens:
        power, weight, product = (digits(each[token], 3) for each in (powers, steps.weights, products))
        score, value = digits(steps.scores[token]), digits(values[token])
        rows.append([_token_name(config, token), score, power, weight, value, product])
    is_other = torch.ones_like(powers, dtype=torch.bool).index_fill_(0, torch.tensor(tokens), False)
    power, weight, product = (digits(each[is_other].sum(), 3) for each in (powers, steps.weights, products))
    rows.append([text("row.others", others=int(is_other.sum())), "", power, weight, "", product])
    rows.append([text("row.sum"), "", total, "1.000", "", digits(steps.gathered[0], 3)])
    return table(text("title"), rows, marked=len(rows) - 1, patches=_patches_of(config, tokens))


def head_maps(anatomy: Anatomy, aspect: float, layer: int, patch: int | None) -> GroupPart:
    """Returns a map of the attention of `patch`, or else of the class token, for each head of a layer."""
    text, tiles = Wording("heads"), []
    for head, percents in enumerate(100 * anatomy.heads(layer, patch)):
        title = text("figure.head", head=head + 1, percent=float(percents.sum()))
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
        sentences=[text("idea"), text("joining")],
        figure=head_maps(explanation.anatomy, shown_aspect(explanation), focus.layer, focus.patch),
        source=[Attention.project_qkv, Attention.merge_heads],
    )
