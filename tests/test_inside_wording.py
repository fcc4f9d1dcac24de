"""Every sentence in inside/wording.toml is shown for some model, with all its placeholders filled."""

from typing import get_args

import torch

import vitdemo
from tests.helpers import DOG, model
from tests.helpers.questions import every_screen
from tests.helpers.tiny_models import tiny_siglip, tiny_vit
from vitdemo.app.tabs.inside import StepRequest, step_slide
from vitdemo.explaining.anatomy import FigureName
from vitdemo.inside.contents import STEPS
from vitdemo.inside.neuron_peaks import NeuronPeaks
from vitdemo.inside.neurons import neurons
from vitdemo.inside.step import Focus
from vitdemo.inside.wording import SECTIONS, Wording

VARIANTS = [
    {"distilled": True, "input_norm": True, "layer_scale": True},
    {"distilled": True, "registers": 2},
    {"registers": 4, "classes": 0},
    {"class_token": False, "pool": "mean", "position": "none", "norm_after_pool": True},
    {"class_token": False, "pool": "attention", "registers": 2, "position": "none", "rotary": "by_patch"},
    {"mlp": "gated_with_norm", "pool": "class_and_mean", "channels": 1},
    {"norm": "batch", "norm_place": "post", "activation": "none", "position": "sincos", "pool": "flatten"},
    {"stem": "conv", "head_layers": (8, "relu"), "final_norm": False, "classes": 1},
]


def explanations(folder):
    torch.manual_seed(0)
    yield from (vitdemo.explain(tiny_vit(**choices), DOG) for choices in VARIANTS)
    yield from (vitdemo.explain(tiny_vit(image_size=224), DOG, size) for size in (8, 56))
    yield vitdemo.explain(vitdemo.load(tiny_vit(head_layers=(8, "relu")), task="regression"), DOG)
    yield vitdemo.explain(tiny_vit(), DOG, edits=vitdemo.Edits(heads=((0, 0),), layers=(1,), neurons=((0, 0),)))
    yield vitdemo.explain(tiny_vit(), DOG, edits=vitdemo.Edits(neurons=tuple((0, index) for index in range(64))))
    with_sink = tiny_vit()
    with_sink.vit.pos_embed[0, 2] = 1000 * torch.randn(16)  # This makes the token of patch 1 very long.
    yield vitdemo.explain(with_sink, DOG)
    yield vitdemo.explain(model(), DOG, 56)  # It has an adapter.
    for part in tiny_siglip():
        part.save_pretrained(folder)
    yield (typed := vitdemo.explain(vitdemo.load(folder), DOG, classes=["cat"]))
    typed.model.text.bias = None  # A text tower without a bias is CLIP's.
    yield typed


def keys_of(table, path=()):
    for key, value in table.items():
        yield from keys_of(value, (*path, key)) if isinstance(value, dict) else [".".join((*path, key))]


def test_every_sentence_is_shown_for_some_model(monkeypatch, tmp_path):
    used, look_up = {"names.picture_to_point_at"}, Wording._template  # That one is read on import.
    monkeypatch.setattr(Wording, "_template", lambda self, key: used.add(f"{self.section}.{key}") or look_up(self, key))
    makers = [STEPS[step].shown(substep, aside) for step, substep, aside in every_screen()]
    assert all(maker.link and maker.link_for_values for maker in makers if maker not in STEPS)
    for explanation in explanations(tmp_path):
        for maker in makers:
            for layer in {0, explanation.model.config.depth - 1}:
                step = maker.step(explanation, Focus(patch=1, layer=layer, head=0, seed=0))
                assert len(step.sentences) <= 4 and len(" ".join(step.sentences)) <= 680
                assert all(each[0].isupper() and each.endswith(".") and "  " not in each for each in step.sentences)
    plain = vitdemo.explain(tiny_vit(), DOG)
    neurons(plain, Focus(patch=1, layer=0, head=0, seed=0, searched=[NeuronPeaks.of(plain, None)]))
    for name in get_args(FigureName):
        vitdemo.explain(tiny_vit(), DOG).anatomy.figure(name)
    step_slide(vitdemo.explain(tiny_vit(), DOG), StepRequest(picture="", model="", step=6))
    assert used == set(keys_of(SECTIONS))
