"""A talk's scene that asks a question: written in the menu, saved in format 2, played and exported."""

import json

import pytest
from playwright.sync_api import expect

from benchmarks.harness import APP, ROOT, drop_files, server, settled
from benchmarks.screen import scene_of
from tests.helpers.talks import SCENE_TITLE, TALK_MENU, add_scene, saved
from vitdemo import InputError
from vitdemo.app.services.storage.talk_files import read_talk, read_talk_file

FIXTURE = ROOT / "tests/fixtures/talk-format-2.talk"
QUESTION, ANSWER = ".exercise-question p", ".exercise-answer p"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def assert_plays(page):
    """Plays the fixture: an exercise in three languages, a plain scene, and a question with no answer."""
    first = read_talk_file(FIXTURE).scenes[0]
    expect(page.locator(QUESTION)).to_have_text(first.question.splitlines(), timeout=60_000)
    expect(page.locator(ANSWER)).to_have_count(0)
    press(page, "Show the answer")
    expect(page.locator(ANSWER)).to_have_text(first.answer.splitlines())
    directions = page.locator(".exercise-panel p").evaluate_all("all => all.map((p) => getComputedStyle(p).direction)")
    assert directions == ["rtl", "rtl", "ltr", "ltr"]
    press(page, "Next scene")
    expect(page.locator(SCENE_TITLE)).to_have_text("A scene without a question")
    expect(page.get_by_role("tab", name="Explore")).to_be_hidden()
    expect(page.locator(QUESTION)).to_have_count(0)
    page.keyboard.press("PageDown")
    settled(page, "inside")
    expect(page.locator(QUESTION)).to_have_text(["How long is a token?"])
    expect(page.get_by_role("tab", name="Explore")).to_be_visible()
    expect(page.get_by_role("button", name="Show the answer")).to_be_hidden()
    expect(page.locator(".notice.error")).to_have_count(0)


def test_format_2_is_read_as_an_editor_may_save_it():
    talk, content = read_talk_file(FIXTURE), FIXTURE.read_text("utf-8")
    assert talk.scenes[0].answer.startswith("图像被切成 16 个小块")
    assert talk.digest == "7ce68f410d30f384"  # Changes to a host's talk are stored under its digest.
    assert read_talk(content.replace("long", "short").encode()).digest != talk.digest
    for encoding in ("utf-8-sig", "utf-16"):
        assert read_talk(content.replace("\n", "\r\n").encode(encoding)) == talk
    with pytest.raises(InputError, match="line 8"):
        read_talk(content.replace("\\n", "\n").encode())


def test_an_exercise_is_written_tried_and_found_again_in_the_history(visit, tmp_path):
    page = visit("?model=vit-ti16&patch=56", metered=True)
    add_scene(page, 1)
    page.click(TALK_MENU)
    assert read_talk_file(saved(page, "Save", tmp_path / "plain.talk")).vitdemo_talk == 1
    page.get_by_text("Add a question").click()
    page.get_by_label("Question of scene 1").fill("What does a shuffle do?")
    page.evaluate("() => { new BroadcastChannel('talk').onmessage = ({ data }) => (window.kept = data.scenes[0]); }")
    page.get_by_label("Answer of scene 1").fill("It moves the patches.")
    page.wait_for_function("window.kept?.answer === 'It moves the patches.'")  # The field still has the focus.
    talk = json.loads(saved(page, "Save", tmp_path / "my.talk").read_bytes())
    assert (talk["vitdemo_talk"], talk["scenes"][0]["answer"]) == (2, "It moves the patches.")

    press(page, "Play")
    start = scene_of(page)
    press(page, "What if…")
    press(page, "Shuffle patches")
    press(page, "Show the answer")
    page.wait_for_function("history.state.vitdemo.slide.answer === 'shown'")
    page.reload()
    expect(page.locator(ANSWER)).to_have_text(["It moves the patches."])
    assert "shuffle" in scene_of(page)
    press(page, "Start again")
    assert scene_of(page) == start
    press(page, "Leave")
    expect(page.locator(QUESTION)).to_have_count(0)
    for _ in range(3):
        page.go_back()
        expect(page.locator(QUESTION)).to_have_text(["What does a shuffle do?"])
    expect(page.locator(ANSWER)).to_have_count(0)
    page.go_forward()
    expect(page.locator(ANSWER)).to_have_count(1)


@pytest.mark.slow
def test_exercises_play_from_a_file_from_the_command_line_and_in_the_export(visit, tmp_path):
    page = visit("?model=vit-ti16&patch=56", metered=True)
    drop_files(page, FIXTURE)
    assert_plays(page)
    page.click(TALK_MENU)
    assert read_talk_file(saved(page, "Save", tmp_path / "my.talk")) == read_talk_file(FIXTURE)

    exported = visit(url=saved(page, "Export HTML", tmp_path / "my.html").as_uri())
    press(exported, "What if…")
    press(exported, "Shuffle patches")  # The file has this scene, because it is the talk's second.
    settled(exported)
    expect(exported.locator(".explore .class .change").first).to_be_visible()
    expect(exported.locator(".notice.error")).to_have_count(0)
    assert_plays(exported)

    with server(*APP, "--model", "vit-ti16", "--talk", FIXTURE) as running:
        hosted = visit(url=running.url, ready=QUESTION)
        hosted.reload()
        assert_plays(hosted)
