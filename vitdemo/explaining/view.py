"""`View`: the choice of which map to show, and how. The page, the exports and the command line all use it."""

from collections.abc import Collection, Iterator, Sized
from dataclasses import dataclass, fields, replace
from typing import Any, get_args

import torch
from torch import Tensor

from vitdemo.errors import InputError, check_choice, check_range
from vitdemo.explaining.explanation import (
    Explanation,
    explanation_of,
    group_of,
    opening_view_of,
    pass_of,
)
from vitdemo.explaining.kinds import KINDS
from vitdemo.explaining.map_kind import Drawing, KindOption, Look, MapKind
from vitdemo.explaining.registry import can_show, default_kind, kinds_that_take, map_kind, registered_name
from vitdemo.maps.deletion import DeletionCurves
from vitdemo.maps.fine import FineStep
from vitdemo.maps.rollout import Fusion
from vitdemo.model.loaded import Model
from vitdemo.model.tasks import AnyPrediction


@dataclass(frozen=True)
class View:
    """Describes one map of an explanation, and how it is drawn.

    Without a kind, the options imply one, or else it is the rollout. An option that the kind would ignore is refused.
    """

    kind: str = ""  # This is one of `KINDS`: rollout, classic, attention, features, or the name of a class map.
    layer: int | None = None  # None is the last layer.
    patch: int | None = None  # The map is that of this patch. None is the class token.
    head: int | None = None  # The attention map shows this head. None is the mean of all heads.
    fusion: Fusion = "mean"  # The classic rollout combines the heads in this way.
    discard: float = 0  # The classic rollout drops this share of the weakest attention weights.
    target: int | str | None = None  # A class map explains this class. None is the most probable.
    sinks: bool = False  # Attention sinks are marked with rings.
    opacity: float = 0.6  # The heat is drawn with this opacity.
    grid_lines: bool = True
    against: int | str | None = None  # A class map shows why the target is chosen rather than this class.
    fine: bool = False  # A rollout or class map has four times the grid's resolution.
    look: Look = "heat"

    def __post_init__(self) -> None:
        given = [field.name for field in fields(self) if getattr(self, field.name) != field.default]
        object.__setattr__(self, "kind", registered_name(self.kind or next(_kinds_implied_by(given), KINDS[0])))
        if self.fine and not self.takes("fine"):
            raise InputError(f"Only rollouts and class maps can be fine, and “{self.kind}” is neither.")
        for option in get_args(KindOption):
            if option in given and not self.takes(option):
                others = ", ".join(kinds_that_take(option))
                raise InputError(f"The map “{self.kind}” takes no {option}. These maps take one: {others}.")
        check_choice("look", self.look, get_args(Look))
        if not 0 <= self.opacity <= 1:
            raise InputError(f"The opacity must be from 0 to 1, but it is {self.opacity}.")

    @staticmethod
    def default(explanation: Explanation) -> "View":
        """Returns the view that an explanation is drawn in when none is given."""
        return opening_view_of(explanation) or View(default_kind(explanation.model.capabilities))

    @staticmethod
    def from_options(model: Model, kind: str | None, **options: Any) -> "View":
        """Returns the view for the command line or the HTTP API, where None means that an option is not given.

        Without a kind, it prefers one that the model can show.
        """
        given = {name: value for name, value in options.items() if value is not None}
        if "against" in given:
            model.require_rival_classes()
        implied = list(_kinds_implied_by([name for name, value in given.items() if value is not False]))
        possible = [name for name in implied if can_show(model.capabilities, name)]
        return View(kind or [*possible, *implied, default_kind(model.capabilities)][0], **given)

    @property
    def declaration(self) -> MapKind:
        return map_kind(self.kind)

    def takes(self, option: KindOption) -> bool:
        return option in self.declaration.options

    @property
    def is_class_map(self) -> bool:
        return self.takes("target")

    def suited_to(self, model: Model) -> "View":
        """Returns this view, with the model's default kind of map if the model cannot show this one."""
        return self if can_show(model.capabilities, self.kind) else replace(self, kind=default_kind(model.capabilities))

    def drawing(self, explanation: Explanation) -> Drawing:
        return self.declaration.drawing(explanation, self)

    def is_signed(self, explanation: Explanation) -> bool:
        return self.drawing(explanation) == "signed"

    def scale_ends(self, explanation: Explanation) -> tuple[str, str]:
        """Returns the words at the low and the high end of the colour scale."""
        if not self.is_signed(explanation):
            return "least", "most"
        return ("lowers", "raises") if explanation.model.task.gives_values else ("against", "for")

    def maps(self, explanation: Explanation) -> Tensor:
        """Returns the maps of all layers, [layers, rows, cols].

        A fine map has four times the rows and columns. A map of colours has three values for each patch.
        """
        explanation.model.require(*self.declaration.needs)
        if not self.fine:
            return self.declaration.maps(explanation, self)
        *_, last = self.fine_steps(explanation)
        return last.maps

    def fine_steps(self, explanation: Explanation) -> Iterator[FineStep]:
        """Yields the maps after each pass of a fine view. A plain view yields nothing."""
        if self.fine and self.declaration.fine_steps:
            yield from self.declaration.fine_steps(explanation, self)

    def with_second_picture(
        self, explanation: Explanation, second: Explanation | None, previous_colours: bytes = b""
    ) -> Explanation:
        """Returns the explanation paired with a second picture, if this kind of map shows one.

        In a video, `previous_colours` has the red, green and blue of each patch in the last frame's last layer.
        They are ignored if the number of patches has changed.
        """
        if not (self.declaration.takes_second_picture and (second or previous_colours)):
            return explanation
        group = group_of(explanation.paired_with(second))
        if len(previous_colours) == 3 * sum(group.patch_counts):
            group = replace(group, previous_colours=torch.tensor([*previous_colours]).view(-1, 3) / 255)
        return Explanation(group)

    def second_picture(self, explanation: Explanation) -> Explanation | None:
        """Returns the explanation of the picture that this view shows beside the first, if there is one."""
        _, *others = group_of(explanation).passes
        return explanation_of(others[0]) if others and self.declaration.takes_second_picture else None

    def shown_layer(self, maps: Sized) -> int:
        """Returns the index of the layer that is shown, among these maps."""
        if self.layer is None:
            return len(maps) - 1
        check_range("layer", self.layer, len(maps))
        return self.layer

    def record(self, explanation: Explanation) -> dict[str, Any]:
        """Returns the map as JSON values, which `vitdemo explain --json` and the HTTP API give under "map"."""
        maps = self.maps(explanation)
        record: dict[str, Any] = {"kind": self.kind, "values": maps[self.shown_layer(maps)].tolist()}
        classes = zip(("class", "against"), self.classes(explanation), strict=True)
        return record | {key: prediction._asdict() for key, prediction in classes if prediction}

    def deletion_steps(self, explanation: Explanation) -> Iterator[DeletionCurves]:
        """Yields the deletion curves of the map each time that they gain a point."""
        if refusal := self.declaration.deletion_refusal:
            raise InputError(refusal)
        maps = self.maps(explanation)
        return pass_of(explanation).deletion_steps(maps[self.shown_layer(maps)], self.target)

    def classes(self, explanation: Explanation) -> tuple[AnyPrediction | None, AnyPrediction | None]:
        """Returns the class that the map explains, and the class that it is set against. Either may be None."""
        if not self.is_class_map:
            return None, None
        against = None if self.against is None else explanation.prediction(self.against)
        return explanation.prediction(self.target), against

    def tested_class(self, explanation: Explanation) -> AnyPrediction:
        """Returns the class that deletion curves follow: a class map's own, or else the most probable."""
        return explanation.prediction(self.target)


def _kinds_implied_by(options: Collection[str]) -> Iterator[str]:
    """Yields the kinds that take the most specific of these options. It yields none if every kind takes them all."""
    specific = [option for option in get_args(KindOption) if option in options]
    return iter(kinds_that_take(specific[0]) if specific else ())
