"""The walk through the model: its diagram, its exports, and how it fits each screen."""

import base64
import re

import pytest
from playwright.sync_api import expect

import vitdemo
from benchmarks.harness import ROOT, ask, open_tab, settled
from benchmarks.screen import read_screen, scene_of
from tests.helpers import PARROT, model
from tests.helpers.pages import SERIOUS_FINDINGS, fits, place, point
from tests.helpers.questions import every_screen
from vitdemo.app.tabs.inside import StepRequest, inside
from vitdemo.figures.export import figure_bytes
from vitdemo.figures.parts import chart
from vitdemo.figures.slides import draw_slide

SCREENS = {
    "laptop": {},
    "dark phone": {"viewport": {"width": 390, "height": 740}, "has_touch": True, "color_scheme": "dark"},
}
CUT_OFF = """() => [...document.querySelectorAll(".inside :is(.table-box, .sentences, .stage, .whole-model p)")]
  .filter((box) => box.scrollWidth > box.clientWidth + 1 || box.scrollHeight > box.clientHeight + 1)
  .map((box) => `${box.className}: ${box.textContent.slice(0, 40)}`)"""
# As a browser's translator does: each text is put into elements of its own.
TRANSLATE = """() => {
  const texts = document.createTreeWalker(document.querySelector(".page"), NodeFilter.SHOW_TEXT), all = [];
  while (texts.nextNode()) all.push(texts.currentNode);
  for (const text of all.filter((each) => each.data.trim() && !each.parentNode.closest("[translate=no], option"))) {
    text.replaceWith(Object.assign(document.createElement("font"), { textContent: `«${text.data}»` }));
  }
}"""


def step_of(explanation, step, **more):
    return next(inside(explanation, StepRequest(picture="", model="", step=step, **more)))


@pytest.mark.parametrize(
    ("name", "has_class_token", "reads"),
    [("vit-ti16", True, "class token"), pytest.param("siglip-b16", False, "average", marks=pytest.mark.slow)],
)
def test_the_diagram_and_step_3_are_true_of_the_model(name, has_class_token, reads):
    explanation = vitdemo.explain(model(name), PARROT, 56, classes=None if has_class_token else ["a bird", "a car"])
    stages = step_of(explanation, 0)["figure"]["stages"]
    assert ("Class token" in [stage["title"] for stage in stages]) == has_class_token
    assert stages[-1]["classes"][0]["label"] == explanation.prediction().label
    assert reads in stages[-1]["note"] and reads in step_of(explanation, 3)["sentences"][-1]


def test_a_class_name_in_a_chart_is_no_formula():
    figure = draw_slide(chart({"label": "x"}, {"label": "a $x^$ b"}, []), "")
    assert "a $x^$ b" in figure_bytes(figure, "svg").decode()


@pytest.mark.parametrize("screen", SCREENS)
@pytest.mark.slow
def test_no_step_is_cut_off_or_has_a_serious_fault_of_accessibility(revisit, screen):
    page = revisit("?tab=inside&model=vit-ti16&example=cat-and-goldfish", **SCREENS[screen])
    page.add_script_tag(path=ROOT / "node_modules/axe-core/axe.min.js")
    faults = []
    for step, substep, is_aside in every_screen():
        if is_aside:
            page.locator(".inside [data-part=aside]").click()
        elif step or substep:
            page.keyboard.press("ArrowRight")
            expect(page.locator(".inside")).to_have_attribute("data-stop", f"{step}.{substep + 1}")
        settled(page, "inside")
        faults += page.evaluate(CUT_OFF) + ([] if substep or is_aside else page.evaluate(SERIOUS_FINDINGS))
        assert fits(page) if screen == "laptop" else page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert not faults


def test_pointing_follows_a_token_and_each_part_opens_its_step_even_when_translated(visit):
    page = visit("?example=cat-and-goldfish")
    open_tab(page, "Inside")
    assert page.get_attribute("html", "lang") == "en"
    page.evaluate(TRANSLATE)
    point(page, 0.52, 0.5, ".whole-model .sequence canvas")
    followed = page.locator(".token.followed").all_inner_texts()
    assert len(followed) == 4 and len({*followed}) == 1
    page.locator(".layer-box").get_by_role("button", name="Attention").click()
    expect(page.locator(".inside h3")).to_have_text("6. Attention")
    page.get_by_role("button", name="2 Tokens").click()
    expect(page.locator(".inside h3")).to_contain_text("2.")
    point(page, 0.01, 0.15, ".inside .canvas-box canvas")
    expect(page.locator(".inside figcaption", has_text="Patch 21")).to_be_visible()
    page.get_by_role("button", name="Show the code").click()
    expect(page.locator(".inside pre")).to_contain_text("cut_into_patches(pixels, self.patch_size)")
    page.locator(".inside [aria-label='Patch size']").select_option("56")
    expect(page.locator(".shapes")).to_contain_text("[384, 9408]")


def test_a_click_keeps_a_patch_or_a_layer_and_pointing_keeps_nothing(revisit):
    page, picture = revisit("?tab=inside&model=vit-ti16&patch=56&step=2"), ".inside .canvas-box canvas"
    captions = page.locator(".inside .figures")
    page.mouse.click(*place(page, 0.3, 0.1, picture))
    point(page, 0.9, 0.9, picture)
    expect(captions).to_contain_text("Patch 16")
    page.mouse.move(1, 1)
    expect(captions).to_contain_text("Patch 2")
    for step, figure in [(1, ".sequence canvas"), (6, ".cells .frame"), (0, ".sequence canvas")]:
        page.locator(".inside .diagram button").nth(step).click()
        expect(page.locator(".inside")).to_have_attribute("data-step", str(step))
        point(page, 0.6, 0.6, f".inside {figure}")
        assert read_screen(page) and scene_of(page)["step-patch"] == "1"
    page.mouse.click(*place(page, 0.7, 0.5, ".inside .sequence canvas"))
    expect(page).not_to_have_url(re.compile("step-patch=1&"))

    page.get_by_role("button", name="9 Answer").click()
    expect(page.locator(".inside")).to_have_attribute("data-step", "9")
    dial, chart = page.locator(".inside [data-part=layer]"), ".inside .plot"
    point(page, 0.02, 0.5, chart)
    expect(dial).to_have_value("1")
    expect(page.locator(f"{chart} .readout")).to_contain_text(": ")  # the name of the curve
    page.mouse.move(1, 1)
    expect(dial).to_have_value("12")
    assert read_screen(page) and "layer" not in scene_of(page)
    page.mouse.click(*place(page, 0.02, 0.5, chart))
    expect(page).to_have_url(re.compile("&layer=1&"))


@pytest.mark.parametrize(
    ("question", "scene", "words"),
    [
        ("export_step", {"step": 0}, "residual"),
        ("export_step", {"step": 6, "substep": 3}, "Sum: the head’s result"),
        ("export_columns", {"others": [{"model": "vit-ti16", "patch_size": 56}]}, "golden retriever"),
        ("export_step", {"step": 7, "aside": True}, "DropPath"),
        ("export_sweep", {}, "B/32"),
    ],
)
def test_exports_are_vectors(client, question, scene, words):
    file = base64.b64decode(ask(client, question, model="vit-ti16", export="svg", **scene)["file"]).decode()
    assert words in file and "<path" in file


@pytest.mark.slow
@pytest.mark.parametrize("detail", ["substep=3", "aside=on"])
def test_a_model_without_classes_has_no_steps_on_its_logits_but_links_to_them_open(visit, detail):
    page = visit(f"?model=dinov2-s&tab=inside&step=9&{detail}")
    expect(page.locator(".inside h3")).to_have_text("9. The answer")
    expect(page.locator(".notice")).to_have_count(0)
    expect(page.locator(".inside :is(.substeps, .words > .link):visible")).to_have_count(0)
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".inside")).to_have_attribute("data-step", "10")
