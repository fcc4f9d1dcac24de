"""Opens each kind of data that `evaluate` takes, as a list of splits."""

from collections.abc import Mapping
from functools import partial
from numbers import Integral
from typing import Any

from vitdemo.data.examples import classes_of
from vitdemo.data.layout import split_of
from vitdemo.data.sources import open_data
from vitdemo.errors import InputError
from vitdemo.files.downloads import Progress
from vitdemo.review.datasets import dataset_and_places, holds_labelled_items, is_dataset, read_dataset
from vitdemo.review.labelled import DataClass, Split, set_from_examples, splits_from_examples
from vitdemo.text import quoted


def open_splits(data: Any, on_download: Progress | None = None) -> list[Split]:
    if isinstance(data, Mapping) and any(map(_is_labelled, data.values())):
        return _open_dict_of_splits(data)
    if isinstance(data, Mapping) or is_dataset(data):
        return [_open_split("train", "train", data)]
    return splits_from_examples(open_data(data, to_train=False, progress=on_download))


def _is_labelled(value: Any) -> bool:
    """Returns whether a dict's value is a whole split, and not the pictures of one class."""
    return isinstance(value, Mapping) or (is_dataset(value) and holds_labelled_items(value))


def _open_dict_of_splits(data: Mapping[Any, Any]) -> list[Split]:
    """Opens a dict such as {"train": ..., "test": ...}, which is what Hugging Face's `load_dataset` returns."""
    kinds = {str(name): split_of(str(name)) if len(data) > 1 else "train" for name in data}
    if not any(kinds.values()):
        raise InputError(
            f"The dict holds the splits {quoted(kinds)}, and none is called train, val or test. Give the one to score."
        )
    for kind in ("train", "val", "test"):
        if len(names := [name for name in kinds if kinds[name] == kind]) > 1:
            raise InputError(f"{quoted(names)} could each be the {kind} split. Give the one to score.")
    return [_open_split(str(name), kinds[str(name)], value) for name, value in data.items()]


def _open_split(name: str, kind: str | None, data: Any) -> Split:
    if is_dataset(data):
        dataset, places = dataset_and_places(data)
        return Split(name, kind, len(places), partial(read_dataset, dataset, places))
    if not isinstance(data, Mapping):
        raise InputError(f"The split {quoted([name])} must be a data set, or a dict from class names to pictures.")
    examples = open_data(data).train
    if all(isinstance(key, Integral) for key in data):
        classes = [DataClass((str(key),), int(key)) for key in sorted(data)]
    else:
        classes = [DataClass((label,)) for label in classes_of(examples)]
    return Split(name, kind, len(examples), partial(set_from_examples, examples, classes, []))
