"""The Features view, and DINOv2."""

import io
from dataclasses import replace

import pytest
import timm
import torch
import torch.nn.functional as F
from PIL import Image
from playwright.sync_api import expect

import vitdemo
from benchmarks.harness import open_tab, settled
from tests.helpers import DOG, PAIR, close, model
from vitdemo.explaining.explanation import group_of
from vitdemo.figures import FORMATS
from vitdemo.figures.export import render
from vitdemo.loading.catalogue import CATALOGUE
from vitdemo.maps.features import token_colours

SPANIELS = vitdemo.EXAMPLES / "spaniels.jpg"
DOGS_EYE = (0.56, 0.34)  # across and down
SPANIELS_FACES = ((0.3, 0.55, 0.14, 0.3), (0.55, 0.82, 0.53, 0.68))  # left, right, top and bottom


@pytest.mark.parametrize("picture", [DOG, PAIR])
def test_dinov2_gives_timms_features(picture):
    explanation = vitdemo.explain(model("dinov2-s"), picture)
    theirs = timm.create_model(CATALOGUE["dinov2-s"].weights, pretrained=True, dynamic_img_size=True).eval()
    with torch.no_grad():
        expected = theirs.forward_features(explanation.pixels[None])[0, 5:]
    assert F.cosine_similarity(explanation.features().flatten(0, 1), expected).min() > 0.9999


def test_a_classifiers_features_are_timms_too():
    explanation, theirs = (
        vitdemo.explain(model(), DOG),
        timm.create_model(CATALOGUE["vit-ti16"].weights, pretrained=True),
    )
    close(explanation.features().flatten(0, 1), theirs.forward_features(explanation.pixels[None])[0, 1:].detach(), 1e-3)
    close(explanation.features(11), explanation.features())


def test_an_eye_finds_an_eye_in_another_picture():
    dog, spaniels = vitdemo.explain(model("dinov2-s", "auto"), [DOG, SPANIELS])
    eye = int(DOGS_EYE[1] * 24) * 24 + int(DOGS_EYE[0] * 24)
    assert dog.similarity(eye).argmax() == eye
    (rows, cols), best = spaniels.grid, int(dog.similarity(eye, spaniels).argmax())
    x, y = (best % cols + 0.5) / cols, (best // cols + 0.5) / rows
    assert any(left < x < right and top < y < bottom for left, right, top, bottom in SPANIELS_FACES)
    with pytest.raises(vitdemo.InputError, match="same model"):
        dog.similarity(eye, vitdemo.explain(model(), DOG))

    first, second = group_of(dog.paired_with(dog)).colours
    close(first, second)
    close(first, dog.colours(), 1e-3)


def test_colours_are_steady_from_layer_to_layer_and_from_frame_to_frame():
    photo, before = Image.open(DOG), None
    for step in range(5):
        frame = vitdemo.explain(model("dinov2-s", "auto"), photo.crop((3 * step, step, 490 + 3 * step, 490 + step)))
        colours = replace(group_of(frame), previous_colours=before).colours[0]
        assert (colours[6:] - colours[5:-1]).abs().mean() < 0.08  # unrelated colours differ by 0.35
        assert before is None or (colours[-1].flatten(0, 1) - before).abs().mean() < 0.06
        before = colours[-1].flatten(0, 1)


def test_sinks_take_no_component():
    tokens, is_sink = torch.randn(1, 100, 16, generator=torch.Generator().manual_seed(0)), torch.arange(100) < 5
    with_sinks = tokens.clone()
    with_sinks[0, :5, 0] = 1000
    close(token_colours(with_sinks, is_sink)[:, 5:], token_colours(tokens, is_sink)[:, 5:], 1e-4)


@pytest.mark.parametrize("file_format", FORMATS)
def test_a_pair_exports(file_format):
    dog, spaniels = vitdemo.explain(model(), [DOG, SPANIELS], 32)
    for patch in (None, 3):
        assert render(dog.paired_with(spaniels), file_format, vitdemo.View("features", patch=patch), dpi=40)
    if file_format == "gif":
        width, height = Image.open(io.BytesIO(render(dog.paired_with(spaniels), "gif", vitdemo.View("features")))).size
        assert width > 1.3 * height


@pytest.mark.slow
def test_on_the_page_pointing_needs_no_request_and_finds_the_other_picture(visit):
    page = visit("?example=dog", metered=True)
    page.get_by_label("Model").first.select_option("dinov2-s")
    expect(page.get_by_role("button", name="Features")).to_have_attribute("aria-pressed", "true")
    page.get_by_label("Second picture: spaniels").click()
    canvases = page.locator(".explore .stage canvas")
    expect(canvases).to_have_count(2, timeout=30_000)
    page.get_by_role("button", name="Layer 9").click()
    page.wait_for_load_state("networkidle")
    page.wait_for_timeout(1500)

    asked, before = [], canvases.nth(1).evaluate("canvas => canvas.toDataURL()")
    page.on("request", lambda request: asked.append(request.url))
    canvases.first.hover()
    expect(page.locator(".explore .caption")).to_contain_text("most similar to the outlined patch, in both pictures")
    assert canvases.nth(1).evaluate("canvas => canvas.toDataURL()") != before and not asked
    assert "second=spaniels" in page.url

    open_tab(page, "Compare")
    settled(page, "compare")
    expect(page.locator(".compare .column:visible .layer").nth(1)).to_contain_text("Features")
    assert page.locator(".compare .column:visible select").nth(2).input_value() == "vit-s16"
