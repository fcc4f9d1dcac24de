"""Reads the numbers in a table's cells, with a decimal point or a decimal comma."""

import math
import re

from vitdemo.data.tables.table import Table
from vitdemo.errors import InputError
from vitdemo.text import quoted

_WHOLE = re.compile(r"(-?[0-9]+)[.,]00?")
_EXPONENT = re.compile(r"-?[0-9](\.[0-9]+)?[eE]\+0[0-3]")  # as NumPy writes a small number
_NUMBER = re.compile(r"[+-]?[0-9.,]*[0-9][.,]?([eE][+-]?[0-9]+)?")
_GROUPED = {mark: re.compile(rf"[+-]?[1-9][0-9]{{0,2}}(\{mark}[0-9]{{3}})+") for mark in ".,"}  # such as 1,234
_OTHER_MARK = {".": ",", ",": "."}
_PLAINER = str.maketrans({"−": "-", "\xa0": None, "\u202f": None})


def without_decimals(cell: str) -> str:
    """Returns "7" for "7.0" or "7,0", which is what a spreadsheet or pandas can make of a whole number."""
    if _EXPONENT.fullmatch(cell) and float(cell).is_integer():
        return str(int(float(cell)))
    return found[1] if cell.endswith("0") and (found := _WHOLE.fullmatch(cell)) else cell


def looks_numeric(cell: str) -> bool:
    return len(cell) < 50 and bool(_NUMBER.fullmatch(cell.translate(_PLAINER)))


def read_numbers(table: Table, column: str) -> list[float | None]:
    """Returns each cell's number, or None if it has none."""
    cells = [cell.translate(_PLAINER) if looks_numeric(cell) else "" for cell in table.columns[column]]
    decimal = _decimal_mark(table, column, cells)
    return [_as_number(cell, decimal) for cell in cells]


def _decimal_mark(table: Table, column: str, cells: list[str]) -> str:
    """Returns the column's decimal mark. It refuses a column in which "1,234" could be 1234 or 1.234."""
    marked = [(cell, max(".,", key=cell.rfind)) for cell in cells if "." in cell or "," in cell]
    certain = {mark for cell, mark in marked if not _GROUPED[mark].fullmatch(cell)}
    certain |= {_OTHER_MARK[mark] for cell, mark in marked if cell.count(mark) > 1 and _GROUPED[mark].fullmatch(cell)}
    if len(certain) == 1:
        return certain.pop()
    # A table is saved with semicolons where the decimal mark is a comma, so a point is in doubt only there.
    doubtful = [cell for cell, mark in marked if mark == "," or table.separator == ";"]
    if doubtful:
        raise InputError(
            f"The column {quoted([column])} of {table.name} has the number {quoted(doubtful[:1])}, whose decimal mark "
            "is not clear. Write all its numbers with a decimal point and no thousands mark, in a file with commas "
            "between the cells."
        )
    return "."


def _as_number(cell: str, decimal: str) -> float | None:
    try:
        number = float(cell.replace(_OTHER_MARK[decimal], "").replace(decimal, "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None
