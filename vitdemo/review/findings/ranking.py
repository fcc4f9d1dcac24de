"""Puts the cues of a class and the changes to its pictures into one list, ranked by the fall beyond a control."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from torch import Tensor

from vitdemo.review.findings.changes import CHANGES, Change
from vitdemo.review.findings.cues import Cue, cue_steps, cues_tested, passes_for_cues
from vitdemo.review.findings.finding_types import Finding, Findings, right_of
from vitdemo.review.steps import reported

if TYPE_CHECKING:
    from vitdemo.review.result import Review

MOST_CLASSES = 6  # Without a target, the cues of this many classes are sought, the largest first.


@dataclass(frozen=True, repr=False, eq=False)
class ChangeFinding(Finding):
    """What a change costs one class. Its two reviews are of all pictures.

    A change that hides detail confuses two classes both ways, while one that removes what the model goes by turns one
    class into the other. So the control is what the change costs the class that gets the wrong answers.
    """

    kind = "change"
    change: Change
    lost_through_cues: int = 0  # the right answers that it costs only because it spoils the class's strong cues

    @property
    def title(self) -> str:
        return self.change.title

    @property
    def subject(self) -> str:
        return f"the change “{self.title}”"

    @property
    def rival(self) -> int | None:
        """The class that gets most of the newly wrong answers, if there are any."""
        answers = self.after.predictions[_is_broken(self.before, self.after) & (self.before.labels == self.target)]
        return int(answers.mode().values) if len(answers) else None

    @property
    def _control(self) -> tuple[str, int, int]:
        """The name of the control's pictures, and their right answers before and after the change."""
        labels, rival = self.before.labels, self.rival
        name, among = "The other classes’ right answers go", labels != self.target
        if rival is not None and right_of(self.before, rival):
            name, among = (
                f"Most of the new mistakes are called “{self.before.classes[rival]}”, whose own right answers go",
                labels == rival,
            )
        return name, int(self.before.is_right[among].sum()), int(self.after.is_right[among].sum())

    @property
    def right_in_control(self) -> float:
        """The right answers that the class would keep if it lost the same share as the control, and its cues' part."""
        if not self.change.keeps_shapes:
            return 0
        _, before, after = self._control
        return max(0, self.right_before * (min(1, after / before) if before else 1) - self.lost_through_cues)

    @property
    def verdict(self) -> str:
        name, before, after = self._control
        said = [
            f"With the pictures {self.change.phrase}, “{self.label}” goes from {self.right_before} to "
            f"{self.right_after} right of {self.pictures}."
        ]
        if not self.change.keeps_shapes:
            said.append("This destroys the object, so no fall counts. Answers that stay right need no large shapes.")
        elif before:
            said.append(f"{name} from {before} to {after}.")
        if self.lost_through_cues:
            said.append(f"The change also spoils a strong cue, which explains {self.lost_through_cues} of the losses.")
        return " ".join(said)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"change": self.change.name}


def finding_steps(review: "Review", target: int | None) -> Iterator[Findings[Finding]]:
    """Yields the findings so far, after each picture or batch."""
    targets = _most_frequent(review.labels) if target is None else [target]
    return _steps(review, target, {each: passes_for_cues(len(review.places_of(each))) for each in targets})


def _steps(review: "Review", target: int | None, passes_by_class: dict[int, int]) -> Iterator[Findings[Finding]]:
    cues, changes, passes = list[Cue](), list[ChangeFinding](), 0
    all_passes = sum(passes_by_class.values()) + len(CHANGES) * len(review.pictures) + 1

    def step(status: str, more: int) -> Findings[Finding]:
        return Findings(review, target, [*cues, *changes], (passes + more) / all_passes, status)

    for each, own_passes in passes_by_class.items():
        for own in cue_steps(review, each):
            done = (passes + own.done * own_passes) / all_passes
            yield Findings(review, target, [*cues, *own], done, own.status, own.previews)
        cues += own
        passes += own_passes
    for change in CHANGES.values():
        changed = yield from reported(review.under_steps(change.name), partial(step, change.status))
        passes += len(review.pictures)
        finding = _of_worst_class(review, changed, change, target)
        strong = [cue for cue in cues if cue.target == finding.target and cue.is_strong]
        if strong and finding.is_strong:
            finding = yield from reported(
                _around_cues(finding, strong), lambda _: step("Testing the change around the cues…", 0)
            )
        changes.append(finding)
    labels = [review.classes[each] for each in passes_by_class]
    tested = f"{cues_tested(len(cues), labels)}, and all pictures were scored under {len(CHANGES)} changes."
    yield Findings(review, target, [*cues, *changes], tested=tested)


def _most_frequent(labels: Tensor) -> list[int]:
    classes, counts = labels.unique(return_counts=True)
    return classes[counts.argsort(descending=True, stable=True)[:MOST_CLASSES]].tolist()


def _is_broken(before: "Review", after: "Review") -> Tensor:
    return before.is_right & ~after.is_right


def _of_worst_class(before: "Review", after: "Review", change: Change, target: int | None) -> ChangeFinding:
    """Returns the finding for the class that loses most. With a target, other classes count if they lose to it.

    A model that knows a class by its blur keeps that class under more blur, and loses the others to it.
    """
    classes = _most_frequent(before.labels)[:1] if target is None else [target]
    is_broken = _is_broken(before, after)
    classes += _most_frequent(before.labels[is_broken if target is None else is_broken & (after.predictions == target)])
    findings = (ChangeFinding(each, before, after, change) for each in classes)
    relevant = (each for each in findings if target in (None, each.target, each.rival))
    return max(relevant, key=lambda each: (each.is_strong, each.lost, each.right_before - each.right_after))


def _around_cues(finding: ChangeFinding, cues: list[Cue]) -> Generator[int, None, ChangeFinding]:
    """Measures how much of a change's cost belongs to the cues, as when a blur makes a watermark unreadable.

    The change is made again everywhere but on the cues, and as a control everywhere but on as many other patches.
    """
    changed, right = finding.after.reader, []
    for erased in ([cue.after for cue in cues], [cue.control for cue in cues]):
        spared = (each.reader.holes[-1]._replace(filled_by=finding.before.reader) for each in erased)
        review = yield from cues[0].before.rescoring_steps(replace(changed, holes=(*changed.holes, *spared)))
        right.append(right_of(review, finding.target))
    return replace(
        finding, lost_through_cues=min(max(0, right[0] - right[1]), finding.right_before - finding.right_after)
    )
