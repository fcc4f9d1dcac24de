"""`Reader` prepares labelled pictures for a model and runs it on them.

A picture is read again whenever it is needed, so memory does not grow with the size of the data.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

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
from vitdemo.model.model_state import ModelState
from vitdemo.pictures import MAX_PIXELS, PictureSource, open_picture
from vitdemo.pictures.arrays import FloatsOutOfRange
from vitdemo.pictures.edits import EditGrid, Edits, erase
from vitdemo.pictures.fingerprints import fingerprint
from vitdemo.pictures.framing import to_picture, to_tensor
from vitdemo.review.scoring.picture_records import PictureOutput, content_hash

T = TypeVar("T")
R = TypeVar("R")
PictureFunction = Callable[[Image.Image], Image.Image]
ENOUGH_FOR_A_CROP = 16  # A picture is read with at least this many times the pixels of the model's input.
BATCH_PATCHES = 1600  # A batch holds as many pictures as have this many patches together.


def evaluation_crop(model: Model, source: PictureSource, is_resized: bool = False) -> Image.Image:
    """Returns the pixels to score. A picture that a transform has brought to the input's size is not cropped again."""
    size = model.config.input_size
    picture = open_picture(source, enough=ENOUGH_FOR_A_CROP * math.prod(size))
    if (is_resized or isinstance(source, Tensor)) and (picture.height, picture.width) == size:
        return model.preprocessing.in_its_colours(picture)
    return model.preprocessing.model_crop(picture, size)


class Holes(NamedTuple):
    """Patches to erase, which differ from picture to picture. `Edits` can only erase the same ones from all."""

    masks: Mapping[int, Tensor]  # [rows, cols] for each picture's `position`
    filled_by: "Reader | None" = None  # With a reader, the holes show the picture as that reader prepares it.


@dataclass(frozen=True)
class Reader:
    model: Model
    normalised: bool = False  # The caller says that all pictures are normalised already.
    on_all_cores: bool = True  # A server turns this off, since it schedules its cores itself.
    edits: Edits = Edits()  # noqa: RUF009  (It is frozen.)
    changes: tuple[PictureFunction, ...] = ()  # They are made in this order, before the picture is cropped.
    reads_full_size: bool = False  # A user's function may count in pixels, so a large picture is not shrunk for it.
    holes: tuple[Holes, ...] = ()
    state: ModelState | None = field(default=None, compare=False)  # the weights and hooks that the review is of

    @property
    def untouched(self) -> "Reader":
        """The same reader without any edit or change."""
        return Reader(self.model, self.normalised, self.on_all_cores, state=self.state)

    @property
    def is_untouched(self) -> bool:
        return self == self.untouched

    def check_model(self) -> None:
        """Refuses to run a model that has changed, because its new answers would be compared with the old ones."""
        if self.state and self.state.has_changed:
            raise InputError(
                f"The weights or hooks of {self.model.title} have changed since this review was made, so a further "
                "pass would describe another model. Evaluate the model again. To keep a report of the earlier "
                "model, save it before you change the model."
            )

    def prepare(self, picture: LabelledPicture) -> Prepared:
        prepared = self._framed(picture)
        for masks, filled_by in self.holes:
            colours = torch.tensor(self.model.preprocessing.blank, dtype=torch.uint8).view(3, 1, 1)
            pixels = torch.zeros(())
            if filled_by:
                filling = filled_by.prepare(picture)
                colours, pixels = to_tensor(filling.picture.resize(prepared.picture.size)), filling.pixels
            mask = masks[picture.position]
            shown = to_picture(erase(to_tensor(prepared.picture), mask, colours))
            prepared = prepared._replace(picture=shown, pixels=erase(prepared.pixels, mask, pixels))
        return prepared

    def _framed(self, picture: LabelledPicture) -> Prepared:
        model, source = self.model, picture.read()
        if self.normalised or picture.is_normalised:
            prepared = prepare(model, source, model.patch_size, "whole", normalised=True)
            if not self.changes:
                return prepared
            height, width = prepared.pixels.shape[1:]
            changed = model.preprocessing.resize(self._changed(prepared.picture), width, height)
            return prepared._replace(picture=changed, pixels=self._normalised(changed))
        is_resized = picture.is_resized or isinstance(source, Tensor)
        crop = evaluation_crop(model, self._changed(source) if self.changes else source, is_resized)
        return Prepared(model, crop, self._normalised(crop), model.grid_at(model.patch_size), model.patch_size)

    def _changed(self, source: PictureSource) -> Image.Image:
        enough = MAX_PIXELS if self.reads_full_size else ENOUGH_FOR_A_CROP * math.prod(self.model.config.input_size)
        picture = open_picture(source, enough)
        for change in self.changes:
            picture = open_picture(change(picture), enough)
        return self.model.preprocessing.in_its_colours(picture)

    def _normalised(self, picture: Image.Image) -> Tensor:
        return self.model.preprocessing.normalise(to_tensor(picture).to(self.model.device))

    def explain(self, picture: LabelledPicture, opening_view: View | None = None) -> Explanation:
        self.check_model()
        return explanation_of(self.prepare(picture).run(self.edits), opening_view)

    def map(self, work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        return map_over_cores(work, items, self.model.device) if self.on_all_cores and items else map(work, items)

    def batches(self, items: Sequence[T]) -> list[Sequence[T]]:
        size = max(1, BATCH_PATCHES // math.prod(self.model.grid_at(self.model.patch_size)))
        return [items[first : first + size] for first in range(0, len(items), size)]

    def run(
        self, pictures: Sequence[LabelledPicture], places: Sequence[int]
    ) -> tuple[list[int], list[PictureOutput], list[str]]:
        """Runs the model on a batch: the pictures with these indices.

        It returns the indices of those that could be read, their outputs, and "name: reason" for each of the others.
        """
        self.check_model()
        identities = {}

        def prepare_one(place: int) -> Prepared:
            source = pictures[place].read()
            prepared = self.prepare(pictures[place]._replace(read=lambda: source))
            identities[place] = content_hash(source), fingerprint(prepared.picture)
            return prepared

        read, outputs, failures = [], [], []
        results = run_by_grid(places, prepare_one, self._run_group, fatal=(FloatsOutOfRange,))
        for place, result in zip(places, results, strict=True):
            if isinstance(result, InputError):
                failures.append(f"{pictures[place].name}: {result}")
            else:
                read.append(place)
                outputs.append(PictureOutput(*result, *identities[place]))
        return read, outputs, failures

    @torch.no_grad()
    def _run_group(self, group: list[Prepared]) -> Iterable[tuple[Tensor, Tensor]]:
        """Returns each picture's logits and embedding."""
        model, grid = group[0].model, group[0].grid
        edited = torch.stack([self.edits.apply(each.pixels, EditGrid(grid, model.patch_size)) for each in group])
        output = model.run(edited, grid, self.edits.intervention)
        return zip(output.logits.float().cpu(), output.embedding.float().cpu(), strict=True)
