"""Reads a CSV file or a DataFrame that the user has given. Unlike an upload, it may name any file on their disk."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from vitdemo.data.folder_layout import split_of
from vitdemo.data.labelled_pictures import Splits
from vitdemo.data.table_options import TableOptions
from vitdemo.data.tables.label_columns import choose_reading
from vitdemo.data.tables.labelled_rows import splits_of_tables
from vitdemo.data.tables.picture_column import match_pictures
from vitdemo.data.tables.picture_ids import PictureIndex
from vitdemo.data.tables.table import ROWS_PROBED, CsvReader, Table
from vitdemo.data.tables.table_files import refuse_sample_submission
from vitdemo.errors import InputError
from vitdemo.pictures.folder_search import find_pictures, start_of_file
from vitdemo.text import quoted


def read_csv_file(path: Path, options: TableOptions, to_train: bool) -> Splits:
    """Reads a table whose pictures are beside it or in a folder next to it, unless the options name their folder."""
    refuse_sample_submission(path.name)
    table = CsvReader(options.limits).read((path.name,), partial(start_of_file, str(path)))
    return read_table(table, options, to_train, path.parent, split_of(path.name))


def read_table(
    table: Table, options: TableOptions, to_train: bool, home: Path | None = None, kind: str | None = None
) -> Splits:
    """Reads one table. Its `home` is the folder that it is in, which a DataFrame lacks."""
    if options.picture_folder is not None:
        folder = _existing_folder(Path(options.picture_folder).expanduser(), home or Path())
        index = PictureIndex(find_pictures(folder)[0], folder if folder.is_dir() else None)
        options = replace(options, picture_folder=".")
    else:
        index = PictureIndex([], home or Path())
        if home and not _gives_whole_paths(table, index):
            index = PictureIndex(find_pictures(home)[0], home)
    matched = match_pictures(table, index, options, kind)
    reading, notes = choose_reading(matched.table, matched.column, options)
    splits = splits_of_tables([(matched, reading)], options, to_train)
    splits.notes += notes
    return splits


def _existing_folder(folder: Path, home: Path) -> Path:
    if not (found := next((each for each in (home / folder, folder) if each.exists()), None)):
        raise InputError(f"There is no folder of pictures {quoted([str(folder)])}.")
    return found


def _gives_whole_paths(table: Table, disk: PictureIndex) -> bool:
    """Returns whether the pictures can be found without listing the table's folder, which may be a large one."""
    samples = (set(cells[:: max(1, len(cells) // ROWS_PROBED)]) for cells in table.columns.values())
    return any(len(disk.candidates(sample, ())) == len(sample) for sample in samples)
