"""Helpers for the tests that make and save a talk in the page."""

from playwright.sync_api import expect

SCENE_TITLE, TALK_MENU, STATUS = "[data-part=sceneTitle]", "[data-part=talkTitle]", "[data-part=talkStatus]"


def add_scene(page, count):
    page.keyboard.press("t")
    expect(page.locator(TALK_MENU)).to_have_text(f"Talk ({count})")


def saved(page, button, path):
    with page.expect_download() as download:
        page.get_by_role("button", name=button, exact=True).click()
    download.value.save_as(path)
    return path
