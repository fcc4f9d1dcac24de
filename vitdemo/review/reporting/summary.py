"""Converts a review to the JSON that web/viewer/review-mistakes.js draws, both on the page and in a report."""

from collections import Counter
from collections.abc import Sequence

from typing_extensions import TypedDict

from vitdemo.data.labelled_pictures import summarise_left_out
from vitdemo.model.class_search import numbered_name
from vitdemo.review.reporting.value_plots import ValuePlot, value_plots
from vitdemo.review.result import Answer, Review
from vitdemo.review.value_review import ValueAnswer, ValueReview
from vitdemo.text import number_text

MOST_CLASSES = 10  # Further classes share one row and one column of the confusion matrix.


class ReviewedPicture(TypedDict):
    id: int
    file: str
    title: str  # a sentence with all of the following
    wrong_answer: str | None  # It stands under the thumbnail, struck out.
    lines: list[str]  # These follow it.
    target: int | None  # Its map shows the evidence for `target`, rather than for `against`.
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
    true_classes: list[tuple[int, str]]  # the index and name of each class that has pictures, the most confused first
    phrases: list[str] | None  # the classes of a model with a text tower
    pictures: list[ReviewedPicture]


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


def reviewed_pictures(review: Review | ValueReview, places: Sequence[int]) -> list[ReviewedPicture]:
    """Returns the tiles of the pictures with these indices."""
    names = _shown_names(review) if isinstance(review, Review) else []

    def reviewed(each: Answer | ValueAnswer) -> ReviewedPicture:
        if isinstance(each, ValueAnswer):
            values = [f"said {number_text(each.answer)}", f"true {number_text(each.truth)}"]
            title, wrong_answer, lines = each.sentence, None, [each.label] * (len(review.model.labels) > 1) + values
        else:
            assert isinstance(review, Review)
            truth, answer = (names[int(classes[each.place])] for classes in (review.labels, review.predictions))
            probability = review.model.task.text(each.probability)
            title = f"{each.file} shows “{truth}”. The model answered “{answer}” with {probability}."
            wrong_answer, lines = None if each.view.against is None else answer, [truth]
        return ReviewedPicture(
            id=review.pictures[each.place].position,
            file=each.file,
            title=title,
            wrong_answer=wrong_answer,
            lines=lines,
            target=int(each.view.target or 0),
            against=None if each.view.against is None else int(each.view.against),
            cell=None,
        )

    return list(map(reviewed, review.answers(places)))


def _shown_names(review: Review) -> list[str]:
    """Returns the classes' names. Where those are only assumed, each has the model's number for its class."""
    names = list(review.classes)
    if review.names_are_assumed:
        for index in {index for data_class, index in review.match.indices.items() if data_class.name == names[index]}:
            names[index] = numbered_name(names[index], index)
    return names


def _with_values(common: ReviewSummary, review: ValueReview, most_pictures: int | None) -> ReviewSummary:
    """Adds the plots and the pictures, the one with the largest error first."""
    order = review.worst_first()
    return {**common, "plots": value_plots(review, order), "pictures": reviewed_pictures(review, order[:most_pictures])}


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
    names, pictures = _shown_names(review), reviewed_pictures(review, order[:most_pictures])
    return {
        **common,
        "classes": [names[index] for index in shown] + (["all others"] if has_others else []),
        "confusion": [[counts[row, col] for col in side] for row in side],
        "mistakes": int((~review.is_right).sum()),
        "true_classes": [(index, review.classes[index]) for index in _suspects(pairs)],
        "phrases": list(review.model.labels) if review.model.capabilities.typed_classes else None,
        "pictures": [{**picture, "cell": cells[place]} for picture, place in zip(pictures, order, strict=False)],
    }


def _suspects(pairs: list[tuple[int, int]]) -> list[int]:
    """Returns the true classes of these pairs of a truth and an answer, in the order in which to look for cues.

    The class that takes part in most mistakes comes first. Of two such, it is the one that is more often the wrong
    answer, since its cue may be what misleads the model. Otherwise the larger class comes first.
    """
    sizes, mistakes = Counter(truth for truth, _ in pairs), [pair for pair in pairs if pair[0] != pair[1]]
    missed, answered = Counter(truth for truth, _ in mistakes), Counter(answer for _, answer in mistakes)
    return sorted(sizes, key=lambda index: (-missed[index] - answered[index], -answered[index], -sizes[index]))


def _classes_of_the_matrix(pairs: list[tuple[int, int]]) -> tuple[list[int], bool]:
    """Returns the classes to show, with preference for the most confused ones, and whether any are left out."""
    counts = Counter(pairs)
    mistakes_first = sorted(counts, key=lambda pair: (pair[0] == pair[1], -counts[pair]))
    classes = list(dict.fromkeys(index for pair in mistakes_first for index in pair))
    return sorted(classes[:MOST_CLASSES]), len(classes) > MOST_CLASSES
