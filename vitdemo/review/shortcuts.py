"""Finds and tests shortcuts: things other than the object, such as a watermark, by which a model recognises a class.

Objects move from picture to picture and a watermark does not, so it stands out in the mean of the class's maps.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from vitdemo.data.labelled_pictures import LabelledPicture
from vitdemo.errors import check_count
from vitdemo.metrics import Evaluation
from vitdemo.pictures.framing import to_picture, to_tensor
from vitdemo.review.picture_reader import Reader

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
    count, model = min(most, len(pictures)), reader.model
    chosen = [pictures[number * len(pictures) // count] for number in range(count)]
    (height, width), grid = model.config.input_size, model.grid_at(model.patch_size)

    def of_picture(picture_and_class: tuple[LabelledPicture, int]) -> tuple[Tensor, Tensor]:
        picture, index = picture_and_class
        explanation = reader.explain(picture)
        # A data set's tensors may have any size, so each map is brought to the model's own grid.
        heat = F.adaptive_avg_pool2d(explanation.class_map(index)[None], grid)[0]
        return heat / heat.abs().sum().clamp_min(1e-30), to_tensor(explanation.image.resize((width, height)))

    heats, colours = torch.zeros(grid), torch.zeros(3, height, width)
    for done, (heat, picture) in enumerate(reader.map(of_picture, chosen), start=1):
        heats += heat
        colours += picture
        yield MeanMap(target, label, heats / done, to_picture((colours / done).byte()), done, count)


def suspect_region(mean: Tensor) -> Tensor:
    """Returns a mask, [rows, cols], of the patches that stand out in a mean map."""
    typical, flat = mean.median(), mean.flatten()
    strongest = flat.topk(math.ceil(LARGEST_REGION * len(flat)))
    stands_out = strongest.values > (typical + REGION_FROM * (flat.max() - typical)).clamp_min(0)
    return torch.zeros_like(flat, dtype=torch.bool).index_fill_(0, strongest.indices[stands_out], True).view_as(mean)


def control_region(mean: Tensor, region: Tensor) -> Tensor:
    """Returns the region moved to where it overlaps itself least and covers a typical amount of evidence."""
    rows, cols = region.shape
    moved = torch.stack([region.roll((down, right), (0, 1)) for down in range(rows) for right in range(cols)])
    overlaps = (moved & region).sum(dim=(1, 2))
    apart = moved[overlaps == overlaps.min()]
    return apart[(apart * mean).sum(dim=(1, 2)).median(dim=0).indices]


@dataclass(frozen=True, repr=False)
class Shortcut:
    """The result of erasing a suspect region from every picture, beside a control experiment."""

    mean: MeanMap
    region: Tensor  # [rows, cols], true where it was erased
    before: Evaluation
    after: Evaluation
    control: Evaluation  # with a region of the same shape erased somewhere else

    def __repr__(self) -> str:
        return f"<{self.verdict}>"

    @property
    def verdict(self) -> str:
        """The result in words. The reader must judge whether the region holds the object or a shortcut."""
        scores, target = (self.before, self.after, self.control), self.mean.target
        total = int((self.before.labels == target).sum())
        before, after, control = (f"{each.accuracy:.1%}" for each in scores)
        right = [each.right_counts()[target] for each in scores]
        return (
            f"With these {int(self.region.sum())} patches erased from every picture, accuracy goes from {before} to "
            f"{after}, and “{self.mean.label}” from {right[0]} to {right[1]} right of {total}. "
            f"With as many erased elsewhere, accuracy is {control}, and that class has {right[2]} right."
        )
