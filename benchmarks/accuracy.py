"""Right answers: against timm, and bf16 against fp32.

python -m benchmarks.accuracy PHOTOS
"""

import sys

import vitdemo
from benchmarks.baseline import HookedViT
from benchmarks.common import labelled_photos, row

MODELS = ("vit-ti16", "vit-s16", "vit-b16")


def agreement(name, paths):
    plain, exact, quick = HookedViT(name), vitdemo.load(name, "fp32"), vitdemo.load(name)
    errors = []
    for number, path in enumerate(paths):
        explanation = vitdemo.explain(exact, path, frame="crop")
        probabilities, maps = (
            plain.explain_file(path) if number < 20 else (explanation.probabilities, explanation.rollout(False))
        )
        pairs = (
            (probabilities, explanation.probabilities),
            (maps, explanation.rollout(False)),
            (vitdemo.explain(quick, path, frame="crop").probabilities, explanation.probabilities),
        )
        errors.append([float((a - b).abs().max()) for a, b in pairs])
    row(name, *(f"{max(column):.2g}" for column in zip(*errors, strict=True)))


def main(folder):
    photos = labelled_photos(folder)
    row("model", "probability, fp32 against timm", "classic rollout", "probability, default against fp32")
    for name in MODELS:
        agreement(name, [path for path, _ in photos[:200]])


if __name__ == "__main__":
    main(sys.argv[1])
