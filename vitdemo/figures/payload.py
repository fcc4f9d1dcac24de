"""An explanation as the compact arrays and sentences that the browser's viewer draws."""

import base64
import io
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from vitdemo.explaining.explanation import Explanation
from vitdemo.explaining.view import View
from vitdemo.figures import captions
from vitdemo.figures.colours import levels, overlay_colours, own_patch, own_patches, similarity_levels
from vitdemo.maps.features import similarities
from vitdemo.maps.fine import on_patch_grid

INLINE_BYTES = 1_500_000  # 2 MB as text. With more patch maps than that, the page asks for those that it needs.
TYPED_ROWS = 8


def encode(array: Tensor | np.ndarray | bytes) -> str:
    data = array if isinstance(array, bytes) else np.asarray(array).tobytes()
    return base64.b64encode(data).decode()


def jpeg(picture: Image.Image) -> bytes:
    file = io.BytesIO()
    is_small = picture.width * picture.height < 100_000  # shown much enlarged
    picture.save(file, "JPEG", quality=98 if is_small else 88, subsampling=0 if is_small else 2)
    return file.getvalue()


def view_levels(explanation: Explanation, view: View) -> Tensor:
    """[layers, rows, cols]: the maps of a view, as places on the colour scale. Colours have 3 bytes for each patch."""
    return _levels_of(view.maps(explanation), explanation, view)


def partner_levels(explanation: Explanation, view: View) -> Tensor:
    """The same for the second picture of the Features view."""
    return _levels_of(
        explanation.shared_colours[1] if view.is_colours else view.similarities(explanation)[1], explanation, view
    )


def _levels_of(maps: Tensor, explanation: Explanation, view: View) -> Tensor:
    if view.is_colours:
        return (255 * maps).round().byte()
    if view.kind == "features":
        return similarity_levels(maps.flatten(1)).view_as(maps)
    own = own_patch(view.patch, explanation.grid)
    return levels(maps, own, explanation.holes, view.is_signed(explanation))


def encode_maps(maps: Tensor, explanation: Explanation, view: View) -> dict[str, Any]:
    """A view's maps, plain or fine, to draw; and the value of each patch in them, to point at."""
    return {
        "maps": [encode(layer) for layer in _levels_of(maps, explanation, view)],
        "values": "" if view.is_colours else encode(on_patch_grid(maps, explanation.grid).numpy().astype("<f4")),
        "patch": view.patch,
    }


def encode_overlays() -> dict[str, list[str]]:
    """For each look that lays something over the photo, its colours for a plain map and for a signed one."""
    return {look: [encode(overlay_colours(look, signed)) for signed in (False, True)] for look in ("heat", "spotlight")}


def patch_maps_bytes(explanation: Explanation, view: View) -> int:
    """Of all layers."""
    pictures = explanation.with_partner() if view.kind == "features" else [explanation]
    return len(explanation.trace.layers) * sum(each.grid[0] * each.grid[1] for each in pictures) ** 2


def encode_patch_maps(explanation: Explanation, view: View, only_layer: int | None = None) -> list[str | None]:
    """For each layer, or for only one, the map of every patch. A partner's patches follow the picture's own."""
    wanted = range(len(explanation.trace.layers)) if only_layer is None else [only_layer]
    encoded: list[str | None] = [None] * len(explanation.trace.layers)
    if view.kind == "features":
        for layer in wanted:
            tokens = [each.all_features[layer] for each in explanation.with_partner()]
            on_each = [similarity_levels(similarities(torch.cat(tokens), theirs)) for theirs in tokens]
            encoded[layer] = encode(torch.cat(on_each, dim=1))
        return encoded
    for layer, maps in enumerate(islice(view.patch_maps(explanation), wanted[-1] + 1)):
        if layer in wanted:
            encoded[layer] = encode(levels(maps, own_patches(explanation.grid), explanation.holes))
    return encoded


def class_rows(explanation: Explanation, view: View) -> list[dict[str, Any]]:
    """The top few, and any other class of the map. After an edit, each says what it was `before`."""
    model = explanation.model
    predictions = explanation.top(TYPED_ROWS if model.text else 5)
    predictions += [each for each in view.classes(explanation) if each and each not in predictions]
    now, before = model.confidence(explanation.logits), model.confidence(explanation.untouched_logits)
    rows = []
    for index, label, _ in predictions:
        value = float(now[index])
        row = {"index": index, "label": label, "probability": value, "text": captions.confidence_text(model, value)}
        rows.append(
            row if explanation.untouched_logits is explanation.logits else row | {"before": float(before[index])}
        )
    return rows


def viewer_payload(explanation: Explanation, view: View) -> dict[str, Any]:
    """Without the maps of single patches, which are two hundred times as much. web/viewer/maps.js has its type."""
    plain = replace(view, patch=None, fine=False)
    maps, target, against = plain.maps(explanation), *view.classes(explanation)
    return {
        "title": explanation.model.title,
        "grid": explanation.grid,
        "aspect": shown_aspect(explanation),
        "arithmetic": captions.arithmetic(explanation),
        "model_note": captions.model_note(explanation),
        "size_note": captions.size_note(explanation),
        "is_size_note_a_warning": captions.does_worse_at_this_size(explanation),
        "edit_note": captions.edit_note(explanation),
        "credit_note": captions.credit_note(explanation),
        "sinks_note": captions.sinks_note(explanation, view),
        "captions": [
            [captions.caption(explanation, view, layer, from_patch) for from_patch in (False, True)]
            for layer in range(len(maps))
        ],
        "classes": class_rows(explanation, view),
        "target": target and target.index,
        "against": against and against.index,
        **encode_maps(maps, explanation, plain),
        "fine": encode_maps(view.maps(explanation), explanation, view) if view.fine else None,
        "is_features": view.kind == "features",
        "partner": _partner_payload(explanation, plain) if explanation.partner and view.kind == "features" else None,
        "is_signed": view.is_signed(explanation),
        "has_adapter": explanation.adapted or explanation.model.has_adapter(explanation.patch_size),
        "sinks": _places(explanation.sinks()) if view.sinks else [],
        "holes": {"grid": explanation.holes.shape, "places": _places(explanation.holes)},
        "order": None
        if explanation.edits.shuffle is None
        else explanation.edits.order(explanation.edit_grid.grid).tolist(),
        "blank": explanation.model.preprocessing.blank,
    }


def _partner_payload(explanation: Explanation, view: View) -> dict[str, Any]:
    assert explanation.partner
    return {
        "grid": explanation.partner.grid,
        "aspect": shown_aspect(explanation.partner),
        "picture": encode(jpeg(explanation.partner.image)),
        "maps": [encode(layer) for layer in partner_levels(explanation, view)],
    }


def _places(marked: Tensor) -> list[int]:
    return marked.flatten().nonzero()[:, 0].tolist()


def shown_aspect(explanation: Explanation) -> float:
    """Width over height: the picture's own, unless that would make the patches slivers."""
    (rows, cols), (width, height) = explanation.grid, explanation.untouched_image.size
    return min(max(width / height, cols / rows / 2), cols / rows * 2)
