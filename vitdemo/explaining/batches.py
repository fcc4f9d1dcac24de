"""Runs many pictures in batches, so that the weights are read once for several pictures."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import TypeVar

import torch

from vitdemo.errors import InputError
from vitdemo.explaining.explanation import Explanation, explanation_of
from vitdemo.explaining.preparing import Prepared, prepare
from vitdemo.model.hardware import MOST_WORKERS, map_over_cores
from vitdemo.model.loaded import Model
from vitdemo.pictures import PictureSource
from vitdemo.pictures.edits import EditGrid, Edits
from vitdemo.pictures.framing import Frame, Grid

T = TypeVar("T")
S = TypeVar("S", bound=PictureSource)
R = TypeVar("R")
# A larger batch no longer fits in the processor's cache, and is no faster.
BATCH_PATCHES, BATCH_PICTURES = 800, 8


def run_by_grid(
    batch: Sequence[T],
    prepare_one: Callable[[T], Prepared],
    run_group: Callable[[list[Prepared]], Iterable[R]],
    fatal: tuple[type[InputError], ...] = (),
) -> list[R | InputError]:
    """Prepares each picture, and runs those that have the same grid together. Returns the results in order.

    A picture that cannot be prepared has its error as its result. Errors of the `fatal` types are raised.
    """
    results, by_grid = dict[int, R | InputError](), defaultdict[Grid, dict[int, Prepared]](dict)
    for place, picture in enumerate(batch):
        try:
            prepared = prepare_one(picture)
            by_grid[prepared.grid][place] = prepared
        except fatal:
            raise
        except InputError as error:
            results[place] = InputError(str(error))  # The original's traceback would keep the picture in memory.
    for group in by_grid.values():
        results.update(zip(group, run_group(list(group.values())), strict=True))
    return [results[place] for place in range(len(batch))]


def explain_each(
    model: Model,
    images: Sequence[S],
    patch_size: int,
    frame: Frame,
    use: Callable[[S, Explanation], R],
    adapted: bool = True,
    edits: Edits | None = None,
) -> Iterator[R | InputError]:
    """Yields, for each picture in order, what `use` returns for its explanation, or the error that it caused."""
    model = model.for_patch_size(patch_size, adapted)
    together = partial(_explain_together, edits=edits or Edits())

    def try_to_use(image: S, explanation: Explanation | InputError) -> R | InputError:
        try:
            return explanation if isinstance(explanation, InputError) else use(image, explanation)
        except InputError as error:
            return error

    def explain_batch(batch: Sequence[S]) -> list[R | InputError]:
        explanations = run_by_grid(batch, lambda image: prepare(model, image, patch_size, frame), together)
        return list(map(try_to_use, batch, explanations))

    patches = math.prod(model.grid_at(patch_size))
    size = max(1, min(BATCH_PATCHES // patches, BATCH_PICTURES, len(images) // MOST_WORKERS))
    batches = [images[first : first + size] for first in range(0, len(images), size)]
    return chain.from_iterable(map_over_cores(explain_batch, batches, model.device))


def _explain_together(group: list[Prepared], edits: Edits) -> list[Explanation]:
    model, _, _, grid, patch_size = group[0]
    pixels = torch.stack([edits.apply(each.pixels, EditGrid(grid, patch_size)) for each in group])
    with torch.inference_mode():
        output = model.run(pixels, grid, edits.intervention, keep="attention")
    return [explanation_of(each.run(edits, output.of_picture(row))) for row, each in enumerate(group)]
