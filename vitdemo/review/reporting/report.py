"""Writes a review as one HTML file that needs no server. It reuses the scripts that draw the review on the page."""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NotRequired

from torch import Tensor
from typing_extensions import TypedDict

from vitdemo.data.labelled_pictures import LabelledPicture
from vitdemo.data.sources import DataSource
from vitdemo.errors import InputError, check_type
from vitdemo.explaining.view import View
from vitdemo.figures.colours import levels
from vitdemo.figures.html_export import ExplainedPicture, ViewerSettings, explained_picture, page_with, viewer_settings
from vitdemo.figures.payload import encode, jpeg
from vitdemo.files.disk import atomic_write
from vitdemo.pictures.edits import marked_patches
from vitdemo.review.findings.finding_types import Findings
from vitdemo.review.findings.shortcuts import MeanMap, Shortcut, suspect_region
from vitdemo.review.reporting.encoded_findings import EncodedFindings, encode_changes, encode_findings
from vitdemo.review.reporting.encoded_pictures import (
    EncodedSimilar,
    PictureGroups,
    encode_comparison,
    encode_doubtful,
    similar_steps,
)
from vitdemo.review.reporting.summary import ReviewedPicture, ReviewSummary, summary
from vitdemo.review.result import Review
from vitdemo.review.scoring.picture_reader import Reader
from vitdemo.review.similar.similar_pictures import EmbeddedPictures
from vitdemo.review.steps import reported, result_of
from vitdemo.review.value_review import ValueReview

EXPLAINED_MISTAKES = 48  # These get a map. Further mistakes are only named.
FEWEST_EXPLAINED = 8  # If there are fewer mistakes, the least confident right answers fill up this number.
EXPLAINED_IN_A_GROUP = 24  # of the doubtful labels, of the fixed pictures, and of the broken ones
MISTAKES_WITH_NEIGHBOURS = 12
CLASSES_WITH_A_MEAN_MAP = 6  # the largest classes
FEWEST_FOR_A_MEAN, MOST_FOR_A_MEAN = 8, 24  # pictures

Explained = dict[int, ExplainedPicture]  # by the pictures' ids


class ReportedMeanMap(TypedDict):
    label: str
    grid: tuple[int, int]
    levels: str  # one byte for each patch, in base 64
    picture: str  # a JPEG of the mean picture, in base 64
    pictures: int
    region: list[int]  # the patches that stand out
    verdict: NotRequired[str]  # Only a class that was tested for a shortcut has one.


class ReportedClass(TypedDict):
    label: str
    found: EncodedFindings | None
    explained: Explained  # the pictures of its crops
    mean: ReportedMeanMap | None


class ReportedGroups(PictureGroups):
    explained: Explained


class ReportData(ViewerSettings):
    """All that web/viewer/review-report.js shows. What was not tested is None, and gets no page."""

    summary: ReviewSummary
    explained: Explained
    classes: list[ReportedClass]
    similar: dict[int, EncodedSimilar] | None  # by the id of the mistake
    doubtful: ReportedGroups | None
    comparison: ReportedGroups | None


@dataclass(frozen=True)
class Results:
    """What a report shows beside the review itself."""

    shortcuts: Sequence[Shortcut] = ()
    findings: Sequence[EncodedFindings] = ()
    training: EmbeddedPictures | None = None
    comparison: PictureGroups | None = None


def check_report_name(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"A report is one .html file, and {path} is not.")


def save_report(
    review: Review | ValueReview,
    path: Path,
    shortcuts: Sequence[Shortcut] | Shortcut = (),
    *,
    findings: Findings[Any] | Sequence[Findings[Any]] = (),
    under: Mapping[str, Review | ValueReview] | None = None,
    training: DataSource | EmbeddedPictures | None = None,
    before: Review | ValueReview | None = None,
    on_step: Callable[[str], object] = id,
) -> None:
    """Writes the report, and tells `on_step` what it is doing. `Review.save` describes the other arguments."""
    check_report_name(path)
    if before is not None:
        check_type(before, type(review), "`before` must be an earlier review of the same kind, from vitdemo.evaluate.")
    results = Results(
        [shortcuts] if isinstance(shortcuts, Shortcut) else shortcuts,
        [*_encode_lists(review, findings), *_encode_under(review, under)],
        comparison=None if before is None else encode_comparison(before, review),
        training=None if training is None else review.embed(training),
    )
    atomic_write(path.expanduser(), result_of(reported(report_steps(review, results), on_step)))


def _encode_lists(review: Review | ValueReview, findings: Any) -> list[EncodedFindings]:
    """Takes one list of findings, or a list of such lists."""
    lists = findings if isinstance(findings, list | tuple) and not isinstance(findings, Findings) else [findings]
    if not all(isinstance(each, Findings) and each.review is review for each in lists):
        raise InputError("`findings` must be a result of this review’s findings() or cues(), or a list of those.")
    return list(map(encode_findings, lists))


def _encode_under(
    review: Review | ValueReview, under: Mapping[str, Review | ValueReview] | None
) -> list[EncodedFindings]:
    if not under:
        return []
    if not isinstance(under, Mapping) or any(
        getattr(each, "pictures", 0) != review.pictures for each in under.values()
    ):
        raise InputError("`under` must be a dict from names to results of this review’s under().")
    return [encode_changes(review, under)]


def report_steps(review: Review | ValueReview, results: Results) -> Generator[str, None, bytes]:
    """Yields what it is doing after each map, so that a server can run other work in between, and returns the HTML."""
    shown, training = summary(review), results.training
    worst = shown["pictures"][: max(FEWEST_EXPLAINED, min(shown["mistakes"], EXPLAINED_MISTAKES))]
    data: ReportData = {
        "summary": shown,
        "explained": (yield from _explaining("the mistakes", review.reader, review.pictures, worst)),
        "classes": (yield from _classes(review, results)),
        "similar": None,
        "doubtful": None,
        "comparison": None,
        **viewer_settings(View()),
    }
    if training:
        data["similar"] = yield from _similar(review, training, worst[: shown["mistakes"] or None])
        data["doubtful"] = yield from _groups("the doubtful labels", training, encode_doubtful(training))
    if results.comparison:
        data["comparison"] = yield from _groups("the fixed and broken pictures", review, results.comparison)
    return page_with("viewer/report.html", data)


def _explaining(
    what: str, reader: Reader, pictures: list[LabelledPicture], chosen: Iterable[ReviewedPicture]
) -> Generator[str, None, Explained]:
    """Returns the chosen pictures with the maps that the page would open for them."""
    by_id, explained = {picture.position: picture for picture in pictures}, Explained()

    def explain(each: ReviewedPicture) -> tuple[int, ExplainedPicture]:
        view = View("class", target=each["target"], against=each["against"])
        return each["id"], explained_picture(reader.explain(by_id[each["id"]], view), view)

    for number, result in reader.map(explain, list({each["id"]: each for each in chosen}.values())):
        explained[number] = result
        yield f"Explaining {what}…"
    return explained


def _groups(
    what: str, source: Review | ValueReview | EmbeddedPictures, groups: PictureGroups
) -> Generator[str, None, ReportedGroups]:
    chosen = [picture for group in groups["groups"] for picture in group["pictures"][:EXPLAINED_IN_A_GROUP]]
    return {**groups, "explained": (yield from _explaining(what, source.reader, source.pictures, chosen))}


def _similar(
    review: Review | ValueReview, training: EmbeddedPictures, worst: list[ReviewedPicture]
) -> Generator[str, None, dict[int, EncodedSimilar]]:
    places, similar = {picture.position: place for place, picture in enumerate(review.pictures)}, {}
    for answer in review.answers([places[each["id"]] for each in worst[:MISTAKES_WITH_NEIGHBOURS]]):
        steps = reported(similar_steps(review, answer, training), lambda _: "Finding similar pictures…")
        similar[review.pictures[answer.place].position] = yield from steps
    return similar


def _classes(review: Review | ValueReview, results: Results) -> Generator[str, None, list[ReportedClass]]:
    """Returns the lists of findings, each with its class's mean map, and then the other mean maps."""
    means = (yield from _mean_maps(review, results.shortcuts)) if isinstance(review, Review) else []
    classes = []
    for found in results.findings:
        pictures = [crop["picture"] for finding in found["findings"] for crop in finding["crops"]]
        explained = yield from _explaining("the cues’ pictures", review.reader, review.pictures, pictures)
        if mean := next((each for each in means if each["label"] == found["label"]), None):
            means.remove(mean)
        classes.append(ReportedClass(label=found["label"], found=found, explained=explained, mean=mean))
    return classes + [ReportedClass(label=mean["label"], found=None, explained={}, mean=mean) for mean in means]


def _mean_maps(review: Review, shortcuts: Sequence[Shortcut]) -> Generator[str, None, list[ReportedMeanMap]]:
    """Returns the mean maps of the shortcuts that were tested, and of the largest classes."""
    means: list[ReportedMeanMap] = [
        {**_encode_mean_map(each.mean, each.region), "verdict": each.verdict} for each in shortcuts
    ]
    counts = review.labels.bincount()
    for target in counts.argsort(descending=True, stable=True)[:CLASSES_WITH_A_MEAN_MAP].tolist():
        if counts[target] >= FEWEST_FOR_A_MEAN and all(each.mean.target != target for each in shortcuts):
            for mean in review.mean_map_steps(target, MOST_FOR_A_MEAN):  # noqa: B007  (Only the last one is used.)
                yield "Averaging the maps of each class…"
            means.append(_encode_mean_map(mean, suspect_region(mean.values)))
    return means


def _encode_mean_map(mean: MeanMap, region: Tensor) -> ReportedMeanMap:
    return {
        "label": mean.label,
        "grid": (mean.values.shape[0], mean.values.shape[1]),
        "levels": encode(levels(mean.values)),
        "picture": encode(jpeg(mean.picture)),
        "pictures": mean.pictures,
        "region": marked_patches(region),
    }
