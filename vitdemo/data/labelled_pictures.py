"""The types in which all labelled data arrives: pictures that are not decoded yet, their classes and their splits."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from vitdemo.errors import InputError
from vitdemo.pictures import PictureSource

SPLIT_KINDS = ("train", "val", "test")
HELD_OUT = 0.1  # the share of the training pictures that is used for validation, if the data has no such split
MOST_HELD_OUT = 1000  # pictures
MOST_LISTED = 50  # lines about files that were left out


class DataClass(NamedTuple):
    """One class of the data. It has names, a number, or both."""

    names: tuple[str, ...] = ()  # The name to show comes first.
    number: int | None = None  # in the data's own numbering

    @staticmethod
    def named(name: str) -> "DataClass":
        return DataClass((name,))

    @property
    def name(self) -> str:
        return self.names[0] if self.names else str(self.number)


NO_CLASS = DataClass(("all pictures",))  # Pictures that have true values in place of a class all share this one.


class LabelledPicture(NamedTuple):
    """A picture with its class, or with its true values. Nothing is opened until `read` is called."""

    name: str
    data_class: DataClass
    read: Callable[[], PictureSource]
    position: int = 0  # Its index in a `LabelledSet`, which tells apart two pictures with the same name.
    number_in_class: int | None = None  # counted from 1, if the picture came in a list for its class
    is_resized: bool = False  # by a data set's own transform
    is_normalised: bool = False
    values: tuple[float, ...] = ()  # the true value of each of a regressor's outputs

    @property
    def label(self) -> str:
        return self.data_class.name


class LabelledSet(NamedTuple):
    """The contents of one split."""

    classes: tuple[DataClass, ...]  # in order, including any that have no pictures here
    pictures: list[LabelledPicture]
    left_out: list[str]  # "name: reason", for each file or item that is not used
    notes: tuple[str, ...] = ()  # a sentence for each assumption that was made in reading it

    @staticmethod
    def of(classes: Iterable[DataClass], pictures: list[LabelledPicture], left_out: list[str]) -> "LabelledSet":
        """Returns a set in which each picture knows its position."""
        numbered = [picture._replace(position=position) for position, picture in enumerate(pictures)]
        return LabelledSet(tuple(classes), numbered, left_out)


class LazySplit(NamedTuple):
    """A split that is read only if it is needed, since reading the labels of a torch data set can take long."""

    name: str
    kind: str | None  # One of `SPLIT_KINDS`. Data without splits counts as "train".
    size: int
    read: Callable[[], LabelledSet]


@dataclass
class Splits:
    """Data whose pictures are all listed. Data without splits has everything in `train`."""

    train: list[LabelledPicture] = field(default_factory=list)
    val: list[LabelledPicture] = field(default_factory=list)
    test: list[LabelledPicture] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # "name: reason", for each file that is not used
    notes: list[str] = field(default_factory=list)  # a sentence for each assumption that was made in reading it

    def one_by_one(self) -> list[LazySplit]:
        return [LazySplit(kind, kind, len(getattr(self, kind)), partial(self._read, kind)) for kind in SPLIT_KINDS]

    def _read(self, kind: str) -> LabelledSet:
        pictures = getattr(self, kind)
        # A test split may lack a class. The model still has it, so the training split's list is the better one.
        own, in_training = ({picture.data_class for picture in each} for each in (pictures, self.train))
        labelled = LabelledSet.of(in_order(in_training if own <= in_training else own), pictures, self.left_out)
        return labelled._replace(notes=tuple(self.notes))


def measured_values_refusal(holder: str) -> InputError:
    return InputError(
        f"{holder} holds measured values, but a class is one name or one whole number. vitdemo does not train "
        'regressors. To score one, load it with task="regression".'
    )


def in_order(classes: Iterable[DataClass]) -> list[DataClass]:
    """Sorts classes by their numbers. Those without a number follow, sorted by name."""
    return sorted(classes, key=lambda each: (each.number is None, each.number or 0, each.names))


def classes_of(examples: Iterable[LabelledPicture]) -> tuple[str, ...]:
    """Returns the names of the classes, sorted. Classes that are numbers are sorted as numbers, so 2 precedes 10."""
    classes = {example.data_class for example in examples}
    if all(each.name == str(each.number) for each in classes):
        return tuple(dict.fromkeys(each.name for each in in_order(classes)))
    return tuple(sorted({each.name for each in classes}))


def hold_out(examples: list[LabelledPicture], seed: int) -> tuple[list[int], list[int]]:
    """Returns the indices to train on and to validate on. The latter are a random share of each class."""
    by_class = defaultdict(list)
    for place, example in enumerate(examples):
        by_class[example.label].append(place)
    share, rng, held = min(HELD_OUT, MOST_HELD_OUT / len(examples)), random.Random(seed), set()
    for places in by_class.values():
        held.update(rng.sample(places, min(len(places) - 1, max(1, round(share * len(places))))))
    return [place for place in range(len(examples)) if place not in held], sorted(held)


def with_few(splits: Splits, per_class: int, seed: int) -> Splits:
    """Keeps `per_class` random training pictures of each class.

    If there is no validation split, some of the others become one.
    """
    order, taken = list(range(len(splits.train))), Counter[str]()
    random.Random(seed).shuffle(order)
    chosen, spare = list[int](), list[int]()
    for place in order:
        taken[splits.train[place].label] += 1
        (chosen if taken[splits.train[place].label] <= per_class else spare).append(place)
    held = classes_in_turn(splits.train, spare)[:MOST_HELD_OUT]
    train, val = ([splits.train[place] for place in sorted(places)] for places in (chosen, held))
    return replace(splits, train=train, val=splits.val or val)


def classes_in_turn(examples: list[LabelledPicture], order: list[int]) -> list[int]:
    """Rearranges the indices in `order` so that the classes take turns. Any prefix is then as balanced as it can be."""
    seen, turns = Counter[str](), {}
    for place in order:
        seen[examples[place].label] += 1
        turns[place] = seen[examples[place].label]
    return sorted(order, key=turns.__getitem__)


def left_out_by_name(left_out: list[str]) -> dict[str, str]:
    """Returns the lines "name: reason" by their names. Both parts may hold a colon, so each colon gives a key."""
    return {line[: colon.start()]: line for line in left_out for colon in re.finditer(": ", line)}


def summarise_left_out(left_out: list[str]) -> list[str]:
    """Returns all lines if they are few.

    Otherwise it returns one for each folder and reason, so that a class which is missing entirely stays visible.
    """
    if len(left_out) <= MOST_LISTED:
        return left_out
    groups = defaultdict(list)
    for line in left_out:
        name, _, reason = line.partition(": ")
        groups[name.rpartition("/")[0], reason.partition("“")[0]].append((name, reason))
    lines = []
    for (name, reason), *others in groups.values():
        lines.append(f"{name} and {len(others):,} more like it: {reason}" if others else f"{name}: {reason}")
    if len(lines) > MOST_LISTED:
        lines[MOST_LISTED:] = [f"and files in {len(lines) - MOST_LISTED:,} more folders"]
    return lines
