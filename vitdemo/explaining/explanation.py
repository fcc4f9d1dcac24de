"""An explanation: one picture through one model, and everything that can be asked of that pass."""

import copy
import os
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import InitVar, dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from PIL import Image
from torch import Tensor

from vitdemo.errors import InputError, check_range, check_type
from vitdemo.explaining.anatomy import Anatomy
from vitdemo.explaining.long_lists import ListStore, keep_large, large
from vitdemo.lazy import lazy
from vitdemo.maps.class_pass import ClassPass
from vitdemo.maps.deletion import DeletionCurves, deletion_steps
from vitdemo.maps.features import similarities, token_colours
from vitdemo.maps.fine import FineStep, fine_class_steps, fine_steps
from vitdemo.maps.registry import class_map_method
from vitdemo.maps.rollout import Fusion, raw_attention, rollout, transitions
from vitdemo.maps.sinks import sinks
from vitdemo.model.loaded import Model
from vitdemo.model.model_state import ModelState
from vitdemo.model.trace import Trace
from vitdemo.pictures.edits import EditGrid, Edits
from vitdemo.pictures.framing import Grid, to_picture, to_tensor

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from vitdemo.explaining.view import View


FINE_MAPS_KEPT = 4  # so that an export or a test of the map on show need not make it again
_DEFAULT_ROLLOUT: tuple[bool, None, Fusion, float] = (True, None, "mean", 0)  # weighted, patch, fusion and discard


class Prediction(NamedTuple):
    index: int  # type: ignore[assignment]  # hides tuple.index
    label: str
    probability: float


@dataclass(eq=False)
class Explanation:
    """Layers, heads and patches count from 0. Maps come back in fp32 on the CPU.

    Some maps need a further pass, which is refused if the model's weights or hooks have changed since the first.
    """

    model: Model  # with its adapter, if one is in use
    picture: Image.Image | Callable[[], Image.Image] = field(repr=False)  # before the edits, or a way to read it
    untouched_pixels: Tensor = field(repr=False)
    grid: Grid
    patch_size: int
    edits: Edits
    traced: InitVar[Trace | None] = None  # its part of a pass that it shared with other pictures
    counted_on: EditGrid | None = field(default=None, repr=False)  # see `edit_grid`
    list_store: ListStore | None = field(default=None, repr=False)  # of the long list that it is part of
    logits: Tensor = field(init=False, repr=False)  # [classes]
    probabilities: Tensor = field(init=False, repr=False)
    untouched: "Explanation | None" = field(default=None, init=False, repr=False)  # the one that it is an edit of
    partner: "Explanation | None" = field(default=None, init=False, repr=False)  # see `paired_with`
    colours_before: Tensor | None = field(default=None, init=False, repr=False)
    first_view: "View | None" = field(default=None, init=False, repr=False)  # what it shows unless told otherwise
    _fine_maps: dict[Hashable, FineStep] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self, traced: Trace | None) -> None:
        self._state = ModelState(self.model)
        if self.model.is_vit:
            logits = keep_large(self, "trace", traced or self._trace_of(self.pixels, self.model)).logits
        else:
            logits = self.model.logits(self.pixels[None], self.grid)
        self.logits = logits[0].cpu()
        self.probabilities = self.model.probabilities(self.logits)

    @property
    def _unchanged_model(self) -> Model:
        """The model, for everything that runs it again or reads its weights."""
        return self._state.unchanged_model()

    @property
    def edit_grid(self) -> EditGrid:
        """The grid that the edits are counted on. It is this explanation's own, or in a comparison the first one's."""
        return self.counted_on or EditGrid(self.grid, self.patch_size)

    @large
    def pixels(self) -> Tensor:
        """What the model got, [3, height, width]."""
        return self.edits.apply(self.untouched_pixels, self.edit_grid)

    @large
    def trace(self) -> Trace:
        return self._trace_of(self.pixels, self._unchanged_model)

    @torch.inference_mode()
    def _trace_of(self, pixels: Tensor, model: Model) -> Trace:
        return model.trace(pixels[None], self.grid, self.edits.intervention, keep="attention")

    @large
    def anatomy(self) -> Anatomy:
        """Embeddings, queries, keys and the rest, from a second pass that keeps them all."""
        return Anatomy(self._unchanged_model, self.pixels, self.grid, self.patch_size, self.edits.intervention)

    @large
    def untouched_image(self) -> Image.Image:
        return self.picture if isinstance(self.picture, Image.Image) else self.picture()

    @large
    def image(self) -> Image.Image:
        """The picture that the grid covers."""
        return self.edited_image(self.edits)

    @lazy
    def holes(self) -> Tensor:
        """True where the picture is erased, on the grid that the edits are counted on."""
        return self.edits.holes(self.edit_grid.grid)

    @lazy
    def untouched_logits(self) -> Tensor:
        if self.untouched:
            return self.untouched.logits
        if self.edits == Edits():
            return self.logits
        return self._unchanged_model.logits(self.untouched_pixels[None], self.grid)[0].cpu()

    @property
    def untouched_probabilities(self) -> Tensor:
        """What the model says without the edits."""
        return self.model.probabilities(self.untouched_logits)

    @property
    def fit(self) -> Tensor:
        """[classes]: how well each phrase fits by itself. It is SigLIP's own probability, or CLIP's cosine."""
        if not self.model.text:
            raise InputError(f"{self.model.title} reads no text. It has probabilities, and no fit.")
        return self.model.text.fit(self.logits)

    @property
    def adapted(self) -> bool:
        """Whether an adapter is in use."""
        return self.patch_size > self.model.patch_size and self.model.base_model is not None

    def edited_image(self, edits: Edits) -> Image.Image:
        if not edits.changes_pixels:
            return self.untouched_image
        ((rows, cols), patch_size), (width, height) = self.edit_grid, self.untouched_image.size
        across, down = (max(patch_size, cell) for cell in (width // cols, height // rows))
        pixels = to_tensor(self.untouched_image.resize((cols * across, rows * down), Image.Resampling.BILINEAR))
        blank = torch.tensor(self.model.preprocessing.blank, dtype=torch.uint8).view(3, 1, 1)
        return to_picture(edits.apply(pixels, self.edit_grid, blank))

    def top(self, count: int = 5) -> list[Prediction]:
        return [self.prediction(index) for index in self.probabilities.argsort(descending=True)[:count].tolist()]

    def prediction(self, target: int | str | None = None) -> Prediction:
        """One class, by index or name; by default the most probable."""
        if target is None:
            target = int(self.probabilities.argmax()) if self.model.labels else 0
        index = self.model.class_index(target)
        return Prediction(index, self.model.labels[index], float(self.probabilities[index]))

    def rollout(
        self,
        weighted: bool = True,
        *,
        patch: int | None = None,
        fusion: Fusion = "mean",
        discard: float = 0,
        fine: bool = False,
    ) -> Tensor:
        """[layers, rows, cols]: how much of each patch has reached the class token, or `patch`.

        `fine` gives [layers, 4 * rows, 4 * cols], from more passes.
        """
        if fine:
            return _last(self.fine_rollout_steps(weighted, patch, fusion, discard))
        if (weighted, patch, fusion, discard) == _DEFAULT_ROLLOUT:
            return self._default_rollout.clone()
        return _rollout_of(self.trace, weighted, patch, fusion, discard).cpu()

    @lazy
    def _default_rollout(self) -> Tensor:
        """It is small, and outlasts the trace in a long list."""
        return _rollout_of(self.trace, *_DEFAULT_ROLLOUT).cpu()

    def fine_rollout_steps(
        self, weighted: bool = True, patch: int | None = None, fusion: Fusion = "mean", discard: float = 0
    ) -> Iterator[FineStep]:
        """The fine rollout after each of its passes."""
        options = (weighted, patch, fusion, discard)

        @torch.inference_mode()
        def of_pixels(pixels: Tensor) -> Tensor:
            return _rollout_of(self._trace_of(pixels, self._unchanged_model), *options)

        def steps() -> Iterator[FineStep]:  # nothing of it runs for a map that is remembered
            yield from fine_steps(_rollout_of(self.trace, *options), of_pixels, self.pixels)

        return self._remembered(options, steps())

    def attention(self, layer: int, head: int | None = None, patch: int | None = None) -> Tensor:
        """[rows, cols]: where the class token, or `patch`, looks in one head; by default the heads' mean."""
        return self.trace.on_grid(self.trace.query_weights(patch) @ raw_attention(self.trace, layer, head)).cpu()

    def class_map(
        self,
        target: int | str | None = None,
        method: str = "vitdemo",
        *,
        fine: bool = False,
        against: int | str | None = None,
    ) -> Tensor:
        """[rows, cols]: the evidence for a class, by default the most probable. A CNN gives Grad-CAM.

        With `against`, it is the evidence for the one class rather than the other.
        `fine` gives [4 * rows, 4 * cols], from more passes.
        """
        if fine:
            return _last(self.fine_class_map_steps(target, method, against))
        return self._class_pass(target, against).map_by(class_map_method(method).compute).cpu()

    def fine_class_map_steps(
        self, target: int | str | None = None, method: str = "vitdemo", against: int | str | None = None
    ) -> Iterator[FineStep]:
        """The fine class map after each of its passes."""
        class_pass, chosen = self._class_pass(target, against), class_map_method(method)
        return self._remembered((chosen, class_pass.index, class_pass.against), fine_class_steps(class_pass, chosen))

    def _class_pass(self, target: int | str | None, against: int | str | None) -> ClassPass:
        index, other = self.prediction(target).index, None if against is None else self.model.class_index(against)
        if index == other:
            raise InputError(f"“{self.model.labels[index]}” cannot be set against itself: choose another class.")
        return ClassPass(self._unchanged_model, self.pixels, self.grid, index, self.edits.intervention, other)

    def _remembered(self, key: Hashable, steps: Iterator[FineStep]) -> Iterator[FineStep]:
        """The steps, on the CPU. Of a map that was made before, only the last."""
        known = self._fine_maps.get(key)
        for step in [known] if known else steps:
            if step.passes == step.all_passes:
                self._fine_maps = dict([*self._fine_maps.items(), (key, step)][-FINE_MAPS_KEPT:])
            yield step._replace(maps=step.maps.to("cpu", copy=True))

    @large
    @torch.inference_mode()
    def all_features(self) -> Tensor:
        """[layers, patches, D], through the model's last norm."""
        return self._unchanged_model.vit.norm(torch.cat(self._states[1:]))[:, self.trace.prefix :].float().cpu()

    @large
    @torch.inference_mode()
    def _states(self) -> list[Tensor]:
        """A pass that only classifies leaves the last layer's patches out."""
        if self.trace.states[-1].shape == self.trace.states[0].shape:
            return self.trace.states
        return self._unchanged_model.trace(self.pixels[None], self.grid, self.edits.intervention, keep="tokens").states

    def features(self, layer: int | None = None) -> Tensor:
        """[rows, cols, D]: the patches' tokens after a layer, by default the last, through the model's last norm."""
        if layer is not None:
            check_range("layer", layer, len(self.trace.layers))
        with torch.no_grad():
            tokens = self._unchanged_model.vit.norm(self._states[-1 if layer is None else layer + 1][0].clone())
        return tokens[self.trace.prefix :].float().unflatten(0, self.grid).cpu()

    def similarity(self, patch: int, other: "Explanation | None" = None, layer: int | None = None) -> Tensor:
        """[rows, cols]: the cosine between one patch's features and each of this picture's, or of another's."""
        check_range("patch", patch, self.grid[0] * self.grid[1])
        theirs = (self if other is None else self._comparable(other)).features(layer)
        return similarities(self.features(layer).flatten(0, 1)[patch], theirs)

    def colours(self) -> Tensor:
        """[layers, rows, cols, 3] from 0 to 1: the features as colours, alike where they are alike."""
        return self.shared_colours[0].clone()

    @lazy
    def shared_colours(self) -> list[Tensor]:
        """Its own, and its partner's."""
        both = self.with_partner()
        tokens = torch.cat([each.all_features for each in both], dim=1)
        colours = token_colours(tokens, torch.cat([each.sinks().flatten() for each in both]), self.colours_before)
        parts = colours.split([each.grid[0] * each.grid[1] for each in both], dim=1)
        return [part.unflatten(1, each.grid) for part, each in zip(parts, both, strict=True)]

    def with_partner(self) -> list["Explanation"]:
        return [self, self.partner] if self.partner else [self]

    def paired_with(self, other: "Explanation | None", colours_before: Tensor | None = None) -> "Explanation":
        """The same, but its Features view has a second picture beside it, in the same colours.

        For a film, `colours_before` are the last layer's in the previous frame, [patches, 3].
        """
        self.all_features  # noqa: B018  (so that the copy shares them)
        pair = copy.copy(self)
        vars(pair).pop("shared_colours", None)
        pair.partner, pair.colours_before = None if other is None else self._comparable(other), colours_before
        return pair

    def _comparable(self, other: "Explanation") -> "Explanation":
        check_type(other, Explanation, "The other picture is given as its explanation.")
        if not torch.equal(other.model.vit.patch_embed.proj.weight, self.model.vit.patch_embed.proj.weight):
            raise InputError("Features can be compared only between explanations by the same model.")
        return other

    def with_classes(self, classes: Iterable[str] | str, template: str | None = None) -> "Explanation":
        """The same pass with these phrases as its classes. Only the model's text side runs."""
        model = self._unchanged_model.with_classes(classes, template)
        with torch.inference_mode():
            trace = replace(self.trace, logits=model.vit.classify(self.trace.states[-1]))
        typed = replace(self, model=model, traced=trace)
        typed.untouched = self.untouched and self.untouched.with_classes(classes, template)
        return typed

    def sinks(self) -> Tensor:
        """[rows, cols], true for the patches that the model has taken over as scratch space."""
        return self.trace.on_grid(sinks(self.trace)).cpu()

    def deletion_steps(self, heat: Tensor, target: int | str | None = None) -> Iterator[DeletionCurves]:
        """The deletion curves of a [rows, cols] map, as they grow. A fine map is averaged over each patch."""
        index = self.prediction(target).index
        return deletion_steps(self._unchanged_model, self.pixels, self.grid, heat, index, self.edits.intervention)

    def deletion_curves(self, heat: Tensor, target: int | str | None = None) -> DeletionCurves:
        *_, curves = self.deletion_steps(heat, target)
        return curves

    def edited(self, edits: Edits, counted_on: EditGrid | None = None) -> "Explanation":
        """The untouched picture explained again with these edits, which by default are counted on its own grid."""
        again = replace(self, model=self._unchanged_model, edits=edits, counted_on=counted_on)
        again.untouched = None if edits == Edits() else self.untouched or (self if self.edits == Edits() else None)
        return again

    def save(self, path: str | os.PathLike[str], view: "View | None" = None) -> None:
        """Write a .png, .svg, .pdf, .gif or .html file."""
        from vitdemo.figures.export import save

        save(self, path, view)

    def overlay(self, view: "View | None" = None) -> Image.Image:
        """The map on its picture, and nothing else."""
        from vitdemo.figures.export import panel

        return panel(self, view)

    def plot(self, ax: "Axes | None" = None, view: "View | None" = None) -> "Axes":
        """The same, on matplotlib's axes: by default on the current ones."""
        from vitdemo.figures.export import plot

        return plot(self, ax, view)

    def to_dict(self) -> dict[str, Any]:
        """What the command line prints and the HTTP API returns."""
        rollout = self.rollout().double().round(decimals=8).tolist() if self.model.is_vit else None
        return self.summary() | {"rollout": rollout}

    def summary(self) -> dict[str, Any]:
        predictions = [prediction._asdict() for prediction in self.top(5)]
        if self.model.text:
            predictions = [each._asdict() | {"fit": float(self.fit[each.index])} for each in self.top(len(self.logits))]
        return {
            "model": self.model.name,
            "patch_size": self.patch_size,
            "grid": list(self.grid),
            "predictions": predictions,
        } | ({"assumptions": list(self.model.assumptions)} if self.model.assumptions else {})

    def _repr_html_(self) -> str:
        from vitdemo.figures.export import notebook_html

        return notebook_html(self)

    def _repr_png_(self) -> bytes:
        from vitdemo.figures.export import render

        return render(self, "png", dpi=90)


def _rollout_of(trace: Trace, weighted: bool, patch: int | None, fusion: Fusion, discard: float) -> Tensor:
    return rollout(trace, transitions(trace, weighted, fusion, discard), trace.query_weights(patch))


def _last(steps: Iterator[FineStep]) -> Tensor:
    *_, step = steps
    return step.maps
