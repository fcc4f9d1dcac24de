"""`FinetuningJob` holds what the stages of fine-tuning share. It fits their classifiers, and saves their results."""

import time
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from vitdemo.data.decoding import Decoded
from vitdemo.data.validation_split import class_counts
from vitdemo.loading.saved_runs import Point, Run
from vitdemo.metrics import Evaluation
from vitdemo.pictures.fingerprints import Fingerprints
from vitdemo.training.backbone import Backbone, Features, fair_order
from vitdemo.training.distributed import Processes
from vitdemo.training.loop import Listener, validate
from vitdemo.training.ridge_head import Ridge, fit_ridge


@dataclass(frozen=True)
class FinetuningJob:
    run: Run
    backbone: Backbone
    train: Decoded
    val: Decoded
    learned_earlier: Fingerprints  # the pictures that the base model was trained on, if it is a run
    seed: int
    processes: Processes
    listener: Listener
    started: float  # by time.monotonic

    def should_stop(self) -> bool:
        """Returns whether any process was told to stop. Every process must call it."""
        return self.processes.mean(self.listener.should_stop()) > 0

    def features(self, start: float, end: float, most: int | None = None, at_least: int = 0) -> Features:
        """Returns the features of up to `most` training pictures, while the progress goes from `start` to `end`."""
        order, listener = fair_order(self.train, self.seed), self.listener.for_stage(start, end)
        classes = len(self.train.classes)
        some = order[: max(most, 2 * classes)] if most else order
        return self.backbone.features(self.train, some, self.processes, listener, max(at_least, classes))

    def fit_head(self, features: Features) -> Ridge:
        return fit_ridge(features.vectors, features.labels, len(self.train.classes))

    def finish_with_head(self, features: Features, may_refit: bool) -> None:
        """Fits a head, tests it, and saves the run. With `may_refit`, it then learns the held-out pictures too."""
        record, train, val, count = self.run.record, self.train, self.val, len(features.labels)
        head, is_adapted = self.fit_head(features), bool(record.history)
        held_out = self.backbone.features(val, list(range(len(val))), self.processes, Listener())
        if is_adapted:  # The backbone has memorised the training pictures, so their errors make a head too confident.
            head = head.calibrated_on(held_out.vectors, held_out.labels)
        trained, validated = (
            Evaluation.from_logits(train.classes, labels, head(vectors)) for vectors, labels, _ in (features, held_out)
        )
        record.counts = class_counts(train.part(features.places.tolist()), val)
        record.set_right(validated.right_counts())
        if count < len(train):
            record.remarks.append(f"It was stopped early, and learned from only {count:,} of {len(train):,} pictures.")
        learned = train.fingerprints[features.places]
        if may_refit:
            refitted = self.fit_head(Features(*map(torch.cat, zip(features, held_out, strict=True))))
            head = refitted.no_sharper_than(head.sharpness) if is_adapted else refitted
            learned += val.fingerprints
            record.remarks.append("After that test, the classifier also learned from the held-out pictures.")
        if is_adapted:  # The curves of the backbone's training end there.
            point = self.point(record.history[-1].step, record.history[-1].epoch, 1, validated)
        else:
            point = self.point(1, count / len(train), count / len(train), validated, trained.loss, trained.accuracy)
        self.save(self.backbone.with_head(head).to(self.processes.device).eval(), point, val, validated, learned)

    def finish_stopped(self, network: nn.Module, best: Point) -> None:
        """Tests the best network of a run that was stopped while it adapted, and saves it."""
        record, validated = self.run.record, validate(network, self.val, self.processes.device)
        last = record.history[-1]
        record.set_right(validated.right_counts())
        record.remarks.append(f"It was stopped early, and keeps its best weights, from epoch {best.epoch:.1f}.")
        point = self.point(last.step, last.epoch, last.used, validated)
        self.save(network, point, self.val, validated, self.train.fingerprints)

    def point(
        self,
        step: int,
        epoch: float,
        used: float,
        validated: Evaluation,
        train_loss: float | None = None,
        train_accuracy: float | None = None,
    ) -> Point:
        return Point(
            step=step, epoch=epoch, seconds=time.monotonic() - self.started, used=used,
            train_loss=train_loss, train_accuracy=train_accuracy,
            val_loss=validated.loss, val_accuracy=validated.accuracy, val_pictures=len(validated.labels),
        )  # fmt: skip

    def save(self, network: Any, point: Point, val: Decoded, validated: Evaluation, learned: Fingerprints) -> None:
        """Adds a point to the run's history, saves the network that it describes, and tells the listener."""
        history = self.run.record.history
        history.append(point)
        if self.processes.leads:
            before = self.run.tensors("watch") if len(history) > 1 else {}
            snapshots = self.backbone.snapshots(before, network, val, validated)
            fingerprints = (self.learned_earlier + learned).tensors()
            self.run.save({"weights": network.state_dict(), "learned": fingerprints, **snapshots})
            self.listener.on_report(self.run)
