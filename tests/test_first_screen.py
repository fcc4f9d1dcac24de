"""What a newcomer sees first: few controls, plain words, and no answer of 0.0%."""

import pytest
from playwright.sync_api import expect

from benchmarks.harness import open_more_options
from tests.helpers.pages import PHONE, fits
from vitdemo.text import probability_text

# Every visible button, link, field, menu, fold and underlined term counts as one, also when it is disabled. Each layer,
# example and class is a button of its own. A slider is one field.
CONTROLS = """() => [...document.querySelectorAll("button, a[href], input, select, textarea, summary, [tabindex='0']")]
    .filter((control) => control.checkVisibility() && control.getBoundingClientRect().width)
    .map((control) => control.ariaLabel ?? control.textContent)"""


def test_the_first_screen_introduces_itself_with_at_most_fifty_controls(revisit):
    page = revisit()
    assert len(controls := page.evaluate(CONTROLS)) <= 50, controls
    words = page.locator(".page").inner_text()
    for wanted in ("Vision Transformer", "the colours show", "called layers", "Take the tour", "<0.1%"):
        assert wanted in words
    for unwanted in ("0.0%", "Value-weighted", "sinks", "Fine", "[CLS]", "token"):
        assert unwanted not in words
    assert fits(page)
    assert page.evaluate(
        "[...document.querySelectorAll('.inputs, .answers')].every(e => e.scrollHeight <= e.clientHeight)"
    )


def test_the_closed_fold_names_the_options_that_a_link_or_a_key_has_set(revisit):
    page = revisit("?model=vit-ti16&patch=56&view=classic&sinks=on")
    names = page.locator(".more > summary b")
    expect(names).to_have_text(["Classic", "Mark sinks"])
    page.keyboard.press("v")
    expect(names).to_have_text(["Spotlight", "Classic", "Mark sinks"])
    open_more_options(page)
    page.get_by_label("Mark sinks").uncheck()
    expect(names).to_have_text(["Spotlight", "Classic"])
    page.get_by_role("slider", name="Patch size").press("ArrowLeft")
    expect(page.locator(".arithmetic")).to_contain_text("7 × 7")


@pytest.mark.slow
def test_a_phone_shows_the_introduction_and_the_way_to_the_tour(visit):
    page = visit(**PHONE)
    for words in ("the colours show", "Take the tour", "called layers", "lorikeet"):
        expect(page.locator(".explore").get_by_text(words)).to_be_in_viewport(ratio=0.95)


def test_a_probability_is_never_rounded_to_certainty():
    values = (0, 0.00049, 0.00099, 0.001, 0.5, 0.999, 0.9991, 1)
    assert list(map(probability_text, values)) == [*["<0.1%"] * 3, "0.1%", "50.0%", "99.9%", *[">99.9%"] * 2]


def test_the_page_has_its_whole_width_as_soon_as_it_shows(visit):
    page = visit("?model=vit-ti16&patch=56")
    expect(page.locator(".html-container")).to_have_css("padding-left", "0px")
    expect(page.locator(".html-container")).to_have_css("transition-duration", "0s")
