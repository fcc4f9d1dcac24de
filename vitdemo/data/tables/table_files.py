"""Decides which CSV files in a folder or a zip hold its labels, if any do, and reads them."""

import re
from collections import defaultdict
from contextlib import suppress

from vitdemo.data.folder_layout import ScannedFolder, find_splits, split_of
from vitdemo.data.labelled_pictures import SPLIT_KINDS, Splits
from vitdemo.data.table_options import NONE, OptionNeeded, TableOptions
from vitdemo.data.tables.column_names import is_label_name
from vitdemo.data.tables.label_columns import Reading, choose_reading, divide_alike, label_texts, possible_readings
from vitdemo.data.tables.labelled_rows import splits_of_tables
from vitdemo.data.tables.picture_column import TableOfPictures, match_pictures
from vitdemo.data.tables.picture_ids import PictureIndex, shared_depth
from vitdemo.data.tables.table import CsvReader, Table
from vitdemo.errors import InputError
from vitdemo.pictures.fingerprints import plain_name
from vitdemo.pictures.folder_search import Parts, PassedOver, Picture, Read
from vitdemo.text import quoted

MOST_TABLES = 20  # More CSV files than this, side by side, are taken to be notes on single pictures.
_SAMPLE_SUBMISSION = re.compile(r"sample.?(sub|solution)|submission.?(sample|example|format|template)", re.IGNORECASE)
_ANSWERS = re.compile(r"submi(ssion|t)|prediction", re.IGNORECASE)
_NAME_OF_LABELS = re.compile(r"label|truth|train", re.IGNORECASE)
_STORAGE_WORDS = r"train(ing)?|test(ing)?|val(id|idation)?|images?|imgs?|photos|pictures|pics|data|set|jpe?g|png"
_STORAGE = re.compile(rf"[\W_\d]*+(({_STORAGE_WORDS})[\W_\d]*+)+", re.IGNORECASE)  # such as train_images
_SHARD = re.compile(r"(part|batch|shard|chunk|fold)[ _-]?\d+$", re.IGNORECASE)


def read_tables(
    index: PictureIndex, passed_over: list[PassedOver], options: TableOptions, to_train: bool
) -> Splits | None:
    """Returns the pictures with the labels that the folder's tables give, or None if its subfolders are the classes."""
    every = {file.parts: file.read_table for file in passed_over if file.read_table}
    if not (files := _files_to_try(every, options)):
        return None
    if options.folder_parts:
        index = index.within(options.folder_parts)
    reader, parsed, matched, problems = CsvReader(options.limits), [], [], {}
    shared = shared_depth(parts[:-1] for parts in (*every, *(each.parts for each in index.pictures)))
    for parts, read in files.items():
        kind = next(filter(None, map(split_of, reversed(parts[shared:]))), None)
        try:
            parsed.append((table := reader.read(parts, read), kind))
            matched.append(match_pictures(table, index, options, kind))
        except InputError as error:
            problems["/".join(parts)] = kind, error

    is_asked_for = any(
        (options.table, options.label_column, options.picture_column, options.picture_folder, options.outputs)
    )
    if not is_asked_for and _folders_are_the_classes(index.pictures, matched):
        return None
    labelled = [each for each in matched if _has_labels(each, options)]
    has_training_table = any(each.kind in (None, "train") for each in labelled)
    for kind, problem in sorted(problems.values(), key=lambda each: each[0] != "train"):
        may_be_needed = kind == "train" or (kind is None and isinstance(problem, OptionNeeded))
        if not matched or (may_be_needed and not has_training_table):
            raise problem
    is_competition = any(_SAMPLE_SUBMISSION.search(parts[-1]) for parts in every)
    given_for_test = {name for table, kind in parsed if kind == "test" and is_competition for name in table.columns}
    chosen, notes = _one_for_each_split(labelled or matched, options, given_for_test)
    splits = splits_of_tables(chosen, options, to_train)
    splits.notes += notes
    splits.left_out += [f"{name}: {error}" for name, (kind, error) in problems.items() if kind == "val"]
    splits.left_out += _unlisted(index.pictures, [each for each, _ in chosen])
    return splits


def refuse_sample_submission(name: str) -> None:
    if _SAMPLE_SUBMISSION.search(name):
        raise InputError(f"{name} is a sample submission, whose labels are made up. Give the table of true labels.")


def _files_to_try(every: dict[Parts, Read], options: TableOptions) -> dict[Parts, Read]:
    if options.table == NONE:
        return {}
    usable = {parts: read for parts, read in every.items() if not _SAMPLE_SUBMISSION.search(parts[-1])}
    if options.table:
        wanted = tuple(options.table.replace("\\", "/").split("/"))
        refuse_sample_submission(wanted[-1])
        named = [wanted] if wanted in usable else [parts for parts in usable if parts[-len(wanted) :] == wanted]
        if not named:
            there = f"The tables there are {quoted(map('/'.join, usable))}." if usable else "It has no CSV file."
            raise InputError(f"The data has no table {quoted([options.table])}. {there}")
        return {parts: usable[parts] for parts in named[:MOST_TABLES]}
    by_depth = defaultdict(list)
    for parts in (each for each in usable if not _ANSWERS.search(each[-1])):
        by_depth[len(parts)].append(parts)
    files: list[Parts] = []
    for depth in sorted(by_depth):
        if len(files) + len(by_depth[depth]) <= MOST_TABLES:
            files += sorted(by_depth[depth], key=lambda parts: not _NAME_OF_LABELS.search(parts[-1]))
    if not files and (options.label_column or options.picture_column):
        raise InputError("A column was named, but the data has no CSV file of labels.")
    return {parts: usable[parts] for parts in files}


def _folders_are_the_classes(pictures: list[Picture], tables: list[TableOfPictures]) -> bool:
    """Returns whether the subfolders are classes, and not mere storage. It asks if a table gives other labels."""
    class_of: dict[Parts, str] = {}
    with suppress(InputError):  # The folders cannot be read as splits and classes.
        for split in find_splits(ScannedFolder.of(pictures)).values():
            class_of |= {each.parts: name for name, folder in split.inner.items() for each in folder.all_pictures()}
    names = set(class_of.values())
    meaningful = {name for name in names if not _STORAGE.fullmatch(name)}
    if not meaningful or all(map(split_of, names)):
        return False
    named = {class_of.get(each.parts) for table in tables for each in table.pictures if isinstance(each, Picture)}
    if tables and len(meaningful) == 1 and not (len(named - {None}) > 1 and meaningful & named):
        return False  # One folder of pictures beside a table is the usual way to store them.
    are_shards = all(map(_SHARD.search, meaningful))
    if rivals := [each.table.name for each in tables if _contradicts(each, class_of, are_shards)]:
        raise OptionNeeded(
            f"The classes could be the folders {quoted(sorted(names))}, or the labels in {quoted(rivals)}, which "
            f"differ. “{NONE}” chooses the folders.",
            "table",
            [*rivals, NONE],
        )
    return True


def _contradicts(matched: TableOfPictures, class_of: dict[Parts, str], are_shards: bool) -> bool:
    """Returns whether a table that is meant as labels divides the pictures in another way than their folders do."""
    folders = [class_of.get(each.parts, "") if isinstance(each, Picture) else "" for each in matched.pictures]
    folder_names = set(map(plain_name, set(class_of.values())))

    def agrees(reading: Reading) -> bool:
        pairs = {
            (plain_name(a), plain_name(b))
            for a, b in set(zip(folders, label_texts(matched.table, reading), strict=True))
            if a and b
        }
        is_swapped = any(label != folder and label in folder_names for folder, label in pairs)
        return divide_alike(pairs) and not is_swapped

    readings = possible_readings(matched.table, matched.column)
    plain_labels = [each for each in readings if len(each) > 1 or is_label_name(each[0])]
    if not plain_labels and (are_shards or _NAME_OF_LABELS.search(matched.table.name.rpartition("/")[2])):
        plain_labels = readings
    return bool(plain_labels) and not any(map(agrees, plain_labels))


def _has_labels(matched: TableOfPictures, options: TableOptions) -> bool:
    if options.label_columns:
        return _same_columns(matched.table, options.label_columns) is not None
    return bool(possible_readings(matched.table, matched.column, options.outputs))


def _same_columns(table: Table, names: Reading) -> Reading | None:
    with suppress(InputError):
        return tuple(map(table.column, names))
    return None


def _one_for_each_split(
    tables: list[TableOfPictures], options: TableOptions, given_for_test: set[str]
) -> tuple[list[tuple[TableOfPictures, Reading]], list[str]]:
    """Returns the tables to use with their label columns, which are those of the training table, and any notes."""
    by_kind = {kind: [each for each in tables if (each.kind or "train") == kind] for kind in SPLIT_KINDS}
    first, *others = filter(None, by_kind.values())
    if len(first) > 1:
        raise OptionNeeded("Several tables could hold the labels.", "table", [each.table.name for each in first])
    reading, notes = choose_reading(first[0].table, first[0].column, options, given_for_test)
    chosen = [(first[0], reading)]
    for rivals in others:
        found = [(each, same) for each in rivals if (same := _same_columns(each.table, reading))]
        if len(found) > 1:
            names = [each.table.name for each in (first[0], *rivals)]
            raise OptionNeeded(f"{quoted(names[1:])} could each be the {rivals[0].kind} split.", "table", names)
        if not found:
            notes.append(f"{rivals[0].table.name} was not used, since it has no column {quoted(reading)}.")
        chosen += found
    return chosen, notes


def _unlisted(pictures: list[Picture], tables: list[TableOfPictures]) -> list[str]:
    """Returns a line for each picture that has no row, although others in its folder do."""
    listed = {each.parts for table in tables for each in table.pictures if isinstance(each, Picture)}
    folders = {parts[:-1] for parts in listed}
    unlisted = (parts for parts, _ in pictures if parts[:-1] in folders and parts not in listed)
    return [f"{'/'.join(parts)}: The table has no row for it." for parts in unlisted]
