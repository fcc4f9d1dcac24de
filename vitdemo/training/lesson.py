"""The Train tab's lesson: a ViT against a CNN, on little and on more data."""

import json
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from vitdemo.data.generated_shapes import outlines
from vitdemo.files.disk import atomic_write
from vitdemo.training.from_scratch import train
from vitdemo.training.loop import Listener

RESULTS = "lesson.json"
PROGRESS_STEP = 2  # percent
EPOCHS_BY_PER_CLASS = {25: 120, 1500: 5}  # not seconds, or a slow or busy machine would teach another lesson


def lesson(out: str, listener: Listener, device: str, **_: Any) -> None:
    """Trains four small models, which are not kept. The folder `out` gets their scores and the progress."""
    runs: list[dict[str, Any]] = [
        {"recipe": recipe, "per_class": per_class, "epochs": epochs}
        for per_class, epochs in EPOCHS_BY_PER_CLASS.items()
        for recipe in ("cnn", "vit")
    ]
    results: list[dict[str, Any]] = []

    @cache  # the file is written only when it has something new to say
    def write(finished: int, percent: int) -> None:
        under_way = {**runs[finished], "percent": percent} if finished < len(runs) else None
        state = {"results": results, "planned": len(runs), "under_way": under_way}
        atomic_write(Path(out, RESULTS), json.dumps(state).encode())

    def on_step(used: float) -> None:
        write(len(results), int(100 * used / PROGRESS_STEP) * PROGRESS_STEP)

    own_listener = replace(listener, on_start=lambda record: None, on_step=on_step)
    write(0, 0)
    for settings in runs:
        with tempfile.TemporaryDirectory() as folder:
            last = train(outlines(), folder, **settings, device=device, listener=own_listener).record.history[-1]
        if last.used < 1:  # it was stopped, so its score would say nothing about the model
            return
        results.append({**settings, "accuracy": last.val_accuracy, "pictures": last.val_pictures})
        write(len(results), 0)
