"""Rollout: does it find the object, does the model need what it marks, and do the layers differ?

python -m benchmarks.rollout OBJECTS PHOTOS [COUNT]

OBJECTS has `images` and `masks`. Every fifth of them chose the rule's constants, and is left out.
"""

import sys
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image

import vitdemo
from benchmarks.common import labelled_photos, mean_and_error, race, row
from vitdemo.explaining.explanation import explanation_of, pass_of
from vitdemo.maps.deletion import deletion_steps
from vitdemo.model.families.family import Output
from vitdemo.model.hardware import map_over_cores

SIDE = 224


def average_precision(heat, mask):
    """Of the pixels, ranked by the enlarged map."""
    enlarged = F.interpolate(heat[None, None], SIDE, mode="bilinear").flatten()
    hits = mask.flatten()[enlarged.argsort(descending=True)].float()
    return float((hits.cumsum(0) / torch.arange(1, len(hits) + 1) * hits).sum() / hits.sum())


def finding_the_object(model, paths):
    def of_photo(path):
        explanation = vitdemo.explain(model, Image.open(path).convert("RGB").resize((SIDE, SIDE)))
        mask = Image.open(path.parents[1] / "masks" / f"{path.stem}.png").convert("L").resize((SIDE, SIDE))
        is_object = torch.from_numpy(np.asarray(mask) > 127)
        return [average_precision(explanation.rollout(weighted)[-1], is_object) for weighted in (True, False)]

    columns = zip(*map_over_cores(of_photo, paths, model.device), strict=True)
    row(model.name, "average precision", *map(mean_and_error, columns))


def gap_and_story(model, paths):
    def of_photo(path):
        explanation = vitdemo.explain(model, path, frame="crop")
        index, figures = explanation.prediction().index, []
        for maps in (explanation.rollout(), explanation.rollout(weighted=False)):
            *_, curves = deletion_steps(
                model, explanation.pixels, explanation.grid, maps[-1], index, orders=("most", "least")
            )
            figures += [curves.gap, float(torch.corrcoef(maps[[5, 11]].flatten(1))[0, 1])]
        return figures

    columns = list(zip(*map_over_cores(of_photo, paths, model.device), strict=True))
    row(model.name, "deletion gap", *map(mean_and_error, columns[::2]))
    row(model.name, "correlation of layers 6 and 12", *map(fmean, columns[1::2]))


def afresh(explanation):
    """Without the fine maps that it remembers."""
    first = pass_of(explanation)
    return explanation_of(replace(first, output=Output.of_trace(first.trace)))


def fine_times(model, paths):
    """Each from the file, so that the plain map's time has its pass."""

    def first_sharpening(explanation, kind):
        steps = vitdemo.View(kind, fine=True).fine_steps(explanation)
        return next(step for step in steps if step.passes == 2)

    ms = race(
        paths,
        rollout=lambda path: vitdemo.explain(model, path).rollout(),
        rollout_first=lambda path: first_sharpening(vitdemo.explain(model, path), "rollout"),
        rollout_fine=lambda path: vitdemo.explain(model, path).rollout(fine=True),
    )
    explanation = {path: vitdemo.explain(model, path) for path in paths}
    ms |= race(
        paths,
        class_map=lambda path: explanation[path].class_map(),
        class_map_first=lambda path: first_sharpening(afresh(explanation[path]), "class"),
        class_map_fine=lambda path: afresh(explanation[path]).class_map(fine=True),
    )
    row("map", "plain, ms", "first sharpening", "fine")
    for name in ("rollout", "class_map"):
        row(name, ms[name], *(f"{ms[f'{name}_{stage}'] / ms[name]:.1f}x" for stage in ("first", "fine")))


def main(objects, photos, count=100):
    scored = [path for number, path in enumerate(sorted(Path(objects, "images").iterdir())) if number % 5]
    paths = [path for path, _ in labelled_photos(photos)]
    row("model", "measure", "default", "classic")
    for name in ("vit-ti16", "vit-s16", "vit-b16"):
        finding_the_object(vitdemo.load(name), scored)
    gap_and_story(vitdemo.load("vit-s16"), paths[: int(count)])
    fine_times(vitdemo.load("vit-s16"), paths[:10])


if __name__ == "__main__":
    main(*sys.argv[1:])
