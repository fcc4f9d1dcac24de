"""Computes attention rollout (Abnar and Zuidema, 2020), which traces each token's content back to the patches."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal, get_args

import torch
from torch import Tensor

from vitdemo.errors import InputError, check_choice, check_range
from vitdemo.maps.sinks import SINK_RATIO, relative_norms
from vitdemo.model.trace import LayerTrace, Trace

PATCH_KEEPS = 0.85  # the share of a patch's token that each layer keeps through the residual connection
CLASS_TOKEN_KEEPS = 0.5  # the same share for the class token, as in the paper
TINY = 1e-30  # guards against a division by zero

Fusion = Literal["mean", "max", "min"]
_FUSIONS: dict[str, Callable[..., Tensor]] = {"mean": torch.mean, "max": torch.amax, "min": torch.amin}


def raw_attention(trace: Trace, layer: int, head: int | None) -> Tensor:
    """Returns the attention weights [T, T] of one head, or if `head` is None the mean of the heads that are on."""
    check_range("layer", layer, len(trace.layers))
    heads = trace.layers[layer].attention[0]
    if head is None:
        on = trace.layers[layer].attention_of_heads_on
        return on.sum(dim=0, dtype=torch.float32) / max(len(on), 1)
    check_range("head", head, len(heads))
    return heads[head].float()


def transitions(trace: Trace, weighted: bool = True, fusion: Fusion = "mean", discard: float = 0) -> Iterable[Tensor]:
    """Returns a matrix [T, T] for each layer, whose entry (i, j) is the share of token j in the new token i."""
    check_choice("fusion of heads", fusion, get_args(Fusion))
    if not 0 <= discard < 1:
        raise InputError(f"The discard ratio must be from 0 up to, but not, 1; it is {discard}.")
    if not weighted:
        return (classic_transition(layer, fusion, discard) for layer in trace.layers)
    if fusion != "mean" or discard:
        raise InputError("Head fusion and the discard ratio belong to classic rollout (weighted=False).")
    return weighted_transitions(trace)


def classic_transition(layer: LayerTrace, fusion: Fusion = "mean", discard: float = 0) -> Tensor:
    """Returns one layer's matrix by the paper's rule: half attention, and half the residual connection.

    As in the vit-explain library, `fusion` combines the heads, and the weakest `discard` of all weights are dropped.
    A head that is off carries nothing, so its share of the attention goes too.
    """
    heads, (all_heads, tokens, _) = layer.attention_of_heads_on, layer.attention[0].shape
    if not len(heads):
        return torch.eye(tokens, device=heads.device)
    links = _FUSIONS[fusion](heads.float(), dim=0).mul_(len(heads) / all_heads)
    weakest = links.flatten().topk(int(discard * links.numel()), largest=False, sorted=False).indices
    links.view(-1)[weakest[weakest != 0]] = 0  # vit-explain spares link 0, from the class token to itself
    links.diagonal().add_(1)
    return links.div_(links.sum(dim=-1, keepdim=True))


def weighted_transitions(trace: Trace) -> Tensor:
    """Returns the matrices [layers, T, T] by vitdemo's own rule. docs/methods.md explains its four steps."""
    depth, tokens, prefix = len(trace.layers), trace.states[0].shape[1], trace.prefix

    # 1. Attention to a token is weighted by the length of the vector that it sends (Kobayashi et al., 2020).
    links = trace.states[0].new_zeros(depth, tokens, tokens, dtype=torch.float32)
    for of_layer, layer in zip(links, trace.layers, strict=True):
        for head in layer.heads_on:
            of_layer.addcmul_(layer.attention[0, head], layer.value_norms[0, head])

    # 2. A token that all patches attend to says little about any one of them, so it gets less weight.
    of_patches = links[:, prefix:]
    popularity = of_patches.sum(dim=-1).clamp_min(TINY).reciprocal()[:, None] @ of_patches  # [layers, 1, T]
    weights = popularity.clamp_min(TINY).rsqrt()

    # 3. An unusually long token gets less weight. Once it is an attention sink, it no longer describes its patch.
    sizes = relative_norms(trace)
    has_been_a_sink = (sizes > SINK_RATIO).cumsum(dim=0) > 0
    links *= weights * (~has_been_a_sink / sizes.clamp_min(1))[:, None]

    # 4. The residual connection keeps most of a patch's token, and less of the class token, which starts empty.
    kept = links.new_full((depth, tokens), PATCH_KEEPS)
    kept[:, :prefix] = CLASS_TOKEN_KEEPS
    kept[[not layer.heads_on for layer in trace.layers]] = 1  # A layer with no head on mixes nothing.
    links *= ((1 - kept) / links.sum(dim=-1).clamp_min(TINY))[..., None]
    links.diagonal(dim1=1, dim2=2).add_(kept)
    return links


def rollout(trace: Trace, matrices: Iterable[Tensor], start: Tensor) -> Tensor:
    """Returns the rollout after each layer, [layers, rows, cols], of the tokens that the weights `start` [T] select.

    Layer l's map is start @ M_l @ ... @ M_1. The loop goes from the last layer backwards, and each layer adds its own
    row to a stack. No two T × T matrices are ever multiplied.
    """
    rows = start.new_empty(0, len(start))
    for matrix in reversed(list(matrices)):
        rows = torch.cat([start[None], rows]) @ matrix
    return trace.on_grid(rows)


def patch_rollouts(trace: Trace, matrices: Iterable[Tensor]) -> Iterator[Tensor]:
    """Yields the rollouts of all patches, [patches, rows, cols], after each layer in turn."""
    product = None
    for matrix in matrices:
        product = matrix if product is None else matrix @ product
        yield trace.on_grid(product[trace.prefix :])
