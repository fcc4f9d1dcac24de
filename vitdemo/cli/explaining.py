"""The command `vitdemo explain`."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from vitdemo.cli.options import MODEL_HELP, Device, Task
from vitdemo.errors import InputError, check_range
from vitdemo.explaining.kinds import KINDS
from vitdemo.explaining.map_kind import Look
from vitdemo.figures import Format
from vitdemo.text import printable

if TYPE_CHECKING:
    from vitdemo.explaining.view import View
    from vitdemo.model.loaded import Model


def explain(
    images: Annotated[list[Path], Argument(help="Pictures, or folders of them.", readable=False)],
    model: Annotated[str, Option(help=MODEL_HELP)] = "vit-s16",
    patch_size: Annotated[int | None, Option(help="8, 14, 16, 28, 32 or 56. Default: the model’s own.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object per picture.")] = False,
    out: Annotated[Path | None, Option(help="A .png, .svg, .pdf, .gif or .html file, or a folder for many.")] = None,
    file_format: Annotated[
        Format,
        Option("--format", help="Of the files in an --out folder."),
    ] = "png",
    kind: Annotated[
        str | None,
        Option("--map", help=f"One of {', '.join(KINDS)}. Default: rollout, or class when --class is given."),
    ] = None,
    target: Annotated[
        str | None, Option("--class", help="A class’s name or index. Default: the most probable.")
    ] = None,
    against: Annotated[str | None, Option(help="Another class: why --class rather than this one?")] = None,
    fine: Annotated[
        bool, Option("--fine", help="A map at four times the grid’s resolution, from more passes.")
    ] = False,
    look: Annotated[Look, Option(help="How --out draws the map.")] = "heat",
    bare: Annotated[
        bool, Option("--bare", help="At a coarse patch size, run the weights without their adapter.")
    ] = False,
    layer: Annotated[int | None, Option(help="From 1, as on the page. Default: the last.")] = None,
    head: Annotated[int | None, Option(help="Of --map attention, from 1. Default: the mean of all.")] = None,
    patch: Annotated[int | None, Option(help="Whose map it is, from 0 in reading order.")] = None,
    classes: Annotated[
        list[str] | None, Option(help="For SigLIP and CLIP: phrases with commas between them, such as “a cat, a mug”.")
    ] = None,
    template: Annotated[
        str | None, Option(help="A sentence with {} for each phrase. Default: the model’s own.")
    ] = None,
    frame: Annotated[
        Literal["whole", "crop"], Option(help="All of the picture, or the weights’ evaluation crop.")
    ] = "whole",
    precision: Annotated[Literal["auto", "fp32"], Option()] = "auto",
    task: Task = None,
    device: Device = None,
) -> None:
    """Print the classes of pictures, and save their maps."""
    from tqdm import tqdm

    import vitdemo
    from vitdemo.cli.explain_paths import plan_inputs, plan_outputs
    from vitdemo.cli.terminal_output import list_left_out
    from vitdemo.explaining.batches import explain_each
    from vitdemo.figures.payload import class_rows

    files, passed_over = plan_inputs(images)
    list_left_out(passed_over)
    loaded = vitdemo.load(model, precision, task=task, device=device)
    if classes or template:
        loaded = loaded.with_classes(",".join(classes or ()), template)
    elif loaded.capabilities.typed_classes and not loaded.labels and not out:
        raise InputError(f"{loaded.title} takes its classes from you: add --classes “a cat, a dog”.")
    for sentence in loaded.assumptions:
        typer.echo(printable(f"{loaded.title}: {sentence}"), err=True)
    patch_size = loaded.patch_size if patch_size is None else patch_size
    loaded.check(patch_size, frame)
    is_asked = fine or (kind, target, against, layer, head, patch) != (None,) * 6
    view = replace(_view(loaded, kind, target, against, layer, head, patch=patch, fine=fine or None), look=look)
    outputs = plan_outputs(files, out, f"-{view.kind}.{file_format}") if out else {}

    def describe(file: Path, explanation: vitdemo.Explanation) -> str:
        if outputs:
            explanation.save(outputs[file], view)
        if as_json:
            record: dict[str, Any] = {"file": str(file), **explanation.to_dict()}
            if is_asked:
                record["map"] = view.record(explanation)
            return json.dumps(record)
        answer = ", ".join(f"{row['label']} {row['text']}" for row in class_rows(explanation, vitdemo.View()))
        line = f"{file}: {answer or 'This model has no classes.'}"
        return printable(f"{line} -> {outputs[file]}" if outputs else line)

    failed = 0
    answers = zip(files, explain_each(loaded, files, patch_size, frame, describe, adapted=not bare), strict=True)
    hide_bar = None if len(files) > 1 else True  # With None, tqdm hides it only if there is no terminal.
    for file, answer in tqdm(answers, total=len(files), unit="picture", disable=hide_bar, leave=False):
        if isinstance(answer, InputError):
            failed += 1
            tqdm.write(printable(f"{file}: {answer}"), sys.stderr)
        else:
            tqdm.write(answer, sys.stdout)
    if failed and len(files) > 1:
        typer.echo(f"{failed} of {len(files)} files could not be explained.", err=True)
    raise typer.Exit(bool(failed))


def _view(
    model: "Model",
    kind: str | None,
    target: str | None,
    against: str | None,
    layer: int | None,
    head: int | None,
    **others: Any,
) -> "View":
    """Returns the view for the command's options, which count layers and heads from 1."""
    from vitdemo.explaining.view import View

    if layer is not None or head is not None:
        model.require("tokens")
    if layer is not None:
        check_range("layer", layer, model.family.layout.depth, first=1)
    if head is not None:
        check_range("head", head, model.family.layout.heads, first=1)
    return View.from_options(
        model,
        kind,
        layer=None if layer is None else layer - 1,
        head=None if head is None else head - 1,
        target=None if target is None else model.class_index(target),
        against=None if against is None else model.class_index(against),
        **others,
    )
