"""Adapts a pretrained ViT in short rounds of training, for as long as its score on held-out pictures improves.

The number of rounds is not known in advance, so the learning rate cannot fall to zero on a schedule. A moving average
of the weights has the same steadying effect at any moment, and that average is what is tested and kept.
"""

import copy
import math
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn

from vitdemo.loading.saved_runs import Point, Run
from vitdemo.metrics import Evaluation
from vitdemo.model.traced_vit import TracedViT
from vitdemo.training.finetuning_job import FinetuningJob
from vitdemo.training.loop import INTERIM_PICTURES, REPORTS, labels_and_logits, training_batches
from vitdemo.training.optimiser_step import OptimiserStep
from vitdemo.training.recipes import Recipe

FEW_PICTURES = 200  # A smaller set gets smaller batches and more patience, so that it has enough steps.
BATCH, SMALL_BATCH = 16, 8
RATE_TIMES_WIDTH = 0.04  # A wider model needs a lower learning rate. This gives ViT-S/16 about 1e-4.
WARM_UP_STEPS = 6
PATIENCE = 2  # Adapting ends after this many rounds without progress. Each of them halves the learning rate.
GAINS_FOR_PATIENCE = 2  # Each time that this many rounds have made progress, the patience grows by one round.
LEAST_PROGRESS = 0.005  # A round must lower the held-out error by this much to count as progress.
# Few held-out pictures can hide progress. So a round is forgiven if it multiplies the training loss by this or less.
STILL_LEARNING = 0.85
LOGIT_SCALES = (1, 1.5, 2, 3)
SCORE_CAUTION = "The held-out pictures helped to choose the weights, so the score may be a little high."


class Checkpoint(NamedTuple):
    network: TracedViT
    point: Point
    error: float  # the mean over the held-out pictures, in which every class counts equally
    errors: Tensor  # [pictures]: each picture's part of that mean


def adapt(job: FinetuningJob, network: TracedViT, start: float, end: float) -> Checkpoint:
    """Trains `network`, and saves the run after each round. The reported progress goes from `start` towards `end`.

    A run that is stopped returns the checkpoint that did best on the held-out pictures, which may be the one from
    before any training. Otherwise the last one is preferred unless it is clearly worse, because the best of several
    scores on few pictures is mostly luck.
    """
    train, processes = job.train, job.processes
    val = job.val.part(list(range(min(INTERIM_PICTURES, len(job.val)))))
    recipe = _recipe(network, len(train), job.seed)
    _freeze_embeddings(network)
    optimiser = OptimiserStep(network, recipe, processes, mixed=True, counts=train.counts())
    average = copy.deepcopy(network).eval()
    # A round is an epoch of a small set. For a larger set, it grows with the square root of the number of pictures.
    round_steps = round(min(len(train), 12 * math.sqrt(len(train))) / recipe.batch_size)
    patience, last_step = PATIENCE + (len(train) < FEW_PICTURES), REPORTS * round_steps
    update_average = get_ema_multi_avg_fn(1 - 1 / (1 + round_steps / 2))

    def progress(step: int) -> float:
        return start + (end - start) * step / (step + (patience + 1) * round_steps)

    def test_and_save(step: int, loss: float | None = None, accuracy: float | None = None) -> Checkpoint:
        with optimiser.precision:
            labels, logits = labels_and_logits(average, val, processes.device)
        validated = Evaluation.from_logits(val.classes, labels, logits)
        point = job.point(step, step * recipe.batch_size / len(train), progress(step), validated, loss, accuracy)
        job.save(average, point, val, validated, train.fingerprints)
        errors = _errors(labels, logits)
        return Checkpoint(average, point, processes.mean(float(errors.sum())), errors)

    job.run.record.remarks.append(SCORE_CAUTION)
    latest = test_and_save(0)
    best = copy.deepcopy(latest)
    batches = training_batches(train, recipe, processes)
    step, gains, misses, pace, previous_loss = 0, 0, 0, 1.0, math.inf
    try:
        while misses < patience + gains // GAINS_FOR_PATIENCE and step < last_step and not job.should_stop():
            tally = torch.zeros(3, device=processes.device)
            for _ in range(round_steps):
                step += 1
                tally += optimiser.gradients(*next(batches))
                optimiser.descend_at(pace * min(1, step / WARM_UP_STEPS))
                update_average([*average.parameters()], [*network.parameters()], step)
                job.listener.on_step(progress(step))
                if job.should_stop():
                    break
            loss, right, trained = processes.total(tally)
            if not math.isfinite(loss):
                latest = best
                break
            for averaged, current in zip(average.buffers(), network.buffers(), strict=True):  # BatchNorm's statistics
                averaged.copy_(current)
            latest = test_and_save(step, loss / trained, right / trained)
            if latest.error < best.error - LEAST_PROGRESS:
                gains, misses = gains + 1, 0
            elif loss / trained > STILL_LEARNING * previous_loss:
                misses, pace = misses + 1, pace / 2
            previous_loss = loss / trained
            if latest.error < best.error:
                best = copy.deepcopy(latest)
    except KeyboardInterrupt:  # It may have come in the middle of a save, so the record is read again.
        if processes.leads:
            replace(job, run=Run.open(job.run.path)).finish_stopped(best.network, best.point)
        raise
    return best if job.should_stop() or processes.mean(_is_clearly_worse(latest, best)) else latest


def _recipe(network: TracedViT, pictures: int, seed: int) -> Recipe:
    batch_size = SMALL_BATCH if pictures < FEW_PICTURES else BATCH
    rate = RATE_TIMES_WIDTH / max(network.config.width, 192) * batch_size / BATCH
    return Recipe(network.config, rate, batch_size, "adamw", label_smoothing=0.1, clip_gradients=True, seed=seed)


def _freeze_embeddings(network: TracedViT) -> None:
    """Freezes the embeddings, and a hybrid's CNN with them."""
    for name, weight in network.named_parameters():
        weight.requires_grad_(name.startswith(("blocks.", "norm.", "fc_norm.", "attn_pool.", "head")))


def _errors(labels: Tensor, logits: Tensor) -> Tensor:
    """Returns each picture's squared shortfall of its true class's probability, weighted so that classes count equally.

    On few pictures this is steadier than the accuracy, and unlike the loss it is not ruled by one confident mistake.
    The logits get their best scale first. Otherwise label smoothing, which lowers confidence, would count as harm.
    """
    shares = 1 / labels.bincount()[labels]
    shortfalls = (1 - (scale * logits).softmax(dim=1)[range(len(labels)), labels] for scale in LOGIT_SCALES)
    return min((each.square() * shares / shares.sum() for each in shortfalls), key=lambda errors: float(errors.sum()))


def _is_clearly_worse(one: Checkpoint, other: Checkpoint) -> bool:
    """Returns whether the error of `one` is higher by more than two standard errors of the difference."""
    differences = one.errors - other.errors
    return bool(differences.sum() > 2 * (differences - differences.mean()).norm())
