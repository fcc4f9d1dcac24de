"""Makes a kind of map out of each method in maps/class_maps/."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from vitdemo.explaining.explanation import Explanation, pass_of
from vitdemo.explaining.map_kind import Drawing, KindFamily, MapKind
from vitdemo.maps.class_map_method import ClassMapMethod
from vitdemo.maps.class_maps import DEFAULT_NAMES, class_map_method
from vitdemo.maps.fine import FineStep

if TYPE_CHECKING:
    from vitdemo.explaining.view import View

FAMILY = KindFamily(
    "Why this class",
    "This map shows the evidence for one answer.",
    position=2,
    in_compare=True,
    label_for_values="Why this value",
)


def class_map_kind(method: ClassMapMethod) -> MapKind:
    return MapKind(
        label=method.label,
        description=method.description,
        family=FAMILY,
        needs=("classes", *(method.fallback or method).needs),
        default_for=("classes",),
        options=("target", "against", "fine"),
        passes=2,
        maps=lambda explanation, view: explanation.class_map(view.target, view.kind, against=view.against)[None],
        fine_steps=_fine_steps,
        caption=_caption,
        drawing=_drawing,
        value_format="evidence",
        heading=_heading,
    )


def _fine_steps(explanation: Explanation, view: "View") -> Iterator[FineStep]:
    steps = pass_of(explanation).fine_class_map_steps(view.target, view.kind, view.against)
    return (step._replace(maps=step.maps[None]) for step in steps)


def _method(explanation: Explanation, view: "View") -> ClassMapMethod:
    return class_map_method(view.kind).for_model(explanation.model)


def _drawing(explanation: Explanation, view: "View") -> Drawing:
    return "signed" if _method(explanation, view).shares else "scale"


def _heading(explanation: Explanation, view: "View") -> str:
    """Returns what the default method shows, and else the name of the method."""
    if view.kind not in DEFAULT_NAMES:
        return _method(explanation, view).label
    return "Effect" if explanation.model.task.gives_values else "Evidence"


def _caption(explanation: Explanation, view: "View", layer: int, from_patch: bool) -> str:
    model, label = explanation.model, explanation.prediction(view.target).label
    method = _method(explanation, view)
    cells = "patches" if model.capabilities.patch_size else "cells"
    if model.task.gives_values and method.shares:
        return f"Orange or lit {cells} raise “{label}”, and blue {cells} lower it."
    if model.task.gives_values:
        return f"Brighter {cells} raise “{label}” more. {method.label} does not show what lowers it."
    sentence = method.caption.format(label=label, cells=cells)
    if view.against is None:
        return sentence
    other = explanation.prediction(view.against).label
    if not method.shares:
        return f"{sentence} The map shows only the evidence that separates this class from “{other}”."
    return (
        f"Why “{label}” rather than “{other}”? "
        "Orange or lit patches are evidence for the first class, and blue patches for the second."
    )
