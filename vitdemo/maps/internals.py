"""What the parts of a ViT have learned and what they do to one picture, as arrays."""

from dataclasses import dataclass
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from vitdemo.errors import check_choice, check_range
from vitdemo.model.loaded import Model
from vitdemo.model.positions import sincos_positions
from vitdemo.model.trace import Trace
from vitdemo.model.traced_vit import TracedViT
from vitdemo.pictures.framing import Grid


def principal_components(rows: Tensor, count: int) -> Tensor:
    """[count, n]: the directions in which the rows of [m, n] differ most, each with its largest entry positive."""
    centred = (rows - rows.mean(dim=0)).float().cpu()
    if len(centred) < centred.shape[1]:  # the smaller of the two Gram matrices gives the same directions
        directions = F.normalize(torch.linalg.eigh(centred @ centred.T)[1].T.flip(0)[:count] @ centred, dim=1)
    else:
        directions = torch.linalg.eigh(centred.T @ centred)[1].T.flip(0)[:count]
    return directions * directions.gather(1, directions.abs().argmax(dim=1, keepdim=True)).sign()


def filter_components(network: TracedViT, count: int = 28) -> Tensor:
    """[count, channels, p, p]: the patterns that the patch embedding responds to most."""
    kernel = network.patch_embed.proj.weight.detach()
    return principal_components(kernel.flatten(1), count).unflatten(1, kernel.shape[1:])


def position_similarity(network: TracedViT, grid: Grid, table: Literal["own", "sincos"] = "own") -> Tensor:
    """[rows, cols, rows, cols]: the cosine between the position embeddings of two patches."""
    check_choice("position table", table, ("own", "sincos"))
    config = network.config
    vectors = network.positions(grid)[config.prefix :] if table == "own" else sincos_positions(grid, config.width)
    unit = F.normalize(vectors.detach().float().cpu(), dim=1)
    return (unit @ unit.T).view(*grid, *grid)


def attention_distance(trace: Trace, patch_size: int) -> Tensor:
    """[layers, heads]: how far a patch looks on average, in the model's pixels."""
    places = torch.cartesian_prod(*(torch.arange(side) for side in trace.grid)).float() * patch_size
    apart = torch.cdist(places, places).to(trace.logits.device)  # [N, N]

    def mean_reach(attention: Tensor) -> Tensor:
        among = attention[0, :, trace.prefix :, trace.prefix :].float()  # [H, N, N]
        return ((among * apart).sum(dim=-1) / among.sum(dim=-1).clamp_min(1e-30)).mean(dim=-1)

    return torch.stack([mean_reach(layer.attention) for layer in trace.layers]).cpu()


def receptive_fields(layers: int) -> Tensor:
    """[layers]: the width in pixels that one unit of a ResNet-50 can see after its first blocks (it has 16)."""
    width, stride, widths = 11, 4, []  # after a 7 x 7 convolution and a 3 x 3 pooling, both of stride 2
    for block in range(min(layers, 16)):
        width += 2 * stride  # each block has one 3 x 3 convolution
        stride *= 2 if block in (3, 7, 13) else 1  # which in a stage's first block has stride 2
        widths.append(width)
    return torch.tensor(widths)


def logit_lens(model: Model, trace: Trace) -> Tensor:
    """[layers, classes]: the probabilities if the head read the tokens after each layer."""
    return model.confidence(torch.cat([model.vit.classify(state) for state in trace.states[1:]])).cpu()


def classify_each(network: TracedViT, tokens: Tensor) -> Tensor:
    """What the head would say if all it read were one token: [n, D] to [n, classes]."""
    config = network.config
    count = config.prefix + (config.patches if config.pool == "flatten" else 1)
    return network.classify(tokens[:, None].expand(-1, count, -1))


def patch_lens(model: Model, trace: Trace, layer: int) -> Tensor:
    """[rows, cols, classes]: the probabilities if the head read one patch's token. Needs a trace of everything."""
    check_range("layer", layer, len(trace.layers))
    tokens = trace.states[layer + 1][0, trace.prefix :]
    return model.confidence(classify_each(model.vit, tokens)).unflatten(0, trace.grid).cpu()


def head_maps(trace: Trace, layer: int, patch: int | None = None) -> Tensor:
    """[heads, rows, cols]: where the class token, or `patch`, looks in each head of a layer."""
    check_range("layer", layer, len(trace.layers))
    return trace.on_grid(trace.query_weights(patch) @ trace.layers[layer].attention[0].float()).cpu()


@dataclass(frozen=True)
class AttentionSteps:
    """One token's way through one head."""

    query: Tensor  # [D/H]
    keys: Tensor  # [T, D/H]
    scores: Tensor  # [T]
    weights: Tensor  # [T]
    values: Tensor  # [T, D/H]
    gathered: Tensor  # [D/H]


def attention_steps(trace: Trace, layer: int, head: int, token: int) -> AttentionSteps:
    """Needs a trace of everything."""
    check_range("layer", layer, len(trace.layers))
    attention, details = trace.layers[layer].attention[0], trace.layers[layer].activations
    check_range("head", head, len(attention))
    check_range("token", token, attention.shape[1])
    queries, keys, values = (part[0, head].float().cpu() for part in (details.queries, details.keys, details.values))
    scores = keys @ queries[token] / keys.shape[1] ** 0.5
    weights = scores.softmax(dim=0)  # again, since a pass in bf16 rounds too much to be checked by hand
    return AttentionSteps(queries[token], keys, scores, weights, values, weights @ values)


@dataclass(frozen=True)
class MlpSteps:
    """Every token's way through one layer's second branch."""

    before: Tensor  # [T, D], after attention
    hidden: Tensor  # [T, 4D]
    added: Tensor  # [T, D]
    after: Tensor  # [T, D]


def mlp_steps(network: TracedViT, trace: Trace, layer: int) -> MlpSteps:
    """Needs a trace of everything, and runs the one block again for what no trace keeps."""
    check_range("layer", layer, len(trace.layers))
    block: Any = network.blocks[layer]
    x = trace.states[layer] + block.scaled(trace.layers[layer].activations.output, block.ls1)
    if network.config.norm_place == "pre":
        given = block.norm2(x)
    else:
        given = x = block.norm1(x)
    hidden, added = block.mlp.act(block.mlp.fc1(given)), block.scaled(block.mlp(given), block.ls2)
    parts = x, hidden, added, trace.states[layer + 1]
    return MlpSteps(*(part[0].float().cpu() for part in parts))


def normalised(tokens: Tensor, axis: Literal["layer", "batch"]) -> Tensor:
    """[T, D] at mean 0 and spread 1: each token over its features, or each feature over the tokens."""
    spread, mean = torch.std_mean(tokens.float(), dim=1 if axis == "layer" else 0, correction=0, keepdim=True)
    return (tokens - mean) / (spread + 1e-6)
