"""The whole model, and steps 1 to 4: from pixels to the tokens that enter the first layer."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from vitdemo.app.tabs.inside.step import Focus, Step, heat_map, picture, some_patches
from vitdemo.explaining.explanation import Explanation
from vitdemo.figures.colours import filter_tiles, levels, mosaic, palette
from vitdemo.figures.diagram import diagram, prefix_names, what_the_head_reads
from vitdemo.figures.parts import Row, column, image, numbers, row, shape, token_table, words
from vitdemo.figures.payload import shown_aspect
from vitdemo.model.flexible_patches import FlexiblePatchEmbedding
from vitdemo.model.positions import sincos_positions
from vitdemo.model.rotary import rotate
from vitdemo.model.traced_vit import TracedViT
from vitdemo.model.vit import PatchEmbedding, ViT, cut_into_patches
from vitdemo.pictures.framing import to_patches

MOST_TILES = 8  # along a side of the paper's figure
MOST_REGISTERS_SHOWN = 2


def whole_model(explanation: Explanation, focus: Focus) -> Step:
    return Step(
        "The whole model",
        "",
        "",
        [
            "Point at a patch to follow its token through. A strip is the first few of a token’s numbers: red is above "
            "zero, and blue below. Click any part to see its arithmetic."
        ],
        diagram(explanation.anatomy, shown_aspect(explanation)),
        [ViT.forward if explanation.model.vit.config.follows_the_paper else TracedViT.forward],
    )


def _colours(explanation: Explanation) -> Tensor:
    """[N, P, P, 3]: the patches that the model gets, as colours again."""
    return to_patches(explanation.model.preprocessing.undo(explanation.pixels), explanation.grid).movedim(1, -1)


def patches(explanation: Explanation, focus: Focus) -> Step:
    colours, (channels, height, width) = _colours(explanation), explanation.pixels.shape
    size = width // explanation.grid[1]
    flat = (255 * colours[..., :channels]).round().flatten(1)
    reading = "It resizes your picture"
    if size > explanation.patch_size:
        reading = f"To get as many patches as size {explanation.patch_size} would give, it enlarges your picture"
    each = "the red, green and blue" if channels == 3 else "the grey"
    rows, pointed = some_patches(explanation, focus, flat)
    return Step(
        "Patches are words",
        f"N = H·W / P² = {height}·{width} / {size}² = {len(flat)}",
        f"[{height}, {width}, {channels}] → {shape(flat)}",
        [
            "A Transformer was made to read a sentence, word by word, and a Vision Transformer (ViT) reads a picture "
            "in the same way.",
            f"{reading} to {height} by {width} pixels, and cuts that into {len(flat)} squares of {size} by {size}, "
            "called patches, which are its words.",
            f"A patch is just a row of {size}·{size}·{channels} = {flat.shape[1]:,} numbers: {each} of each pixel, "
            "from 0 to 255.",
        ],
        column(
            picture(explanation, "Your picture comes apart into a sequence", kind="sequence"),
            token_table(f"Three of the {len(flat)} rows", rows, pointed, places=0),
        ),
        [cut_into_patches],
    )


def projection(explanation: Explanation, focus: Focus) -> Step:
    inside, config = explanation.anatomy, explanation.model.vit.config
    patch, token = inside.patches[focus.patch], inside.tokens[config.prefix + focus.patch]
    flat = patch.movedim(0, -1).flatten()
    first = "The patch’s numbers are first rescaled, so that grey is about zero."
    if config.stem != "none":
        first = (
            f"This is a hybrid: a convolutional network (CNN) first turns the patch into {patch.shape[1]} by "
            f"{patch.shape[2]} cells of {len(patch)} numbers each, which makes {len(flat):,}."
        )
    longest = max(len(flat), len(token))
    return Step(
        "A patch becomes a token",
        "token = patch · E + b",
        f"{shape(flat)} · [{len(flat)}, {len(token)}] → {shape(token)}",
        [
            first,
            f"Multiplying them by E, a table of numbers that was learned from examples, gives {len(token)} new "
            "numbers: the patch’s token, or embedding.",
            _other_size(explanation) or "From here on the model works only on tokens, and never sees a pixel again.",
        ],
        row(
            picture(explanation),
            column(
                image(f"Patch {focus.patch + 1}", _colours(explanation)[focus.patch]),
                numbers("Its numbers", flat, share=len(flat) / longest),
                numbers("Times E: its token", token, share=len(token) / longest),
                token_table("", [Row("Token", token)]),
                grow=1.4,
            ),
        ),
        [_embedding_source(explanation)],
    )


def _embedding_source(explanation: Explanation) -> Callable[..., Tensor]:
    return PatchEmbedding.forward if explanation.model.vit.config.stem == "none" else FlexiblePatchEmbedding.forward


def _other_size(explanation: Explanation) -> str:
    """What becomes of a patch whose size is not the one that E was learned for."""
    trained, size = explanation.model.patch_size, explanation.patch_size
    if size == trained:
        return ""
    if size < trained:
        return f"E was learned for patches of {trained} pixels, so at size {size} the picture is enlarged to suit it."
    return (
        f"E was learned for patches of {trained} pixels and has a row for each number of a patch, so for {size} its "
        f"patterns are enlarged, as a picture is{', and an adapter changes b' if explanation.adapted else ''}."
    )


def filters(explanation: Explanation, focus: Focus) -> Step:
    inside = explanation.anatomy
    if explanation.model.vit.config.stem == "none":
        sentences = [
            "Each column of E is a filter: a pattern that one number of the token measures.",
            "These are the patterns that most filters are mixed from, their principal components: stripes, blobs and "
            "colours, which nobody put there.",
        ]
        figure = image(
            "Principal components of the filters; grey is zero", mosaic(filter_tiles(inside.filters()), 7, 1)
        )
    else:
        sentences = ["A CNN slides small pattern detectors over the picture, and each channel shows where one fired."]
        liveliest = inside.features[inside.features.flatten(1).std(dim=1).argsort(descending=True)[:12]]
        tiles = torch.from_numpy(palette())[levels(liveliest).long()] / 255
        title = f"{len(tiles)} channels of the feature map {shape(inside.features)}, each from its least to its most"
        figure = image(title, mosaic(tiles, 4, 1))
    return Step(
        "What the embedding looks for", "token = patch · E + b", "", sentences, figure, [_embedding_source(explanation)]
    )


def class_token(explanation: Explanation, focus: Focus) -> Step:
    tokens, config = explanation.anatomy.tokens, explanation.model.vit.config
    extra, embedded, names = tokens[: config.prefix], tokens[config.prefix :], prefix_names(config)
    reads = f"In the end, the answer is read from {what_the_head_reads(config)}."
    if not config.classes:
        reads = "This model has no head to read an answer from it."
    if config.class_token:
        sentences = [
            "The class token, [CLS], is one more token: it belongs to no patch, and starts the same for every picture.",
            f"It is put in front as a new row, so that there are {len(tokens)}, and on its way through the model it "
            "gathers from the patches.",
        ]
    else:
        sentences = ["Most ViTs put one more token in front of the patches, the class token, but this one has none."]
    if config.distilled:
        sentences[-1] = sentences[-1][:-1] + "; so does [DIST], a second one that another network taught."
    if config.registers:
        sentences[-1] = sentences[-1][:-1] + "; its registers are spare tokens to compute in."
    before, _ = some_patches(explanation, focus, embedded)
    added = [Row(name, token) for name, token in zip(names, extra, strict=True)][: 1 + MOST_REGISTERS_SHOWN]
    tables = [token_table(f"{'Before: ' if added else ''}{len(embedded)} tokens, of which here are three", before)]
    if added:
        tables.append(token_table(f"After: {len(tokens)} tokens, and no patch’s has changed", [*added, *before], 0))
    return Step(
        "The class token",
        "x = [ CLS ; token₁ ; … ; tokenₙ ]" if config.class_token else "x = [ token₁ ; … ; tokenₙ ]",
        f"{shape(extra)} and {shape(embedded)} → {shape(tokens)}",
        [*sentences, reads],
        row(picture(explanation), column(*tables, grow=2)),
        [ViT.embed if config.follows_the_paper else TracedViT.prepend_tokens],
    )


def _likeness(explanation: Explanation, title: str, similar: Tensor, focus: Focus) -> dict[str, object]:
    return heat_map(explanation, title, similar.flatten(0, 1)[focus.patch], ends=(-1, 1), opacity=0.85, reads_only=True)


def positions(explanation: Explanation, focus: Focus) -> Step:
    inside, config = explanation.anatomy, explanation.model.vit.config
    table, token = inside.network.positions(explanation.grid).detach().cpu(), config.prefix + focus.patch
    shapes = f"{shape(inside.tokens)} + {shape(table)} → {shape(inside.entering(0))}"
    problem = "The layers that follow treat all rows alike: shuffle the tokens, and they would not notice."
    rotary = (
        "In every layer this model turns each query and key by angles that grow with the patch’s row and column, so "
        "that attention can tell how far apart two patches are."
    )
    if config.position == "none":
        if config.rotary == "none":
            sentences = [problem, "This model was built with no positions: to it, a picture is a bag of patches."]
            return Step(
                "Positions", "x = x", shapes, sentences, picture(explanation, "Your picture"), [TracedViT.embed]
            )
        return Step(
            "Rotary positions", "q, k = turn(q), turn(k)", "", [problem, rotary], picture(explanation), [rotate]
        )
    outcome = "This model’s are made by a formula, and not learned place by place."
    if config.position == "learned":
        outcome = "They were learned, and a place usually ends up most like its neighbours, its row and its column."
    sum_rows = [
        Row("Token", inside.tokens[token], focus.patch),
        Row("+ its place", table[token]),
        Row("= together", inside.tokens[token] + table[token]),
    ]
    return Step(
        "Positions",
        "x = x + positions",
        shapes,
        [
            problem,
            "So each place has a row of numbers of its own, its position embedding, which is added to the token there.",
            outcome if config.rotary == "none" else rotary,
        ],
        column(
            _likeness(
                explanation,
                "Click a patch: brighter places have more alike numbers, on any photo",
                inside.position_similarity(),
                focus,
            ),
            token_table(f"Patch {focus.patch + 1}", sum_rows, 2),
        ),
        [ViT.embed if config.follows_the_paper else TracedViT.embed],
    )


def other_positions(explanation: Explanation, focus: Focus) -> Step:
    inside, stride = explanation.anatomy, math.ceil(max(explanation.grid) / MOST_TILES)
    some = inside.position_similarity()[::stride, ::stride]
    tiles = torch.from_numpy(palette())[((some + 1) * 127.5).round().clamp(0, 255).long()] / 255
    which = "every patch" if stride == 1 else f"{len(some)} × {some.shape[1]} of the patches, one in {stride} each way"
    own = image(f"This model’s: a tile for {which}, on the same scale", mosaic(tiles.flatten(0, 1), some.shape[1], 1))
    return Step(
        "Positions that are not learned",
        "positions = sin and cos of row and column",
        "",
        [
            "Positions can also be made by a formula, from waves of many lengths along the rows and the columns.",
            "A learned table often ends up much like them.",
        ],
        row(
            _likeness(explanation, "Sine and cosine waves: click a patch", inside.position_similarity("sincos"), focus),
            words("This model has no table.") if explanation.model.vit.config.position == "none" else own,
        ),
        [sincos_positions],
    )
