"""Computes the arrays behind `Anatomy` and the Inside tab: filters, attention distances, the logit lens and more."""

from dataclasses import dataclass
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from vitdemo.errors import check_choice, check_range
from vitdemo.maps.features import similarities
from vitdemo.model.gates import gated
from vitdemo.model.loaded import Model
from vitdemo.model.positions import sincos_positions
from vitdemo.model.trace import Trace
from vitdemo.model.traced_vit import TracedViT
from vitdemo.pictures.framing import Grid


def principal_components(rows: Tensor, count: int) -> Tensor:
    """Returns the `count` directions in which the rows of [m, n] vary most, each with its largest entry positive."""
    centred = (rows - rows.mean(dim=0)).float().cpu()
    if len(centred) < centred.shape[1]:  # the smaller of the two Gram matrices gives the same directions
        directions = F.normalize(torch.linalg.eigh(centred @ centred.T)[1].T.flip(0)[:count] @ centred, dim=1)
    else:
        directions = torch.linalg.eigh(centred.T @ centred)[1].T.flip(0)[:count]
    return directions * directions.gather(1, directions.abs().argmax(dim=1, keepdim=True)).sign()


def filter_components(network: TracedViT, count: int = 28) -> Tensor:
    """Returns the principal components of the patch embedding's filters, [count, channels, p, p]."""
    kernel = network.patch_embed.proj.weight.detach()
    return principal_components(kernel.flatten(1), count).unflatten(1, kernel.shape[1:])


def position_similarity(network: TracedViT, grid: Grid, table: Literal["own", "sincos"] = "own") -> Tensor:
    """Returns the cosine between the position embeddings of every two patches, [rows, cols, rows, cols]."""
    check_choice("position table", table, ("own", "sincos"))
    config = network.config
    vectors = network.positions(grid)[config.prefix :] if table == "own" else sincos_positions(grid, config.width)
    vectors = vectors.detach().float().cpu()
    return similarities(vectors, vectors).view(*grid, *grid)


def attention_distance(trace: Trace, patch_size: int) -> Tensor:
    """Returns the mean distance in pixels from a patch to the patches that it attends to, [layers, heads]."""
    centres = torch.cartesian_prod(*(torch.arange(side) for side in trace.grid)).float() * patch_size
    distances = torch.cdist(centres, centres).to(trace.logits.device)  # [N, N]

    def mean_distance(attention: Tensor) -> Tensor:
        among = attention[0, :, trace.prefix :, trace.prefix :].float()  # [H, N, N]
        return ((among * distances).sum(dim=-1) / among.sum(dim=-1).clamp_min(1e-30)).mean(dim=-1)

    return torch.stack([mean_distance(layer.attention) for layer in trace.layers]).cpu()


def receptive_fields(layers: int) -> Tensor:
    """Returns the width in pixels of a ResNet-50's receptive field after each of its first blocks. It has 16."""
    width, stride, widths = 11, 4, []  # after a 7 x 7 convolution and a 3 x 3 pooling, both of stride 2
    for block in range(min(layers, 16)):
        width += 2 * stride  # each block has one 3 x 3 convolution
        stride *= 2 if block in (3, 7, 13) else 1  # it has stride 2 in the first block of a stage
        widths.append(width)
    return torch.tensor(widths)


def logit_lens(model: Model, trace: Trace) -> Tensor:
    """Returns the probabilities that the classifier would give after each layer, [layers, classes]."""
    return model.confidence(torch.cat([model.vit.classify(state) for state in trace.states[1:]])).cpu()


def embed_each(network: TracedViT, tokens: Tensor) -> Tensor:
    """Returns the embeddings [n, D] that the classifier would read if it had only one of the tokens [n, D]."""
    config = network.config
    count = config.prefix + (config.patches if config.pool == "flatten" else 1)
    return network.head_layers(network.summarise(tokens[:, None].expand(-1, count, -1)))


def classify_each(network: TracedViT, tokens: Tensor) -> Tensor:
    """Returns the logits [n, classes] that the classifier would give if it read only one of the tokens [n, D]."""
    return network.apply_head(embed_each(network, tokens))


def patch_lens(model: Model, trace: Trace, layer: int) -> Tensor:
    """Returns the probabilities [rows, cols, classes] from each patch alone. The trace must keep all tokens."""
    check_range("layer", layer, len(trace.layers))
    tokens = trace.states[layer + 1][0, trace.prefix :]
    return model.confidence(classify_each(model.vit, tokens)).unflatten(0, trace.grid).cpu()


def head_maps(trace: Trace, layer: int, patch: int | None = None) -> Tensor:
    """Returns the attention of the class token, or of `patch`, in each head of a layer, [heads, rows, cols]."""
    check_range("layer", layer, len(trace.layers))
    return trace.on_grid(trace.query_weights(patch) @ trace.layers[layer].attention[0].float()).cpu()


@dataclass(frozen=True)
class AttentionSteps:
    """The intermediate results of one token's attention in one head."""

    query: Tensor  # [d]
    keys: Tensor  # [T, d]
    scores: Tensor  # [T]
    weights: Tensor  # [T]
    values: Tensor  # [T, d]
    gathered: Tensor  # [d]: the weighted average of the values


def attention_steps(trace: Trace, layer: int, head: int, token: int) -> AttentionSteps:
    """Returns each step of one token's attention in one head. The trace must keep everything."""
    check_range("layer", layer, len(trace.layers))
    attention, activations = trace.layers[layer].attention[0], trace.layers[layer].activations
    check_range("head", head, len(attention))
    check_range("token", token, attention.shape[1])
    of_all_heads = activations.queries, activations.keys, activations.values
    queries, keys, values = (part[0, head].float().cpu() for part in of_all_heads)
    scores = keys @ queries[token] / keys.shape[1] ** 0.5
    weights = scores.softmax(dim=0)  # recomputed in fp32, since bf16 rounds too much to be checked by hand
    return AttentionSteps(queries[token], keys, scores, weights, values, weights @ values)


def after_attention(network: TracedViT, trace: Trace, layer: int) -> Tensor:
    """Returns the tokens [1, T, D] with the result of a layer's attention added. The trace must keep everything."""
    check_range("layer", layer, len(trace.layers))
    block: Any = network.blocks[layer]
    return trace.states[layer] + block.scaled(trace.layers[layer].activations.output, block.ls1)


@dataclass(frozen=True)
class MlpSteps:
    """The intermediate results of one layer's MLP, for all tokens."""

    before: Tensor  # [T, D]: the tokens after attention
    normalised: Tensor  # [T, D]: the MLP's input
    widened: Tensor  # [T, 4·D]: the hidden layer before the activation. A gated MLP's is twice as wide
    activations: Tensor  # [T, 4·D]: how strongly each neuron fires, even if it is switched off
    hidden: Tensor  # [T, 4·D]: the hidden layer after the activation, with 0 for each neuron that is switched off
    output: Tensor  # [T, D]: the MLP's result
    added: Tensor  # [T, D]: what is added to the tokens, which is the result after any LayerScale
    after: Tensor  # [T, D]: the tokens that leave the layer


def mlp_steps(network: TracedViT, trace: Trace, layer: int) -> MlpSteps:
    """Runs one layer's MLP again, since no trace records its hidden layer. The trace must keep everything."""
    x, gates = after_attention(network, trace, layer), trace.layers[layer].gates
    block: Any = network.blocks[layer]
    given = block.norm2(x) if block.norms_come_first else block.norm1(x)
    x = x if block.norms_come_first or gates.skipped else given
    widened, output = block.mlp.fc1(given), block.run_mlp(given, gates)
    activations = block.mlp.act(widened)
    hidden = gated(activations, gates.neurons)
    if gates.skipped:
        hidden, output = torch.zeros_like(hidden), torch.zeros_like(output)
    parts = x, given, widened, activations, hidden, output, block.scaled(output, block.ls2), trace.states[layer + 1]
    return MlpSteps(*(part[0].float().cpu() for part in parts))


def normalised(tokens: Tensor, axis: Literal["layer", "batch"]) -> Tensor:
    """Gives [T, D] mean 0 and standard deviation 1: along each row for "layer", and each column for "batch"."""
    deviation, mean = torch.std_mean(tokens.float(), dim=1 if axis == "layer" else 0, correction=0, keepdim=True)
    return (tokens - mean) / (deviation + 1e-6)
