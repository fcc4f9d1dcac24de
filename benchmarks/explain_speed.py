"""File to classes and every layer's rollout, beside timm with hooks and beside each peer at its best.

python -m benchmarks.explain_speed PHOTOS
"""

import sys
import tempfile
from functools import partial

import vitdemo
from benchmarks.baseline import HookedViT
from benchmarks.common import camera_sized, labelled_photos, race, row
from benchmarks.peers import tuned_peers

USUAL = ("timm with hooks, as usual", "fp32")


def ours(model, path):
    explanation = vitdemo.explain(model, path)
    return explanation.top(5), explanation.rollout()


def contenders(name, photo):
    """By library and precision. Each peer is first checked to give the usual answer."""
    usual, peers = HookedViT(name).explain_file, tuned_peers(name)
    for key, explain_file in peers.items():
        for expected, got in zip(usual(photo), explain_file(photo), strict=True):
            assert (expected.flatten() - got.flatten()).abs().max() < 0.05, key
    models = {model.precision: model for model in (vitdemo.load(name, precision) for precision in ("fp32", "auto"))}
    return {
        USUAL: usual,
        **peers,
        **{("vitdemo", precision): partial(ours, model) for precision, model in models.items()},
    }


def main(folder):
    small = [path for path, _ in labelled_photos(folder)[:40]]
    with tempfile.TemporaryDirectory() as scratch:
        large = [camera_sized(path, 12, scratch) for path in small[:8]]
        row("model", "library", "precision", "small photo, ms", "12 MP, ms")
        for name in ("vit-s16", "vit-b16"):
            runners = contenders(name, small[0])
            races = [race(paths, **{" ".join(key): run for key, run in runners.items()}) for paths in (small, large)]
            for key in runners:
                times = ((ms[" ".join(key)], ms[" ".join(USUAL)]) for ms in races)
                row(name, *key, *(f"{own:.1f} ({usual / own:.1f}x)" for own, usual in times))


if __name__ == "__main__":
    main(sys.argv[1])
