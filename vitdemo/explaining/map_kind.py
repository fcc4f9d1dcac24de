"""`MapKind`, with which a kind of map declares what it needs, how it is computed, and how it is shown.

`View`, the exports, the command line, the HTTP API and the page read these declarations, and name no kind.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypedDict

if TYPE_CHECKING:
    from torch import Tensor

    from vitdemo.explaining.explanation import Explanation
    from vitdemo.explaining.view import View
    from vitdemo.maps.fine import FineStep
    from vitdemo.model.capabilities import Capability

# These are the fields of `View` that only some kinds take. The earliest one that is given implies the kind.
KindOption = Literal["target", "against", "head", "fusion", "discard", "layer", "patch", "fine"]
# A map can be heat over a grey photo, or a spotlight on the photo. "photo" shows no map.
Look = Literal["heat", "spotlight", "photo"]
# A map's values become colours in one of these ways:
#   "scale"       The colour scale runs from the least value to the greatest.
#   "signed"      The scale has zero in its middle.
#   "similarity"  The values are cosines, and the scale runs from their median to the best match.
#   "colours"     Each patch has three values from 0 to 1, which are its red, green and blue.
Drawing = Literal["scale", "signed", "similarity", "colours"]
# The page writes the value of the patch under the pointer as a percentage, as signed evidence, or as it is.
ValueFormat = Literal["share", "evidence", "number"]


class PanelOptions(TypedDict, total=False):
    """How `overlay`, `plot` and `plot_grid` draw a map. The last four options replace those of a `View`."""

    limits: tuple[float, float] | None  # The colour scale runs between these values.
    signed: bool | None  # The scale has zero in its middle. By default it does if a value or a limit is negative.
    look: Look
    opacity: float
    grid_lines: bool
    sinks: bool


@dataclass(frozen=True)
class KindFamily:
    """A button above Explore's picture. The kinds of map that share one are variants of each other."""

    label: str
    description: str
    position: int = 100  # The buttons are sorted by this number.
    in_compare: bool = False  # The Compare tab also offers the family's first kind.
    label_for_values: str | None = None  # For a regressor, the button has this label instead.


@dataclass(frozen=True, kw_only=True)
class MapKind:
    label: str  # The page shows this on the kind's own button, if its family has several kinds.
    description: str
    family: KindFamily
    needs: "tuple[Capability, ...]"
    # A model opens on the kind with the longest such list of capabilities that it has. None means that no model does.
    default_for: "tuple[Capability, ...] | None" = None
    options: tuple[KindOption, ...]
    passes: int = 1  # The server schedules it by this rough cost, in forward passes.

    # It returns [layers, rows, cols]. A kind without the option "layer" has one layer.
    maps: "Callable[[Explanation, View], Tensor]"
    # A kind with the option "fine" yields its fine maps after each pass.
    fine_steps: "Callable[[Explanation, View], Iterator[FineStep]] | None" = None
    # A kind with the option "patch" yields [patches, patches] for each of the given layers: row i is patch i's map.
    patch_maps: "Callable[[Explanation, View, Sequence[int]], Iterator[Tensor]] | None" = None
    # A kind that can show a second picture returns the maps on that one. Its `patch_maps` then cover both pictures.
    second_maps: "Callable[[Explanation, View], Tensor] | None" = None
    deletion_refusal: str | None = None  # This sentence says why deletion curves cannot test the map, if so.

    # Its arguments are the layer, counted from 0, and whether the map is that of one patch.
    caption: "Callable[[Explanation, View, int, bool], str]"
    drawing: "Callable[[Explanation, View], Drawing]" = lambda explanation, view: "scale"
    value_format: ValueFormat = "number"
    # It returns the word that heads the map in Compare. By default that is the label of the family.
    heading: "Callable[[Explanation, View], str] | None" = None

    @property
    def can_be_tested(self) -> bool:
        return self.deletion_refusal is None

    @property
    def takes_second_picture(self) -> bool:
        return self.second_maps is not None
