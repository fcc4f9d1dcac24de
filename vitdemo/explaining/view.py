"""Which map of an explanation is on show. The page, the figures and the command line all describe it this way."""

from collections.abc import Collection, Iterator, Sized
from dataclasses import dataclass, fields
from typing import Any, get_args

import torch
from torch import Tensor

from vitdemo.errors import InputError, check_choice, check_range
from vitdemo.explaining.explanation import Explanation, Prediction
from vitdemo.maps.deletion import DeletionCurves
from vitdemo.maps.features import similarities
from vitdemo.maps.fine import FineStep
from vitdemo.maps.registry import CLASS_MAPS, KINDS, Look, class_map_method
from vitdemo.maps.rollout import Fusion, patch_rollouts, raw_attention, transitions
from vitdemo.model.loaded import Model

KINDS_THAT_TAKE = {
    "target": CLASS_MAPS,
    "against": CLASS_MAPS,
    "head": ("attention",),
    "fusion": ("classic",),
    "discard": ("classic",),
    "layer": ("rollout", "classic", "attention", "features"),
    "patch": ("rollout", "classic", "attention", "features"),
}


def _usual_kind(model: Model) -> str:
    if not model.is_vit:
        return "class"
    return "rollout" if model.labels or model.text else "features"


def _kind_implied_by(options: Collection[str]) -> str | None:
    """The first kind of map that takes the most telling of these options, if any of them belongs to some kinds only."""
    return next((kinds[0] for name, kinds in KINDS_THAT_TAKE.items() if name in options), None)


@dataclass(frozen=True)
class View:
    """Without a kind, the options imply one, or else it is rollout. An option that the kind ignores is refused."""

    kind: str = ""  # "rollout", "classic", "attention", "features", "class", or the name of another class map
    layer: int | None = None  # by default the last
    patch: int | None = None  # whose map; by default the class token's
    head: int | None = None  # of "attention"; by default the mean of all
    fusion: Fusion = "mean"  # of "classic"
    discard: float = 0  # of "classic"
    target: int | str | None = None  # of a class map; by default the most probable
    sinks: bool = False  # whether to mark them
    opacity: float = 0.6  # of the heat
    grid_lines: bool = True
    against: int | str | None = None  # of a class map: why the target, rather than this class?
    fine: bool = False  # of a rollout or class map: at four times the grid's resolution
    look: Look = "heat"  # over a grey photo; or the photo lit where the map is strong; or the photo alone

    def __post_init__(self) -> None:
        given = [field.name for field in fields(self) if getattr(self, field.name) != field.default]
        object.__setattr__(self, "kind", self.kind or _kind_implied_by(given) or "rollout")
        check_choice("kind of map", self.kind, KINDS)
        for name, kinds in KINDS_THAT_TAKE.items():
            if name in given and self.kind not in kinds:
                raise InputError(f"The map “{self.kind}” takes no {name}. Those that do are {', '.join(kinds)}.")
        check_choice("look", self.look, get_args(Look))
        if self.fine and self.kind in ("attention", "features"):
            raise InputError(f"Rollouts and class maps can be fine. The map “{self.kind}” cannot.")
        if not 0 <= self.opacity <= 1:
            raise InputError(f"The opacity must be from 0 to 1; it is {self.opacity}.")

    @staticmethod
    def default(explanation: Explanation) -> "View":
        return explanation.first_view or View(_usual_kind(explanation.model))

    @staticmethod
    def from_options(model: Model, kind: str | None, **options: Any) -> "View":
        """For the command line and the HTTP API, where None means not given, and the default kind suits the model."""
        given = {name: value for name, value in options.items() if value is not None}
        usual = "rollout" if given.get("fine") and model.is_vit else _usual_kind(model)
        return View(kind or _kind_implied_by(given) or usual, **given)

    @property
    def is_class_map(self) -> bool:
        return self.kind in CLASS_MAPS

    @property
    def is_colours(self) -> bool:
        """Whether each patch has a colour of its own, and no place on a scale."""
        return self.kind == "features" and self.patch is None

    @property
    def _rule(self) -> dict[str, Any]:
        """Of a rollout."""
        return {"weighted": False, "fusion": self.fusion, "discard": self.discard} if self.kind == "classic" else {}

    def is_signed(self, explanation: Explanation) -> bool:
        """Whether the map has evidence against, below zero."""
        return self.is_class_map and explanation.model.is_vit and class_map_method(self.kind).shares is not None

    def maps(self, explanation: Explanation) -> Tensor:
        """[layers, rows, cols], with four times the rows and columns if it is fine. A class map has one layer.

        Colours have 3 numbers for each patch.
        """
        if self.is_colours:
            return explanation.colours()
        if self.kind == "features":
            return self.similarities(explanation)[0]
        if self.is_class_map:
            return explanation.class_map(self.target, self.kind, fine=self.fine, against=self.against)[None]
        if self.kind == "attention":
            layers = range(len(explanation.trace.layers))
            return torch.stack([explanation.attention(layer, self.head, self.patch) for layer in layers])
        return explanation.rollout(patch=self.patch, fine=self.fine, **self._rule)

    def similarities(self, explanation: Explanation) -> list[Tensor]:
        """Of its patch: [layers, rows, cols] on the picture, and on its partner."""
        assert self.patch is not None
        check_range("patch", self.patch, explanation.grid[0] * explanation.grid[1])
        of_patch = explanation.all_features[:, self.patch, None]
        return [
            similarities(of_patch, each.all_features)[:, 0].unflatten(1, each.grid)
            for each in explanation.with_partner()
        ]

    def fine_steps(self, explanation: Explanation) -> Iterator[FineStep]:
        """Its maps after each pass, if it is fine."""
        if self.fine and self.is_class_map:
            steps = explanation.fine_class_map_steps(self.target, self.kind, self.against)
            yield from (step._replace(maps=step.maps[None]) for step in steps)
        elif self.fine:
            yield from explanation.fine_rollout_steps(patch=self.patch, **self._rule)

    def patch_maps(self, explanation: Explanation) -> Iterator[Tensor]:
        """The map of every patch, a layer at a time: [patches, rows, cols] each."""
        trace = explanation.trace
        if self.kind == "attention":
            matrices = (raw_attention(trace, layer, self.head) for layer in range(len(trace.layers)))
            return (trace.on_grid(matrix[trace.prefix :]) for matrix in matrices)
        return patch_rollouts(trace, transitions(trace, **self._rule))

    def shown_layer(self, maps: Sized) -> int:
        if self.layer is None:
            return len(maps) - 1
        check_range("layer", self.layer, len(maps))
        return self.layer

    def record(self, explanation: Explanation) -> dict[str, Any]:
        """The map on show as numbers: what `vitdemo explain --json` and the HTTP API give as "map"."""
        maps = self.maps(explanation)
        record: dict[str, Any] = {"kind": self.kind, "values": maps[self.shown_layer(maps)].tolist()}
        classes = zip(("class", "against"), self.classes(explanation), strict=True)
        return record | {key: prediction._asdict() for key, prediction in classes if prediction}

    def deletion_steps(self, explanation: Explanation) -> Iterator[DeletionCurves]:
        """The deletion curves of the map on show, as they grow."""
        if self.kind == "features":
            raise InputError("Features say nothing of a class, so there is no map to test.")
        maps = self.maps(explanation)
        return explanation.deletion_steps(maps[self.shown_layer(maps)], self.tested_class(explanation).index)

    def classes(self, explanation: Explanation) -> tuple[Prediction | None, Prediction | None]:
        """The class that the map is for, and the one that it is against, as far as it has them."""
        if not self.is_class_map:
            return None, None
        return explanation.prediction(self.target), None if self.against is None else explanation.prediction(
            self.against
        )

    def tested_class(self, explanation: Explanation) -> Prediction:
        """The class of a class map. Any other map is judged by the model's own answer."""
        return explanation.prediction(self.target)
