"""`Reader` prepares labelled pictures for a model and runs it on them.

A picture is read again whenever it is needed, so memory does not grow with the size of the data.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import torch
from PIL import Image
from torch import Tensor

from vitdemo.data.labelled_pictures import LabelledPicture
from vitdemo.errors import InputError
from vitdemo.explaining.batches import run_by_grid
from vitdemo.explaining.explanation import Explanation, explanation_of
from vitdemo.explaining.preparing import Prepared, prepare
from vitdemo.explaining.view import View
from vitdemo.model.hardware import map_over_cores
from vitdemo.model.loaded import Model
from vitdemo.pictures import PictureSource, open_picture
from vitdemo.pictures.arrays import FloatsOutOfRange
from vitdemo.pictures.edits import EditGrid, Edits
from vitdemo.pictures.framing import to_tensor

T = TypeVar("T")
R = TypeVar("R")
BATCH_PATCHES = 1600  # A batch holds as many pictures as have this many patches together.


def evaluation_crop(model: Model, source: PictureSource, is_resized: bool = False) -> Image.Image:
    """Returns the pixels to score. A picture that a transform has brought to the input's size is not cropped again."""
    size = model.config.input_size
    picture = open_picture(source, enough=16 * math.prod(size))
    if (is_resized or isinstance(source, Tensor)) and (picture.height, picture.width) == size:
        return model.preprocessing.in_its_colours(picture)
    return model.preprocessing.model_crop(picture, size)


@dataclass(frozen=True)
class Reader:
    model: Model
    normalised: bool = False  # The caller says that all pictures are normalised already.
    on_all_cores: bool = True  # A server turns this off, since it schedules its cores itself.
    edits: Edits = Edits()  # noqa: RUF009  (It is frozen.)

    def prepare(self, picture: LabelledPicture) -> Prepared:
        model = self.model
        if self.normalised or picture.is_normalised:
            return prepare(model, picture.read(), model.patch_size, "whole", normalised=True)
        crop = evaluation_crop(model, picture.read(), picture.is_resized)
        pixels = model.preprocessing.normalise(to_tensor(crop).to(model.device))
        return Prepared(model, crop, pixels, model.grid_at(model.patch_size), model.patch_size)

    def explain(self, picture: LabelledPicture, opening_view: View | None = None) -> Explanation:
        return explanation_of(self.prepare(picture).run(self.edits), opening_view)

    def map(self, work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        return map_over_cores(work, items, self.model.device) if self.on_all_cores and items else map(work, items)

    def batches(self, items: Sequence[T]) -> list[Sequence[T]]:
        size = max(1, BATCH_PATCHES // math.prod(self.model.grid_at(self.model.patch_size)))
        return [items[first : first + size] for first in range(0, len(items), size)]

    def logits(self, batch: Sequence[LabelledPicture]) -> list[Tensor | InputError]:
        """Returns each picture's logits, or the error that reading it raised."""
        return run_by_grid(batch, self.prepare, self._logits_of_group, fatal=(FloatsOutOfRange,))

    def _logits_of_group(self, group: list[Prepared]) -> Iterable[Tensor]:
        model, grid = group[0].model, group[0].grid
        edited = torch.stack([self.edits.apply(each.pixels, EditGrid(grid, model.patch_size)) for each in group])
        return model.logits(edited, grid, self.edits.intervention).float().cpu().unbind()
