"""Turns a CSV file or a DataFrame into a `Table`, in which every cell is text, so that "007" and "NA" stay as they are.

pandas is imported only when a file is read, since that takes a while.
"""

import codecs
import csv
import io
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from PIL import Image

from vitdemo.data.table_options import TableLimits
from vitdemo.errors import InputError
from vitdemo.pictures.arrays import Array
from vitdemo.pictures.folder_search import Parts, Read
from vitdemo.text import quoted

MOST_COLUMNS = 2000
ROWS_PROBED = 100  # The separator and the number of columns are found from this many rows.
_SEPARATORS = "\t;,|"  # If two fit equally well the earlier one wins, since a comma may be a decimal comma.
# Text in another code page looks like this when it is read as Windows-1252.
_NOT_WESTERN = re.compile(r"[^\x00-\x7f\xa0]{3}|\ufffd|[a-zA-Z][³¹¿¾][a-zA-Z]")
_KEPT_AS_TEXT = re.compile(r"""="(.*)"|'(\d+)""")  # People write ="007" or '007 to keep the zeros in a spreadsheet.


@dataclass(frozen=True)
class Table:
    name: str  # for messages
    columns: dict[str, list[str]]
    rows: list[int]  # the number of each row, as the user's own program shows it
    pictures: dict[str, list[Any]] = field(default_factory=dict)  # the columns that hold pictures, and not their names
    folder: Parts = ()  # where the file is, within the folder or zip that was searched
    header: tuple[str, ...] = ()  # a file's first row as it was written, which may turn out to be data
    separator: str = ""
    notes: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        """Returns the name as it begins a sentence. A file's name is left as it is."""
        return self.name if self.separator else self.name[:1].upper() + self.name[1:]

    def column(self, name: str) -> str:
        """Returns the name of the column that the user means, in whatever case they wrote it."""
        every = [*self.pictures, *self.columns]
        found = [name] if name in every else [each for each in every if each.casefold() == name.strip().casefold()]
        if len(found) != 1:
            raise InputError(f"{self.title} has no column {quoted([name])}. {self.list_columns()}")
        return found[0]

    def list_columns(self) -> str:
        return f"Its columns are {quoted([*self.pictures, *self.columns], most=40)}."

    def without_header(self) -> "Table":
        """Returns the table with its first row as data. The columns are then called "column 1" and so on."""
        cells = ([first, *rest] for first, rest in zip(self.header, self.columns.values(), strict=True))
        columns = dict(zip(_distinct_names([""] * len(self.header)), cells, strict=True))
        return replace(self, columns=columns, rows=[self.rows[0] - 1, *self.rows], header=())


class TableTooLarge(InputError):
    def __init__(self, name: str, limits: TableLimits) -> None:
        super().__init__(
            f"{name} is too large. The tables of one folder may have {limits.megabytes} MB, {limits.rows:,} rows and "
            f"{limits.cells:,} cells together, and each may have {MOST_COLUMNS:,} columns."
        )


class CsvReader:
    """Reads CSV files, and counts them against one set of limits."""

    def __init__(self, limits: TableLimits) -> None:
        self._limits = limits
        self._bytes_left, self._rows_left, self._cells_left = limits.megabytes * 2**20, limits.rows, limits.cells

    def read(self, parts: Parts, read: Read) -> Table:
        import pandas as pd

        name, content = "/".join(parts), read(max(0, self._bytes_left) + 1)
        self._bytes_left -= len(content)
        if self._bytes_left < 0:
            raise TableTooLarge(name, self._limits)
        text, notes = _decode(name, content)
        try:
            separator, width = _separator_and_width(text)
            self._count(name, text.count("\n"), width)
            frame = pd.read_csv(
                io.StringIO(text), sep=separator, header=None, names=range(width), dtype=object, na_filter=False,
                skip_blank_lines=False, skipinitialspace=True,
            )  # fmt: skip
        except (csv.Error, pd.errors.ParserError) as error:
            cause = str(error).rpartition("C error: ")[2].strip()
            raise InputError(f"{name} cannot be read as a table ({cause}). Check its quotes and separators.") from error
        rows = enumerate(zip(*(_tidied(frame[place].tolist()) for place in range(width)), strict=True), 1)
        return replace(_from_rows(name, rows), folder=parts[:-1], separator=separator, notes=notes)

    def _count(self, name: str, rows: int, width: int) -> None:
        if rows > self._rows_left or rows * width > self._cells_left or width > MOST_COLUMNS:
            raise TableTooLarge(name, self._limits)
        self._rows_left -= rows
        self._cells_left -= rows * width


def is_frame(data: Any) -> bool:
    return hasattr(data, "iloc") and hasattr(data, "columns")


def from_frame(frame: Any, name: str = "the DataFrame") -> Table:
    """Reads a DataFrame. Its index counts as a column if it has a name or holds text."""
    if any(frame.index.names) or frame.index.inferred_type == "string":
        frame = frame.reset_index(drop=frame.index.name in frame.columns)
    columns, pictures = {}, {}
    for place, column in enumerate(_distinct_names(map(str, frame.columns))):
        series = frame.iloc[:, place]
        cells = [None if is_missing else cell for cell, is_missing in zip(series, series.isna(), strict=True)]
        if _is_picture(next((cell for cell in cells if cell is not None), None)):
            pictures[column] = cells
        else:
            columns[column] = _tidied(map(_as_text, cells))
    return Table(name, columns, list(range(len(frame))), pictures)


def stored_picture(cell: Any) -> Any:
    """Returns the picture in a cell. Hugging Face stores one as a dict of "bytes" and "path"."""
    return (cell["bytes"] or cell["path"]) if _is_stored(cell) else cell


def _is_stored(cell: Any) -> bool:
    return isinstance(cell, Mapping) and cell.keys() == {"bytes", "path"}


def _is_picture(cell: Any) -> bool:
    return _is_stored(cell) or isinstance(cell, Image.Image | bytes) or (isinstance(cell, Array) and cell.ndim >= 2)


def _as_text(cell: Any) -> str:
    return "" if cell is None else os.fspath(cell) if isinstance(cell, os.PathLike) else str(cell)


def _decode(name: str, content: bytes) -> tuple[str, tuple[str, ...]]:
    """Returns the text, with "\\n" at the end of each line, and a note if the encoding had to be assumed."""
    notes: tuple[str, ...] = ()
    try:
        text = content.decode("utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8")
    except UnicodeError:  # Excel's plain "CSV" is in the machine's code page, and does not say which that is.
        text = content.decode("cp1252", errors="replace")
        notes = (f"{name} is not in UTF-8, so it was read in the Western code page, Windows-1252.",)
    if "\0" in text or (notes and _NOT_WESTERN.search(text)):
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or the Western code page. Save it as “CSV UTF-8”.")
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n"), notes


def _separator_and_width(text: str) -> tuple[str, int]:
    """Returns the separator that divides the most rows alike, and the most cells that it gives any of the first."""
    best, start = (0, ",", 1), text[: 2**20]
    for separator in _SEPARATORS:
        rows = csv.reader(io.StringIO(start), delimiter=separator, skipinitialspace=True)
        widths = Counter(len(row) for row in islice(rows, ROWS_PROBED) if len(row) > 1)
        if widths and max(widths.values()) > best[0]:
            best = max(widths.values()), separator, max(widths)
    return best[1:]


def _tidied(cells: Iterable[str]) -> list[str]:
    """Strips padding, and joins each accent with its letter, as is done for the names of files."""
    tidy = []
    for cell in cells:
        cell = cell.strip() if cell.isascii() else unicodedata.normalize("NFC", cell).strip().strip("\ufeff\u200b")
        if cell.startswith(("=", "'")) and (kept := _KEPT_AS_TEXT.fullmatch(cell)):
            cell = kept[1] or kept[2] or ""
        tidy.append(cell)
    return tidy


def _from_rows(name: str, numbered_rows: Iterable[tuple[int, tuple[str, ...]]]) -> Table:
    """Finds the header, and drops titles above it, repeats of it, and empty rows and columns."""
    rows = {number: row for number, row in numbered_rows if any(row)}
    filled = {number: sum(map(bool, row)) for number, row in islice(rows.items(), ROWS_PROBED)}
    enough = min(max(filled.values(), default=0), max(2, max(filled.values(), default=0) / 2))
    first = next((number for number, count in filled.items() if count >= enough), 0)
    header = rows.get(first, ())
    rows = {number: row for number, row in rows.items() if number > first and row != header}
    if not rows:
        raise InputError(f"{name} has no rows of data.")
    named = max(place for place, cell in enumerate(header) if cell) + 1
    if longer := next((number for number, row in rows.items() if any(row[named:])), None):
        raise InputError(
            f"Row {longer} of {name} has more cells than its header. Name every column, and put quotes around a cell "
            "that holds the separator."
        )
    columns = zip(header, zip(*rows.values(), strict=True), strict=True)
    headings, cells = zip(*((heading, list(each)) for heading, each in columns if heading or any(each)), strict=True)
    return Table(name, dict(zip(_distinct_names(headings), cells, strict=True)), list(rows), header=headings)


def _distinct_names(headings: Iterable[str]) -> list[str]:
    names: dict[str, None] = {}
    for number, heading in enumerate(headings, 1):
        name = heading.strip() or f"column {number}"
        while name in names:
            name = f"{name} (column {number})"
        names[name] = None
    return list(names)
