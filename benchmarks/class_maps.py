"""Class maps: the deletion gap, the two-photo test, a planted stamp, and time.

python -m benchmarks.class_maps PHOTOS [COUNT] [MODEL...]
"""

import random
import sys
import tempfile
from functools import partial
from statistics import fmean

import torch
from PIL import Image

import vitdemo
from benchmarks.baseline import HookedViT
from benchmarks.common import labelled_photos, mean_and_error, race, row
from benchmarks.stamps import KINDS, share_on_stamp, stamp_model, stamped
from vitdemo.maps.class_maps import class_map_method
from vitdemo.maps.class_maps.legrad import legrad
from vitdemo.maps.class_pass import ClassPass
from vitdemo.maps.deletion import deletion_steps
from vitdemo.maps.fine import on_patch_grid
from vitdemo.maps.linearised_pass import LinearisedPass
from vitdemo.model.hardware import map_over_cores


def libra_fullgrad_plus(class_pass):
    """Libra FullGrad+ (Mehri et al., 2025) without its bias terms: gradient × token, summed over all layers."""
    with LinearisedPass():
        trace = class_pass.trace(keep="attention")
    states = trace.states[:-1]  # what enters each layer
    gradients = torch.autograd.grad(class_pass.score(trace), states)
    return trace.on_grid(sum((x * g)[0].sum(dim=-1) for x, g in zip(states, gradients, strict=True)))


# LeGrad runs at its authors' default, the last two layers, and on all layers. Ratios are against the best peer.
METHODS = {name: class_map_method(name).compute for name in ("vitdemo", "chefer", "gradcam", "legrad")}
METHODS["legrad, all layers"] = partial(legrad, layers=99)
METHODS["libra fullgrad+"] = libra_fullgrad_plus


def heat_of(explanation, index, method):
    return ClassPass(explanation.model, explanation.pixels, explanation.grid, index).map_by(METHODS[method])


def gaps(model, photos):
    def of_photo(photo):
        explanation = vitdemo.explain(model, photo[0], frame="crop")
        index = explanation.prediction().index
        heats = [explanation.class_map(index, fine=True), *(heat_of(explanation, index, method) for method in METHODS)]
        steps = (
            deletion_steps(model, explanation.pixels, explanation.grid, heat, index, orders=("most", "least"))
            for heat in heats
        )
        return [list(curves)[-1].gap for curves in steps]

    fine, ours, *others = columns = list(zip(*map_over_cores(of_photo, photos, model.device), strict=True))
    best = max(map(fmean, others))
    ratios = f"{fmean(ours) / best:.2f}x; fine {fmean(fine) / best:.2f}x"
    row(model.name, "deletion gap", *map(mean_and_error, columns), ratios)


def stamps(name, photos, count):
    """The head is fitted on other photos than those that are scored."""
    with tempfile.TemporaryDirectory() as scratch:
        model = stamp_model(name, [path for path, _ in photos[-200:]], scratch)

    def of_photo(number):
        index = number % 2
        picture, covered = stamped(photos[number][0], KINDS[index], random.Random(number))
        explanation = vitdemo.explain(model, picture)
        fine = on_patch_grid(explanation.class_map(index, fine=True), explanation.grid)
        shares = (
            share_on_stamp(heat, covered) for heat in (fine, *(heat_of(explanation, index, each) for each in METHODS))
        )
        return explanation.prediction().index == index, *shares

    right, *shares = map(fmean, zip(*map_over_cores(of_photo, range(count), model.device), strict=True))
    fine, ours, gradcam = shares[0], shares[1], shares[1 + list(METHODS).index("gradcam")]
    ratios = f"{ours / gradcam:.2f}x Grad-CAM; fine {fine / gradcam:.2f}x; the model gets {right:.0%} right"
    row(name, "evidence on the stamp", *(f"{share:.1%}" for share in shares), ratios)


def halves(model, photos):
    def of_pair(pair):
        both = Image.new("RGB", (598, 299))
        for side, (path, _) in enumerate(pair):
            both.paste(Image.open(path).resize((299, 299)), (299 * side, 0))
        explanation = vitdemo.explain(model, both)
        cols = explanation.grid[1]
        return [
            fmean(
                (int(heat_of(explanation, label, method).argmax()) % cols >= cols / 2) == side
                for side, (_, label) in enumerate(pair)
            )
            for method in METHODS
        ]

    pairs = [pair for pair in zip(photos[::2], photos[1::2], strict=False) if pair[0][1] != pair[1][1]]
    columns = zip(*map_over_cores(of_pair, pairs, model.device), strict=True)
    row(model.name, "peaks in its own half", "", *(f"{fmean(column):.1%}" for column in columns), "")


def times(model, photos):
    plain, paths = HookedViT(model.name), [path for path, _ in photos[:20]]
    explanation, exact = {path: vitdemo.explain(model, path) for path in paths}, vitdemo.load(model.name, "fp32")
    ms = race(
        paths,
        explain=lambda path: vitdemo.explain(model, path),
        timm=lambda path: plain.chefer(Image.open(path), 0),
        fp32=lambda path: ClassPass(exact, explanation[path].pixels, explanation[path].grid, 0).map_by(
            METHODS["chefer"]
        ),
        **{method: lambda path, method=method: heat_of(explanation[path], 0, method) for method in METHODS},
    )
    ratios = (
        f"{ms['vitdemo'] / ms['explain']:.1f}x explain, both {model.precision}; against fp32 timm, Chefer is "
        f"{ms['timm'] / ms['fp32']:.1f}x as fast in fp32 and {ms['timm'] / ms['chefer']:.1f}x in {model.precision}"
    )
    row(model.name, "ms", "", *(ms[method] for method in METHODS), ratios)


def main(folder, count=100, *names):
    photos = labelled_photos(folder)
    row("model", "measure", "vitdemo, fine", *METHODS, "ratio")
    for name in names or ("vit-s16", "vit-ti16", "vit-b16"):
        model = vitdemo.load(name)
        times(model, photos)
        halves(model, photos[: 2 * int(count)])
        gaps(model, photos[: int(count)])
        stamps(name, photos, int(count) // 2)


if __name__ == "__main__":
    main(*sys.argv[1:])
