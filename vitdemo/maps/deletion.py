"""Is a map right? Erase the patches in its order, and see what the model says."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import fmean

import torch
from torch import Tensor

from vitdemo.errors import InputError
from vitdemo.intervention import NO_INTERVENTION, Intervention
from vitdemo.maps.fine import FINENESS, on_patch_grid
from vitdemo.model.loaded import Model
from vitdemo.pictures.edits import Edits, erase
from vitdemo.pictures.framing import Grid
from vitdemo.shuffling import shuffled

FRACTIONS = tuple(step / 10 for step in range(10))
ORDERS = ("most", "least", "random")


@dataclass
class DeletionCurves:
    """The probability of one class as patches are erased: most important first, least first, at random."""

    orders: dict[str, list[int]]  # patch numbers, in the order in which they go
    counts: list[int]  # patches gone at each point
    probabilities: dict[str, list[float]] = field(default_factory=dict)

    @property
    def gap(self) -> float:
        """How much more it hurts to lose the important patches. A random map scores 0."""
        return fmean(self.probabilities["least"]) - fmean(self.probabilities["most"])


def deletion_steps(
    model: Model,
    pixels: Tensor,
    grid: Grid,
    heat: Tensor,
    index: int,
    intervention: Intervention = NO_INTERVENTION,
    orders: tuple[str, ...] = ORDERS,
) -> Iterator[DeletionCurves]:
    """Yield the curves as they grow, one point at a time. An erased patch is zero in the model's input."""
    if tuple(heat.shape) not in (grid, (FINENESS * grid[0], FINENESS * grid[1])):
        raise InputError(f"The map must have the grid's shape, {grid}, or be a fine map; it has {tuple(heat.shape)}.")
    most = on_patch_grid(heat.float(), grid).flatten().argsort(descending=True, stable=True).tolist()
    random = shuffled(len(most), 0).tolist()
    known = {"most": most, "least": most[::-1], "random": random}
    curves = DeletionCurves({name: known[name] for name in orders}, [round(f * len(most)) for f in FRACTIONS])
    for count in curves.counts:
        erasures = [Edits(erased=tuple(order[:count])) for order in curves.orders.values()] if count else [Edits()]
        batch = torch.stack([erase(pixels, edits.holes(grid)) for edits in erasures])
        answers = model.confidence(model.logits(batch, grid, intervention))[:, index].expand(len(orders))
        for name, probability in zip(orders, answers.tolist(), strict=True):
            curves.probabilities.setdefault(name, []).append(probability)
        yield curves
