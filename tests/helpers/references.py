"""Each class map as its authors would write it, on a model of timm or of Transformers."""

import copy
from types import SimpleNamespace

import torch
import torch.nn.functional as F
from torch.autograd import grad

from tests.helpers import close
from vitdemo.explaining.explanation import pass_of
from vitdemo.maps.class_maps import CLASS_MAPS

METHODS = ("vitdemo", *CLASS_MAPS[1:])


def same_map(got, expected):
    close(got, expected.detach(), 1e-3 * float(expected.detach().abs().max()))


def reference_map(method, network, explanation, index):
    """[rows, cols], for an explanation at the model's own size."""
    run = Pass(network, explanation.pixels, is_linearised=method == "vitdemo")
    heat = {"vitdemo": shares, "chefer": chefer, "legrad": legrad, "gradcam": grad_cam}[method](run, index)
    heat = heat[..., network.num_prefix_tokens :].unflatten(-1, explanation.grid).detach()
    if method != "vitdemo":
        return heat
    return smoothed(sum(torch.where(explanation.sinks(), layer.quantile(0.5), layer) for layer in heat))


class Pass:
    """timm's forward pass, written out to keep its attention and its tokens."""

    def __init__(self, network, pixels, is_linearised):
        self.network, self.hold = network, torch.Tensor.detach if is_linearised else torch.Tensor.clone
        x = network._pos_embed(network.patch_embed(pixels[None].clone().requires_grad_()))
        x = self.norm(network.norm_pre, x)[0]
        self.states, self.attentions, self.normed = [x], [], []
        for block in network.blocks:
            self.normed.append(self.norm(block.norm1, x))
            q, k, v = block.attn.qkv(self.normed[-1]).view(len(x), 3, block.attn.num_heads, -1).permute(1, 2, 0, 3)
            self.attentions.append(self.hold((q @ k.mT * block.attn.scale).softmax(-1)))
            x = x + block.ls1(block.attn.proj((self.attentions[-1] @ v).transpose(0, 1).flatten(1)))
            hidden = block.mlp.fc1(self.norm(block.norm2, x))
            x = x + block.ls2(block.mlp.fc2(hidden * self.hold(torch.special.ndtr(hidden))))
            self.states.append(x)
        self.logits = self.classify(x)

    def norm(self, layer, x):
        if isinstance(layer, torch.nn.Identity):
            return x
        spread = (x.var(-1, correction=0, keepdim=True) + layer.eps).sqrt()
        return (x - x.mean(-1, keepdim=True)) / self.hold(spread) * layer.weight + layer.bias

    def classify(self, tokens):
        network, tokens = self.network, self.norm(self.network.norm, tokens)
        if hasattr(network, "head_dist"):
            return (network.head(tokens[0]) + network.head_dist(tokens[1])) / 2
        return network.head(self.norm(network.fc_norm, network.pool(tokens[None])[0]))


def hooked_grad_cam(network, layer, explanation, index):
    """As pytorch-grad-cam does it."""
    kept = []
    hook = layer.register_forward_hook(lambda _, __, output: kept.append(output))
    output = network(explanation.pixels[None].clone().requires_grad_())
    hook.remove()
    [gradient] = grad(getattr(output, "logits", output)[0, index], kept)
    prefix = pass_of(explanation).trace.prefix
    return (kept[0][0, prefix:] @ gradient[0, prefix:].mean(0)).relu().view(explanation.grid).detach()


def transformers_maps(network, explanation, index):
    """By method, from the outputs and hooks of Transformers' own model."""
    import transformers

    network, pixels, prefix = (
        copy.deepcopy(network),
        explanation.pixels[None].clone().requires_grad_(),
        pass_of(explanation).trace.prefix,
    )
    last_norm = [part for name, part in network.named_modules() if name.endswith(("layernorm_before", "norm1"))][-1]
    maps = {"gradcam": hooked_grad_cam(network, last_norm, explanation, index)}

    network.set_attn_implementation("eager")
    output = network(pixels, output_attentions=True)
    relevance = torch.eye(output.attentions[0].shape[-1])
    for attention, gradient in zip(output.attentions, grad(output.logits[0, index], output.attentions), strict=True):
        relevance = relevance + (attention * gradient)[0].relu().mean(0) @ relevance
    maps["chefer"] = relevance[0, prefix:].view(explanation.grid).detach()

    def held_attention(_, query, key, value, *__, scaling, **___):
        return ((query @ key.mT * scaling).softmax(-1).detach() @ value).transpose(1, 2).contiguous(), None

    transformers.AttentionInterface.register("held", held_attention)
    network.set_attn_implementation("held")
    held = SimpleNamespace(hold=torch.Tensor.detach)
    for part in network.modules():
        if isinstance(part, torch.nn.LayerNorm):
            part.register_forward_hook(lambda layer, given, _: Pass.norm(held, layer, given[0]))
        elif type(part).__name__ == "GELUActivation":
            part.register_forward_hook(lambda _, given, __: given[0] * torch.special.ndtr(given[0]).detach())
    output = network(pixels, output_hidden_states=True)
    run = SimpleNamespace(logits=output.logits[0], states=output.hidden_states, attentions=output.hidden_states[1:])
    layers = shares(run, index)[:, 0, prefix:].unflatten(-1, explanation.grid).detach()
    return maps | {
        "vitdemo": smoothed(sum(torch.where(explanation.sinks(), each.quantile(0.5), each) for each in layers))
    }


def shares(run, index):
    score = 2 * run.logits[index] - run.logits[torch.arange(len(run.logits)) != index].logsumexp(0)
    states = run.states[len(run.attentions) // 3 : -1]
    return (torch.stack(grad(score, states)) * torch.stack(states)).sum(-1)


def chefer(run, index):
    relevance = torch.eye(len(run.states[0]))
    for attention, gradient in zip(run.attentions, grad(run.logits[index], run.attentions), strict=True):
        relevance = relevance + (attention * gradient).relu().mean(0) @ relevance
    return relevance[0] if run.network.global_pool == "token" else relevance[run.network.num_prefix_tokens :].mean(0)


def legrad(run, index):
    total = 0
    for state, attention in zip(run.states[-2:], run.attentions[-2:], strict=True):
        score = run.classify(state.mean(0).expand_as(state))[index]
        total += grad(score, attention, retain_graph=True)[0].relu().mean((0, 1))
    return total


def grad_cam(run, index):
    [gradient] = grad(run.logits[index], run.normed[-1])
    return (run.normed[-1] @ gradient[run.network.num_prefix_tokens :].mean(0)).relu()


def smoothed(heat):
    padded, (rows, cols), weights = F.pad(heat[None], (1, 1, 1, 1), "replicate")[0], heat.shape, (1 / 6, 4 / 6, 1 / 6)
    return sum(a * b * padded[i : i + rows, j : j + cols] for i, a in enumerate(weights) for j, b in enumerate(weights))
