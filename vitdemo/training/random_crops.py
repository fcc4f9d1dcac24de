"""Makes batches of random crops from unlabelled photos, on which adapters are trained."""

import math
import random
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from vitdemo.errors import InputError
from vitdemo.model.loaded import Model
from vitdemo.pictures import open_picture
from vitdemo.pictures.folder_search import find_pictures
from vitdemo.pictures.framing import to_tensor, whole_grid

BATCH = 16
MOST_PHOTOS = 3000  # They are held in memory, which takes about 1 GB.
SMALLEST_CROP = 0.2  # as a share of the area of the largest crop that fits the photo
STRONGEST_BLEND = 0.4  # the largest weight of the second crop in mixup
ASPECTS = (1, 4 / 3, 1, 3 / 4, 1, 16 / 9, 1, 9 / 16, 1, 3 / 2, 2 / 3, 1, 5 / 2, 1, 2 / 5)  # width over height


def read_photos(path: Path, side: int, rng: random.Random) -> tuple[list[Image.Image], list[str]]:
    """Returns the photos of a folder or zip, shrunk to `side`, and "name: reason" for each file that is left out."""
    if not path.exists():
        raise InputError(f"There is no folder or zip {path}.")
    found, passed_over = find_pictures(path)
    photos, left_out = [], [f"{'/'.join(parts)}: {reason}" for parts, reason, _ in passed_over]
    for parts, read in rng.sample(found, min(len(found), MOST_PHOTOS)):
        try:
            photo = open_picture(read())
        except InputError as error:
            left_out.append(f"{'/'.join(parts)}: {error}")
        else:
            photo.thumbnail((side, side))
            photos.append(photo)
    return photos, left_out


def random_batches(model: Model, photos: list[Image.Image], rng: random.Random) -> Iterator[Tensor]:
    """Yields endless batches, [B, 3, h, w], for the model's own patch size. They are square, wide and tall in turn.

    Each crop has some of another blended into it (mixup, Zhang et al., 2018), so that no photo can be memorised.
    """
    for aspect in cycle([1] if model.has_fixed_grid else ASPECTS):
        rows, cols = whole_grid(round(1000 * aspect), 1000, model.image_size // model.patch_size)
        size = (cols * model.patch_size, rows * model.patch_size)
        chosen = map(model.preprocessing.in_its_colours, rng.choices(photos, k=BATCH))
        crops = [to_tensor(_random_crop(photo, size, rng)) for photo in chosen]
        pixels = model.preprocessing.normalise(torch.stack(crops).to(model.device))
        shares = pixels.new_tensor([rng.uniform(0, STRONGEST_BLEND) for _ in crops])
        yield pixels.lerp_(pixels.roll(1, dims=0), shares.view(-1, 1, 1, 1))


def _random_crop(photo: Image.Image, size: tuple[int, int], rng: random.Random) -> Image.Image:
    """Returns a random crop that is slightly stretched, and mirrored half of the time."""
    aspect = size[0] / size[1] * (4 / 3) ** rng.uniform(-1, 1)
    width = min(photo.width, photo.height * aspect) * math.sqrt(rng.uniform(SMALLEST_CROP, 1))
    height = width / aspect
    left, top = rng.uniform(0, photo.width - width), rng.uniform(0, photo.height - height)
    crop = photo.resize(size, Image.Resampling.BICUBIC, (left, top, left + width, top + height))
    return crop.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if rng.random() < 0.5 else crop
