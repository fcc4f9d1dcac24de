"""`vitdemo.Viewer` in other people's Blocks."""

import gc
import json

import gradio as gr
import pytest
from playwright.sync_api import expect

import vitdemo
from tests.helpers import DOG, PAIR, model
from tests.helpers.hosts import LOGIN, launched
from tests.helpers.pages import drawn, log_in, point
from vitdemo.app import viewer

TALL = {"viewport": {"width": 1280, "height": 1200}}


def two_viewers():
    def chosen(explanation, event: gr.SelectData):
        return f"{explanation.grid} {event.value}"

    with gr.Blocks(analytics_enabled=False) as demo:
        photo, said = gr.Image(type="pil"), gr.Textbox(label="Chosen")
        with gr.Row():
            first = vitdemo.Viewer(elem_id="first")
            second = vitdemo.Viewer(vitdemo.explain(model(), PAIR, 8), elem_id="second")
        photo.change(lambda picture: picture and vitdemo.explain(model(), picture), photo, first)
        for each in (first, second):
            each.select(chosen, each, said)
    return demo


@pytest.fixture(autouse=True)
def gradios_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "uploads"))
    monkeypatch.setenv("GRADIO_EXAMPLES_CACHE", str(tmp_path / "examples"))


def test_two_viewers_beside_an_image(visit):
    with launched(two_viewers, auth=LOGIN) as url:
        page = visit(url=url, before=lambda page: log_in(page, *LOGIN), ready="#second .class", **TALL)
        first, second, said = page.locator("#first"), page.locator("#second"), page.get_by_label("Chosen")
        expect(first).to_contain_text("There is no explanation yet")
        page.set_input_files(".image-container [type=file]", DOG)
        expect(first.locator(".class").first).to_contain_text("golden retriever")
        untouched = drawn(page, "#first .stage canvas")

        point(page, 0.01, 0.06, "#second .stage canvas")
        page.mouse.down()
        page.mouse.up()
        expect(said).to_have_value("(20, 40) {'patch': 40, 'class': None, 'label': None}")
        page.keyboard.press("ArrowLeft")
        expect(second.locator(".caption")).to_contain_text(
            "By layer 11, the bright patches have contributed most to the outlined"
        )
        assert drawn(page, "#first .stage canvas") == untouched

        first.locator(".class").first.click()
        expect(said).to_have_value("(14, 14) {'patch': None, 'class': 207, 'label': 'golden retriever'}")
        expect(first.locator(".caption")).to_contain_text("evidence for “golden retriever”")
        first.get_by_role("button", name="Back to the rollout").click()
        expect(first.locator(".caption")).to_contain_text("contributed most to the model’s answer")
        page.close()


@pytest.mark.slow
def test_a_cached_example_is_drawn_and_answers_even_after_a_restart(visit, monkeypatch):
    calls = []

    def answer(name):
        calls.append(name)
        return vitdemo.explain(model(), vitdemo.EXAMPLES / name), vitdemo.View("attention", layer=3, head=1)

    def interface():
        monkeypatch.setattr(gr.context.Context, "id", 0)  # as in a new process: the cache's folder is named by it
        options = {"cache_examples": True, "flagging_mode": "never", "analytics_enabled": False}
        return gr.Interface(answer, "text", vitdemo.Viewer(), ["dog.jpg"], **options)

    for is_restarted in (False, True):
        with launched(interface) as url:
            page = visit(url=url, ready=".viewer", **TALL)
            page.get_by_role("button", name="dog.jpg").click()
            expect(page.locator(".class").first).to_contain_text("golden retriever")
            first_map = drawn(page, ".stage canvas")
            point(page, 0.5, 0.5, ".stage canvas")
            expect(page.locator(".caption")).to_contain_text("outlined")
            assert drawn(page, ".stage canvas") != first_map
            page.locator(".class").first.click()
            expect(page.locator(".caption")).to_contain_text("evidence for “golden retriever”")
            page.get_by_role("button", name="Back to attention").click()
            expect(page.locator(".caption")).to_contain_text("ayer 4")
            expect(page.locator(".answers")).not_to_contain_text("no longer has")
            page.close()
        if not is_restarted:
            for cache in (viewer._LATEST, viewer._CACHED_EXAMPLES):
                cache.forget(bool)
            gc.collect()
    assert calls == ["dog.jpg"]


def test_a_class_can_be_chosen_from_any_first_view(visit):
    explanation = vitdemo.explain(model(), DOG)

    def blocks():
        with gr.Blocks(analytics_enabled=False) as demo:
            vitdemo.Viewer((explanation, vitdemo.View("classic", layer=2, patch=5, discard=0.5)))
        return demo

    with launched(blocks) as url:
        page = visit(url=url, ready=".class")
        page.locator(".class").first.click()
        expect(page.locator(".caption")).to_contain_text("evidence for “golden retriever”")
        page.close()


@pytest.mark.parametrize("call", [None, "[", {"question": "show"}, json.dumps({"question": "export", "scene": {}})])
def test_a_call_that_the_component_would_not_make_is_refused(call):
    assert "is wrong" in viewer.ask(call)["error"]
