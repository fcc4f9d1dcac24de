"""Matches the data's classes with the model's, by name, by order or by number."""

from collections import Counter
from typing import NamedTuple

from vitdemo.data.labelled_pictures import DataClass
from vitdemo.errors import InputError
from vitdemo.model.class_search import class_names, numbered_name
from vitdemo.model.labels import has_imagenet_order
from vitdemo.model.loaded import Model
from vitdemo.text import quoted

Found = dict[DataClass, list[int]]


class Match(NamedTuple):
    """The result of matching. After this step, a review refers to classes by the model's indices."""

    indices: dict[DataClass, int]  # the model's class for each class of the data that has one
    # This gives the class that each of the model's classes counts as. That is the class itself, unless the data has one
    # name for several classes. Each of those then counts as the first.
    counted_as: list[int]
    labels: tuple[str, ...]  # the model's labels, with the data's names where the model has none
    names: tuple[str, ...]  # the names to show, which differ for any two classes that are counted separately
    notes: list[str]  # a sentence for each assumption that was made


def match_classes(classes: tuple[DataClass, ...], model: Model) -> Match:
    named, labels, notes = [each for each in classes if each.names], list(model.labels), []
    if model.has_class_names:
        found = _by_name(named, model.labels)
        if model.task == "binary" and len(named) == 2 and len(found) == 1:
            [[index, *_]], [other] = found.values(), set(named) - found.keys()
            notes.append(f"{quoted([other.name])} is taken to be the model’s {quoted([labels[1 - index]])}.")
            found[other], labels[1 - index] = [1 - index], other.name
    elif found := _by_order(named, model.labels):
        in_order = sorted(found, key=found.__getitem__)
        notes.append(
            f"The model does not name its classes. They are taken to be {quoted(each.name for each in in_order)}, in "
            "that order. If its order is another, load it with labels=."
        )
        for data_class, [index] in found.items():
            labels[index] = data_class.name

    by_number = {} if found else _by_number_in_name(named, model)
    nameless = [each for each in classes if not each.names]
    found |= _by_number_as_name(nameless, model.labels)
    by_number |= {each: [_checked_number(each, model)] for each in nameless if each not in found}
    if by_number:
        notes.append(_note_on_numbers(by_number, model))
    found |= by_number

    counted_as, names = list(range(len(labels))), list(labels)
    shared = {each: indices for each, indices in found.items() if len(indices) > 1}
    for data_class, indices in shared.items():
        has_one_label = len({labels[index] for index in indices}) == 1
        for index in indices:
            counted_as[index], names[index] = indices[0], labels[index] if has_one_label else data_class.name
    if shared:
        repeated = quoted(dict.fromkeys(each.name for each in shared))
        notes.append(f"The model has several classes called {repeated}. Any class of the right name counts as right.")
    uses = Counter(names[index] for index in set(counted_as))
    distinct = (numbered_name(names[first], first) if uses[names[first]] > 1 else names[first] for first in counted_as)
    firsts = {each: indices[0] for each, indices in found.items()}
    return Match(firsts, counted_as, tuple(labels), tuple(distinct), notes)


def why_unmatched(data_class: DataClass, model: Model) -> str:
    if class_names(model.labels).best_matches(data_class.name):
        return f"It is not clear which of the model’s classes is “{data_class.name}”."
    return f"The model has no class “{data_class.name}”."


def no_class_matches(classes: tuple[DataClass, ...], model: Model) -> InputError:
    theirs = quoted(each.name for each in classes)
    if not model.has_class_names:
        return InputError(
            f"The model does not name its {len(model.labels):,} classes, and the data has {len(classes):,} "
            f"({theirs}), so they cannot be paired in order. Load the model with labels=."
        )
    return InputError(
        f"No class of the data ({theirs}) is one of the model’s ({quoted(model.labels)}). They are matched by name."
    )


def _by_name(classes: list[DataClass], labels: tuple[str, ...]) -> Found:
    """Returns the model's classes that each name fits. Any two of the lists are equal or have no class in common."""
    lookup, found = class_names(labels), Found()
    for data_class in classes:
        matches = [indices for name in data_class.names if (indices := lookup.best_matches(name))]
        if matches:
            found[data_class] = min(matches, key=len)

    # Where names are ambiguous, a data set with as many classes as the model decides by its own numbers.
    claims = Counter(index for indices in found.values() for index in indices)
    for data_class, indices in found.items():
        is_in_doubt, number = len(indices) > 1 or claims[indices[0]] > 1, data_class.number
        if is_in_doubt and len(classes) == len(labels) and number is not None:
            found[data_class] = [number] if any(lookup.fits(name, number) for name in data_class.names) else indices

    # Beside a folder "crane (bird)", a folder "crane" can only be the machine.
    taken = {indices[0] for indices in found.values() if len(indices) == 1}
    remaining = {
        each: tuple(index for index in indices if len(indices) == 1 or index not in taken)
        for each, indices in found.items()
    }
    groups = Counter(index for indices in set(remaining.values()) for index in indices)
    return {
        each: list(indices)
        for each, indices in remaining.items()
        if len(indices) == 1 or (indices and all(groups[index] == 1 for index in indices))
    }


def _by_order(classes: list[DataClass], labels: tuple[str, ...]) -> Found:
    """Pairs the classes with those of a model that has only numbers, if the data's order can be the model's."""
    if len(_by_name(classes, labels)) == len(classes):
        return {}  # They are called "class 0", "class 1" and so on, and those numbers outrank their order.
    numbers = [each.number for each in classes if each.number is not None]
    if len(numbers) < len(classes):
        numbers = list(range(len(classes)))
    # A data set that lacks some classes numbers the others from 0, unless its owner gave it the model's numbers.
    has_chosen_numbers = numbers != list(range(len(classes)))
    if (len(classes) == len(labels) or has_chosen_numbers) and all(0 <= number < len(labels) for number in numbers):
        return {each: [number] for each, number in zip(classes, numbers, strict=True)}
    return {}


def _by_number_in_name(classes: list[DataClass], model: Model) -> Found:
    """Reads names such as "0" and "207" as the model's numbers, where they can hardly mean anything else."""
    count = len(model.labels)
    if not model.has_class_names and len(numbered := _by_name(classes, model.labels)) == len(classes):
        return numbered
    numbers = {each: int(each.name) for each in classes if each.name.isdecimal() and len(each.name) < 10}
    has_known_numbers = has_imagenet_order(model.labels) or not model.has_class_names
    if (has_known_numbers or len(set(numbers.values())) == count) and all(each < count for each in numbers.values()):
        return {each: [number] for each, number in numbers.items()}
    return {}


def _by_number_as_name(classes: list[DataClass], labels: tuple[str, ...]) -> Found:
    """Matches numbers with a model that was trained on such numbers, and so has names such as "1", "2" and "5"."""
    indices = {int(label): index for index, label in enumerate(labels) if label.isdecimal() and len(label) < 10}
    if (
        len(indices) < len(labels)
        or list(indices) != sorted(indices)
        or any(each.number not in indices for each in classes)
    ):
        return {}
    return {each: [indices[each.number]] for each in classes if each.number is not None}


def _checked_number(data_class: DataClass, model: Model) -> int:
    if data_class.number is None or not 0 <= data_class.number < len(model.labels):
        raise InputError(
            f"A picture’s class must be one name, or one number from 0 to {len(model.labels) - 1}, not "
            f"{data_class.number}."
        )
    return data_class.number


def _note_on_numbers(found: Found, model: Model) -> str:
    note = "The data gives numbers and no names for its classes, so they are taken to be the model’s numbers"
    if not model.has_class_names:
        return f"{note}."
    indices = sorted(index for [index] in found.values())
    pairs = [f"{index} is {quoted([model.labels[index]])}" for index in indices[:3]]
    return f"{note}: {', '.join(pairs)}{' and so on' if len(indices) > 3 else ''}."
