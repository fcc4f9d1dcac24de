"""The command `vitdemo evaluate`, which scores a model on labelled pictures."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from vitdemo.cli.options import (
    MODEL_HELP,
    Architecture,
    Device,
    InputSize,
    LabelColumn,
    PictureColumn,
    PictureFolder,
    SplitColumn,
    Table,
    Task,
)
from vitdemo.cli.training import Data
from vitdemo.errors import InputError
from vitdemo.text import number_text, printable, probability_text

if TYPE_CHECKING:
    from vitdemo.review.result import Review
    from vitdemo.review.value_review import ValueReview


def evaluate(
    model: Annotated[str, Argument(help=MODEL_HELP)],
    data: Data,
    as_json: Annotated[bool, Option("--json", help="Print the result as one JSON object, with all mistakes.")] = False,
    out: Annotated[Path | None, Option(help="Write a report to this .html file.")] = None,
    mistakes: Annotated[int, Option(min=0, help="List this many of the worst mistakes.")] = 10,
    shortcut: Annotated[
        list[str] | None,
        Option(
            metavar="CLASS",
            help="Test for a shortcut, such as a watermark: erase the region where this class’s evidence lies on "
            "average, and score again. You can give this option several times.",
        ),
    ] = None,
    on: Annotated[
        Literal["unseen", "training"],
        Option(help="Score the pictures that the model has not seen, or those that it was trained on."),
    ] = "unseen",
    precision: Annotated[Literal["auto", "fp32"], Option(help="auto uses bf16 where that is faster.")] = "auto",
    architecture: Architecture = None,
    image_size: InputSize = None,
    task: Task = None,
    device: Device = None,
    table: Table = None,
    picture_column: PictureColumn = None,
    label_column: LabelColumn = None,
    split_column: SplitColumn = None,
    picture_folder: PictureFolder = None,
) -> None:
    """Measure a classifier’s accuracy or a regressor’s error, and list the mistakes.

    The data’s test split is used if it has one, or else its validation split, or else all of its pictures.
    """
    import vitdemo
    from vitdemo.cli.terminal_output import list_left_out
    from vitdemo.model.hardware import fit_threads
    from vitdemo.review import value_review
    from vitdemo.review.report import check_report_name, save_report

    if out:
        check_report_name(out)
    fit_threads()
    loaded = vitdemo.load(model, precision, architecture=architecture, image_size=image_size, task=task, device=device)
    if shortcut and loaded.task.gives_values:
        raise value_review.no_shortcuts(loaded)
    result = vitdemo.evaluate(
        loaded,
        data,
        on=on,
        table=table,
        picture_column=picture_column,
        label_column=label_column,
        split_column=split_column,
        picture_folder=picture_folder,
        progress=True,
    )
    list_left_out(result.left_out)
    if not as_json:
        if isinstance(result, value_review.ValueReview):
            lines = _value_lines(result, mistakes)
        else:
            lines = _class_lines(result, mistakes)
        typer.echo("\n".join(map(printable, [*lines, "", result.headline, *result.notes])))
    try:
        shortcuts = [result.shortcut(name) for name in shortcut or ()]
    except InputError:
        if out:
            result.save(out)  # The scoring may have taken long, so its report is kept.
        raise
    if as_json:
        tested = [
            {"class": name, "region": each.region.tolist(), "mean_map": each.mean.values.tolist()}
            | {key: getattr(each, key).accuracy for key in ("before", "after", "control")}
            for name, each in zip(shortcut or (), shortcuts, strict=True)
        ]
        typer.echo(json.dumps(result.to_dict() | ({"shortcuts": tested} if tested else {})))
    for each in () if as_json else shortcuts:
        rows = ("".join("██" if is_erased else "··" for is_erased in row) for row in each.region.tolist())
        typer.echo("\n".join(["", *rows, printable(each.verdict)]))
    if out:
        save_report(result, out, shortcuts)
        typer.echo(printable(f"Saved {out}."), err=as_json)


def _class_lines(review: "Review", mistakes: int) -> list[str]:
    from vitdemo.cli.terminal_output import class_line

    lines = [class_line(*score) for score in review.class_scores()]
    if worst := review.mistakes(mistakes):
        lines += ["", "The most confident mistakes:"]
        lines += [
            f"{probability_text(each.probability):>7}  {each.file}: “{each.answer}”, not “{each.truth}”"
            for each in worst
        ]
    return lines


def _value_lines(review: "ValueReview", mistakes: int) -> list[str]:
    lines = [f"{'MAE':>11}  {'RMSE':>11}  {'R²':>7}  output"]
    for label, absolute, squared, r_squared, _ in review.output_scores():
        explained = "" if r_squared is None else f"{r_squared:.3f}"
        lines.append(f"{number_text(absolute):>11}  {number_text(squared):>11}  {explained:>7}  {label}")
    if worst := review.mistakes(mistakes):
        lines += ["", "The largest errors:"]
        lines += [f"{'+' * (each.error > 0) + number_text(each.error):>11}  {each.sentence}" for each in worst]
    return lines
