"""Steps 1 to 4: from the picture's pixels to the tokens that enter the first layer."""

import math
from typing import Literal

import torch
from torch import Tensor

from vitdemo.explaining.anatomy import Anatomy
from vitdemo.explaining.explanation import Explanation
from vitdemo.figures import parts
from vitdemo.figures.colours import filter_tiles, in_colour, levels, mosaic
from vitdemo.figures.part_types import FigurePart, HeatMapPart
from vitdemo.figures.parts import column, heat_map, image, numbers, row, shape, words
from vitdemo.figures.payload import shown_aspect
from vitdemo.inside.arithmetic import FINE_PLACES, beside_picture, bias_of, dot_product, rounding_note
from vitdemo.inside.step import Focus, Step, picture, pooled_name, prefix_names
from vitdemo.inside.token_tables import TokenRow, sample_rows, token_table
from vitdemo.inside.wording import Wording, names
from vitdemo.model.flexible_patches import FlexiblePatchEmbedding
from vitdemo.model.positions import sincos_positions
from vitdemo.model.rotary import rotate
from vitdemo.model.traced_vit import TracedViT
from vitdemo.model.vit import PatchEmbedding, ViT, cut_into_patches
from vitdemo.pictures.framing import Preprocessing, to_patches

MOST_POSITION_TILES_A_SIDE = 8
MOST_PREFIX_TOKENS_SHOWN = 3
HYBRID_CHANNELS_SHOWN = 12


def _patch_colours(explanation: Explanation) -> Tensor:
    """Returns the model's input as [patches, size, size, 3] colours, with its normalisation undone."""
    return to_patches(explanation.model.preprocessing.undo(explanation.pixels), explanation.grid).movedim(1, -1)


def _pixel_numbers(explanation: Explanation) -> Tensor:
    """Returns the patches as [patches, size * size * channels] numbers from 0 to 255, pixel by pixel."""
    return (255 * _patch_colours(explanation)[..., : len(explanation.pixels)]).round().flatten(1)


def _pixel_by_pixel(patch: Tensor) -> Tensor:
    """Flattens [channels, size, size] so that the channels of one pixel stand together, as the steps show them."""
    return patch.movedim(0, -1).flatten()


def patches(explanation: Explanation, focus: Focus) -> Step:
    channels, height, width = explanation.pixels.shape
    size, flat = width // explanation.grid[1], _pixel_numbers(explanation)
    sizes = {"height": height, "width": width, "channels": channels, "size": size}
    text = Wording("patches", patches=len(flat), length=flat.shape[1], **sizes)
    cutting = "cutting.enlarged" if size > explanation.patch_size else "cutting.resized"
    colours = "colour" if channels == 3 else "grey"
    return Step(
        title=text("title"),
        formula=text("formula"),
        shapes=f"[{height}, {width}, {channels}] → {shape(flat)}",
        sentences=[text(cutting, chosen_size=explanation.patch_size), text(f"numbers.{colours}"), text("shapes")],
        figure=column(
            parts.picture(text("figure.sequence"), shown_aspect(explanation), "sequence"),
            token_table(text(f"figure.table.{colours}"), *sample_rows(flat, focus.patch, places=0)),
        ),
        source=[cut_into_patches],
    )


def pixel_normalisation(explanation: Explanation, focus: Focus) -> Step:
    preprocessing, pixels = explanation.model.preprocessing, _pixel_numbers(explanation)[focus.patch]
    result = _pixel_by_pixel(to_patches(explanation.pixels, explanation.grid)[focus.patch])
    pixel_count = len(pixels) // len(preprocessing.mean)
    text = Wording("pixel_normalisation", patch=focus.patch + 1)
    rows = [
        TokenRow(text("row.pixels"), pixels, focus.patch, places=0),
        TokenRow(text("row.shares"), pixels / 255, places=FINE_PLACES),
        TokenRow(text("row.mean"), torch.tensor(preprocessing.mean).repeat(pixel_count), places=FINE_PLACES),
        TokenRow(text("row.std"), torch.tensor(preprocessing.std).repeat(pixel_count), places=FINE_PLACES),
        TokenRow(text("row.result"), result),
    ]
    return Step(
        title=text("title"),
        formula=text("formula"),
        shapes=f"{shape(pixels)} → {shape(result)}",
        sentences=[text("idea"), text("constants"), text("how_to_read")],
        figure=beside_picture(explanation, token_table(text("figure.table"), rows, marked=len(rows) - 1)),
        source=[Preprocessing.normalise],
    )


def projection(explanation: Explanation, focus: Focus) -> Step:
    anatomy, config = explanation.anatomy, explanation.model.vit.config
    patch, token = anatomy.patches[focus.patch], anatomy.tokens[config.prefix + focus.patch]
    flat, embedding = _pixel_by_pixel(patch), anatomy.network.patch_embed
    first_row = _pixel_by_pixel(embedding.matrix(patch.shape[-1])[0].view(patch.shape))
    longest = max(len(flat), len(token))
    size, trained_size = explanation.patch_size, explanation.model.patch_size
    size_case = "as_trained" if size == trained_size else "smaller" if size < trained_size else "larger"
    text = Wording("projection", length=len(flat), width=len(token))
    on_size = text(f"size.{size_case}", size=size, trained_size=trained_size)
    stem_case = "plain" if config.stem == "none" else "hybrid"
    given = TokenRow(text(f"row.patch.{stem_case}"), flat, focus.patch)
    return Step(
        title=text("title"),
        formula=text("formula"),
        shapes=f"[{len(token)}, {len(flat)}] · {shape(flat)} → {shape(token)}",
        sentences=[
            text(f"product.{stem_case}"),
            text("learned"),
            f"{on_size} {text('adapter')}" if explanation.adapted else on_size,
        ],
        figure=beside_picture(
            explanation,
            numbers(text(f"figure.patch.{stem_case}"), flat, width_share=len(flat) / longest),
            *dot_product(given, "E", first_row, bias_of(embedding.proj), float(token[0])),
            token_table("", [TokenRow(names("token"), token)], marked=0),
            numbers(text("figure.token"), token, width_share=len(token) / longest),
            below_picture=[image(names("patch", patch=focus.patch + 1), _patch_colours(explanation)[focus.patch])],
        ),
        source=[PatchEmbedding.forward if config.stem == "none" else FlexiblePatchEmbedding.forward],
    )


def filter_mosaic(anatomy: Anatomy) -> Tensor:
    """Returns the principal components of the patch embedding as one [height, width, 3] image."""
    return mosaic(filter_tiles(anatomy.filters()), across=7)


def filters(explanation: Explanation, focus: Focus) -> Step:
    anatomy, text = explanation.anatomy, Wording("filters")
    if explanation.model.vit.config.stem == "none":
        sentences = [text("filter"), text("components"), text("learned")]
        figure = image(text("figure.components"), filter_mosaic(anatomy))
        return Step(text("title"), sentences, figure, [PatchEmbedding.forward], text("formula"))

    channels = anatomy.feature_map
    most_varied = channels[channels.flatten(1).std(dim=1).argsort(descending=True)[:HYBRID_CHANNELS_SHOWN]]
    title = text("figure.hybrid", channels=len(most_varied), all_channels=len(channels))
    figure = image(title, mosaic(in_colour(levels(most_varied)), across=4))
    return Step(text("title"), [text("hybrid")], figure, [FlexiblePatchEmbedding.forward], text("formula"))


def class_token(explanation: Explanation, focus: Focus) -> Step:
    tokens, config = explanation.anatomy.tokens, explanation.model.vit.config
    prefix, embedded = tokens[: config.prefix], tokens[config.prefix :]
    text = Wording("class_token", tokens=len(tokens), patches=len(embedded), pooled=pooled_name(config))
    if not config.class_token:
        sentences = [text("absent.registers" if config.registers else "absent.alone")]
    elif config.distilled:
        sentences = [text("idea"), text("present.distilled_and_registers" if config.registers else "present.distilled")]
    else:
        sentences = [text("idea"), text("present.registers" if config.registers else "present.alone")]

    before, _ = sample_rows(embedded, focus.patch)
    added = [TokenRow(name, token) for name, token in zip(prefix_names(config), prefix, strict=True)]
    tables = [token_table(text("figure.before" if added else "figure.unchanged"), before)]
    if added:
        tables.append(token_table(text("figure.after"), [*added[:MOST_PREFIX_TOKENS_SHOWN], *before], marked=0))
    answers = "values" if explanation.model.task.gives_values else "classes" if config.classes else "no_classes"
    return Step(
        title=text("title"),
        formula=text("formula.present" if config.class_token else "formula.absent"),
        shapes=text("shapes", prefix_shape=shape(prefix), patches_shape=shape(embedded), tokens_shape=shape(tokens)),
        sentences=[*sentences, text(f"answer.{answers}")],
        figure=beside_picture(explanation, *tables),
        source=[ViT.embed if config.follows_the_paper else TracedViT.prepend_tokens],
    )


def _similarity_map(explanation: Explanation, title: str, table: Literal["own", "sincos"], patch: int) -> HeatMapPart:
    """Returns the cosine between one patch's position embedding and that of every patch."""
    cosines = explanation.anatomy.position_similarity(table).flatten(0, 1)[patch]
    return heat_map(title, shown_aspect(explanation), cosines, ends=(-1, 1), opacity=0.85, pointing_selects=False)


def positions(explanation: Explanation, focus: Focus) -> Step:
    anatomy, config, text = explanation.anatomy, explanation.model.vit.config, Wording("positions")
    if config.position == "none" and config.rotary != "none":
        sentences = [text("problem"), text("kind.rotary")]
        return Step(text("title.rotary"), sentences, picture(explanation), [rotate], text("formula.rotary"))

    table = anatomy.network.positions(explanation.grid).detach().cpu()
    shapes = f"{shape(anatomy.tokens)} + {shape(table)} → {shape(anatomy.entering(0))}"
    if config.position == "none":
        sentences, photo = [text("problem"), text("kind.none")], picture(explanation, names("picture"))
        return Step(text("title.added"), sentences, photo, [TracedViT.embed], text("formula.none"), shapes)

    kind = "rotary" if config.rotary != "none" else "learned" if config.position == "learned" else "computed"
    token, position = anatomy.tokens[config.prefix + focus.patch], table[config.prefix + focus.patch]
    addition = [
        TokenRow(names("token"), token, focus.patch),
        TokenRow(text("row.position"), position),
        TokenRow(text("row.sum"), token + position),
    ]
    if config.input_norm:
        addition.append(TokenRow(text("row.input_norm"), anatomy.entering(0)[config.prefix + focus.patch]))
    return Step(
        title=text("title.added"),
        formula=text("formula.added"),
        shapes=shapes,
        sentences=[text("problem"), text("solution"), text(f"kind.{kind}")],
        figure=column(
            _similarity_map(explanation, text("figure.similarity"), "own", focus.patch),
            token_table(text("figure.table", patch=focus.patch + 1), addition, marked=len(addition) - 1),
            rounding_note(),
        ),
        source=[ViT.embed if config.follows_the_paper else TracedViT.embed],
    )


def position_mosaic(cosines: Tensor) -> Tensor:
    """Returns [rows, cols, rows, cols] cosines as one image with a tile for each patch, as in the ViT paper."""
    tile_levels = ((cosines + 1) * 127.5).round().clamp(0, 255).to(torch.uint8)
    return mosaic(in_colour(tile_levels).flatten(0, 1), across=cosines.shape[1])


def sine_positions(explanation: Explanation, focus: Focus) -> Step:
    stride = math.ceil(max(explanation.grid) / MOST_POSITION_TILES_A_SIDE)
    cosines = explanation.anatomy.position_similarity()[::stride, ::stride]
    text = Wording("sine_positions", rows=len(cosines), cols=cosines.shape[1], stride=stride)
    if explanation.model.vit.config.position == "none":
        own: FigurePart = words(text("figure.no_table"))
    else:
        own = image(text("figure.every_patch" if stride == 1 else "figure.some_patches"), position_mosaic(cosines))
    return Step(
        title=text("title"),
        formula=text("formula"),
        sentences=[text("idea"), text("how_to_read"), text("comparison")],
        figure=row(_similarity_map(explanation, text("figure.sines"), "sincos", focus.patch), own),
        source=[sincos_positions],
    )
