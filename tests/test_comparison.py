"""Edits of the picture, and several set-ups on one edited picture."""

import timm
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import vitdemo
from tests.helpers import DOG, PAIR, model
from vitdemo import Edits
from vitdemo.explaining.explanation import pass_of
from vitdemo.pictures.edits import EditGrid
from vitdemo.pictures.framing import to_patches

EDITS = st.builds(
    Edits,
    shift=st.tuples(st.integers(-40, 40), st.integers(-40, 40)),
    shuffle=st.none() | st.integers(0, 99),
    erased=st.lists(st.integers(0, 5), max_size=3).map(tuple),
    positions=st.booleans(),
)


@settings(max_examples=10)
@given(EDITS, st.sampled_from([(512, 512), (400, 267), (300, 533), (1900, 1250)]), st.sampled_from([28, 32, 56]))
def test_twins_agree_and_each_set_up_keeps_its_own_grid(edits, shape, size):
    picture = Image.open(DOG).resize(shape)
    results = vitdemo.compare([(model(), size), (model(), size), (model(), 56)], picture, edits)
    first, twin, other = (each.seen for each in results)
    assert torch.equal(first.probabilities, vitdemo.explain(model(), picture, size, edits=edits).probabilities)
    assert torch.equal(first.probabilities, twin.probabilities) and torch.equal(first.rollout(), twin.rollout())
    alone = vitdemo.explain(model(), picture, 56)
    assert other.grid == alone.grid and torch.equal(other.untouched_probabilities, alone.probabilities)
    assert torch.equal(pass_of(other).holes, pass_of(first).holes) and other.image == first.image


@given(EDITS, st.integers(2, 5), st.integers(3, 5), st.integers(1, 4))
def test_edits_move_whole_patches(edits, rows, cols, size):
    pixels, grid = torch.arange(1.0, 1 + rows * cols * size**2).view(1, rows * size, cols * size), (rows, cols)
    expected = to_patches(pixels.roll(edits.shift[::-1], dims=(1, 2)), grid).clone()
    expected[list(edits.erased)] = 0
    assert torch.equal(to_patches(edits.apply(pixels, EditGrid(grid, size)), grid), expected[edits.order(grid)])


@given(EDITS, st.integers(30, 70), st.integers(30, 70))
def test_on_pixels_that_the_grid_does_not_divide_each_patch_lands_in_its_place(edits, height, width):
    def stretched(small):
        return torch.nn.functional.interpolate(small[None], (height, width), mode="nearest-exact")[0]

    patches, on = torch.arange(1.0, 13).view(1, 3, 4), EditGrid((3, 4), 1)
    edits = Edits(shuffle=edits.shuffle, erased=edits.erased)
    wrong = edits.apply(stretched(patches), on) != stretched(edits.apply(patches, on))
    assert wrong.sum() <= 3 * height + 2 * width  # at most one line of pixels along each edge


def test_a_grey_model_leaves_the_others_their_colours():
    grey = timm.create_model("vit_tiny_patch16_224", img_size=32, depth=1, in_chans=1, num_classes=2)
    grey = vitdemo.load(grey, preprocessing=vitdemo.Preprocessing((0.5,), (0.5,)), device="cpu")
    with PAIR.open("rb") as file:
        _, second = vitdemo.compare([grey, model()], file)
    assert torch.equal(second.seen.probabilities, vitdemo.explain(model(), PAIR).probabilities)
