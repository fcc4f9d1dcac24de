"""Finds the class names of another library's model, in its records or by testing it on ImageNet photos."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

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
    if len(model.labels) != len(imagenet_labels()):
        return False
    logits = model.logits(probe_photos(model), model.grid_at(model.patch_size))
    of_true_class = logits[range(len(logits)), list(_IMAGENET_CLASS_OF.values())]
    return bool(((logits >= of_true_class[:, None]).sum(dim=1) <= _NEAR_THE_TOP).all())


def probe_photos(model: Model) -> Tensor:
    """Returns three of the example photos as the model's input, [3, channels, h, w]."""
    photos = (open_picture(EXAMPLES / name) for name in _IMAGENET_CLASS_OF)
    return torch.stack([model.prepare(photo, model.patch_size, "crop")[1] for photo in photos])
