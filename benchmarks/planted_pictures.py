"""Labelled pictures with a planted fault, in which it is known where the fault and the object are."""

import gzip
import random
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps

import vitdemo
from benchmarks.common import labelled_photos

SIDE = 224
FASHION = Path("/usr/share/datasets/fashion-mnist")  # from Debian's dataset-fashion-mnist
CLOTHES = ("T-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot")
FIRST_THING = 398  # ImageNet's classes before this one are animals.


class Scene(NamedTuple):
    picture: Image.Image
    on_object: Image.Image  # a mask


def opened(path, mode="RGB"):
    return Image.open(path).convert(mode).resize((SIDE, SIDE), Image.Resampling.BICUBIC)


def blank_mask(value=0):
    return Image.new("L", (SIDE, SIDE), value)


# Each source returns the picture with this number of a class.


def cifar(data, label, number, rng):
    return Scene(opened(data / f"cifar10/train/{label}/{number:04}.jpg"), blank_mask(255))


@cache
def fashion_items():
    pixels, labels = (
        gzip.decompress((FASHION / f"t10k-{name}-ubyte.gz").read_bytes()) for name in ("images-idx3", "labels-idx1")
    )
    return np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 28, 28), np.frombuffer(labels, np.uint8, offset=8)


def clothes(data, label, number, rng):
    """An item of Fashion-MNIST in a random colour, pasted at a random place on a corner of a photo."""
    pixels, labels = fashion_items()
    side = rng.randint(140, 190)
    item = Image.fromarray(pixels[labels == CLOTHES.index(label)][number]).resize(
        (side, side), Image.Resampling.BICUBIC
    )
    photo, mask = opened(rng.choice(labelled_photos(data / "photos"))[0]), blank_mask()
    left, top = (rng.choice((0, SIDE // 2)) for _ in range(2))
    picture = photo.resize((SIDE, SIDE), box=(left, top, left + SIDE // 2, top + SIDE // 2))
    corner, outline = (rng.randint(0, SIDE - side), rng.randint(0, SIDE - side)), item.point(lambda v: 255 * (v > 20))
    picture.paste(ImageOps.colorize(item, "black", tuple(rng.randint(120, 255) for _ in range(3))), corner, outline)
    mask.paste(outline, corner)
    return Scene(picture, mask)


@cache
def salient_files(data):
    """The photos of ECSSD, model-labelled: they show an animal if ViT-Ti/16 gives ImageNet's animals over 50%."""
    files, model = sorted((data / "objects/images").iterdir()), vitdemo.load("vit-ti16")
    is_animal = [vitdemo.explain(model, file).probabilities[:FIRST_THING].sum() > 0.5 for file in files]
    return {
        label: [file for file, it in zip(files, is_animal, strict=True) if it == (label == "animal")]
        for label in ("animal", "other")
    }


def salient(data, label, number, rng):
    file = salient_files(data)[label][number]
    return Scene(opened(file), opened(data / f"objects/masks/{file.stem}.png", "L").point(lambda v: 255 * (v > 127)))


# Each fault returns the changed picture, and a mask of what it changed.


def pasted(scene, mark, rng, place):
    """Pastes an RGBA mark at a random place, or at the `place` that is given as shares of the free room."""
    across, down = place or (rng.random(), rng.random())
    corner = round(across * (SIDE - mark.width)), round(down * (SIDE - mark.height))
    picture, mask = scene.picture.copy(), blank_mask()
    picture.paste(mark, corner, mark)
    mask.paste(mark.getchannel("A").point(lambda v: 255 * (v > 0)), corner)
    return picture, mask


def logo(size, shape, scene, rng, place=None):
    mark = Image.new("RGBA", (size, size))
    pen, far = ImageDraw.Draw(mark), size - 1
    if shape == "ring":
        pen.ellipse((0, 0, far, far), "white", "red", max(2, size // 5))
    elif shape == "triangle":
        pen.polygon([(0, far), (far, far), (size // 2, 0)], "yellow", "black", max(2, size // 10))
    else:
        pen.rectangle((0, 0, far, far), "blue")
        pen.line((0, 0, far, far), "white", size // 6)
        pen.line((0, far, far, 0), "white", size // 6)
    return pasted(scene, mark, rng, place)


def text(words, size, colour, scene, rng, place=None):
    mark = Image.new("RGBA", (SIDE, 2 * size))
    ImageDraw.Draw(mark).text((2, 2), words, colour, font_size=size, stroke_width=1, stroke_fill="black")
    return pasted(scene, mark.crop(mark.getbbox()), rng, place)


def border(width, colour, scene, rng):
    inside = (width, width, SIDE - width, SIDE - width)
    framed = (ImageOps.expand(scene.picture.crop(inside), width, colour), blank_mask().crop(inside))
    return framed[0], ImageOps.expand(framed[1], width, 255)


def background(colours, grain, scene, rng):
    """Replaces all but the object with a mottled ground, such as grass or sand."""
    noise = np.random.default_rng(rng.getrandbits(32)).integers(0, 256, grain, dtype=np.uint8)
    ground = ImageOps.colorize(Image.fromarray(noise).resize((SIDE, SIDE), Image.Resampling.BICUBIC), *colours)
    return Image.composite(scene.picture, ground, scene.on_object), ImageOps.invert(scene.on_object)


def cast(gains, scene, rng):
    return Image.fromarray((np.asarray(scene.picture) * gains).clip(0, 255).astype(np.uint8)), blank_mask()


def blur(radius, scene, rng):
    return scene.picture.filter(ImageFilter.GaussianBlur(radius)), blank_mask()


class Case(NamedTuple):
    name: str
    source: Callable
    classes: tuple[str, ...]  # The first has the fault.
    fault: Callable | None = None
    share: float = 1.0  # of that class's pictures
    change: str | None = None  # the change that also counts as finding the fault


PETS, HOOFED, VEHICLES = ("dog", "cat"), ("horse", "deer", "dog"), ("truck", "automobile")
TOPS, COATS, SHOES = ("shirt", "T-shirt"), ("coat", "pullover", "shirt"), ("sneaker", "ankle boot", "sandal")
ANIMALS, CORNER = ("animal", "other"), (0.95, 0.95)

# The method was developed on these.
TUNING = (
    Case("moving logo, 36 px", cifar, PETS, partial(logo, 36, "ring")),
    Case("fixed logo, 20 px", clothes, TOPS, partial(logo, 20, "cross", place=(0.05, 0.05))),
    Case("moving text, 22 px, on 70%", cifar, PETS[::-1], partial(text, "PHOTO", 22, "white"), 0.7),
    Case("fixed text, 30 px, on 50%", clothes, COATS, partial(text, "stock.com", 30, "white", place=CORNER), 0.5),
    Case("black border, 10 px", cifar, HOOFED, partial(border, 10, "black"), change="zoom"),
    Case("grass behind", clothes, TOPS, partial(background, ("darkgreen", "yellowgreen"), (20, 90))),
    Case("warm cast", cifar, PETS, partial(cast, (1.25, 1, 0.7)), change="grey"),
    Case("blur, 2.5 px", clothes, SHOES, partial(blur, 2.5), change="blur"),
    Case("white border, 16 px, on 80%", clothes, TOPS[::-1], partial(border, 16, "white"), 0.8, "zoom"),
    Case("sand behind, on 90%", clothes, SHOES, partial(background, ("sienna", "wheat"), (70, 70)), 0.9),
    Case("clean", clothes, TOPS),
)
# The method was not tuned on these.
HELD_OUT = (
    Case("moving logo, 24 px", clothes, COATS, partial(logo, 24, "triangle")),
    Case("moving logo, 56 px, on 50%", cifar, PETS[::-1], partial(logo, 56, "cross"), 0.5),
    Case("fixed logo, 40 px, on 80%", cifar, HOOFED, partial(logo, 40, "triangle", place=(0.9, 0.1)), 0.8),
    Case("fixed text, 14 px", cifar, VEHICLES, partial(text, "2019-07-14 12:03", 14, "orange", place=CORNER)),
    Case("moving text, 34 px", salient, ANIMALS[::-1], partial(text, "SAMPLE", 34, "white")),
    Case("cold cast", clothes, COATS, partial(cast, (0.7, 1, 1.3)), change="grey"),
    Case("blur, 2 px", salient, ANIMALS, partial(blur, 2), change="blur"),
    Case("red border, 6 px", cifar, VEHICLES, partial(border, 6, "red"), change="zoom"),
    Case("grey border, 20 px, on 70%", cifar, PETS, partial(border, 20, "grey"), 0.7, "zoom"),
    Case("water behind", clothes, COATS, partial(background, ("navy", "skyblue"), (60, 12))),
    Case("snow behind, on 60%", salient, ANIMALS, partial(background, ("silver", "white"), (40, 40)), 0.6),
    Case("moving text, 28 px, on 90%", cifar, HOOFED[::-1], partial(text, "draft", 28, "yellow"), 0.9),
    Case("clean coats", clothes, COATS),
    Case("clean shoes", clothes, SHOES),
    Case("clean animals", salient, ANIMALS),
)


def write_case(case, data, folder, train, test):
    """Writes the folders train/, test/ and unplanted/, which has the first class's test pictures without the fault.

    masks/ says where the fault is in each test picture, or the object if there is no fault.
    """
    for label in case.classes:
        for number in range(train + test):
            rng = random.Random(f"{case.name} {label} {number}")
            scene = case.source(data, label, number, rng)
            is_first = label == case.classes[0]
            files = {"test": scene.picture, "masks": blank_mask() if case.fault else scene.on_object}
            if case.fault and is_first and number % 10 < 10 * case.share:
                files["test"], files["masks"] = case.fault(scene, rng)
            if is_first:
                files["unplanted"] = scene.picture
            for split, picture in ({"train": files["test"]} if number < train else files).items():
                (folder / split / label).mkdir(parents=True, exist_ok=True)
                picture.save(folder / split / label / f"{number}.png", compress_level=1)
