"""Top-1 at each patch size: by default, with the bare weights, and by timm's set_input_size.

python -m benchmarks.patch_sizes PHOTOS [MODEL...]
"""

import sys
from statistics import fmean

import torch
from PIL import Image

import vitdemo
from benchmarks.baseline import HookedViT
from benchmarks.common import labelled_photos, row
from vitdemo.explaining.batches import explain_each

WIDE, TALL = (398, 224), (224, 398)


def top1(model, size, pictures, labels, frame="crop", adapted=True):
    answers = explain_each(model, pictures, size, frame, lambda _, explanation: explanation.prediction().index, adapted)
    return f"{100 * fmean(answer == label for answer, label in zip(answers, labels, strict=True)):.1f}"


@torch.no_grad()
def timms_top1(name, size, paths, labels):
    plain = HookedViT(name, size)
    answers = (int(plain.logits(Image.open(path)).argmax()) for path in paths)
    return f"{100 * fmean(answer == label for answer, label in zip(answers, labels, strict=True)):.1f}"


def main(folder, *names):
    paths, labels = zip(*labelled_photos(folder), strict=True)
    stretched = [Image.open(path).resize(TALL if number % 2 else WIDE) for number, path in enumerate(paths)]
    row("model", "patch size", "default", "bare", "timm", "wide and tall: default", "bare")
    for name in names or ("vit-ti16", "vit-s16", "vit-b16"):
        model = vitdemo.load(name)
        for size in model.patch_sizes:
            cells = [top1(model, size, paths, labels, adapted=False)] if model.has_adapter(size) else []
            if size > model.patch_size:
                cells += [timms_top1(name, size, paths, labels)]
                cells += [top1(model, size, stretched, labels, "whole", adapted) for adapted in (True, False)]
            row(name, size, top1(model, size, paths, labels), *cells)


if __name__ == "__main__":
    main(*sys.argv[1:])
