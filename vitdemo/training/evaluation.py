"""How well a model does on labelled pictures. The package `review` gets such a score for any model and data."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from vitdemo.data.decoding import Decoded
from vitdemo.training.scores import ClassScore, balanced_accuracy, cautions

_SCORED_ON = {
    "unseen": [],
    "training": ["These are training pictures, so this says little about new ones."],
    "unknown": ["This model has no full record of what it learned from, so the score may count training pictures."],
}


@dataclass(frozen=True)
class Evaluation:
    classes: tuple[str, ...]
    labels: Tensor  # [pictures]: the true class
    predictions: Tensor  # [pictures]: the class that the model answered
    confidences: Tensor  # [pictures]: the probability of that answer
    losses: Tensor  # [pictures]: the cross-entropy
    left_out: list[str] = field(default_factory=list)
    # Whether the model learned from these pictures: from none, from all, or it does not know.
    scored_on: Literal["unseen", "training", "unknown"] = "unseen"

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
        """[true class, predicted class] counts, among the first `most` classes."""
        count = min(len(self.classes), most)
        among = (self.labels < count) & (self.predictions < count)
        return (self.labels * count + self.predictions)[among].bincount(minlength=count**2).view(count, count)

    def surest_mistakes(self, count: int | None = None) -> list[int]:
        """The pictures that the model was most sure of and got wrong."""
        surest_first = self.confidences.argsort(descending=True, stable=True)
        return surest_first[~self.is_right[surest_first]][:count].tolist()

    def right_counts(self) -> list[int]:
        """For each class, its pictures that got the right answer."""
        return self.labels[self.is_right].bincount(minlength=len(self.classes)).tolist()

    def class_scores(self) -> list[ClassScore]:
        """Of the classes that have pictures."""
        totals = self.labels.bincount(minlength=len(self.classes)).tolist()
        return [score for score in map(ClassScore, self.classes, self.right_counts(), totals) if score.pictures]

    @property
    def notes(self) -> list[str]:
        """What to know before trusting the score."""
        return [*_SCORED_ON[self.scored_on], *cautions(self.class_scores())]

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


@torch.no_grad()
def run_over(pictures: Decoded, network: Callable[[Tensor], Tensor], device: torch.device) -> tuple[Tensor, Tensor]:
    """The network's output for every picture, and their labels."""
    outputs, labels = [], []
    for pixels, batch_labels in pictures.in_order(max(8, 2**17 // pictures.size**2)):
        outputs.append(network(pictures.preprocessing.normalise(pixels.to(device))).float().cpu())
        labels.append(batch_labels)
    return torch.cat(outputs), torch.cat(labels)
