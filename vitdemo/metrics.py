"""The metrics of a classifier on labelled pictures: accuracy, loss, confusions, and warnings about weak evidence.

Training uses them to validate a run, and `review/` to score any model.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, Literal, NamedTuple

import torch.nn.functional as F
from torch import Tensor

from vitdemo.text import quoted

ENOUGH_PICTURES = 30  # With fewer, an accuracy is uncertain by more than 15 points either way.
ENOUGH_FOR_A_CLASS = 5

# This says whether the model was trained on none of the pictures, on all of them, or whether that is not known.
ScoredPictures = Literal["unseen", "training", "unknown"]
SCORED_ON_NOTES = {
    "unseen": [],
    "training": ["These are training pictures, so this score says little about new pictures."],
    "unknown": ["This model has no full record of what it learned from, so the score may count training pictures."],
}


class ClassScore(NamedTuple):
    name: str
    right: int
    pictures: int


@dataclass(frozen=True)
class Evaluation:
    """A classifier's answer for each picture, and the metrics that follow from them."""

    classes: tuple[str, ...]
    labels: Tensor  # [pictures]: the true class
    predictions: Tensor  # [pictures]: the class that the model answered
    confidences: Tensor  # [pictures]: the probability of that answer
    losses: Tensor  # [pictures]: the cross-entropy
    left_out: list[str] = field(default_factory=list)
    scored_on: ScoredPictures = "unseen"

    @staticmethod
    def from_logits(classes: tuple[str, ...], labels: Tensor, logits: Tensor) -> "Evaluation":
        losses = F.cross_entropy(logits, labels, reduction="none")
        return Evaluation(classes, labels, logits.argmax(dim=1), logits.softmax(dim=1).amax(dim=1), losses)

    @property
    def is_right(self) -> Tensor:
        return self.predictions == self.labels

    @property
    def accuracy(self) -> float:
        return int(self.is_right.sum()) / len(self.labels)

    @property
    def loss(self) -> float:
        return float(self.losses.mean())

    def confusion(self, most: int = 100) -> Tensor:
        """Returns the confusion matrix, [true class, predicted class], of the first `most` classes."""
        count = min(len(self.classes), most)
        among = (self.labels < count) & (self.predictions < count)
        return (self.labels * count + self.predictions)[among].bincount(minlength=count**2).view(count, count)

    def surest_mistakes(self, count: int | None = None) -> list[int]:
        """Returns the indices of the pictures that the model got wrong, the most confident first."""
        surest_first = self.confidences.argsort(descending=True, stable=True)
        return surest_first[~self.is_right[surest_first]][:count].tolist()

    def right_counts(self) -> list[int]:
        """Returns the number of right answers in each class."""
        return self.labels[self.is_right].bincount(minlength=len(self.classes)).tolist()

    def class_scores(self) -> list[ClassScore]:
        """Returns a score for each class that has pictures."""
        totals = self.labels.bincount(minlength=len(self.classes)).tolist()
        return [score for score in map(ClassScore, self.classes, self.right_counts(), totals) if score.pictures]

    @property
    def notes(self) -> list[str]:
        """Sentences that a reader should know before trusting the score."""
        return [*SCORED_ON_NOTES[self.scored_on], *cautions(self.class_scores())]

    def to_dict(self) -> dict[str, Any]:
        scores, is_training = self.class_scores(), self.scored_on == "training"
        return {
            "training_accuracy" if is_training else "accuracy": self.accuracy,
            "balanced_training_accuracy" if is_training else "balanced_accuracy": balanced_accuracy(scores),
            "loss": self.loss,
            "pictures": len(self.labels),
            "scored_on": self.scored_on,
            "classes": {name: right / total for name, right, total in scores},
            "counts": {name: total for name, _, total in scores},
            "notes": self.notes,
            "left_out": self.left_out,
        }


def cautions(scores: Sequence[ClassScore]) -> list[str]:
    """Returns warnings for too few pictures and for rare classes that do worse. Each class must have pictures."""
    right = sum(score.right for score in scores)
    pictures = sum(score.pictures for score in scores)
    said = []
    if pictures < ENOUGH_PICTURES:
        low, high = _wilson_interval(right, pictures)
        said.append(
            f"That is too few pictures to be reliable: the true accuracy could be from {low:.0%} to {high:.0%}."
        )
    elif few := [score.name for score in scores if score.pictures < ENOUGH_FOR_A_CLASS]:
        said.append(f"Too few pictures tested {quoted(few)} for a reliable score.")
    balanced = balanced_accuracy(scores)
    if balanced < right / pictures - 0.03:
        worst = min(scores, key=lambda score: score.right / score.pictures)
        said.append(
            f"Rare classes do worse: the mean accuracy of the classes is {balanced:.1%}, and {quoted([worst.name])} "
            f"got {worst.right} of {worst.pictures} right."
        )
    return said


def balanced_accuracy(scores: Sequence[ClassScore]) -> float:
    return fmean(score.right / score.pictures for score in scores)


def _wilson_interval(right: int, pictures: int) -> tuple[float, float]:
    """Returns the 95% confidence interval of an accuracy."""
    z = 1.96  # 95% of a normal distribution lies within this many standard deviations of its mean.
    middle = (right + z**2 / 2) / (pictures + z**2)
    reach = z * math.sqrt(right * (pictures - right) / pictures + z**2 / 4) / (pictures + z**2)
    return max(0, middle - reach), min(1, middle + reach)
