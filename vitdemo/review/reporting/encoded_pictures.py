"""Converts similar pictures, doubtful labels and comparisons to the JSON that the page and a report draw."""

from collections.abc import Generator

from torch import Tensor
from typing_extensions import TypedDict

from vitdemo.figures.colours import levels
from vitdemo.figures.payload import encode, jpeg
from vitdemo.review.reporting.summary import ReviewedPicture, reviewed_pictures
from vitdemo.review.result import Answer, Review
from vitdemo.review.similar.similar_pictures import SIMILAR_NOTE, DoubtfulLabel, EmbeddedPictures
from vitdemo.review.value_review import ValueAnswer, ValueReview
from vitdemo.text import number_text

NEIGHBOURS = 5


class EncodedMap(TypedDict):
    grid: tuple[int, int]
    levels: str  # one byte for each patch, in base 64


class EncodedNeighbour(TypedDict):
    title: str
    lines: list[str]  # These stand under its thumbnail.
    picture: str  # a JPEG in base 64
    maps: tuple[EncodedMap, EncodedMap]  # what makes the two alike, in the chosen picture and in this one


class EncodedSimilar(TypedDict):
    """The pictures that are most like a chosen one. web/viewer/review-similar.js draws them."""

    picture: str  # the chosen picture, as a JPEG in base 64
    neighbours: list[EncodedNeighbour]
    verdict: str


class PictureGroup(TypedDict):
    heading: str
    pictures: list[ReviewedPicture]


class PictureGroups(TypedDict):
    """A verdict and the pictures that it is about. web/viewer/review-picture-groups.js draws them."""

    verdict: str
    groups: list[PictureGroup]


def similar_steps(
    review: Review | ValueReview, answer: Answer | ValueAnswer, training: EmbeddedPictures
) -> Generator[int, None, EncodedSimilar]:
    """Yields the number of neighbours whose maps are done, and returns them all."""
    neighbours = list[EncodedNeighbour]()
    for each in review.nearest(answer, training, NEIGHBOURS):
        why = each.why()
        truth = each.truth if isinstance(each.truth, str) else f"true {number_text(each.truth)}"
        marks = ["a copy"] * bool(each.copy_of) + ["doubtful"] * bool(each.doubtful)
        neighbours.append(
            EncodedNeighbour(
                title=f"{each.sentence}, at a similarity of {each.similarity:.2f}.",
                lines=[truth, f"{each.similarity:.2f}", *marks],
                picture=encode(jpeg(why.neighbour.image)),
                maps=(_encode_map(why.mistake_map), _encode_map(why.neighbour_map)),
            )
        )
        yield len(neighbours)
    verdict = f"{_searched(training)} {SIMILAR_NOTE}" if neighbours else "There is no other picture to compare it with."
    return {
        "picture": encode(jpeg(review.reader.prepare(review.pictures[answer.place]).picture)),
        "neighbours": neighbours,
        "verdict": verdict,
    }


def _encode_map(heat: Tensor) -> EncodedMap:
    return {"grid": (heat.shape[0], heat.shape[1]), "levels": encode(levels(heat))}


def _text(truth: str | float) -> str:
    return truth if isinstance(truth, str) else number_text(truth)


def _searched(training: EmbeddedPictures) -> str:
    unused = f", and {len(training.left_out):,} could not be used" if training.left_out else ""
    return f"The search covered {len(training.pictures):,} pictures{unused}."


def encode_doubtful(training: EmbeddedPictures) -> PictureGroups:
    model = training.reader.model

    def shown(each: DoubtfulLabel) -> ReviewedPicture:
        label = each.label or str(each.truth)
        return ReviewedPicture(
            id=training.pictures[each.place].position,
            file=each.file,
            title=each.sentence,
            wrong_answer=None,
            lines=[_text(each.truth), f"→ {_text(each.suggestion)}?"],
            target=model.labels.index(label) if label in model.labels else None,
            against=None,
            cell=None,
        )

    pictures = [shown(each) for each in training.doubtful_labels()]
    groups = (
        [PictureGroup(heading="Each label, and what its neighbours suggest", pictures=pictures)] if pictures else []
    )
    return {"verdict": f"{_searched(training)} {training.verdict}", "groups": groups}


def encode_comparison(before: Review | ValueReview, after: Review | ValueReview) -> PictureGroups:
    """Returns the fixed and the broken pictures of `after`, each with the answers of both models."""
    comparison, old_answers, new_answers = before.compare(after), before.outcomes().answers, after.outcomes().answers

    def group(heading: str, places: list[tuple[int, int]]) -> PictureGroup:
        pictures = reviewed_pictures(after, [place for _, place in places])
        for picture, (place, new_place) in zip(pictures, places, strict=True):
            answer = old_answers[place]
            picture["title"] = f"{picture['title'].removesuffix('.')}. The first model answered “{answer}”."
            if isinstance(after, Review):
                picture["lines"], picture["wrong_answer"] = [f"now {new_answers[new_place]}"], None
            picture["lines"] = [f"was {answer}", *picture["lines"]]
        return {"heading": f"{heading}: {len(places):,}", "pictures": pictures}

    headings = ("Smaller error", "Larger error") if isinstance(after, ValueReview) else ("Fixed", "Newly broken")
    models = f"The first model is “{before.model.title}”, and the second is “{after.model.title}”."
    return {
        "verdict": f"{models} {comparison.verdict}",
        "groups": list(map(group, headings, (comparison.fixed_places, comparison.broken_places))),
    }
