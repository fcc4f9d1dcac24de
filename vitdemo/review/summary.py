"""Converts a review to the JSON that web/viewer/review-mistakes.js draws, both on the page and in a report."""

from collections import Counter

from torch import Tensor
from typing_extensions import TypedDict

from vitdemo.data.labelled_pictures import summarise_left_out
from vitdemo.figures.colours import levels
from vitdemo.figures.payload import encode, jpeg
from vitdemo.model.class_search import numbered_name
from vitdemo.pictures.edits import marked_patches
from vitdemo.review.result import Review
from vitdemo.review.shortcuts import MeanMap

MOST_CLASSES = 10  # Further classes share one row and one column of the confusion matrix.


class ReviewedPicture(TypedDict):
    id: int
    file: str
    truth: str
    answer: str
    probability: float
    target: int  # Its map shows the evidence for `target`, rather than for `against`.
    against: int | None
    cell: tuple[int, int]  # its row and column in the confusion matrix


class ReviewSummary(TypedDict):
    title: str
    headline: str
    notes: list[str]
    left_out: list[str]
    left_out_count: int
    classes: list[str]  # the rows and columns of `confusion`
    confusion: list[list[int]]
    mistakes: int
    true_classes: list[tuple[int, str]]  # the index and name of each class that has pictures, the largest first
    phrases: list[str] | None  # the classes of a model with a text tower
    pictures: list[ReviewedPicture]


class EncodedMeanMap(TypedDict):
    label: str
    grid: tuple[int, int]
    levels: str  # one byte for each patch, in base64
    picture: str  # a JPEG of the mean picture, in base64
    pictures: int
    region: list[int]  # the patches that stand out


def summary(review: Review, most_pictures: int | None = None) -> ReviewSummary:
    """Returns the review as JSON.

    Its pictures are the mistakes, the most confident first, and then the right answers, the least confident first.
    """
    order = review.confidences.where(review.is_right, -review.confidences).argsort(stable=True).tolist()
    pairs = list(zip(review.labels.tolist(), review.predictions.tolist(), strict=True))
    shown, has_others = _classes_of_the_matrix([pairs[place] for place in order])
    places = {index: place for place, index in enumerate(shown)}
    cells = [(places.get(truth, len(shown)), places.get(answer, len(shown))) for truth, answer in pairs]
    counts, side = Counter(cells), range(len(shown) + has_others)
    # Where the names are only assumed, each is shown with the model's number for its class.
    names = list(review.classes)
    if review.names_are_assumed:
        for index in {index for data_class, index in review.match.indices.items() if data_class.name == names[index]}:
            names[index] = numbered_name(names[index], index)
    return {
        "title": review.model.title,
        "headline": review.headline,
        "notes": review.notes,
        "left_out": summarise_left_out(review.left_out),
        "left_out_count": len(review.left_out),
        "classes": [names[index] for index in shown] + (["all others"] if has_others else []),
        "confusion": [[counts[row, col] for col in side] for row in side],
        "mistakes": int((~review.is_right).sum()),
        "true_classes": [(index, review.classes[index]) for index, _ in Counter(review.labels.tolist()).most_common()],
        "phrases": list(review.model.labels) if review.model.capabilities.typed_classes else None,
        "pictures": [
            {
                "id": review.pictures[each.place].position,
                "file": each.file,
                "truth": names[pairs[each.place][0]],
                "answer": names[pairs[each.place][1]],
                "probability": round(each.probability, 4),
                "target": int(review.scores.top_classes[each.place]),
                "against": None if each.view.against is None else int(each.view.against),
                "cell": cells[each.place],
            }
            for each in review.answers(order[:most_pictures])
        ],
    }


def _classes_of_the_matrix(pairs: list[tuple[int, int]]) -> tuple[list[int], bool]:
    """Returns the classes to show, with preference for the most confused ones, and whether any are left out."""
    counts = Counter(pairs)
    mistakes_first = sorted(counts, key=lambda pair: (pair[0] == pair[1], -counts[pair]))
    classes = list(dict.fromkeys(index for pair in mistakes_first for index in pair))
    return sorted(classes[:MOST_CLASSES]), len(classes) > MOST_CLASSES


def encode_mean_map(mean: MeanMap, region: Tensor) -> EncodedMeanMap:
    return {
        "label": mean.label,
        "grid": (mean.values.shape[0], mean.values.shape[1]),
        "levels": encode(levels(mean.values)),
        "picture": encode(jpeg(mean.picture)),
        "pictures": mean.pictures,
        "region": marked_patches(region),
    }
