"""Small random models from timm and Transformers, and the checks that tests of imported models share."""

import timm
import torch

import vitdemo
from tests.helpers import PAIR, close

ARCHITECTURE = "test_vit"  # one of timm's, and tiny
SMALL = {"num_hidden_layers": 3, "hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 48}


def load(source, **options):
    return vitdemo.load(source, "fp32", device="cpu", **options)


def stirred(network, strength=0.1):
    """Adds noise to all weights, so that every part matters, as it does in a trained model and not in a fresh one."""
    for weight in network.eval().requires_grad_(False).parameters():
        weight += torch.randn_like(weight) * (0.3 if weight.ndim == 1 else strength)
    return network


def random_model(name, options):
    """Returns one of timm's architectures with two blocks."""
    torch.manual_seed(0)
    return stirred(timm.create_model(name, depth=2, **options), 0.03)


def trained(**options):
    """Returns timm's ARCHITECTURE with three classes."""
    torch.manual_seed(0)
    return stirred(timm.create_model(ARCHITECTURE, **{"num_classes": 3} | options))


def with_head(head):
    """Returns a ViT whose `head` reads 192 numbers."""
    theirs = random_model("vit_tiny_patch16_224", {"img_size": 64})
    theirs.head = head
    for norm in (part for part in head.modules() if isinstance(part, torch.nn.BatchNorm1d)):
        norm.running_mean += 0.5
    return theirs


def assert_same_answer(ours, theirs):
    explanation = vitdemo.explain(ours, PAIR, frame="crop")
    output = theirs(explanation.pixels[None])
    logits = getattr(output, "logits", output)[0].detach().float()
    close(explanation.probabilities, logits.sigmoid() if ours.multi_label else logits.softmax(0), 1e-4)
    return explanation
