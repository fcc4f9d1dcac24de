"""`finetune` teaches a pretrained model new classes."""

import math
import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

import torch

from vitdemo.data.decoding import decode
from vitdemo.data.sources import DataSource, open_data
from vitdemo.data.table_options import TableOptions
from vitdemo.data.validation_split import class_counts, digest, for_training
from vitdemo.errors import InputError, check_choice
from vitdemo.loading.catalogue import DEFAULT_MODEL
from vitdemo.loading.load import ModelSource, load_plain
from vitdemo.loading.saved_runs import Record, Run, check_free
from vitdemo.model.hardware import choose_device
from vitdemo.training.backbone import Features, ViTBackbone, are_at_most, backbone_of
from vitdemo.training.distributed import join_processes
from vitdemo.training.early_stopping import SMALL_BATCH, adapt
from vitdemo.training.finetuning_job import FinetuningJob
from vitdemo.training.from_scratch import MINUTES, describe
from vitdemo.training.loop import Listener, fit
from vitdemo.training.optimiser_step import OptimiserStep
from vitdemo.training.randomness import restoring_generators
from vitdemo.training.recipes import Budget, Recipe

Method = Literal["quick", "head", "full"]
FULL_BATCH, FULL_RATE = 16, 3e-5
FEWEST_TO_ADAPT = 20  # With fewer pictures, too few are held out to tell whether adapting helps.
MOST_TO_PROBE = 512  # A head on this many pictures shows whether the backbone must be adapted.
GOOD_ENOUGH = 0.97  # If that head reaches this accuracy, the backbone is not adapted.
SMALLER_INPUTS = {112: 1.1, 160: 1.25}  # pixels a side, and the factor by which each may raise the head's loss
PROBED, ADAPTED = 0.15, 0.9  # the progress that is reported after those two stages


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

    The method "head" fits a new classifier to the frozen model, by ridge regression. "quick" does the same, but if
    that classifier does badly, it first adapts the model for as long as held-out pictures show that this helps. If
    `listener` stops it, the best model so far is saved. "full" begins as "head" does, and then trains every weight
    for the given minutes or epochs. A network that is not a plain ViT always stays frozen.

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
    may_adapt = method == "quick" and len(splits.train) >= FEWEST_TO_ADAPT
    adaptable = backbone.adaptable_to(splits.train) if may_adapt else None
    backbone = adaptable or backbone
    rate = FULL_RATE if learning_rate is None else learning_rate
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
        job = FinetuningJob(run, backbone, train, val, earlier.pictures, seed, processes, listener, started)
        if method == "full":
            network = backbone.with_head(job.fit_head(job.features(0, 0)))
            optimiser = OptimiserStep(network, recipe, processes, mixed=True, counts=train.counts())
            fit(run, optimiser, budget, train, val, listener, earlier.pictures + train.fingerprints)
            return run
        # The user's own validation split is never trained on.
        # Pictures that we held out ourselves are trained on once they have tested the head.
        may_refit = not {example.name for example in splits.val} & {example.name for example in val.examples}
        if adaptable:
            _adapt_if_needed(job, adaptable, may_refit)
        else:
            job.finish_with_head(job.features(0, 1), may_refit)
    return run


def _adapt_if_needed(job: FinetuningJob, backbone: ViTBackbone, may_refit: bool) -> None:
    """Adapts the backbone if a head alone does badly, and saves the run."""
    features = job.features(0, PROBED, most=MOST_TO_PROBE)
    is_weak = job.processes.mean(job.fit_head(features).accuracy) < GOOD_ENOUGH
    if not is_weak or len(job.train) < SMALL_BATCH or job.should_stop():
        if len(features.labels) < len(job.train) and not job.should_stop():
            features = job.features(PROBED, 1, at_least=len(features.labels))
        job.finish_with_head(features, may_refit)
        return
    job, backbone, features = _with_smallest_input(job, backbone, features)
    best = adapt(job, backbone.with_head(job.fit_head(features)), PROBED, ADAPTED)
    if not job.should_stop():
        job = replace(job, backbone=ViTBackbone.of(backbone.base, best.network))
        if best.point.step or len(features.labels) < len(job.train):
            features = job.features(ADAPTED, 1)
        if len(features.labels) == len(job.train):
            job.finish_with_head(features, may_refit)
            return
    job.finish_stopped(best.network, best.point)


def _with_smallest_input(
    job: FinetuningJob, backbone: ViTBackbone, features: Features
) -> tuple[FinetuningJob, ViTBackbone, Features]:
    """Shrinks the input as far as a head does nearly as well. Adapting is then up to four times as fast."""
    loss = job.fit_head(features).loss
    for pixels, factor in SMALLER_INPUTS.items():
        is_too_coarse = pixels == min(SMALLER_INPUTS) and not are_at_most(2 * pixels, job.train.examples)
        if is_too_coarse or not (smaller := backbone.with_smaller_input(pixels)):
            continue
        trial = replace(job, backbone=smaller)
        its_features = trial.features(PROBED, PROBED, most=MOST_TO_PROBE)
        if job.should_stop():
            break
        head, chance = job.fit_head(its_features), 1 / len(job.train.classes)
        # A head that only guesses says nothing about the size: the classes may differ in details that would be lost.
        beats_chance = head.accuracy > chance + 3 * math.sqrt(chance * (1 - chance) / len(its_features.labels))
        if job.processes.mean(beats_chance and head.loss <= factor * loss) == 1:
            size, record = smaller.base.image_size, job.run.record
            record.model = smaller.config_for(len(record.classes))
            train, val = (
                decode(old.examples, old.classes, size, old.preprocessing, []) for old in (job.train, job.val)
            )
            return replace(trial, train=train, val=val), smaller, its_features
    return job, backbone, features
