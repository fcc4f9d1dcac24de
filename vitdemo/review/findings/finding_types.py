"""`Finding` is the result of one experiment on a class, and `Findings` is a ranked list of them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar

from PIL import Image

from vitdemo.metrics import Evaluation

if TYPE_CHECKING:
    from vitdemo.review.result import Review

STRONG_FALL = 0.1  # A strong finding costs a class this share of its pictures, beyond the control.
FEWEST_LOST = 3  # It also costs this many pictures, since one or two can change sides by chance.


def right_of(review: Evaluation, target: int) -> int:
    return int(review.is_right[review.labels == target].sum())


@dataclass(frozen=True, repr=False, eq=False)
class Finding(ABC):
    """What one experiment did to the pictures of one class, beside a control."""

    kind: ClassVar[str]
    target: int  # the class
    before: "Review"
    after: "Review"

    def __repr__(self) -> str:
        return f"<{self.title}. {self.verdict}>"

    @property
    @abstractmethod
    def title(self) -> str: ...

    @property
    @abstractmethod
    def subject(self) -> str:
        """What was tested, as in "The strongest finding is …"."""

    @property
    @abstractmethod
    def verdict(self) -> str:
        """The result in words. It says what was tested, and leaves it to the reader to say whether that is a fault."""

    @property
    @abstractmethod
    def right_in_control(self) -> float: ...

    @property
    def label(self) -> str:
        return self.before.classes[self.target]

    @property
    def pictures(self) -> int:
        return int((self.before.labels == self.target).sum())

    @property
    def right_before(self) -> int:
        return right_of(self.before, self.target)

    @property
    def right_after(self) -> int:
        return right_of(self.after, self.target)

    @property
    def lost(self) -> float:
        """The right answers that are lost beyond the control. A control that gains some counts as losing none."""
        return max(0, min(self.right_before, self.right_in_control) - self.right_after)

    @property
    def fall(self) -> float:
        """The fall in the class's accuracy beyond the control, so that 0.1 is 10 points."""
        return self.lost / self.pictures

    @property
    def points(self) -> str:
        """The fall in words, such as "12 points"."""
        points = round(100 * self.fall)
        return f"{points} point{'s' * (points != 1)}"

    @property
    def is_strong(self) -> bool:
        return self.fall >= STRONG_FALL and self.lost >= FEWEST_LOST

    def to_dict(self) -> dict[str, Any]:
        counts = ("pictures", "right_before", "right_after", "right_in_control")
        return {key: getattr(self, key) for key in ("kind", "title", "label", *counts, "fall", "is_strong", "verdict")}


class CropSource(NamedTuple):
    """Where a crop was cut."""

    file: str
    place: int  # the picture's index in the review that was searched
    box: tuple[int, int, int, int]  # left, top, right and bottom, in patches


class Preview(NamedTuple):
    """The crops of a cue that has not been measured yet. It may still change, or be dropped."""

    target: int
    number: int  # The cue keeps this number when it has been measured.
    crops: list[Image.Image]
    sources: list[CropSource]


F = TypeVar("F", bound=Finding)


class Findings(list[F]):
    """A list of findings, the largest fall first, which also says what was tested and how far the search is."""

    def __init__(
        self,
        review: "Review",
        target: int | None,
        findings: Iterable[F],
        done: float = 1.0,
        status: str = "",
        previews: Sequence[Preview] = (),
        tested: str = "",
    ) -> None:
        super().__init__(sorted(findings, key=lambda finding: (-finding.is_strong, -finding.fall)))
        self.review = review  # whose pictures were searched
        self.target = target  # the class that was asked for, or None for the largest classes
        self.done = done  # the share of the work, which is 1 only in the last step
        self.status = status  # what is being done now
        self.previews = previews
        self.tested = tested  # a sentence on all that was tested, in the last step

    def __repr__(self) -> str:
        return "\n".join([*self.lines, self.verdict])

    @property
    def lines(self) -> list[str]:
        """A line of text for each finding."""
        return [f"{each.points:>11}  {each.title}. {each.verdict}" for each in self]

    @property
    def verdict(self) -> str:
        if self.done < 1:
            return "The search is not finished."
        if strong := [each for each in self if each.is_strong]:
            first = strong[0]
            result = (
                f"The strongest finding is {first.subject}, which costs “{first.label}” {first.points} "
                "beyond its control. Only you can say whether the model should depend on that."
            )
        else:
            result = (
                f"No test cost a class {100 * STRONG_FALL:.0f} points and {FEWEST_LOST} pictures beyond its control."
            )
        return f"{self.tested} {result} The model may also depend on things that were not tested."

    def to_dict(self) -> dict[str, Any]:
        return {"verdict": self.verdict, "findings": [each.to_dict() for each in self]}
