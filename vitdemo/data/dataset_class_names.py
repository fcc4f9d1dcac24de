"""Finds the names of a data set's classes. Each library keeps them in a different place."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor

from vitdemo.data.labelled_pictures import DataClass

_NAMES_BY_NUMBER = ("classes", "class_names", "label_names", "categories", "idx_to_class", "id2label")
_NUMBERS_BY_NAME = ("class_to_idx", "label2id", "label_to_idx")


def classes_in_attributes(dataset: Any) -> dict[int, DataClass]:
    """Returns the class for each number, or an empty dict if the data set does not name its classes."""
    holder = dataset.reader if hasattr(getattr(dataset, "reader", None), "class_to_idx") else dataset  # as in timm
    lists = (_names_by_number(getattr(holder, key, None)) for key in _NAMES_BY_NUMBER)
    listed = next((each for each in lists if each and not _has_a_name_for_each_item(each, dataset)), {})
    numbers = next(filter(None, (_numbers_by_name(getattr(holder, key, None)) for key in _NUMBERS_BY_NAME)), {})
    mapped = defaultdict(list)
    for name, number in numbers.items():
        mapped[number].append(name)
    codes = _names_by_number(getattr(holder, "wnids", None))  # torchvision's ImageNet and Imagenette

    classes = {}
    is_renumbered = bool(mapped.keys() - listed.keys())
    for number in sorted(mapped if is_renumbered else listed):
        names = listed.get(number, [])
        # The labels were made with `class_to_idx`, so it wins where the list of classes has another order.
        if names and number in mapped and (is_renumbered or numbers.get(names[0], number) != number):
            names = []
        every_name = [*names[:1], *codes.get(number, []), *names[1:], *mapped.get(number, [])]
        classes[number] = DataClass(tuple(dict.fromkeys(every_name)), number)
    return classes


def as_whole_number(value: Any) -> int | None:
    """Returns the integer in a number, or in an array or tensor of one element. Returns None for anything else."""
    if isinstance(value, Tensor | np.ndarray | np.generic) and all(length == 1 for length in value.shape):
        value = value.item()
    return int(value) if isinstance(value, int) or (isinstance(value, float) and value.is_integer()) else None


def _has_a_name_for_each_item(names: dict[int, list[str]], dataset: Any) -> bool:
    """Recognises an attribute, such as `categories`, that is a column of the data and not its list of classes."""
    return len(names) == len(dataset) and len({first for first, *_ in names.values()}) < len(names)


def _names_by_number(found: Any) -> dict[int, list[str]]:
    if isinstance(found, list | tuple | np.ndarray):
        found = dict(enumerate(found))
    if not isinstance(found, Mapping):
        return {}
    if not all(str(key).isdecimal() for key in found):  # It maps names to numbers.
        return {number: [name] for name, number in _numbers_by_name(found).items()}
    # torchvision's ImageNet has a tuple of synonyms for each class.
    return {
        int(key): [", ".join(map(str, name)), *map(str, name)] if isinstance(name, tuple) else [str(name)]
        for key, name in found.items()
    }


def _numbers_by_name(found: Any) -> dict[str, int]:
    if not isinstance(found, Mapping) or not all(str(number).isdecimal() for number in found.values()):
        return {}
    return {str(name): int(number) for name, number in found.items()}
