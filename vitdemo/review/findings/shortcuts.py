"""Finds and tests shortcuts: things other than the object, such as a watermark, by which a model recognises a class.

Objects move from picture to picture and a watermark does not, so it stands out in the mean of the class's maps.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from vitdemo.data.labelled_pictures import LabelledPicture
from vitdemo.errors import check_count
from vitdemo.explaining.explanation import Explanation
from vitdemo.pictures.framing import to_picture, to_tensor
from vitdemo.review.findings.erasures import Erasure
from vitdemo.review.scoring.picture_reader import Reader

T = TypeVar("T")
MEAN_MAP_PICTURES = 100
REGION_FROM = 0.2  # A patch stands out if it is this far along the way from the median patch to the strongest.
LARGEST_REGION = 0.15  # as a share of all patches


class MeanMap(NamedTuple):
    target: int
    label: str
    values: Tensor  # [rows, cols], in which every picture has the same weight
    picture: Image.Image  # the mean of those pictures, in which a watermark shows too
    pictures: int  # how many are in the mean so far
    all_pictures: int


def mean_map_steps(
    reader: Reader, pictures: list[tuple[LabelledPicture, int]], target: int, label: str, most: int
) -> Iterator[MeanMap]:
    """Yields the mean so far, after each picture.

    Each picture comes with the class to explain. That is `target`, or a class that counts as it.
    """
    check_count("number of pictures", most, least=1)
    chosen, model = spread_over(pictures, most), reader.model
    (height, width), grid = model.config.input_size, model.grid_at(model.patch_size)

    def of_picture(picture_and_class: tuple[LabelledPicture, int]) -> tuple[Tensor, Tensor]:
        picture, index = picture_and_class
        explanation = reader.explain(picture)
        return evidence_on_grid(explanation, index), to_tensor(explanation.image.resize((width, height)))

    heats, colours = torch.zeros(grid), torch.zeros(3, height, width)
    for done, (heat, picture) in enumerate(reader.map(of_picture, chosen), start=1):
        heats += heat
        colours += picture
        yield MeanMap(target, label, heats / done, to_picture((colours / done).byte()), done, len(chosen))


def spread_over(items: Sequence[T], most: int) -> list[T]:
    """Returns up to `most` items, evenly spread over all of them."""
    count = min(most, len(items))
    return [items[number * len(items) // count] for number in range(count)]


def evidence_on_grid(explanation: Explanation, target: int) -> Tensor:
    """Returns the class map, scaled so that every picture has the same weight.

    A data set's tensors may have any size, so the map is brought to the model's own grid.
    """
    model = explanation.model
    heat = F.adaptive_avg_pool2d(explanation.class_map(target)[None], model.grid_at(model.patch_size))[0]
    return heat / heat.abs().sum().clamp_min(1e-30)


def suspect_region(mean: Tensor) -> Tensor:
    """Returns a mask, [rows, cols], of the patches that stand out in a mean map."""
    typical, flat = mean.median(), mean.flatten()
    strongest = flat.topk(math.ceil(LARGEST_REGION * len(flat)))
    stands_out = strongest.values > (typical + REGION_FROM * (flat.max() - typical)).clamp_min(0)
    return torch.zeros_like(flat, dtype=torch.bool).index_fill_(0, strongest.indices[stands_out], True).view_as(mean)


@dataclass(frozen=True, repr=False, eq=False)
class Shortcut(Erasure):
    """The result of erasing one suspect region from every picture of every class, beside a control experiment."""

    kind = "shortcut"
    mean: MeanMap
    region: Tensor  # [rows, cols], true where it was erased

    @property
    def title(self) -> str:
        return f"A fixed place in “{self.label}”"

    @property
    def subject(self) -> str:
        return "a fixed place"

    @property
    def verdict(self) -> str:
        before, after, control = (f"{each.accuracy:.1%}" for each in (self.before, self.after, self.control))
        erased = f"these {int(self.region.sum())} patches erased from every picture"
        return (
            f"{self._result(erased)} Over all classes, accuracy goes from {before} "
            f"to {after}, and to {control} in the control. Only this fixed place was tested, so the model may still "
            "go by something that moves, by colour or by sharpness."
        )
