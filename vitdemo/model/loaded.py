"""Defines `Model`: a loaded network together with its preprocessing, its class names and its capabilities."""

import copy
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, cast, get_args

import torch
from PIL import Image
from torch import Tensor, nn

from vitdemo.errors import InputError, check_choice, check_range
from vitdemo.intervention import NO_INTERVENTION, Intervention
from vitdemo.model.adapters import Adapters
from vitdemo.model.capabilities import REFUSALS, Capabilities, Capability
from vitdemo.model.class_search import classes_meant_by, find_classes, numbered_name
from vitdemo.model.families import family_of
from vitdemo.model.families.family import Family, NetworkConfig, Output
from vitdemo.model.labels import numbered_labels
from vitdemo.model.positions import PositionFitter
from vitdemo.model.provenance import Provenance
from vitdemo.model.query_scaling import sharpened
from vitdemo.model.tasks import Task
from vitdemo.model.text_tower import TextTower, as_phrases
from vitdemo.model.trace import Keep, Trace
from vitdemo.model.traced_vit import TracedViT
from vitdemo.model.weight_cache import WeightCache
from vitdemo.pictures.framing import Frame, Grid, Preprocessing, to_tensor
from vitdemo.text import quoted

Precision = Literal["auto", "fp32", "bf16"]


@dataclass(eq=False, repr=False)
class Model:
    """A network that is ready to look at pictures. `vitdemo.load` returns one.

    Everything that depends on the kind of network is in `family`. Other code asks `capabilities` what the model can
    give, or calls `require` to refuse with a reason.
    """

    name: str
    title: str
    network: nn.Module  # built by its family: our ViT, or another network that runs as it is
    preprocessing: Preprocessing
    labels: tuple[str, ...]  # the names of its classes, or of a regressor's outputs. It may have none.
    precision: Precision = "fp32"
    task: Task = Task.MULTICLASS
    provenance: Provenance = field(default_factory=Provenance)
    adapters: Adapters = field(default_factory=Adapters)  # small changes to the weights, for other patch sizes
    text: TextTower | None = None  # With a text tower, the classes are whatever phrases are given.
    without_classes: "Model | None" = field(default=None, init=False)  # the model that `with_classes` was called on
    base_model: "Model | None" = field(default=None, init=False)  # the model that `for_patch_size` was called on
    is_adapted: bool = field(default=False, init=False)  # whether `network` includes one of the adapters
    _sharpened: WeightCache[TracedViT] = field(default_factory=lambda: WeightCache(6), init=False)
    parameters: int = field(init=False)

    def __post_init__(self) -> None:
        self.parameters = sum(parameter.numel() for parameter in self.network.parameters())

    def __repr__(self) -> str:
        gives = f"regression of {quoted(self.labels)}" if self.task.gives_values else f"{len(self.labels):,} classes"
        size = f"{self.parameters / 1e6:.1f} M parameters, {gives}"
        return " ".join([f"<Model {self.title}: {size}, {self.precision}.", *self.assumptions]) + ">"

    @property
    def assumptions(self) -> tuple[str, ...]:
        """Returns sentences on what had to be assumed in loading. They are shown wherever the model is."""
        if not self.provenance.is_preprocessing_assumed:
            return self.provenance.remarks
        own = self.preprocessing
        mean, std = (", ".join(f"{value:.3g}" for value in values) for values in (own.mean, own.std))
        guess = f"Its normalisation is assumed to be mean ({mean}) and std ({std})."
        return f"{guess} If it was trained with another, load it with preprocessing=.", *self.provenance.remarks

    @property
    def multi_label(self) -> bool:
        return self.task is Task.MULTI_LABEL

    @property
    def has_class_names(self) -> bool:
        """Says whether the labels are real names. Otherwise they are "class 0", "class 1" and so on, or absent."""
        return self.labels != numbered_labels(len(self.labels))

    @property
    def config(self) -> NetworkConfig:
        return cast(NetworkConfig, self.network.config)

    @property
    def family(self) -> Family[Any]:
        return family_of(self.config)

    @property
    def capabilities(self) -> Capabilities:
        return self.family.capabilities(has_text_tower=self.text is not None)

    def require(self, *needs: Capability) -> None:
        """Raises an `InputError` that says why, unless the model has all of these capabilities."""
        for need in needs:
            if need not in self.capabilities:
                raise InputError(REFUSALS[need].format(title=self.title))

    def require_classes(self) -> None:
        """Raises an `InputError` unless the model has classes now. One with a text tower needs its phrases first."""
        self.require("classes")
        if not self.labels:
            raise InputError(
                f"{self.title} has no classes until you give it phrases, as in classes=[“a dog”, “a cat”]."
            )

    def require_rival_classes(self) -> None:
        """Raises an `InputError` if the model is a regressor, for code that sets one class against another."""
        if self.task.gives_values:
            raise InputError(f"{self.title} is a regressor, so it has no classes to set against each other.")

    @property
    def vit(self) -> TracedViT:
        """Returns the network, for code that reads the parts of a ViT. A model without tokens refuses."""
        self.require("tokens")
        return cast(TracedViT, self.network)

    @property
    def text_tower(self) -> TextTower:
        """Returns the text tower, for code that needs one. A model without one refuses."""
        self.require("typed_classes")
        return cast(TextTower, self.text)

    @property
    def networks(self) -> list[nn.Module]:
        """Returns the network, and that of the text tower if there is one."""
        return [self.network, self.text.network] if self.text else [self.network]

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    @property
    def image_size(self) -> int:
        return self.config.input_size[0]

    @property
    def has_fixed_grid(self) -> bool:
        """Says whether every picture is squeezed to the shape of the network's input, as it was in training."""
        return self.family.has_fixed_grid(self.preprocessing)

    @property
    def patch_size(self) -> int:
        """Returns the patch size that the weights were trained at."""
        return self.config.patch_size

    @property
    def patch_sizes(self) -> tuple[int, ...]:
        return self.config.patch_sizes

    def grid_at(self, patch_size: int) -> Grid:
        """Returns the rows and columns of patches in a picture that has the shape of the network's input."""
        height, width = self.config.input_size
        return height // patch_size, width // patch_size

    @property
    def as_loaded(self) -> "Model":
        """Returns the model that this one was made from, without an adapter or typed classes."""
        model = self.without_classes or self
        return model.base_model or model

    def for_patch_size(self, patch_size: int, adapted: bool = True) -> "Model":
        """Returns the model to run at this patch size. It shares its matrices with this one.

        It has the size's adapter, if there is one and `adapted` is true. For patches smaller than in training, it also
        has sharper attention.
        """
        if self.without_classes:
            return self.without_classes.for_patch_size(patch_size, adapted)._with_head(self.labels, self.vit.head)
        if not self.capabilities.patch_size:
            return self
        base_model = self.base_model or self
        with_adapter = base_model.adapters.apply(base_model.vit, patch_size) if adapted else None
        network = with_adapter or base_model.vit
        if patch_size < base_model.patch_size:
            # The sharpened network shares the parameters, so it is out of date only when one of them is replaced.
            key = (patch_size, *map(id, network.parameters()))
            network = base_model._sharpened.get([], key, partial(sharpened, network, patch_size))
        if network is base_model.network:
            return base_model
        model = copy.copy(base_model)
        model.network, model.base_model, model.is_adapted = network, base_model, with_adapter is not None
        return model

    def for_tensors(self, grid: Grid) -> "Model":
        """Returns the model to run on a normalised tensor that has this grid of patches of the trained size.

        The caller expects the answer of the model's own library, so the positions are resized as they are there.
        Photos get our own rule, which is more accurate: see `fit_positions`.
        """
        resizing = self.provenance.library_resizing
        if not resizing or grid == self.grid_at(self.patch_size):
            return self
        if self.without_classes:
            return self.without_classes.for_tensors(grid)._with_head(self.labels, self.vit.head)
        model, network = copy.copy(self), copy.copy(self.vit)
        network._modules = network._modules | {"fit_positions": PositionFitter(network.config, resizing)}
        model.network, model.base_model = network, self.base_model or self
        return model

    def with_classes(self, classes: Iterable[str] | str, template: str | None = None) -> "Model":
        """Returns a model whose classes are these phrases. It shares all other weights with this one."""
        text_tower, phrases = self.text_tower, as_phrases(classes)
        return (self.without_classes or self)._with_head(phrases, text_tower.head(phrases, template))

    def _with_head(self, labels: tuple[str, ...], head: nn.Linear) -> "Model":
        model, network = copy.copy(self), copy.copy(self.vit)
        network._modules = network._modules | {"head": head}
        network.config = replace(network.config, classes=len(labels))
        model.network, model.labels, model.without_classes = network, labels, self
        return model

    def has_adapter(self, patch_size: int) -> bool:
        return patch_size in self.adapters.by_size and self.for_patch_size(patch_size).is_adapted

    def gigaflops(self, grid: Grid, patch_size: int, intervention: Intervention = NO_INTERVENTION) -> float:
        return self.family.gigaflops(grid, patch_size, intervention)

    def check(self, patch_size: int, frame: Frame) -> None:
        """Refuses a patch size or a frame that this model cannot run."""
        if patch_size not in self.patch_sizes:
            self.require("patch_size")
            sizes = ", ".join(map(str, self.patch_sizes))
            raise InputError(f"{self.title} cannot run at patch size {patch_size!r}: choose from {sizes}.")
        check_choice("frame", frame, get_args(Frame))

    def check_intervention(self, intervention: Intervention) -> None:
        """Refuses a change inside the network, unless it is our own ViT and has the parts that are named."""
        if intervention != NO_INTERVENTION:
            self.require("switches")
            self.vit.gates(intervention)  # This checks each part's index.

    def prepare(self, picture: Image.Image, patch_size: int, frame: Frame) -> tuple[Image.Image, Tensor, Grid]:
        """Returns the part of the picture that the grid covers, its normalised pixels [3, h, w], and the grid.

        For patches smaller than in training, the picture is enlarged until each patch has the trained size. Shrinking
        the patch embedding instead would make it respond to a mesh that is not in the picture.
        """
        self.check(patch_size, frame)
        size, grid, patch_pixels = self.config.input_size, self.grid_at(patch_size), max(patch_size, self.patch_size)
        picture = small = self.preprocessing.in_its_colours(picture)
        if frame == "crop":
            enlarged = grid[0] * patch_pixels, grid[1] * patch_pixels
            cropped = enlarged if patch_size < self.patch_size else size
            small = self.preprocessing.enlarged(cropped[0] / size[0]).model_crop(picture, cropped)
            picture = self.preprocessing.shown_crop(picture, size)
        elif not self.has_fixed_grid:
            grid = self.family.whole_grid(*picture.size, grid[0])
        height, width = self.family.pixel_size(grid, patch_pixels)
        small = self.preprocessing.resize(small, width, height)
        return picture, self.preprocessing.normalise(to_tensor(small).to(self.device)), grid

    def run(
        self, pixels: Tensor, grid: Grid, intervention: Intervention = NO_INTERVENTION, keep: Keep = "nothing"
    ) -> Output:
        """Runs one pass over [B, 3, h, w]. It returns the logits, and the trace if the model has tokens."""
        return self.family.run(self.network, pixels, grid, intervention, keep)

    def trace(
        self, pixels: Tensor, grid: Grid, intervention: Intervention = NO_INTERVENTION, keep: Keep = "nothing"
    ) -> Trace:
        """Runs one pass over [B, 3, h, w] and returns its trace. A model without tokens refuses."""
        self.require("tokens")
        return cast(Trace, self.run(pixels, grid, intervention, keep).trace)

    @torch.no_grad()
    def logits(self, pixels: Tensor, grid: Grid, intervention: Intervention = NO_INTERVENTION) -> Tensor:
        """Returns the class scores, [B, classes], for pixels [B, 3, h, w]."""
        return self.run(pixels, grid, intervention).logits

    def probabilities(self, logits: Tensor) -> Tensor:
        if self.task.gives_values:
            raise InputError(f"{self.title} is a regressor, so it has no probabilities. Its values are in `outputs`.")
        return self.task.answers(logits)

    @property
    def has_one_phrase(self) -> bool:
        """Whether its only class is one typed phrase."""
        return self.text is not None and len(self.labels) == 1

    def confidence(self, logits: Tensor) -> Tensor:
        """Returns the task's answers. A single phrase would always have 100%, so it gets its fit instead."""
        return self.text_tower.fit(logits) if self.has_one_phrase else self.task.answers(logits)

    def save(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Writes a folder that `vitdemo.load` and `--model` can open, with the labels and the preprocessing."""
        from vitdemo.loading.saved_models import save_model

        save_model(self.for_patch_size(self.patch_size), Path(folder).expanduser(), overwrite)

    def class_index(self, which: int | str) -> int:
        """Returns the index of a class, given its index, its name, or a word that only its name contains."""
        self.require_classes()
        if isinstance(which, str) and (indices := classes_meant_by(self.labels, which)):
            if len(indices) > 1:
                choices = quoted(numbered_name(self.labels[index], index) for index in indices)
                raise InputError(f"The name {which!r} fits several classes: {choices}. Give the number of one.")
            return indices[0]
        if isinstance(which, str) and not which.removeprefix("-").isdecimal():
            refusal = f"There is no {self.task.noun} {which!r}: choose from 0 to {len(self.labels) - 1}, or a name."
            if near := [self.labels[index] for index in find_classes(self.labels, which)[:5]]:
                refusal += f" The nearest names are {quoted(near)}."
            raise InputError(refusal)
        check_range(self.task.noun, int(which) if isinstance(which, str) else which, len(self.labels))
        return int(which)
