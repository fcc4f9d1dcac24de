"""The names of a model's classes: ImageNet's, or those that its owner gives."""

import re
from collections.abc import ItemsView, Iterable, KeysView, Mapping, Set
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from vitdemo.errors import InputError

Labels = Iterable[str] | Mapping[Any, Any]

# These replace WordNet's first word where two classes share it, or where it says too little.
_CLEARER_NAMES = {
    134: "crane (bird)",
    263: "Pembroke Welsh corgi",
    264: "Cardigan Welsh corgi",
    281: "tabby cat",
    517: "crane (machine)",
    639: "tank suit",
    673: "computer mouse",
}


def _timm_data_lines(name: str) -> list[str]:
    """Reads one of timm's data files without importing timm, which would add seconds to every start."""
    return Path(str(distribution("timm").locate_file(f"timm/data/_info/{name}"))).read_text("utf-8").splitlines()


@cache
def imagenet_synsets() -> tuple[str, ...]:
    """Returns WordNet's code for each class, such as n01440764."""
    return tuple(_timm_data_lines("imagenet_synsets.txt"))


@cache
def imagenet_synonyms() -> tuple[str, ...]:
    """Returns WordNet's words for each class, with commas between them."""
    words = dict(line.split("\t") for line in _timm_data_lines("imagenet_synset_to_lemma.txt"))
    return tuple(words[synset] for synset in imagenet_synsets())


@cache
def imagenet_labels() -> tuple[str, ...]:
    return tuple(_CLEARER_NAMES.get(index, words.split(",")[0]) for index, words in enumerate(imagenet_synonyms()))


def has_imagenet_order(labels: tuple[str, ...]) -> bool:
    """Returns whether these are ImageNet's 1,000 classes, in any library's wording."""
    return len(labels) == 1000 and labels[0].startswith("tench") and labels[-1].startswith("toilet")


def numbered_labels(count: int) -> tuple[str, ...]:
    """Returns the labels of a model that does not name its classes."""
    return tuple(f"class {index}" for index in range(count))


def output_names(labels: Labels | None, count: int) -> tuple[str, ...]:
    """Returns the names of a regressor's outputs. By default they are "value", or "value 0", "value 1" and so on."""
    if labels is not None and len(names := read_labels(labels)) != count:
        raise InputError(f"The model needs one label for each output. It has {count}, but {len(names)} were given.")
    if labels is not None and not _are_placeholders(names) and names != numbered_labels(count):
        return names
    return ("value",) if count == 1 else tuple(f"value {index}" for index in range(count))


def names_in_order(labels: Labels, count: int, has_one_logit: bool = False) -> tuple[str, ...]:
    """Returns the labels of a model with `count` classes, from any of the forms that `read_labels` takes.

    For a model with a single logit, one name is enough. It names the positive class.
    """
    names = read_labels(labels)
    if has_one_logit and len(names) == 1:
        return numbered_labels(2) if _are_placeholders(names) else (f"not {names[0]}", names[0])
    if len(names) != count:
        raise InputError(f"The model has {count} classes, but {len(names)} labels were given.")
    return numbered_labels(count) if _are_placeholders(names) else names


def read_names(labels: Labels) -> tuple[str, ...]:
    """Returns what `read_labels` does, or nothing if the labels are placeholders such as Transformers' LABEL_0."""
    names = read_labels(labels)
    return () if _are_placeholders(names) else names


def _are_placeholders(names: tuple[str, ...]) -> bool:
    return all(re.fullmatch(r"LABEL_\d+", name) for name in names)


def read_labels(labels: Any) -> tuple[str, ...]:
    """Returns labels in the order of their indices.

    `labels` is a list, an array, a ClassLabel of `datasets`, or a dict between indices and names in either
    direction. Its indices may be text, as they are in JSON.
    """
    if hasattr(labels, "int2str"):  # a ClassLabel
        labels = labels.names
    if isinstance(labels, Mapping | ItemsView):
        return _from_mapping(dict(labels))
    is_unordered = isinstance(labels, Set) and not isinstance(labels, KeysView)
    if isinstance(labels, str | bytes) or is_unordered or not isinstance(labels, Iterable):
        raise InputError(f"Labels are a list of names in order, or a dict such as id2label, not {labels!r:.60}.")
    return tuple(map(_as_text, labels))


def _as_text(value: Any) -> str:
    if hasattr(value, "tolist"):  # an element of an array or a tensor
        value = value.tolist()
    if isinstance(value, list | tuple) and len(value) == 2 and re.fullmatch(r"n\d{8}", str(value[0])):
        value = value[1]  # imagenet_class_index.json has WordNet's code and then the name
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _from_mapping(labels: dict[Any, Any]) -> tuple[str, ...]:
    """Orders the names by their indices, which are whichever side of the dict counts from 0.

    If both sides count from 0, the indices are the side that is not text.
    """
    indices, readings = [str(index) for index in range(len(labels))], []
    for numbers, names in ((labels.keys(), labels.values()), (labels.values(), labels.keys())):
        by_index = dict(zip(map(_as_text, numbers), map(_as_text, names), strict=True))
        if by_index.keys() == set(indices):
            is_text = all(isinstance(number, str) for number in numbers)
            readings.append((is_text, tuple(by_index[index] for index in indices)))
    if not readings:
        raise InputError(f"A dict of labels must pair each index from 0 to {len(labels) - 1} with one name.")
    if len(set(readings)) > 1 and readings[0][0] == readings[1][0]:
        raise InputError("In this dict of labels, either the keys or the values could be the indices. Give a list.")
    return min(readings)[1]
