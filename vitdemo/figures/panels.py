"""A `Panel` is one map over its picture, with its colour bar. The map is a view's, or any array that a user gives."""

import math
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import torch
from matplotlib.axes import Axes
from PIL import Image
from torch import Tensor

from vitdemo.errors import InputError, check_choice
from vitdemo.explaining.explanation import Explanation, pass_of
from vitdemo.explaining.map_kind import PanelOptions
from vitdemo.explaining.view import View
from vitdemo.figures import colours
from vitdemo.figures.overlay import fitted_picture, main_panel, overlay
from vitdemo.figures.payload import view_levels
from vitdemo.maps.fine import FINENESS


@dataclass(frozen=True)
class Panel:
    explanation: Explanation
    view: View  # For a user's array, it gives only the look and the marks.
    values: Tensor | None  # They are None if the view draws colours or similarities, which have no linear scale.
    is_signed: bool
    words: tuple[str, str]  # They name the two ends of the scale.
    fixed_limits: tuple[float, float] | None = None

    @property
    def has_scale(self) -> bool:
        return self.view.look != "photo" and self.view.drawing(self.explanation) != "colours"

    @property
    def limits(self) -> tuple[float, float] | None:
        """The values at the two ends of the scale."""
        if self.values is None or self.fixed_limits:
            return self.fixed_limits
        shifted, shift = self._shifted(self.values)
        low, high = colours.scale_limits(shifted, self._own, self._holes(shifted), self.is_signed)
        return low + shift, high + shift

    def picture(self, side: int) -> Image.Image:
        """Returns the map over its picture, about `side` pixels long."""
        explanation, view, values = self.explanation, self.view, self.values
        if values is None:
            levels = view_levels(explanation, view)
            return main_panel(explanation, view, levels, view.shown_layer(levels), side)
        if self.fixed_limits:
            levels = colours.levels_between(values, *self.fixed_limits, self.is_signed)
        else:
            levels = colours.levels(self._shifted(values)[0], self._own, self._holes(values), self.is_signed)
        holes = None if values.isfinite().all() else self._holes(values)
        return overlay(explanation, view, fitted_picture(explanation, side), levels, self.is_signed, holes)

    def draw_colour_bar(self, axes: Axes, with_numbers: bool = True, upright: bool = False) -> None:
        """Draws the scale. Its ends have their values, or else words such as "least" and "most"."""
        bar = colours.overlay_colours(self.view.look, self.is_signed)
        axes.imshow(bar[:, None] if upright else bar[None], aspect="auto", origin="lower")
        along, across = (axes.yaxis, axes.xaxis) if upright else (axes.xaxis, axes.yaxis)
        across.set_ticks([])
        axes.yaxis.tick_right()
        if not (with_numbers and (limits := self.limits)):
            along.set_ticks([12, 243], self.words)
            return
        marks = {0: limits[0], 255: limits[1]} | ({128: 0} if self.is_signed else {})
        digits = next((count for count in range(3, 8) if len({f"{end:.{count}g}" for end in limits}) == 2), 3)
        along.set_ticks([*marks], [f"{value:.{digits}g}".replace("-", "−") for value in marks.values()])

    @property
    def _own(self) -> Tensor | None:
        return colours.own_patch(self.view.patch, self.explanation.grid)

    def _holes(self, values: Tensor) -> Tensor:
        """Returns a mask of the cells that are erased or have no finite value."""
        erased = colours.mask_on_cells(pass_of(self.explanation).holes, values).view_as(values)
        return erased | ~values.isfinite()

    def _shifted(self, values: Tensor) -> tuple[Tensor, float]:
        """Returns the values less a shift, and the shift. A scale without a sign would count negative ones as zero."""
        shift = 0 if self.is_signed else float(values.nan_to_num(0, 0, 0).min().clamp_max(0))
        return values - shift, shift


def panel_of(explanation: Explanation, shown: Any, **options: Unpack[PanelOptions]) -> Panel:
    """Returns the panel of a `View` or an array. None stands for the explanation's default view."""
    for name in options:
        check_choice("option of drawing", name, tuple(PanelOptions.__annotations__))
    limits, signed = _checked_limits(options.pop("limits", None)), options.pop("signed", None)
    style: dict[str, Any] = dict(options)
    if shown is None or isinstance(shown, View):
        panel = _panel_of_view(explanation, replace(shown or View.default(explanation), **style))
    else:
        values = _checked_array(explanation, shown)
        has_negatives = bool((values.nan_to_num(0, 0, 0) < 0).any())
        panel = Panel(explanation, View(**style), values, has_negatives, ("least", "most"))
    if panel.values is None and (limits or signed):
        raise InputError(f"The map “{panel.view.kind}” has no linear scale, so it takes neither limits nor a sign.")
    if limits and signed and not limits[0] < 0 < limits[1]:
        raise InputError(f"The limits of a signed scale must lie on both sides of zero, but they are {limits}.")
    if signed is None:
        signed = limits[0] < 0 < limits[1] if limits else panel.is_signed
    if signed != panel.is_signed or (signed and not isinstance(shown, View | None)):
        panel = replace(panel, words=("negative", "positive") if signed else ("least", "most"))
    return replace(panel, is_signed=signed, fixed_limits=limits)


def _panel_of_view(explanation: Explanation, view: View) -> Panel:
    explanation.model.require(*view.declaration.needs)
    drawing, values = view.drawing(explanation), None
    if drawing in ("scale", "signed"):
        maps = view.maps(explanation)
        values = maps[view.shown_layer(maps)] if drawing == "signed" else maps[view.shown_layer(maps)].clamp_min(0)
    return Panel(explanation, view, values, drawing == "signed", view.scale_ends(explanation))


def _checked_limits(limits: Any) -> tuple[float, float] | None:
    if limits is None:
        return None
    refusal = InputError(f"The limits must be two finite numbers, the lower one first, but they are {limits!r}.")
    try:
        low, high = map(float, limits)
    except (TypeError, ValueError):
        raise refusal from None
    if not -math.inf < low < high < math.inf:
        raise refusal
    return low, high


def _checked_array(explanation: Explanation, array: Any) -> Tensor:
    """Returns a tensor, an array or nested lists as a tensor of floats. Masked values become NaN."""
    if isinstance(array, Tensor):
        array = array.detach().to("cpu", torch.promote_types(array.dtype, torch.float32)).numpy()
    try:
        numbers = np.ma.filled(np.asanyarray(array).astype(np.float32, casting="same_kind"), np.nan)
    except (TypeError, ValueError):
        kind = type(array).__name__
        raise InputError(f"Give a View, or a tensor or array of real numbers. This {kind} is neither.") from None
    (rows, cols), pixels = explanation.grid, list(explanation.pixels.shape[1:])
    fine = [FINENESS * rows, FINENESS * cols]
    if list(numbers.shape) not in ([rows, cols], fine, pixels):
        raise InputError(
            f"The map has the shape {list(numbers.shape)}. For this picture it must be {[rows, cols]}, with a value "
            f"for each patch, or {fine} like a fine map, or {pixels}, with a value for each pixel."
        )
    return torch.from_numpy(numbers.copy())
