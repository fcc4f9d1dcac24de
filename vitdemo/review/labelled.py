"""Labelled pictures in the one form that a review takes, whether they came from a folder, a dict or a data set."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from vitdemo.data.examples import Example, Splits, classes_of
from vitdemo.pictures import PictureSource


class DataClass(NamedTuple):
    """One class of the data. It has names, a number, or both."""

    names: tuple[str, ...] = ()  # the name to show comes first
    number: int | None = None  # in the data's own numbering

    @property
    def name(self) -> str:
        return self.names[0] if self.names else str(self.number)


class LabelledPicture(NamedTuple):
    name: str
    position: int  # in its set. Two pictures can have one name, but never one position.
    data_class: DataClass
    read: Callable[[], PictureSource]
    is_resized: bool = False  # by the data set's own transform
    is_normalised: bool = False


class LabelledSet(NamedTuple):
    classes: tuple[DataClass, ...]  # in order, including any that have no pictures here
    pictures: list[LabelledPicture]
    left_out: list[str]  # "name: reason", for each file or item that is not used


class Split(NamedTuple):
    """A part of the data. It is read only if it may be scored, since reading a data set's labels can take long."""

    name: str
    kind: str | None  # "train", "val" or "test". Data without splits counts as "train".
    size: int
    read: Callable[[], LabelledSet]


def splits_from_examples(splits: Splits) -> list[Split]:
    """Converts the splits of a folder, a zip or a named set."""
    training_names = classes_of(splits.train)

    def read(examples: list[Example]) -> LabelledSet:
        # A test split may lack a class. The model still has it, so the training split's list is the better one.
        names = training_names if set(classes_of(examples)) <= set(training_names) else classes_of(examples)
        return set_from_examples(examples, [DataClass((name,)) for name in names], splits.left_out)

    by_kind = {"train": splits.train, "val": splits.val, "test": splits.test}
    return [Split(kind, kind, len(examples), partial(read, examples)) for kind, examples in by_kind.items()]


def set_from_examples(examples: list[Example], classes: list[DataClass], left_out: list[str]) -> LabelledSet:
    by_name = {each.name: each for each in classes}
    pictures = [
        LabelledPicture(example.name, position, by_name[example.label], example.read)
        for position, example in enumerate(examples)
    ]
    return LabelledSet(tuple(classes), pictures, left_out)
