"""Builds the parts of figures from tensors and text. `part_types.py` says what each field means."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from vitdemo.figures.class_rows import ClassRow
from vitdemo.figures.part_types import (
    AttentionMatrixPart,
    ChartAxis,
    ChartPart,
    ChartSeries,
    ClassBarsPart,
    ColourScale,
    FigurePart,
    GroupPart,
    HeatMapPart,
    ImagePart,
    NumbersPart,
    PicturePart,
    ScaledValues,
    TablePart,
    WordsPart,
)
from vitdemo.figures.payload import encode

MOST_CELLS_A_SIDE = 260  # A larger attention matrix is thinned out.
SMALLEST_WEIGHT = 1e-4  # The logarithmic scale of attention weights starts here.


def shape(array: Tensor) -> str:
    """Returns a tensor's shape as text, such as "[197, 384]"."""
    return str(list(array.shape))


def row(*children: FigurePart, grow: float = 1) -> GroupPart:
    return GroupPart(kind="row", title="", grow=grow, children=list(children))


def column(*children: FigurePart, grow: float = 1) -> GroupPart:
    return GroupPart(kind="column", title="", grow=grow, children=list(children))


def tiled(tiles: Sequence[FigurePart], across: int) -> GroupPart:
    """Returns the parts in rows of `across` each."""
    return column(*(row(*tiles[first : first + across]) for first in range(0, len(tiles), across)))


def words(text: str, grow: float = 0) -> WordsPart:
    return WordsPart(kind="words", title="", grow=grow, text=text)


def class_bars(title: str, classes: list[ClassRow], grow: float = 0) -> ClassBarsPart:
    return ClassBarsPart(kind="classes", title=title, grow=grow, classes=classes)


def table(
    title: str,
    rows: Sequence[Sequence[object]],
    marked: int | None = None,
    patches: Sequence[int | None] = (),
    shades: list[list[float]] | None = None,
) -> TablePart:
    """Returns a table whose first row is the heading. `patches` gives the thumbnails of the rows below it."""
    texts = [[str(cell) for cell in cells] for cells in rows]
    return TablePart(
        kind="table", title=title, grow=0, rows=texts, marked=marked, patches=[None, *patches], shades=shades
    )


def chart(
    x: ChartAxis, y: ChartAxis, series: list[ChartSeries], cursor: float | None = None, selects_layer: bool = False
) -> ChartPart:
    return ChartPart(
        kind="chart", title="", grow=1, x=x, y=y, series=series, cursor=cursor, selects_layer=selects_layer
    )


def picture(title: str, aspect: float, kind: Literal["picture", "sequence"] = "picture") -> PicturePart:
    return PicturePart(kind=kind, title=title, grow=1, aspect=aspect)


def heat_map(
    title: str,
    aspect: float,
    values: Tensor,
    ends: tuple[float, float] | None = None,
    unit: str = "",
    opacity: float = 0.75,
    pointing_selects: bool = True,
    patch_notes: list[str] | None = None,
) -> HeatMapPart:
    """Returns [rows, cols] values over the picture. Without `ends`, the scale runs from 0 to the largest value."""
    low, high = ends or (0, float(values.max()))
    return {
        "kind": "heat_map",
        "title": title,
        "grow": 1,
        "aspect": aspect,
        "opacity": opacity,
        "pointing_selects": pointing_selects,
        "patch_notes": patch_notes,
        **_on_scale(values, linear_scale(low, high, unit)),
    }


def numbers(
    title: str, values: Tensor, limit: float | None = None, width_share: float = 1, zero_is_grey: bool = False
) -> NumbersPart:
    """Returns a vector or a small matrix on a scale from -`limit` to `limit`.

    A few of a token's numbers are huge, so by default the scale ends at their typical size.
    """
    rows, cols = torch.atleast_2d(values).shape
    limit = limit or typical_size(values)
    return {
        "kind": "numbers",
        "title": title,
        "grow": 0 if values.ndim == 1 else 1,
        "shape": (rows, cols),
        "width_share": width_share,
        "zero_is_grey": zero_is_grey,
        **_on_scale(values, linear_scale(-limit, limit, is_signed=True)),
    }


def typical_size(values: Tensor) -> float:
    """Returns the 98th percentile of the absolute values, rounded to two digits."""
    percentile = float(values.detach().float().abs().flatten()[:100_000].quantile(0.98))
    return float(f"{max(percentile, 1e-6):.2g}")


def matrix_stride(weights: Tensor) -> int:
    """Returns n, such that `attention_matrix` keeps every nth row and column."""
    return math.ceil(len(weights) / MOST_CELLS_A_SIDE)


def attention_matrix(title: str, weights: Tensor, first_patch: int) -> AttentionMatrixPart:
    """Returns [tokens, tokens] attention weights on a logarithmic scale."""
    stride = matrix_stride(weights)
    shown = weights[::stride, ::stride].float().cpu()
    return AttentionMatrixPart(
        kind="attention_matrix",
        title=title,
        grow=1,
        shape=(len(shown), len(shown)),
        levels=_encode_shares(1 - shown.clamp_min(1e-30).log10() / math.log10(SMALLEST_WEIGHT)),
        scale=ColourScale(low=100 * SMALLEST_WEIGHT, high=100, unit="%", is_signed=False, is_logarithmic=True),
        stride=stride,
        first_patch=first_patch,
    )


def image(
    title: str, colours: Tensor, aspect: float | None = None, scale: ColourScale | None = None, grow: float = 1
) -> ImagePart:
    """Returns [height, width, 3] colours from 0 to 1 as an image. Without an `aspect`, its pixels are square."""
    height, width, _ = colours.shape
    return ImagePart(
        kind="image",
        title=title,
        grow=grow,
        shape=(height, width),
        rgb=_encode_shares(colours),
        aspect=aspect or width / height,
        scale=scale,
    )


def linear_scale(low: float, high: float, unit: str = "", is_signed: bool = False) -> ColourScale:
    return ColourScale(low=low, high=high, unit=unit, is_signed=is_signed, is_logarithmic=False)


def _on_scale(values: Tensor, scale: ColourScale) -> ScaledValues:
    values = values.detach().float().cpu()
    shares = (values - scale["low"]) / max(scale["high"] - scale["low"], 1e-30)
    return ScaledValues(levels=_encode_shares(shares), values=encode(values.numpy().astype("<f4")), scale=scale)


def _encode_shares(shares: Tensor) -> str:
    """Encodes numbers from 0 to 1 as a byte each."""
    return encode((255 * shares).round().clamp(0, 255).byte())


def value_range(values: Sequence[float]) -> tuple[float, float]:
    """Returns the ends of an axis that just holds these values, which may be negative or far from zero."""
    low, high = min(values), max(values)
    margin = 0.05 * (high - low or abs(high) or 1)
    return low - margin, high + margin


def value_axis(label: str, values: Sequence[float]) -> ChartAxis:
    low, high = value_range(values)
    return ChartAxis(label=label, low=low, high=high)
