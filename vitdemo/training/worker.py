"""Trains for the app, in a process of low priority: python -m vitdemo.training.worker JOB.json

It stops, and saves, when that file is deleted or the app has gone. A pipe could not tell it so: a fork
of the app holds one open, and on Windows a thread that waits on one blocks every import.
It writes a line of JSON with the classes when it has read the pictures, and one with any error.
"""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import vitdemo
from vitdemo.files.scratch_folder import is_abandoned


def start(job_file: Path) -> subprocess.Popen[bytes]:
    """Run from the package's parent, the module is found whether or not it is installed."""
    return subprocess.Popen(
        [sys.executable, "-m", "vitdemo.training.worker", str(job_file)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        cwd=Path(__file__).parents[2],
        start_new_session=True,  # so that Ctrl+C is the app's alone
        creationflags=getattr(subprocess, "IDLE_PRIORITY_CLASS", 0),  # Windows has this in place of `nice`
    )


def main(job_file: Path) -> None:
    job = json.loads(job_file.read_bytes())
    if hasattr(os, "nice"):
        os.nice(19)  # before any thread starts, so that all inherit it
    from vitdemo.data.labelled_pictures import DataClass, LabelledPicture, Splits
    from vitdemo.model.hardware import fit_threads
    from vitdemo.training.lesson import lesson

    fit_threads()
    options, scratch = job["options"], Path(job["scratch"])
    if isinstance(options["data"], list):  # the name, the class and the path of each uploaded picture
        uploads = options["data"]
        pictures = [LabelledPicture(name, DataClass.named(label), partial(str, path)) for name, label, path in uploads]
        options["data"] = Splits(pictures)
    listener = vitdemo.Listener(
        on_start=lambda record: _tell(counts=[count.model_dump() for count in record.counts]),
        should_stop=lambda: not job_file.exists() or is_abandoned(scratch),
    )
    try:
        calls: dict[str, Any] = {"train": vitdemo.train, "finetune": vitdemo.finetune, "lesson": lesson}
        calls[job["call"]](**options, listener=listener)
    except vitdemo.InputError as error:
        _tell(error=str(error))
    finally:
        shutil.rmtree(job_file.parent, ignore_errors=True)  # the visitor's pictures, even if the app was killed


def _tell(**message: Any) -> None:
    with suppress(OSError):  # the app has gone
        os.write(sys.stdout.fileno(), json.dumps(message).encode() + b"\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
