"""A talk: made in the page, saved, opened again, played with no waiting, and exported."""

import json
from base64 import b64encode
from urllib.parse import parse_qs

import pytest
from playwright.sync_api import expect

import vitdemo
from benchmarks import other_browsers
from benchmarks.harness import API, APP, ROOT, drop_files, open_tab, server, settled
from benchmarks.screen import scene_of
from tests.helpers import DOG
from tests.helpers.hosts import LOGIN, MODELS, mounted
from tests.helpers.pages import log_in
from tests.helpers.talks import SCENE_TITLE, STATUS, TALK_MENU, add_scene, saved
from vitdemo import InputError
from vitdemo.app import limits
from vitdemo.app.services.storage.talk_files import TOUR, read_talk, read_talk_file

FIXTURE = ROOT / "tests/fixtures/talk-format-1.talk"
WITH_EXACT_PHOTOS = ROOT / "tests/fixtures/talk-format-1-exact-photos.talk"
TITLE = "My </script> <b>dog</b>"


def assert_plays(page):
    """The talk of the fixture, which is the one that the first test makes."""
    expect(page.locator(SCENE_TITLE)).to_have_text(TITLE)
    expect(page.locator(".explore .class").first).to_contain_text("golden retriever")
    page.keyboard.press("PageDown")
    expect(page.locator(".inside h3")).to_have_text("6. Attention")
    page.locator(".inside [data-part=layer]").focus()  # the clicker is not for the slider
    page.keyboard.press("PageDown")
    settled(page, "compare")
    expect(page.locator(".columns .class:first-child").first).to_contain_text("golden retriever")
    expect(page.locator(".notices")).to_be_empty()


def test_make_reorder_save_open_and_export(visit, tmp_path):
    page = visit("?model=vit-ti16&tab=inside&step=6&beside=vit-ti16*32", metered=True)
    second_tab = page.context.new_page()
    second_tab.goto(page.url)
    settled(second_tab, "inside")
    add_scene(page, 1)
    open_tab(page, "Explore")
    page.set_input_files(".picture-file", DOG)
    expect(page.locator(".explore .class").first).to_contain_text("golden retriever")
    add_scene(page, 2)
    open_tab(page, "Compare")
    add_scene(page, 3)
    add_scene(page, 4)
    page.click(TALK_MENU)
    page.get_by_label("Remove scene 4").press("Enter")
    expect(page.get_by_label("Remove scene 3")).to_be_focused()
    page.get_by_label("Title of scene 2").fill(TITLE)
    page.get_by_label("Move scene 2 down").press("Enter")
    for place in (3, 2):  # the last scene can go no further down, so its other arrow has the focus
        expect(page.get_by_label(f"Move scene {place} up")).to_be_focused()
        page.keyboard.press("Enter")
    talk, html = saved(page, "Save", tmp_path / "my.talk"), saved(page, "Export HTML", tmp_path / "my.html")
    assert len(read_talk_file(talk).photos) == 1
    expect(second_tab.locator(TALK_MENU)).to_have_text("Talk (3)")  # so it cannot overwrite them
    page.reload()
    expect(page.locator(TALK_MENU)).to_have_text("Talk (3)")

    drop_files(page, talk)
    assert_plays(page)
    exported = visit(url=html.as_uri())
    exported.keyboard.press("s")  # another patch size, for which the file has no answer
    expect(exported.locator(".notices")).to_contain_text("only the talk’s own scenes")
    expect(exported.locator(".explore [data-part=scene]")).to_contain_text("patch size 16")
    assert_plays(exported)


@pytest.mark.slow
def test_format_1_opens_from_the_command_line_and_then_needs_no_server(visit):
    with server(*APP, "--model", "vit-ti16", "--talk", FIXTURE) as running:
        page = visit(url=running.url)
        page.reload()
        expect(page.locator(STATUS)).to_contain_text("3 of 3", timeout=60_000)
    assert_plays(page)


def test_talks_of_earlier_releases_open_whole_and_play_with_no_request(visit, tmp_path):
    page = visit("?model=vit-ti16&patch=56", metered=True)
    page.on("dialog", lambda dialog: dialog.accept())
    (as_utf_16 := tmp_path / "edited.talk").write_text(FIXTURE.read_text("utf-8"), "utf-16")
    drop_files(page, as_utf_16)
    expect(page.locator(STATUS)).to_contain_text("3 of 3", timeout=60_000)
    page.context.set_offline(True)
    assert_plays(page)
    page.context.set_offline(False)

    # A talk that was written by hand may use the same name for another photo.
    [taken], [name] = read_talk_file(FIXTURE).photos, read_talk_file(WITH_EXACT_PHOTOS).photos
    (other := tmp_path / "other.talk").write_text(WITH_EXACT_PHOTOS.read_text("utf-8").replace(name[4:], taken[4:]))
    drop_files(page, other)
    expect(page.locator(".explore .class").first).to_contain_text("lorikeet", timeout=60_000)

    # Changes to a host's talk are stored under its digest.
    assert read_talk_file(FIXTURE).digest == "3663799ba47beef6"


@pytest.mark.slow
def test_the_tour_follows_back_and_forward_and_a_reload(visit):
    page, scenes = visit(metered=True), read_talk_file(TOUR).scenes
    page.get_by_role("button", name="Take the tour").click()

    def assert_shows(place):
        expect(page.locator(SCENE_TITLE)).to_have_text(scenes[place].title)
        settled(page, *scenes[place].values("tab"))
        expected = {key: value for key, [value] in parse_qs(scenes[place].query).items()}
        assert scene_of(page) == expected | {"present": "on"}
        expect(page.locator(".notices")).to_be_empty()

    for place in range(len(scenes)):
        assert_shows(place)
        page.keyboard.press("ArrowRight")
    page.get_by_role("button", name="Leave").click()
    expect(page.get_by_role("tab", name="Explore")).to_be_visible()
    for place in range(11, 5, -1):  # scenes 6 and 7 differ only in the layer, which is otherwise no step for Back
        page.go_back()
        assert_shows(place)
    page.reload()
    assert_shows(6)
    page.go_forward()
    assert_shows(7)


def test_a_browser_that_refuses_the_talk_says_so_and_a_title_keeps_its_direction(visit, tmp_path):
    page = visit("?model=vit-ti16&patch=56", metered=True)
    page.evaluate("""() => {
      const { put } = IDBObjectStore.prototype;
      IDBObjectStore.prototype.put = function (value) {  // as on a full disk, only the commit fails
        const request = put.call(this, value);
        request.addEventListener("success", () => this.transaction.abort());
        return request;
      };
    }""")
    would_ask_before_leaving = "!dispatchEvent(new Event('beforeunload', { cancelable: true }))"
    add_scene(page, 1)
    expect(page.locator(".notices")).to_contain_text("refuses to store the talk")
    expect(page.locator(STATUS)).to_contain_text("Save it as a file")
    assert page.evaluate(would_ask_before_leaving)
    page.click(TALK_MENU)
    saved(page, "Save", tmp_path / "my.talk")
    assert not page.evaluate(would_ask_before_leaving)

    for title, direction in (("This is گربه in Persian", "ltr"), ("ViT چگونه کار می‌کند؟", "rtl")):
        page.get_by_label("Title of scene 1").fill(title)
        expect(page.get_by_label("Title of scene 1")).to_have_css("direction", direction)
    page.get_by_label("Play from scene 1").click()
    expect(page.locator(SCENE_TITLE)).to_have_css("direction", "rtl")


@pytest.mark.slow
def test_a_lost_login_is_named_and_the_talk_goes_on_after_the_next(visit, tmp_path, monkeypatch):
    monkeypatch.setenv("VITDEMO_RUNS", str(tmp_path / "runs"))
    with mounted(vitdemo.create_app(MODELS), "/vit", auth=LOGIN) as url:
        page = visit(url=f"{url}/", before=lambda page: log_in(page, *LOGIN))
        drop_files(page, FIXTURE)
        expect(page.locator(STATUS)).to_contain_text("3 of 3", timeout=60_000)
        page.context.clear_cookies()
        page.keyboard.press("s")
        expect(page.locator(".notices")).to_have_text("You are logged out. Reload the page to log in.✕")
        page.route(f"**{API}/**", lambda route: route.fulfill(status=404))  # a mounted app, after a restart
        page.get_by_label("Close this message").click()
        page.keyboard.press("s")
        expect(page.locator(".notices")).to_have_text("You are logged out. Reload the page to log in.✕")
        page.unroute_all()
        page.reload()
        log_in(page, *LOGIN)
        expect(page.locator(SCENE_TITLE)).to_have_text(TITLE, timeout=60_000)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["firefox", "webkit"])
def test_other_browsers_rehearse_and_export_a_talk(name, app, tmp_path):
    if not getattr(other_browsers, name.upper()):
        pytest.skip(f"{name} is not installed.")
    with getattr(other_browsers, name)() as browser:
        browser.send("Navigate", url=f"{app.url}/?example=dog&model=vit-ti16&patch=32&keep=24&panel=test")
        browser.wait_for(".explore .class", "retriever")
        browser.run("""
          HTMLAnchorElement.prototype.click = async function () {  // the download goes into the page instead
            const file = Object.assign(document.createElement("output"), { id: "file", hidden: true });
            file.textContent = await (await fetch(this.href)).text();
            document.body.append(file);
          };""")
        browser.click(TALK_MENU)
        browser.click("[data-part=addScene]")
        browser.wait_for(STATUS, "1 of 1")
        browser.click("[data-part=exportTalk]")
        browser.wait_for("#file", "</html>")
        html = tmp_path / "talk.html"
        html.write_text(browser.run("return document.getElementById('file').textContent"), "utf-8")
        browser.send("Navigate", url=html.as_uri())
        browser.wait_for(".explore .caption", "outlined patch")
        browser.wait_for(".explore .test", "The gap between")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"vitdemo_talk": 4}, "newer vitdemo"),
        ({"scenes": [{"title": "", "query": "", "question": "?" * 1001}]}, "question of scene 1 .* at most 1000"),
        ({"scenes": [{"title": "", "query": "", "answer": "!" * 1001}]}, "answer of scene 1 .* at most 1000"),
        ({"photos": {}}, "photo of scene 1 is not in"),
        ({"scenes": [{"title": "", "query": ""}] * (limits.TALK_SCENES + 1)}, "at most 100"),
        ({"scenes": [{"title": "", "query": ""}], "photos": {"own:1": "AAAA"}}, "Photo 1 of the talk is damaged"),
        ({"exact_photos": {"own:1": b64encode(DOG.read_bytes()).decode()}}, "must be a PNG"),
        ({"photos": {f"own:{number}": "" for number in range(limits.TALK_PHOTOS + 1)}}, "at most 50"),
        ({"photos": dict.fromkeys(range(20_000), 0)}, "may hold at most 10,000 values"),
        ({"photos": {"own:" + "a" * 2000: ""}}, "keys of up to 1,000 bytes"),
        ({"notes": [[]] * 20_000}, "may hold at most 10,000 values"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(InputError, match=message):
        read_talk(json.dumps(json.loads(FIXTURE.read_bytes()) | changes).encode())


def test_a_talk_that_an_editor_saved_again_opens_and_one_cut_short_does_not():
    content = FIXTURE.read_text("utf-8")
    for encoding in ("utf-8-sig", "utf-16"):
        assert read_talk(content.encode(encoding)) == read_talk_file(FIXTURE)
    for broken in (content[:500], "[" * 5000, "[]", ""):
        with pytest.raises(InputError, match="not a talk"):
            read_talk(broken.encode())
