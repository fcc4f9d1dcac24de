"""An app whose only model is not a plain ViT, in a real browser."""

import sys

import pytest
from playwright.sync_api import expect

from benchmarks import harness
from tests.helpers.pages import PHONE, READY, Visits, fits, point

pytestmark = pytest.mark.slow
APP = "import vitdemo; vitdemo.create_app(['swin-t']).launch()"


@pytest.fixture(scope="module")
def swin(browser):
    with harness.server(sys.executable, "-c", APP) as running, Visits(browser, running.url) as visits:
        yield visits.open


@pytest.mark.parametrize("screen", [{}, PHONE], ids=["desktop", "phone"])
def test_explore_opens_on_the_class_map_and_says_what_is_off(swin, screen):
    page = swin("?example=dog&positions=0&sinks=1", **screen)
    expect(page.locator(".explore .classes")).to_contain_text("golden retriever")
    expect(page.get_by_text("Rollout, patch sizes and Inside are off, because Swin-T")).to_be_visible()
    expect(page.get_by_role("button", name="Rollout", exact=True)).to_be_disabled()
    expect(page.get_by_role("slider", name="Patch size")).to_be_hidden()
    assert screen or fits(page)


def test_erasing_and_the_deletion_test_work(swin):
    page = swin("?example=dog&panel=what-if")
    expect(page.get_by_role("button", name="Positions off")).to_be_disabled()
    point(page, 0.5, 0.5)
    page.mouse.down()
    page.mouse.up()
    expect(page.locator(".explore [data-part=hint]")).to_contain_text("erased", timeout=60_000)
    page = swin("?example=dog&panel=test")
    page.wait_for_selector(".explore .drawer.test svg")


def test_inside_says_why_it_is_off_and_compare_works(swin):
    page = swin("?tab=inside")
    expect(page.get_by_role("note")).to_contain_text("Inside is off, because Swin-T is not a plain ViT")
    page.get_by_role("tab", name="Compare").click()
    page.wait_for_selector(f".compare{READY}")
    expect(page.locator(".column.refused")).to_have_count(0)
