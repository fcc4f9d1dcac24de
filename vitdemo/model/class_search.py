"""Finds a model's classes from their names. This is the one place where a name becomes an index."""

import re
from collections import Counter, defaultdict
from difflib import get_close_matches
from functools import lru_cache

from vitdemo.model.labels import has_imagenet_order, imagenet_labels, imagenet_synonyms, imagenet_synsets

_NUMBERED_NAME = re.compile(r"(.*) \(class ([0-9]{1,9})\)", re.DOTALL)
_SEPARATORS = re.compile(r"[_(),]|(?<=\w)-(?=\w)")

# A search for one of these words finds its whole group, since a name such as "beagle" does not contain "dog".
_IMAGENET_GROUPS = {
    "dog": [*range(151, 269)],
    "cat": [*range(281, 294)],
    "bird": [*range(7, 25), *range(80, 101), *range(127, 147)],
    "fish": [*range(7), *range(389, 398)],
    "snake": [*range(52, 69)],
    "lizard": [*range(38, 49)],
    "turtle": [*range(33, 38)],
    "spider": [*range(72, 78)],
    "insect": [*range(300, 327)],
    "butterfly": [*range(321, 327)],
    "parrot": [*range(87, 91)],
    "monkey": [*range(365, 383)],
    "rabbit": [*range(330, 333)],
    "fruit": [*range(948, 958)],
    "vegetable": [*range(936, 947)],
    "mushroom": [947, *range(991, 998)],
    "car": [407, 436, 468, 511, 609, 627, 656, 661, 751, 817],
    "boat": [472, 484, 554, 576, 625, 780, 814, 871, 914],
    "ship": [403, 510, 628, 724, 833],
    "plane": [404, 895],
}


class ClassNames:
    """Looks up classes by their labels and synonyms. Several classes can share one name."""

    def __init__(self, labels: tuple[str, ...]) -> None:
        self._labels, self._counts = labels, Counter(labels)
        self._by_label, self._by_synonym, self._by_plain_label, self._by_plain_synonym = (
            defaultdict[str, list[int]](list) for _ in range(4)
        )
        for index, label in enumerate(labels):
            self._by_label[label].append(index)
            self._by_plain_label[_normalised(label)].append(index)
            synonyms = _synonyms(labels, index)
            for synonym in synonyms:
                self._by_synonym[synonym].append(index)
            for synonym in set(map(_normalised, synonyms)):
                self._by_plain_synonym[synonym].append(index)

    def best_matches(self, name: str) -> list[int]:
        """Returns the classes that the name fits most closely, or an empty list."""
        return next(filter(None, self._matches_by_closeness(name)), [])

    def fits(self, name: str, index: int) -> bool:
        """Returns whether the name fits this class, even if it fits another class more closely."""
        return any(index in matches for matches in self._matches_by_closeness(name))

    def distinct_name(self, index: int) -> str:
        """Returns the class's label, with its number added if another class has the same label."""
        label = self._labels[index]
        return numbered_name(label, index) if self._counts[label] > 1 else label

    def _matches_by_closeness(self, name: str) -> list[list[int]]:
        """Returns a list of classes for each way of matching the name, the closest way first.

        An exact synonym comes before a label in another case, because ImageNet has both "Cardigan" and "cardigan".
        """
        numbered = _NUMBERED_NAME.fullmatch(name)
        same_label = self._by_label.get(numbered[1], []) if numbered else []
        return [
            self._by_label.get(name, []),
            [index for index in same_label if numbered and index == int(numbered[2])],
            self._by_synonym.get(name, []),
            self._by_plain_label.get(_normalised(name), []),
            self._by_plain_synonym.get(_normalised(name), []),
        ]


@lru_cache(maxsize=4)
def class_names(labels: tuple[str, ...]) -> ClassNames:
    return ClassNames(labels)


def numbered_name(label: str, index: int) -> str:
    return f"{label} (class {index})"


def classes_meant_by(labels: tuple[str, ...], name: str) -> list[int]:
    """Returns the classes that have this name, or else the only class whose name contains these words."""
    if matches := class_names(labels).best_matches(name):
        return matches
    matches = _containing_words(labels, name.strip().casefold())
    return matches if len(matches) == 1 and not name.strip().isdecimal() else []


def find_classes(labels: tuple[str, ...], query: str) -> list[int]:
    """Searches the classes, and returns the best matches first.

    The exact name comes first, then whole words, then parts of words. If nothing matches, it returns near spellings.
    """
    words, folded = query.strip().casefold(), [label.casefold() for label in labels]
    if not words:
        return []
    partly = [index for index, label in enumerate(folded) if words in label]
    if found := [*class_names(labels).best_matches(query.strip()), *_containing_words(labels, words), *partly]:
        return list(dict.fromkeys(found))
    near = get_close_matches(words, dict.fromkeys(folded), 5)
    return [index for spelling in near for index, label in enumerate(folded) if label == spelling]


def _normalised(name: str) -> str:
    """Returns the name in lower case, with one space in place of the punctuation between its words."""
    return " ".join(_SEPARATORS.sub(" ", name.casefold()).split()) or name


def _synonyms(labels: tuple[str, ...], index: int) -> set[str]:
    """Returns the names between a label's commas. ImageNet's classes also get WordNet's words and code."""
    names = labels[index].split(",")
    if has_imagenet_order(labels):
        words = imagenet_synonyms()[index]
        names += [words, *words.split(","), imagenet_labels()[index], imagenet_synsets()[index]]
    return {name.strip() for name in names} - {""}


def _containing_words(labels: tuple[str, ...], words: str) -> list[int]:
    """Returns the classes whose names contain these whole words, after any ImageNet group of that name."""
    group, names = list[int](), labels
    if labels == imagenet_labels():
        group = _IMAGENET_GROUPS.get(words.removesuffix("s"), [])
        names = tuple(map(", ".join, zip(labels, imagenet_synonyms(), strict=True)))
    whole = re.compile(rf"(?<!\w){re.escape(words)}(?!\w)", re.IGNORECASE)
    return list(dict.fromkeys([*group, *(index for index, name in enumerate(names) if words and whole.search(name))]))
