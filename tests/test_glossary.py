"""The glossary: its page in the manual, and the widget that explains a term."""

import pytest
from playwright.sync_api import expect

from benchmarks.harness import ROOT
from tests.helpers.pages import PHONE
from vitdemo.glossary import glossary, manual_page


def test_the_manual_prints_the_current_glossary():
    printed = (ROOT / "docs/glossary.md").read_text("utf-8")
    assert printed == manual_page(), "Run: python -m vitdemo.glossary > docs/glossary.md"
    assert "(docs/glossary.md)" in (ROOT / "README.md").read_text("utf-8")


def test_no_spelling_belongs_to_two_terms():
    spellings = [spelling.lower() for term in glossary() for spelling in (term["name"], *term["also"])]
    assert len(spellings) == len(set(spellings))


@pytest.mark.slow
def test_a_term_is_explained_by_pointer_keyboard_and_touch(visit):
    page = visit("?tab=inside&model=vit-ti16&step=5")
    term, box = page.locator(".sentences .term", has_text="standard deviation"), page.get_by_role("tooltip")
    assert term.evaluate("term => getComputedStyle(term).display") == "inline"
    term.hover()
    expect(box).to_contain_text("square root")
    page.mouse.move(1, 1)
    expect(box).to_have_count(0)
    page.locator(".sentences").focus()
    page.keyboard.press("Tab")
    expect(box).to_contain_text("A token is")
    page.keyboard.press("Escape")
    expect(box).to_have_count(0)
    page.keyboard.press("Enter")
    expect(box).to_be_visible()
    page.keyboard.press("ArrowRight")  # The definition goes when its sentence does.
    expect(box).to_have_count(0)

    phone = visit("?tab=inside&model=vit-ti16&step=5", **PHONE)
    for term in phone.locator(".sentences .term").all():
        term.tap()
        expect(phone.get_by_role("tooltip")).to_have_text(term.get_attribute("data-definition"))
        expect(phone.get_by_role("tooltip")).to_be_in_viewport(ratio=1)
        term.tap()
        expect(phone.get_by_role("tooltip")).to_have_count(0)
