"""Cues anywhere in a picture, reviews under changes, and the one list of findings."""

import json
import random
from dataclasses import replace
from functools import cache
from itertools import pairwise

import pytest
import timm
import torch
from PIL import Image, ImageDraw, ImageOps
from torch.utils.data import TensorDataset

import vitdemo
from benchmarks.planted_pictures import Scene, logo
from tests.helpers import close
from tests.helpers.labelled_pictures import blotches, load_tiny, tiny_network
from vitdemo.pictures.edits import marked_patches
from vitdemo.pictures.framing import to_tensor
from vitdemo.review.findings.changes import CHANGES
from vitdemo.review.findings.cue_candidates import find_candidates, most_promising
from vitdemo.review.findings.cues import _control_of
from vitdemo.review.findings.erasures import control_region
from vitdemo.review.findings.ranking import ChangeFinding
from vitdemo.review.scoring.picture_reader import Holes

DATA = {"a": blotches(8, size=(48, 40)), "b": blotches(8, seed=1, size=(48, 40))}


@cache
def tiny_review():
    return vitdemo.evaluate(load_tiny(tiny_network(2), ["a", "b"]), DATA)


def changed(function):
    return {label: [function(picture.copy()) for picture in pictures] for label, pictures in DATA.items()}


def stamp(picture):
    ImageDraw.Draw(picture).rectangle((10, 10, 24, 24), "red")
    return picture


@pytest.mark.parametrize(("change", "function"), [("grey", ImageOps.grayscale), (stamp, stamp)])
def test_a_review_under_a_change_is_the_review_of_the_changed_pictures(change, function):
    review, originals = tiny_review(), [picture.tobytes() for picture in DATA["a"]]
    close(review.under(change).logits, vitdemo.evaluate(review.model, changed(function)).logits)
    assert [picture.tobytes() for picture in DATA["a"]] == originals


@pytest.mark.parametrize("name", CHANGES)
def test_a_mistake_under_a_change_is_explained_as_it_was_scored(name):
    review = tiny_review().under(name)
    mistake = review.mistakes()[0]
    explanation = review.explain(mistake)
    assert explanation.top(1)[0].probability == pytest.approx(mistake.probability, abs=1e-5)
    assert not review.logits.equal(tiny_review().logits)
    close(review.model.preprocessing.normalise(to_tensor(explanation.image)), explanation.pixels)
    assert CHANGES[name].phrase in repr(review)


def test_a_review_refuses_further_passes_while_the_weights_differ():
    review = vitdemo.evaluate(load_tiny(tiny_network(2), ["a", "b"]), DATA)
    grey, mistake, bias = review.under("grey"), review.mistakes()[0], review.model.network.head.bias
    before = bias.clone()
    bias[0] += 1
    for ask in (
        lambda: review.cues("a"),
        lambda: grey.cues("a"),
        lambda: review.under("blur"),
        lambda: review.shortcut("a"),
        lambda: review.explain(mistake),
        lambda: grey.logits,
        review.findings,
    ):
        with pytest.raises(vitdemo.InputError, match="have changed since this review"):
            ask()
    bias.copy_(before)
    assert review.explain(mistake).top(1)[0].probability == pytest.approx(mistake.probability, abs=1e-5)


def test_changes_follow_one_another_and_reach_normalised_tensors():
    review = tiny_review()
    close(review.under("mirror").under("mirror").logits, review.logits)
    pixels = torch.stack([review.reader.prepare(picture).pixels for picture in review.pictures])
    of_tensors = vitdemo.evaluate(review.model, TensorDataset(pixels, review.labels), normalised=True)
    close(of_tensors.under("mirror").logits, review.model.logits(pixels.flip(-1), (4, 4)), 1e-4)


def test_a_named_change_is_scored_once_and_keeps_nothing_large():
    review = tiny_review()
    grey = next(each for each in review.findings("a") if each.title == "Grey").after
    assert review.under("grey") is grey and grey.scores.logits is None and grey.records.embeddings is None
    assert not review.under(stamp).logits.equal(review.under(ImageOps.invert).logits)


def test_a_regressor_is_scored_under_a_change_and_has_no_cues():
    model = load_tiny(tiny_network(1), ["size"], task="regression")
    review = vitdemo.evaluate(model, [(picture, 0.5 + number) for number, picture in enumerate(DATA["a"])])
    expected = torch.stack([vitdemo.explain(model, each, frame="crop").outputs for each in changed(stamp)["a"]])
    close(review.under(stamp).predictions, expected, 1e-4)
    with pytest.raises(vitdemo.InputError, match="is a regressor"):
        review.findings()


@pytest.mark.parametrize(
    ("change", "message"),
    [("sepia", "choose from grey, blur"), (3, "A change is a name"), (lambda _: 0, "again.*returned int")],
)
def test_a_wrong_change_is_refused(change, message):
    with pytest.raises(vitdemo.InputError, match=message):
        tiny_review().under(change)


def test_a_cue_is_measured_by_erasing_its_masks():
    review = tiny_review()
    cues = review.cues("b")
    assert [cue.fall for cue in cues] == sorted((cue.fall for cue in cues), reverse=True) and len(cues) == 3
    for cue in cues:
        assert len({source.file for source in cue.sources}) == len(cue.crops) > 1
        assert all(review.pictures[source.place].name == source.file for source in cue.sources)
    for picture, logits in zip(cues[0].before.pictures, cues[0].after.logits, strict=True):
        edits = vitdemo.Edits(erased=tuple(marked_patches(cues[0].masks[picture.name])))
        close(review.reader.explain(picture).edited(edits).logits, logits, 1e-4)


def test_a_change_can_spare_a_cue():
    review = tiny_review()
    masks = review.cues("b")[0].masks
    picture = next(each for each in review.pictures if each.name in masks and masks[each.name].any())
    mask, grey = masks[picture.name], review.under("grey").reader
    sparing = replace(grey, holes=(Holes({picture.position: mask}, filled_by=review.reader),))
    on_cue = mask.repeat_interleave(8, dim=0).repeat_interleave(8, dim=1)
    expected = review.reader.prepare(picture).pixels.where(on_cue, grey.prepare(picture).pixels)
    assert sparing.prepare(picture).pixels.equal(expected)


def test_the_findings_come_in_steps_and_never_give_an_all_clear():
    review = tiny_review()
    *steps, findings = review.finding_steps("b")
    assert all(first.done <= second.done < 1 for first, second in pairwise(steps)) and findings.done == 1
    assert next(step for step in steps if step.previews).done < 0.5 and "not finished" in steps[0].verdict
    assert sorted(each.kind for each in findings) == ["change"] * len(CHANGES) + ["cue"] * 3
    assert "3 recurring cues of “b”" in findings.verdict and "not tested" in findings.verdict
    assert json.loads(json.dumps(findings.to_dict()))["findings"][0]["verdict"] == findings[0].verdict
    assert "Only this fixed place was tested" in review.shortcut("a").verdict


def test_one_picture_has_no_recurring_cue():
    review = vitdemo.evaluate(tiny_review().model, {"a": DATA["a"][:1]})
    assert review.cues("a") == [] and "Nothing recurs" in review.findings().verdict
    with pytest.raises(vitdemo.InputError, match="None of the pictures is of the class “b”"):
        review.finding_steps("b")


def test_a_change_counts_only_beyond_what_it_costs_the_rival_class():
    review = tiny_review()
    before = replace(review, predictions=review.labels)

    def fall(predictions, name="grey"):
        return ChangeFinding(0, before, replace(review, predictions=predictions), CHANGES[name]).fall

    all_called_b, half_swapped = torch.ones(16).long(), torch.arange(16) % 2
    assert (fall(all_called_b), fall(half_swapped), fall(all_called_b, "shuffle")) == (1, 0, 0)


@pytest.mark.parametrize("seed", range(5))
def test_a_control_has_the_same_size_and_overlaps_no_more_than_any_shift(seed):
    generator = torch.Generator().manual_seed(seed)
    region = torch.rand(5, 7, generator=generator) < 0.3
    control = control_region(torch.rand(5, 7, generator=generator), region)
    shifts = [region.roll((down, right), (0, 1)) for down in range(5) for right in range(7)]
    assert any(control.equal(each) for each in shifts)
    assert (control & region).sum() == min((each & region).sum() for each in shifts)


def test_a_thing_that_recurs_is_a_candidate_even_without_evidence():
    generator = torch.Generator().manual_seed(0)
    features, evidence = torch.randn(12, 49, 64, generator=generator), torch.rand(12, 49, generator=generator)
    is_mark = torch.rand(12, 49, generator=generator) < 0.06
    features[is_mark] = 0.2 * features[is_mark] + torch.randn(64, generator=generator)
    candidates = find_candidates(features, evidence.masked_fill(is_mark, 0))
    masks = candidates.fit(features) > 0
    [best] = most_promising(candidates, masks, (masks & is_mark[:, None]).sum(dim=(0, 2)).float(), 1)
    assert masks[:, best].equal(is_mark)


def test_a_background_that_fills_most_of_each_picture_is_one_candidate_and_its_control_is_the_rest():
    generator = torch.Generator().manual_seed(0)
    features, evidence = torch.randn(8, 100, 32, generator=generator), torch.zeros(8, 100)
    features[:, 10:] = 0.3 * features[:, 10:] + torch.randn(32, generator=generator)
    evidence[:, :10] = 1
    masks = find_candidates(features, evidence).fit(features) > 0  # [pictures, candidates, patches]
    background = masks[:, masks.sum(dim=(0, 2)).argmax()]
    assert background[:, 10:].float().mean() > 0.95
    assert background[:, :10].float().mean() < 0.1
    mask = background[0].view(10, 10)
    assert torch.equal(_control_of(mask, 0), ~mask)


def test_zooming_in_removes_a_frame():
    framed = ImageOps.expand(Image.new("RGB", (88, 68), "blue"), 6, "white")
    [zoom] = CHANGES["zoom"].apply(tiny_review().reader).changes
    assert zoom(framed).getcolors() == [(100 * 80, (0, 0, 255))]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["swin_tiny_patch4_window7_224", "resnet18"])
def test_a_network_that_runs_as_it_is_has_findings(name):
    torch.manual_seed(0)
    model = vitdemo.load(timm.create_model(name, num_classes=2).eval(), labels=["a", "b"])
    cues = [each for each in vitdemo.evaluate(model, {"a": DATA["a"][:3]}).findings() if each.kind == "cue"]
    assert cues and {tuple(mask.shape) for mask in cues[0].masks.values()} == {model.grid_at(model.patch_size)}


@pytest.mark.slow
@pytest.mark.parametrize("base", ["vit-ti16", "resnet18.a1_in1k"])
def test_a_moving_logo_is_the_first_finding(tmp_path, base):
    """Both classes are crops of the same photos, so only the logo tells them apart."""
    rng, photos = random.Random(0), [Image.open(file).convert("RGB") for file in sorted(vitdemo.EXAMPLES.glob("*.jpg"))]

    def crop():
        left, top = rng.randint(0, 100), rng.randint(0, 100)
        return rng.choice(photos).resize((224, 224), box=(left, top, left + 200, top + 200))

    marked, logos = zip(*(logo(40, "ring", Scene(crop(), None), rng) for _ in range(52)), strict=True)
    plain = [crop() for _ in marked]
    run = vitdemo.finetune({"stock": list(marked[12:]), "own": plain[12:]}, tmp_path / "run", base, "head")
    first = vitdemo.evaluate(vitdemo.load(run), {"stock": list(marked[:12]), "own": plain[:12]}).findings("stock")[0]
    assert first.kind == "cue" and first.is_strong
    masks = torch.stack(list(first.masks.values()))
    pixels = torch.stack([to_tensor(each.convert("RGB"))[0] for each in logos[:12]]).float()
    assert (masks & (torch.nn.functional.adaptive_max_pool2d(pixels, masks.shape[1:]) > 0)).sum() >= 0.7 * masks.sum()
