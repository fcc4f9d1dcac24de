"""Bring your own ViT."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from torch import nn
from torch.nn.utils import prune

import vitdemo
from tests.helpers import DOG, PAIR, close, model, write_classes
from tests.helpers.foreign_models import load, random_model, trained, with_head
from tests.helpers.questions import COSTLY, answer_every_question
from tests.helpers.references import METHODS, reference_map, same_map
from vitdemo.loading.load import load_plain

FAMILIES = {
    "distilled": ("deit_tiny_distilled_patch16_224", {}),
    "deit3": ("deit3_small_patch16_224", {"img_size": 112}),
    "dino": ("vit_small_patch16_224.dino", {}),
    "dinov2": ("vit_small_patch14_reg4_dinov2", {"img_size": 112}),
    "clip tower": ("vit_base_patch32_clip_quickgelu_224.openai", {"embed_dim": 96}),
    "clip classifier": ("vit_base_patch32_clip_224.openai_ft_in1k", {"embed_dim": 96}),
    "mean, no class token": (
        "vit_tiny_patch16_224",
        {"class_token": False, "global_pool": "avg", "num_classes": 7},
    ),
    "mean, registers": ("vit_wee_patch16_reg1_gap_256", {}),
    "not square": ("vit_tiny_patch16_224", {"img_size": (96, 160)}),
    "384": ("vit_tiny_patch16_384", {}),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_family_matches_timm_and_every_tab_works(family):
    theirs = random_model(*FAMILIES[family])
    ours = vitdemo.load(theirs, "fp32", device="cpu")
    data = timm.data.resolve_model_data_config(theirs) | {"input_size": (3, *theirs.patch_embed.img_size)}
    pixels, explanation = (
        timm.data.create_transform(**data)(Image.open(PAIR))[None],
        vitdemo.explain(ours, PAIR, frame="crop"),
    )
    close(ours.vit.norm(explanation.anatomy.trace.states[-1]), theirs.forward_features(pixels), 1e-3)
    assert bool(ours.labels) == (family not in ("dino", "dinov2", "clip tower"))
    if ours.labels:
        close(explanation.probabilities, theirs(pixels)[0].softmax(-1), 1e-5)
        for method in METHODS:
            same_map(explanation.class_map(1, method), reference_map(method, theirs, explanation, 1))
    else:
        with pytest.raises(vitdemo.InputError, match="no classes"):
            explanation.class_map()
    answer_every_question(vitdemo.explain(ours, PAIR, 32), but=COSTLY)


NEWER = {
    "eva-02": ("eva02_tiny_patch14_224", {"num_classes": 5}),
    "eva-02, larger": ("eva02_base_patch14_448", {"img_size": 112, "embed_dim": 96, "num_heads": 2}),
    "dinov3": ("vit_small_patch16_dinov3", {}),
    "dinov3, gated": ("vit_small_plus_patch16_dinov3_qkvb", {"num_classes": 4}),
    "rotary, columns first": ("vit_small_patch16_rope_224", {}),
    "dinov2, gated": ("vit_giant_patch14_dinov2", {"img_size": 112, "embed_dim": 96, "num_heads": 2}),
    "siglip": ("vit_base_patch16_siglip_224", {"embed_dim": 96, "num_heads": 2, "num_classes": 3}),
    "one channel": ("vit_tiny_patch16_224", {"in_chans": 1}),
}


@pytest.mark.parametrize("family", NEWER)
def test_newer_parts_match_timm_and_every_tab_works(family):
    theirs = random_model(*NEWER[family])
    ours = vitdemo.load(theirs, "fp32", device="cpu")
    explanation = vitdemo.explain(ours, PAIR, frame="crop")
    expected = theirs.forward_features(explanation.pixels[None])[0, theirs.num_prefix_tokens :]
    close(explanation.features().flatten(0, 1), expected, 1e-3)
    if ours.labels:
        close(explanation.probabilities, theirs(explanation.pixels[None])[0].softmax(-1), 1e-4)
    answer_every_question(vitdemo.explain(ours, PAIR, 32), but=COSTLY)
    without_positions = (vitdemo.Edits(positions=False, shuffle=seed) for seed in (None, 1))
    close(*(explanation.edited(edits).features().mean((0, 1)) for edits in without_positions), 1e-3)


@pytest.mark.parametrize(
    "family",
    [
        pytest.param(family, marks=[] if family in ("not square", "dinov3") else [pytest.mark.slow])
        for family in FAMILIES | NEWER
    ],
)
def test_a_family_answers_the_costly_questions_too(family):
    name, options = (FAMILIES | NEWER)[family]
    ours = load(random_model(name, {"img_size": 112} | options))
    answer_every_question(vitdemo.explain(ours, PAIR, 32))


@pytest.mark.parametrize("family", ["eva-02", "rotary, columns first", "dinov3, gated"])
def test_a_tensor_of_another_size_gets_timms_rotary_positions(family):
    name, options = NEWER[family]
    theirs = random_model(name, options | {"dynamic_img_size": True})
    ours = load(theirs)
    for rows, cols in ((5, 5), (20, 6)):
        pixels = torch.randn(3, rows * ours.patch_size, cols * ours.patch_size)
        close(vitdemo.explain(ours, pixels, normalised=True).logits, theirs(pixels[None])[0], 1e-3)


def test_a_catalogue_model_resizes_positions_as_timm_does_for_tensors_only():
    theirs = timm.create_model("vit_tiny_patch16_224.augreg_in21k_ft_in1k", pretrained=True, dynamic_img_size=True)
    of_photo = vitdemo.explain(model(), Image.open(PAIR).resize((400, 150)))
    of_tensor = vitdemo.explain(model(), of_photo.pixels, normalised=True)
    close(of_tensor.logits, theirs.eval()(of_photo.pixels[None])[0].detach(), 1e-3)
    close(vitdemo.explain(model(), of_photo.image).logits, of_photo.logits)


def test_dinov3_matches_timm_on_a_wide_grid():
    theirs = random_model(*NEWER["dinov3"])
    explanation = vitdemo.explain(vitdemo.load(theirs, "fp32", device="cpu"), Image.open(PAIR).resize((400, 150)))
    close(explanation.features().flatten(0, 1), theirs.forward_features(explanation.pixels[None])[0, 5:], 1e-3)


def test_without_a_class_token_a_map_is_the_mean_of_the_patches():
    explanation = vitdemo.explain(vitdemo.load(random_model(*FAMILIES["mean, no class token"]), "fp32"), DOG, 56)
    close(explanation.rollout(), torch.stack([explanation.rollout(patch=patch) for patch in range(16)]).mean(0))


def assert_runs_as_it_is(theirs, cause):
    model = vitdemo.load(theirs, "fp32", device="cpu")
    assert not model.capabilities.attention and re.search(f"runs as it is.*{cause}", " ".join(model.assumptions))
    explanation = vitdemo.explain(model, DOG)
    close(explanation.outputs, theirs.eval()(explanation.pixels[None])[0].detach())


def test_a_vit_with_a_part_that_ours_lacks_runs_as_it_is():
    assert_runs_as_it_is(random_model("vit_tiny_patch16_224", {"qk_norm": True}), "qk_norm")


def test_changed_arithmetic_runs_as_it_is():
    theirs = random_model("vit_tiny_patch16_224", {})
    theirs.blocks[1].attn.scale, theirs.blocks[1].attn.fused_attn = 1.0, False
    assert_runs_as_it_is(theirs, r"blocks\.1 gives other numbers")


@pytest.mark.parametrize("prefix", ["", "hf-hub:timm/"])
def test_names_load_the_real_weights(prefix):
    ours = vitdemo.load(prefix + "vit_tiny_patch16_224.augreg_in21k_ft_in1k", "fp32", device="cpu")
    close(vitdemo.explain(ours, DOG).probabilities, vitdemo.explain(model(), DOG).probabilities)
    assert ours.labels == model().labels


def test_a_callers_model_is_left_alone_and_takes_labels():
    theirs = timm.create_model("vit_tiny_patch16_224", depth=1, num_classes=2).train()
    assert {each.label for each in vitdemo.explain(vitdemo.load(theirs, labels=["a", "b"]), DOG).top()} == {
        "a",
        "b",
    }
    assert theirs.training and all(weight.requires_grad for weight in theirs.parameters())


@pytest.mark.parametrize("family", ["distilled", "dinov2", "mean, registers"])
def test_a_family_can_be_taught_classes(family, tmp_path):
    data = write_classes(tmp_path / "data", count=4)
    vitdemo.finetune(data, tmp_path / "run", random_model(*FAMILIES[family]))
    assert vitdemo.evaluate(vitdemo.load(tmp_path / "run"), data, on="training").accuracy == 1


class OwnHead(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(192, 7), nn.Linear(7, 3)

    def forward(self, x):
        return self.second(self.first(x).tanh()) / 0.5


HEADS = {  # and how its owner gets probabilities from its output
    "dropout": (lambda: nn.Sequential(nn.Dropout(0.5), nn.Linear(192, 5)), lambda y: y.softmax(0)),
    "batch norm": (
        lambda: nn.Sequential(nn.BatchNorm1d(192), nn.Linear(192, 9), nn.Linear(9, 3)),
        lambda y: y.softmax(0),
    ),
    "no bias": (lambda: nn.Linear(192, 3, bias=False), lambda y: y.softmax(0)),
    "softmax": (lambda: nn.Sequential(nn.Linear(192, 3), nn.Softmax(1)), lambda y: y),
    "log softmax": (lambda: nn.Sequential(nn.Linear(192, 3), nn.LogSoftmax(1)), lambda y: y.exp()),
    "nested": (lambda: nn.Sequential(nn.Sequential(nn.Linear(192, 3), nn.Softmax(1)), nn.Flatten()), lambda y: y),
    "mlp": (
        lambda: nn.Sequential(nn.Linear(192, 40), nn.BatchNorm1d(40), nn.ReLU(True), nn.Dropout(), nn.Linear(40, 3)),
        lambda y: y.softmax(0),
    ),
    "deep mlp": (
        lambda: nn.Sequential(
            nn.LayerNorm(192), nn.Linear(192, 9), nn.SiLU(), nn.Linear(9, 9), nn.GELU("tanh"), nn.Linear(9, 3)
        ),
        lambda y: y.softmax(0),
    ),
    "functions in its own code": (lambda: OwnHead(), lambda y: y.softmax(0)),
    "several sigmoids": (lambda: nn.Sequential(nn.Linear(192, 3), nn.Sigmoid()), lambda y: y),
    "one logit": (lambda: nn.Linear(192, 1), lambda y: torch.cat([(-y).sigmoid(), y.sigmoid()])),
    "one sigmoid": (lambda: nn.Sequential(nn.Linear(192, 1), nn.Sigmoid()), lambda y: torch.cat([1 - y, y])),
}


@pytest.mark.parametrize("name", HEADS)
def test_a_head_gives_its_own_answers_however_it_is_wrapped(name):
    make, to_probabilities = HEADS[name]
    theirs = with_head(make()).train()
    explanation = vitdemo.explain(load(theirs, task="binary" if name == "one logit" else None), DOG)
    close(explanation.probabilities, to_probabilities(theirs.eval()(explanation.pixels[None])[0]).detach())
    assert explanation.class_map(0, "chefer").any()


@pytest.mark.parametrize(
    ("head", "named"),
    [
        (nn.Sequential(nn.Linear(192, 8), nn.Mish(), nn.Linear(8, 3)), "head has a step that is not linear"),
        (nn.Sequential(nn.Linear(192, 3), nn.Sigmoid(), nn.Linear(3, 3)), "head has more layers after a sigmoid"),
    ],
)
def test_any_other_head_runs_as_it_is(head, named):
    assert_runs_as_it_is(with_head(head), named)


def test_a_head_that_does_not_fit_is_refused():
    with pytest.raises(vitdemo.InputError, match="does not give scores"):
        vitdemo.load(with_head(nn.Linear(100, 3)))


def test_a_classifier_outside_the_head_is_refused():
    theirs = with_head(nn.Identity())
    theirs.fc = nn.Linear(192, 3)
    with pytest.raises(vitdemo.InputError, match="extra layers beside the ViT"):
        vitdemo.load(theirs)


def test_a_vit_with_a_missing_part_runs_as_it_is():
    theirs = random_model("vit_tiny_patch16_224", {})
    theirs.blocks[0].mlp = nn.Identity()
    assert_runs_as_it_is(theirs, "taken out or replaced")


def test_a_pruned_hooked_half_precision_model_gives_its_own_answers():
    theirs = random_model("vit_tiny_patch16_224", {}).half().requires_grad_()
    for layer in (theirs.blocks[0].mlp.fc1, theirs.head):
        prune.l1_unstructured(layer, "weight", 0.5)
    theirs.blocks[0].register_forward_hook(
        lambda block, _, output: setattr(block, "kept", [output, output.retain_grad()])
    )
    theirs(torch.zeros(1, 3, 224, 224).half())
    explanation = vitdemo.explain(vitdemo.load(theirs, "fp32", device="cpu"), DOG)
    close(explanation.probabilities, theirs.float()(explanation.pixels[None])[0].softmax(0).detach())


def test_a_hook_that_changes_the_answer_and_broken_weights_are_named():
    theirs = random_model("vit_tiny_patch16_224", {})
    theirs.blocks[1].mlp.register_forward_hook(lambda _, __, output: 3 * output)
    assert_runs_as_it_is(theirs, r"blocks\.1 gives other numbers")
    theirs.pos_embed[0, 0, 0] = torch.nan
    with pytest.raises(vitdemo.InputError, match="pos_embed holds values that are not numbers"):
        vitdemo.load(theirs)


@pytest.mark.parametrize(
    ("outputs", "labels", "expected"),
    [
        (2, {"dog": 1, "cat": 0}, ("cat", "dog")),
        (2, {1: "dog", 0: "cat"}, ("cat", "dog")),
        (2, {"1": "dog", "0": "cat"}, ("cat", "dog")),
        (2, {"0": 1, "1": 0}, ("1", "0")),
        (2, {"dog": "1", "cat": "0"}, ("cat", "dog")),
        (2, {"cat": 0, "dog": 1}.keys(), ("cat", "dog")),
        (2, {"dog": 1, "cat": 0}.items(), ("cat", "dog")),
        (2, {"0": ["n01440764", "tench"], "1": ["n01443537", "goldfish"]}, ("tench", "goldfish")),
        (2, np.array([b"cat", b"dog"]), ("cat", "dog")),
        (2, torch.tensor([3, 7]), ("3", "7")),
        (2, SimpleNamespace(names=["cat", "dog"], int2str=str), ("cat", "dog")),
        (2, {0: "LABEL_0", 1: "LABEL_1"}, ("class 0", "class 1")),
        (3, {"0": "1", "1": "2", "2": "0"}, None),
        (1, ["well", "ill"], ("well", "ill")),
        *((2, wrong, None) for wrong in ({1: "cat", 2: "dog"}, {"cat", "dog"}, "ab", ["one"], 2)),
    ],
)
def test_labels_are_in_index_order_or_refused(outputs, labels, expected):
    theirs = trained(num_classes=outputs, depth=1, img_size=32)
    if expected:
        assert vitdemo.load(theirs, labels=labels).labels == expected
    else:
        with pytest.raises(vitdemo.InputError, match=r"[Ll]abels"):
            vitdemo.load(theirs, labels=labels)


def test_a_single_output_is_refused_until_something_says_that_it_is_a_logit():
    theirs = trained(num_classes=1)
    for options in ({}, {"labels": ["age"]}):
        with pytest.raises(vitdemo.InputError, match=r'regression.*task="binary"'):
            load(theirs, **options)
    for options, labels in [
        ({"task": "binary"}, ("class 0", "class 1")),
        ({"task": "binary", "labels": ["ill"]}, ("not ill", "ill")),
        ({"multi_label": True, "labels": ["ill"]}, ("not ill", "ill")),
        ({"labels": iter(["well", "ill"])}, ("well", "ill")),
    ]:
        explanation = vitdemo.explain(load(theirs, **options), DOG)
        assert explanation.model.labels == labels
        close(explanation.probabilities[1], theirs(explanation.pixels[None])[0, 0].sigmoid())
    assert load(load(theirs, task="binary")).task == "binary"
    assert len(load_plain(theirs).labels) == 1  # it can still be a backbone to fine-tune


@pytest.mark.parametrize(
    ("head", "task", "named"),
    [
        (nn.Linear(192, 3), "binary", "is for a model with one output"),
        (nn.Linear(192, 1), "ranking", "no task 'ranking'"),
        (nn.Sequential(nn.Linear(192, 1), nn.Softmax(1)), "binary", "softmax of a single output"),
    ],
)
def test_a_task_that_does_not_fit_is_refused(head, task, named):
    with pytest.raises(vitdemo.InputError, match=named):
        load(with_head(head), task=task)


def test_1000_unnamed_classes_are_imagenets_only_if_the_model_answers_so():
    theirs = timm.create_model("vit_tiny_patch16_224.augreg_in21k_ft_in1k", pretrained=True)
    assert load(nn.Sequential(theirs)).labels == model().labels
    for weight in theirs.head.parameters():  # the same model, with its classes in another order
        weight.data = weight.data.roll(500, dims=0)
    for own in (load(theirs), load(trained(num_classes=1000))):
        assert not own.has_class_names and own.labels[2] == "class 2"


def test_a_misspelt_name_gets_the_nearest():
    with pytest.raises(vitdemo.InputError, match="nearest of timm’s names are “vit_tiny_patch16_224”"):
        vitdemo.load("vit_tiny_path16_224")


def test_other_things_than_models_are_named():
    for attempt, named in (
        (lambda: vitdemo.load({}), "type dict"),
        (lambda: vitdemo.explain("vit-s16", DOG), "type str"),
        (lambda: vitdemo.evaluate(nn.Identity(), "shapes"), "type Identity"),
    ):
        with pytest.raises(vitdemo.InputError, match=named):
            attempt()
