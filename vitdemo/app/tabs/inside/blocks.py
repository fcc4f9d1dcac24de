"""Steps 5 and 7: the parts of a layer that work on each token by itself."""

from collections.abc import Callable
from typing import Any

import torch

from vitdemo.app.tabs.inside.step import Focus, Step, picture, some_patches
from vitdemo.explaining.explanation import Explanation, pass_of
from vitdemo.figures.parts import Row, column, digits, numbers, row, shape, token_table, typical_size, words
from vitdemo.maps.internals import normalised
from vitdemo.model.traced_vit import TracedBlock
from vitdemo.model.variant_layers import DropPath, GatedMLP, TokenBatchNorm
from vitdemo.model.vit import MLP, Block

DROP_RATE = 0.3


def _block_source(explanation: Explanation) -> Callable[..., Any]:
    config = explanation.model.vit.config
    return Block.forward if config.norm_place == "pre" and not config.layer_scale else TracedBlock.forward


def layer_norm(explanation: Explanation, focus: Focus) -> Step:
    config, tokens = explanation.model.vit.config, explanation.anatomy.entering(focus.layer)
    token, when = tokens[config.prefix + focus.patch].float(), "as it enters"
    if config.norm_place == "post":
        steps_of_mlp = explanation.anatomy.mlp_steps(focus.layer)
        token, when = (steps_of_mlp.before + steps_of_mlp.added)[config.prefix + focus.patch], "at the end of"
    spread, mean = torch.std_mean(token, correction=0)
    steps = [
        Row("Token", token, focus.patch),
        Row(f"− mean ({digits(mean)})", token - mean),
        Row(f"÷ spread ({digits(spread)})", normalised(token[None], "layer")[0]),
    ]
    last = "Two learned numbers for each column, γ and β, then scale and shift the result."
    if config.norm == "batch":
        last = "This model was built with BatchNorm in its place, which the aside shows."
    where = "Before" if config.norm_place == "pre" else "After"
    return Step(
        "LayerNorm",
        "Norm(x) = γ · (x − mean) / spread + β",
        f"{shape(tokens)} → {shape(tokens)}",
        [
            f"The tokens now pass through {config.depth} layers, each of which is attention and then an MLP.",
            f"{where} each of the two, LayerNorm puts every token on the same scale: mean 0 and spread 1.",
            last,
        ],
        row(
            picture(explanation),
            column(
                token_table(f"Patch {focus.patch + 1}, {when} layer {focus.layer + 1}", steps, 2),
                numbers("Before", token, limit=3),
                numbers("After", steps[-1].values, limit=3),
                grow=2,
            ),
        ),
        [_block_source(explanation)],
    )


def batch_norm(explanation: Explanation, focus: Focus) -> Step:
    config, tokens = explanation.model.vit.config, explanation.anatomy.entering(focus.layer)
    with_other = torch.cat([tokens, explanation.anatomy.entering_negative(focus.layer)])
    tables, moved = [], []
    titles: Any = {"layer": "LayerNorm: along each row", "batch": "BatchNorm: down each column"}
    for axis, title in titles.items():
        alone = normalised(tokens, axis)
        tables.append(token_table(title, *some_patches(explanation, focus, alone[config.prefix :])))
        moved.append(float((normalised(with_other, axis)[: len(tokens)] - alone).abs().mean()))
    return Step(
        "BatchNorm",
        "the same, but over the batch",
        "",
        [
            "BatchNorm, which CNNs use, takes the mean and spread of each column, over all the pictures that are run "
            "together in training: the batch.",
            f"Put the negative of your picture in the batch, and your picture’s numbers move by {moved[1]:.2f} on "
            f"average under BatchNorm, and by {moved[0]:.2f} under LayerNorm.",
        ],
        row(picture(explanation), column(*tables, grow=2)),
        [TokenBatchNorm.forward],
    )


def mlp(explanation: Explanation, focus: Focus) -> Step:
    config = explanation.model.vit.config
    steps, token = explanation.anatomy.mlp_steps(focus.layer), config.prefix + focus.patch
    before, hidden, added = steps.before[token], steps.hidden[token], steps.added[token]
    between = "" if config.activation == "none" else " damps the negative ones,"
    if config.mlp != "plain":
        between = " lets a second such row say how much of each passes,"
    widest, limit = max(len(before), len(hidden)), typical_size(before)
    residual = [Row("Token", before, focus.patch), Row("+ MLP", added), Row("= sum", before + added)]
    is_pre = config.norm_place == "pre"
    return Step(
        "The MLP, and the residual",
        "x = x + Attention(Norm(x))\nx = x + MLP(Norm(x))"
        if is_pre
        else "x = Norm(x + Attention(x))\nx = Norm(x + MLP(x))",
        " → ".join(map(shape, (steps.before, steps.hidden, steps.after))),
        [
            f"A small network, the multi-layer perceptron (MLP), now works on each token by itself: it "
            f"widens it to {len(hidden):,} numbers,"
            f"{between} and narrows it again.",
            "The token is kept, and the MLP’s result is added to it; attention’s result is added in the same way.",
            "Keeping the token and adding to it is called a residual connection: a layer only has to learn a change.",
        ],
        row(
            picture(explanation),
            column(
                numbers("The token", before, limit, share=len(before) / widest),
                numbers("Widened", hidden, share=len(hidden) / widest),
                numbers("Narrowed", added, limit, share=len(added) / widest),
                token_table("The residual connection: keep the token, and add", residual, 2),
                grow=2,
            ),
        ),
        [_block_source(explanation), MLP.forward if config.mlp == "plain" else GatedMLP.forward],
    )


def dropout(explanation: Explanation, focus: Focus) -> Step:
    branch = explanation.anatomy.mlp_steps(focus.layer).added[pass_of(explanation).trace.prefix + focus.patch]
    batch = branch[:16].expand(8, -1)
    rng = torch.Generator().manual_seed(focus.seed)  # torch's own layers would draw from the host's generator
    each_number, each_picture = (torch.rand(size, generator=rng) >= DROP_RATE for size in (batch.shape, (8, 1)))
    dropped = [batch * is_kept / (1 - DROP_RATE) for is_kept in (each_number, each_picture)]
    limit = typical_size(batch / (1 - DROP_RATE))
    return Step(
        "Dropout and DropPath",
        "x = x + drop(MLP(Norm(x)))",
        "",
        [
            "In training only, part of what a branch adds may be thrown away at random, so that the model cannot lean "
            "on any one part.",
            "Dropout zeroes single numbers, and DropPath zeroes the whole branch for some pictures.",
        ],
        column(
            words(
                f"Some of the MLP’s numbers, as if 8 pictures (the rows) had them, with {DROP_RATE:.0%} dropped (grey):"
            ),
            row(numbers("Dropout", dropped[0], limit, gaps=True), numbers("DropPath", dropped[1], limit, gaps=True)),
        ),
        [DropPath.forward],
    )
