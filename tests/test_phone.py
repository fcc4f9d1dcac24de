"""Chromium as a phone, by touch alone."""

import re

import pytest
from playwright.sync_api import expect

from benchmarks.harness import drag_finger, open_tab, settled
from tests.helpers import wait_until
from tests.helpers.pages import PHONE, READY, STAGE, UNLABELLED, place

IS_UNCOVERED = """row => {
  const { x, y } = row.getBoundingClientRect();
  return row.contains(document.elementFromPoint(x + 20, y + 8));
}"""
FONT_SIZES = "nodes => nodes.map((node) => parseFloat(getComputedStyle(node).fontSize))"
OVERFLOWING = "nodes => nodes.filter((node) => node.scrollWidth > node.clientWidth).map((node) => node.textContent)"
TOUCHING_LABELS = """() => [...document.querySelectorAll(".sweep text[text-anchor=middle]")].filter((label) => {
  const [box, next] = [label, label.nextElementSibling].map((each) => each?.getBBox());
  return next?.y === box.y && next.x - box.x - box.width < 4;
}).map((label) => label.textContent)"""
# As on Spaces: a header, and under it a frame that is as tall as the page in it, so that only the outer page scrolls.
OUTER_PAGE = """<meta name="viewport" content="width=device-width, initial-scale=1"><body style="margin: 0">
<div style="height: 90px">A header</div>
<iframe src="{}" style="width: 100%; height: 1500px; border: 0" scrolling="no"></iframe>"""


@pytest.fixture
def phone(revisit):
    return lambda query="": revisit(f"?model=vit-ti16&{query}", **PHONE)


def assert_in_view(page, *selectors):
    for selector in selectors:
        for each in page.locator(f"{selector} >> visible=true").all():
            expect(each).to_be_in_viewport(ratio=0.95)
        assert page.locator(f"{selector} >> visible=true").count()


def test_every_tab_fits_in_the_dark(visit):
    page = visit("?model=vit-ti16", color_scheme="dark", **PHONE)
    assert page.eval_on_selector(".explore", "tab => getComputedStyle(tab).colorScheme") == "dark"
    for title in ("Compare", "Inside", "Train", "Explore"):
        open_tab(page, title)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth && innerWidth === 390")
        assert not page.evaluate(UNLABELLED)


def test_the_presenter_view_shows_a_test_and_its_bar_covers_nothing(phone):
    page = phone("panel=test&present=on")
    assert_in_view(page, STAGE, ".test .plot")
    assert (
        page.locator(STAGE).bounding_box()["height"] > 200 and page.locator(".talk-bar").bounding_box()["height"] < 60
    )


@pytest.mark.slow
@pytest.mark.parametrize("scene", ["", "view=attention", "tab=compare", "tab=inside"])
def test_leave_has_a_row_of_its_own_in_the_presenter_view(phone, scene):
    page = phone(f"{scene}&present=on")
    assert_in_view(page, ".talk-bar .leave")
    page.eval_on_selector(".vd.page", "page => page.scrollTo(0, page.scrollHeight)")
    leave, tab = page.locator(".talk-bar .leave").bounding_box(), page.locator(READY).bounding_box()
    assert tab["y"] + tab["height"] <= leave["y"]


@pytest.mark.slow
def test_the_tour_has_a_large_picture_on_a_small_phone(visit):
    page = visit(**PHONE | {"viewport": {"width": 360, "height": 640}})
    page.get_by_role("button", name="Take the tour").tap()
    page.wait_for_selector(f".presenting{READY}")
    assert page.locator(STAGE).bounding_box()["height"] > 640 / 4


@pytest.mark.slow
@pytest.mark.parametrize(("title", "box"), [("Inside", ".inside .figures"), ("Compare", ".compare .stage")])
def test_a_tab_says_that_it_is_loading_until_its_first_answer(visit, title, box):
    page = visit("?model=vit-ti16&beside=vit-ti16*32", metered=True, **PHONE)
    says_so = f"getComputedStyle(document.querySelector('{box}'), '::after').content.includes('Loading')"
    page.route("**/ask/**", lambda _: None)
    page.get_by_role("tab", name=title).tap()
    page.wait_for_function(says_so, timeout=5000)
    page.unroute("**/ask/**")  # This also lets the held requests go.
    settled(page, title.lower())
    assert not page.evaluate(says_so)


def test_the_choice_and_its_result_are_in_view_together(phone):
    page = phone()
    assert_in_view(page, ".explore .examples button:first-child", ".explore .model", ".sizes", STAGE, ".explore .class")
    assert not page.eval_on_selector_all(".explore :is(.families, .families button, .options button)", OVERFLOWING)
    page.get_by_role("button", name="Test this map").tap()
    assert_in_view(page, STAGE, ".test .plot")


def test_scrolling_only_scrolls_and_a_finger_points_keeps_scrubs_and_erases(phone):
    page = phone()
    caption = page.locator(".explore .caption")
    drag_finger(page, place(page, 0.5, 0.9), place(page, 0.52, 0.3))
    page.wait_for_function("scrollY > 50")
    page.wait_for_timeout(1000)  # a tap during a fling only stops it
    assert "keep" not in page.url and "the model’s answer" in caption.inner_text()
    page.evaluate("scrollTo(0, 0)")
    page.touchscreen.tap(*place(page, 0.01, 0.1))
    expect(page).to_have_url(re.compile("keep=14"))
    drag_finger(page, place(page, 0.9, 0.5, ".frames"), place(page, 0.2, 0.5, ".frames"))
    expect(caption).to_contain_text(re.compile("By layer 3.*outlined patch"))
    page.get_by_role("button", name="What if…").tap()
    drag_finger(page, place(page, 0.01, 0.01), place(page, 0.01, 0.2))
    expect(page).to_have_url(re.compile("erased=0,14,28&"))


def test_compare_shows_all_panels_and_erases(phone):
    page = phone("tab=compare&beside=vit-ti16*32,resnet50*32,hybrid-ti*32")
    assert_in_view(page, ".column canvas")
    assert min(page.eval_on_selector_all(".facts :is(dt, dd)", FONT_SIZES)) >= 12
    assert not page.eval_on_selector_all(".facts", OVERFLOWING)
    page.get_by_role("button", name="Erase", exact=True).tap()
    page.touchscreen.tap(*place(page, 0.99, 0.01, ".column:nth-child(2) canvas"))
    expect(page).to_have_url(re.compile("erased=13&"))
    settled(page, "compare")
    page.get_by_role("button", name="Sweep all patch sizes").tap()
    assert_in_view(page, "dialog h3")
    expect(page.locator(".sweep svg").first).to_contain_text("1416", timeout=30_000)
    assert not page.evaluate(TOUCHING_LABELS)


def test_the_presenter_view_can_be_read(phone):
    page = phone("present=on&patch=32&sinks=on")
    assert_in_view(page, STAGE, ".explore .class", ".explore .caption", ".scene.note", "[data-part=leave]")
    assert min(page.eval_on_selector_all(".explore :is(.class, .caption, .scene, .arithmetic)", FONT_SIZES)) >= 13


@pytest.mark.parametrize("size", [(390, 740), (740, 360)])
def test_what_a_tap_brings_is_in_view_either_way_up(revisit, size):
    def open_page(query):
        viewport = dict(zip(("width", "height"), size, strict=True))
        return revisit(f"?model=vit-ti16&{query}", **PHONE | {"viewport": viewport})

    page = open_page("view=class")
    page.get_by_label("Search all classes").fill("dog")
    expect(page.locator(".found").first).to_be_in_viewport(ratio=0.95)
    page.get_by_label("Search all classes").fill("")
    page.get_by_role("button", name="What if…").tap()
    page.get_by_role("button", name="Shuffle").tap()
    settled(page)
    assert page.locator(".explore .class").first.evaluate(IS_UNCOVERED)

    assert_in_view(open_page("present=on&view=class&patch=32&sinks=on"), ".on-stage button")

    page = open_page("tab=compare&beside=vit-ti16*32,vit-ti16*56")
    boxes = [stage.bounding_box() for stage in page.locator(".compare .stage:visible").all()]
    assert len(boxes) == 3 and all(box["height"] > 110 and box["y"] + box["height"] < size[1] for box in boxes)
    assert page.eval_on_selector(".what-if", "bar => bar.scrollWidth <= bar.clientWidth")


def test_in_a_tall_frame_drawers_notices_and_dialogs_open_on_the_screen(browser, app):
    def assert_on_the_screen(selector):
        def is_on_the_screen():
            box = frame.locator(selector).bounding_box()  # in the outer page's window
            return box and box["y"] >= -4 and box["y"] + box["height"] <= PHONE["viewport"]["height"] + 4

        wait_until(is_on_the_screen, seconds=20)

    with browser.new_context(**PHONE) as context:
        page = context.new_page()
        page.set_content(OUTER_PAGE.format(f"{app.url}/?model=vit-ti16&patch=56&panel=test&layer=99"))
        frame = page.frame_locator("iframe")
        frame.locator(READY).wait_for(timeout=60_000)
        for scrolled in (0, 333):
            page.evaluate("y => scrollTo(0, y)", scrolled)
            for selector in (".notice.error", ".drawer.test", STAGE):
                assert_on_the_screen(selector)
        frame.get_by_text("List the keyboard shortcuts").dispatch_event("click")
        assert_on_the_screen("dialog[open]")
