"""The training loop, which is the same on a CPU, on a GPU and under torchrun."""

import hashlib
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count

import torch
from torch import Tensor, nn

from vitdemo.data.decoding import Batch, Decoded
from vitdemo.errors import InputError
from vitdemo.files.downloads import Progress
from vitdemo.loading.saved_runs import Point, Record, Run, RunPart
from vitdemo.metrics import Evaluation
from vitdemo.model.trace import logits_of
from vitdemo.pictures.fingerprints import Fingerprints
from vitdemo.shuffling import shuffled
from vitdemo.training.distributed import Processes
from vitdemo.training.optimiser_step import OptimiserStep, augment, shrink
from vitdemo.training.randomness import seed_generators
from vitdemo.training.recipes import Budget, Recipe

REPORTS = 20  # A run validates, saves and reports this many times.
LONGEST_UNSAVED = 120  # seconds
INTERIM_PICTURES = 400  # A report uses this many validation pictures. The last report uses all.


@dataclass(frozen=True)
class Listener:
    """Callbacks with which a caller follows a run and stops it."""

    on_step: Callable[[float], object] = lambda used: None
    on_report: Callable[[Run], object] = lambda run: None
    should_stop: Callable[[], bool] = lambda: False
    on_start: Callable[[Record], object] = lambda record: None  # It is called once the pictures are read.
    on_download: Progress | None = None

    def for_stage(self, start: float, end: float) -> "Listener":
        """Returns a listener for a stage that takes the whole work's progress from `start` to `end`."""
        return replace(self, on_step=lambda used: self.on_step(start + used * (end - start)))


def fit(
    run: Run,
    optimiser: OptimiserStep,
    budget: Budget,
    train: Decoded,
    val: Decoded,
    listener: Listener,
    learned: Fingerprints,
) -> None:
    """Trains from the run's last save until the budget is used or the listener asks to stop.

    All randomness in a step comes from the seed and the step's number, so resuming needs no random state. `learned` has
    the fingerprints of all pictures that the model will have been trained on.
    """
    processes, recipe, history = optimiser.processes, optimiser.recipe, run.record.history
    batch_size = min(recipe.batch_size, len(train))
    if batch_size < processes.size:
        raise InputError(f"A batch of {batch_size} pictures cannot be shared among {processes.size} processes.")
    per_epoch = len(train) // batch_size
    step, seconds = (history[-1].step, history[-1].seconds) if history else (0, 0.0)
    used, started = budget.used(step / per_epoch, seconds), time.monotonic() - seconds
    snapshots = run.tensors("watch") if history else {}
    # The fingerprints never change, so they are saved only once.
    unsaved: dict[RunPart, dict[str, Tensor]] = {"learned": learned.tensors()}
    tally = torch.zeros(3, device=processes.device)  # the summed loss, right answers and pictures since the last report

    def report(last: bool) -> None:
        nonlocal snapshots
        loss, right, trained = processes.total(tally)
        tally.zero_()
        if not math.isfinite(loss):
            raise InputError("The loss became NaN or infinite: lower the learning rate. The last good save is kept.")
        if not processes.leads:
            return
        network = optimiser.network.eval()
        pictures = val if last else val.part(list(range(min(INTERIM_PICTURES, len(val)))))
        with optimiser.precision:
            result = validate(network, pictures, processes.device)
        snapshots = recipe.architecture.add_snapshot(snapshots, network, pictures, result)
        history.append(
            Point(
                step=step, epoch=step / per_epoch, seconds=seconds, used=used,
                train_loss=loss / trained if trained else None, train_accuracy=right / trained if trained else None,
                val_loss=result.loss, val_accuracy=result.accuracy, val_pictures=len(pictures),
            )
        )  # fmt: skip
        if last:
            run.record.set_right(result.right_counts())
        run.save({"weights": network.state_dict(), "optimiser": dict(optimiser.state()), "watch": snapshots, **unsaved})
        unsaved.clear()
        listener.on_report(run)

    if not history or used >= 1:  # A run that is resumed with its budget spent is only tested.
        report(last=used >= 1)
    reported = used, seconds
    batches = training_batches(train, recipe, processes, step)
    while used < 1:
        pixels, labels = next(batches)
        pixels, grid = shrink(pixels, recipe, used) if budget.minutes else (pixels, None)
        tally += optimiser.gradients(pixels, labels, grid)
        optimiser.descend(used)
        step += 1
        # All processes use the leader's clock, and all stop if any of them is told to.
        own_seconds = time.monotonic() - started if processes.leads else 0
        seconds, stop = processes.total(torch.tensor([own_seconds, float(listener.should_stop())]))
        used = budget.used(step / per_epoch, seconds)
        listener.on_step(used)
        if stop or int(used * REPORTS) > int(reported[0] * REPORTS) or seconds > reported[1] + LONGEST_UNSAVED:
            report(last=bool(stop) or used >= 1)
            reported = used, seconds
        if stop:
            return


def training_batches(train: Decoded, recipe: Recipe, processes: Processes, first_step: int = 0) -> Iterator[Batch]:
    """Yields each step's augmented and normalised pictures with their labels, on the device, without end."""
    indices = _batch_indices(len(train), min(recipe.batch_size, len(train)), recipe.seed, first_step)
    for step, (pixels, labels) in enumerate(train.batches(indices), first_step):
        augmented = augment(pixels, recipe, torch.Generator().manual_seed(_seed_from(recipe.seed, step)))
        seed_generators(_seed_from(recipe.seed, step, processes.rank), processes.device)  # for Dropout and DropPath
        yield train.preprocessing.normalise(augmented.to(processes.device)), labels.to(processes.device)


def validate(network: nn.Module, pictures: Decoded, device: torch.device) -> Evaluation:
    return Evaluation.from_logits(pictures.classes, *labels_and_logits(network, pictures, device))


@torch.no_grad()
def labels_and_logits(network: nn.Module, pictures: Decoded, device: torch.device) -> tuple[Tensor, Tensor]:
    logits, labels = [], []
    for pixels, batch_labels in pictures.in_order(max(8, 2**17 // pictures.size**2)):
        logits.append(logits_of(network(pictures.preprocessing.normalise(pixels.to(device)))).float().cpu())
        labels.append(batch_labels)
    return torch.cat(labels), torch.cat(logits)


def _batch_indices(pictures: int, batch_size: int, seed: int, step: int) -> Iterator[list[int]]:
    """Yields the indices of each batch from `step` on, without end. Each epoch is shuffled anew."""
    per_epoch = pictures // batch_size
    for epoch in count(step // per_epoch):
        epoch_order: Tensor = shuffled(pictures, _seed_from(seed, epoch, -1))
        batches = epoch_order[: per_epoch * batch_size].view(per_epoch, -1)
        yield from batches[max(0, step - epoch * per_epoch) :].tolist()


def _seed_from(*numbers: int) -> int:
    return int.from_bytes(hashlib.sha256(repr(numbers).encode()).digest()[:4])
