"""Small classification tasks for fine-tuning: two of real pictures, and two that are drawn here."""

import gzip
import random
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

TEST_PICTURES = 500
FONTS = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSerif", "DejaVuSerif-Bold", "DejaVuSansMono", "STIXGeneralBol")
# Each grid says where the lengthwise thread lies on top of the crosswise one.
WEAVES = {
    "plain": ("10", "01"),
    "basket": ("1100", "1100", "0011", "0011"),
    "rib": ("10", "10", "01", "01"),
    "twill": ("1100", "0110", "0011", "1001"),
    "herringbone": ("11000011", "01101001", "00111100", "10010110"),
    "satin": ("10000", "00100", "00001", "01000", "00010"),
}


def cifar10(folder, split, count, rng):
    classes = sorted(Path(folder, split).iterdir())
    return {path.name: [Image.open(file) for file in rng.sample(sorted(path.iterdir()), count)] for path in classes}


def fashion_mnist(folder, split, count, rng):
    def read(kind, header):
        name = f"{'t10k' if split == 'test' else 'train'}-{kind}-ubyte.gz"
        return np.frombuffer(gzip.decompress(Path(folder, name).read_bytes()), np.uint8, offset=header)

    pictures, labels = read("images-idx3", 16).reshape(-1, 28, 28), read("labels-idx1", 8)
    return {
        str(label): [Image.fromarray(one) for one in rng.sample(list(pictures[labels == label]), count)]
        for label in range(10)
    }


def house_numbers(_folder, _split, count, rng):
    return {str(digit): [house_number(digit, rng) for _ in range(count)] for digit in range(10)}


def weaves(_folder, _split, count, rng):
    return {name: [weave(grid, rng) for _ in range(count)] for name, grid in WEAVES.items()}


def house_number(digit, rng):
    """Three digits on a wall. As in SVHN, the class is the one in the middle."""
    wall, paint = two_colours(rng)
    picture = Image.new("RGB", (128, 128), wall)
    face, pen = font(rng.choice(FONTS), rng.randint(36, 50)), ImageDraw.Draw(picture)
    text = f"{rng.randrange(10)}{digit}{rng.randrange(10)}"
    pen.text((64 + rng.uniform(-4, 4), 64 + rng.uniform(-5, 5)), text, paint, face, anchor="mm")
    return photographed(picture, 64, 15, rng)


def weave(grid, rng):
    """A piece of cloth. The class is the pattern in which its threads cross."""
    colours, thread = two_colours(rng), rng.uniform(5, 10)
    rows, columns = ((np.indices((192, 192)) + rng.uniform(0, 80)) / thread).astype(int)
    on_top = np.array([[int(cell) for cell in line] for line in grid])[rows % len(grid), columns % len(grid[0])]
    on_top ^= (np.random.default_rng(rng.getrandbits(32)).random((64, 64)) < 0.06)[rows, columns]  # flaws
    return photographed(Image.fromarray(np.array(colours, np.uint8)[on_top]), 96, 30, rng)


@cache
def font(name, size):
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf"), size)


def two_colours(rng):
    """A dark and a light colour, in either order."""
    return rng.sample([tuple(rng.randint(low, low + 110) for _ in range(3)) for low in (0, 145)], 2)


def photographed(picture, side, most_degrees, rng):
    """The middle of the picture, tilted, blurred and with a sensor's grain."""
    margin = (picture.width - side) // 2
    picture = picture.rotate(rng.uniform(-most_degrees, most_degrees), Image.Resampling.BICUBIC)
    picture = picture.crop((margin, margin, margin + side, margin + side))
    pixels = np.asarray(picture.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 1.5))))
    grain = np.random.default_rng(rng.getrandbits(32)).normal(0, 8, pixels.shape)
    return Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8))


# Each task has its source of pictures, its number of classes, and its training pictures of each class.
TASKS = {
    "cifar10": (cifar10, 10, 20),
    "fashion-mnist": (fashion_mnist, 10, 20),
    "house-numbers": (house_numbers, 10, 30),
    "weaves": (weaves, 6, 15),
    "cifar10-50": (cifar10, 10, 50),
}


def write_task(name, source_folder, draw, out):
    """Writes the task's `train` and `test` folders into `out`. Each `draw` chooses other pictures."""
    source, classes, per_class = TASKS[name]
    for split, count in (("train", per_class), ("test", TEST_PICTURES // classes)):
        for label, pictures in source(source_folder, split, count, random.Random(f"{split} {draw}")).items():
            (folder := Path(out, split, label)).mkdir(parents=True)
            for number, picture in enumerate(pictures):
                picture.save(folder / f"{number}.png")
