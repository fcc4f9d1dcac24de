import gc

import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from PIL import Image

import vitdemo
from tests.helpers import DOG, PAIR, close, model, trace_of
from vitdemo.explaining.explanation import pass_of
from vitdemo.loading.catalogue import CATALOGUE
from vitdemo.maps.rollout import classic_transition, patch_rollouts, rollout, transitions


def class_rollout(trace, weighted=False):
    return rollout(trace, transitions(trace, weighted), trace.query_weights())


def test_worked_by_hand():
    """With M = (A + I) / 2, layer 2's map is row 0 of M2 M1. The matrices are asymmetric and do not commute."""
    first = torch.tensor([[[0, 1, 0], [0, 0, 1], [0.5, 0.5, 0]]])  # M1 = [.5 .5 0], [0 .5 .5], [.25 .25 .5]
    second = torch.tensor([[[0.2, 0, 0.8], [1, 0, 0], [0, 1, 0]]])  # row 0 of M2 = [.6 0 .4]
    close(class_rollout(trace_of([first, second], (1, 2))), torch.tensor([[[0.5, 0]], [[0.4, 0.2]]]))


def test_the_default_rule_worked_by_hand():
    """Two patches send 9 and 1, so all take from them 9 : 1. The root of that popularity leaves 3 : 1."""
    attention = torch.tensor([[[0, 0.5, 0.5]] * 3])
    [matrix] = transitions(trace_of([attention], (1, 2), norms=torch.tensor([[5.0, 9, 1]])))
    close(matrix[0], torch.tensor([0.5, 0.375, 0.125]))  # the class token keeps half
    close(matrix[2], torch.tensor([0, 0.15 * 0.75, 0.85 + 0.15 * 0.25]))


def test_a_growing_token_counts_less_and_a_sink_never_again():
    attention = torch.tensor([[[0, 0.25, 0.25, 0.25, 0.25]] * 5])
    sizes = torch.tensor([[1.0, 1, 1, 1, 2], [1, 1, 1, 1, 4], [1, 1, 1, 1, 1]])
    growing, sunk, shrunk = transitions(trace_of([attention] * 3, (2, 2), sizes=sizes))
    close(growing[0, 1:], torch.tensor([2.0, 2, 2, 1]) / 14)
    assert sunk[0, 4] == shrunk[0, 4] == 0


@given(st.integers(1, 6), st.integers(0, 5), st.integers(1, 24), st.integers(0, 999))
def test_the_default_rule_shares_out_all_of_each_token(side, prefix, depth, seed):
    rng, tokens = torch.Generator().manual_seed(seed), prefix + side * side
    attentions = torch.randn(depth, 2, tokens, tokens, generator=rng).mul(5).softmax(-1)
    sizes = torch.ones(depth, tokens).index_fill_(1, torch.tensor([0] if side > 1 else [], dtype=int), 10)
    matrices = transitions(trace_of(list(attentions), (side, side), prefix, sizes=sizes))
    assert matrices.min() >= 0
    close(matrices.sum(dim=-1), torch.ones(depth, tokens))


@pytest.mark.parametrize("name", ["vit-ti16", "vit-s16"])
def test_the_layers_narrow_to_the_object(name):
    scene = Image.new("RGB", (448, 448), (110, 150, 200))
    scene.paste(Image.open(DOG).resize((192, 192)), (224, 32))
    maps = vitdemo.explain(model(name), scene).rollout()
    on_the_dog = maps[:, 1:7, 7:13].sum(dim=(1, 2)) / maps.sum(dim=(1, 2))
    assert on_the_dog[-1] > 0.35 and on_the_dog[-1] > 1.4 * on_the_dog[0]  # it covers 0.18


@given(st.integers(1, 3), st.integers(1, 8), st.integers(1, 5), st.integers(1, 4), st.integers(0, 999))
def test_any_grid_and_prefix_equals_the_plain_product(rows, cols, prefix, depth, seed):
    tokens = prefix + rows * cols
    attentions = torch.randn(depth, 2, tokens, tokens, generator=torch.Generator().manual_seed(seed)).mul(3).softmax(-1)
    trace, product = trace_of(list(attentions), (rows, cols), prefix), torch.eye(tokens)
    of_patches = patch_rollouts(trace, transitions(trace, False))
    for heads, of_class, of_each in zip(attentions, class_rollout(trace), of_patches, strict=True):
        product = (heads.mean(0) + torch.eye(tokens)) / 2 @ product
        close(of_class, product[0, prefix:].view(rows, cols))
        close(of_each, product[prefix:, prefix:].view(-1, rows, cols))


def test_fusion_and_discard():
    layer = trace_of([torch.tensor([[[0.1, 0.9], [0.6, 0.4]], [[0.7, 0.3], [0.8, 0.2]]])], (1, 1)).layers[0]
    close(classic_transition(layer, "max")[0], torch.tensor([1.7, 0.9]) / 2.6)
    close(classic_transition(layer, "min")[0], torch.tensor([1.1, 0.3]) / 1.4)
    close(classic_transition(layer, "mean", 0.25)[1], torch.tensor([0.7, 1]) / 1.7)


def test_value_norms_are_those_of_what_each_head_sends():
    weight = timm.create_model(CATALOGUE["vit-ti16"].weights, pretrained=True).blocks[5].attn.proj.weight.detach()
    layer = vitdemo.explain(model(), DOG, 56).anatomy.trace.layers[5]
    close(layer.value_norms[0, 1], (layer.activations.values[0, 1] @ weight[:, 64:128].T).norm(dim=-1), 1e-4)


def test_the_map_lies_on_the_object_in_a_wide_picture():
    scene = Image.new("RGB", (1200, 300), "grey")
    scene.paste(Image.open(DOG).resize((300, 300)), (900, 0))
    explanation = vitdemo.explain(model("vit-s16"), scene)
    heat = explanation.rollout()[-1]
    assert explanation.grid == (7, 28)
    assert heat[:, 21:].mean() > 1.5 * heat[:, :21].mean()


def test_nothing_is_kept_from_one_picture_to_the_next():
    def figures():
        gc.collect()
        return sum(type(thing) is Figure for thing in gc.get_objects())

    first, before = vitdemo.explain(model(), DOG), figures()
    assert vitdemo.explain(model(), PAIR)._repr_png_().startswith(b"\x89PNG")
    assert torch.equal(vitdemo.explain(model(), DOG).rollout(), first.rollout())
    assert not any(module._forward_hooks for module in model().network.modules())
    assert figures() == before


def test_sinks_are_a_few_patches_of_huge_norm():
    explanation = vitdemo.explain(model("vit-s16"), DOG)
    norms = pass_of(explanation).trace.on_grid(pass_of(explanation).trace.states[-2][0].norm(dim=-1))
    assert 1 <= explanation.sinks().sum() <= 12
    assert norms[explanation.sinks()].mean() > 3 * norms.median()


@pytest.mark.parametrize(
    ("question", "valid"),
    [
        (lambda explanation: explanation.attention(12), "0 to 11"),
        (lambda explanation: explanation.attention(-1), "0 to 11"),
        (lambda explanation: explanation.attention(0, head=3), "0 to 2"),
        (lambda explanation: explanation.rollout(patch=16), "0 to 15"),
        (lambda explanation: explanation.class_map(1000), "0 to 999"),
        (lambda explanation: explanation.class_map("retriver"), "0 to 999"),
        (lambda explanation: explanation.class_map(1, "lime"), "chefer"),
    ],
)
def test_what_does_not_exist_is_refused_with_the_range(question, valid):
    with pytest.raises(vitdemo.InputError, match=valid):
        question(vitdemo.explain(model(), DOG, 56))
