"""One scene: replies and gestures belong to it, and the address, Back, Undo and the camera follow it."""

import re
from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect

from benchmarks.harness import API, explore_control, open_tab, settled
from tests.helpers import DOG, PAIR, PARROT, wait_until
from tests.helpers.pages import FILE, STAGE, click, colours, drawn, point, upload

TINY = "?model=vit-ti16"
SAVED_PHOTOS = """async () => {
  const done = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
  const database = await done(indexedDB.open("vitdemo"));
  return done(database.transaction("photos").objectStore("photos").index("time").count());
}"""


@pytest.mark.slow
def test_a_gesture_on_the_old_grid_is_dropped(visit):
    page = visit(f"{TINY}&panel=what-if", metered=True)
    page.route("**/ask/show", lambda route: route.abort())
    explore_control(page, "56").click()
    page.locator(STAGE).click()
    page.unroute("**/ask/show")
    settled(page)
    expect(page.locator(".arithmetic")).to_contain_text("4 × 4")
    assert "erased" not in page.url

    open_tab(page, "Inside")
    page.get_by_role("button", name="2 Tokens").click()
    page.locator(".inside [aria-label='Patch size']").select_option("16")
    settled(page, "inside")
    page.route("**/ask/inside", lambda route: route.abort())
    page.locator(".inside [aria-label='Patch size']").select_option("32")
    point(page, 0.95, 0.95, ".inside .canvas-box canvas")
    page.unroute("**/ask/inside")
    expect(page.locator(".inside figcaption", has_text="Patch 25").first).to_be_visible()


def test_back_forward_and_what_must_not_be_lost(visit):
    page = visit(f"{TINY}&patch=32&layer=4&panel=what-if")
    page.locator(STAGE).click()
    for same in ("32", "Example: parrot", "Why this class", "Rollout"):
        click(page, same)
    page.select_option(".explore [aria-label=Model]", "hybrid-ti")
    settled(page)
    expect(page).to_have_url(re.compile("model=hybrid-ti.*layer=4&erased=24"))
    click(page, "Undo")
    assert "erased" not in page.url
    page.go_back()
    page.go_back()
    expect(page.locator(".explore [aria-label=Model]")).to_have_value("vit-ti16")
    expect(page.locator("[data-part=hint]").first).to_contain_text("One patch is erased.")
    page.go_forward()
    expect(page.locator(".explore [aria-label=Model]")).to_have_value("hybrid-ti")


@pytest.mark.slow
def test_own_photos_survive_a_reload_and_stay_out_of_the_link_and_of_other_tabs(visit):
    page = visit(TINY)
    files = [(DOG.name, DOG.read_bytes()), (PAIR.name, PAIR.read_bytes()), ("never shown.jpg", PARROT.read_bytes())]
    page.set_input_files(FILE, [{"name": name, "mimeType": "image/jpeg", "buffer": data} for name, data in files])
    expect(page.get_by_text("does not include your picture")).to_be_visible()
    page.locator(".explore .class", has_text="golden retriever").click()
    settled(page)
    wait_until(lambda: page.evaluate(SAVED_PHOTOS) == 3)
    page.reload()
    expect(page.locator(".explore .caption")).to_contain_text("“golden retriever”", timeout=30_000)
    link, mine = page.url, page.locator(".sources .mine")
    expect(mine).to_have_count(3)
    assert [tile.get_attribute("title") for tile in mine.all()] == [name for name, _ in files]
    expect(mine.first).to_have_attribute("aria-pressed", "true")
    mine.last.click()
    expect(page.locator(".explore .caption")).to_contain_text("“lorikeet”")

    other = page.context.new_page()
    other.goto(link)
    expect(other.locator(".notices")).to_contain_text("own photo", timeout=30_000)
    expect(other.locator(".explore .caption")).to_contain_text("“lorikeet”")
    expect(other.locator(".mine")).to_have_count(0)


def test_what_a_grid_or_a_model_cannot_show_comes_back(visit):
    page = visit(f"{TINY}&patch=56&panel=what-if&view=class&class=7")
    page.locator(STAGE).click(position={"x": 5, "y": 5})
    click(page, "32")
    expect(page.locator(".notices")).to_contain_text("They return when you choose ViT-Ti/16 at patch size 56 again.")
    click(page, "56")
    expect(page).to_have_url(re.compile("erased=0&"))
    expect(page.locator(".notices")).to_be_empty()
    before = page.url
    for name in ("dinov2-s", "hybrid-ti", "vit-ti16"):
        page.select_option(".explore [aria-label=Model]", name)
        settled(page)
    expect(page).to_have_url(before)
    click(page, "Undo")
    expect(page).not_to_have_url(re.compile("erased"))


@pytest.mark.slow
def test_a_model_that_fails_is_all_that_is_taken_back(visit):
    page = visit(f"{TINY}&layer=99")
    page.select_option(".explore [aria-label=Model]", "vit-b32")
    expect(page.locator(".notices")).to_contain_text(re.compile("layer “99” is not available here.*Downloading"))
    upload(page, DOG.read_bytes())
    expect(page.locator(".explore .class").first).to_contain_text("golden retriever", timeout=20_000)
    expect(page.locator(".explore [aria-label=Model]")).to_have_value("vit-ti16")
    assert visit("?model=vit-b32").locator(".explore [aria-label=Model]").input_value() == "vit-s16"


def test_the_curves_and_the_filmstrip_follow_the_kept_patch(revisit):
    page = revisit(f"{TINY}&patch=56&panel=test")
    expect(page.locator(".test")).to_contain_text("The gap between")
    curves = page.inner_html(".test .plot")
    page.locator(STAGE).click(position={"x": 5, "y": 5})
    expect(page.locator(".test")).to_contain_text("Erasing patches")
    expect(page.locator(".test")).to_contain_text("The gap between")
    assert page.inner_html(".test .plot") != curves

    page = revisit(f"{TINY}&patch=8")
    of_the_class_token = drawn(page, ".frames canvas")
    page.keyboard.press("Shift+ArrowLeft")
    expect(page.locator(".explore .caption")).to_contain_text("outlined patch")
    assert drawn(page, ".frames canvas") != of_the_class_token and not page.locator(".waiting").count()


def test_keys_and_buttons_stay_where_they_are_expected(revisit):
    page = revisit(f"{TINY}&patch=56&keep=0&opacity=1")
    click(page, "What if…")
    shift = page.get_by_role("button", name="Shift left")
    place = shift.bounding_box()
    point(page, 0.9, 0.9)
    page.keyboard.press("x")
    assert colours(page, [(0.87, 0.87)]) == [[128, 128, 128]] != colours(page, [(0.12, 0.12)])
    for name in ("Shift left", "Shift up", "Shuffle patches", "Positions off"):
        click(page, name)
        assert shift.bounding_box() == place
    page.keyboard.press("Space")
    expect(page.get_by_label("Play through the layers")).to_have_attribute("aria-pressed", "true")
    page.keyboard.press("Space")


def test_searching_for_a_class(revisit):
    page = revisit(f"{TINY}&example=dog&view=class")
    page.get_by_label("Search all classes").fill("dog")
    expect(page.locator(".found button").first).to_contain_text("golden retriever")
    page.locator(".found").get_by_role("button", name="beagle").click()
    expect(page.locator(".explore .caption")).to_contain_text("“beagle”")
    page.get_by_label("Search all classes").fill("tabby")
    page.keyboard.press("Enter")
    expect(page.locator(".explore .caption")).to_contain_text("“tabby cat”")


@pytest.mark.slow
def test_the_camera_starts_afresh_takes_clicks_and_notices_when_it_is_unplugged(visit):
    page = visit(f"{TINY}&class=5&keep=190&erased=195&shuffle=1")
    page.evaluate("""() => {
        const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
        navigator.mediaDevices.getUserMedia = async (wish) => (window.stream = await open(wish));
    }""")
    page.get_by_role("button", name="Live camera").dblclick()
    page.wait_for_function("document.querySelector('.explore').dataset.paints > 4")
    assert not re.search("class=|keep|erased|shuffle", page.evaluate("history.state.vitdemo.query"))
    page.locator(".explore .class").first.click(delay=400)
    expect(page.locator(".explore .caption")).to_contain_text("evidence for")
    page.evaluate("stream.getTracks()[0].stop()")
    expect(page.locator(".notices")).to_contain_text("unplugged")
    expect(page.get_by_role("button", name="Live camera")).to_be_visible()


def test_a_panel_of_compare_that_fails_says_so_and_holes_show_in_all(revisit):
    page = revisit(f"{TINY}&patch=56&erased=0&tab=compare&beside=resnet50*32,vit-b32*32")
    expect(page.locator(".columns .column").nth(2)).to_contain_text("No space left")
    corner = "canvas => [...canvas.getContext('2d').getImageData(9, 9, 1, 1).data]"
    assert page.eval_on_selector(".column:nth-child(2) canvas", corner) == [124, 116, 104, 255]  # the ResNet's blank


def test_a_refused_panel_offers_no_bare_weights(revisit):
    page = revisit(f"{TINY}&tab=compare&beside=vit-ti16*32")
    bare_weights = page.locator(".compare").get_by_label("Bare weights")
    expect(bare_weights).to_be_visible()
    page.locator(".columns .column").nth(1).get_by_label("Model", exact=True).select_option("vit-b32")
    expect(page.locator(".columns .column").nth(1)).to_contain_text("No space left")
    expect(bare_weights).to_be_hidden()


def test_a_photo_from_the_camera_does_not_take_its_colours_from_the_film(visit):
    page = visit(f"{TINY}&view=features")
    with page.expect_request(lambda request: request.url.endswith("/show") and "colours_before" in request.post_data):
        page.get_by_role("button", name="Live camera").click()
    with page.expect_request(
        lambda request: request.url.endswith("/show") and "colours_before" not in request.post_data
    ):
        page.get_by_role("button", name="Take this photo").click()


@pytest.mark.slow
def test_a_link_that_names_a_run_waits_until_the_runs_are_known(visit):
    page = visit(TINY)
    [model] = [
        each
        for each in page.request.get(urljoin(page.url, f"{API}/setup")).json()["models"]
        if each["name"] == "vit-ti16"
    ]
    run = model | {"name": "run-1", "title": "Mine", "history": [], "training": False, "is_saved": True}
    page.route(f"**{API}/runs", lambda route: route.fulfill(json=[run]))
    page.route(f"**{API}/runs", lambda route: route.abort(), times=2)
    page.goto(urljoin(page.url, f"{TINY}&tab=compare&beside=run-1*16"))
    expect(page.locator(".columns .column").nth(1).get_by_label("Model", exact=True)).to_have_value("run-1")


def test_an_export_is_named_after_the_scene_of_its_click(revisit):
    page = revisit(TINY)
    page.locator(".explore").get_by_text("Export").click()
    assert page.eval_on_selector_all(".menu button", "all => all.every((each) => each.scrollWidth <= each.clientWidth)")
    with page.expect_download() as download:
        page.get_by_role("button", name="PDF figure").click()
        page.get_by_role("button", name="Example: car").click()
    assert download.value.suggested_filename == "vitdemo-parrot-rollout.pdf"
