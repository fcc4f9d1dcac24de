"""Chromium on Compare and Train."""

import re

import pytest
from playwright.sync_api import expect

from benchmarks.harness import open_tab, settled
from tests.helpers import write_classes
from tests.helpers.pages import UNLABELLED, drawn, fits, point


def test_compare(visit):
    page = visit("?model=vit-ti16")
    open_tab(page, "Compare")
    page.get_by_role("button", name="Add a model").click()
    settled(page, "compare")
    expect(page.locator(".columns .column .facts div:first-child dd")).to_have_text(["197", "50", "–", "197"])
    expect(page.locator(".columns .column .layer").nth(2)).to_contain_text("Evidence for")
    assert fits(page)
    second = ".columns .column:nth-child(2) canvas"
    before = drawn(page, second)
    point(page, 0.5, 0.5, ".columns canvas")
    assert drawn(page, second) != before
    page.locator(".compare").get_by_label("Layer", exact=True).fill("3")
    expect(page.locator(".columns .column .layer").nth(1)).to_contain_text("layer 3 of 12")
    page.locator(".compare").get_by_role("button", name="Shuffle patches").click()
    expect(page.locator(".columns .column .class:first-child .bar b:visible")).to_have_count(4)
    page.get_by_role("button", name="Sweep all patch sizes").click()
    expect(page.locator(".sweep circle")).to_have_count(18 + 6 + 3, timeout=60_000)  # this picture, measured, published


def test_train_stop_reload_download_and_explore(visit, tmp_path):
    page = visit()
    open_tab(page, "Train")
    page.get_by_label("Attention heads", exact=True).last.fill("5")
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.locator(".notices")).to_contain_text("choose from 1, 2, 3, 4")
    page.get_by_label("Attention heads", exact=True).last.fill("4")
    page.get_by_label("Train for").select_option("1 min")
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.locator(".counts li").first).to_have_text("disc above: 1500 for training, 100 held out", timeout=60_000)
    page.wait_for_function("document.querySelector('[data-part=moment]').max >= 1")
    page.reload()
    page.get_by_role("button", name="Stop and save").click()
    expect(page.locator(".train [role=status]")).to_have_text("Stopping, and saving…")
    expect(page.locator(".train [role=status]")).to_contain_text("Stopped", timeout=60_000)
    expect(page.locator(".confusion tr")).to_have_count(5)
    at_the_end = page.inner_text(".confusion")
    page.get_by_label("Training time").fill("0")
    assert page.inner_text(".confusion") != at_the_end and page.locator(".mistakes figure").count() == 8
    expect(page.locator("[data-part=when]")).to_contain_text("0 s, epoch 0.0")
    assert " of 100 right" not in page.inner_text(".counts")  # those scores are the last save's
    assert fits(page) and not page.evaluate(UNLABELLED)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    page.get_by_role("button", name="Explore it").click()
    expect(page.locator(".explore .class").first).to_contain_text("disc")
    expect(page).to_have_url(re.compile("model=run-"))
    page.reload()
    expect(page.locator(".explore .arithmetic")).to_contain_text("8 × 8")
    open_tab(page, "Inside")
    page.get_by_role("button", name="1 Patches").click()
    expect(page.locator(".shapes")).to_contain_text("[32, 32, 3]")

    other = visit()
    open_tab(other, "Train")
    expect(other.locator(".train .empty")).to_be_visible()
    other.set_input_files(".train [data-part=file]", download.value.path())
    expect(other.locator(".runs button")).to_have_text("1. vit on shapes, attention heads 4, 1 min")


@pytest.mark.slow  # it starts a second training process
def test_own_classes_from_files_and_the_camera(visit, tmp_path):
    page = visit()
    open_tab(page, "Train")
    page.get_by_label("Layers", exact=True).last.fill("99")  # wrong, but no part of this job
    page.get_by_role("button", name="Your own classes").click()
    page.get_by_label("Start from").select_option("vit-ti16")
    page.get_by_label("Name of class 1").fill("../<b>red</b>")
    page.get_by_label("Pictures of class 1").set_input_files(files := sorted(write_classes(tmp_path).glob("red/*")))
    page.get_by_role("button", name="Use the camera").click()
    for _ in range(4):
        page.get_by_role("button", name="Snap").last.click()
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.locator("[data-part=cautions]")).to_contain_text("too few pictures", timeout=60_000)
    page.get_by_role("button", name="Explore it").click()
    page.set_input_files(".explore [type=file]", files[0])
    expect(page.locator(".explore .class .name")).to_have_text(["../<b>red</b>", "Class 2"])
