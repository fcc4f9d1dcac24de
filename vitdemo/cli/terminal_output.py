"""Prints a training run's progress and results, and lists of classes and of skipped files."""

import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from tqdm import tqdm

from vitdemo.text import printable

if TYPE_CHECKING:
    from vitdemo.loading.saved_runs import Record, Run
    from vitdemo.training.loop import Listener


def follow(start: "Callable[[Listener], Run]") -> None:
    """Runs `start`, and prints the classes, a progress bar and a line for each report.

    Once training is under way, Ctrl+C saves and stops.
    """
    from vitdemo.model.hardware import fit_threads
    from vitdemo.training.loop import Listener

    fit_threads()
    stop, leads = threading.Event(), os.environ.get("RANK", "0") == "0"
    bar = tqdm(total=1, bar_format="{l_bar}{bar}| {elapsed}<{remaining}", leave=False, disable=None if leads else True)

    def on_step(used: float) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        bar.update(used - bar.n)

    with bar:
        run = start(Listener(on_step, _print_report, stop.is_set, _print_classes if leads else id))
    if leads:
        _print_result(run)


def list_left_out(files: list[str]) -> None:
    from vitdemo.data.labelled_pictures import summarise_left_out

    if files:
        lines = [f"Left out ({len(files):,}):", *map(printable, summarise_left_out(files))]
        tqdm.write("\n  ".join(lines), sys.stderr)


def _print_classes(record: "Record") -> None:
    list_left_out(record.left_out)
    lines = [f"{len(record.classes)} classes:", "  training  held out  class"]
    lines += [f"{count.training:10,}  {count.held_out:8,}  {printable(count.name)}" for count in record.counts]
    _print_lines(*lines, "", "  epoch  seconds  train loss  accuracy  validation loss  accuracy")


def _print_report(run: "Run") -> None:
    now = run.record.history[-1]
    trained = "" if now.train_loss is None else f"{now.train_loss:.3f}  {now.train_accuracy:8.1%}"
    epoch = "final" if now.train_loss is None and now.step else f"{now.epoch:.1f}"  # This row tests the saved model.
    _print_lines(f"{epoch:>7}  {now.seconds:7.0f}  {trained:>20}  {now.val_loss:15.3f}  {now.val_accuracy:8.1%}")


def _print_result(run: "Run") -> None:
    from vitdemo.training.run_cautions import run_cautions

    record, last = run.record, run.record.history[-1]
    tested = [count for count in record.counts if count.held_out and count.right is not None]
    _print_lines("", *(class_line(count.name, count.right or 0, count.held_out) for count in tested))
    saved = printable(f"Saved {run.path}." if record.finished else f"Stopped and saved {run.path}.")
    _print_lines(f"{saved} It got {last.val_accuracy:.1%} of {last.val_pictures:,} held-out pictures right.")
    _print_lines(*run_cautions(record))
    if "optimiser" in record.files and not record.finished:
        _print_lines("To continue it, run: vitdemo train DATA --out RUN --resume")
    elif "optimiser" in record.files and last.train_loss is None:
        _print_lines("Its budget was spent already. To train it for longer, give a larger --minutes or --epochs.")


def class_line(name: str, right: int, pictures: int) -> str:
    return f"{right / pictures:7.1%}  {f'{right:,} of {pictures:,}':>14}  {printable(name)}"


def _print_lines(*lines: str) -> None:
    for line in lines:
        tqdm.write(line)
    sys.stdout.flush()
