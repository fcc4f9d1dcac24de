"""`train` trains a ViT or a small CNN from random weights."""

import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import TypeAdapter

from vitdemo.data.labelled_pictures import with_few
from vitdemo.data.sources import DataSource, open_data
from vitdemo.data.table_options import TableOptions
from vitdemo.data.validation_split import class_counts, digest, for_training
from vitdemo.errors import InputError, check_choice
from vitdemo.loading.saved_runs import Record, Run, check_free
from vitdemo.model.hardware import choose_device
from vitdemo.pictures.fingerprints import Fingerprints, TrainingFingerprints
from vitdemo.pictures.framing import Preprocessing
from vitdemo.training.distributed import join_processes
from vitdemo.training.loop import Listener, fit
from vitdemo.training.optimiser_step import OptimiserStep
from vitdemo.training.randomness import restoring_generators, seed_generators
from vitdemo.training.recipes import RECIPES, Budget, Recipe

PREPROCESSING = Preprocessing((0.5, 0.5, 0.5), (0.25, 0.25, 0.25), 1, "squash", "bicubic")
MINUTES = 3
SHAPES_EPOCHS = 5  # The budget is in epochs, so that a slow machine learns the task too.


def train(
    data: DataSource,
    out: str | os.PathLike[str],
    recipe: str | None = None,
    *,
    minutes: float | None = None,
    epochs: int | None = None,
    resume: bool = False,
    overwrite: bool = False,
    precision: Literal["auto", "fp32"] | None = None,
    device: str | torch.device | None = None,
    title: str | None = None,
    table: str | None = None,
    picture_column: str | None = None,
    label_column: str | Sequence[str] | None = None,
    split_column: str | None = None,
    picture_folder: str | os.PathLike[str] | None = None,
    listener: Listener | None = None,
    **changes: Any,
) -> Run:
    """Trains a model from scratch, and saves the run to `out`.

    The `recipe` is "vit", "hybrid", "cnn" or "tutorial", and `changes` override its settings, as in depth=6. `resume`
    continues from the last save in `out` with that run's settings. A budget given with it is the new total.

    `data` and the options from `table` to `picture_folder` are the same as for `evaluate`.
    """
    out, listener, device = Path(out).expanduser(), listener or Listener(), choose_device(device)
    check_choice("precision", precision or "auto", ("auto", "fp32"))
    budget = Budget(minutes, epochs) if (minutes, epochs) != (None, None) else None
    run = Run.open(out) if resume else None
    if run:
        name, chosen = _saved_recipe(run, recipe, changes)
        budget = budget or Budget(**run.record.settings["budget"])
        precision = precision or run.record.settings["precision"]
    else:
        check_choice("recipe", name := recipe or "vit", tuple(RECIPES))
        chosen = RECIPES[name].changed(**changes)
        is_shapes = isinstance(data, str) and data == "shapes"
        budget = budget or (Budget(epochs=SHAPES_EPOCHS) if is_shapes else Budget(MINUTES))
        check_free(out, overwrite)

    options = TableOptions(table, picture_column, label_column, split_column, picture_folder)
    splits = open_data(data, progress=listener.on_download, options=options)
    learned, earlier_classes = (run.learned(), run.record.classes) if run else (TrainingFingerprints(), ())
    if chosen.per_class:
        splits = with_few(splits, chosen.per_class, chosen.seed)
    preprocessing = run.record.preprocessing if run else PREPROCESSING
    pictures, val = for_training(
        splits, chosen.model.input_size[0], preprocessing, chosen.seed, learned.pictures, earlier_classes
    )
    config = replace(chosen.model, classes=len(pictures.classes))
    if not run:
        check_free(out, overwrite)  # Another run may have begun there while the pictures were decoded.
        title = title or out.resolve().name
        record = Record(
            title=title,
            model=config,
            preprocessing=preprocessing,
            classes=pictures.classes,
            settings={},
            data=digest(pictures),
            left_out=splits.left_out,
            remarks=splits.notes,
            remembers_all=True,
        )
        run = Run(out, record)
    elif run.record.data != digest(pictures) or _has_new_pictures(pictures.fingerprints, learned.pictures):
        raise InputError(f"{out} was trained on other pictures. Resume it with the same data.")
    run.record.settings |= describe(name, chosen, budget, precision or "auto")
    run.record.counts = class_counts(pictures, val)
    listener.on_start(run.record)

    with join_processes(device) as processes, restoring_generators(processes.device):
        seed_generators(chosen.seed, processes.device)
        network = chosen.architecture.make(config)
        if resume:
            network.load_state_dict(run.tensors("weights"))
        elif chosen.head_start:
            chosen.architecture.initialise(network)
        optimiser = OptimiserStep(network, chosen, processes, mixed=precision != "fp32", counts=pictures.counts())
        if resume:
            optimiser.restore(run.tensors("optimiser"))
        fit(run, optimiser, budget, pictures, val, listener, learned.pictures or pictures.fingerprints)
    return run


def _has_new_pictures(pictures: Fingerprints, learned: Fingerprints) -> bool:
    """Returns whether other pictures have taken the old ones' names.

    A run in format 1 has no fingerprints to tell by.
    """
    return len(learned) > 0 and bool((pictures.find_in(learned) < 0).any())


def describe(name: str, recipe: Recipe, budget: Budget, precision: str) -> dict[str, Any]:
    """Returns a run's settings in the form in which they are saved."""
    how = {setting: value for setting, value in asdict(recipe).items() if setting != "model"}
    return {"method": name, "recipe": how, "budget": asdict(budget), "precision": precision}


def _saved_recipe(run: Run, name: str | None, changes: dict[str, Any]) -> tuple[str, Recipe]:
    settings = run.record.settings
    if "optimiser" not in run.record.files or not run.path.is_dir():
        raise InputError(f"{run.path} cannot be resumed. Only a folder from train or from full fine-tuning can be.")
    saved = TypeAdapter(Recipe).validate_python({**settings["recipe"], "model": run.record.model})
    if name not in (None, settings["method"]) or saved.changed(**changes) != saved:
        raise InputError(f"{run.path} was started with other settings. Resume it with the same ones, or with none.")
    return settings["method"], saved
