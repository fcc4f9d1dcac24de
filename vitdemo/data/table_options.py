"""The options that say how to read labels from a table, and the error that asks for one of them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal, NamedTuple

from vitdemo.errors import InputError
from vitdemo.text import printable

Option = Literal["table", "picture_column", "label_column", "split_column", "picture_folder"]
NONE = "none"  # As the `table` or the `split_column`, this says to use none.
MOST_CHOICES_LISTED = 40


class TableLimits(NamedTuple):
    """These limit all the tables of one folder together."""

    megabytes: int = 200
    rows: int = 2_000_000
    cells: int = 50_000_000


@dataclass(frozen=True)
class TableOptions:
    """An option that is left out is found from the data, if only one reading fits."""

    table: str | None = None  # the CSV file to read, if a folder or a zip has several
    picture_column: str | None = None
    label_column: str | Sequence[str] | None = None  # Several columns are one-hot, or hold a regressor's values.
    split_column: str | None = None
    picture_folder: str | os.PathLike[str] | None = None
    # These are the names of a regressor's outputs. If there are any, the labels are read as numbers into each
    # picture's `values`.
    outputs: tuple[str, ...] = ()
    limits: TableLimits = TableLimits()  # noqa: RUF009  (It is immutable.)

    @property
    def folder_parts(self) -> tuple[str, ...] | None:
        return None if self.picture_folder is None else PurePath(self.picture_folder).parts

    @property
    def label_columns(self) -> tuple[str, ...]:
        names = self.label_column
        return () if names is None else tuple(map(str, [names] if isinstance(names, str | int) else names))


class OptionNeeded(InputError):
    """The data can be read in several ways. The page offers the `choices`, and the message lists them."""

    def __init__(self, question: str, option: Option, choices: Sequence[str | tuple[str, ...]]) -> None:
        self.question, self.option = question, option
        self.choices = [(each,) if isinstance(each, str) else each for each in choices]
        listed = [" + ".join(f"“{printable(name)}”" for name in each) for each in self.choices[:MOST_CHOICES_LISTED]]
        more = f" and {len(choices) - len(listed):,} more" if len(choices) > len(listed) else ""
        super().__init__(
            f"{question} Choose from {', '.join(listed)}{more}, with --{option.replace('_', '-')} on the command line "
            f"or {option}= in Python."
        )
