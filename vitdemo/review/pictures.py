"""Labelled pictures as a model gets them. Each is read again whenever it is wanted, so memory stays flat."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import torch
from PIL import Image
from torch import Tensor

from vitdemo.errors import InputError
from vitdemo.explanation import Explanation
from vitdemo.model.hardware import map_over_cores
from vitdemo.model.loaded import Model
from vitdemo.pictures import Source, open_picture
from vitdemo.pictures.arrays import FloatsOutOfRange
from vitdemo.pictures.edits import EditGrid, Edits
from vitdemo.pictures.framing import to_tensor
from vitdemo.preparing import Prepared, prepare
from vitdemo.training.data.examples import Example

T = TypeVar("T")
R = TypeVar("R")
BATCH_PATCHES = 1600


def evaluation_crop(model: Model, source: Source) -> Image.Image:
    """A tensor of the input's size has been through the data set's own crop."""
    size = model.config.input_size
    picture = open_picture(source, enough=16 * math.prod(size))
    if isinstance(source, Tensor) and (picture.height, picture.width) == size:
        return model.preprocessing.in_its_colours(picture)
    return model.preprocessing.model_crop(picture, size)


@dataclass(frozen=True)
class Reader:
    model: Model
    normalised: bool = False
    on_all_cores: bool = True  # a server shares out its cores itself

    def prepare(self, example: Example) -> Prepared:
        model = self.model
        if self.normalised:
            return prepare(model, example.read(), model.patch_size, "whole", normalised=True)
        crop = evaluation_crop(model, example.read())
        pixels = model.preprocessing.normalise(to_tensor(crop).to(model.device))
        return Prepared(crop, pixels, model.grid_at(model.patch_size))

    def explain(self, example: Example, edits: Edits | None = None) -> Explanation:
        return Explanation(self.model, *self.prepare(example), self.model.patch_size, edits or Edits())

    def map(self, work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        return map_over_cores(work, items, self.model.device) if self.on_all_cores and items else map(work, items)

    def logits(self, examples: Sequence[Example], edits: Edits) -> Iterator[list[Tensor | InputError]]:
        """A batch at a time: each picture's scores, or what is wrong with it."""
        size = max(1, BATCH_PATCHES // math.prod(self.model.grid_at(self.model.patch_size)))
        batches = [examples[first : first + size] for first in range(0, len(examples), size)]
        return self.map(lambda batch: self._logits_of(batch, edits), batches)

    def _logits_of(self, batch: Sequence[Example], edits: Edits) -> list[Tensor | InputError]:
        answers, by_grid = dict[int, Tensor | InputError](), dict[tuple[int, int], dict[int, Tensor]]()
        for place, example in enumerate(batch):
            try:
                _, pixels, grid = self.prepare(example)
                by_grid.setdefault(grid, {})[place] = pixels
            except FloatsOutOfRange:
                raise
            except InputError as error:
                answers[place] = InputError(str(error))  # without its traceback, which holds the picture
        for grid, group in by_grid.items():
            edited = torch.stack(
                [edits.apply(pixels, EditGrid(grid, self.model.patch_size)) for pixels in group.values()]
            )
            answers.update(zip(group, self.model.logits(edited, grid).float().cpu(), strict=True))
        return [answers[place] for place in range(len(batch))]
