"""Figures as plain data. web/widgets/figures.js draws them on the page, and drawing.py in a file."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from torch import Tensor

from vitdemo.figures.payload import encode

FigurePart = dict[str, Any]
MOST_CELLS_A_SIDE = 260  # of a matrix
DIGITS_SHOWN = 6  # of a token's numbers


def shape(array: Tensor) -> str:
    return str(list(array.shape))


def digits(value: float | Tensor, places: int = 2) -> str:
    return f"{round(float(value), places) + 0:.{places}f}".replace("-", "−")


def row(*children: FigurePart, grow: float = 1) -> FigurePart:
    return {"kind": "row", "children": children, "grow": grow}


def column(*children: FigurePart, grow: float = 1) -> FigurePart:
    return {"kind": "column", "children": children, "grow": grow}


def _scaled(values: Tensor, low: float, high: float, unit: str = "") -> FigurePart:
    """Places on a straight scale that cuts nothing off, and the exact values for pointing."""
    values = values.detach().float().cpu()
    levels = ((values - low) / max(high - low, 1e-30) * 255).round().clamp(0, 255).byte()
    scale = {"low": low, "high": high, "unit": unit, "is_signed": low == -high}
    return {"levels": encode(levels.contiguous()), "values": encode(values.numpy().astype("<f4")), "scale": scale}


def picture(title: str, aspect: float, grow: float = 1, **more: Any) -> FigurePart:
    return {"kind": "picture", "title": title, "aspect": aspect, "grow": grow, **more}


def heat_map(
    title: str, aspect: float, values: Tensor, ends: tuple[float, float] | None = None, unit: str = "", **more: Any
) -> FigurePart:
    """[rows, cols] over the picture, on a scale from 0 to its largest value, unless its `ends` are given."""
    low, high = ends or (0, float(values.max()))
    scaled = _scaled(values, low, high, unit)
    return picture(title, aspect, **scaled | {"scale": scaled["scale"] | {"is_signed": False}}, **more)


def numbers(title: str, values: Tensor, limit: float | None = None, grow: float = 1, **more: Any) -> FigurePart:
    """A vector or a small matrix, in blue and red. A few of a token's numbers are huge, and lie past the scale."""
    matrix = values[None] if values.ndim == 1 else values
    limit = limit or typical_size(values)
    cells = {"shape": matrix.shape, "grow": 0 if values.ndim == 1 else grow, **_scaled(matrix, -limit, limit)}
    return {"kind": "cells", "title": f"{title} {shape(values)}", "fills": True, **cells, **more}


def typical_size(values: Tensor) -> float:
    """A round number that nearly all of them are smaller than."""
    return float(f"{max(float(values.detach().float().abs().flatten()[:100_000].quantile(0.98)), 1e-6):.2g}")


def weights_matrix(title: str, weights: Tensor, **more: Any) -> FigurePart:
    """Attention [T, T], on a scale of powers of ten. Of a large one, every few rows and columns."""
    stride = math.ceil(len(weights) / MOST_CELLS_A_SIDE)
    shown, lowest = weights[::stride, ::stride].float().cpu(), -4
    levels = ((1 - shown.clamp_min(1e-30).log10() / lowest) * 255).round().clamp(0, 255).byte()
    scale = {"low": 100 * 10.0**lowest, "high": 100, "unit": "%", "is_signed": False, "is_logarithmic": True}
    title += f" {shape(weights)}" + (f", one row and column in {stride}" if stride > 1 else "")
    return {"kind": "cells", "title": title, "shape": shown.shape, "levels": encode(levels), "scale": scale} | {
        "stride": stride,
        "grow": 1,
        **more,
    }


def image(title: str, colours: Tensor, grow: float = 1, **more: Any) -> FigurePart:
    """Colours [h, w, 3] from 0 to 1, a square to each."""
    rgb = encode((colours * 255).round().clamp(0, 255).byte().contiguous())
    return {"kind": "cells", "title": title, "shape": colours.shape[:2], "rgb": rgb, "grow": grow, **more}


def chart(
    x: dict[str, Any], y: dict[str, Any], series: list[dict[str, Any]], grow: float = 1, **more: Any
) -> FigurePart:
    return {"kind": "chart", "x": x, "y": y, "series": series, "grow": grow, **more}


def table(
    title: str,
    rows: Sequence[Sequence[object]],
    marked: int | None = None,
    patches: Sequence[int | None] = (),
    **more: Any,
) -> FigurePart:
    """The first row is the heading. Each later one may begin with a small picture of one of the `patches`."""
    return {
        "kind": "table",
        "title": title,
        "rows": rows,
        "marked": marked,
        "patches": [None, *patches],
        "grow": 0,
    } | more


class Row(NamedTuple):
    label: str
    values: Tensor
    patch: int | None = None


def token_table(title: str, rows: Sequence[Row], marked: int | None = None, places: int = 2) -> FigurePart:
    """A few long rows: their first numbers as digits, tinted by their size."""
    first = [each.values[:DIGITS_SHOWN].float() for each in rows]
    limit, rest = max(float(values.abs().max()) for values in first) or 1, len(rows[0].values) - len(first[0])
    heading = ["", *range(1, len(first[0]) + 1), f"{rest:,} more"]
    lines = [
        [each.label, *(digits(value, places) for value in values), "…"]
        for each, values in zip(rows, first, strict=True)
    ]
    shades = [[], *([0, *(values / limit).tolist()] for values in first)] if places else None
    return table(
        title, [heading, *lines], None if marked is None else marked + 1, [each.patch for each in rows], shades=shades
    )


def words(text: str) -> FigurePart:
    return {"kind": "words", "text": text, "grow": 0}


def class_bars(title: str, rows: list[dict[str, Any]]) -> FigurePart:
    return {"kind": "classes", "title": title, "classes": rows, "grow": 0}
