"""Divides pictures into a training and a validation set, so that no picture or copy of one is in both."""

import hashlib

import torch

from vitdemo.data.decoding import Decoded, decode, with_classes
from vitdemo.data.labelled_pictures import (
    LabelledPicture,
    Splits,
    classes_of,
    hold_out,
    left_out_by_name,
    measured_values_refusal,
)
from vitdemo.errors import InputError
from vitdemo.loading.saved_runs import ClassCount
from vitdemo.pictures.fingerprints import Fingerprints
from vitdemo.pictures.framing import Preprocessing
from vitdemo.shuffling import shuffled
from vitdemo.text import quoted

# Labels that are whole numbers, such as prices, are no classes if there are this many and they hardly ever repeat.
MANY_LABELS, DISTINCT_SHARE = 20, 0.8


def for_training(
    splits: Splits,
    size: int,
    preprocessing: Preprocessing,
    seed: int,
    learned: Fingerprints | None = None,
    earlier_classes: tuple[str, ...] = (),
) -> tuple[Decoded, Decoded]:
    """Returns the decoded training and validation sets. A test split is used for neither.

    `learned` identifies pictures that the model was trained on before, which cannot validate it either. A run
    that is resumed keeps the order of its `earlier_classes`.
    """
    left_out, classes = splits.left_out, classes_of(splits.train)
    if set(classes) == set(earlier_classes):
        classes = earlier_classes
    if len(classes) < 2:
        found = f"There is only {quoted(classes)}." if classes else "There is none."
        raise InputError(" ".join(["Training needs two or more classes with pictures.", found, *left_out[:1]]))
    hardly_repeat = len(classes) > max(MANY_LABELS, DISTINCT_SHARE * len(splits.train))
    if hardly_repeat and not splits.val and all(name.removeprefix("-").isdecimal() for name in classes):
        raise measured_values_refusal("Nearly every picture has a different number as its label. The data")
    train = decode(splits.train, classes, size, preprocessing, left_out)
    _check_no_class_is_lost(train, splits)
    val = decode(with_classes(splits.val, classes, left_out), classes, size, preprocessing, left_out)
    val = _without_copies(val, train, left_out)
    if not len(val):
        train, val = _held_out(train, seed, left_out)
    if learned:
        is_new = val.fingerprints.find_in(learned) < 0
        names = (val.examples[place].name for place in _true_indices(~is_new))
        left_out += [f"{name}: The model has learned from it already, so it cannot test the result." for name in names]
        val = val.part(_true_indices(is_new))
    if not len(val):
        raise InputError(
            "No picture is left to test the result on. Training needs at least two pictures of a class that "
            "are not copies of each other, nor of what the model has learned from already."
        )
    return train, val.part(shuffled(len(val), seed).tolist())


def class_counts(train: Decoded, val: Decoded) -> list[ClassCount]:
    counts = zip(train.classes, train.counts().tolist(), val.counts().tolist(), strict=True)
    return [ClassCount(name=name, training=training, held_out=held_out) for name, training, held_out in counts]


def digest(train: Decoded) -> str:
    """Returns a hash of the pictures' classes and file names. It stays the same when their folder moves."""

    def stable_name(picture: LabelledPicture) -> str:
        return f"picture {picture.number_in_class}" if picture.number_in_class else picture.name.rpartition("/")[2]

    names = (f"{picture.label}/{stable_name(picture)}" for picture in train.examples)
    return hashlib.sha256("\n".join(names).encode(errors="backslashreplace")).hexdigest()[:16]


def _check_no_class_is_lost(train: Decoded, splits: Splits) -> None:
    if lost := sorted(set(train.classes) - set(classes_of(train.examples))):
        first = next(example.name for example in splits.train if example.label == lost[0])
        raise InputError(f"No picture of {quoted(lost)} can be read. {left_out_by_name(splits.left_out)[first]}")


def _held_out(pictures: Decoded, seed: int, left_out: list[str]) -> tuple[Decoded, Decoded]:
    train, val = map(pictures.part, hold_out(pictures.examples, seed))
    if 10 * int((val.fingerprints.find_in(train.fingerprints) >= 0).sum()) > len(val):
        # This data has many copies. Only one of each is kept, or a class might have no validation picture left.
        firsts = pictures.fingerprints.find_in(pictures.fingerprints).tolist()
        kept = []
        for place, (example, first) in enumerate(zip(pictures.examples, firsts, strict=True)):
            original = pictures.examples[first]
            if first >= place or original.label != example.label:
                kept.append(place)
            else:
                left_out.append(f"{example.name}: It is a copy of “{original.name}”.")
        distinct = pictures.part(kept)
        train, val = map(distinct.part, hold_out(distinct.examples, seed))
    return train, _without_copies(val, train, left_out)


def _without_copies(val: Decoded, train: Decoded, left_out: list[str]) -> Decoded:
    originals = val.fingerprints.find_in(train.fingerprints)
    for place in _true_indices(originals >= 0):
        original = train.examples[originals[place]].name
        left_out.append(f"{val.examples[place].name}: It is a copy of “{original}”, so it cannot test the result.")
    return val.part(_true_indices(originals < 0))


def _true_indices(chosen: torch.Tensor) -> list[int]:
    return chosen.nonzero()[:, 0].tolist()
