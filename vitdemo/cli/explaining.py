"""The command `vitdemo explain`."""

import json
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from vitdemo.cli.options import MODEL_HELP, Architecture, Device, InputSize, Task
from vitdemo.errors import InputError, check_range
from vitdemo.explaining.kinds import KINDS
from vitdemo.explaining.map_kind import Look
from vitdemo.figures import Format
from vitdemo.text import printable

if TYPE_CHECKING:
    from vitdemo.explaining.view import View
    from vitdemo.model.loaded import Model
    from vitdemo.pictures.edits import Edits

_SWITCHES = "Switch parts of the model off. Each option counts from 1, and may be repeated"
HEADS_LISTED = 5


def explain(
    images: Annotated[list[Path], Argument(help="The pictures to explain, or folders of them.", readable=False)],
    model: Annotated[str, Option(help=MODEL_HELP)] = "vit-s16",
    patch_size: Annotated[
        int | None, Option(help="Use patches of 8, 14, 16, 28, 32 or 56 pixels. Default: the model’s own size.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object per picture.")] = False,
    out: Annotated[
        Path | None,
        Option(help="Save the map to this .png, .svg, .pdf, .gif or .html file, or many maps to this folder."),
    ] = None,
    file_format: Annotated[
        Format,
        Option("--format", help="If --out is a folder, save the maps in this format."),
    ] = "png",
    kind: Annotated[
        str | None,
        Option(
            "--map", help=f"Compute this map: {', '.join(KINDS)}. Default: rollout, or class when --class is given."
        ),
    ] = None,
    target: Annotated[
        str | None,
        Option("--class", help="Show the evidence for this class, by name or index. Default: the most probable."),
    ] = None,
    against: Annotated[
        str | None, Option(help="Show the evidence for --class rather than for this other class.")
    ] = None,
    fine: Annotated[
        bool, Option("--fine", help="Compute the map at four times the resolution, which takes more passes.")
    ] = False,
    look: Annotated[Look, Option(help="Draw the saved map in this style.")] = "heat",
    bare: Annotated[bool, Option("--bare", help="Run the model without its adapter for this patch size.")] = False,
    layer: Annotated[int | None, Option(help="Show this layer or stage, counted from 1. Default: the last.")] = None,
    head: Annotated[
        int | None, Option(help="With --map attention, show this head, counted from 1. Default: the mean of all.")
    ] = None,
    patch: Annotated[int | None, Option(help="Show the map of this patch, counted from 0 in reading order.")] = None,
    off_head: Annotated[
        list[str] | None,
        Option(metavar="LAYER:HEAD", help="Switch this attention head off, as in 11:3.", rich_help_panel=_SWITCHES),
    ] = None,
    skip_layer: Annotated[
        list[int] | None, Option(metavar="LAYER", help="Skip this layer.", rich_help_panel=_SWITCHES)
    ] = None,
    off_neuron: Annotated[
        list[str] | None,
        Option(
            metavar="LAYER:NEURON", help="Switch this neuron of an MLP off, as in 7:120.", rich_help_panel=_SWITCHES
        ),
    ] = None,
    head_effects: Annotated[
        Literal["estimate", "exact"] | None,
        Option(help="Also print what the class’s log-odds lose without each attention head."),
    ] = None,
    classes: Annotated[
        list[str] | None, Option(help="Give SigLIP or CLIP these phrases as its classes, such as “a cat, a mug”.")
    ] = None,
    template: Annotated[
        str | None, Option(help="Put each phrase into this sentence, in place of {}. Default: the model’s own.")
    ] = None,
    frame: Annotated[
        Literal["whole", "crop"],
        Option(help="Use the whole picture, or the crop that the model is usually evaluated on."),
    ] = "whole",
    precision: Annotated[Literal["auto", "fp32"], Option(help="auto uses bf16 where that is faster.")] = "auto",
    architecture: Architecture = None,
    image_size: InputSize = None,
    task: Task = None,
    device: Device = None,
) -> None:
    """Classify pictures, and save heat maps that explain the answers."""
    from tqdm import tqdm

    import vitdemo
    from vitdemo.cli.explain_paths import plan_inputs, plan_outputs
    from vitdemo.cli.terminal_output import list_left_out
    from vitdemo.explaining.batches import explain_each
    from vitdemo.explaining.explanation import effects_record
    from vitdemo.figures.class_rows import class_rows

    files, passed_over = plan_inputs(images)
    list_left_out(passed_over)
    loaded = vitdemo.load(model, precision, architecture=architecture, image_size=image_size, task=task, device=device)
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
    if kind:
        loaded.require(*view.declaration.needs)
    edits = _switches(loaded, off_head or [], skip_layer or [], off_neuron or [])
    if head_effects:
        loaded.require("switches")
        loaded.require_classes()
    outputs = plan_outputs(files, out, f"-{view.kind}.{file_format}") if out else {}

    def describe(file: Path, explanation: vitdemo.Explanation) -> str:
        if outputs:
            explanation.save(outputs[file], view)
        effects, exact = None, head_effects == "exact"
        if head_effects:
            effects = effects_record(explanation, view.target, explanation.head_effects(view.target, exact), exact)
        if as_json:
            record: dict[str, Any] = {"file": str(file), **explanation.to_dict()}
            if is_asked:
                record["map"] = view.record(explanation)
            return json.dumps(record | ({"head_effects": effects} if effects else {}))
        rows = class_rows(explanation, vitdemo.View())
        answer = ", ".join(f"{row['label']} {row['text']} {row.get('change', '')}".strip() for row in rows)
        line = f"{file}: {answer or 'This model has no classes.'}"
        line = printable(f"{line} -> {outputs[file]}" if outputs else line)
        return f"{line}\n  {printable(_strongest_heads(effects))}" if effects else line

    failed = 0
    answers = zip(files, explain_each(loaded, files, patch_size, frame, describe, not bare, edits), strict=True)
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


def _switches(model: "Model", heads: list[str], layers: list[int], neurons: list[str]) -> "Edits":
    """Returns the edits for the command's options, which count from 1."""
    from vitdemo.pictures.edits import Edits

    if not (heads or layers or neurons):
        return Edits()
    model.require("switches")
    config = model.vit.config

    def from_zero(name: str, number: int, count: int) -> int:
        check_range(name, number, count, first=1)
        return number - 1

    def pair(name: str, text: str, count: int) -> tuple[int, int]:
        if not (match := re.fullmatch(r"(\d{1,9}):(\d{1,9})", text)):
            raise InputError(f"Give a {name} as its layer, a colon and its number, as in 2:1; this is {text!r}.")
        return from_zero("layer", int(match[1]), config.depth), from_zero(name, int(match[2]), count)

    return Edits(
        heads=tuple(pair("head", text, config.heads) for text in heads),
        layers=tuple(from_zero("layer", layer, config.depth) for layer in layers),
        neurons=tuple(pair("neuron", text, config.mlp_width) for text in neurons),
    )


def _strongest_heads(effects: dict[str, Any]) -> str:
    """Lists the heads with the largest effects, written as --off-head takes them."""
    rows = enumerate(effects["values"], 1)
    heads = sorted((-value, layer, head) for layer, row in rows for head, value in enumerate(row, 1))
    listed = ", ".join(f"{layer}:{head} ({-loss:.3g})" for loss, layer, head in heads[:HEADS_LISTED])
    verb = "loses" if effects["exact"] else "is estimated to lose"
    return f"“{effects['class']['label']}” {verb} most without these heads: {listed}"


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

    if layer is not None:
        check_range("layer", layer, model.family.layout.depth, first=1)
    if head is not None:
        model.require("attention")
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
