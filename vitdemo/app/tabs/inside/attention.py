"""Step 6: one patch's attention in one head, in digits that can be checked by hand."""

import math

import torch

from vitdemo.app.tabs.inside.step import Focus, Step, heat_map, token_name
from vitdemo.explaining.explanation import Explanation
from vitdemo.figures.parts import FigurePart, column, digits, row, shape, table, weights_matrix
from vitdemo.maps.internals import AttentionSteps
from vitdemo.model.vit import Attention

KEYS_SHOWN, NUMBERS_SHOWN = 4, 3


def attention(explanation: Explanation, focus: Focus) -> Step:
    inside, config = explanation.anatomy, explanation.model.vit.config
    steps = inside.attention_steps(focus.layer, focus.head, focus.patch)
    size, tokens = len(steps.query), _tokens_shown(steps, config.prefix)
    title = "What the outlined patch takes from each patch"
    if config.prefix:
        others = token_name(explanation, 0)[0] if config.prefix == 1 else "the extra tokens"
        title += f". It takes {float(steps.weights[: config.prefix].sum()):.1%} from {others}"
    matrix = inside.trace.layers[focus.layer].attention[0, focus.head]
    return Step(
        "Attention",
        f"softmax(query · keys / √{size}) · values",
        f"{shape(steps.query)} · {shape(steps.keys.T)} → {shape(steps.weights)} → {shape(steps.gathered)}",
        [
            "Attention lets tokens share: learned tables give each a query (what am I looking for?), a key (what do I "
            "have?) and a value (what I pass on).",
            "The outlined patch multiplies its query with every token’s key, and softmax turns those scores into "
            "weights that add up to 1.",
            f"It then gathers everyone’s value by those weights; all this runs {config.heads} times side by side, each "
            "run called a head, and one that finds nothing of use must still put its weight somewhere.",
        ],
        row(
            column(
                heat_map(explanation, title, 100 * inside.trace.on_grid(steps.weights), unit="%", reads_only=True),
                weights_matrix("All weights. Row: who takes. Column: from whom", matrix, first_patch=config.prefix),
            ),
            column(_scores(explanation, steps, tokens, focus), _weights(explanation, steps, tokens), grow=2.3),
        ),
        [Attention.project_qkv, Attention.mix_values, Attention.merge_heads],
    )


def _tokens_shown(steps: AttentionSteps, prefix: int) -> list[int]:
    """Those that get most, the class token, and one that gets a typical share."""
    ranked = steps.weights.argsort(descending=True).tolist()
    chosen = {*ranked[: KEYS_SHOWN - 2], *range(min(prefix, 1)), ranked[len(ranked) // 2]}
    chosen |= set([token for token in ranked if token not in chosen][: KEYS_SHOWN - len(chosen)])
    return [token for token in ranked if token in chosen]


def _scores(explanation: Explanation, steps: AttentionSteps, tokens: list[int], focus: Focus) -> FigurePart:
    query, count = steps.query, min(NUMBERS_SHOWN, len(steps.query))
    heading = ["", *range(1, count + 1), f"first {count}\nproducts", f"other\n{len(query) - count}", "sum"]
    heading.append(f"÷ √{len(query)}\n= score")
    rows = [heading, ["Query", *map(digits, query[:count]), "", "", "", ""]]
    for token in tokens:
        products = query * steps.keys[token]
        sums = products[:count].sum(), products[count:].sum(), products.sum(), steps.scores[token]
        rows.append([f"Key: {token_name(explanation, token)[0]}", *map(digits, (*steps.keys[token, :count], *sums))])
    patches = [focus.patch, *(token_name(explanation, token)[1] for token in tokens)]
    return table("1. Multiply the query with each key, number by number, and add up", rows, 1, patches)


def _weights(explanation: Explanation, steps: AttentionSteps, tokens: list[int]) -> FigurePart:
    best = steps.scores.max()
    powers, shares = (steps.scores - best).exp(), steps.weights * steps.values[:, 0]
    is_other = torch.ones_like(powers, dtype=torch.bool).index_fill_(0, torch.tensor(tokens), False)
    total = digits(powers.sum(), 3)
    rows = [["", "score", f"e^(score − {digits(best)})", f"÷ {total}\n= weight", "value", "weight\n× value"]]
    for token in tokens:
        middle = (digits(each[token], 3) for each in (powers, steps.weights))
        ends = digits(steps.values[token, 0]), digits(shares[token], 3)
        rows.append([token_name(explanation, token)[0], digits(steps.scores[token]), *middle, *ends])
    of_others = [digits(each[is_other].sum(), 3) for each in (powers, steps.weights, shares)]
    rows.append([f"{int(is_other.sum())} others", "", *of_others[:2], "", of_others[2]])
    rows.append(["Gathered", "", total, "1.000", "", digits(steps.gathered[0], 3)])
    title = (
        "2. Softmax: raise e to each score less the top one, and divide by the total. Then add up weight × value "
        f"(here the first of its {steps.values.shape[1]} numbers)"
    )
    return table(title, rows, len(rows) - 1, [token_name(explanation, token)[1] for token in tokens])


def heads(explanation: Explanation, focus: Focus) -> Step:
    config, maps = explanation.model.vit.config, 100 * explanation.anatomy.heads(focus.layer, focus.patch)
    tiles = [
        heat_map(explanation, f"Head {head + 1}: {float(heat.sum()):.0f}% to patches", heat, unit="%", reads_only=True)
        for head, heat in enumerate(maps)
    ]
    across, size = math.ceil(math.sqrt(1.4 * len(tiles))), config.width // config.heads
    return Step(
        "Several heads",
        f"{config.heads} heads × {size} numbers = {config.width}",
        f"{config.heads} × [{size}] → [{config.width}]",
        [
            f"A layer does all this {config.heads} times side by side, and each such head has tables of its own, so it "
            "looks for something else.",
            "What they gather is joined into one token again.",
        ],
        column(*(row(*tiles[first : first + across]) for first in range(0, len(tiles), across))),
        [Attention.project_qkv, Attention.merge_heads],
    )
