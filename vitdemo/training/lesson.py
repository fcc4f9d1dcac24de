"""The Train tab's lesson, which compares a ViT with a CNN on a small and on a larger training set."""

import json
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from typing_extensions import TypedDict

from vitdemo.data.generated_shapes import outlines
from vitdemo.files.disk import atomic_write
from vitdemo.training.from_scratch import train
from vitdemo.training.loop import Listener

RESULTS = "lesson.json"
PROGRESS_STEP = 2  # percent
# The budget is in epochs, because in seconds a slow or busy machine would get a different result.
EPOCHS_BY_PER_CLASS = {25: 60, 1500: 5}
# At this width the ViT costs as much as the CNN. Small pictures let a slow machine finish within the server's limit.
CHANGES_BY_RECIPE: dict[str, dict[str, Any]] = {"cnn": {"image_size": 24}, "vit": {"image_size": 24, "width": 128}}


class LessonRun(TypedDict):
    recipe: str
    per_class: int
    epochs: int


class LessonScore(LessonRun):
    accuracy: float
    pictures: int


class LessonProgress(LessonRun):
    percent: int


class LessonResults(TypedDict):
    """The contents of the file `RESULTS`."""

    results: list[LessonScore]
    planned: int
    under_way: LessonProgress | None


def lesson(out: str, listener: Listener, device: str, **_: Any) -> None:
    """Trains four small models, which are not kept. Their scores and the progress are written to the folder `out`."""
    runs = [
        LessonRun(recipe=recipe, per_class=per_class, epochs=epochs)
        for per_class, epochs in EPOCHS_BY_PER_CLASS.items()
        for recipe in CHANGES_BY_RECIPE
    ]
    results: list[LessonScore] = []

    @cache  # The file is written only when its contents change.
    def write(finished: int, percent: int) -> None:
        under_way: LessonProgress | None = {**runs[finished], "percent": percent} if finished < len(runs) else None
        state = LessonResults(results=results, planned=len(runs), under_way=under_way)
        atomic_write(Path(out, RESULTS), json.dumps(state).encode())

    def on_step(used: float) -> None:
        write(len(results), int(100 * used / PROGRESS_STEP) * PROGRESS_STEP)

    own_listener = replace(listener, on_start=lambda record: None, on_step=on_step)
    write(0, 0)
    for settings in runs:
        with tempfile.TemporaryDirectory() as folder:
            changes = CHANGES_BY_RECIPE[settings["recipe"]]
            run = train(outlines(), folder, **settings, **changes, device=device, listener=own_listener)
        last = run.record.history[-1]
        if last.used < 1:  # It was stopped early, so its score would say nothing about the model.
            return
        results.append({**settings, "accuracy": last.val_accuracy, "pictures": last.val_pictures})
        write(len(results), 0)
