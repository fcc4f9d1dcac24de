"""`Explanation`: the public result of `explain`, with the questions that docs/api.md lists."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from vitdemo.errors import check_range, check_type
from vitdemo.explaining.anatomy import Anatomy
from vitdemo.explaining.map_kind import PanelOptions
from vitdemo.explaining.picture_group import PictureGroup
from vitdemo.explaining.picture_pass import PicturePass, TargetChoice
from vitdemo.maps.deletion import DeletionCurves
from vitdemo.maps.features import similarities
from vitdemo.maps.rollout import Fusion, raw_attention
from vitdemo.model.loaded import Model
from vitdemo.model.tasks import AnyPrediction
from vitdemo.pictures.edits import Edits
from vitdemo.pictures.framing import Grid

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike

    from vitdemo.explaining.view import View

    ViewOrArray = View | Tensor | ArrayLike


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """What a model made of one picture. Layers, heads and patches count from 0. Maps are fp32 tensors on the CPU.

    Some maps need a further pass, which is refused if the model's weights or hooks have changed since the first.
    """

    _group: PictureGroup
    _opening_view: "View | None" = None  # It is drawn in this view when no other is given.

    def __repr__(self) -> str:
        choices = f"grid={self.grid}, patch_size={self.patch_size}, edits={self._pass.edits}"
        return f"Explanation(model={self.model!r}, {choices})"

    @property
    def _pass(self) -> PicturePass:
        return self._group.passes[0]

    @property
    def model(self) -> Model:
        """The model that ran, with its adapter and its typed classes."""
        return self._pass.model

    @property
    def patch_size(self) -> int:
        return self._pass.patch_size

    @property
    def adapted(self) -> bool:
        """Whether an adapter is in use."""
        return self.model.is_adapted

    @property
    def grid(self) -> Grid:
        """The number of rows and columns of patches."""
        return self._pass.grid

    @property
    def image(self) -> Image.Image:
        """The part of the picture that the grid covers, after the edits."""
        return self._pass.image

    @property
    def pixels(self) -> Tensor:
        """The model's normalised input, [3, height, width]."""
        return self._pass.pixels

    @property
    def outputs(self) -> Tensor:
        """A classifier's logits, or a regressor's values: [classes]."""
        return self._pass.logits

    @property
    def logits(self) -> Tensor:
        """The model's score for each class, [classes]."""
        return self._pass.logits

    @property
    def probabilities(self) -> Tensor:
        """The probability of each class, [classes]. A regressor refuses."""
        return self.model.probabilities(self.logits)

    @property
    def embedding(self) -> Tensor:
        """The vector that the classifier reads, [D]. For a model with no classes, it is the model's output."""
        return self._pass.embedding.clone()

    @property
    def untouched_probabilities(self) -> Tensor:
        """The probability of each class without the edits, [classes]."""
        return self.model.probabilities(self._pass.untouched_logits)

    @property
    def fit(self) -> Tensor:
        """How well each phrase fits by itself, [classes]. This is SigLIP's own probability, or CLIP's cosine."""
        return self.model.text_tower.fit(self.logits)

    @property
    def anatomy(self) -> Anatomy:
        """The embeddings, queries, keys and other activations, from a second pass that keeps them all."""
        return self._pass.anatomy

    def top(self, count: int = 5) -> list[AnyPrediction]:
        """Returns the most probable classes in descending order, or a regressor's values in the model's order."""
        return [self.prediction(index) for index in self.model.task.ranking(self._pass.answers)[:count]]

    def prediction(self, target: int | str | None = None) -> AnyPrediction:
        """Returns the class or the output with this index or name, or by default the first of `top`."""
        index = self._pass.class_index(target)
        return self.model.task.prediction(index, self.model.labels[index], float(self._pass.answers[index]))

    def rollout(
        self,
        weighted: bool = True,
        *,
        patch: int | None = None,
        fusion: Fusion = "mean",
        discard: float = 0,
        fine: bool = False,
    ) -> Tensor:
        """Returns how much of each patch has reached the class token, or `patch`, by each layer: [layers, rows, cols].

        With `fine`, further passes give [layers, 4 * rows, 4 * cols].
        """
        if not fine:
            return self._pass.rollout(weighted, patch, fusion, discard)
        *_, last = self._pass.fine_rollout_steps(weighted, patch, fusion, discard)
        return last.maps

    def attention(self, layer: int, head: int | None = None, patch: int | None = None) -> Tensor:
        """Returns the attention weights of the class token, or of `patch`: [rows, cols].

        Without a `head`, they are averaged over the heads that are on.
        """
        trace = self._pass.trace
        return trace.on_grid(trace.query_weights(patch) @ raw_attention(trace, layer, head)).cpu()

    def class_map(
        self,
        target: "int | str | Explanation | None" = None,
        method: str = "vitdemo",
        *,
        fine: bool = False,
        against: "int | str | Explanation | None" = None,
    ) -> Tensor:
        """Returns the evidence for a class, by default the most probable: [rows, cols].

        For another explanation, it is the evidence that the two pictures are alike: that their embeddings point
        the same way. That needs no classes.
        With `against`, it is the evidence for the one target rather than the other.
        With `fine`, further passes give [4 * rows, 4 * cols].
        """
        first, second = _target_choice(target), _target_choice(against)
        if not fine:
            return self._pass.class_map(first, method, second)
        *_, last = self._pass.fine_class_map_steps(first, method, second)
        return last.maps

    def head_effects(self, target: int | str | None = None, exact: bool = False) -> Tensor:
        """Returns what a class's log-odds, or a regressor's value, lose without each attention head: [layers, heads].

        By default this is an estimate from one pass. With `exact`, each head is switched off in turn.
        For a head that is already off, it is what the class would gain with the head on again.
        """
        ablation = self._pass.ablation(target)
        return torch.stack([*map(ablation.of_heads, ablation.layers)]) if exact else ablation.estimate()

    def neuron(self, layer: int, index: int) -> Tensor:
        """Returns the activation of one neuron of a layer's MLP on each patch: [rows, cols]."""
        hidden = self.anatomy.mlp_steps(layer).hidden
        check_range("neuron", index, hidden.shape[1])
        return self.anatomy.trace.on_grid(hidden[:, index]).clone()

    def features(self, layer: int | None = None) -> Tensor:
        """Returns the features after a layer or stage, by default the last: [rows, cols, D].

        A ViT's are its patch tokens, passed through its final norm. Any other network's are resized to the grid.
        """
        if layer is not None:
            check_range("layer", layer, self.model.family.layout.depth)
        return self._pass.all_features[-1 if layer is None else layer].unflatten(0, self.grid).clone()

    def similarity(self, patch: int, other: "Explanation | None" = None, layer: int | None = None) -> Tensor:
        """Returns the cosine between one patch's features and each patch of this picture, or of `other`."""
        check_range("patch", patch, self.grid[0] * self.grid[1])
        theirs = (self if other is None else self._comparable(other)).features(layer)
        return similarities(self.features(layer).flatten(0, 1)[patch], theirs)

    def colours(self) -> Tensor:
        """Returns the features as colours from 0 to 1, [layers, rows, cols, 3]. Similar tokens get similar colours."""
        return self._group.colours[0].clone()

    def paired_with(self, other: "Explanation | None") -> "Explanation":
        """Returns the same explanation, whose Features view shows a second picture in the same colours."""
        passes = (self._pass,) if other is None else (self._pass, self._comparable(other)._pass)
        return replace(self, _group=PictureGroup(passes))

    def _comparable(self, other: "Explanation") -> "Explanation":
        """Returns `other`, or raises an `InputError` if its features come from another model."""
        check_type(other, Explanation, "Give the other picture as an explanation from vitdemo.explain.")
        self._pass.comparable(other._pass)
        return other

    def with_classes(self, classes: Iterable[str] | str, template: str | None = None) -> "Explanation":
        """Returns the same pass with these phrases as its classes. Only the model's text tower runs."""
        return explanation_of(self._pass.with_classes(classes, template))

    def sinks(self) -> Tensor:
        """Returns a mask, [rows, cols], of the attention sinks: patches that the model uses as scratch space."""
        return self._pass.sinks()

    def deletion_curves(self, heat: Tensor, target: int | str | None = None) -> DeletionCurves:
        """Tests a [rows, cols] map by erasing the patches in its order. A fine map is averaged over each patch."""
        *_, curves = self._pass.deletion_steps(heat, target)
        return curves

    def edited(self, edits: Edits) -> "Explanation":
        """Explains the untouched picture again, with these edits."""
        self.model.check_intervention(edits.intervention)
        return explanation_of(self._pass.edited(edits))

    def save(self, path: str | os.PathLike[str], view: "View | None" = None) -> None:
        """Writes a .png, .svg, .pdf, .gif or .html file."""
        from vitdemo.figures.export import save

        save(self, path, view)

    def overlay(
        self, view: "ViewOrArray | None" = None, *, colour_bar: bool = False, **options: Unpack[PanelOptions]
    ) -> Image.Image:
        """Returns a view's map, or any [rows, cols] tensor or array, drawn over the picture.

        An array with negative values gets the signed colours, and the photo stays bare where a value is not finite.
        """
        from vitdemo.figures.export import overlay

        return overlay(self, view, colour_bar, **options)

    def plot(
        self,
        ax: "Axes | None" = None,
        view: "ViewOrArray | None" = None,
        *,
        colour_bar: bool = False,
        **options: Unpack[PanelOptions],
    ) -> "Axes":
        """Draws the overlay on matplotlib axes, by default the current ones, and returns them."""
        from vitdemo.figures.export import plot

        return plot(self, ax, view, colour_bar, **options)

    def to_dict(self) -> dict[str, Any]:
        """Returns the object that the command line prints and the HTTP API returns."""
        rollout = self.rollout().double().round(decimals=8).tolist() if self.model.capabilities.attention else None
        return summary_of(self) | {"rollout": rollout}

    def _repr_html_(self) -> str:
        from vitdemo.figures.export import notebook_html

        return notebook_html(self)

    def _repr_png_(self) -> bytes:
        from vitdemo.figures.export import render

        return render(self, "png", dpi=90)


def _target_choice(target: int | str | Explanation | None) -> TargetChoice:
    return target._pass if isinstance(target, Explanation) else target


# The rest of the package uses these functions to reach what an explanation does not show to its users.


def explanation_of(picture_pass: PicturePass, opening_view: "View | None" = None) -> Explanation:
    return Explanation(PictureGroup((picture_pass,)), opening_view)


def pass_of(explanation: Explanation) -> PicturePass:
    return explanation._pass


def group_of(explanation: Explanation) -> PictureGroup:
    return explanation._group


def opening_view_of(explanation: Explanation) -> "View | None":
    return explanation._opening_view


def bytes_held(explanation: Explanation) -> int:
    return explanation._pass.bytes_held()


def summary_of(explanation: Explanation) -> dict[str, Any]:
    """Returns the set-up and the top five classes as JSON values.

    A regressor's values are all listed. So are typed classes, each with its fit.
    """
    model, edits = explanation.model, explanation._pass.edits
    if model.capabilities.typed_classes:
        fits = explanation.fit.tolist()
        predictions = [each._asdict() | {"fit": fits[each.index]} for each in explanation.top(len(fits))]
    else:
        predictions = [each._asdict() for each in explanation.top(len(model.labels) if model.task.gives_values else 5)]
    summary: dict[str, Any] = {
        "model": model.name,
        "patch_size": explanation.patch_size,
        "grid": list(explanation.grid),
        "predictions": predictions,
    }
    if edits.has_switches:
        summary["switched_off"] = {name: np.array(parts).tolist() for name, parts in edits.switches.items()}
    return summary | ({"assumptions": list(model.assumptions)} if model.assumptions else {})


def effects_record(explanation: Explanation, target: int | str | None, effects: Tensor, exact: bool) -> dict[str, Any]:
    """Returns the effects of all heads as JSON values, with the class that they are about."""
    return {"class": explanation.prediction(target)._asdict(), "exact": exact, "values": effects.tolist()}
