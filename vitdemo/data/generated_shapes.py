"""Two synthetic data sets of simple shapes, which need no download."""

import math
import random
from collections.abc import Callable
from functools import partial

from PIL import Image, ImageDraw

from vitdemo.data.labelled_pictures import DataClass, LabelledPicture, Splits

# Each class is the direction from the square to the disc.
CLASSES = {"disc above": (0, -1), "disc below": (0, 1), "disc left": (-1, 0), "disc right": (1, 0)}
CORNERS = {"triangle": 3, "square": 4, "disc": 40, "star": 10}
SIDE = 64


def shapes() -> Splits:
    """Returns a set in which every picture has a disc and a square.

    The class says where the disc is beside the square.
    """
    return _generated(tuple(CLASSES), draw)


def outlines() -> Splits:
    """Returns a set in which every picture has one shape, in a random place, colour and rotation.

    The class is the shape.
    """
    return _generated(tuple(CORNERS), draw_outline)


def _generated(classes: tuple[str, ...], paint: Callable[[str, int], Image.Image]) -> Splits:
    def make(seeds: range) -> list[LabelledPicture]:
        labelled = ((seed, classes[seed % len(classes)]) for seed in seeds)
        return [
            LabelledPicture(f"shape-{seed}", DataClass.named(label), partial(paint, label, seed))
            for seed, label in labelled
        ]

    return Splits(make(range(6000)), make(range(6000, 6400)), make(range(7000, 8000)))


def draw_outline(label: str, seed: int) -> Image.Image:
    rng, corners = random.Random(seed), CORNERS[label]
    dark, light = (tuple(rng.randint(low, low + 110) for _ in range(3)) for low in (0, 145))
    radius, turn = rng.uniform(11, 19), rng.uniform(0, 2 * math.pi)
    x, y = (rng.uniform(radius, SIDE - radius) for _ in range(2))
    points = []
    for corner in range(corners):
        reach, angle = radius / 2 if label == "star" and corner % 2 else radius, turn + 2 * math.pi * corner / corners
        points.append((x + reach * math.cos(angle), y + reach * math.sin(angle)))
    picture = Image.new("RGB", (SIDE, SIDE), dark)
    ImageDraw.Draw(picture).polygon(points, light)
    return picture


def draw(label: str, seed: int) -> Image.Image:
    rng = random.Random(seed)

    def shade(*channels: tuple[int, int]) -> tuple[int, ...]:
        return tuple(rng.randint(*channel) for channel in channels)

    picture = Image.new("RGB", (SIDE, SIDE), shade((0, 50), (0, 50), (0, 50)))
    pen, apart = ImageDraw.Draw(picture), rng.uniform(10, 14)
    middle = [SIDE / 2 + rng.uniform(-room, room) for room in (8 if step else 16 for step in CLASSES[label])]
    warm, cool = shade((200, 255), (90, 200), (0, 80)), shade((0, 80), (120, 220), (200, 255))
    for paint, colour, way in ((pen.ellipse, warm, 1), (pen.rectangle, cool, -1)):
        x, y = (
            centre + way * apart * step + rng.uniform(-2, 2)
            for centre, step in zip(middle, CLASSES[label], strict=True)
        )
        radius = rng.uniform(4, 6)
        paint((x - radius, y - radius, x + radius, y + radius), colour)
    return picture
