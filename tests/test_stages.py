"""Finding the blocks of any network, its class maps and features, and why two pictures are alike."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import timm
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from torch import nn

import vitdemo
from tests.helpers import DOG, GOLDFISH, PAIR, TABBY, close, model
from tests.helpers.references import METHODS
from vitdemo.maps.linearised_pass import LinearisedPass

PLAIN = vitdemo.Preprocessing(mean=(0.5,) * 3, std=(0.5,) * 3)
# Each turns [B, 6, 4, 6] into a layout, and names its axis of channels. There are as many channels as columns.
LAYOUTS = {
    "channels first": (lambda x: x, 1),
    "channels last": (lambda x: x.permute(0, 2, 3, 1), 3),
    "tokens": (lambda x: x.flatten(2).mT, 2),
    "tokens last": (lambda x: x.flatten(2), 1),
    "tokens before the batch": (lambda x: x.flatten(2).permute(2, 0, 1), 2),
    "three prefix tokens": (lambda x: F.pad(x.flatten(2), (3, 0), value=1).mT, 2),
    "a token at the end": (lambda x: F.pad(x.flatten(2), (0, 1), value=1).mT, 2),
}


class Residual(nn.Module):
    def __init__(self, axis):
        super().__init__()
        self.axis, self.branch = axis, nn.Sequential(nn.Linear(6, 12), nn.GELU(), nn.Linear(12, 6))

    def forward(self, x):
        return x + self.branch(x.movedim(self.axis, -1)).movedim(-1, self.axis)


class InLayout(nn.Module):
    """The same network in any layout. No place sees another, so each has an evidence of its own."""

    def __init__(self, layout):
        super().__init__()
        torch.manual_seed(0)
        self.layout, self.stem = layout, nn.Conv2d(3, 6, 8, 8)
        self.blocks, self.head = nn.Sequential(*(Residual(LAYOUTS[layout][1]) for _ in range(3))), nn.Linear(6, 3)

    def forward(self, pixels):
        arrange, axis = LAYOUTS[self.layout]
        x = self.blocks(arrange(self.stem(pixels))).movedim(axis, -1)
        x = x.transpose(0, 1) if self.layout == "tokens before the batch" else x
        return self.head(x.flatten(1, -2).sum(dim=1) / 24)


def explained(network, picture=PAIR):
    return vitdemo.explain(vitdemo.load(network, "fp32", preprocessing=PLAIN, image_size=(32, 48)), picture)


@pytest.mark.parametrize("layout", list(LAYOUTS)[1:])
def test_the_layout_changes_no_map(layout):
    first, other = explained(InLayout("channels first")), explained(InLayout(layout))
    assert [block.grid for block in other.model.network.stages.blocks] == [(4, 6)] * 4
    close(other.features(1), first.features(1), 1e-5)
    close(other.class_map(0, against=1), first.class_map(0, against=1), 1e-4)
    close(other.class_map(0, "gradcam"), first.class_map(0, "gradcam"), 1e-5)


@settings(max_examples=5, deadline=None)
@given(st.integers(0, 2**31))
def test_the_shares_add_up_through_fused_attention_and_any_norm(seed):
    torch.manual_seed(seed)
    attention, x = nn.MultiheadAttention(8, 2, bias=False, batch_first=True), torch.randn(1, 5, 8, requires_grad=True)

    def score(x):
        x = x + attention(x, x, x, need_weights=False)[0]
        x = F.layer_norm(x + F.scaled_dot_product_attention(x, x, x), (5, 8))
        return (F.softmax(x @ x.mT, dim=-1) @ F.normalize(F.gelu(x) * x.sigmoid()))[..., 0].sum()

    with LinearisedPass():
        linear = score(x)
    close(linear, score(x), 1e-4)
    close((torch.autograd.grad(linear, x)[0] * x).sum(), linear, 1e-4)


def test_threads_share_a_network_and_leave_nothing_on_it():
    explanation = explained(InLayout("tokens"))
    with ThreadPoolExecutor(3) as threads:
        together = list(threads.map(explanation.class_map, [0, 1, 2] * 4))
    assert all(torch.equal(got, explanation.class_map(number % 3)) for number, got in enumerate(together))
    assert not any(part._forward_hooks for part in explanation.model.network.modules())


def test_the_embedding_is_what_the_classifier_reads():
    network = InLayout("tokens")
    for explanation, head in (
        (explained(network), network.head),
        (vitdemo.explain(model(), DOG), model().network.head),
    ):
        close(head(explanation.embedding), explanation.logits, 1e-4)


def test_a_picture_is_compared_only_with_another_of_the_same_model():
    explanation, other = vitdemo.explain(model(), [PAIR, DOG], 56)
    assert all(explanation.class_map(other, method).shape == explanation.grid for method in METHODS)
    for target, against, cause in (
        (explained(InLayout("tokens")), None, "same model"),
        (other, TABBY, "a picture against another picture"),
        (other, other, "itself"),
    ):
        with pytest.raises(vitdemo.InputError, match=cause):
            explanation.class_map(target, against=against)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["vit-s16", "dinov2-s", "swin-t", "convnext-t", "resnet50", "no classes"])
def test_the_half_that_is_like_another_picture_lights_up(name):
    is_bare = name == "no classes"
    loaded = (
        vitdemo.load(timm.create_model("resnet50.a1_in1k", True, num_classes=0)) if is_bare else model(name, "auto")
    )
    pair = Image.open(PAIR)
    halves = [pair.crop((side * pair.width // 2, 0, (side + 1) * pair.width // 2, pair.height)) for side in (0, 1)]
    both, cat, fish = vitdemo.explain(loaded, [pair, *halves])
    cols = both.grid[1]
    assert both.class_map(cat).argmax() % cols < cols / 2 <= both.class_map(fish).argmax() % cols
    fine = both.class_map(cat, against=fish, fine=True)
    assert fine.argmax() % (4 * cols) < 2 * cols <= fine.argmin() % (4 * cols)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["swin-t", "convnext-t"])
def test_features_are_timms_own_stages(name):
    explanation = vitdemo.explain(model(name), PAIR, frame="crop")
    stages = explanation.model.network.inner.forward_intermediates(explanation.pixels[None], intermediates_only=True)
    for number, theirs in enumerate(stages[:3]):
        close(explanation.features(number), F.adaptive_avg_pool2d(theirs[0], 14).permute(1, 2, 0), 1e-2)
    assert explanation.colours().shape == (4, 14, 14, 3) and explanation.similarity(30, layer=1).argmax() == 30
    assert explanation.class_map(TABBY).argmax() % 14 < 7 <= explanation.class_map(GOLDFISH).argmax() % 14


@pytest.mark.slow
def test_grad_cam_finds_the_last_block_whose_patches_reach_the_class_token():
    network = timm.create_model("vit_tiny_patch16_224", qk_norm=True, depth=4, num_classes=5)
    explanation = vitdemo.explain(vitdemo.load(network), DOG)
    assert any(explanation.class_map(index, "gradcam").std() > 0 for index in range(5))
