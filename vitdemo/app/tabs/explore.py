"""Answers the Explore tab's questions: the maps of one picture, class search, deletion curves and exports."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NotRequired

from typing_extensions import TypedDict

from vitdemo.app.protocol.replies import FileReply, PartialReply, Status
from vitdemo.app.protocol.requests import ExportFormat, MapRequest, PassRequest, SearchWords
from vitdemo.app.questions import PictureQuestion
from vitdemo.app.services.scheduling.scheduler import Priority
from vitdemo.errors import check_range
from vitdemo.explaining.explanation import Explanation, pass_of
from vitdemo.explaining.view import View
from vitdemo.figures.payload import (
    INLINE_BYTES,
    EncodedMaps,
    ViewerPayload,
    encode,
    encode_maps,
    encode_patch_maps,
    jpeg,
    patch_maps_bytes,
    view_levels,
    viewer_payload,
)
from vitdemo.model.class_search import class_names, find_classes
from vitdemo.model.tasks import Task

MOST_CLASSES_FOUND = 150  # ImageNet has 118 breeds of dog.


class SearchRequest(PassRequest):
    search: SearchWords = ""


class ExportRequest(MapRequest, ExportFormat):
    pass


class ShowReply(ViewerPayload):
    """All that the page paints first. If `more` is true, the maps for pointing follow in a second reply."""

    picture: NotRequired[str]  # a JPEG of the picture, if an edit has moved its pixels
    more: bool


class PatchMapsReply(TypedDict):
    """The map of every patch, for each layer. The page asks for a layer that is null when it shows that layer."""

    patch_maps: list[str | None]


class MapsReply(TypedDict):
    """Several maps, one after another, with a byte for each patch."""

    maps: str


class SharpenReply(PartialReply):
    """Only some of these replies have the fine maps so far, because those are large."""

    fine: NotRequired[EncodedMaps]


class FoundClass(TypedDict):
    index: int
    label: str
    text: str  # its probability or value, written out


class SearchReply(TypedDict):
    classes: list[FoundClass]


class DeletionReply(TypedDict):
    """The fields of `DeletionCurves` so far, and the class that they are about."""

    orders: dict[str, list[int]]
    counts: list[int]
    values: dict[str, list[float]]
    task: Task  # It says whether the values are probabilities.
    gap: float
    label: str


def show(explanation: Explanation, request: MapRequest) -> Iterator[ShowReply | PatchMapsReply]:
    reply = first_paint(explanation, request.view)
    yield reply
    if reply["more"]:
        yield patch_maps(explanation, request.view, reply)


def first_paint(explanation: Explanation, view: View) -> ShowReply:
    payload, picture_pass = viewer_payload(explanation, view), pass_of(explanation)
    # Over colours, pointing changes the whole map, so at least the last layer's patch maps always follow.
    more = view.takes("patch") and (payload["drawing"] == "colours" or _do_all_layers_fit(explanation, view))
    reply: ShowReply = {**payload, "more": more}
    if any(picture_pass.edits.shift) or picture_pass.edits.shuffle is not None:
        without_holes = replace(picture_pass.edits, erased=())  # The page draws the erased patches itself.
        reply["picture"] = encode(jpeg(picture_pass.edited_image(without_holes)))
    return reply


def patch_maps(explanation: Explanation, view: View, reply: ShowReply) -> PatchMapsReply:
    only_layer = None if _do_all_layers_fit(explanation, view) else len(reply["maps"]) - 1
    return {"patch_maps": encode_patch_maps(explanation, view, only_layer)}


def _do_all_layers_fit(explanation: Explanation, view: View) -> bool:
    return patch_maps_bytes(explanation, view) <= INLINE_BYTES


def maps_of_layer(explanation: Explanation, request: MapRequest) -> Iterator[MapsReply]:
    """Yields the map of every patch in one layer."""
    layer = request.view.layer or 0
    check_range("layer", layer, explanation.model.family.layout.depth)
    maps = encode_patch_maps(explanation, request.view, layer)[layer]
    assert maps is not None
    yield {"maps": maps}


def maps_of_patch(explanation: Explanation, request: MapRequest) -> Iterator[MapsReply]:
    """Yields the map of one patch in every layer."""
    yield {"maps": encode(view_levels(explanation, replace(request.view, fine=False)))}


def sharpen(explanation: Explanation, request: MapRequest) -> Iterator[SharpenReply]:
    """Computes a fine map, and yields a reply after each of its forward passes."""
    for maps, passes, all_passes in request.view.fine_steps(explanation):
        reply: SharpenReply = {"done": passes / all_passes}
        if passes in (2, 4, 8, all_passes):
            reply["fine"] = encode_maps(maps, explanation, request.view)
        yield reply


def search(explanation: Explanation, request: SearchRequest) -> Iterator[SearchReply]:
    """Yields the classes that match the words, the most probable first. Without words, it yields the top six."""
    labels, task, words = explanation.model.labels, explanation.model.task, request.search.strip()
    if words:
        matching = set(find_classes(labels, words)[:MOST_CLASSES_FOUND])
        ranking = task.ranking(pass_of(explanation).answers)
        found = [explanation.prediction(index) for index in ranking if index in matching]
    else:
        found = explanation.top(6)
    found.sort(key=lambda each: each.label.casefold() != words.casefold())
    name_of = class_names(labels).distinct_name
    yield {
        "classes": [FoundClass(index=index, label=name_of(index), text=task.text(answer)) for index, _, answer in found]
    }


def deletion(explanation: Explanation, request: MapRequest) -> Iterator[DeletionReply | Status]:
    """Yields the deletion curves of the map, with one more point each time."""
    yield from _compute_fine_map(explanation, request.view)
    label = request.view.tested_class(explanation).label
    for curves in request.view.deletion_steps(explanation):
        yield DeletionReply(
            orders=curves.orders,
            counts=curves.counts,
            values={order: list(values) for order, values in curves.values.items()},
            task=curves.task,
            gap=curves.gap,
            label=label,
        )


def export(explanation: Explanation, request: ExportRequest) -> Iterator[FileReply | Status]:
    from vitdemo.figures.export import render  # matplotlib is slow to import.

    yield from _compute_fine_map(explanation, request.view)
    yield {"file": encode(render(explanation, request.export, request.view))}


def _compute_fine_map(explanation: Explanation, view: View) -> Iterator[Status]:
    """Yields after each pass of a fine map, so that other jobs get a turn. The explanation keeps the result."""
    for _, passes, all_passes in view.fine_steps(explanation):
        if passes < all_passes:
            yield {"status": "Computing the fine map…", "fraction": passes / all_passes}


QUESTIONS = {
    "show": PictureQuestion(show, is_cached=True),
    "prefetch": PictureQuestion(show, priority=Priority.PREFETCH, is_cached=True, most_replies=1),
    "maps_of_layer": PictureQuestion(maps_of_layer, is_cached=True),
    "maps_of_patch": PictureQuestion(maps_of_patch, is_cached=True),
    "sharpen": PictureQuestion(sharpen),
    "search": PictureQuestion(search),
    "deletion": PictureQuestion(deletion, passes=3),
    "export": PictureQuestion(export, passes=100),
}
