"""Reads the pictures and labels of one data set: torchvision's, timm's, Hugging Face's or the user's own."""

import copy
import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from vitdemo.data.dataset_class_names import as_whole_number, classes_in_attributes
from vitdemo.data.labelled_pictures import NO_CLASS, DataClass, measured_values_refusal
from vitdemo.data.table_options import OptionNeeded, TableOptions
from vitdemo.data.tables.hugging_face_columns import labels_in_columns
from vitdemo.data.tables.label_columns import Truth
from vitdemo.data.tables.table import stored_picture
from vitdemo.errors import InputError
from vitdemo.pictures import PictureSource
from vitdemo.pictures.arrays import OVERSHOOT, Array
from vitdemo.text import quoted

ITEM_FORMS = "An item of a data set is a picture and its class: a pair, or a dict of “image” and “label”."
PROBED_ITEMS = 12
_PICTURE_KEYS, _LABEL_KEYS = ("pixel_values", "image", "img"), ("label", "labels", "fine_label")
_NO_LABEL = -1  # as in the test splits of Hugging Face and timm

Label = int | str | Truth | None


class Transform(NamedTuple):
    """What a data set's own transform has done to its pictures."""

    resizes: bool
    normalises: bool


class RandomTransform(InputError):
    """With a random transform, a mistake would be explained on other pixels than were scored."""

    def __init__(self) -> None:
        super().__init__("The data set gives other pixels each time. Use a transform that is not random.")


def is_hugging_face(dataset: Any) -> bool:
    return hasattr(dataset, "with_format") and hasattr(dataset, "features")


def only_names_its_pictures(dataset: Any) -> bool:
    """Recognises a Hugging Face data set that is a plain table, such as one that was loaded from a CSV file."""
    if not (is_hugging_face(dataset) and hasattr(dataset, "to_pandas") and hasattr(dataset, "__len__")):
        return False
    is_plain = all(type(each).__name__ in ("Value", "ClassLabel") for each in dataset.features.values())
    return is_plain and dataset.format["type"] != "custom"


class Items:
    """Gives the picture, the label and the file name of a data set's items, whichever library it comes from."""

    def __init__(self, dataset: Any, options: TableOptions) -> None:
        self.dataset, self.options = dataset, options
        self.wrapped = None  # the data set under a Hugging Face transform, which may change the labels
        self._picture_keys, self._label_keys = list(_PICTURE_KEYS), list(options.label_columns or _LABEL_KEYS)
        if options.picture_column:
            self._picture_keys = [options.picture_column]
        self._listed_labels: list[Any] | None = None
        self.classes: dict[int, DataClass] = {}
        if is_hugging_face(dataset):
            self._open_hugging_face()
        else:
            self._open_torch()

    def _open_hugging_face(self) -> None:
        dataset, features = self.dataset, self.dataset.features
        images, class_labels = (
            [name for name, feature in features.items() if type(feature).__name__ == kind]
            for kind in ("Image", "ClassLabel")
        )
        if len(images) == 1 and not self.options.picture_column:
            self._picture_keys += images
        if len(class_labels) == 1 and not (self.options.label_columns or self.options.outputs):
            self._label_keys += class_labels
        if dataset.format["type"] == "custom":
            self.wrapped = dataset.with_format(None)
            return
        if "pixel_values" not in features:  # a format would only turn the same pictures into arrays
            self.dataset = dataset.with_format(None)
        if not (pictures := [key for key in self._picture_keys if key in features]):
            raise OptionNeeded(
                "It is not clear which column holds the pictures.", "picture_column", images or [*features]
            )
        column = next((key for key in self._label_keys if key in features), None)
        if len(self.options.label_columns) > 1 or any(name in features for name in self.options.outputs):
            column = None
        if column is None:
            self._listed_labels = labels_in_columns(dataset, pictures[0], self.options)
        else:
            self._listed_labels = dataset.with_format(None).select_columns(column)[:][column]
            names = getattr(features[column], "names", ())
            self.classes = {number: DataClass((name,), number) for number, name in enumerate(names)}

    def _open_torch(self) -> None:
        dataset, classes = self.dataset, classes_in_attributes(self.dataset)
        if target_transform := getattr(dataset, "target_transform", None):
            # A transform that changes the numbers is meant to give the model's own, so the names no longer apply.
            with suppress(LookupError):  # The transform may know only some of the classes.
                if all(as_whole_number(target_transform(number)) == number for number in classes):
                    self.classes = classes
            return
        self.classes = classes
        # Only torchvision's own folder classes guarantee that `samples` has the same labels as the items.
        if self._reads_as("torchvision", "DatasetFolder"):
            self._listed_labels = [label for _, label in dataset.samples]

    def _reads_as(self, library: str, class_name: str) -> bool:
        method = type(self.dataset).__getitem__
        return method.__qualname__ == f"{class_name}.__getitem__" and method.__module__.startswith(f"{library}.")

    def label(self, place: int) -> Label:
        """Returns an item's label. It raises OSError if that needs the picture, and the picture cannot be read."""
        if self._listed_labels is not None:
            return self._as_label(self._listed_labels[place])
        if self._reads_as("timm", "ImageDataset"):  # timm would silently return the next item for a broken one.
            with self.dataset.reader[place][0] as file:
                Image.open(file).load()
        return self._as_label(self._picture_and_label(self.dataset[place])[1])

    def picture(self, place: int) -> PictureSource:
        try:
            return self._picture_and_label(self.dataset[place])[0]
        except OSError as error:
            raise InputError(cannot_read(error)) from error

    def file(self, place: int) -> str | None:
        samples = getattr(getattr(self.dataset, "reader", self.dataset), "samples", None)
        sample = samples[place] if isinstance(samples, list) and len(samples) == len(self.dataset) else None
        file = sample[0] if isinstance(sample, tuple | list) and sample else sample
        return os.fspath(file) if isinstance(file, str | os.PathLike) else None

    def probe_transform(self, places: list[int]) -> Transform:
        """Reads a few items twice to see what the transform does, and refuses a transform that is random."""
        is_model_input = False
        with _modules_called() as steps:
            for place in places[:PROBED_ITEMS]:
                with suppress(OSError):  # Scoring will report the file that cannot be read.
                    items = self.dataset[place], self.dataset[place]
                    first, second = (_pixels(self._picture_and_label(item)[0]) for item in items)
                    if first is None or second is None:
                        continue
                    if not np.array_equal(first, second, equal_nan=True):
                        raise RandomTransform
                    # Transformers' image processors are not torch modules, but their result has a known key.
                    is_model_input |= _is_dict(items[0]) and "pixel_values" in items[0] and first.min() < -OVERSHOOT
        steps |= _listed_steps(getattr(self.dataset, "transform", None))
        resizes = any(name.startswith("Resize") or name.endswith("Crop") for name in steps)
        return Transform(resizes, bool(is_model_input or steps & {"Normalize", "ImageClassification"}))

    def with_plain_pixels(self, places: list[int]) -> "Items | None":
        """Returns the items with pixels that are neither random nor normalised, or None if that cannot be done."""
        for items in (self, self._without_transform()):
            with suppress(RandomTransform):
                if not items.probe_transform(places).normalises:
                    return items
        return None

    def _without_transform(self) -> "Items":
        if self.wrapped is not None:
            return Items(self.wrapped, self.options)
        dataset = copy.copy(self.dataset)
        for name in {"transform", "transforms"} & getattr(dataset, "__dict__", {}).keys():
            setattr(dataset, name, _unchanged)
        return Items(dataset, self.options)

    def _as_label(self, label: Any) -> Label:
        if label is None or isinstance(label, Truth):
            return label
        return _as_values(label, self.options.outputs) if self.options.outputs else _as_class(label)

    def _picture_and_label(self, item: Any) -> tuple[Any, Any]:
        if _is_dict(item):
            keys = (self._picture_keys, self._label_keys)
            item = [next((item[key] for key in some if key in item), None) for some in keys]
        if not isinstance(item, tuple | list) or len(item) < 2 or item[0] is None:
            raise InputError(ITEM_FORMS)
        return _as_source(item[0]), item[1]


def cannot_read(error: OSError) -> str:
    return f"The data set cannot read it ({error})."


def _is_dict(item: Any) -> bool:
    return hasattr(item, "keys")


def _unchanged(*given: Any, **named: Any) -> Any:
    """Stands in for a transform. Albumentations' take and return named values, and torchvision's may take a pair."""
    return named or (given[0] if len(given) == 1 else given)


def _as_values(label: Any, outputs: tuple[str, ...]) -> Truth | None:
    try:
        values = torch.as_tensor(label, dtype=torch.float64).flatten().tolist()
    except (TypeError, ValueError, RuntimeError):
        values = []
    if len(values) != len(outputs):
        raise InputError(f"Each picture needs a number for {quoted(outputs)}, and one has {label!r:.60}.")
    return Truth(NO_CLASS, tuple(values)) if all(map(math.isfinite, values)) else None


def _as_class(label: Any) -> Label:
    if isinstance(label, str):
        return label
    if (number := as_whole_number(label)) is None:
        if isinstance(label, Real) or getattr(label, "shape", None) in ((), (1,)):
            raise measured_values_refusal("The data set")
        raise InputError(f"A picture’s class must be one name or one whole number, not {label!r:.60}.")
    return None if number == _NO_LABEL else number


def _as_source(picture: Any) -> Any:
    """Converts the forms in which Hugging Face's data sets and image processors give a picture."""
    picture = stored_picture(picture)
    if isinstance(picture, list):
        picture = torch.from_numpy(np.asarray(picture))
    return picture[0] if isinstance(picture, Array) and picture.ndim == 4 and len(picture) == 1 else picture


def _pixels(picture: Any) -> np.ndarray | None:
    if isinstance(picture, Tensor):  # It may be on a GPU, need gradients, or have a type that NumPy lacks.
        return picture.detach().cpu().float().numpy()
    return np.asarray(picture) if isinstance(picture, np.ndarray | Image.Image) else None


@contextmanager
def _modules_called() -> Iterator[set[str]]:
    """Collects the class names of the torch modules that this thread calls.

    torchvision's transforms are modules, so this finds a `Normalize` inside any wrapper or function.
    """
    names, thread = set[str](), threading.get_ident()

    def record(module: nn.Module, inputs: Any) -> None:
        if threading.get_ident() == thread:
            names.update(kind.__name__ for kind in type(module).__mro__)

    with nn.modules.module.register_module_forward_pre_hook(record):
        yield names


def _listed_steps(transform: Any) -> set[str]:
    """Returns the class names in a `Compose`. Albumentations needs this, since its transforms are not modules."""
    return {type(transform).__name__}.union(*map(_listed_steps, getattr(transform, "transforms", ())))
