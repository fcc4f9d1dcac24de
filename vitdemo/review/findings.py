"""Puts the cues of a class and the changes to its pictures into one list, ranked by the fall beyond a control."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch

from vitdemo.review.changes import CHANGES, Change
from vitdemo.review.cues import cue_steps
from vitdemo.review.finding_types import Finding, Findings
from vitdemo.text import quoted

if TYPE_CHECKING:
    from vitdemo.review.result import Review

MOST_CLASSES = 6  # Without a target, the cues of this many classes are sought, the largest first.


@dataclass(frozen=True, repr=False, eq=False)
class ChangeFinding(Finding):
    """What a change costs one class. Its control is what the same change costs the other classes."""

    kind = "change"
    change: Change

    @property
    def title(self) -> str:
        return self.change.title

    @property
    def right_in_control(self) -> float:
        if not self.change.keeps_shapes:
            return 0
        others = self.before.labels != self.target
        before, after = (int(review.is_right[others].sum()) for review in (self.before, self.after))
        return self.right_before * min(1, after / before) if before else self.right_before

    @property
    def verdict(self) -> str:
        return (
            f"With the pictures {self.change.phrase}, “{self.label}” goes from {self.right_before} to "
            f"{self.right_after} right of {self.pictures}."
        )


def finding_steps(review: "Review", target: int | None) -> Iterator[Findings[Finding]]:
    """Yields the findings so far, after each picture or batch."""
    counts = review.labels.bincount()
    largest = counts.argsort(descending=True, stable=True)[: min(MOST_CLASSES, int(counts.count_nonzero()))].tolist()
    targets, found, passes = largest if target is None else [target], list[Finding](), 0
    weights = [10 * len(review.places_of(each)) for each in targets]
    all_passes = sum(weights) + len(CHANGES) * len(review.pictures) + 1
    for each, weight in zip(targets, weights, strict=True):
        for cues in cue_steps(review, each):
            yield Findings([*found, *cues], (passes + cues.done * weight) / all_passes, cues.status, cues.previews)
        found, passes = [*found, *cues], passes + weight
    cue_count = len(found)
    for change in CHANGES.values():
        for done in review.known_change_steps(change.name):
            yield Findings(found, (passes + done) / all_passes, f"Scoring the pictures {change.phrase}…")
        found.append(_worst_class(review, review.known_changes[change.name], change, target))
        passes += len(review.pictures)
    labels = quoted(review.classes[each] for each in targets)
    tested = (
        f"{cue_count} recurring cues of {labels} were erased, and {len(CHANGES)} changes were made to all pictures."
    )
    yield Findings(found, tested=tested)


def _worst_class(before: "Review", after: "Review", change: Change, target: int | None) -> ChangeFinding:
    """Returns the finding for the class that loses most."""
    broken = before.is_right & ~after.is_right
    if target is not None:
        broken &= (before.labels == target) | (after.predictions == target)
    worst = int(before.labels[broken].mode().values) if broken.any() else target
    return ChangeFinding(int(torch.mode(before.labels).values) if worst is None else worst, before, after, change)
