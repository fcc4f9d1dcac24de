"""Finds the column of a table that names the pictures, and each row's picture."""

from collections import defaultdict
from functools import partial
from typing import Any, NamedTuple

from vitdemo.data.table_options import OptionNeeded, TableOptions
from vitdemo.data.tables.column_names import is_bookkeeping, is_label_name, is_picture_name
from vitdemo.data.tables.picture_ids import FolderChooser, PictureIndex, has_picture_suffix
from vitdemo.data.tables.split_column import SplitColumn, find_split_column
from vitdemo.data.tables.table import Table, stored_picture
from vitdemo.errors import InputError
from vitdemo.pictures.folder_search import Picture
from vitdemo.text import quoted


class Missing(NamedTuple):
    name: str
    reason: str


class TableOfPictures(NamedTuple):
    """A table whose rows have been matched with pictures."""

    table: Table
    column: str
    pictures: list[Picture | Missing]  # for each row
    kind: str | None  # the split that the table's own name gives
    split: SplitColumn | None


class NamesNoPictures(InputError):
    """None of a table's rows has a picture, so the table may be about something else."""


def match_pictures(
    table: Table, index: PictureIndex, options: TableOptions, kind: str | None = None
) -> TableOfPictures:
    column = table.column(options.picture_column) if options.picture_column else _find_column(table, index)
    if column in table.pictures:
        held = [_held_picture(number, cell) for number, cell in zip(table.rows, table.pictures[column], strict=True)]
        return TableOfPictures(table, column, held, kind, find_split_column(table, options))
    if table.header and _first_row_is_data(table, column, index):
        place, table = list(table.columns).index(column), table.without_header()
        column = list(table.columns)[place]
    split, ids = find_split_column(table, options), table.columns[column]
    kinds = split.kinds if split else [kind] * len(ids)
    ids_by_kind = defaultdict(list)
    for picture_id, its_kind in zip(ids, kinds, strict=True):
        ids_by_kind[its_kind].append(picture_id)
    chooser = FolderChooser(index, table.name, table.folder, options.folder_parts)
    found = {each: chooser.choose(index.candidates(some, table.folder), each) for each, some in ids_by_kind.items()}
    pictures: list[Picture | Missing] = []
    for number, picture_id, its_kind in zip(table.rows, ids, kinds, strict=True):
        if not picture_id:
            pictures.append(Missing(f"row {number}", "It names no picture."))
        elif isinstance(picture := found[its_kind].get(picture_id) or index.why_missing(picture_id), str):
            pictures.append(Missing(picture_id[:200], picture))
        else:
            pictures.append(picture)
    if all(isinstance(each, Missing) for each in pictures):
        raise _names_no_pictures(table, index, next((each for each in pictures if isinstance(each, Missing)), None))
    return TableOfPictures(table, column, pictures, kind, split)


def _held_picture(row: int, cell: Any) -> Picture | Missing:
    return (
        Missing(f"row {row}", "It has no picture.")
        if cell is None
        else Picture((f"row {row}",), partial(stored_picture, cell))
    )


def _find_column(table: Table, index: PictureIndex) -> str:
    names = list(table.pictures) or _columns_that_name_pictures(table, index)
    if len(names) > 1:
        raise OptionNeeded(f"Several columns of {table.name} could name the pictures.", "picture_column", names)
    if not names:
        name = next(filter(is_picture_name, table.columns), None)
        first = next(filter(None, table.columns[name]), "") if name else ""
        raise _names_no_pictures(table, index, Missing(first[:200], index.why_missing(first)) if first else None)
    return names[0]


def _columns_that_name_pictures(table: Table, index: PictureIndex) -> list[str]:
    """Returns the columns that fit best. Row numbers and class numbers can fit files such as 3.jpg by chance."""
    fits = {
        name: index.candidates(cells, table.folder) for name, cells in table.columns.items() if not is_label_name(name)
    }
    names = [name for name, found in fits.items() if found]
    if not any(map(is_picture_name, names)) and any(map(is_picture_name, table.columns)):
        names = [name for name in names if not all(map(str.isdecimal, fits[name]))]
    most = max((len(fits[name]) for name in names), default=0)
    for is_better in (
        lambda name: 2 * len(fits[name]) > most,
        lambda name: not is_bookkeeping(name, table.columns[name]),
        lambda name: not all(map(str.isdecimal, fits[name])),
        lambda name: is_picture_name(name) or not all(map(str.isdecimal, fits[name])),
        lambda name: 2 * len(set(table.columns[name])) > len(table.rows),
        lambda name: "mask" not in name.casefold(),
    ):
        names = list(filter(is_better, names)) or names

    def first_pictures(name: str) -> tuple[Any, ...]:
        return tuple(fits[name][cell][0].picture.parts if cell in fits[name] else None for cell in table.columns[name])

    # Columns such as "id" and "path" may name the same pictures. The longer cells then say more of where they are.
    names.sort(key=lambda name: sum(map(len, table.columns[name])))
    return list({first_pictures(name): name for name in names}.values()) if len(names) > 1 else names


def _first_row_is_data(table: Table, column: str, index: PictureIndex) -> bool:
    heading = table.header[list(table.columns).index(column)]
    if is_picture_name(heading) or any(map(is_label_name, table.header)):
        return False
    if table.header == tuple(map(str, range(len(table.header)))) and heading in table.columns[column]:
        return False  # pandas numbers the columns that have no names.
    return has_picture_suffix(heading) or bool(index.candidates([heading], table.folder))


def _names_no_pictures(table: Table, index: PictureIndex, example: Missing | None) -> NamesNoPictures:
    sentences = [f"No column of {table.name} names a picture that is there.", table.list_columns()]
    if example:
        sentences.append(f"{quoted([example.name])}: {example.reason}")
    if index.pictures:
        sentences.append(f"The pictures have names such as {quoted(['/'.join(index.pictures[0].parts)])}.")
    if index.disk:
        sentences.append("If they are elsewhere, name their folder with --picture-folder or picture_folder=.")
    return NamesNoPictures(" ".join(sentences))
