"""The training loop: the same on one core, on a GPU and under torchrun."""

import hashlib
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count

import torch
from torch import Tensor, nn

from vitdemo.data.decoding import Decoded
from vitdemo.errors import InputError
from vitdemo.files.downloads import Progress
from vitdemo.loading.saved_runs import Point, Record, Run, RunPart
from vitdemo.metrics import Evaluation
from vitdemo.model.trace import logits_of
from vitdemo.model.traced_vit import TracedViT
from vitdemo.pictures.fingerprints import Fingerprints
from vitdemo.shuffling import shuffled
from vitdemo.training.optimiser_step import OptimiserStep, augment
from vitdemo.training.randomness import seed_generators
from vitdemo.training.recipes import Budget
from vitdemo.training.snapshots import add_snapshot

REPORTS = 20  # over the budget; each validates and saves
LONGEST_UNSAVED = 120  # seconds
INTERIM_PICTURES = 400  # validation pictures in a report; the last one takes them all


@dataclass(frozen=True)
class Listener:
    """How a caller follows a run and stops it."""

    on_step: Callable[[float], object] = lambda used: None
    on_report: Callable[[Run], object] = lambda run: None
    should_stop: Callable[[], bool] = lambda: False
    on_start: Callable[[Record], object] = lambda record: None  # when the pictures are read, with their `counts`
    on_download: Progress | None = None


def fit(
    run: Run,
    optimiser: OptimiserStep,
    budget: Budget,
    train: Decoded,
    val: Decoded,
    listener: Listener,
    learned: Fingerprints,
) -> None:
    """Train from the run's last save until the budget is used or the listener says stop.

    All randomness in a step comes from the seed and the step's number, so resuming needs no random state.
    `learned` is all that the model will have learned from.
    """
    processes, recipe, history = optimiser.processes, optimiser.recipe, run.record.history
    batch_size = min(recipe.batch_size, len(train))
    if batch_size < processes.size:
        raise InputError(f"A batch of {batch_size} pictures cannot be shared among {processes.size} processes.")
    per_epoch = len(train) // batch_size
    step, seconds = (history[-1].step, history[-1].seconds) if history else (0, 0.0)
    used, started = budget.used(step / per_epoch, seconds), time.monotonic() - seconds
    snapshots = run.tensors("watch") if history else {}
    unsaved: dict[RunPart, dict[str, Tensor]] = {
        "learned": learned.tensors()
    }  # it does not change, so it is saved once
    tally = torch.zeros(3, device=processes.device)

    def report(last: bool) -> None:
        nonlocal snapshots
        loss, right, seen = processes.total(tally)
        tally.zero_()
        if not math.isfinite(loss):
            raise InputError("The loss is no longer a number: lower the learning rate. The last good save is kept.")
        if not processes.leads:
            return
        network, pictures = (
            optimiser.network.eval(),
            val if last else val.part(list(range(min(INTERIM_PICTURES, len(val))))),
        )
        with optimiser.precision:
            result = _validate(network, pictures, processes.device)
        if isinstance(network, TracedViT):  # a CNN has no attention or positions to watch
            snapshots = add_snapshot(snapshots, network, pictures, result)
        history.append(
            Point(
                step=step, epoch=step / per_epoch, seconds=seconds, used=used,
                train_loss=loss / seen if seen else None, train_accuracy=right / seen if seen else None,
                val_loss=result.loss, val_accuracy=result.accuracy, val_pictures=len(pictures),
            )
        )  # fmt: skip
        if last:
            run.record.set_right(result.right_counts())
        run.save({"weights": network.state_dict(), "optimiser": dict(optimiser.state()), "watch": snapshots, **unsaved})
        unsaved.clear()
        listener.on_report(run)

    if not history:
        report(last=False)
    reported = used, seconds
    batches = train.batches(_order(len(train), batch_size, recipe.seed, step))
    while used < 1:
        pixels, labels = next(batches)
        pixels = augment(pixels, recipe, torch.Generator().manual_seed(_mix(recipe.seed, step)))
        seed_generators(_mix(recipe.seed, step, processes.rank), processes.device)  # for Dropout and DropPath
        tally += optimiser.gradients(
            train.preprocessing.normalise(pixels.to(processes.device)), labels.to(processes.device)
        )
        optimiser.descend(used)
        step += 1
        # All go by the leader's clock, and stop if any is told to.
        own_seconds = time.monotonic() - started if processes.leads else 0
        seconds, stop = processes.total(torch.tensor([own_seconds, float(listener.should_stop())]))
        used = budget.used(step / per_epoch, seconds)
        listener.on_step(used)
        if stop or int(used * REPORTS) > int(reported[0] * REPORTS) or seconds > reported[1] + LONGEST_UNSAVED:
            report(last=bool(stop) or used >= 1)
            reported = used, seconds
        if stop:
            return


@torch.no_grad()
def _validate(network: nn.Module, pictures: Decoded, device: torch.device) -> Evaluation:
    logits, labels = [], []
    for pixels, batch_labels in pictures.in_order(max(8, 2**17 // pictures.size**2)):
        logits.append(logits_of(network(pictures.preprocessing.normalise(pixels.to(device)))).float().cpu())
        labels.append(batch_labels)
    return Evaluation.from_logits(pictures.classes, torch.cat(labels), torch.cat(logits))


def _order(pictures: int, batch_size: int, seed: int, step: int) -> Iterator[list[int]]:
    """The batches from `step` on, for ever. Each epoch is a new shuffle."""
    per_epoch = pictures // batch_size
    for epoch in count(step // per_epoch):
        epoch_order: Tensor = shuffled(pictures, _mix(seed, epoch, -1))
        batches = epoch_order[: per_epoch * batch_size].view(per_epoch, -1)
        yield from batches[max(0, step - epoch * per_epoch) :].tolist()


def _mix(*numbers: int) -> int:
    return int.from_bytes(hashlib.sha256(repr(numbers).encode()).digest()[:4])
