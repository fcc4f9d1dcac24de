"""A talk: made in the page, saved, opened again, played with no waiting, and exported."""

import io
import json
import random
import re
import shutil
from base64 import b64decode, b64encode
from urllib.parse import parse_qs

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import vitdemo
from benchmarks import other_browsers
from benchmarks.harness import API, APP, ROOT, drop_files, open_tab, server, settled
from benchmarks.screen import SETTLED, scene_of
from tests.helpers import DOG
from tests.helpers.hosts import LOGIN, MODELS, mounted
from tests.helpers.pages import log_in, point, upload
from tests.helpers.scenes import GO_TO, SHAPES, photo, random_scene
from vitdemo import InputError
from vitdemo.app import limits
from vitdemo.app.services.storage.talk_files import TOUR, read_talk, read_talk_file
from vitdemo.pictures import open_picture

FIXTURE = ROOT / "tests/fixtures/talk-format-1.talk"
WITH_EXACT_PHOTOS = ROOT / "tests/fixtures/talk-format-1-exact-photos.talk"
TITLE = "My </script> <b>dog</b>"
SCENE_TITLE, TALK_MENU, STATUS = "[data-part=sceneTitle]", "[data-part=talkTitle]", "[data-part=talkStatus]"


def add_scene(page, count):
    page.keyboard.press("t")
    expect(page.locator(TALK_MENU)).to_have_text(f"Talk ({count})")


def saved(page, button, path):
    with page.expect_download() as download:
        page.get_by_role("button", name=button, exact=True).click()
    download.value.save_as(path)
    return path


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


# One answer: the page, the talk that was saved from it, and the talk's HTML.

# The talk's bar takes room, so the pictures get a fixed size. Times are measured anew, and are left out.
SAME_SIZES = ".canvas-box { flex: none !important; width: 64px !important; height: 48px !important; }"
READ_ANSWER = """() => {
  const tab = document.querySelector("[role=tabpanel]:not([hidden])");
  const shown = (selector) => [...tab.querySelectorAll(selector)].filter((node) => node.getClientRects().length);
  const words = ".class, .caption, .scene, .arithmetic, .layer, .facts div:not(:last-child), .test p, .key, h3, "
    + ".formula, .sentences, pre, figcaption, td, [role=status], .runs, .moment, .counts";
  const pixels = (canvas) => [...canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data];
  return {
    words: shown(words).map((node) => node.textContent),
    canvases: shown(".canvas-box canvas").map((canvas) => btoa(String.fromCharCode(...pixels(canvas)))),
  };
}"""
NUMBER = re.compile(r"([−-]?\d+\.\d+)")


def wait_for_paint(page):
    page.wait_for_function(SETTLED)
    page.evaluate("new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)))")


def read_answer(page):
    wait_for_paint(page)
    return page.evaluate(READ_ANSWER)


def read_answers(page):
    """Returns what the scene shows with the pointer on its picture, if it has one, and then without it."""
    answers, tab = [], page.locator("[role=tabpanel]:visible")
    if tab.get_attribute("aria-label") in ("Explore", "Compare") and not tab.locator("dialog[open]").count():
        wait_for_paint(page)
        point(page, 0.313, 0.617, "[role=tabpanel]:visible .stage canvas")  # on no line of a grid
        answers.append(read_answer(page))
        page.mouse.move(1, 1)
    answers.append(read_answer(page))
    expect(page.locator(".notice.error")).to_have_count(0)
    return answers


def assert_same_answer(got, expected, query):
    """A pass on another number of threads can round the last digit of a number, or the last level of a map."""
    first, second = (NUMBER.split("|".join(each["words"])) for each in (got, expected))
    assert first[::2] == second[::2], query
    for pair in zip(first[1::2], second[1::2], strict=True):
        one, other = (int(each.replace("−", "-").replace(".", "")) for each in pair)
        assert abs(one - other) <= 1, query
    for pair in zip(got["canvases"], expected["canvases"], strict=True):
        one, other = (np.frombuffer(b64decode(each), np.uint8).astype(int) for each in pair)
        assert one.shape == other.shape and np.abs(one - other).mean() < 0.1, query


def random_query(seed, picture):
    """Successive seeds go through the tabs, and add the keys of Inside and the panels to the random scenes'."""
    scene, rng = random_scene(seed), random.Random(seed)
    tab = ("explore", "compare", "inside", "explore")[seed % 4]
    step = rng.randrange(12)
    query = f"{scene.query(picture, tab)}&step={step}&step-layer={rng.randint(1, 12)}&step-head={rng.randint(1, 3)}"
    query += f"&step-patch={rng.randrange(12)}&seed={rng.randrange(9)}"
    if step not in (0, 1, 3, 11) and rng.random() < 0.5:  # the others have no aside
        query += "&aside=on"
    can_be_tested = scene.view.kind != "features" and scene.model != "dinov2-s"
    panels = {"explore": ["what-if", *["test"] * can_be_tested], "compare": ["what-if"], "inside": ["code"]}[tab]
    return query + (f"&panel={rng.choice(panels)}" if rng.random() < 0.5 else "")


def own_photos(page):
    """Chooses a photo of each shape. Returns the names that scenes have for them."""
    names = []
    for shape in SHAPES:
        upload(page, photo(shape))
        page.wait_for_function("names => !names.some((name) => history.state.vitdemo.query.includes(name))", arg=names)
        settled(page)
        names.append(scene_of(page)["example"][4:])
    return [f"own:{name}" for name in names]


def assert_one_answer(visit, page, queries, folder):
    """Adds each scene to a talk after pointing at it. Returns the talk, and the page of its HTML."""
    page.add_style_tag(content=SAME_SIZES)
    expected = []
    for count, query in enumerate(queries, 1):
        page.evaluate(GO_TO, f"{query}&present=on")
        expected.append(read_answers(page))
        add_scene(page, count)
    page.get_by_role("button", name="Leave").click()
    page.click(TALK_MENU)
    talk = saved(page, "Save", folder / "my.talk")

    # Another profile has only the file. It shares the visitor's secret, since a talk does not carry runs.
    opened = visit("?model=vit-ti16&patch=56")
    if any("run-" in query for query in queries):
        opened.evaluate(
            "secret => { localStorage.vitdemoVisitor = secret }", page.evaluate("localStorage.vitdemoVisitor")
        )
        opened.reload()
        open_tab(opened, "Train")

    def assert_plays_the_same(player):
        player.add_style_tag(content=SAME_SIZES)
        for number, (query, answers) in enumerate(zip(queries, expected, strict=True), 1):
            expect(player.locator("[data-part=sceneNumber]")).to_have_text(f"{number} / {len(queries)}", timeout=60_000)
            for got, answer in zip(read_answers(player), answers, strict=True):
                assert_same_answer(got, answer, query)
            player.keyboard.press("PageDown")

    drop_files(opened, talk)
    assert_plays_the_same(opened)
    opened.get_by_role("button", name="Leave").click()
    opened.click(TALK_MENU)
    exported = visit(url=saved(opened, "Export HTML", folder / "my.html").as_uri())
    assert_plays_the_same(exported)
    return read_talk_file(talk), exported


@pytest.mark.slow
def test_the_page_a_saved_talk_and_its_html_show_one_answer(visit, tmp_path):
    page = visit("?model=vit-ti16&patch=56")
    pictures = own_photos(page)
    queries = [f"example={pictures[1]}&model=dinov2-s&patch=28&view=features&layer=5&keep=9&second={pictures[2]}"]
    queries += [random_query(seed, picture) for seed, picture in enumerate(pictures)]
    neuron = "step=7&substep=5&step-layer=9&step-neuron=12&neurons-off=9.12"
    queries += [f"example={pictures[0]}&model=vit-ti16&patch=56&tab=inside&{neuron}"]
    talk, exported = assert_one_answer(visit, page, queries, tmp_path)

    kept = {Image.open(io.BytesIO(b64decode(png))).tobytes() for png in talk.exact_photos.values()}
    assert kept == {open_picture(photo(shape)).tobytes() for shape in SHAPES}
    for _ in queries:
        exported.keyboard.press("PageUp")
    assert_every_layer_can_be_pointed_at(exported)


def assert_every_layer_can_be_pointed_at(page):
    wait_for_paint(page)
    point(page, 0.7, 0.3)
    for _ in range(12):
        page.keyboard.press("l")
        expect(page.locator(".explore .caption")).to_contain_text("outlined")
        assert not page.locator(".waiting, .notice").count()


@pytest.mark.slow
def test_they_show_one_answer_for_every_key(visit, tmp_path):
    page = visit("?model=vit-ti16&patch=56")
    pictures = own_photos(page)
    open_tab(page, "Train")
    zipped, runs = shutil.make_archive(tmp_path / "run", "zip", ROOT / "tests/fixtures/run-format-2"), []
    for count in (1, 2, 3):
        page.set_input_files(".train [data-part=file]", zipped)
        expect(page.locator(".runs [aria-pressed=true]")).to_contain_text(f"{count}. ", timeout=60_000)
        runs.append(scene_of(page)["run"])
    queries = [
        f"example={pictures[0]}&model=vit-ti16&patch=8&layer=3&keep=400",  # too many patch maps for one reply
        "example=spaniels&model=dinov2-s&patch=28&beside=vit-ti16*8&depth=0.5&spot=0.5,0.5&tab=compare",
        "example=dog&model=vit-ti16&patch=56&beside=dinov2-s*28&compare=class&depth=0.5&spot=0.5,0.5&tab=compare",
        f"example={pictures[1]}&model=siglip-b16&patch=32&classes=a car,a road&view=class&class=1",
        f"example={pictures[2]}&model=hybrid-ti&tab=compare&beside=resnet50*32&panel=sweep",
        f"example={pictures[2]}&model=vit-ti16&patch=56&step=6&substep=3&tab=inside",
        f"example={pictures[2]}&model=vit-ti16&patch=56&step=7&substep=5&step-neuron=12&tab=inside",
        f"model={runs[0]}&run={runs[0]}&save=1&hide={runs[1]}&tab=train",
        *(random_query(seed, pictures[seed % 3]) for seed in range(3, 19)),
    ]
    talk, exported = assert_one_answer(visit, page, queries, tmp_path)

    address, edits = ((ROOT / "vitdemo/web/scene" / name).read_text("utf-8") for name in ("address.js", "edits.js"))
    every_key = {*re.findall(r'^  \["([\w-]+)", ', address, re.M), *re.findall(r"^  (\w+): \{", edits, re.M)}
    every_key |= {*re.findall(r'switchRule\("\w+", "([\w-]+)"', edits)}
    assert {key for scene in talk.scenes for key in parse_qs(scene.query)} == every_key - {"present"}
    for _ in queries:
        exported.keyboard.press("PageUp")
    assert_every_layer_can_be_pointed_at(exported)
    exported.keyboard.press("PageDown")
    expect(exported.get_by_role("link", name="Aitzol Berasategi")).to_be_visible()
