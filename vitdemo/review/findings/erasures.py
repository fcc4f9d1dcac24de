"""The experiment behind a cue and a shortcut: erase some patches, and as a control erase as many elsewhere."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from vitdemo.review.findings.finding_types import Finding, right_of

if TYPE_CHECKING:
    from vitdemo.review.result import Review


def control_region(evidence: Tensor, region: Tensor) -> Tensor:
    """Returns the region moved to where it overlaps itself least and covers a typical amount of evidence."""
    rows, cols = region.shape
    # Row i of these tables lists the cells that a shift by i brings to each place.
    down, right = ((torch.arange(count) - torch.arange(count)[:, None]) % count for count in (rows, cols))
    moved = region[down[:, None, :, None], right[None, :, None, :]].flatten(0, 1)  # [shifts, rows, cols]
    overlaps = (moved & region).sum(dim=(1, 2))
    apart = moved[overlaps == overlaps.min()]
    return apart[(apart * evidence).sum(dim=(1, 2)).median(dim=0).indices].clone()


@dataclass(frozen=True, repr=False, eq=False)
class Erasure(Finding):
    """A finding from erased patches. Its control has the same shapes erased somewhere else."""

    control: "Review"

    @property
    def right_in_control(self) -> float:
        return right_of(self.control, self.target)

    def _result(self, erased: str) -> str:
        return (
            f"With {erased}, “{self.label}” goes from {self.right_before} to {self.right_after} right of "
            f"{self.pictures}. With as many patches erased elsewhere, it has {self.right_in_control} right."
        )
