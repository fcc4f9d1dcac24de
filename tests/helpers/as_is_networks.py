"""Small random networks that are not plain ViTs, and the check that vitdemo gives their own outputs."""

import timm
import torch
import transformers
from torch import nn

import vitdemo

HALVES = vitdemo.Preprocessing(0.5, 0.5)


def own_cnn(outputs=5, *ending, channels=3):
    features = [nn.Conv2d(channels, 8, 3, 2), nn.BatchNorm2d(8), nn.ReLU(), nn.Conv2d(8, 8, 3, 2), nn.Dropout(0.5)]
    return nn.Sequential(*features, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, outputs), *ending)


def tiny_swin(**settings):
    sizes = {"image_size": 64, "embed_dim": 8, "depths": [2, 2], "num_heads": [1, 2], "window_size": 4}
    return transformers.SwinForImageClassification(transformers.SwinConfig(**sizes, **settings)).eval()


def tiny_convnext(classes=5, **options):
    return timm.create_model("test_convnext", num_classes=classes, **options).eval()


def outputs_of(model, size=None):
    """Returns random pixels of the model's input size, and the model's outputs for them."""
    shape = len(model.preprocessing.mean), *(size or model.config.input_size)
    pixels = torch.randn(shape, generator=torch.Generator().manual_seed(1))
    return pixels[None], vitdemo.explain(model, pixels, normalised=True)


def assert_same_answer(model, theirs, size=None):
    pixels, explanation = outputs_of(model, size)
    with torch.no_grad():
        expected = theirs.eval()(pixels)
    torch.testing.assert_close(explanation.outputs, getattr(expected, "logits", expected)[0], atol=1e-4, rtol=1e-4)
