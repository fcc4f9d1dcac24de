"""Copies another library's ViT into ours, and verifies that both give the same numbers.

A `ForeignViT` says where the weights are. This module copies them, measures the classifier with probes, and compares
the two models on random pixels. If they differ, it raises `UnsupportedPart`. In the names here, "theirs" is
the model being converted, and "ours" is the copy.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor, nn

from vitdemo.loading.converting.foreign_model import scores_in
from vitdemo.loading.converting.foreign_vit import ForeignViT, Weights
from vitdemo.loading.converting.head_probing import ENDINGS, Activation, Head, HeadProbe, Linear, ProbesNotRead
from vitdemo.loading.converting.unsupported import GivesNoScores, UnsupportedPart
from vitdemo.model.config import ViTConfig
from vitdemo.model.families import build
from vitdemo.model.loaded import Model
from vitdemo.model.traced_vit import TracedViT


def convert_model(theirs: nn.Module, source: ForeignViT, name: str) -> Model:
    """Converts `theirs`, a disposable copy of the whole model. The ViT in `source` may be only a part of it."""
    return source.as_model(name, *_copy_network(theirs, source))


def _copy_network(theirs: nn.Module, source: ForeignViT) -> tuple[TracedViT, str | None]:
    """Returns our ViT with their weights, and the name of any softmax or sigmoid that their model ends in."""
    config, run = source.config, source.run or theirs
    (height, width), (below, beside) = config.input_size, source.preprocessing.margin or (0, 0)
    pixels = torch.randn(1, config.channels, height + below, width + beside, generator=torch.Generator().manual_seed(0))
    observed = _observe(run, source, pixels)  # This comes first, since a pass updates pruned weights.
    weights, head = source.weights(), Head()
    if source.has_head:
        source, head = _find_head(run, source, pixels, observed)
        config, head_weights = _as_our_head(source.config, head, reads_tokens=observed[source.last_part].ndim == 3)
        weights |= head_weights
    elif source.last_part not in observed:
        raise UnsupportedPart("its forward method does not lead from a picture through the whole ViT")
    ours = _build_checked(config, weights)
    _compare(ours, pixels[..., :height, :width], source, observed, head, theirs)
    return ours, head.ending


def _run(run: Callable[[Tensor], Any], pixels: Tensor) -> Any:
    try:
        with torch.enable_grad():  # One of their hooks may ask for gradients.
            return run(pixels.clone().requires_grad_())
    except UnsupportedPart:
        raise
    except Exception as error:  # This is the user's own code, which can fail in any way.
        raise UnsupportedPart(f"it does not give scores for a picture ({type(error).__name__}: {error})") from error


def _observe(run: Callable[[Tensor], Any], source: ForeignViT, pixels: Tensor) -> dict[nn.Module | None, Tensor]:
    """Runs their model, and returns the output of each block and final part. The scores are under the key None."""
    observed: dict[nn.Module | None, Tensor] = {}

    def keep(part: nn.Module, _: Any, output: Any) -> None:
        observed[part] = (output[0] if isinstance(output, tuple) else output).detach()

    def check_pixels(_: nn.Module, given: Any) -> None:
        if given and not _agree(pixels, given[0].detach()):
            raise UnsupportedPart("it changes the pixels before its ViT reads them, as a Normalize layer does")

    hooks = [part.register_forward_hook(keep) for part in (*source.blocks, *source.final_parts)]
    hooks.append(source.embedding.register_forward_pre_hook(check_pixels))
    output = _run(run, pixels)
    answer = scores_in(output) if source.has_head else None
    for hook in hooks:
        hook.remove()
    if source.blocks[-1] not in observed or (source.has_head and not isinstance(answer, Tensor)):
        raise UnsupportedPart("its forward method does not lead from a picture through the whole ViT to scores")
    return observed | ({} if answer is None else {None: answer.detach()})


def _find_head(
    run: Callable[[Tensor], Any], source: ForeignViT, pixels: Tensor, observed: dict[nn.Module | None, Tensor]
) -> tuple[ForeignViT, Head]:
    """Finds the last part that their classifier reads, and measures the classifier from there.

    That is not always the last part of the ViT: CLIPForImageClassification skips the final norm.
    """
    while source.final_parts:
        if source.last_part in observed:
            with suppress(ProbesNotRead):
                return source, _measure_head(run, source, pixels)
            # The part runs although nothing reads it, so it must be kept from working on the probes.
            vars(source.last_part)["forward"] = partial(_constant, observed[source.last_part])
        source = source.without_last_part()
    return source, _measure_head(run, source, pixels)


def _constant(value: Tensor, *_: Any, **__: Any) -> Tensor:
    return value


def _measure_head(run: Callable[[Tensor], Any], source: ForeignViT, pixels: Tensor) -> Head:
    """Runs their model with probes in place of the last part's output, and returns the classifier that they show.

    If that output is all tokens, the first half of each probe becomes the first token, and the second half becomes
    every other token. That shows whether the classifier reads the class token, the mean, or both.
    """
    config, probe = source.config, HeadProbe("its head")

    def send(_: nn.Module, __: Any, output: Tensor) -> Tensor:
        if output.ndim == 2:
            return probe.send(config.width)
        first, others = probe.send(2 * config.width)[:, None].chunk(2, dim=-1)
        return torch.cat([first, others.expand(-1, config.prefix + 1, -1)] if config.class_token else [others], dim=1)

    with source.last_part.register_forward_hook(send), probe:
        output = _run(run, pixels)
    return probe.finish(cast(Tensor, scores_in(output)))


def _as_our_head(config: ViTConfig, head: Head, reads_tokens: bool) -> tuple[ViTConfig, Weights]:
    """Returns the config and the weights that give our ViT the measured classifier."""
    layers, first = list(head.layers), cast(Linear, head.layers[0])
    if reads_tokens:
        of_first, of_others = first.weight.chunk(2, dim=1)
        if config.distilled and len(layers) == 1:  # Our distilled ViT takes the mean of two classifiers.
            two = {"head.weight": 2 * of_first, "head_dist.weight": 2 * of_others}
            biases = dict.fromkeys(("head.bias", "head_dist.bias"), first.bias)
            return replace(config, classes=len(first.bias)), two | biases
        if config.distilled:
            raise UnsupportedPart("it has both a distillation token and a head of several layers")
        if of_first.any() and of_others.any():
            config = replace(config, pool="class_and_mean")
        else:
            config = replace(config, pool="mean" if of_others.any() else "class")
            layers[0] = Linear((of_first + of_others).contiguous(), first.bias)
    *hidden, last = layers
    assert isinstance(last, Linear)
    if not hidden and last.changes_nothing:
        raise GivesNoScores("it has extra layers beside the ViT, but it returns the ViT’s features and no scores")
    hidden = [each for each in hidden if isinstance(each, Activation) or not each.changes_nothing]
    weights = {"head.weight": last.weight, "head.bias": last.bias}
    for place, each in enumerate(hidden):
        own = each.weights if isinstance(each, Activation) else each._asdict()
        weights |= {f"head_layers.{place}.{key}": tensor.detach() for key, tensor in own.items()}
    steps: Any = tuple(each.name if isinstance(each, Activation) else len(each.bias) for each in hidden)
    return replace(config, classes=len(last.bias), head_layers=steps), weights


def _build_checked(config: ViTConfig, weights: Weights) -> TracedViT:
    """Builds our ViT, and refuses weights that are missing, have the wrong shape or are not finite."""
    with torch.device("meta"):
        wanted = TracedViT(config).state_dict()
    for key, tensor in wanted.items():
        if key not in weights or weights[key].shape != tensor.shape:
            raise UnsupportedPart(f"its {key} is missing, or is not of the shape {list(tensor.shape)}")
        if not weights[key].isfinite().all():
            raise UnsupportedPart(f"its {key} holds values that are not numbers (NaN or infinity)")
    return cast(TracedViT, build(config, {key: weights[key].detach().contiguous() for key in wanted})).eval()


@torch.no_grad()
def _compare(
    ours: TracedViT,
    pixels: Tensor,
    source: ForeignViT,
    observed: dict[nn.Module | None, Tensor],
    head: Head,
    theirs: nn.Module,
) -> None:
    """Refuses the copy unless it gives their numbers, and names the first block that differs.

    This catches a subclass, a hook or a setting that changes the arithmetic without changing the parts.
    """
    trace, paths = ours(pixels, keep="tokens"), {part: path for path, part in theirs.named_modules()}
    last = ours.norm(trace.states[-1]) if observed[source.last_part].ndim == 3 else ours.summarise(trace.states[-1])
    is_same = _agree(observed[source.last_part], last)
    if is_same and source.has_head:
        answer = ENDINGS[head.ending](trace.logits) if head.ending else trace.logits
        if not _agree(observed[None].reshape(1, -1), answer):
            raise UnsupportedPart(
                "its head or its way of pooling the tokens gives other numbers than vitdemo’s ViT does"
            )
    if is_same:
        return
    differing = (
        paths[block] + (", or what comes before it," if block is source.blocks[0] else "")
        for block, state in zip(source.blocks, trace.states[1:], strict=True)
        if block not in observed or not _agree(observed[block], state)
    )
    first_to_differ = next(differing, paths[source.last_part])
    raise UnsupportedPart(f"{first_to_differ} gives other numbers than vitdemo’s ViT does with the same weights")


def _agree(expected: Tensor, got: Tensor) -> bool:
    return expected.shape == got.shape and bool((expected - got).abs().max() <= 1e-3 * expected.abs().max() + 1e-6)
