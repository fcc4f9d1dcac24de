"""Opens every kind of data that `train`, `finetune` and `evaluate` take.

To add a kind, write a reader that returns `Splits`, and call it from `open_data`. All three then accept it.
"""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

from vitdemo.data.dataset_wrappers import dataset_and_places, holds_labelled_items, is_dataset, read_dataset
from vitdemo.data.folder_layout import split_of
from vitdemo.data.folders import read_folder
from vitdemo.data.generated_shapes import shapes
from vitdemo.data.labelled_pictures import SPLIT_KINDS, DataClass, LabelledPicture, LazySplit, Splits
from vitdemo.data.published_sets import PUBLISHED, open_published
from vitdemo.data.table_options import TableOptions
from vitdemo.errors import InputError, check_type
from vitdemo.files.downloads import Progress
from vitdemo.pictures import PictureSource
from vitdemo.text import is_unicode, quoted

DataSource = str | os.PathLike[str] | Mapping[Any, Iterable[PictureSource]] | Splits | Any
NAMES = ("shapes", *PUBLISHED)


def open_data(
    source: DataSource, to_train: bool = True, progress: Progress | None = None, options: TableOptions | None = None
) -> Splits:
    """Lists the pictures of a dict of classes, a folder or a zip. If no such path exists, it is a set's name."""
    expected = "Data is a folder, a zip, a set’s name or a dict from class names to lists of pictures."
    check_type(source, str | os.PathLike | Mapping | Splits, expected)
    if isinstance(source, Splits):
        return source
    if isinstance(source, Mapping):
        return Splits(_from_mapping(source))
    path = os.path.expanduser(source)  # noqa: PTH111
    if os.path.exists(path):  # noqa: PTH110  (Path.exists raises for a name that is too long.)
        return read_folder(Path(path), to_train)
    known = {name.replace("-", ""): name for name in NAMES}
    if name := known.get(str(source).lower().replace("-", "").replace("_", "")):
        return open_named(name, progress)
    raise InputError(f"There is no folder or zip {str(source)!r}, nor a set of that name: {', '.join(NAMES)}.")


def open_splits(data: Any, progress: Progress | None = None, options: TableOptions | None = None) -> list[LazySplit]:
    """Opens data for evaluation. It takes all that `open_data` does, and also data sets and dicts of splits."""
    if isinstance(data, Mapping) and any(map(_is_split, data.values())):
        return _open_dict_of_splits(data)
    if is_dataset(data):
        return [_open_split("train", "train", data)]
    return open_data(data, to_train=False, progress=progress).one_by_one()


def open_named(name: str, progress: Progress | None = None) -> Splits:
    return shapes() if name == "shapes" else open_published(name, progress)


def _is_split(value: Any) -> bool:
    """Returns whether a dict's value is a whole split, and not the pictures of one class."""
    return isinstance(value, Mapping) or (is_dataset(value) and holds_labelled_items(value))


def _open_dict_of_splits(data: Mapping[Any, Any]) -> list[LazySplit]:
    """Opens a dict such as {"train": ..., "test": ...}, which is what Hugging Face's `load_dataset` returns."""
    kinds = {str(name): split_of(str(name)) if len(data) > 1 else "train" for name in data}
    if not any(kinds.values()):
        raise InputError(
            f"The dict holds the splits {quoted(kinds)}, and none is called train, val or test. Give the one to score."
        )
    for kind in SPLIT_KINDS:
        if len(names := [name for name in kinds if kinds[name] == kind]) > 1:
            raise InputError(f"{quoted(names)} could each be the {kind} split. Give the one to score.")
    return [_open_split(str(name), kinds[str(name)], value) for name, value in data.items()]


def _open_split(name: str, kind: str | None, data: Any) -> LazySplit:
    if is_dataset(data):
        dataset, places = dataset_and_places(data)
        return LazySplit(name, kind, len(places), partial(read_dataset, dataset, places))
    if not isinstance(data, Mapping):
        raise InputError(f"The split {quoted([name])} must be a data set, or a dict from class names to pictures.")
    everything, *_ = open_data(data).one_by_one()
    return everything._replace(name=name, kind=kind)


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
