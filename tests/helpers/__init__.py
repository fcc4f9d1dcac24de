"""What the tests share. No test imports another.

This file has the constants and functions that most tests need, and each file beside it serves one subject.
"""

import json
import time
from functools import cache
from pathlib import Path

import torch
from PIL import Image

import vitdemo
from benchmarks.harness import API
from vitdemo.app.services.storage.picture_store import EXAMPLES_FOLDER
from vitdemo.model.trace import LayerTrace, Trace

DOG, PAIR, PARROT = (EXAMPLES_FOLDER / f"{name}.jpg" for name in ("dog", "cat-and-goldfish", "parrot"))
TABBY, GOLDFISH = 281, 1
VISITOR = {"X-Visitor": "v" * 20}
FIXTURES = Path(__file__).parents[1] / "fixtures"
FORMAT_1, FORMAT_2 = FIXTURES / "run-format-1", FIXTURES / "run-format-2"
TINY_RUN = {"width": 8, "depth": 1, "heads": 1, "patch_size": 16}


@cache
def model(name="vit-ti16", precision="fp32"):
    return vitdemo.load(name, precision, device="cpu")


def close(got, expected, within=1e-5):
    torch.testing.assert_close(got, expected, atol=within, rtol=0)


def write_classes(folder, names=("red", "blue"), count=6):
    """A folder per class, of plain pictures that differ in colour."""
    for number, name in enumerate(names):
        (folder / name).mkdir(parents=True)
        for shade in range(count):
            colour = [10 * shade] * 3
            colour[2 * number % 3] = 250
            Image.new("RGB", (40 + shade, 30), tuple(colour)).save(folder / name / f"{shade}.png")
    return folder


def wait_until(condition, seconds=90):
    """Returns its first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def start_run(client, headers=VISITOR, files=None, **job):
    data = {"job": json.dumps({"kind": "train", "title": "x", **job})}
    return client.post(f"{API}/runs/new", headers=headers, data=data, files=files)


def wait_for_run(client, condition=lambda run: not run["training"], headers=VISITOR):
    """The listing of this visitor's newest run, once it meets the condition."""
    return wait_until(lambda: [*filter(condition, client.get(f"{API}/runs", headers=headers).json()[-1:])])[0]


def trace_of(attentions, grid, prefix=1, norms=None, sizes=None):
    """Returns a trace with these attention matrices, as if a pass had made it."""
    layers = [
        LayerTrace(heads[None], torch.ones(1, *heads.shape[:2]) if norms is None else norms[None])
        for heads in attentions
    ]
    sizes = torch.ones(len(layers), attentions[0].shape[-1]) if sizes is None else sizes
    states = [each.view(1, -1, 1) for each in (*sizes, sizes[-1])]
    return Trace(torch.zeros(1, 0), torch.zeros(1, 0), states, layers, grid, prefix, True)


def leaves(figure):
    """Returns the parts of a figure of Inside that have no parts of their own."""
    return [leaf for child in figure["children"] for leaf in leaves(child)] if "children" in figure else [figure]
