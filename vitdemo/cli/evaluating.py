"""The command `vitdemo evaluate`, which scores a model on labelled pictures."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from vitdemo.cli.options import MODEL_HELP, Device, LabelColumn, PictureColumn, PictureFolder, SplitColumn, Table, Task
from vitdemo.cli.training import Data
from vitdemo.errors import InputError
from vitdemo.text import printable, probability_text


def evaluate(
    model: Annotated[str, Argument(help=MODEL_HELP)],
    data: Data,
    as_json: Annotated[bool, Option("--json", help="Print the result as one JSON object, with all mistakes.")] = False,
    out: Annotated[Path | None, Option(help="Write a report to this .html file.")] = None,
    mistakes: Annotated[int, Option(min=0, help="List this many of the most confident mistakes.")] = 10,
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
    task: Task = None,
    device: Device = None,
    table: Table = None,
    picture_column: PictureColumn = None,
    label_column: LabelColumn = None,
    split_column: SplitColumn = None,
    picture_folder: PictureFolder = None,
) -> None:
    """Measure a model’s accuracy, and list its mistakes.

    The data’s test split is used if it has one, or else its validation split, or else all of its pictures.
    """
    import vitdemo
    from vitdemo.cli.terminal_output import class_line, list_left_out
    from vitdemo.model.hardware import fit_threads
    from vitdemo.review.report import check_report_name

    if out:
        check_report_name(out)
    fit_threads()
    result = vitdemo.evaluate(
        vitdemo.load(model, precision, task=task, device=device),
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
        lines = [class_line(*score) for score in result.class_scores()]
        if worst := result.mistakes(mistakes):
            lines += ["", "The most confident mistakes:"]
            lines += [
                f"{probability_text(each.probability):>7}  {each.file}: “{each.answer}”, not “{each.truth}”"
                for each in worst
            ]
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
        result.save(out, shortcuts)
        typer.echo(printable(f"Saved {out}."), err=as_json)
