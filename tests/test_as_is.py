"""Networks that run as they are: opening them, their frames, threads and precision."""

import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import timm
import torch
import torchvision
from PIL import Image
from torch import nn

import vitdemo
from benchmarks import families
from tests.helpers import DOG
from tests.helpers.as_is_networks import HALVES, assert_same_answer, outputs_of, own_cnn, tiny_convnext, tiny_swin
from tests.helpers.foreign_models import load
from vitdemo.errors import InputError
from vitdemo.loading.catalogue import CATALOGUE
from vitdemo.model import bf16_layers
from vitdemo.model.hardware import cpu_has_bf16

needs_bf16 = pytest.mark.skipif(not cpu_has_bf16(), reason="This CPU has no bf16.")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_a_module_runs_on_a_copy_and_is_left_as_it_was():
    theirs = own_cnn().train()
    model = load(theirs, labels=list("abcde"), preprocessing=HALVES, image_size=48)
    assert theirs.training and all(weight.requires_grad for weight in theirs.parameters())
    assert (model.labels, model.assumptions, model.config.input_size) == (tuple("abcde"), (), (48, 48))
    assert_same_answer(model, theirs)
    before = outputs_of(model)[1].outputs
    theirs[0].weight.data.zero_()
    assert torch.equal(outputs_of(model)[1].outputs, before)


def test_what_had_to_be_assumed_is_said():
    said = " ".join(load(own_cnn()).assumptions)
    assert "normalisation is assumed" in said and "assumed to be 224 × 224" in said


def test_a_network_with_one_input_size_gets_it_and_any_other_keeps_the_shape_of_the_picture():
    wide = Image.open(DOG).resize((600, 300))
    fixed = load(nn.Sequential(nn.Conv2d(1, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(4 * 26 * 26, 10)))
    assert fixed.has_fixed_grid and vitdemo.explain(fixed, wide).pixels.shape == (1, 28, 28)
    free = load(own_cnn())
    assert vitdemo.explain(free, wide).pixels.shape == (3, 160, 320)
    assert vitdemo.explain(free, wide, frame="crop").pixels.shape == (3, 224, 224)
    assert vitdemo.explain(free, wide.resize((3000, 10))).pixels.shape == (3, 128, 384)


def test_a_deep_network_with_a_small_input_reads_the_whole_of_a_wide_picture():
    explanation = vitdemo.explain(load(tiny_convnext(), image_size=64), Image.open(DOG).resize((600, 300)))
    assert explanation.pixels.shape == (3, 64, 64)


@pytest.mark.parametrize("size", [(67, 67), (40, 72)])
def test_a_size_that_is_not_whole_cells_or_not_square_is_kept(size):
    model = load(theirs := own_cnn(), image_size=size)
    assert_same_answer(model, theirs)
    explanation = vitdemo.explain(model, DOG, frame="crop", edits=vitdemo.Edits(erased=(3,), shuffle=1))
    assert explanation.pixels.shape[1:] == size and explanation.class_map().shape == explanation.grid


@pytest.mark.parametrize("ending", [nn.Softmax(1), nn.LogSoftmax(1), nn.Sigmoid()])
def test_a_final_softmax_or_sigmoid_is_not_applied_twice(ending):
    model = load(theirs := own_cnn(5, ending).eval(), image_size=32)
    pixels, explanation = outputs_of(model)
    expected = theirs(pixels)[0].exp() if isinstance(ending, nn.LogSoftmax) else theirs(pixels)[0]
    torch.testing.assert_close(explanation.probabilities, expected)
    assert model.multi_label == isinstance(ending, nn.Sigmoid) and explanation.class_map().std() > 0


class Mine(nn.Module):
    """A small CNN that returns what `finish` makes of its logits and its features."""

    def __init__(self, finish, outputs=5):
        super().__init__()
        self.body, self.head, self.finish = own_cnn()[:-1], nn.Linear(8, outputs), finish

    def forward(self, x):
        features = self.body(x)
        return self.finish(self.head(features), features)


@pytest.mark.parametrize(
    "finish", [lambda z, f: (z, f), lambda z, f: {"embedding": f, "pred": z}, lambda z, f: (z.argmax(1), z)]
)
def test_the_scores_are_found_among_other_outputs(finish):
    model = load(theirs := Mine(finish))
    theirs.finish = lambda z, f: z
    assert_same_answer(model, theirs)


@pytest.mark.parametrize(
    ("finish", "outputs"),
    [
        (lambda z, f: (z.softmax(1) + (3 * z).softmax(1)) / 2, 5),
        (lambda z, f: z.exp() / z.exp().sum(1, keepdim=True), 5),
        (lambda z, f: torch.softmax(input=z, dim=1), 5),
        (lambda z, f: (z.sigmoid() + (3 * z).sigmoid()) / 2, 5),
        (lambda z, f: (z.sigmoid() + (3 * z).sigmoid()).squeeze() / 2, 1),
    ],
)
def test_probabilities_are_kept_however_they_were_computed(finish, outputs):
    model = load(theirs := Mine(finish, outputs).eval(), image_size=32)
    pixels, explanation = outputs_of(model)
    torch.testing.assert_close(explanation.probabilities[-outputs:], theirs(pixels).flatten())
    assert explanation.class_map().std() > 0


def test_a_network_whose_activations_are_sigmoids_has_a_class_map():
    layers = [nn.Sigmoid() if isinstance(layer, nn.ReLU | nn.Dropout) else layer for layer in own_cnn()]
    assert outputs_of(load(nn.Sequential(*layers), image_size=32))[1].class_map().std() > 0


def test_one_output_needs_its_task():
    theirs = own_cnn(1).eval()
    with pytest.raises(InputError, match="single output"):
        load(theirs, image_size=32)
    pixels, explanation = outputs_of(load(theirs, image_size=32, task="binary", labels=["healthy", "ill"]))
    torch.testing.assert_close(explanation.probabilities[1], theirs(pixels).sigmoid()[0, 0])


def test_a_module_that_normalises_by_itself_is_not_normalised_twice():
    theirs = nn.Sequential(torchvision.transforms.Normalize([0.5] * 3, [0.25] * 3), own_cnn())
    with pytest.raises(InputError, match="normalises the pixels itself"):
        load(theirs, image_size=32)
    assert_same_answer(load(theirs, image_size=32, preprocessing=vitdemo.Preprocessing(0, 1)), theirs)


class WithMirrorImage(nn.Sequential):
    def forward(self, x):
        return self[0](x) + self[0](x.flip(3))


class Noisy(nn.Module):
    def forward(self, x):
        return nn.functional.dropout(x, 0.5)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: nn.Conv2d(3, 4, 3), r"returns a tensor of the shape \[2, 4, 222, 222\]"),
        (lambda: own_cnn(5, Noisy()), "change from one pass to the next"),
        (lambda: nn.Sequential(nn.Conv2d(3, 2, 3), nn.Flatten(), nn.Linear(7, 2)), "load it with image_size"),
        (nn.Flatten, "has no weights"),
        (lambda: WithMirrorImage(own_cnn()), "several views"),
        (lambda: own_cnn(5, nn.LazyLinear(2)), "lazy layer"),
        (lambda: Mine(lambda z, f: (z, -z)), "2 outputs that could be its scores"),
    ],
)
def test_what_is_no_classifier_is_refused_with_the_cause(make, cause):
    with pytest.raises(InputError, match=cause):
        load(make())


def test_what_needs_attention_says_why_it_is_off():
    model = load(tiny_swin())
    explanation, no_positions = vitdemo.explain(model, DOG), vitdemo.Edits(positions=False)
    for ask in (
        explanation.rollout,
        partial(explanation.edited, no_positions),
        partial(vitdemo.explain, model, DOG, 8),
    ):
        with pytest.raises(InputError, match="is not a plain ViT"):
            ask()


def test_threads_share_a_network_that_changes_itself_in_a_pass():
    """Transformers' Swin shrinks its windows for a small picture, and leaves them so."""
    model = load(tiny_swin())
    pictures = [Image.open(DOG).resize(size) for size in ((90, 30), (64, 64), (30, 90), (50, 70))] * 2

    def answer(picture):
        explanation = vitdemo.explain(model, picture)
        return explanation.outputs, explanation.class_map()

    alone = list(map(answer, pictures))
    with ThreadPoolExecutor(4) as threads:
        torch.testing.assert_close(list(threads.map(answer, pictures)), alone)
    torch.testing.assert_close(answer(pictures[1]), alone[1])
    assert not any(part._forward_hooks for part in model.network.modules())


@needs_bf16
def test_bf16_is_used_only_where_it_keeps_the_answers():
    theirs = tiny_swin(num_labels=3)
    assert vitdemo.load(theirs, device="cpu").precision == "bf16"
    theirs.classifier.weight.data *= 1e6
    assert vitdemo.load(theirs, device="cpu").precision == "fp32"
    assert vitdemo.load(own_cnn(), device="cpu", image_size=32).precision == "fp32"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["swin-t", "convnext-t", "resnet50"])
def test_the_catalogue_has_what_is_measured_and_gives_timms_answers(name):
    entry, model, quick = CATALOGUE[name], load(name), vitdemo.load(name, device="cpu")
    by_timms_name = load(entry.weights)
    assert vars(by_timms_name.config) | {"patch_size": model.patch_size} == vars(model.config)
    assert (by_timms_name.preprocessing, round(model.parameters / 1e6, 1)) == (model.preprocessing, entry.parameters)
    theirs = timm.create_model(entry.weights, pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(theirs))
    for photo in sorted(vitdemo.EXAMPLES.glob("*.jpg")):
        explanation = vitdemo.explain(model, photo, frame="crop")
        with torch.no_grad():
            expected = theirs(transform(Image.open(photo).convert("RGB"))[None])[0]
        torch.testing.assert_close(explanation.outputs, expected, atol=1e-3, rtol=0)
        change = vitdemo.explain(quick, photo, frame="crop").probabilities - explanation.probabilities
        assert change.abs().max() <= bf16_layers.MOST_CHANGE


@pytest.mark.slow
@pytest.mark.parametrize("name", random.Random(0).sample(sorted(families.makers()), 12))
def test_a_sample_of_all_families_gives_its_own_outputs_and_a_map(name):
    verdict, details = families.outcome(families.makers()[name])
    assert verdict == "passed", details
