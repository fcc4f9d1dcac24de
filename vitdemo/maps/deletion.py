"""Deletion curves, which test a map: patches are erased in the map's order, and the class's probability is measured."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import fmean

import torch
from torch import Tensor

from vitdemo.errors import InputError
from vitdemo.intervention import NO_INTERVENTION, Intervention
from vitdemo.maps.fine import FINENESS, on_patch_grid
from vitdemo.model.loaded import Model
from vitdemo.pictures.edits import erase, patch_mask
from vitdemo.pictures.framing import Grid
from vitdemo.shuffling import shuffled

FRACTIONS = tuple(step / 10 for step in range(10))
ORDERS = ("most", "least", "random")


@dataclass
class DeletionCurves:
    """The probability of one class as patches are erased: most important first, least important first, or at random."""

    orders: dict[str, list[int]]  # for each curve, the patches in the order in which they are erased
    counts: list[int]  # the number of erased patches at each point
    probabilities: dict[str, list[float]] = field(default_factory=dict)

    @property
    def gap(self) -> float:
        """The mean distance between the curves "least" and "most". Larger is better, and a random map gets 0."""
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
    """Yields the curves after each new point. An erased patch is set to zero in the normalised pixels."""
    if tuple(heat.shape) not in (grid, (FINENESS * grid[0], FINENESS * grid[1])):
        raise InputError(f"The map must have the grid's shape, {grid}, or be a fine map; it has {tuple(heat.shape)}.")
    most = on_patch_grid(heat.float(), grid).flatten().argsort(descending=True, stable=True).tolist()
    random = shuffled(len(most), 0).tolist()
    known = {"most": most, "least": most[::-1], "random": random}
    curves = DeletionCurves({name: known[name] for name in orders}, [round(f * len(most)) for f in FRACTIONS])
    for count in curves.counts:
        erasures = [order[:count] for order in curves.orders.values()] if count else [[]]  # all curves start alike
        batch = torch.stack([erase(pixels, patch_mask(patches, grid)) for patches in erasures])
        answers = model.confidence(model.logits(batch, grid, intervention))[:, index].expand(len(orders))
        for name, probability in zip(orders, answers.tolist(), strict=True):
            curves.probabilities.setdefault(name, []).append(probability)
        yield curves
