"""The page, the talk that was saved from it, and the talk's HTML all show one answer."""

import io
import random
import re
import shutil
from base64 import b64decode
from urllib.parse import parse_qs

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from benchmarks.harness import ROOT, drop_files, open_tab, settled
from benchmarks.screen import SETTLED, scene_of
from tests.helpers.pages import point, upload
from tests.helpers.scenes import GO_TO, SHAPES, photo, random_scene
from tests.helpers.talks import TALK_MENU, add_scene, saved
from vitdemo.app.services.storage.talk_files import read_talk_file
from vitdemo.pictures import open_picture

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
    expect(page.locator(".notice.error")).to_have_text([])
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
