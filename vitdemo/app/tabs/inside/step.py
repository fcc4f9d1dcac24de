"""What a step is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from torch import Tensor

from vitdemo.explaining.explanation import Explanation
from vitdemo.figures import parts
from vitdemo.figures.diagram import prefix_names
from vitdemo.figures.payload import shown_aspect


class Focus(NamedTuple):
    patch: int
    layer: int
    head: int
    seed: int


@dataclass
class Step:
    title: str
    formula: str
    shapes: str
    sentences: list[str]  # three at most
    figure: parts.FigurePart
    source: Sequence[Callable[..., Any]] = ()


def picture(explanation: Explanation, title: str = "Point at a patch", **more: Any) -> parts.FigurePart:
    return parts.picture(title, shown_aspect(explanation), **more)


def heat_map(explanation: Explanation, title: str, values: Tensor, **more: Any) -> parts.FigurePart:
    return parts.heat_map(title, shown_aspect(explanation), values, **more)


def token_name(explanation: Explanation, token: int) -> tuple[str, int | None]:
    """And its patch, if it has one."""
    names = prefix_names(explanation.model.vit.config)
    return (names[token], None) if token < len(names) else (f"Patch {token - len(names) + 1}", token - len(names))


def some_patches(explanation: Explanation, focus: Focus, tokens: Tensor) -> tuple[list[parts.Row], int]:
    """Of a row for each patch: the first, the one pointed at and the last; and the place of the one pointed at."""
    patches = sorted({0, focus.patch, len(tokens) - 1})
    return [parts.Row(f"Patch {patch + 1}", tokens[patch], patch) for patch in patches], patches.index(focus.patch)
