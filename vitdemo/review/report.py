"""A review as one HTML file that needs no server. It runs the page's own matrix, gallery and viewer."""

from collections.abc import Iterator, Sequence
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

EXPLAINED = 48  # mistakes. The others are only named.
MEAN_MAPS, MEAN_OF, FEWEST_FOR_A_MEAN = 6, 24, 8


def check_report_name(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"A report is one .html file, and {path} is not.")


def report_steps(review: Review, shortcuts: Sequence[Shortcut] = ()) -> Iterator[bytes]:
    """Nothing after each map that it makes, so that a server can let others have a turn; and at last the page."""

    def explain(mistake: Answer) -> dict[str, Any]:
        explanation = review.explain(mistake)
        return {"result": viewer_payload(explanation, mistake.view), "picture": encode(jpeg(explanation.image))}

    explained, mistakes = {}, review.mistakes(EXPLAINED)
    for mistake, shown in zip(mistakes, review.reader.map(explain, mistakes), strict=True):
        explained[review.pictures[mistake.place].position] = shown
        yield b""
    means = [encode_mean_map(each.mean, each.region) | {"verdict": each.verdict} for each in shortcuts]
    counts = review.labels.bincount()
    for target in counts.argsort(descending=True, stable=True)[:MEAN_MAPS].tolist():
        if counts[target] >= FEWEST_FOR_A_MEAN and all(each.mean.target != target for each in shortcuts):
            for mean in review.mean_map_steps(target, MEAN_OF):  # noqa: B007  (the last is wanted)
                yield b""
            means.append(encode_mean_map(mean, suspect_region(mean.values)))
    data = {"summary": summary(review), "explained": explained, "means": means}
    yield page_with("viewer/report.html", data | {"overlays": encode_overlays(), "view": asdict(View())})
