"""Opens every kind of data that `train`, `finetune` and `evaluate` take.

To add a kind, write a reader that returns `Splits`, and call it from `open_data`. All three then accept it.
"""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

from vitdemo.data.dataset_items import only_names_its_pictures
from vitdemo.data.dataset_wrappers import Purpose, dataset_and_places, holds_labelled_items, is_dataset, read_dataset
from vitdemo.data.folder_layout import split_of
from vitdemo.data.folders import read_folder
from vitdemo.data.generated_shapes import shapes
from vitdemo.data.labelled_pictures import SPLIT_KINDS, DataClass, LabelledPicture, LabelledSet, LazySplit, Splits
from vitdemo.data.published_sets import PUBLISHED, open_published
from vitdemo.data.table_options import NONE, TableOptions
from vitdemo.data.tables.hugging_face_columns import as_table
from vitdemo.data.tables.label_columns import NoLabels
from vitdemo.data.tables.own_tables import read_csv_file, read_table
from vitdemo.data.tables.table import from_frame, is_frame
from vitdemo.errors import InputError, check_type
from vitdemo.files.downloads import Progress
from vitdemo.pictures import PictureSource
from vitdemo.pictures.folder_search import TABLE_SUFFIXES
from vitdemo.text import is_unicode, quoted

DataSource = (
    str | os.PathLike[str] | Mapping[Any, Iterable[PictureSource]] | Splits | Any
)  # or a DataFrame or a data set
NAMES = ("shapes", *PUBLISHED)
_OTHER_TABLES = (".xlsx", ".xls", ".ods", ".parquet", ".json", ".jsonl")


def open_data(
    source: DataSource, to_train: bool = True, progress: Progress | None = None, options: TableOptions | None = None
) -> Splits:
    """Lists all the pictures of the data, with their labels. If no such path exists, a string is a set's name."""
    options = options or TableOptions()
    if isinstance(source, Splits):
        return source
    if is_frame(source):
        return read_table(from_frame(source), options, to_train)
    if only_names_its_pictures(source):
        return read_table(as_table(source), options, to_train)
    if (lazy_splits := _open_lazily(source, options, "train")) is not None:
        return _read_for_training(lazy_splits)
    expected = (
        "Data is a folder, a zip, a CSV file, a set’s name, a DataFrame, a data set, or a dict from class names to "
        "lists of pictures."
    )
    check_type(source, str | os.PathLike | Mapping, expected)
    if isinstance(source, Mapping):
        return Splits(_from_mapping(source))
    path = os.path.expanduser(source)  # noqa: PTH111
    if os.path.exists(path):  # noqa: PTH110  (Path.exists raises for a name that is too long.)
        return _open_path(Path(path), options, to_train)
    known = {name.replace("-", ""): name for name in NAMES}
    if name := known.get(str(source).lower().replace("-", "").replace("_", "")):
        return open_named(name, progress)
    raise InputError(
        f"There is no folder or zip {str(source)!r}, nor a CSV file or a set of that name: {', '.join(NAMES)}."
    )


def open_splits(
    data: DataSource, progress: Progress | None = None, options: TableOptions | None = None, is_for_a_run: bool = False
) -> list[LazySplit]:
    """Opens data for evaluation, which reads only the split that it scores."""
    options = options or TableOptions()
    return (
        _open_lazily(data, options, "score a run" if is_for_a_run else "score")
        or open_data(data, False, progress, options).one_by_one()
    )


def _open_path(path: Path, options: TableOptions, to_train: bool) -> Splits:
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix in _OTHER_TABLES:
        raise InputError(
            f"Save {path.name} as a CSV file. In Python, you can also read it with pandas and give the DataFrame."
        )
    is_table = suffix in (*TABLE_SUFFIXES, ".txt")  # Excel saves text with tabs as .txt.
    return read_csv_file(path, options, to_train) if is_table else read_folder(path, to_train, options)


def _open_lazily(data: Any, options: TableOptions, purpose: Purpose) -> list[LazySplit] | None:
    """Opens a data set or a dict of splits. Returns None for other data."""
    if isinstance(data, Mapping) and any(map(_is_split, data.values())):
        return [_open_split(name, kind, split, options, purpose) for name, kind, split in _named_splits(data)]
    if is_dataset(data) and not only_names_its_pictures(data):
        return [_open_split("train", "train", data, options, purpose)]
    return None


def _read_for_training(lazy_splits: list[LazySplit]) -> Splits:
    """Reads the training and the validation split. Training never looks at a test split."""
    splits = Splits()
    for split in (each for each in lazy_splits if each.kind in ("train", "val") and each.size):
        labelled = split.read()
        setattr(splits, str(split.kind), labelled.pictures)
        splits.left_out += labelled.left_out
        splits.notes += [note for note in labelled.notes if note not in splits.notes]
    return splits


def open_named(name: str, progress: Progress | None = None) -> Splits:
    return shapes() if name == "shapes" else open_published(name, progress)


def _is_split(value: Any) -> bool:
    """Returns whether a dict's value is a whole split, and not the pictures of one class."""
    return isinstance(value, Mapping) or is_frame(value) or (is_dataset(value) and holds_labelled_items(value))


def _named_splits(data: Mapping[Any, Any]) -> list[tuple[str, str | None, Any]]:
    """Returns each split's name, kind and data, from a dict such as Hugging Face's {"train": ..., "test": ...}."""
    kinds = {str(name): split_of(str(name)) if len(data) > 1 else "train" for name in data}
    if not any(kinds.values()):
        raise InputError(
            f"The dict holds the splits {quoted(kinds)}, and none is called train, val or test. Give the one to score."
        )
    for kind in SPLIT_KINDS:
        if len(names := [name for name in kinds if kinds[name] == kind]) > 1:
            raise InputError(f"{quoted(names)} could each be the {kind} split. Give the one to score.")
    return [(str(name), kinds[str(name)], value) for name, value in data.items()]


def _open_split(name: str, kind: str | None, data: Any, options: TableOptions, purpose: Purpose) -> LazySplit:
    if is_frame(data) or only_names_its_pictures(data):
        return LazySplit(name, kind, len(data), partial(_read_table_of_one_split, data, kind, options, purpose))
    if is_dataset(data):
        dataset, places = dataset_and_places(data)
        return LazySplit(name, kind, len(places), partial(read_dataset, dataset, places, options, purpose))
    if not isinstance(data, Mapping):
        raise InputError(
            f"The split {quoted([name])} must be a data set, a DataFrame, or a dict from class names to pictures."
        )
    everything, *_ = open_data(data).one_by_one()
    return everything._replace(name=name, kind=kind)


def _read_table_of_one_split(data: Any, kind: str | None, options: TableOptions, purpose: Purpose) -> LabelledSet:
    table = from_frame(data) if is_frame(data) else as_table(data)
    try:
        splits = read_table(table, replace(options, split_column=NONE), purpose == "train", kind=kind)
    except NoLabels as error:  # A competition's test split has none, and is then passed over.
        return LabelledSet((), [], [str(error)])
    return splits.one_by_one()[0].read()


def _from_mapping(source: Mapping[Any, Iterable[PictureSource]]) -> list[LabelledPicture]:
    """Reads a dict from classes to lists of pictures. If all keys are integers, they are the classes' numbers."""
    labels, examples = [str(key) for key in source], []
    if len(set(labels)) < len(labels) or not all(map(is_unicode, labels)):
        raise InputError(f"Each class needs a name of its own, in Unicode; they are {quoted(labels)}.")
    is_numbered = all(isinstance(key, Integral) for key in source)
    for label, (key, given) in zip(labels, source.items(), strict=True):
        data_class = DataClass((label,), int(key) if is_numbered else None)
        is_list = isinstance(given, Iterable) and not isinstance(given, str | bytes)
        if not (pictures := list(given) if is_list else []):
            raise InputError(f"The class “{label}” needs a list of pictures; it has {given!r:.60}.")
        for number, picture in enumerate(pictures, 1):
            name = os.fspath(picture) if isinstance(picture, str | os.PathLike) else f"{label}/picture {number}"
            examples.append(LabelledPicture(name, data_class, partial(_itself, picture), number_in_class=number))
    return examples


def _itself(picture: PictureSource) -> PictureSource:
    return picture
