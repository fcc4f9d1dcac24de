"""Reads a torch data set as labelled pictures, looking through loaders, subsets, concatenations and other wrappers."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from numbers import Integral
from typing import Any, Literal, NamedTuple

import numpy as np
from torch import Tensor
from torch.utils.data import (
    ConcatDataset,
    DataLoader,
    Dataset,
    IterableDataset,
    RandomSampler,
    Subset,
    WeightedRandomSampler,
)

from vitdemo.data.dataset_items import ITEM_FORMS, Items, Label, cannot_read
from vitdemo.data.labelled_pictures import DataClass, LabelledPicture, LabelledSet, in_order
from vitdemo.data.table_options import TableOptions
from vitdemo.data.tables.label_columns import Truth
from vitdemo.errors import InputError

DEEPEST_WRAPPER = 4  # Two data sets may refer to each other, so the search needs a limit.
FIRST_COMPARED = 16  # This many of a wrapper's labels are compared first, before all are read.
# A run is a model that vitdemo has trained. It is scored on pictures that are prepared as in its training.
Purpose = Literal["train", "score", "score a run"]


class _Part(NamedTuple):
    """The chosen items that come from one data set."""

    items: Items
    places: list[int]  # in that data set
    positions: list[int]  # among all the chosen items


class _Entry(NamedTuple):
    """What is known of an item apart from its picture."""

    label: Label
    classes: dict[int, DataClass]  # what the numbers mean in the data set that it comes from
    file: str | None
    problem: str | None = None


def is_dataset(data: Any) -> bool:
    is_indexed = hasattr(data, "__getitem__") and hasattr(data, "__len__")
    return isinstance(_loader_inside(data), DataLoader | IterableDataset) or (
        is_indexed and not hasattr(data, "keys") and not isinstance(data, str | bytes)
    )


def holds_labelled_items(dataset: Any) -> bool:
    """Returns whether its items are pairs or dicts, and not bare pictures."""
    if isinstance(_loader_inside(dataset), DataLoader | IterableDataset):
        return True
    try:
        return len(dataset) > 0 and (isinstance(first := dataset[0], tuple | list) or hasattr(first, "keys"))
    except OSError:  # Only a data set opens files when it is indexed.
        return True


def dataset_and_places(data: Any) -> tuple[Any, Sequence[int]]:
    """Returns the data set and the indices to score. A loader's sampler may choose a part, such as a split."""
    data = _loader_inside(data)
    dataset: Any = data.dataset if isinstance(data, DataLoader) else data
    if isinstance(dataset, IterableDataset):
        raise InputError("The data set must have a length and take an index, so that a mistake can be shown again.")
    if isinstance(data, DataLoader):
        sampler = getattr(data.batch_sampler, "sampler", data.batch_sampler or data.sampler)
        if not isinstance(sampler, RandomSampler | WeightedRandomSampler):
            return dataset, sorted({int(place) for chosen in sampler for place in np.atleast_1d(chosen)})
    return dataset, range(len(dataset))


def read_dataset(dataset: Any, places: Sequence[int], options: TableOptions, purpose: Purpose) -> LabelledSet:
    parts = _parts_of(dataset, places, options)
    entries = _entries_of(parts, depth=0)
    class_lists = {tuple(classes.values()) for classes in {id(each.classes): each.classes for each in entries}.values()}
    is_numbered_alike = len(class_lists - {()}) <= 1

    def in_whole_set(data_class: DataClass) -> DataClass:
        """Joined data sets may give one class different numbers, and then only its name counts."""
        return data_class if is_numbered_alike or not data_class.names else DataClass(data_class.names)

    classes = {in_whole_set(each) for class_list in class_lists for each in class_list}
    by_name = {each.name: each for each in classes}
    pictures, left_out, notes = [], [], set()
    for given, part_places, positions in parts:
        if (items := _items_for(purpose, given, part_places)) is not given:
            notes.add("The data set’s transform was not used, since vitdemo prepares the pictures for its own runs.")
        is_resized, is_normalised = items.probe_transform(part_places)
        for place, position in zip(part_places, positions, strict=True):
            label, numbered, file, problem = entries[position]
            name = file or f"item {places[position]}"
            if label is None:
                left_out.append(f"{name}: {problem or f'It has no class. {ITEM_FORMS}'}")
                continue
            values: tuple[float, ...] = ()
            if isinstance(label, Truth):
                data_class, values = label
            elif isinstance(label, str):
                data_class = by_name.get(label, DataClass((label,)))
            elif numbered and label not in numbered:
                raise InputError(f"The data set names {len(numbered)} classes, and {name} has the number {label}.")
            else:
                data_class = in_whole_set(numbered[label]) if numbered else DataClass(number=label)
            classes.add(data_class)
            read = partial(items.picture, place)
            pictures.append(
                LabelledPicture(
                    name, data_class, read, position, is_resized=is_resized, is_normalised=is_normalised, values=values
                )
            )
    pictures.sort(key=lambda picture: picture.position)
    return LabelledSet(tuple(in_order(classes)), pictures, left_out, tuple(notes))


def _items_for(purpose: Purpose, items: Items, places: list[int]) -> Items:
    if purpose == "score":
        return items
    if (plain := items.with_plain_pixels(places)) is None and purpose == "train":
        raise InputError(
            "The data set’s pictures are normalised or changed at random, and training does both itself. Give the "
            "data set no transform, or one that only crops and resizes."
        )
    return plain or items


def _loader_inside(data: Any) -> Any:
    """Returns the DataLoader inside the wrapper that timm's `create_loader` makes, or else `data` itself."""
    return data.loader if isinstance(getattr(data, "loader", None), DataLoader) else data


def _parts_of(dataset: Any, places: Sequence[int], options: TableOptions) -> list[_Part]:
    parts: dict[int, _Part] = {}
    for position, place in enumerate(places):
        source, source_place = _locate(dataset, place)
        if id(source) not in parts:
            parts[id(source)] = _Part(Items(source, options), [], [])
        parts[id(source)].places.append(source_place)
        parts[id(source)].positions.append(position)
    return list(parts.values())


def _locate(dataset: Any, place: int) -> tuple[Any, int]:
    """Follows an index through subsets and joined data sets. A subclass that changes the items is a wrapper."""
    while True:
        place, get_item = range(len(dataset))[place], type(dataset).__getitem__
        if get_item is Subset.__getitem__:
            dataset, place = dataset.dataset, int(dataset.indices[place])
        elif get_item is ConcatDataset.__getitem__:
            number = bisect_right(dataset.cumulative_sizes, place)
            dataset, place = dataset.datasets[number], place - (dataset.cumulative_sizes[number - 1] if number else 0)
        else:
            return dataset, place


def _entries_of(parts: list[_Part], depth: int) -> list[_Entry]:
    by_position: dict[int, _Entry] = {}
    for items, places, positions in parts:
        entries = [_entry(items, place) for place in places]
        if not items.classes and depth < DEEPEST_WRAPPER:
            entries = _entries_of_wrapped(items, places, entries, depth + 1) or entries
        by_position.update(zip(positions, entries, strict=True))
    return [by_position[position] for position in range(len(by_position))]


def _entry(items: Items, place: int) -> _Entry:
    try:
        return _Entry(items.label(place), items.classes, items.file(place))
    except OSError as error:
        return _Entry(None, items.classes, items.file(place), cannot_read(error))


def _entries_of_wrapped(items: Items, places: list[int], entries: list[_Entry], depth: int) -> list[_Entry] | None:
    """Returns the entries of the data set inside a wrapper, which may know the names of the classes and files.

    A wrapper can renumber the classes, so the inner data set counts only if every label is the same in both.
    """

    def agree(outer: list[_Entry], inner: list[_Entry]) -> bool:
        return all(one.label == other.label for one, other in zip(outer, inner, strict=True) if not one.problem)

    few = slice(None, None, max(1, len(places) // FIRST_COMPARED))
    for inner, inner_places in _possible_contents(items, places):
        with suppress(InputError):  # The attribute was not the wrapped data set.
            if not agree(entries[few], _entries_of(_parts_of(inner, inner_places[few], items.options), depth)):
                continue
            if agree(entries, found := _entries_of(_parts_of(inner, inner_places, items.options), depth)):
                return [one if one.problem else other for one, other in zip(entries, found, strict=True)]
    return None


def _possible_contents(items: Items, places: list[int]) -> Iterator[tuple[Any, list[int]]]:
    """Yields each data set among a wrapper's attributes, with the indices that its items may have there."""
    if items.wrapped is not None:
        yield items.wrapped, places
        return
    attributes, length = list(getattr(items.dataset, "__dict__", {}).values()), len(items.dataset)
    arrays = [value.tolist() for value in attributes if isinstance(value, Tensor | np.ndarray) and value.ndim == 1]
    lists = [value for value in (*attributes, *arrays) if isinstance(value, list | tuple | range) and value]
    index_lists = [each for each in lists if len(each) == length and all(isinstance(one, Integral) for one in each)]
    inner_sets = [value for value in attributes if _is_dataset_object(value)]
    inner_sets += [ConcatDataset(list[Any](each)) for each in lists if all(map(_is_dataset_object, each))]
    for inner in inner_sets:
        for indices in index_lists:
            if min(indices) >= 0 and max(indices) < len(inner):
                yield inner, [int(indices[place]) for place in places]
        yield inner, [place % len(inner) for place in places]  # the same items, the first few, or all repeated


def _is_dataset_object(value: Any) -> bool:
    is_of_a_library = isinstance(value, Dataset) or hasattr(value, "with_format")
    return is_of_a_library and not isinstance(value, IterableDataset) and is_dataset(value) and len(value) > 0
