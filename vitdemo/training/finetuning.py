"""`finetune` teaches a pretrained model new classes."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

import torch
from torch import Tensor

from vitdemo.data.decoding import Decoded
from vitdemo.data.sources import DataSource, open_data
from vitdemo.data.table_options import TableOptions
from vitdemo.data.validation_split import class_counts, digest, for_training
from vitdemo.errors import InputError, check_choice
from vitdemo.loading.catalogue import DEFAULT_MODEL
from vitdemo.loading.load import ModelSource, load_plain
from vitdemo.loading.saved_runs import Point, Record, Run, RunPart, check_free
from vitdemo.metrics import Evaluation
from vitdemo.model.hardware import choose_device
from vitdemo.training.backbone import Backbone, Features, ViTBackbone, backbone_of, fair_order
from vitdemo.training.distributed import Processes, join_processes
from vitdemo.training.from_scratch import MINUTES, describe
from vitdemo.training.loop import Listener, fit
from vitdemo.training.optimiser_step import OptimiserStep
from vitdemo.training.randomness import restoring_generators
from vitdemo.training.recipes import Budget, Recipe
from vitdemo.training.ridge_head import fit_ridge

Method = Literal["quick", "head", "full"]
FULL_BATCH = 16
FEWEST_TO_ADAPT, MOST_TO_ADAPT = 200, 512  # pictures
GOOD_ENOUGH = 0.95  # If a new head alone reaches this accuracy, the backbone is not adapted.


def finetune(
    data: DataSource,
    out: str | os.PathLike[str],
    model: ModelSource = DEFAULT_MODEL,
    method: Method = "quick",
    *,
    minutes: float | None = None,
    epochs: int | None = None,
    learning_rate: float | None = None,
    seed: int = 0,
    overwrite: bool = False,
    device: str | torch.device | None = None,
    title: str | None = None,
    table: str | None = None,
    picture_column: str | None = None,
    label_column: str | Sequence[str] | None = None,
    split_column: str | None = None,
    picture_folder: str | os.PathLike[str] | None = None,
    listener: Listener | None = None,
) -> Run:
    """Teaches `model` the classes of `data`, and saves the run to `out`.

    The method "head" fits a new classifier to the frozen model, by ridge regression. "quick" does the same, but first
    adapts the model briefly if a classifier alone does badly. "full" begins as "head" does, and then trains every
    weight for the given minutes or epochs. A network that is not a plain ViT always stays frozen.

    `data` and the options from `table` to `picture_folder` are the same as for `evaluate`.
    """
    out, listener, started = Path(out).expanduser(), listener or Listener(), time.monotonic()
    check_choice("method", method, get_args(Method))
    if method != "full" and (minutes, epochs, learning_rate) != (None, None, None):
        raise InputError(f"Minutes, epochs and a learning rate belong to the method “full”, not “{method}”.")
    budget = Budget(MINUTES) if (minutes, epochs) == (None, None) else Budget(minutes, epochs)
    check_free(out, overwrite)
    options = TableOptions(table, picture_column, label_column, split_column, picture_folder)
    device, splits = choose_device(device), open_data(data, progress=listener.on_download, options=options)
    backbone = backbone_of(load_plain(model, listener.on_download))
    if method == "full":
        backbone.base.require("fine_tuning")
    adaptable = (
        backbone.adaptable_to(splits.train) if method == "quick" and len(splits.train) >= FEWEST_TO_ADAPT else None
    )
    backbone = adaptable or backbone
    rate = (1.5e-4 if adaptable else 3e-5) if learning_rate is None else learning_rate
    recipe = Recipe(backbone.config_for(0), rate, FULL_BATCH, "adamw", seed=seed)
    preprocessing = replace(backbone.base.preprocessing, crop_fraction=1, crop_mode="squash", interpolation="bilinear")
    earlier = backbone.base.provenance.learned
    train, val = for_training(splits, backbone.base.image_size, preprocessing, seed, earlier.pictures)
    record = Record(
        title=title or out.resolve().name,
        model=backbone.config_for(len(train.classes)),
        preprocessing=preprocessing,
        classes=train.classes,
        settings=describe(method, recipe, budget, "auto") if method == "full" else {"method": method},
        data=digest(train),
        left_out=splits.left_out,
        remarks=splits.notes,
        counts=class_counts(train, val),
        remembers_all=earlier.is_complete or not backbone.base.provenance.is_run,
    )
    check_free(out, overwrite)  # Another run may have begun there while the pictures were decoded.
    listener.on_start(record)

    run = Run(out, record)
    with join_processes(device) as processes, restoring_generators(processes.device):
        if adaptable:
            backbone, features = _adapt_if_needed(adaptable, train, recipe, processes, listener)
        else:
            share = _for_stage(listener, 0, 0 if method == "full" else 1)
            features = backbone.features(train, fair_order(train, seed), processes, share, at_least=len(train.classes))
        if method == "full":
            network = backbone.with_head(fit_ridge(features.vectors, features.labels, len(train.classes)))
            optimiser = OptimiserStep(network, recipe, processes, mixed=True, counts=train.counts())
            fit(run, optimiser, budget, train, val, listener, earlier.pictures + train.fingerprints)
            return run
        # The user's own validation split is never trained on.
        # Pictures that we held out ourselves are trained on once they have tested the head.
        may_refit = not {example.name for example in splits.val} & {example.name for example in val.examples}
        parts = _solve_head(run, backbone, features, train, val, may_refit, processes, started)
        learned = earlier.pictures + train.fingerprints[features.places]
        if processes.leads:
            run.save(parts | {"learned": (learned + val.fingerprints if may_refit else learned).tensors()})
            listener.on_report(run)
    return run


def _solve_head(
    run: Run,
    backbone: Backbone,
    features: Features,
    train: Decoded,
    val: Decoded,
    may_refit: bool,
    processes: Processes,
    started: float,
) -> dict[RunPart, dict[str, Tensor]]:
    """Fits a head, tests it, and puts the results in the run's record. Returns the parts to save."""
    record, classes, count = run.record, train.classes, len(features.labels)
    head = fit_ridge(features.vectors, features.labels, len(classes))
    held_out = backbone.features(val, list(range(len(val))), processes, Listener())
    trained, validated = (
        Evaluation.from_logits(classes, labels, head(vectors)) for vectors, labels, _ in (features, held_out)
    )
    record.history.append(
        Point(
            step=1, epoch=count / len(train), seconds=time.monotonic() - started, used=count / len(train),
            train_loss=trained.loss, train_accuracy=trained.accuracy,
            val_loss=validated.loss, val_accuracy=validated.accuracy, val_pictures=len(val),
        )
    )  # fmt: skip
    record.counts = class_counts(train.part(features.places.tolist()), val)
    record.set_right(validated.right_counts())
    if count < len(train):
        record.remarks.append(f"It was stopped early, and learned from only {count:,} of {len(train):,} pictures.")
    if may_refit:
        vectors, labels, _ = map(torch.cat, zip(features, held_out, strict=True))
        head = fit_ridge(vectors, labels, len(classes))
        record.remarks.append("After that test, the classifier also learned from the held-out pictures.")
    network = backbone.with_head(head).to(processes.device).eval()
    return {"weights": network.state_dict(), **backbone.snapshots(network, val, validated)}


def _adapt_if_needed(
    backbone: ViTBackbone, train: Decoded, recipe: Recipe, processes: Processes, listener: Listener
) -> tuple[Backbone, Features]:
    """Adapts the backbone if a head alone does badly. Returns it with its features of `train`.

    Even after a stop, the features cover every picture that the backbone was adapted on.
    """
    order = fair_order(train, recipe.seed)
    some = order[:MOST_TO_ADAPT]
    features = backbone.features(train, some, processes, _for_stage(listener, 0, 0.15), at_least=len(train.classes))
    head = fit_ridge(features.vectors, features.labels, len(train.classes))
    stopped, weak = processes.total(torch.tensor([float(listener.should_stop()), head.accuracy < GOOD_ENOUGH]))
    if weak and not stopped and len(some) >= recipe.batch_size:
        backbone = backbone.adapted(head, train.part(sorted(some)), recipe, processes, _for_stage(listener, 0.15, 0.8))
    elif stopped or len(some) == len(train):
        return backbone, features
    return backbone, backbone.features(train, order, processes, _for_stage(listener, 0.8, 1), at_least=len(some))


def _for_stage(listener: Listener, start: float, end: float) -> Listener:
    """Returns a listener for a stage that takes the whole work's progress from `start` to `end`."""
    return replace(listener, on_step=lambda used: listener.on_step(start + used * (end - start)))
