"""Asks a review the questions that `vitdemo evaluate` was given, and prints each answer as soon as it is known."""

import json
from pathlib import Path
from typing import Any, cast

import typer
from tqdm import tqdm

from vitdemo.cli.terminal_output import class_line, list_left_out
from vitdemo.review.evaluating import AnyReview
from vitdemo.review.findings.changes import CHANGES
from vitdemo.review.findings.finding_types import Finding, Findings
from vitdemo.review.findings.shortcuts import Shortcut
from vitdemo.review.fixes import ReviewComparison
from vitdemo.review.reporting.report import save_report
from vitdemo.review.result import Review
from vitdemo.review.similar.searching_review import progress_bar
from vitdemo.review.similar.similar_pictures import DOUBTS_NOTE, SIMILAR_NOTE, EmbeddedPictures
from vitdemo.review.steps import reported, result_of
from vitdemo.review.value_review import ValueReview, no_shortcuts
from vitdemo.text import number_text, printable, probability_text


class ReviewQuestions:
    """Collects the answers for the JSON object and for the report. `listed` limits the terminal's lists."""

    def __init__(self, review: AnyReview, as_json: bool, listed: int) -> None:
        self.review, self._as_json, self._listed = review, as_json, listed
        self.result: dict[str, Any] = review.to_dict() if as_json else {}
        self._shortcuts, self._findings = list[Shortcut](), list[Findings[Finding]]()
        self._under = dict[str, AnyReview]()
        self._training: EmbeddedPictures | None = None
        self._before: AnyReview | None = None

    def score(self) -> None:
        review = self.review
        list_left_out(review.left_out)
        self._print(*_score_lines(review), *_mistake_lines(review, self._listed), "", review.headline, *review.notes)

    def compare(self, before: AnyReview) -> None:
        found, self._before = before.compare(self.review), before
        self.result["comparison"] = found.to_dict()
        heading = f"From {before.model.title} to {self.review.model.title}:"
        self._print("", heading, found.verdict, *self._changed_lines(before, found))

    def shortcut(self, name: str) -> None:
        with _status_line(f"Testing “{name}” for a shortcut…"):
            self._shortcuts.append(found := self.review.shortcut(name))
        tested = {"class": name, "region": found.region.tolist(), "mean_map": found.mean.values.tolist()}
        accuracies = {key: getattr(found, key).accuracy for key in ("before", "after", "control")}
        self.result.setdefault("shortcuts", []).append(tested | accuracies | {"verdict": found.verdict})
        rows = ("".join("██" if is_erased else "··" for is_erased in row) for row in found.region.tolist())
        self._print("", *rows, found.verdict)

    def findings(self, name: str | None) -> None:
        if not isinstance(self.review, Review):
            raise no_shortcuts(self.review.model)
        with progress_bar("", True) as bar:
            for found in self.review.finding_steps(name):
                bar.set_description_str(printable(found.status.removesuffix("…")), refresh=False)
                bar.update(found.done - bar.n)
        self._findings.append(found)
        self.result.setdefault("findings", []).append({"class": name} | found.to_dict())
        about = "" if name is None else f" for “{name}”"
        self._print("", f"The findings{about}, by the fall in accuracy beyond a control:", *found.lines, found.verdict)

    def under(self, name: str) -> None:
        phrase, total = CHANGES[name].phrase, len(self.review.pictures)
        with progress_bar(f"Scoring the pictures {phrase}", True) as bar:
            steps = reported(self.review.under_steps(name), lambda done: bar.update(done / total - bar.n))
            self._under[name] = changed = cast(AnyReview, result_of(steps))
        self.result.setdefault("under", {})[name] = changed.to_dict()
        self._print("", f"With the pictures {phrase}:", *_score_lines(changed), changed.headline)

    def similar(self, data: str, count: int, **table_options: Any) -> None:
        review = self.review
        self._training = embedded = review.embed(data, progress=True, **table_options)
        list_left_out(sorted({*embedded.left_out} - {*review.left_out}))
        mistakes, doubtful = review.mistakes(None if self._as_json else self._listed), embedded.doubtful_labels()
        lines = ["", f"The most similar of {len(embedded.pictures):,} pictures in {data}:"] if mistakes else []
        neighbours = []
        with progress_bar("Searching for similar pictures", True) as bar:
            for mistake in mistakes:
                found = review.nearest(mistake, embedded, count)
                neighbours.append([each.to_dict() for each in found])
                lines += [mistake.file, *(f"{each.similarity:7.2f}  {each.sentence}" for each in found)]
                bar.update(1 / len(mistakes))
        for entry, similar in zip(self.result.get("mistakes", ()), neighbours, strict=False):
            entry["similar"] = similar
        self.result["training_data"] = {
            "pictures": len(embedded.pictures),
            "doubtful_labels": [each.to_dict() for each in doubtful],
            "left_out": embedded.left_out,
            "notes": [SIMILAR_NOTE, DOUBTS_NOTE],
        }
        self._print(*lines, *[SIMILAR_NOTE] * bool(mistakes), "", embedded.verdict)
        self._print(*self._shortened([each.sentence for each in doubtful]))

    def print_json(self) -> None:
        if self._as_json:
            typer.echo(json.dumps(self.result))

    def save(self, path: Path) -> None:
        with _status_line("Making the report…") as line:
            save_report(
                self.review,
                path,
                self._shortcuts,
                findings=self._findings,
                under=self._under,
                training=self._training,
                before=self._before,
                on_step=line.set_description_str,
            )
        typer.echo(printable(f"Saved {path}."), err=self._as_json)

    def _changed_lines(self, before: AnyReview, found: ReviewComparison) -> list[str]:
        old, new, lines = before.outcomes(), self.review.outcomes(), []
        is_regressor = isinstance(before, ValueReview)
        titles = ("The error fell most for:", "It rose most for:") if is_regressor else ("Fixed:", "Newly broken:")
        for title, pairs in zip(titles, (found.fixed_places, found.broken_places), strict=True):
            form = "{}: from {} to {}" if is_regressor else "{}: from “{}” to “{}”"
            changes = [
                form.format(new.files[second], old.answers[first], new.answers[second]) for first, second in pairs
            ]
            lines += [title, *self._shortened(changes)] if changes and self._listed else []
        return lines

    def _shortened(self, lines: list[str]) -> list[str]:
        more = [f"and {len(lines) - self._listed:,} more"] if len(lines) > self._listed > 0 else []
        return [f"  {line}" for line in [*lines[: self._listed], *more]]

    def _print(self, *lines: str) -> None:
        if lines and not self._as_json:
            typer.echo("\n".join(map(printable, lines)))


def _status_line(text: str) -> "tqdm[Any]":
    """Returns a line that says what is being done, for work of unknown length. It shows only in a terminal."""
    return tqdm(desc=printable(text), bar_format="{desc} {elapsed}", disable=None, leave=False)


def _score_lines(review: AnyReview) -> list[str]:
    if isinstance(review, Review):
        return [class_line(*score) for score in review.class_scores()]
    lines = [f"{'MAE':>11}  {'RMSE':>11}  {'R²':>7}  output"]
    for label, absolute, squared, r_squared, _ in review.output_scores():
        explained = "" if r_squared is None else f"{r_squared:.3f}"
        lines.append(f"{number_text(absolute):>11}  {number_text(squared):>11}  {explained:>7}  {label}")
    return lines


def _mistake_lines(review: AnyReview, count: int) -> list[str]:
    if isinstance(review, Review):
        title = "The most confident mistakes:"
        lines = [
            f"{probability_text(each.probability):>7}  {each.file}: “{each.answer}”, not “{each.truth}”"
            for each in review.mistakes(count)
        ]
    else:
        title, worst = "The largest errors:", review.mistakes(count)
        lines = [f"{'+' * (each.error > 0) + number_text(each.error):>11}  {each.sentence}" for each in worst]
    return ["", title, *lines] if lines else []
