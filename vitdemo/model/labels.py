"""The names of a model's classes: ImageNet's, or those that its owner gives."""

from collections.abc import Iterable, Mapping, Set
from functools import cache
from importlib.metadata import distribution
from numbers import Integral
from pathlib import Path
from typing import Any

from vitdemo.errors import InputError

Labels = Iterable[str] | Mapping[Any, Any]

# Where WordNet's first word is shared by two classes, or says too little.
_CLEARER = {
    134: "crane (bird)",
    263: "Pembroke Welsh corgi",
    264: "Cardigan Welsh corgi",
    281: "tabby cat",
    517: "crane (machine)",
    639: "tank suit",
    673: "computer mouse",
}


def _lines(name: str) -> list[str]:
    """Of one of timm's data files. Importing timm would add seconds to every start."""
    return Path(str(distribution("timm").locate_file(f"timm/data/_info/{name}"))).read_text("utf-8").splitlines()


@cache
def imagenet_synsets() -> tuple[str, ...]:
    """For each class, WordNet's code, such as n01440764."""
    return tuple(_lines("imagenet_synsets.txt"))


@cache
def imagenet_synonyms() -> tuple[str, ...]:
    """For each class, WordNet's words with commas between them."""
    words = dict(line.split("\t") for line in _lines("imagenet_synset_to_lemma.txt"))
    return tuple(words[synset] for synset in imagenet_synsets())


@cache
def imagenet_labels() -> tuple[str, ...]:
    return tuple(_CLEARER.get(index, words.split(",")[0]) for index, words in enumerate(imagenet_synonyms()))


def numbered_labels(count: int) -> tuple[str, ...]:
    """Returns the labels of a model that does not name its classes."""
    return tuple(f"class {index}" for index in range(count))


def default_labels(count: int) -> tuple[str, ...]:
    """For a model that does not name its classes."""
    return imagenet_labels() if count == 1000 else numbered_labels(count)


def names_in_order(labels: Labels, count: int, has_one_logit: bool = False) -> tuple[str, ...]:
    """From a list of names, or a mapping between indices and names in either direction.

    The owner of a model with one logit may name only its yes.
    """
    if isinstance(labels, str | bytes | Set) or not isinstance(labels, Iterable):
        raise InputError(f"Labels are a list of names in order, or a dict such as id2label, not {labels!r:.60}.")
    names = tuple(map(str, _from_mapping(labels) if isinstance(labels, Mapping) else labels))
    if has_one_logit and len(names) == 1:
        return f"not {names[0]}", names[0]
    if len(names) != count:
        raise InputError(f"The model has {count} classes, but {len(names)} labels were given.")
    return names


def _from_mapping(labels: Mapping[Any, Any]) -> list[Any]:
    has_text_keys = all(isinstance(key, str) for key in labels)
    if has_text_keys and all(isinstance(value, Integral) for value in labels.values()):  # class_to_idx
        by_index = {str(index): name for name, index in labels.items()}
    else:  # id2label, whose indices are text once it has been through JSON
        by_index = {str(index): name for index, name in labels.items()}
    if set(by_index) != set(map(str, range(len(labels)))):
        raise InputError(f"A dict of labels must pair each index from 0 to {len(labels) - 1} with one name.")
    return [by_index[str(index)] for index in range(len(labels))]
