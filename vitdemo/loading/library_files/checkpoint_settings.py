"""Reads what a training script recorded beside its weights: the architecture, the preprocessing and the classes."""

import argparse
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from vitdemo.errors import InputError
from vitdemo.loading.converting.class_names import recorded_names
from vitdemo.loading.converting.unsupported import BUILD_IT_YOURSELF
from vitdemo.model.as_is import LARGEST_SIDE, SMALLEST_SIDE
from vitdemo.model.blueprint import TIMM_OPTIONS
from vitdemo.pictures.framing import Preprocessing, Size
from vitdemo.text import quoted

_SETTINGS_KEYS = ("config", "hparams", "hyper_parameters", "args")  # Later keys override earlier ones.
# Options with these endings matter only in training, so they are ignored.
_ONLY_FOR_TRAINING = ("drop_rate", "drop_path_rate", "weight_init", "fix_init")


@dataclass(frozen=True)
class CheckpointSettings:
    """The settings in a checkpoint, under the keys of timm's train.py, torchvision's script and Lightning."""

    settings: dict[str, Any]

    @classmethod
    def of(cls, saved: Any) -> "CheckpointSettings":
        settings = dict(saved) if isinstance(saved, Mapping) else {}
        for key in _SETTINGS_KEYS:
            inner = settings.get(key)
            inner = vars(inner) if isinstance(inner, argparse.Namespace) else inner
            settings.update(inner if isinstance(inner, Mapping) else {})
        return cls(settings)

    @property
    def architectures(self) -> list[str]:
        """Returns the names that could be its architecture's. timm's may end in the tag of the initial weights."""
        return [name for key in ("model", "arch", "model_name") if isinstance(name := self.settings.get(key), str)]

    @property
    def class_names(self) -> list[tuple[str, ...]]:
        return list(recorded_names(self.settings.get))

    @property
    def input_size(self) -> Size | None:
        """Returns the height and width that it was trained on, if they are recorded."""
        get: Any = self.settings.get
        given = get("img_size") or get("val_crop_size") or get("input_size")
        sides = list(given[-2:]) if isinstance(given, list | tuple) else [given, given]
        usable = [side for side in sides if isinstance(side, int) and SMALLEST_SIDE <= side <= LARGEST_SIDE]
        return (usable[0], usable[1]) if len(usable) == 2 else None

    @property
    def was_trained_with_sigmoid(self) -> bool:
        return self.settings.get("bce_loss") is True

    def timm_options(self) -> dict[str, Any]:
        """Returns the options that the script gave to `timm.create_model`."""
        given = self.settings.get("model_kwargs")
        options = dict(given) if isinstance(given, Mapping) else {}
        options = {key: value for key, value in options.items() if not str(key).endswith(_ONLY_FOR_TRAINING)}
        if unknown := [str(key) for key in options if key not in TIMM_OPTIONS]:
            raise InputError(
                f"This model was made with the options {quoted(unknown)}, which vitdemo does not take from a file. "
                + BUILD_IT_YOURSELF
            )
        return options | ({"global_pool": self.settings["gp"]} if self.settings.get("gp") else {})

    def has_normalisation(self, architecture: str) -> bool:
        """Says whether the mean and the std are known. timm's script records None for the architecture's own."""
        if not {"mean", "std"} <= self.settings.keys():
            return False
        return architecture in self.architectures or all(self.settings[key] is not None for key in ("mean", "std"))

    def preprocessing(self, usual: Preprocessing, image_size: int) -> Preprocessing:
        """Returns the architecture's `usual` preprocessing, overridden by whatever the checkpoint records."""
        get: Any = self.settings.get
        mean, std = (getattr(usual, key) if get(key) is None else get(key) for key in ("mean", "std"))
        fraction = image_size / get("val_resize_size", 0) if get("val_resize_size") else get("crop_pct")
        recorded = Preprocessing(mean, std, fraction or None, get("crop_mode") or None, get("interpolation") or None)
        return recorded.over(usual)
