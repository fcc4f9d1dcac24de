"""Class maps against plain references on timm, deletion curves, experiments and comparison."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from typing import Literal, get_args, get_origin

import pytest
import timm
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import vitdemo
from benchmarks.baseline import HookedViT
from tests.helpers import DOG, GOLDFISH, PAIR, TABBY, close, model
from tests.helpers.references import METHODS, reference_map, same_map
from vitdemo import Edits
from vitdemo.loading.catalogue import CATALOGUE
from vitdemo.maps.linearised_pass import LinearisedPass
from vitdemo.model.class_search import find_classes
from vitdemo.model.config import HeadStep, ViTConfig
from vitdemo.model.traced_vit import TracedViT


@pytest.fixture
def explanation():
    return vitdemo.explain(model(), PAIR, frame="crop")


@pytest.mark.parametrize("method", METHODS)
def test_each_method_is_its_plain_reference(explanation, method):
    network = timm.create_model(CATALOGUE["vit-ti16"].weights, pretrained=True).eval()
    same_map(explanation.class_map(TABBY, method), reference_map(method, network, explanation, TABBY))


def test_the_benchmarks_chefer_is_the_same(explanation):
    same_map(explanation.class_map(TABBY, "chefer"), HookedViT("vit-ti16").chefer(Image.open(PAIR), TABBY))


def choices_of_config():
    """One config for each choice that ViTConfig offers."""
    for field in fields(ViTConfig):
        if get_origin(field.type) is Literal:
            yield from ({field.name: choice} for choice in get_args(field.type))
        elif field.type is bool and field.name != "class_token":
            yield {field.name: not field.default}
    yield {"class_token": False, "pool": "mean"}
    yield {"stem": "resnet", "stem_blocks": (1, 1)}
    yield {"registers": 2}
    yield from ({"head_layers": (8, step)} for step in get_args(HeadStep))


@pytest.mark.parametrize("choice", list(choices_of_config()), ids=str)
def test_in_the_linearised_pass_the_shares_add_up_to_the_score(choice):
    torch.manual_seed(0)
    network = TracedViT(ViTConfig(image_size=32, patch_size=8, width=16, depth=2, heads=2, classes=3, **choice)).eval()
    for name, weight in network.requires_grad_(False).named_parameters():
        weight.copy_(torch.randn_like(weight) * (0 if name.endswith("bias") else 0.5))  # a bias has a share of its own
    pixels = torch.randn(1, 3, 32, 32, requires_grad=True)
    is_regressor = "sigmoid" in choice.get("head_layers", ())  # Only a regressor's head has this step.
    with LinearisedPass(gives_values=is_regressor):
        trace = network(pixels, keep="attention")
    close(trace.logits, network(pixels).logits, 1e-4)
    gradients = torch.autograd.grad(trace.logits[0, 1], trace.states)
    totals = [(gradient * state).sum() for gradient, state in zip(gradients, trace.states, strict=True)]
    # A sigmoid is not zero at zero, so part of a regressor's value belongs to no token. The rest is still conserved.
    score = totals[-1] if is_regressor else trace.logits[0, 1]
    assert score.abs() > 1e-3
    for total in totals:
        close(total, score, 1e-3)


def test_grad_cam():
    explanation, network, kept = (
        vitdemo.explain(model("resnet50"), PAIR),
        timm.create_model("resnet50.a1_in1k", pretrained=True).eval(),
        [],
    )
    network.layer4.register_forward_hook(lambda _, __, output: kept.append(output))
    [gradient] = torch.autograd.grad(network(explanation.pixels[None])[0, TABBY], kept)
    expected = (gradient.mean((2, 3), keepdim=True) * kept[0]).sum(1)[0].relu()
    same_map(explanation.class_map(TABBY, "gradcam"), expected)


@pytest.mark.parametrize("name", ["vit-s16", "resnet50"])
def test_two_things_get_two_maps(name):
    explanation = vitdemo.explain(model(name, "auto"), PAIR)
    cols = explanation.grid[1]
    assert (
        explanation.class_map("Tabby Cat").argmax() % cols < cols / 2 <= explanation.class_map(GOLDFISH).argmax() % cols
    )


def test_threads_get_what_one_by_one_gets():
    explanation = vitdemo.explain(model("vit-ti16", "auto"), PAIR)
    questions = [(target, method) for target in (TABBY, GOLDFISH, 207) for method in METHODS]
    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(lambda question: explanation.class_map(*question), questions))
    assert all(
        torch.equal(got, explanation.class_map(*question)) for got, question in zip(together, questions, strict=True)
    )


def test_class_maps_work_where_gradients_are_off():
    with torch.inference_mode():
        heat = vitdemo.explain(vitdemo.load("vit-ti16", "fp32", device="cpu"), PAIR, 28).class_map(TABBY)
    same_map(heat, vitdemo.explain(model(), PAIR, 28).class_map(TABBY))


def test_classes_are_found_by_the_words_that_people_use():
    labels = model().labels
    assert [model().class_index(name) for name in ("tabby", "Tabby Cat", "alsatian", "207")] == [TABBY, TABBY, 235, 207]
    assert set(range(151, 269)) <= set(find_classes(labels, "dog"))
    assert labels[find_classes(labels, "goldfsh")[0]] == "goldfish"
    with pytest.raises(vitdemo.InputError, match="nearest names are “flat-coated retriever”"):
        model().class_index("retriever")


def test_deletion_curves(explanation):
    heat, index = explanation.class_map(), explanation.prediction().index
    curves, pixels = explanation.deletion_curves(heat), explanation.pixels.clone()
    for patch in heat.flatten().topk(curves.counts[3]).indices.tolist():
        row, col = divmod(patch, 14)
        pixels[:, 16 * row : 16 * row + 16, 16 * col : 16 * col + 16] = 0
    expected = HookedViT("vit-ti16").network(pixels[None]).softmax(-1)[0, index].item()
    assert curves.counts[3] == 59 and curves.probabilities["most"][3] == pytest.approx(expected, abs=1e-4)
    assert curves.gap > 0.2


@settings(max_examples=8)
@given(st.integers(0, 2**31), st.sampled_from([16, 32, 56]))
def test_without_positions_order_does_not_matter(seed, size):
    explanation = vitdemo.explain(model("vit-ti16", "auto"), PAIR, size, edits=Edits(erased=(1, 7, 8), positions=False))
    close(
        explanation.edited(Edits(shuffle=seed, erased=(1, 7, 8), positions=False)).probabilities,
        explanation.probabilities,
        1e-4,
    )
    assert (
        explanation.edited(Edits(shuffle=seed)).probabilities - explanation.untouched_probabilities
    ).abs().max() > 1e-3


def test_edits_move_the_pixels_and_the_picture_alike():
    explanation = vitdemo.explain(model(), DOG)
    edited = explanation.edited(Edits(shift=(16, 0), erased=(15,)))
    assert torch.equal(edited.pixels[:, :16, 16:32], explanation.pixels[:, :16, :16])
    assert not edited.pixels[:, 16:32, 16:32].any()
    assert edited.image.getpixel((edited.image.width * 3 // 28,) * 2) == (128, 128, 128)
    assert torch.equal(edited.untouched_probabilities, explanation.probabilities)


def test_every_set_up_sees_the_same_edited_picture():
    right_half = tuple(row * 20 + col for row in range(10) for col in range(10, 20))
    results = vitdemo.compare([model(), (model(), 14), model("resnet50")], PAIR, Edits(erased=right_half))
    assert [each.tokens for each in results] == [201, 254, None]
    assert all(10 * each.seen.probabilities[GOLDFISH] < each.seen.untouched_probabilities[GOLDFISH] for each in results)


def test_sweep():
    results = vitdemo.sweep(model(), DOG)
    assert [each.seen.patch_size for each in results] == [8, 14, 16, 28, 32, 56]
    assert [each.gigaflops for each in results] == sorted((each.gigaflops for each in results), reverse=True)
