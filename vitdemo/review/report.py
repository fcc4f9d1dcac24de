"""Writes a review as one HTML file that needs no server. It reuses the page's charts, gallery and viewer."""

from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Any, NotRequired

from vitdemo.errors import InputError
from vitdemo.explaining.view import View
from vitdemo.figures.html_export import ExplainedPicture, ViewerSettings, explained_picture, page_with, viewer_settings
from vitdemo.files.disk import atomic_write
from vitdemo.review.result import Answer, Review
from vitdemo.review.shortcuts import Shortcut, suspect_region
from vitdemo.review.summary import EncodedMeanMap, ReviewSummary, encode_mean_map, summary
from vitdemo.review.value_review import ValueAnswer, ValueReview

EXPLAINED_MISTAKES = 48  # These get a map. Further mistakes are only named.
CLASSES_WITH_A_MEAN_MAP = 6  # the largest classes
FEWEST_FOR_A_MEAN, MOST_FOR_A_MEAN = 8, 24  # pictures


class ReportedMeanMap(EncodedMeanMap):
    verdict: NotRequired[str]  # Only a class that was tested for a shortcut has one.


class ReportData(ViewerSettings):
    """All that web/viewer/review-report.js shows."""

    summary: ReviewSummary
    explained: dict[int, ExplainedPicture]  # by the ids that `summary` gives the pictures
    means: list[ReportedMeanMap]


def check_report_name(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"A report is one .html file, and {path} is not.")


def save_report(review: Review | ValueReview, path: Path, shortcuts: Sequence[Shortcut] = ()) -> None:
    check_report_name(path)
    *_, page = report_steps(review, shortcuts)
    atomic_write(path.expanduser(), page)


def report_steps(review: Review | ValueReview, shortcuts: Sequence[Shortcut] = ()) -> Iterator[bytes]:
    """Yields empty bytes after each map, so that a server can run other work in between, and finally the HTML."""

    def explain(mistake: Any) -> ExplainedPicture:
        return explained_picture(review.explain(mistake), mistake.view)

    mistakes: Sequence[Answer | ValueAnswer] = review.mistakes(EXPLAINED_MISTAKES)
    explained = {}
    for mistake, shown in zip(mistakes, review.reader.map(explain, mistakes), strict=True):
        explained[review.pictures[mistake.place].position] = shown
        yield b""
    means = (yield from _mean_maps(review, shortcuts)) if isinstance(review, Review) else []
    data: ReportData = {"summary": summary(review), "explained": explained, "means": means, **viewer_settings(View())}
    yield page_with("viewer/report.html", data)


def _mean_maps(review: Review, shortcuts: Sequence[Shortcut]) -> Generator[bytes, None, list[ReportedMeanMap]]:
    """Returns the mean maps of the shortcuts that were tested, and of the largest classes."""
    means: list[ReportedMeanMap] = [
        {**encode_mean_map(each.mean, each.region), "verdict": each.verdict} for each in shortcuts
    ]
    counts = review.labels.bincount()
    for target in counts.argsort(descending=True, stable=True)[:CLASSES_WITH_A_MEAN_MAP].tolist():
        if counts[target] >= FEWEST_FOR_A_MEAN and all(each.mean.target != target for each in shortcuts):
            for mean in review.mean_map_steps(target, MOST_FOR_A_MEAN):  # noqa: B007  (Only the last one is used.)
                yield b""
            means.append({**encode_mean_map(mean, suspect_region(mean.values))})
    return means
