"""Writes a review as one HTML file that needs no server. It reuses the page's confusion matrix, gallery and viewer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from vitdemo.errors import InputError
from vitdemo.explaining.view import View
from vitdemo.figures.html_export import page_with
from vitdemo.figures.payload import encode, encode_overlays, jpeg, viewer_payload
from vitdemo.review.result import Answer, Review
from vitdemo.review.shortcuts import Shortcut, suspect_region
from vitdemo.review.summary import encode_mean_map, summary

EXPLAINED_MISTAKES = 48  # These get a map. Further mistakes are only named.
CLASSES_WITH_A_MEAN_MAP = 6  # the largest classes
FEWEST_FOR_A_MEAN, MOST_FOR_A_MEAN = 8, 24  # pictures


def check_report_name(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"A report is one .html file, and {path} is not.")


def report_steps(review: Review, shortcuts: Sequence[Shortcut] = ()) -> Iterator[bytes]:
    """Yields empty bytes after each map, so that a server can run other work in between, and finally the HTML."""

    def explain(mistake: Answer) -> dict[str, Any]:
        explanation = review.explain(mistake)
        return {"result": viewer_payload(explanation, mistake.view), "picture": encode(jpeg(explanation.image))}

    explained, mistakes = {}, review.mistakes(EXPLAINED_MISTAKES)
    for mistake, shown in zip(mistakes, review.reader.map(explain, mistakes), strict=True):
        explained[review.pictures[mistake.place].position] = shown
        yield b""
    means: list[Mapping[str, object]] = [
        {**encode_mean_map(each.mean, each.region), "verdict": each.verdict} for each in shortcuts
    ]
    counts = review.labels.bincount()
    for target in counts.argsort(descending=True, stable=True)[:CLASSES_WITH_A_MEAN_MAP].tolist():
        if counts[target] >= FEWEST_FOR_A_MEAN and all(each.mean.target != target for each in shortcuts):
            for mean in review.mean_map_steps(target, MOST_FOR_A_MEAN):  # noqa: B007  (Only the last one is used.)
                yield b""
            means.append(encode_mean_map(mean, suspect_region(mean.values)))
    data = {"summary": summary(review), "explained": explained, "means": means}
    yield page_with("viewer/report.html", data | {"overlays": encode_overlays(), "view": asdict(View())})
