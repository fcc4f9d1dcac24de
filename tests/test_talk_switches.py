"""A talk whose scenes switch parts of the model off: saved in format 3, played and exported."""

import pytest
from playwright.sync_api import expect

from benchmarks.harness import ROOT, drop_files, settled
from tests.helpers.talks import STATUS, TALK_MENU, add_scene, saved
from vitdemo.app.services.storage.talk_files import read_talk_file

FIXTURE = ROOT / "tests/fixtures/talk-format-3.talk"


def assert_plays(page):
    """Plays the fixture: the grid with a head off and a layer skipped, and then Compare with a neuron off."""
    expect(page.locator(".explore .scene.note")).to_contain_text("Head 3 of layer 11 and layer 4 are switched off")
    expect(page.locator(".head-progress")).to_have_text("All colours are exact values.")
    page.get_by_role("button", name="Layer 7, head 2", exact=True).hover()
    expect(page.locator(".explore .caption")).to_contain_text("attention head 2")
    page.locator(".explore .stage canvas").click()  # Keeping a patch must not ask for anything that the talk lacks.
    page.keyboard.press("PageDown")
    settled(page, "compare")
    expect(page.locator(".compare .switched-off")).to_contain_text("neuron 20 of layer 7")
    expect(page.locator(".notice.error")).to_have_count(0)


def test_format_3_is_read():
    talk = read_talk_file(FIXTURE)
    assert [scene.values("heads-off", "layers-off", "neurons-off") for scene in talk.scenes] == [
        ["11.3", "4"],
        ["7.20"],
    ]


@pytest.mark.slow
def test_switches_are_saved_in_format_3_and_play_with_no_server(visit, tmp_path):
    page = visit("?model=vit-ti16&patch=56&layers-off=2", metered=True)
    page.on("dialog", lambda dialog: dialog.accept())
    add_scene(page, 1)
    page.click(TALK_MENU)
    assert read_talk_file(saved(page, "Save", tmp_path / "my.talk")).vitdemo_talk == 3

    drop_files(page, FIXTURE)
    expect(page.locator(STATUS)).to_contain_text("2 of 2", timeout=60_000)
    page.context.set_offline(True)
    assert_plays(page)
    page.context.set_offline(False)
    page.get_by_role("button", name="Leave").click()
    page.click(TALK_MENU)
    assert_plays(visit(url=saved(page, "Export HTML", tmp_path / "my.html").as_uri()))


@pytest.mark.slow
def test_an_exported_talk_shows_every_heads_map_of_the_patch_that_its_scene_keeps(visit, tmp_path):
    def caption_of_a_head(page):
        page.get_by_role("button", name="Layer 7, head 2", exact=True).hover()
        expect(page.locator(".explore .caption")).to_contain_text("attention head 2")
        return page.inner_text(".explore .caption")

    page = visit("?model=vit-ti16&patch=56&view=attention&keep=5", metered=True)
    add_scene(page, 1)
    page.click(TALK_MENU)
    exported = visit(url=saved(page, "Export HTML", tmp_path / "my.html").as_uri())
    expect(exported.locator(".head-progress")).to_have_text("All colours are exact values.")
    chosen = visit("?model=vit-ti16&patch=56&view=attention&keep=5&layer=7&head=2", metered=True)
    assert caption_of_a_head(exported) == chosen.inner_text(".explore .caption")
