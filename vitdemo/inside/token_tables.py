"""Builds the tables in which the steps print the first entries of a few vectors."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from vitdemo.figures.part_types import TablePart
from vitdemo.figures.parts import table
from vitdemo.inside.wording import names

ENTRIES_SHOWN = 6


class TokenRow(NamedTuple):
    label: str
    values: Tensor
    patch: int | None = None  # The row starts with a thumbnail of this patch.
    places: int = 2  # Its entries have this many decimal places. Whole numbers, such as pixels, are not tinted.


def digits(value: float | Tensor, places: int = 2) -> str:
    """Formats a number with a true minus sign, and never as a negative zero."""
    return f"{float(value):z.{places}f}".replace("-", "−")


def token_table(
    title: str, rows: Sequence[TokenRow], marked: int | None = None, first: int = 0, count: int = ENTRIES_SHOWN
) -> TablePart:
    """Returns a table of `count` entries of each row from the index `first` on, tinted by their size."""
    shown = [row.values[first : first + count].detach().float().cpu() for row in rows]
    count = len(shown[0])
    more = names("hidden_entries", count=len(rows[0].values) - count)
    lines = [[names("entry"), *(str(first + place + 1) for place in range(count)), more]]
    for row, values in zip(rows, shown, strict=True):
        lines.append([row.label, *(digits(value, row.places) for value in values), "…"])
    tints = [values * bool(row.places) for row, values in zip(rows, shown, strict=True)]
    largest = max(float(values.abs().max()) for values in tints) or 1
    shades = [[], *([0.0, *(values / largest).tolist()] for values in tints)]
    return table(title, lines, None if marked is None else marked + 1, [row.patch for row in rows], shades)


def sample_rows(tokens: Tensor, selected: int, places: int = 2) -> tuple[list[TokenRow], int]:
    """Returns the rows of the first, the selected and the last patch, and the index of the selected one among them."""
    patches = sorted({0, selected, len(tokens) - 1})
    rows = [TokenRow(names("patch", patch=patch + 1), tokens[patch], patch, places) for patch in patches]
    return rows, patches.index(selected)
