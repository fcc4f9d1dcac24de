"""Finds the column that puts each row of a table into the training, the validation or the test split."""

from typing import NamedTuple

from vitdemo.data.folder_layout import is_plainly_a_split, split_of
from vitdemo.data.table_options import NONE, OptionNeeded, TableOptions
from vitdemo.data.tables.column_names import is_split_name, plain
from vitdemo.data.tables.numbers import without_decimals
from vitdemo.data.tables.table import Table
from vitdemo.errors import InputError
from vitdemo.text import quoted

# A column of yes and no, such as fastai's "is_valid", gives these splits.
_FLAGS = {
    "isvalid": ("val", "train"), "isval": ("val", "train"), "isvalidation": ("val", "train"),
    "istest": ("test", "train"), "istrain": ("train", "test"), "istraining": ("train", "test"),
}  # fmt: skip
YES, NO = {"1", "true"}, {"0", "false"}


class SplitColumn(NamedTuple):
    name: str
    kinds: list[str | None]  # for each row, one of `SPLIT_KINDS`, or None if its cell names no split


def as_flag(cell: str) -> str:
    return without_decimals(cell).casefold()


def split_columns(table: Table) -> list[str]:
    """Returns every column that looks as if it held splits."""
    return [name for name in table.columns if _kind_by_cell(table, name, is_named=is_split_name(name))]


def find_split_column(table: Table, options: TableOptions) -> SplitColumn | None:
    if options.split_column == NONE:
        return None
    if options.split_column:
        names = [table.column(options.split_column)]
    else:
        labels = set(map(plain, options.label_columns))
        names = [name for name in split_columns(table) if plain(name) not in labels]
    if len(names) > 1:
        raise OptionNeeded(f"Several columns of {table.name} could hold the split.", "split_column", [*names, NONE])
    if not names:
        return None
    if not (kinds := _kind_by_cell(table, names[0], is_named=True)):
        raise InputError(f"The column {quoted(names)} of {table.name} must say train, val or test for each row.")
    return SplitColumn(names[0], [kinds[cell] for cell in table.columns[names[0]]])


def _kind_by_cell(table: Table, name: str, is_named: bool) -> dict[str, str | None]:
    """Returns the split that each of the column's cells means, or an empty dict if it is no column of splits."""
    cells = set(table.columns.get(name, ()))
    if len(cells) > 20:
        return {}
    if (flag := _FLAGS.get(plain(name))) and set(map(as_flag, cells)) <= YES | NO:
        return {cell: flag[as_flag(cell) in NO] for cell in cells}
    kinds = {cell: split_of(cell) for cell in cells}
    if is_named:
        return kinds if any(kinds.values()) else {}
    # Under another heading, "train" alone may be a class.
    return kinds if all(map(is_plainly_a_split, cells - {""})) and len(set(kinds.values()) - {None}) > 1 else {}
