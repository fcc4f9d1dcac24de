"""Explore's looks, values, fine maps, adapters and "rather than", in Chromium."""

import re

import pytest
from playwright.sync_api import expect

import vitdemo
from benchmarks.harness import open_more_options, settled
from benchmarks.screen import assert_librarys_answer, read_screen
from tests.helpers import PAIR, model
from tests.helpers.pages import click, drawn, fits, point

PAIR_AT_32 = "?model=vit-ti16&example=cat-and-goldfish&patch=32"


def assert_right(page):
    page.mouse.move(1, 1)
    assert_librarys_answer(page, read_screen(page), {}, "vit-s16")
    assert fits(page)


@pytest.mark.slow
def test_looks_and_values_need_no_request(visit):
    page, requests = visit(PAIR_AT_32, metered=True), []
    read_screen(page)
    page.on("request", lambda request: requests.append(request.url))
    for look in ("Spotlight", "Photo", "Heat"):
        click(page, look)
        assert_right(page)
    point(page, 0.35, 0.5)
    value = vitdemo.explain(model("vit-ti16", "auto"), PAIR, 32).rollout()[-1, 2, 3]
    assert float(page.inner_text(".stage .readout").partition("%")[0]) == pytest.approx(100 * float(value), abs=0.02)
    assert not requests


@pytest.mark.slow
def test_fine_follows_the_plain_map_and_can_be_abandoned(revisit):
    page, held = revisit(PAIR_AT_32), []
    plain = drawn(page)
    page.route("**/ask/sharpen", lambda route: held.append(route))
    with page.expect_request("**/ask/sharpen"):
        click(page, "Fine")
    assert drawn(page) == plain
    with page.expect_event("requestfailed"):
        click(page, "Fine")
    page.unroute("**/ask/sharpen")
    page.keyboard.press("f")
    assert_right(page)
    assert drawn(page) != plain
    point(page, 0.35, 0.5)
    page.mouse.down()
    page.mouse.up()
    assert_right(page)
    click(page, "Why this class")
    click(page, "Test this map")
    assert_right(page)


def test_one_class_rather_than_another(revisit):
    page = revisit("?example=cat-and-goldfish&view=class")
    page.get_by_label("Rather than which class").click()
    page.locator(".found:visible").get_by_text("tabby cat").click()
    expect(page.locator(".explore .caption")).to_contain_text("“goldfish” rather than “tabby cat”")
    assert_right(page)
    page.locator(".class.against").click()
    expect(page.locator(".explore .caption")).to_contain_text("“tabby cat” rather than “goldfish”")
    page.get_by_label("Stop comparing with another class").click()
    expect(page).not_to_have_url(re.compile("against"))


def test_one_switch_shows_the_bare_weights(revisit):
    page = revisit(PAIR_AT_32)
    note, switch = page.locator("[data-part=sizeNote]"), page.locator(".explore").get_by_label("Bare weights")
    expect(note).to_contain_text("adapter")
    open_more_options(page)
    switch.check()
    expect(note).to_contain_text("expect worse answers")
    assert_right(page)
    click(page, "16")
    settled(page)
    expect(switch).to_be_hidden()
