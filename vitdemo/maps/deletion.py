"""Deletion curves, which test a map: patches are erased in the map's order, and the model's answer is measured."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from vitdemo.errors import InputError
from vitdemo.intervention import NO_INTERVENTION, Intervention
from vitdemo.maps.fine import FINENESS, on_patch_grid
from vitdemo.model.loaded import Model
from vitdemo.model.tasks import Task
from vitdemo.pictures.edits import erase, patch_mask
from vitdemo.pictures.framing import Grid
from vitdemo.shuffling import shuffled

FRACTIONS = tuple(step / 10 for step in range(10))
ORDERS = ("most", "least", "random")


@dataclass
class DeletionCurves:
    """A class's probability, or a regressor's value, as patches are erased.

    The three curves erase the most important patches first, the least important first, and at random.
    """

    orders: dict[str, list[int]]  # for each curve, the patches in the order in which they are erased
    counts: list[int]  # the number of erased patches at each point
    values: dict[str, list[float]] = field(default_factory=dict)  # for each curve, the answer at each point
    task: Task = Task.MULTICLASS

    @property
    def probabilities(self) -> dict[str, list[float]]:
        if self.task.gives_values:
            raise InputError("These curves follow a regressor, so they have `values` and no probabilities.")
        return self.values

    @property
    def gap(self) -> float:
        """The mean distance between the curves "least" and "most". Larger is better, and a random map gets 0."""
        return fmean(self.values["least"]) - fmean(self.values["most"])

    def to_dict(self) -> dict[str, Any]:
        key = "values" if self.task.gives_values else "probabilities"
        return {"orders": self.orders, "counts": self.counts, key: self.values, "gap": self.gap}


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
    counts = [round(fraction * len(most)) for fraction in FRACTIONS]
    curves = DeletionCurves({name: known[name] for name in orders}, counts, task=model.task)
    for count in curves.counts:
        erasures = [order[:count] for order in curves.orders.values()] if count else [[]]  # all curves start alike
        batch = torch.stack([erase(pixels, patch_mask(patches, grid)) for patches in erasures])
        answers = model.confidence(model.logits(batch, grid, intervention))[:, index].expand(len(orders))
        for name, answer in zip(orders, answers.tolist(), strict=True):
            curves.values.setdefault(name, []).append(answer)
        yield curves
