"""Converts a review to the JSON that web/viewer/review-mistakes.js draws, both on the page and in a report."""

from collections import Counter

from torch import Tensor
from typing_extensions import TypedDict

from vitdemo.data.labelled_pictures import summarise_left_out
from vitdemo.figures.colours import levels
from vitdemo.figures.payload import encode, jpeg
from vitdemo.model.class_search import numbered_name
from vitdemo.pictures.edits import marked_patches
from vitdemo.review.result import Answer, Review
from vitdemo.review.shortcuts import MeanMap
from vitdemo.review.value_plots import ValuePlot, value_plots
from vitdemo.review.value_review import ValueReview
from vitdemo.text import number_text

MOST_CLASSES = 10  # Further classes share one row and one column of the confusion matrix.


class ReviewedPicture(TypedDict):
    id: int
    file: str
    title: str  # a sentence with all of the following
    lines: list[str]  # These stand under its thumbnail. With `against`, the first is a wrong answer.
    target: int  # Its map shows the evidence for `target`, rather than for `against`.
    against: int | None
    cell: tuple[int, int] | None  # its row and column in the confusion matrix


class ReviewSummary(TypedDict):
    """A classifier's review has a confusion matrix, and a regressor's has plots instead."""

    title: str
    headline: str
    notes: list[str]
    left_out: list[str]
    left_out_count: int
    classes: list[str]  # the rows and columns of `confusion`
    confusion: list[list[int]]
    plots: list[ValuePlot]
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


def summary(review: Review | ValueReview, most_pictures: int | None = None) -> ReviewSummary:
    """Returns the review as JSON."""
    common = ReviewSummary(
        title=review.model.title,
        headline=review.headline,
        notes=review.notes,
        left_out=summarise_left_out(review.left_out),
        left_out_count=len(review.left_out),
        classes=[],
        confusion=[],
        plots=[],
        mistakes=len(review.pictures),
        true_classes=[],
        phrases=None,
        pictures=[],
    )
    if isinstance(review, ValueReview):
        return _with_values(common, review, most_pictures)
    return _with_classes(common, review, most_pictures)


def _with_values(common: ReviewSummary, review: ValueReview, most_pictures: int | None) -> ReviewSummary:
    """Adds the plots and the pictures, the one with the largest error first."""
    answers, has_several = review.mistakes(), len(review.model.labels) > 1
    pictures = [
        ReviewedPicture(
            id=review.pictures[each.place].position,
            file=each.file,
            title=each.sentence,
            lines=[each.label] * has_several + [f"said {number_text(each.answer)}", f"true {number_text(each.truth)}"],
            target=int(each.view.target or 0),
            against=None,
            cell=None,
        )
        for each in answers[:most_pictures]
    ]
    return {**common, "plots": value_plots(review, [each.place for each in answers]), "pictures": pictures}


def _with_classes(common: ReviewSummary, review: Review, most_pictures: int | None) -> ReviewSummary:
    """Adds the confusion matrix and the pictures.

    Those are the mistakes, the most confident first, and then the right answers, the least confident first.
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

    def reviewed(each: Answer) -> ReviewedPicture:
        truth, answer = (names[index] for index in pairs[each.place])
        against = None if each.view.against is None else int(each.view.against)
        return ReviewedPicture(
            id=review.pictures[each.place].position,
            file=each.file,
            title=f"{each.file} shows “{truth}”. The model answered “{answer}” with "
            f"{review.model.task.text(each.probability)}.",
            lines=[truth] if against is None else [answer, truth],
            target=int(review.scores.top_classes[each.place]),
            against=against,
            cell=cells[each.place],
        )

    return {
        **common,
        "classes": [names[index] for index in shown] + (["all others"] if has_others else []),
        "confusion": [[counts[row, col] for col in side] for row in side],
        "mistakes": int((~review.is_right).sum()),
        "true_classes": [(index, review.classes[index]) for index, _ in Counter(review.labels.tolist()).most_common()],
        "phrases": list(review.model.labels) if review.model.capabilities.typed_classes else None,
        "pictures": list(map(reviewed, review.answers(order[:most_pictures]))),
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
