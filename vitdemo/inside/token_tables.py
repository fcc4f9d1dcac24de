"""Builds the tables in which the steps print the first numbers of a few tokens."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from vitdemo.figures.part_types import TablePart
from vitdemo.figures.parts import table
from vitdemo.inside.wording import names

NUMBERS_SHOWN = 6


class TokenRow(NamedTuple):
    label: str
    values: Tensor
    patch: int | None = None  # The row starts with a thumbnail of this patch.


def digits(value: float | Tensor, places: int = 2) -> str:
    """Formats a number with a true minus sign, and never as a negative zero."""
    return f"{float(value):z.{places}f}".replace("-", "−")


def token_table(title: str, rows: Sequence[TokenRow], marked: int | None = None, places: int = 2) -> TablePart:
    """Returns a table of each row's first numbers, tinted by their size. With no decimal places, it has no tint."""
    shown = [row.values[:NUMBERS_SHOWN].float() for row in rows]
    count = len(shown[0])
    lines = [["", *map(str, range(1, count + 1)), names("hidden_numbers", count=len(rows[0].values) - count)]]
    for row, values in zip(rows, shown, strict=True):
        lines.append([row.label, *(digits(value, places) for value in values), "…"])
    largest = max(float(values.abs().max()) for values in shown) or 1
    shades = [[], *([0.0, *(values / largest).tolist()] for values in shown)] if places else None
    return table(title, lines, None if marked is None else marked + 1, [row.patch for row in rows], shades)


def sample_rows(tokens: Tensor, selected: int) -> tuple[list[TokenRow], int]:
    """Returns the rows of the first, the selected and the last patch, and the index of the selected one among them."""
    patches = sorted({0, selected, len(tokens) - 1})
    rows = [TokenRow(names("patch", patch=patch + 1), tokens[patch], patch) for patch in patches]
    return rows, patches.index(selected)
