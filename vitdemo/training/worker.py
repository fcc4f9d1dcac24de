"""The low-priority process in which the app trains: python -m vitdemo.training.worker JOB.json

It saves and stops when the job's file is deleted or the app has ended. A pipe could not signal that: a fork of the app
would hold it open, and on Windows a thread that waits on a pipe blocks every import.

It prints a line of JSON with the classes once it has read the pictures, and another line if it fails.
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

from vitdemo.errors import InputError
from vitdemo.files.scratch_folder import is_abandoned


def start(job_file: Path) -> subprocess.Popen[bytes]:
    """Starts the process in the package's parent folder, so that it finds vitdemo even if that is not installed."""
    return subprocess.Popen(
        [sys.executable, "-m", "vitdemo.training.worker", str(job_file)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        cwd=Path(__file__).parents[2],
        start_new_session=True,  # Ctrl+C then reaches only the app.
        creationflags=getattr(subprocess, "IDLE_PRIORITY_CLASS", 0),  # Windows has this in place of `nice`.
    )


def main(job_file: Path) -> None:
    job = json.loads(job_file.read_bytes())
    if hasattr(os, "nice"):
        os.nice(19)  # This comes before any thread starts, so that all of them inherit it.
    from vitdemo.data.labelled_pictures import DataClass, LabelledPicture, Splits
    from vitdemo.model.hardware import fit_threads
    from vitdemo.training.finetuning import finetune
    from vitdemo.training.from_scratch import train
    from vitdemo.training.lesson import lesson
    from vitdemo.training.loop import Listener

    fit_threads()
    options, scratch = job["options"], Path(job["scratch"])
    if isinstance(options["data"], list):  # It has the name, class and path of each uploaded picture.
        uploads = options["data"]
        pictures = [LabelledPicture(name, DataClass.named(label), partial(str, path)) for name, label, path in uploads]
        options["data"] = Splits(pictures)
    listener = Listener(
        on_start=lambda record: _report(counts=[count.model_dump() for count in record.counts]),
        should_stop=lambda: not job_file.exists() or is_abandoned(scratch),
    )
    try:
        calls: dict[str, Any] = {"train": train, "finetune": finetune, "lesson": lesson}
        calls[job["call"]](**options, listener=listener)
    except InputError as error:
        _report(error=str(error))
    finally:
        # This deletes the visitor's pictures, even if the app was killed.
        shutil.rmtree(job_file.parent, ignore_errors=True)


def _report(**message: Any) -> None:
    with suppress(OSError):  # The app has ended.
        os.write(sys.stdout.fileno(), json.dumps(message).encode() + b"\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
