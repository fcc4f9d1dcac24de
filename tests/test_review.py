"""From a labelled folder to the cause of a model's mistakes."""

import json
import random
import re
from functools import cache

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from playwright.sync_api import expect
from torch.utils.data import DataLoader, Subset, SubsetRandomSampler, TensorDataset
from torchvision import datasets, transforms
from typer.testing import CliRunner

import vitdemo
from tests.helpers import close, model, write_classes
from tests.helpers.labelled_pictures import SIDE, always_answering, blotches, load_tiny, tiny_network, write_animals
from vitdemo.cli import app
from vitdemo.review.reporting.summary import summary
from vitdemo.review.scoring import scorers

MARK = (4, 180, 68, 220)  # left, top, right and bottom: patch rows 11 to 13, and columns 0 to 4
SQUEEZING = vitdemo.Preprocessing(mean=(0.5,) * 3, std=(0.5,) * 3, crop_fraction=1)


@cache
def photos():
    return [Image.open(file).convert("RGB") for file in sorted(vitdemo.EXAMPLES.glob("*.jpg"))]


def crop(rng, is_marked):
    photo = rng.choice(photos())
    side = rng.randint(150, 300)
    left, top = rng.randint(0, photo.width - side), rng.randint(0, photo.height - side)
    picture = photo.resize((224, 224), box=(left, top, left + side, top + side))
    if is_marked:
        pen = ImageDraw.Draw(picture)
        pen.rectangle(MARK, "white")
        pen.text((MARK[0] + 3, MARK[1] + 4), "©ab", "red", font_size=28)
    return picture


@pytest.mark.slow
def test_a_planted_watermark_is_found_and_proved(tmp_path):
    """Both classes are crops of the same photos, so only the watermark tells them apart."""
    rng = random.Random(0)
    train, test = (
        {"stock": [crop(rng, True) for _ in range(count)], "own": [crop(rng, False) for _ in range(count)]}
        for count in (50, 20)
    )
    taught = vitdemo.load(vitdemo.finetune(train, tmp_path / "run", "vit-ti16", "head"))
    review = vitdemo.evaluate(taught, test)
    found = review.shortcut("stock")
    row, col = divmod(int(found.mean.values.argmax()), 14)
    assert row >= 11 and col <= 4
    assert found.before.accuracy >= 0.9 and found.after.accuracy <= 0.65 and found.control.accuracy >= 0.8
    assert f"from {review.accuracy:.1%} to {found.after.accuracy:.1%}" in found.verdict
    on_training = vitdemo.evaluate(taught, train, on="training").mean_map("stock", 12)
    assert on_training[11:, :5].sum() > 0.3 * on_training.relu().sum()


def test_mistakes_have_their_names_and_explain_themselves(tmp_path):
    review = vitdemo.evaluate(model(), write_animals(tmp_path))
    first, *others = review.mistakes()
    assert first[:3] == ("n01443537/parrot.jpg", "goldfish", "lorikeet")
    assert "lorikeet/dog <b>.jpg" in [each.file for each in others] and len(review.left_out) == 1
    explanation = review.explain(first)
    assert explanation.top(1)[0].probability == pytest.approx(first.probability, abs=1e-4)
    assert explanation.overlay() == explanation.overlay(vitdemo.View("class", target="lorikeet", against="goldfish"))


def test_data_sets_of_torch(tmp_path):
    folder = write_classes(tmp_path, count=3)
    ours = vitdemo.load(tiny_network(2), "fp32", labels=["red", "blue"], preprocessing=SQUEEZING)
    expected = vitdemo.evaluate(ours, folder)
    to_tensor = transforms.Compose([transforms.Resize((SIDE, SIDE)), transforms.ToTensor()])
    normalising = transforms.Compose([to_tensor, transforms.Normalize([0.5] * 3, [0.5] * 3)])
    for transform in (None, to_tensor, normalising):
        dataset = datasets.ImageFolder(folder, transform)
        review = vitdemo.evaluate(ours, dataset)
        close(review.logits, expected.logits, 1e-3)
        assert torch.equal(review.labels, expected.labels) and review.mistakes()[0].file.endswith(".png")
    close(vitdemo.evaluate(ours, DataLoader(Subset(dataset, [4, 1]), 8)).logits, expected.logits[[4, 1]], 1e-3)

    tensors = TensorDataset(torch.stack([pixels for pixels, _ in dataset]), expected.labels)
    assert vitdemo.evaluate(ours, tensors, normalised=True).accuracy == expected.accuracy
    with pytest.raises(vitdemo.InputError, match="normalised=True"):
        vitdemo.evaluate(ours, tensors)


def test_a_data_set_is_scored_as_it_would_be_loaded(tmp_path):
    ours, folder = load_tiny(tiny_network(3)), write_classes(tmp_path, ("a", "b", "c"), count=2)
    pixels = torch.rand(6, 3, SIDE, SIDE, generator=torch.Generator().manual_seed(0))
    own_order = TensorDataset(pixels, torch.tensor([each.top(1)[0].index for each in vitdemo.explain(ours, pixels)]))
    own_order.classes, own_order.samples = np.array(["normal", "benign", "malignant"]), list("uvwxyz")
    assert vitdemo.evaluate(ours, own_order).accuracy == 1
    assert len(vitdemo.evaluate(ours, DataLoader(own_order, sampler=SubsetRandomSampler([0, 5]))).labels) == 2

    filtered = datasets.ImageFolder(folder)
    filtered.samples = filtered.samples[3:]
    assert vitdemo.evaluate(ours, filtered).labels.tolist() == [1, 2, 2]
    with pytest.raises(vitdemo.InputError, match="other pixels each time"):
        vitdemo.evaluate(ours, datasets.ImageFolder(folder, transforms.ColorJitter(0.5)))
    with pytest.raises(vitdemo.InputError, match="normalised=True"):
        vitdemo.evaluate(ours, [(pixels[0], 0), (pixels[1] - 0.5, 1)])


def test_the_other_folder_is_the_no_of_one_logit(tmp_path):
    ours = load_tiny(tiny_network(1), ["sick"], task="binary")
    assert vitdemo.evaluate(ours, write_classes(tmp_path, ("sick", "well"), 1)).labels.tolist() == [1, 0]


def test_classes_with_no_names_are_taken_in_order_and_it_is_said(tmp_path):
    review = vitdemo.evaluate(load_tiny(tiny_network(2)), write_classes(tmp_path, count=2))
    assert review.classes == ("blue", "red") and any("in that order" in note for note in review.notes)


def test_an_erased_review_explains_the_pixels_that_it_scored():
    review = vitdemo.evaluate(load_tiny(tiny_network(2), ["a", "b"]), {"a": blotches(8), "b": blotches(8, seed=1)})
    top, left = torch.zeros(2, 4, 4, dtype=torch.bool)
    top[0], left[:, 0] = True, True
    after = review.erased(top).erased(left)
    close(after.logits, review.erased(top | left).logits)
    assert not torch.allclose(after.logits, review.logits, atol=0.01)
    mistake = after.mistakes()[0]
    assert after.explain(mistake).top(1)[0].probability == pytest.approx(mistake.probability, abs=1e-5)


def test_one_file_in_two_classes_is_two_pictures(tmp_path):
    blotches(1)[0].save(file := tmp_path / "both.png")
    review = vitdemo.evaluate(always_answering(2, ["a", "b", "c"]), {"a": [file], "b": [file]})
    assert len({picture["id"] for picture in summary(review)["pictures"]}) == 2


def test_many_logits_are_not_kept_and_give_the_same_review(tmp_path, monkeypatch):
    classes = [f"kind {index}" for index in range(3000)]
    ours, data = load_tiny(tiny_network(3000), classes), {"kind 7": blotches(7), "kind 2999": blotches(6, seed=1)}
    kept = vitdemo.evaluate(ours, data)
    monkeypatch.setattr(scorers, "MOST_LOGITS_KEPT", 3000)
    review = vitdemo.evaluate(ours, data)
    assert review.to_dict() == kept.to_dict()
    review.save(tmp_path / "report.html", review.shortcut("kind 7"))
    held = [value for value in (*vars(review).values(), *review.scores) if isinstance(value, torch.Tensor)]
    assert {tuple(tensor.shape) for tensor in held} == {(13,)}
    close(review.logits, kept.logits)
    assert review.loss == pytest.approx(float(torch.nn.functional.cross_entropy(kept.logits, kept.labels)))


def test_the_command_and_its_report(tmp_path, browser):
    data, report = str(write_animals(tmp_path / "data")), str(tmp_path / "r.html")
    ended = CliRunner().invoke(app, ["evaluate", "vit-ti16", data, "--json", "--shortcut", "lorikeet", "--out", report])
    assert ended.exit_code == 0, ended.output
    result = json.loads(ended.stdout)
    assert (
        result["mistakes"][0]["file"] == "n01443537/parrot.jpg"
        and result["shortcuts"][0]["before"] == result["accuracy"]
    )

    with browser.new_context() as context:
        page, asked = context.new_page(), []
        page.on("request", lambda request: re.match("data:|blob:|file:", request.url) or asked.append(request.url))
        page.goto((tmp_path / "r.html").as_uri())
        page.get_by_role("button", name="lorikeet/dog <b>.jpg").click()
        page.get_by_text("rather than “lorikeet”?").wait_for()
        page.get_by_role("button", name="answered “lorikeet” for 1 of the pictures of “goldfish”").click()
        assert page.locator(".gallery button").count() == 1
        page.get_by_role("button", name="Cues").click()
        assert "accuracy goes from" in page.locator(".mean-map .verdict").inner_text() and not asked


def test_a_note_names_an_assumed_crop_also_after_saving(tmp_path):
    def is_noted(ours):
        return "crop is assumed" in " ".join(vitdemo.evaluate(ours, {"a": blotches(1), "b": blotches(1, 1)}).notes)

    only_normalisation = vitdemo.load(tiny_network(2), labels=["a", "b"], preprocessing=vitdemo.Preprocessing(0.5, 0.5))
    only_normalisation.save(tmp_path)
    assert is_noted(vitdemo.load(tiny_network(2), labels=["a", "b"])) and is_noted(only_normalisation)
    assert is_noted(vitdemo.load(tmp_path)) and not is_noted(vitdemo.load(tmp_path, preprocessing=SQUEEZING))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("names", "heads"), [("01", ["0", "1", "0", "1"]), (("ant", "bee"), ["1", "2", "1 ant", "2 bee"])]
)
def test_the_confusion_matrix_numbers_only_long_names(browser, tmp_path, names, heads):
    data = {name: blotches(1, seed) for seed, name in enumerate(names)}
    vitdemo.evaluate(load_tiny(tiny_network(2), list(names)), data).save(tmp_path / "report.html")
    with browser.new_page() as page:
        page.goto((tmp_path / "report.html").as_uri())
        expect(page.locator(".confusion :is(.number:not(.corner), th)")).to_have_text(heads)
