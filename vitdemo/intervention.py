"""Defines `Intervention`, the one value that says what is changed inside the network during a forward pass."""

from dataclasses import dataclass
from operator import index
from typing import Any, NamedTuple


@dataclass(frozen=True)
class Intervention:
    """Says which parts of the network are switched off for one forward pass. By default, none are.

    An intervention is an argument of the pass and is never stored on the network, so threads that share a network
    cannot change each other's answers. Only the network reads its fields. All other code hands it on whole.
    """

    positions: bool = True  # whether the tokens get their position embeddings
    heads: tuple[tuple[int, int], ...] = ()  # (layer, head) of each attention head whose result is set to zero
    layers: tuple[int, ...] = ()  # the layers that are skipped, so that the tokens pass them unchanged
    neurons: tuple[tuple[int, int], ...] = ()  # (layer, neuron) of each MLP neuron whose activation is set to zero

    @property
    def needs_full_precision(self) -> bool:
        """Without positions, the order of the patches must not matter, but with bf16's rounding it would."""
        return not self.positions


NO_INTERVENTION = Intervention()


class PartKind(NamedTuple):
    """A kind of part that can be switched off. A part is a layer's index, or a pair of a layer and an index in it."""

    singular: str
    plural: str
    is_pair: bool

    def checked(self, part: Any) -> int | tuple[int, int]:
        """Returns a part as plain integers, or raises a `TypeError` or a `ValueError`."""
        if not self.is_pair:
            return index(part)
        layer, number = part
        return index(layer), index(number)

    def name(self, part: Any) -> str:
        """Returns a name such as "head 3 of layer 11", which counts from 1."""
        if self.is_pair:
            return f"{self.singular} {part[1] + 1} of layer {part[0] + 1}"
        return f"{self.singular} {part + 1}"


# These are the fields of `Intervention` and of `Edits` that list parts. Captions name the parts in this order.
PART_KINDS = {
    "heads": PartKind("head", "attention heads", is_pair=True),
    "neurons": PartKind("neuron", "neurons", is_pair=True),
    "layers": PartKind("layer", "layers", is_pair=False),
}
