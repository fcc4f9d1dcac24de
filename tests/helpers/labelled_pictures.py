"""Labelled pictures and tiny classifiers, for the tests of `evaluate`."""

import shutil

import numpy as np
import pandas as pd
import timm
import torch
from PIL import Image

import vitdemo
from tests.helpers import DOG, PAIR, PARROT

SIDE = 32
MEAN, STD = (0.4, 0.5, 0.6), (0.2, 0.25, 0.3)


def write_pictures(folder, by_class):
    """Adds the pictures of each class to its folder, numbered after those that are there."""
    for label, pictures in by_class.items():
        (folder / label).mkdir(parents=True, exist_ok=True)
        for picture in pictures:
            picture.save(folder / label / f"{len(list((folder / label).iterdir()))}.png")
    return folder


def write_animals(folder):
    """ImageNet's classes as people name their folders. Two pictures are in the wrong one."""
    files = {
        "lorikeet/1.jpg": PARROT,
        "lorikeet/dog <b>.jpg": DOG,
        "n01443537/parrot.jpg": PARROT,
        "Tabby_Cat/2.jpg": PAIR,
    }
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, folder / name)
    (folder / "lorikeet/broken.jpg").write_bytes(b"no")
    return folder


def blotches(count, seed=0, size=(SIDE, SIDE)):
    """Returns pictures of random colours, each different from the others."""
    colours = np.random.default_rng(seed).integers(0, 256, (count, 2, 2, 3), dtype=np.uint8)
    return [Image.fromarray(each).resize(size, Image.Resampling.BILINEAR) for each in colours]


def tiny_network(classes, seed=0):
    """Returns a one-layer ViT with random weights, whose answer depends on the picture."""
    torch.manual_seed(seed)
    network = timm.models.VisionTransformer(SIDE, 8, num_classes=classes, embed_dim=16, depth=1, num_heads=2)
    for weight in network.eval().requires_grad_(False).parameters():
        if weight.ndim in (2, 4):
            weight.normal_(std=0.3)
    return network


def load_tiny(network, labels=None, **options):
    preprocessing = vitdemo.Preprocessing(mean=MEAN, std=STD, crop_fraction=0.8, interpolation="bicubic")
    return vitdemo.load(network, "fp32", labels=labels, preprocessing=preprocessing, device="cpu", **options)


def always_answering(index, labels):
    """Returns a model that gives one answer to every picture. `labels` is their number if they have no names."""
    is_unnamed = isinstance(labels, int)
    network = tiny_network(labels if is_unnamed else len(labels))
    network.head.bias[index] = 20
    return load_tiny(network, None if is_unnamed else labels)


def write_kaggle_folder(folder, other_column=False):
    """Writes train.csv, its pictures, test pictures and a sample submission. 009 and 010 are mislabelled."""
    rows = {
        "007": (PARROT, "lorikeet"),
        "008": (PAIR, "goldfish"),
        "009": (DOG, "lorikeet"),
        "010": (DOG.with_name("car.jpg"), "goldfish"),
    }
    for name in ("train_images", "test_images"):
        (folder / name).mkdir(parents=True)
    for name, (source, _) in rows.items():
        shutil.copy(source, folder / "train_images" / f"{name}.jpg")
        shutil.copy(DOG, folder / "test_images" / f"{name}.jpg")
    table = pd.DataFrame({"id": list(rows), "species": [label for _, label in rows.values()]})
    table.assign(species="pug").to_csv(folder / "sample_submission.csv", index=False)
    (table.assign(site=list("aabb")) if other_column else table).to_csv(folder / "train.csv", index=False)
    return folder
