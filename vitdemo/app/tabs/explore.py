"""The Explore tab's questions."""

from collections.abc import Iterator
from dataclasses import asdict, replace

from vitdemo.app.protocol.requests import Question, Reply, Scene
from vitdemo.errors import check_range
from vitdemo.explaining.explanation import Explanation, pass_of
from vitdemo.figures.payload import (
    INLINE_BYTES,
    encode,
    encode_maps,
    encode_patch_maps,
    jpeg,
    patch_maps_bytes,
    view_levels,
    viewer_payload,
)
from vitdemo.model.class_search import class_names, find_classes

MOST_FOUND = 150  # classes; ImageNet has 118 dogs


def show(explanation: Explanation, scene: Scene) -> Iterator[Reply]:
    """What is painted first; then, if it says that there is `more`, the maps for pointing."""
    reply: Reply = dict(viewer_payload(explanation, scene.view))
    if any(pass_of(explanation).edits.shift) or pass_of(explanation).edits.shuffle is not None:
        reply["picture"] = encode(
            jpeg(pass_of(explanation).edited_image(replace(pass_of(explanation).edits, erased=())))
        )  # the page draws the holes
    view = scene.view
    do_all_fit = view.takes("patch") and patch_maps_bytes(explanation, view) <= INLINE_BYTES
    # Over colours, pointing changes the whole map, so the last layer always comes along. The page fetches the others.
    more = do_all_fit or (view.takes("patch") and reply["drawing"] == "colours")
    yield reply | {"more": more}
    if more:
        yield {"patch_maps": encode_patch_maps(explanation, view, None if do_all_fit else len(reply["maps"]) - 1)}


def maps_of_layer(explanation: Explanation, scene: Scene) -> Iterator[Reply]:
    """Every patch's map in one layer."""
    layer = scene.view.layer or 0
    check_range("layer", layer, len(pass_of(explanation).trace.layers))
    yield {"maps": encode_patch_maps(explanation, scene.view, layer)[layer]}


def maps_of_patch(explanation: Explanation, scene: Scene) -> Iterator[Reply]:
    """One patch's map in every layer."""
    yield {"maps": encode(view_levels(explanation, replace(scene.view, fine=False)))}


def sharpen(explanation: Explanation, scene: Scene) -> Iterator[Reply]:
    """A reply after each pass of a fine map. Only some have the maps, since they are large."""
    for maps, passes, all_passes in scene.view.fine_steps(explanation):
        is_worth_drawing = passes in (2, 4, 8, all_passes)
        yield {"done": passes / all_passes} | (
            {"fine": encode_maps(maps, explanation, scene.view)} if is_worth_drawing else {}
        )


def _making_it_fine(explanation: Explanation, scene: Scene) -> Iterator[Reply]:
    """A pass at a time, so that others get their turn. The explanation keeps the result."""
    for _, passes, all_passes in scene.view.fine_steps(explanation):
        if passes < all_passes:
            yield {"status": "Making the map fine…", "fraction": passes / all_passes}


def search(explanation: Explanation, scene: Scene) -> Iterator[Reply]:
    """The classes that fit some words. The most probable come first, and are all there is for no words."""
    labels, words = explanation.model.labels, scene.search.strip()
    found = (
        [explanation.prediction(index) for index in find_classes(labels, words)[:MOST_FOUND]]
        if words
        else explanation.top(6)
    )
    found.sort(key=lambda each: (each.label.casefold() != words.casefold(), -each.probability))
    yield {"classes": [each._asdict() | {"label": class_names(labels).distinct_name(each.index)} for each in found]}


def deletion(explanation: Explanation, scene: Scene) -> Iterator[Reply]:
    yield from _making_it_fine(explanation, scene)
    label = scene.view.tested_class(explanation).label
    for curves in scene.view.deletion_steps(explanation):
        yield {**asdict(curves), "gap": curves.gap, "label": label}


def export(explanation: Explanation, scene: Scene) -> Iterator[Reply]:
    from vitdemo.figures.export import render  # matplotlib can wait until it is needed

    yield from _making_it_fine(explanation, scene)
    yield {"file": encode(render(explanation, scene.export, scene.view))}


QUESTIONS = {
    "show": Question(show, is_shared=True),
    "maps_of_layer": Question(maps_of_layer),
    "maps_of_patch": Question(maps_of_patch),
    "sharpen": Question(sharpen),
    "search": Question(search),
    "deletion": Question(deletion, passes=3),
    "export": Question(export, passes=100),
}
