"""Chooses which of the data's splits to read, for a score or for a search of the training pictures."""

from typing import Literal

from vitdemo.data.labelled_pictures import LabelledSet, LazySplit
from vitdemo.errors import InputError
from vitdemo.model.loaded import Model
from vitdemo.text import quoted

ScoredOn = Literal["unseen", "training"]
_PREFERRED_SPLITS = {"unseen": ("test", "val", "train"), "training": ("train", "test", "val")}


def outputs_of(model: Model) -> tuple[str, ...]:
    """Returns the names of the values that a regressor predicts. A classifier has none."""
    return model.labels if model.task.gives_values else ()


def in_order_of_preference(splits: list[LazySplit], on: ScoredOn) -> list[LazySplit]:
    return [split for kind in _PREFERRED_SPLITS[on] for split in splits if split.kind == kind and split.size]


def first_split_with_values(splits: list[LazySplit], on: ScoredOn, model: Model) -> tuple[LazySplit, LabelledSet]:
    """Returns the first split whose pictures have a true value for each of the regressor's outputs."""
    refusal = "The data has no pictures."
    for split in in_order_of_preference(splits, on):
        labelled = split.read()
        counts = {len(picture.values) for picture in labelled.pictures}
        if counts == {len(model.labels)}:
            return split, labelled
        if not counts:
            refusal = f"The data has no pictures with true values. {labelled.left_out[0]}"
        elif counts == {0}:
            refusal = (
                f"{model.title} is a regressor, and this data has classes but no true values. "
                f"Give it a table with numbers for {quoted(model.labels)}."
            )
        else:
            refusal = (
                f"{model.title} needs one true value for each of its outputs, {quoted(model.labels)}. "
                f"The data has {max(counts - {len(model.labels)})} for a picture."
            )
    raise InputError(refusal)
