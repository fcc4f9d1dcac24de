"""Encodes an explanation as the compact arrays and sentences that the browser's viewer draws."""

import base64
import io
from dataclasses import replace
from typing import NotRequired

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from typing_extensions import TypedDict

from vitdemo.errors import InputError
from vitdemo.explaining.explanation import Explanation, group_of, pass_of
from vitdemo.explaining.map_kind import Drawing, ValueFormat
from vitdemo.explaining.view import View
from vitdemo.figures import captions
from vitdemo.figures.class_rows import ClassRow, class_rows
from vitdemo.figures.colours import levels, overlay_colours, own_patch, own_patches, similarity_levels
from vitdemo.maps.fine import on_patch_grid
from vitdemo.pictures.edits import marked_patches

# The maps of all patches are sent at once if they take at most this many bytes, which is 2 MB in base 64.
INLINE_BYTES = 1_500_000


class EncodedMaps(TypedDict):
    """The maps of a view, plain or fine, in base 64."""

    maps: list[str]  # Each layer has one, with a byte for each cell, or three bytes if the cells are colours.
    values: str  # These are 32-bit floats, one for each layer and patch.
    patch: int | None  # They are this patch's maps. None is the class token.


class HeadMaps(TypedDict):
    """The map and the caption of one attention head in each layer."""

    maps: list[str]
    captions: list[str]


class SecondPicture(TypedDict):
    """The picture that is shown beside the first, as a JPEG in base 64, with its maps."""

    grid: tuple[int, int]
    aspect: float
    picture: str
    maps: list[str]


class Holes(TypedDict):
    """The erased patches, on the grid that they were erased on."""

    grid: tuple[int, int]
    places: list[int]


class ViewerPayload(EncodedMaps):
    """All that the viewer needs to draw one view of an explanation, apart from the picture."""

    kind: str
    heading: str  # Compare writes this word above the map, as in "Rollout" or "Evidence".
    step_name: str  # The page calls each of the maps this: "layer" or "stage".
    drawing: Drawing
    value_format: ValueFormat
    scale_ends: tuple[str, str]  # These words stand at the two ends of the colour scale.
    has_patch_maps: bool
    title: str
    grid: tuple[int, int]
    aspect: float
    arithmetic: str
    model_note: str
    size_note: str
    is_size_note_a_warning: bool
    edit_note: str
    input_note: str  # the edit note without the heads, layers and neurons that are switched off
    credit_note: str
    sinks_note: str
    captions: list[tuple[str, str]]  # Each layer has a caption for the class token's map, and one for a patch's map.
    classes: list[ClassRow]
    target: int | None  # A class map explains this class.
    against: int | None
    fine: EncodedMaps | None
    heads: list[HeadMaps] | None  # This is the result of `encode_head_maps`, for a kind of map that takes a head.
    partner: SecondPicture | None
    has_adapter: bool  # The model has an adapter for this patch size, whether or not it is in use.
    sinks: list[int]
    holes: Holes
    order: list[int] | None  # If the patches are shuffled, this says which patch stands at each place.
    blank: list[int]  # Erased patches have this colour.
    patch_maps: NotRequired[list[str | None]]  # An export includes the result of `encode_patch_maps`.


def encode(array: Tensor | np.ndarray | bytes) -> str:
    data = array if isinstance(array, bytes) else np.asarray(array).tobytes()
    return base64.b64encode(data).decode()


def jpeg(picture: Image.Image) -> bytes:
    file = io.BytesIO()
    is_small = picture.width * picture.height < 100_000  # The page enlarges it, which shows any artefacts.
    picture.save(file, "JPEG", quality=98 if is_small else 88, subsampling=0 if is_small else 2)
    return file.getvalue()


def view_levels(explanation: Explanation, view: View) -> Tensor:
    """Returns a view's maps as bytes on the colour scale, [layers, rows, cols]. Colours have three bytes each."""
    return _levels_of(view.maps(explanation), explanation, view)


def partner_levels(explanation: Explanation, view: View) -> Tensor:
    """Returns the same as `view_levels`, for the second picture of a view that has one."""
    assert view.declaration.second_maps
    return _levels_of(view.declaration.second_maps(explanation, view), explanation, view)


def _levels_of(maps: Tensor, explanation: Explanation, view: View) -> Tensor:
    drawing = view.drawing(explanation)
    if drawing == "colours":
        return (255 * maps).round().byte()
    if drawing == "similarity":
        return similarity_levels(maps.flatten(1)).view_as(maps)
    return levels(maps, own_patch(view.patch, explanation.grid), pass_of(explanation).holes, drawing == "signed")


def encode_maps(maps: Tensor, explanation: Explanation, view: View) -> EncodedMaps:
    has_values = view.drawing(explanation) != "colours"
    return EncodedMaps(
        maps=[encode(layer) for layer in _levels_of(maps, explanation, view)],
        values=encode(on_patch_grid(maps, explanation.grid).numpy().astype("<f4")) if has_values else "",
        patch=view.patch,
    )


def encode_head_maps(explanation: Explanation, view: View) -> list[HeadMaps]:
    """Returns a view's maps for the mean of all heads, and then for each head, so that pointing needs no request."""
    views = [replace(view, head=head) for head in (None, *range(explanation.model.family.layout.heads))]
    levels_of_all = _levels_of(torch.stack([each.maps(explanation) for each in views]), explanation, view)
    caption, from_patch = view.declaration.caption, view.patch is not None
    return [
        HeadMaps(
            maps=[encode(layer) for layer in layers],
            captions=[caption(explanation, each, layer, from_patch) for layer in range(len(layers))],
        )
        for each, layers in zip(views, levels_of_all.numpy(), strict=True)
    ]


def encode_overlays() -> dict[str, list[str]]:
    """Returns, for each look that covers the photo, its table of colours for a plain map and for a signed map."""
    return {look: [encode(overlay_colours(look, signed)) for signed in (False, True)] for look in ("heat", "spotlight")}


def patch_maps_bytes(explanation: Explanation, view: View) -> int:
    """Returns the size of the maps of all patches in all layers."""
    counts = group_of(explanation).patch_counts
    patches = sum(counts) if view.declaration.takes_second_picture else counts[0]
    return explanation.model.family.layout.depth * patches**2


def encode_patch_maps(explanation: Explanation, view: View, only_layer: int | None = None) -> list[str | None]:
    """Returns the maps of all patches for each layer. With `only_layer`, the other layers have None.

    The patches of a second picture are numbered after those of the first.
    """
    if not view.declaration.patch_maps:
        raise InputError(f"The map “{view.kind}” takes no patch.")
    grid, depth = explanation.grid, explanation.model.family.layout.depth
    layers = range(depth) if only_layer is None else [only_layer]
    drawing = replace(view, patch=0).drawing(explanation)
    encoded: list[str | None] = [None] * depth
    for layer, maps in zip(layers, view.declaration.patch_maps(explanation, view, layers), strict=True):
        if drawing == "similarity":  # Each picture has a scale of its own.
            on_each = maps.split(group_of(explanation).patch_counts, dim=1)
            as_bytes = torch.cat([similarity_levels(part) for part in on_each], dim=1)
        else:
            as_bytes = levels(
                maps.unflatten(1, grid), own_patches(grid), pass_of(explanation).holes, drawing == "signed"
            )
        encoded[layer] = encode(as_bytes)
    return encoded


def viewer_payload(explanation: Explanation, view: View) -> ViewerPayload:
    """Encodes a view, without the maps of single patches, which are about two hundred times as large."""
    kind, picture_pass = view.declaration, pass_of(explanation)
    edits, edit_grid = picture_pass.edits, picture_pass.edit_grid.grid
    plain = replace(view, patch=None, fine=False)
    maps, (target, against) = plain.maps(explanation), view.classes(explanation)
    return {
        **encode_maps(maps, explanation, plain),
        "kind": view.kind,
        "heading": kind.heading(explanation, view) if kind.heading else kind.family.label,
        "step_name": explanation.model.family.step_name,
        "drawing": plain.drawing(explanation),
        "value_format": kind.value_format,
        "scale_ends": plain.scale_ends(explanation),
        "has_patch_maps": view.takes("patch"),
        "title": explanation.model.title,
        "grid": explanation.grid,
        "aspect": shown_aspect(explanation),
        "arithmetic": captions.arithmetic(explanation),
        "model_note": captions.model_note(explanation),
        "size_note": captions.size_note(explanation),
        "is_size_note_a_warning": captions.does_worse_at_this_size(explanation),
        "edit_note": captions.edit_note(explanation),
        "input_note": captions.input_note(explanation),
        "credit_note": captions.credit_note(explanation),
        "sinks_note": captions.sinks_note(explanation, view),
        "captions": [
            (kind.caption(explanation, view, layer, False), kind.caption(explanation, view, layer, True))
            for layer in range(len(maps))
        ],
        "classes": class_rows(explanation, view),
        "target": target.index if target else None,
        "against": against.index if against else None,
        "fine": encode_maps(view.maps(explanation), explanation, view) if view.fine else None,
        "heads": encode_head_maps(explanation, plain) if view.takes("head") else None,
        "partner": _second_picture(explanation, plain),
        "has_adapter": explanation.adapted or explanation.model.has_adapter(explanation.patch_size),
        "sinks": marked_patches(explanation.sinks()) if view.sinks else [],
        "holes": {"grid": edit_grid, "places": marked_patches(picture_pass.holes)},
        "order": None if edits.shuffle is None else edits.order(edit_grid).tolist(),
        "blank": list(explanation.model.preprocessing.blank),
    }


def _second_picture(explanation: Explanation, view: View) -> SecondPicture | None:
    if not (second := view.second_picture(explanation)):
        return None
    return SecondPicture(
        grid=second.grid,
        aspect=shown_aspect(second),
        picture=encode(jpeg(second.image)),
        maps=[encode(layer) for layer in partner_levels(explanation, view)],
    )


def shown_aspect(explanation: Explanation) -> float:
    """Returns the ratio of width to height to draw at. It is the picture's own, unless that distorts the patches."""
    (rows, cols), (width, height) = explanation.grid, pass_of(explanation).untouched_image.size
    return min(max(width / height, cols / rows / 2), cols / rows * 2)
