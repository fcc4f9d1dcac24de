"""The command `vitdemo evaluate`, which scores a model on labelled pictures and looks into its mistakes."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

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

INTERRUPTED = 130  # A shell gives this exit status to a command that Ctrl+C has stopped.


def evaluate(
    model: Annotated[str, Argument(help=MODEL_HELP)],
    data: Data,
    as_json: Annotated[bool, Option("--json", help="Print the result as one JSON object, with all mistakes.")] = False,
    out: Annotated[Path | None, Option(help="Write a report to this .html file.")] = None,
    mistakes: Annotated[
        int, Option(min=0, help="List this many of the worst mistakes, doubtful labels and changed answers.")
    ] = 10,
    findings: Annotated[
        bool,
        Option(
            "--findings",
            help="Find what the model goes by: erase the recurring cues of the largest classes, change all pictures, "
            "and rank both by what they cost.",
        ),
    ] = False,
    findings_for: Annotated[
        list[str] | None,
        Option(metavar="CLASS", help="Do that for this class. You can give this option several times."),
    ] = None,
    under: Annotated[
        list[str] | None,
        Option(
            metavar="CHANGE",
            help="Score again under grey, blur, mirror, brighter, zoom or shuffle. You can repeat this option.",
        ),
    ] = None,
    training_data: Annotated[
        str | None,
        Option(
            metavar="DATA",
            help="Search this data’s training split for the pictures that are most like each mistake, and for "
            "doubtful labels.",
        ),
    ] = None,
    similar: Annotated[int, Option(min=1, help="List this many similar pictures for each mistake.")] = 3,
    before: Annotated[
        str | None,
        Option(
            metavar="MODEL",
            help="Compare with this earlier model: which pictures are fixed, which are newly broken, and whether the "
            "difference is more than chance.",
        ),
    ] = None,
    before_architecture: Annotated[
        str | None, Option(help="The earlier model is a file of weights with another architecture than MODEL’s.")
    ] = None,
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
    """Measure a classifier’s accuracy or a regressor’s error, list the mistakes, and look for their causes.

    The data’s test split is used if it has one, or else its validation split, or else all of its pictures.
    Once the score is known, Ctrl+C stops and keeps the answers that are finished.
    """
    import vitdemo
    from vitdemo.cli.review_questions import ReviewQuestions
    from vitdemo.data.sources import open_splits
    from vitdemo.data.table_options import TableOptions
    from vitdemo.model.hardware import fit_threads
    from vitdemo.review.evaluating import AnyReview
    from vitdemo.review.findings.changes import change_for
    from vitdemo.review.reporting.report import check_report_name
    from vitdemo.review.result import Review
    from vitdemo.review.scoring.choosing_splits import outputs_of
    from vitdemo.review.value_review import no_shortcuts

    if out:
        check_report_name(out)
    changes = [change_for(name).name for name in under or ()]
    fit_threads()
    load = partial(vitdemo.load, precision=precision, task=task, device=device)
    loaded, earlier = load(model, architecture=architecture, image_size=image_size), None
    if (shortcut or findings or findings_for) and loaded.task.gives_values:
        raise no_shortcuts(loaded)
    if before:
        is_alike = not before_architecture and Path(before).suffix == Path(model).suffix and Path(before).is_file()
        earlier = load(
            before,
            architecture=architecture if is_alike else before_architecture,
            image_size=image_size if is_alike else None,
        )
    columns: dict[str, Any] = {"picture_column": picture_column, "label_column": label_column}
    tables: dict[str, Any] = {"table": table, "split_column": split_column, "picture_folder": picture_folder}
    training_columns = columns if training_data and _may_hold_a_table(Path(training_data).expanduser()) else {}
    if training_data and training_data != data:  # A mistake in its name should not come out only after the scoring.
        open_splits(training_data, options=TableOptions(outputs=outputs_of(loaded), **training_columns))
    review_of: Callable[..., AnyReview] = partial(vitdemo.evaluate, on=on, progress=True, **columns, **tables)
    review = review_of(loaded, data)
    questions = ReviewQuestions(review, as_json, mistakes)
    is_stopped = False
    try:
        questions.score()
        if isinstance(review, Review):  # Only the review knows the classes, since the data may have named them.
            for name in [*(findings_for or ()), *(shortcut or ())]:
                review.check_class(name)
        if earlier:
            try:
                earlier_review = review_of(earlier, data)
            except InputError as error:
                raise InputError(f"The earlier model, {earlier.title}, cannot be scored. {error}") from error
            questions.compare(earlier_review)
        if training_data:
            questions.similar(training_data, similar, **training_columns)
        for name in changes:
            questions.under(name)
        for name in shortcut or ():
            questions.shortcut(name)
        if findings:
            questions.findings(None)
        for name in findings_for or ():
            questions.findings(name)
    except InputError:
        if out:
            questions.save(out)  # The work so far may have taken long, so its report is kept.
        raise
    except KeyboardInterrupt:
        is_stopped = questions.result["stopped"] = True
        advice = " The report gets what was finished. Press Ctrl+C again to skip it." if out else ""
        typer.echo(f"Stopped.{advice}", err=True)
    questions.print_json()
    if out:
        questions.save(out)
    elif (findings or findings_for) and not as_json and not is_stopped:
        typer.echo("A terminal cannot show what each cue is. To see their crops, add --out report.html.")
    if is_stopped:
        raise typer.Exit(INTERRUPTED)


def _may_hold_a_table(path: Path) -> bool:
    return any(path.glob("*.[ct]sv")) if path.is_dir() else path.is_file()
