"""Finds the class names of another library's model, in its records or by testing it on ImageNet photos."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import torch

from vitdemo import EXAMPLES
from vitdemo.errors import InputError
from vitdemo.model.labels import imagenet_labels, read_names
from vitdemo.model.loaded import Model
from vitdemo.pictures import open_picture

# Configs, checkpoints and tutorials keep the names under these keys, in order of preference.
_KEYS = ("id2label", "label2id", "label_names", "class_to_idx", "idx_to_class", "class_names", "classes")
_IMAGENET_CLASS_OF = {"dog.jpg": 207, "shuttle.jpg": 812, "balloon.jpg": 417}
_NEAR_THE_TOP = 50  # By chance, one model in 8,000 ranks all three photos this high among 1,000 classes.


def recorded_names(look_up: Callable[[str], Any]) -> Iterator[tuple[str, ...]]:
    """Yields each list of real class names in a record. `look_up` returns the record's value for a key, or None."""
    for key in _KEYS:
        with suppress(InputError):  # Such a key may hold something else, as in `classes = 10`.
            if names := read_names(look_up(key)):
                yield names


@torch.no_grad()
def answers_as_imagenet(model: Model) -> bool:
    """Says whether a model that does not name its classes has ImageNet's.

    Weights do not record what they were trained on, and other data sets have 1,000 classes too. So the model is shown
    three photos, and must rank ImageNet's class for each near the top.
    """

    def recognises(photo: str, index: int) -> bool:
        _, pixels, grid = model.prepare(open_picture(EXAMPLES / photo), model.patch_size, "crop")
        logits = model.logits(pixels[None], grid)[0]
        return int((logits >= logits[index]).sum()) <= _NEAR_THE_TOP

    has_as_many = len(model.labels) == len(imagenet_labels())
    return has_as_many and all(recognises(photo, index) for photo, index in _IMAGENET_CLASS_OF.items())
