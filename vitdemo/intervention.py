"""Defines `Intervention`, the one value that says what is changed inside the network during a forward pass."""

from dataclasses import dataclass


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
