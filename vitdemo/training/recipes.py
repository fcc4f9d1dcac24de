"""The training recipes, each a model with its hyperparameters, and the budget of a run.

The times and accuracies below are for CIFAR-10 on two cores. docs/figures.md has the measurements.
"""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from vitdemo.errors import InputError, check_choice, check_count, check_range, check_type
from vitdemo.model.as_is import AsIsConfig
from vitdemo.model.cnn import SMALL, CNNConfig
from vitdemo.model.config import ViTConfig
from vitdemo.training.architectures import ARCHITECTURES, Architecture


@dataclass(frozen=True)
class Recipe:
    model: ViTConfig | CNNConfig | AsIsConfig
    learning_rate: float
    batch_size: int
    optimiser: Literal["muon", "adamw", "adam"] = "muon"
    weight_decay: float = 0.0
    scheduled: bool = True  # The learning rate warms up, and then falls to zero as the budget runs out.
    head_start: bool = True  # Training starts from the weights of initialisation.py.
    jitter: float = 1 / 16  # the largest random shift, as a share of the side
    flip: bool = False  # It mirrors pictures at random, which is wrong for digits, text, and left against right.
    small_first: bool = False  # Under a budget in minutes, a ViT begins on smaller pictures, and so takes more steps.
    label_smoothing: float = 0.0  # This share of each label is spread over all classes, in proportion to their sizes.
    clip_gradients: bool = False  # A gradient that is longer than 1 is shortened to that length.
    seed: int = 0
    per_class: int | None = None  # If it is set, only this many pictures of each class are used.

    def __post_init__(self) -> None:
        check_type(self.learning_rate, int | float, "The learning rate must be a number.")
        if not 0 < self.learning_rate <= 1:
            raise InputError("The learning rate must be above 0 and at most 1.")
        check_count("batch size", self.batch_size, least=2)
        check_range("seed", self.seed, 2**31)
        if self.per_class is not None:
            check_count("number of pictures per class", self.per_class, least=1)

    def changed(self, **changes: Any) -> "Recipe":
        """Returns a copy with some settings of the recipe or of its model changed. None leaves a setting as it is."""
        changes = {name: value for name, value in changes.items() if value is not None}
        own = {field.name for field in fields(self)} - {"model"}
        for name in changes:
            check_choice("setting", name, (*MODEL_SETTINGS, *sorted(own)))
        of_model = {name: value for name, value in changes.items() if name not in own}
        of_recipe = {name: value for name, value in changes.items() if name in own}
        return replace(self, model=self.architecture.changed(self.model, of_model), **of_recipe)

    @property
    def architecture(self) -> Architecture:
        return ARCHITECTURES[type(self.model)]


MODEL_SETTINGS = (
    "image_size",
    "patch_size",
    "depth",
    "width",
    "heads",
    "mlp_ratio",
    "position",
    "norm",
    "norm_place",
    "pool",
    "dropout",
    "drop_path",
)

RECIPES = {
    # vitdemo train cifar10 --out RUN: 3 minutes, about 80%
    "vit": Recipe(
        ViTConfig(image_size=32, patch_size=4, width=96, depth=4, heads=2, mlp_ratio=2),
        learning_rate=3e-3,
        batch_size=64,
        weight_decay=0.1,
        small_first=True,
    ),
    # vitdemo train cifar10 --out RUN --recipe hybrid: 3 minutes, about 84%
    "hybrid": Recipe(
        ViTConfig(image_size=32, patch_size=8, width=128, depth=2, heads=2, mlp_ratio=2, stem="conv"),
        learning_rate=8e-3,
        batch_size=256,
        weight_decay=0.1,
    ),
    # vitdemo train cifar10 --out RUN --recipe cnn
    "cnn": Recipe(CNNConfig(SMALL, image_size=32, patch_size=8), learning_rate=8e-3, batch_size=128, weight_decay=0.1),
    # vitdemo train cifar10 --out RUN --recipe tutorial: 3 minutes, about 25%
    "tutorial": Recipe(
        ViTConfig(
            32,
            16,
            width=1024,
            depth=1,
            heads=2,
            mlp_ratio=2,
            position="linear",
            norm_place="post",
            pool="flatten",
            activation="none",
        ),
        learning_rate=1e-3,
        batch_size=16,
        optimiser="adam",
        scheduled=False,
        head_start=False,
        jitter=0,
    ),
}


@dataclass(frozen=True)
class Budget:
    """How long to train: either minutes, which include validation, or epochs."""

    minutes: float | None = None
    epochs: int | None = None

    def __post_init__(self) -> None:
        if (self.minutes is None) == (self.epochs is None):
            raise InputError("Give the budget in minutes or in epochs, not both.")
        check_type(self.minutes or self.epochs or 0, int | float, "The minutes or epochs must be a number.")
        if not 0 < (self.minutes or self.epochs or 0) < math.inf:
            raise InputError("The budget must be above zero.")

    def used(self, epochs: float, seconds: float) -> float:
        """Returns the share of the budget that is spent, from 0 to 1."""
        return min(1, epochs / self.epochs if self.epochs else seconds / 60 / (self.minutes or 1))
