"""Many pictures: several share a pass, so that the weights are read once for them all."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import TypeVar

import torch

from vitdemo.errors import InputError
from vitdemo.explaining.explanation import Explanation
from vitdemo.explaining.preparing import prepare
from vitdemo.model.hardware import MOST_WORKERS, map_over_cores
from vitdemo.model.loaded import Model
from vitdemo.pictures import PictureSource
from vitdemo.pictures.edits import Edits
from vitdemo.pictures.framing import Frame

S = TypeVar("S", bound=PictureSource)
R = TypeVar("R")
BATCH_PATCHES, MOST_TOGETHER = 800, 8  # larger batches fall out of the cache and gain nothing


def explain_each(
    model: Model,
    images: Sequence[S],
    patch_size: int,
    frame: Frame,
    use: Callable[[S, Explanation], R],
    adapted: bool = True,
) -> Iterator[R | InputError]:
    """In order, what `use` makes of each picture's explanation, or what was wrong with it."""
    model = model.for_patch_size(patch_size, adapted)

    def explain_batch(batch: Sequence[S]) -> list[R | InputError]:
        answers, by_grid = dict[int, R | InputError](), defaultdict(list)
        for place, image in enumerate(batch):
            try:
                shown, pixels, grid = prepare(model, image, patch_size, frame)
                by_grid[grid].append((place, shown, pixels))
            except InputError as error:
                answers[place] = error
        for grid, group in by_grid.items():
            with torch.inference_mode():
                together = torch.stack([pixels for *_, pixels in group])
                trace = model.trace(together, grid, keep="attention") if model.is_vit else None
            for row, (place, shown, pixels) in enumerate(group):
                explanation = Explanation(
                    model, shown, pixels, grid, patch_size, Edits(), trace and trace.of_picture(row)
                )
                try:
                    answers[place] = use(batch[place], explanation)
                except InputError as error:
                    answers[place] = error
        return [answers[place] for place in range(len(batch))]

    patches = math.prod(model.grid_at(patch_size))
    size = max(1, min(BATCH_PATCHES // patches, MOST_TOGETHER, len(images) // MOST_WORKERS))
    batches = [images[first : first + size] for first in range(0, len(images), size)]
    return chain.from_iterable(map_over_cores(explain_batch, batches, model.device))
