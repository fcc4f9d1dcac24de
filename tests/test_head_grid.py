"""The grid of layers by attention heads, and the switches that it sets, on the page."""

import json
import re

import pytest
import torch
from playwright.sync_api import expect

import vitdemo
from benchmarks.harness import API, ROOT, drag_finger, open_more_options, open_tab
from benchmarks.screen import assert_librarys_answer, read_screen, scene_of
from tests.helpers import model
from tests.helpers.pages import PHONE, SERIOUS_FINDINGS, UNLABELLED, click, drawn, fits, open_link, place, point
from vitdemo import Edits, View

SCENE = "?example=dog&model=vit-ti16&patch=56&view=attention"
CAPTION, READOUT, PROGRESS = ".explore .caption", ".head-readout", ".head-progress"
BAR = ".switched-off:visible"


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def middle(page, name):
    box = button(page, name).bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def wait_until_exact(page):
    expect(page.locator(PROGRESS)).to_have_text("All colours are exact values.", timeout=60_000)


def expect_in_address(page, key, value):
    script = "([key, value]) => new URLSearchParams(location.search).get(key) === value"
    page.wait_for_function(script, arg=[key, value])


def dog(**switches):
    return vitdemo.explain(model("vit-ti16", "auto"), vitdemo.EXAMPLES / "dog.jpg", 56, edits=Edits(**switches))


@pytest.mark.slow
def test_a_click_switches_a_head_off_and_the_page_agrees_with_the_library(visit):
    page = visit(SCENE, metered=True)
    expect(page.locator(".about-heads")).to_be_visible()
    click(page, "Layer 11, head 3")
    expect(page.locator(".about-zero")).to_be_visible()
    click(page, "Skip layer 4")
    expect(button(page, "Layer 11, head 3")).to_have_attribute("aria-pressed", "true")
    expect(page.locator(".explore .class .change").first).to_contain_text(re.compile("[▲▼]"))
    page.mouse.move(1, 1)
    screen = read_screen(page)
    assert (scene_of(page)["heads-off"], scene_of(page)["layers-off"]) == ("11.3", "4")
    assert_librarys_answer(page, screen, {}, "vit-ti16")
    assert fits(page) and not page.evaluate(UNLABELLED)
    page.keyboard.press("Control+z")
    expect(page.locator(f"{BAR} .parts")).to_have_text("head 3 of layer 11")
    click(page, "Switch all on")
    expect(page.locator(BAR)).to_have_count(0)


@pytest.mark.slow
def test_the_effects_start_as_the_librarys_estimate_and_end_as_its_exact_values(client):
    scene = {"picture": "dog", "model": "vit-ti16", "patch_size": 56, "edits": {"heads": [[10, 2]], "layers": [0]}}
    replies = [json.loads(line) for line in client.post(f"{API}/ask/head_effects", json=scene).text.splitlines()]
    replies = [reply for reply in replies if "status" not in reply]
    edited, target = dog(heads=((10, 2),), layers=(0,)), dog().prediction().index
    assert edited.prediction().index != target == replies[0]["target"]  # The grid stays on the class that has fallen.
    assert [sum(layer["is_exact"] for layer in reply["layers"]) for reply in replies] == [*range(13)]
    assert {len(layer["effects"]) for layer in replies[0]["layers"]} == {3}  # A whole layer has no estimate.
    for reply, exact in ((replies[0], False), (replies[-1], True)):
        shown = torch.tensor([layer["effects"][:3] for layer in reply["layers"]])
        torch.testing.assert_close(shown, edited.head_effects(target, exact), atol=0.1, rtol=0.1)
    # The last reply also says what the class would get if a part were switched the other way.
    for layer, column, flipped in ((0, 3, dog(heads=((10, 2),))), (10, 2, dog(layers=(0,)))):
        promised = float(replies[-1]["layers"][layer]["answers"][column].strip("<>%"))
        assert promised == pytest.approx(100 * flipped.prediction(target).probability, abs=2)


@pytest.mark.slow
@pytest.mark.parametrize("kept", ["", "&keep=5"])
def test_pointing_shows_a_heads_own_map_with_no_request(visit, kept):
    page = visit(f"{SCENE}{kept}&layer=7&head=2", metered=True)
    read_screen(page)
    chosen, caption = drawn(page), page.inner_text(CAPTION)
    read_screen(open_link(page, SCENE + kept))
    before, requests = drawn(page), []
    page.on("request", lambda request: requests.append(request.url))
    button(page, "Layer 7, head 2").hover()
    expect(page.locator(CAPTION)).to_have_text(caption)
    expect(page.locator(READOUT)).to_contain_text(re.compile(r"Without head 2 of layer 7, the class \w+ to \S+%"))
    assert kept or drawn(page) == chosen
    assert drawn(page) != before
    page.mouse.move(1, 1)
    assert (drawn(page), requests) == (before, [])

    click(page, "Show head 2")
    click(page, "Show layer 7")
    page.mouse.move(1, 1)
    read_screen(page)
    assert (drawn(page), scene_of(page)["head"], scene_of(page)["layer"]) == (chosen, "2", "7")
    click(page, "Show all heads")
    expect_in_address(page, "head", None)


@pytest.mark.slow
def test_an_estimate_is_marked_and_its_stream_ends_when_the_scene_moves_on(visit):
    page = visit("?model=vit-s16&example=car&view=attention&shift=6,4", metered=True)
    expect(page.locator(PROGRESS)).to_contain_text("Dots are rough estimates", timeout=60_000)
    expect(button(page, "Layer 1, head 1")).to_have_class(re.compile("estimate"))
    with page.expect_event("requestfailed", lambda request: request.url.endswith("head_effects")):
        page.keyboard.press("r")


@pytest.mark.slow
def test_the_grid_suits_a_keyboard_and_a_screen_reader(visit):
    page = visit(SCENE, metered=True)
    page.get_by_label("Class that colours the grid").focus()
    for key in ("Tab", "ArrowDown", "ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    expect(button(page, "Layer 2, head 1")).to_be_focused()
    expect(page.locator(CAPTION)).to_contain_text(re.compile("In layer 2.*attention head 1"))
    page.keyboard.press("Space")
    expect_in_address(page, "heads-off", "2.1")
    for key in ("ArrowRight", "Shift+Enter", "Tab"):
        page.keyboard.press(key)
    expect_in_address(page, "head", "2")
    expect(page.locator(".head-grid :focus")).to_have_count(0)
    assert scene_of(page)["heads-off"] == "2.1"
    read_screen(page)
    page.add_script_tag(path=ROOT / "node_modules/axe-core/axe.min.js")
    assert page.evaluate(SERIOUS_FINDINGS) == []


@pytest.mark.slow
def test_a_tap_switches_and_a_slide_chooses(visit):
    page = visit("?example=dog&model=vit-s16&patch=56", metered=True, **PHONE)
    button(page, "Attention").tap()
    wait_until_exact(page)
    for part in (
        ".head-grid",
        READOUT,
        ".explore .class",
    ):  # The grid, its advice and the answer fit under the picture.
        expect(shown := page.locator(part).first).to_be_in_viewport(ratio=0.98)
        assert shown.bounding_box()["y"] > place(page, 0, 1)[1]
    drag_finger(page, middle(page, "Layer 2, head 2"), middle(page, "Layer 8, head 2"))
    expect(page.locator(CAPTION)).to_contain_text(re.compile("In layer 8.*attention head 2"))
    expect_in_address(page, "head", "2")
    expect(page.locator(BAR)).to_have_count(0)
    square = middle(page, "Skip layer 1")
    page.touchscreen.tap(*square)
    expect_in_address(page, "layers-off", "1")
    expect(page.locator(".explore .class")).to_have_count(6)  # The class that was first keeps a row.
    assert middle(page, "Skip layer 1") == pytest.approx(square, abs=2)


@pytest.mark.slow
def test_other_views_and_tabs_say_what_is_off_and_another_model_gets_none_of_it(visit):
    page = visit(f"{SCENE}&heads-off=1.1,12.2&neurons-off=7.20&beside=vit-ti16*32,hybrid-ti*32", metered=True)
    click(page, "Rollout")
    expect(page.locator(BAR)).to_contain_text("neuron 20 of layer 7")
    open_tab(page, "Compare")
    labels = [re.compile("parts switched off")] * 2 + [re.compile("nothing is switched off")]
    expect(page.locator(".columns .layer:visible")).to_have_text(labels)
    assert_librarys_answer(page, read_screen(page), {}, "vit-ti16")
    open_tab(page, "Inside")
    button(page, "Switch on head 1 of layer 1").click()
    expect_in_address(page, "heads-off", "12.2")
    open_tab(page, "Explore")
    page.select_option(".explore [aria-label=Model]", "hybrid-ti")
    expect(page.locator(".notices")).to_contain_text("belong to ViT-Ti/16")
    expect(page.locator(BAR)).to_have_count(0)
    page.select_option(".explore [aria-label=Model]", "vit-ti16")
    expect(page.locator(BAR)).to_contain_text("head 2 of layer 12")


@pytest.mark.slow
def test_the_grid_switches_without_colours_for_a_model_without_classes_and_for_the_camera(visit):
    page = visit("?model=dinov2-s&patch=56&view=attention", metered=True)
    expect(page.locator(PROGRESS)).to_contain_text("no classes")
    before = drawn(page)
    click(page, "Skip layer 1")
    page.mouse.move(1, 1)
    assert drawn(page) != before

    open_link(page, SCENE)
    button(page, "Live camera").click()
    expect(page.locator(PROGRESS)).to_contain_text("when you take the photo")
    button(page, "Layer 3, head 1").click()
    expect(page.locator(CAPTION)).to_contain_text("switched off")
    button(page, "Take this photo").click()
    wait_until_exact(page)
    expect(page.locator(BAR)).to_contain_text("head 1 of layer 3")


@pytest.mark.slow
def test_an_exported_file_has_every_head(visit, tmp_path):
    dog(heads=((11, 0),)).save(html := tmp_path / "heads.html", View(head=1))
    page = visit(url=html.as_uri(), ready=".class")
    expect(page.locator(".answers")).to_contain_text(re.compile("attention head 2.*Head 1 of layer 12 is switched off"))
    before = drawn(page, ".stage canvas")
    page.get_by_label("Attention head").select_option(label="3")
    point(page, 0.5, 0.5, ".stage canvas")
    expect(page.locator(".caption")).to_contain_text("attention head 3")
    page.get_by_label("Attention head").select_option(label="2")
    page.mouse.move(1, 1)
    assert drawn(page, ".stage canvas") == before


@pytest.mark.slow
def test_the_bar_stays_in_view_under_more_options(visit):
    page = visit("?model=vit-ti16&heads-off=1.1,12.2", viewport={"width": 1280, "height": 660})
    open_more_options(page)
    assert page.eval_on_selector(".explore .answers", "column => (column.scrollTop = 999, column.scrollTop)") > 50
    page.locator(BAR).get_by_role("button", name="Switch all on").hover(timeout=1000, trial=True)
    assert page.eval_on_selector(".explore .answers", "column => column.scrollTop") > 50


@pytest.mark.slow
def test_compare_names_an_edit_and_leaves_the_switches_to_the_bar(visit):
    page = visit("?model=vit-ti16&heads-off=1.1&shuffle=1&tab=compare&beside=vit-ti16*32")
    expect(page.locator(".compare").get_by_text("The patches are shuffled.", exact=True).first).to_be_visible()
