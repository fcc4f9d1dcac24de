"""Joins the pictures and the labels of a table's rows into splits, and says why any row is left out."""

import re
from collections import defaultdict
from typing import NamedTuple

from vitdemo.data.folder_layout import is_plainly_a_split, split_of
from vitdemo.data.labelled_pictures import LabelledPicture, Splits
from vitdemo.data.table_options import NONE, TableOptions
from vitdemo.data.tables.column_names import is_label_name
from vitdemo.data.tables.label_columns import NoLabels, Reading, Truth, read_labels
from vitdemo.data.tables.picture_column import Missing, TableOfPictures
from vitdemo.errors import InputError
from vitdemo.pictures.fingerprints import plain_name
from vitdemo.pictures.folder_search import Parts, Picture
from vitdemo.text import quoted


class _Row(NamedTuple):
    number: int
    kind: str
    picture: Picture
    truth: Truth


def splits_of_tables(tables: list[tuple[TableOfPictures, Reading]], options: TableOptions, to_train: bool) -> Splits:
    """Reads each table with its label columns. A single table that has no splits gives only training pictures."""
    splits, by_picture = Splits(), defaultdict[Parts, list[_Row]](list)
    for matched, reading in tables:
        splits.notes += matched.table.notes
        kinds = _kinds_of_rows(matched, is_alone=len(tables) == 1, may_split=options.split_column != NONE)
        labels = read_labels(matched.table, reading, options.outputs)
        for number, kind, picture, truth in zip(matched.table.rows, kinds, matched.pictures, labels, strict=True):
            if isinstance(picture, Missing):
                splits.left_out.append(f"{picture.name}: {picture.reason}")
            elif isinstance(truth, str) or kind is None:
                reason = truth if isinstance(truth, str) else "Its split is not train, val or test."
                splits.left_out.append(f"{'/'.join(picture.parts)}: {reason}")
            else:
                by_picture[picture.parts].append(_Row(number, kind, picture, truth))
    for parts, rows in by_picture.items():
        name, (_, _, picture, truth) = "/".join(parts), rows[0]
        if other := next((row for row in rows if row.truth != truth), None):
            splits.left_out.append(f"{name}: Its rows disagree, with {_describe(rows[0])} and {_describe(other)}.")
            continue
        for kind in {row.kind for row in rows}:
            getattr(splits, kind).append(LabelledPicture(name, truth.data_class, picture.read, values=truth.values))
    _drop_placeholders(splits)
    if not (splits.train or splits.val or splits.test):
        raise NoLabels(f"{tables[0][0].table.title} has no row with a picture and a label. {splits.left_out[0]}")
    if to_train:
        _check_spelling(splits)
        splits.notes += _note_on_quantities(splits, tables[0][1])
    return splits


def _kinds_of_rows(matched: TableOfPictures, is_alone: bool, may_split: bool) -> list[str | None]:
    """Returns each row's split, from a column, or else from the table's name, or else from the pictures' folders."""
    if matched.split:
        return matched.split.kinds
    if is_alone and may_split and not matched.kind:
        folders = [() if isinstance(each, Missing) else each.parts[:-1] for each in matched.pictures]
        kinds = {each: next(map(split_of, filter(is_plainly_a_split, reversed(each))), None) for each in set(folders)}
        if len(set(kinds.values()) - {None}) > 1:
            return [kinds[folder] or "train" for folder in folders]
    return ["train" if is_alone else matched.kind or "train"] * len(matched.pictures)


def _describe(row: _Row) -> str:
    label = ", ".join(f"{value:g}" for value in row.truth.values) or row.truth.data_class.name
    return f"{quoted([label])} in row {row.number}"


def _drop_placeholders(splits: Splits) -> None:
    """Leaves out a test split whose rows all have one label, which is how competitions withhold the true ones."""
    in_test, in_training = ({(each.label, each.values) for each in part} for part in (splits.test, splits.train))
    if len(splits.test) > 1 and len(in_test) == 1 < len(in_training):
        reason = "Every test picture has the same label, so that is taken to be a placeholder."
        splits.left_out += [f"{picture.name}: {reason}" for picture in splits.test]
        splits.test = []


def _note_on_quantities(splits: Splits, reading: Reading) -> list[str]:
    """Returns a note if the classes are whole numbers that could be quantities, such as ages."""
    labels = {picture.label for picture in splits.train}
    if len(reading) > 1 or len(labels) < 3 or not all(re.fullmatch(r"-?[0-9]{1,18}", label) for label in labels):
        return []
    if is_label_name(reading[0]) and max(map(int, labels)) <= len(labels):  # These count the classes from 0 or 1.
        return []
    return [
        f"The {len(labels):,} different numbers in {quoted(reading)} were taken as the names of classes, so a near "
        "miss counts as wrong. vitdemo does not train regressors."
    ]


def _check_spelling(splits: Splits) -> None:
    spellings = defaultdict(set)
    for label in {picture.label for picture in splits.train}:
        spellings[plain_name(label)].add(label)
    if alike := [sorted(labels) for labels in spellings.values() if len(labels) > 1]:
        raise InputError(
            f"The labels {quoted(min(alike))} may be one class. Spell them alike, or make them differ more."
        )
