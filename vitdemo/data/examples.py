"""Labelled pictures, before they are decoded."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from vitdemo.pictures import PictureSource

HELD_OUT, MOST_HELD_OUT = 0.1, 1000
MOST_LISTED = 50  # files that were left out


class Example(NamedTuple):
    name: str
    label: str
    read: Callable[[], PictureSource]
    number: int | None = None  # its place in its class's list, from 1, if it was given in one


@dataclass
class Splits:
    train: list[Example] = field(default_factory=list)
    val: list[Example] = field(default_factory=list)
    test: list[Example] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # "name: reason", for each file that is not used


def classes_of(examples: Iterable[Example]) -> tuple[str, ...]:
    return tuple(sorted({example.label for example in examples}))


def hold_out(examples: list[Example], seed: int) -> tuple[list[int], list[int]]:
    """The places of those to train on, and of a seeded share of each class to validate on."""
    by_class = defaultdict(list)
    for place, example in enumerate(examples):
        by_class[example.label].append(place)
    share, rng, held = min(HELD_OUT, MOST_HELD_OUT / len(examples)), random.Random(seed), set()
    for places in by_class.values():
        held.update(rng.sample(places, min(len(places) - 1, max(1, round(share * len(places))))))
    return [place for place in range(len(examples)) if place not in held], sorted(held)


def with_few(splits: Splits, per_class: int, seed: int) -> Splits:
    """A seeded choice of training pictures. With no validation split, some of the others become one."""
    order, taken = list(range(len(splits.train))), Counter[str]()
    random.Random(seed).shuffle(order)
    chosen, spare = list[int](), list[int]()
    for place in order:
        taken[splits.train[place].label] += 1
        (chosen if taken[splits.train[place].label] <= per_class else spare).append(place)
    held = classes_in_turn(splits.train, spare)[:MOST_HELD_OUT]
    train, val = ([splits.train[place] for place in sorted(places)] for places in (chosen, held))
    return Splits(train, splits.val or val, splits.test, splits.left_out)


def classes_in_turn(examples: list[Example], order: list[int]) -> list[int]:
    """The places in `order`, rearranged so that any first part of them has all classes as evenly as it can."""
    seen, turns = Counter[str](), {}
    for place in order:
        seen[examples[place].label] += 1
        turns[place] = seen[examples[place].label]
    return sorted(order, key=turns.__getitem__)


def summarise_left_out(left_out: list[str]) -> list[str]:
    """Every line if there are few. Otherwise one for each folder and reason, so that no class hides among the rest."""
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
