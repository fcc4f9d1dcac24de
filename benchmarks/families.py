"""Opens one small model of each of timm's families, and ten each of Transformers and torchvision, with random weights.

A model passes if vitdemo's outputs are within 1e-3 of its own on a photo, and its class map is not flat.

    python -m benchmarks.families [NAME ...]
"""

import re
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import timm
import torch
import torchvision
import transformers
from torch import nn

import vitdemo
from vitdemo.pictures import open_picture

CLASSES, TOLERANCE = 10, 1e-3
PHOTO = vitdemo.EXAMPLES / "dog.jpg"
TORCHVISION = (
    "alexnet", "convnext_tiny", "densenet121", "efficientnet_b0", "googlenet", "maxvit_t", "mobilenet_v3_small",
    "resnet18", "squeezenet1_1", "swin_t",
)  # fmt: skip
_SMALL_VIT = {"hidden_size": 96, "num_hidden_layers": 4, "num_attention_heads": 3, "intermediate_size": 192}
TRANSFORMERS: dict[str, dict[str, Any]] = {  # Each model type has its default config, with these changes.
    "beit": _SMALL_VIT | {"use_relative_position_bias": True},
    "convnextv2": {"hidden_sizes": [40, 80, 160, 320], "depths": [2, 2, 2, 2]},
    "cvt": {"depth": [1, 2, 3]},
    "focalnet": {"embed_dim": 32, "hidden_sizes": [64, 128, 256, 256]},
    "levit": {"architectures": ["LevitForImageClassification"]},
    "mobilenet_v2": {},
    "mobilevit": {},
    "resnet": {"depths": [1, 1, 1, 1]},
    "segformer": {},
    "swinv2": {"embed_dim": 48},
}
# timm's names tell a model's size by these words, the smallest first, or else by a number.
_SIZE_WORDS = [
    "zepto",
    "atto",
    "femto",
    "pico",
    "nano",
    "xxs",
    "xxtiny",
    "xtiny",
    "tiny",
    "mini",
    "xs",
    "t",
    "small",
    "s",
    "base",
    "b",
]


def small_model_of(family: str) -> str:
    """Returns the cheapest of the three models in one of timm's families whose names sound smallest."""

    def sounds(name: str) -> tuple[int, list[int]]:
        words = re.findall("[a-z]+", name)[1:]
        rank = min((_SIZE_WORDS.index(word) for word in words if word in _SIZE_WORDS), default=len(_SIZE_WORDS))
        return rank, [int(number) for number in re.findall(r"\d+", name)]

    def cost(name: str) -> int:
        with torch.device("meta"):
            skeleton: Any = timm.create_model(name)
        return sum(weight.numel() for weight in skeleton.parameters()) * skeleton.pretrained_cfg["input_size"][-1] ** 2

    names = [name for name in timm.list_models(module=family) if not name.startswith("test_")]
    return min(sorted(names, key=sounds)[:3], key=cost)


def _of_timm(family: str) -> nn.Module:
    return timm.create_model(small_model_of(family), num_classes=CLASSES)


def _of_transformers(model_type: str) -> nn.Module:
    config = transformers.AutoConfig.for_model(model_type, num_labels=CLASSES, **TRANSFORMERS[model_type])
    return transformers.AutoModelForImageClassification.from_config(config)


def makers() -> dict[str, Callable[[], nn.Module]]:
    return (
        {f"timm/{family}": partial(_of_timm, family) for family in timm.list_modules()}
        | {f"transformers/{kind}": partial(_of_transformers, kind) for kind in TRANSFORMERS}
        | {
            f"torchvision/{name}": partial(torchvision.models.get_model, name, num_classes=CLASSES)
            for name in TORCHVISION
        }
    )


@torch.no_grad()
def as_if_trained(network: Any) -> nn.Module:
    """Makes every layer count. Many start at or near zero, and BatchNorm starts without statistics."""
    for weight in network.parameters():
        if weight.abs().max() < 1e-3:
            weight.normal_(0, 0.02 if weight.ndim > 1 else 0.1)
    network.eval()
    norms = [part for part in network.modules() if isinstance(part, nn.modules.batchnorm._BatchNorm)]
    if norms:
        for norm in norms:
            norm.train().momentum = 1.0
        size = getattr(network, "pretrained_cfg", {}).get("input_size", (3, 224, 224))
        photos = [open_picture(path) for path in sorted(vitdemo.EXAMPLES.glob("*.jpg"))[2:5]]
        pixels = [torchvision.transforms.functional.to_tensor(photo.resize(size[:0:-1])) for photo in photos]
        network(4 * torch.stack(pixels) - 2)
    return network.eval()


def outcome(make: Callable[[], nn.Module]) -> tuple[str, str]:
    """Returns "passed", "refused" or "wrong", and the details."""
    torch.manual_seed(0)
    with warnings.catch_warnings(action="ignore"):
        theirs = as_if_trained(make())
    try:
        model = vitdemo.load(theirs, "fp32", device="cpu")
        explanation = vitdemo.explain(model, PHOTO, frame="crop")
        heat = explanation.class_map()
    except vitdemo.InputError as error:
        return "refused", str(error)
    with torch.no_grad():
        own = theirs(explanation.pixels[None])
    own = getattr(own, "logits", own).flatten()
    difference, spread = float((explanation.outputs - own).abs().max()), float(heat.std() / heat.abs().max())
    is_right = difference <= TOLERANCE * min(1, float(own.abs().max())) and spread > 0.01
    how = "converted" if model.capabilities.attention else "as it is"
    return "passed" if is_right else "wrong", f"{model.title}, {how}, off by {difference:.0e}, map spread {spread:.2f}"


def main() -> None:
    chosen = {name: make for name, make in makers().items() if not sys.argv[1:] or name in sys.argv[1:]}
    counts = Counter[tuple[str, str]]()
    for name, make in chosen.items():
        try:
            verdict, details = outcome(make)
        except Exception as error:  # A crash is a result too.
            verdict, details = "crashed", repr(error)
        counts[name.partition("/")[0], verdict] += 1
        print(f"{name:36} {verdict:8} {details[:300]}", flush=True)
    for (library, verdict), count in sorted(counts.items()):
        print(f"{library}: {count} {verdict}")


if __name__ == "__main__":
    main()
