"""The effects of all heads: their time beside a class map and beside timm with hooks, and the estimate's quality.

python -m benchmarks.heads PHOTOS speed
python -m benchmarks.heads PHOTOS quality
"""

import statistics
import sys
from contextlib import ExitStack, contextmanager
from functools import partial

import timm
import torch

import vitdemo
from benchmarks.common import labelled_photos, mean_and_error, race, row
from vitdemo.loading.catalogue import CATALOGUE
from vitdemo.maps.linearised_pass import LinearisedPass


@contextmanager
def switched_off(network, heads=(), layers=(), neurons=()):
    """The usual way to switch parts of a timm ViT off, with hooks."""

    def zeroed(values, start, count):
        return values.index_fill(-1, torch.arange(start * count, (start + 1) * count), 0)

    with ExitStack() as hooks:
        for layer, head in heads:
            attn = network.blocks[layer].attn
            zero = partial(zeroed, start=head, count=attn.proj.in_features // attn.num_heads)
            hooks.enter_context(attn.proj.register_forward_pre_hook(lambda _, given, zero=zero: zero(given[0])))
        for layer, neuron in neurons:
            zero = partial(zeroed, start=neuron, count=1)
            after_activation = network.blocks[layer].mlp.drop1
            hooks.enter_context(after_activation.register_forward_hook(lambda _, __, out, zero=zero: zero(out)))
        for layer in layers:
            hooks.enter_context(network.blocks[layer].register_forward_hook(lambda _, given, __: given[0]))
        yield


@torch.no_grad()
def hooked_log_odds(network, pixels, index, **switches):
    with switched_off(network, **switches):
        logits = network(pixels[None])[0]
    return logits[index] - logits[torch.arange(len(logits)) != index].logsumexp(0)


def hooked_effects(network, pixels, index):
    """One pass through timm for each head."""
    log_odds = partial(hooked_log_odds, network, pixels, index)
    depth, heads = len(network.blocks), network.blocks[0].attn.num_heads
    without = [[log_odds(heads=[(layer, head)]) for head in range(heads)] for layer in range(depth)]
    return log_odds() - torch.tensor(without)


def speed(photos):
    theirs = timm.create_model(CATALOGUE["vit-s16"].weights, pretrained=True).eval()
    models = {model.precision: model for model in (vitdemo.load("vit-s16", each) for each in ("fp32", "auto"))}

    def fresh(precision, photo):
        return vitdemo.explain(models[precision], photo, frame="crop")

    def loop(photo):
        explanation = fresh("fp32", photo)
        return hooked_effects(theirs, explanation.pixels, explanation.prediction().index)

    def exact(precision, photo):
        return fresh(precision, photo).head_effects(exact=True)

    slow = race(photos[:5], timm=loop, **{precision: partial(exact, precision) for precision in models})
    row("S/16", "class map, ms", "estimate, ms", "ratio", "timm's loop, ms", "exact, ms", "times as fast")
    for precision in models:
        explanations = [fresh(precision, photo) for photo in photos[:20]]
        ms = race(explanations, map=vitdemo.Explanation.class_map, estimate=vitdemo.Explanation.head_effects)
        ratios = ms["estimate"] / ms["map"], slow["timm"] / slow[precision]
        row(precision, ms["map"], ms["estimate"], ratios[0], slow["timm"], slow[precision], ratios[1])


def correlation(first, second):
    return statistics.correlation(first.flatten().tolist(), second.flatten().tolist())


def quality(photos):
    row("model", "estimate: correlation", "linearised pass", "auto precision: correlation", "mean error", "largest")
    for name in ("vit-ti16", "vit-s16"):
        full, fast, results = vitdemo.load(name, "fp32"), vitdemo.load(name), []
        for photo in photos[:12]:
            explanation = vitdemo.explain(full, photo)
            exact, index = explanation.head_effects(exact=True), explanation.prediction().index
            with LinearisedPass():
                linearised = explanation.head_effects()
            rounded = vitdemo.explain(fast, photo).head_effects(index, exact=True)
            errors = (rounded - exact).abs()
            correlations = (correlation(each, exact) for each in (explanation.head_effects(), linearised, rounded))
            results.append([*correlations, float(errors.mean()), float(errors.max())])
        *columns, largest = zip(*results, strict=True)
        row(name, *map(mean_and_error, columns), max(largest))


if __name__ == "__main__":
    {"speed": speed, "quality": quality}[sys.argv[2]]([path for path, _ in labelled_photos(sys.argv[1])])
