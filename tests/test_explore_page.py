"""Chromium on the Explore tab."""

import re

import pytest
from PIL import Image
from playwright.sync_api import expect

import vitdemo
from benchmarks.harness import open_more_options, settled
from benchmarks.screen import scene_of
from tests.helpers import DOG, PAIR, model
from tests.helpers.pages import STAGE, click, colours, drawn, fits, open_link, place, point, upload
from tests.helpers.picture_files import saved
from vitdemo.figures.colours import palette
from vitdemo.figures.payload import view_levels
from vitdemo.model.text_tower import as_phrases


def test_upload_model_patch_size_layer_and_pointing(visit):
    page = visit(metered=True)
    expect(page.locator(".explore .class").first).to_contain_text("lorikeet")
    expect(page.locator(".arithmetic")).to_have_text("14 × 14 = 196 patches + [CLS]")
    assert fits(page)
    upload(page, PAIR.read_bytes())
    page.select_option(".explore [aria-label=Model]", "vit-ti16")
    page.evaluate("[0, 5, 1, 4].forEach(i => document.querySelectorAll('.explore .size-slider span')[i].click())")
    settled(page)
    expect(page.locator(".arithmetic")).to_have_text("5 × 10 = 50 patches + [CLS]")  # the last choice
    expect(page.locator(".explore [data-part=sizeNote]")).to_contain_text("trained at patch size 16")

    open_more_options(page)
    page.get_by_label("Opacity", exact=True).fill("1")
    page.wait_for_timeout(200)
    requests, explanation = [], vitdemo.explain(model("vit-ti16", "auto"), PAIR, 32)
    page.on("request", lambda request: requests.append(request.url))
    page.get_by_label("Layer 5", exact=True).click()
    page.keyboard.press("ArrowLeft")
    for patch in (None, 23):
        if patch:
            point(page, 0.35, 0.5)
            expect(page.locator(".explore .caption")).to_contain_text("outlined patch")
        expected = palette()[view_levels(explanation, vitdemo.View(patch=patch))[3].flatten()].astype(int)
        for inset in (0.15, 0.85):  # near opposite corners of each patch: the map is in register
            assert (
                abs(
                    colours(
                        page,
                        [((col + inset) / 10, (row + inset) / 5) for row in range(5) for col in range(10)],
                    )
                    - expected
                ).max()
                < 25
            )
    assert not requests


def test_a_fine_grid_fetches_a_layer_when_it_is_wanted(revisit):
    page = revisit("?model=vit-ti16&patch=8")
    with page.expect_request("**/ask/maps_of_layer"):
        point(page, 0.5, 0.5)
    expect(page.locator(".explore .caption")).to_contain_text("outlined patch")


def test_awkward_files_and_failures_leave_the_page_working(visit):
    page, exif = visit("?model=vit-ti16"), Image.Exif()
    exif[0x112] = 6
    upload(page, saved(Image.open(PAIR), "HEIF", exif=exif.tobytes()), "<img src=x onerror=alert(1)>.heic")
    expect(page.locator(".arithmetic")).to_contain_text("20 × 10")
    upload(page, saved(Image.new("I;16", (30, 30), 0x8080), "TIFF"))
    settled(page)
    click(page, "Photo")
    assert colours(page, [(0.53, 0.53)]) == [[128, 128, 128]]
    before = drawn(page)
    upload(page, b"%PDF-1.4")
    expect(page.locator(".notices")).to_contain_text("PDF document")
    page.select_option(".explore [aria-label=Model]", "vit-b32")
    expect(page.locator(".notices")).to_contain_text(re.compile(r"Downloading: \d+ of 350 MB"))
    expect(page.locator(".notices")).to_contain_text("No space left on device")
    expect(page.locator(".explore [aria-label=Model]")).to_have_value("vit-ti16")
    settled(page)
    assert drawn(page) == before


def test_drop_and_paste(visit):
    page = visit("?model=vit-ti16")
    for event, field, example, answer in [
        ("DragEvent('drop'", "dataTransfer", "dog", "golden retriever"),
        ("ClipboardEvent('paste'", "clipboardData", "balloon", "balloon"),
    ]:
        page.evaluate(f"""async () => {{
            const data = new DataTransfer();
            const photo = await (await fetch("/gradio_api/vitdemo/example?name={example}")).blob();
            data.items.add(new File([photo], "photo.jpg"));
            document.body.dispatchEvent(new {event}, {{ {field}: data, bubbles: true, cancelable: true }}));
        }}""")
        expect(page.locator(".explore .class").first).to_contain_text(answer)


def test_why_trust_and_what_if(visit):
    page = visit("?example=cat-and-goldfish")
    caption, first = page.locator(".explore .caption"), page.locator(".explore .class").first
    first.click()
    expect(caption).to_contain_text("evidence for “goldfish”")
    page.get_by_label("Search all classes").fill("terrier")
    expect(page.locator(".found").first).to_be_visible()
    for key in ("ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    expect(page.locator(".found button").nth(1)).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.locator(".found").first).to_be_hidden()
    page.get_by_label("Search all classes").fill("Siamese cat")
    page.keyboard.press("Enter")
    expect(caption).to_contain_text("“Siamese cat”")
    click(page, "Test this map")
    expect(page.locator(".test")).to_contain_text("The gap between", timeout=30_000)
    whole = drawn(page)
    point(page, 0.8, 0.5, ".test .plot")
    assert drawn(page) != whole and fits(page)

    click(page, "Attention")
    click(page, "Show head 3")
    open_more_options(page)
    page.get_by_label("Mark sinks").check()
    expect(caption).to_contain_text(re.compile("is attention head 3.*attention sinks"))
    click(page, "What if…")
    point(page, 0.55, 0.45)
    page.mouse.down()
    point(page, 0.87, 0.45)  # one jump, as a quick hand makes it
    page.mouse.up()
    settled(page)
    assert colours(page, [(0.67, 0.45), (0.77, 0.45)]) == [[128, 128, 128]] * 2
    expect(first.locator(".bar b")).to_be_visible()
    upload(page, b"not a picture")
    expect(page.locator(".notices")).to_contain_text("not a picture")
    click(page, "Undo")
    expect(first.locator(".bar b")).to_be_hidden()
    click(page, "Positions off")
    answer = first.locator(".name").inner_text()
    click(page, "Shuffle patches")
    expect(first.locator(".name")).to_have_text(answer)


def test_a_link_reopens_the_scene_and_a_wrong_one_says_so(visit, revisit):
    page = revisit("?example=car&model=vit-ti16&patch=28&view=classic&layer=3")
    expect(page.locator(".explore .caption")).to_contain_text(re.compile("By layer 3.*classic rollout"))
    page.keyboard.press("ArrowRight")
    expect(page).to_have_url(re.compile(r"\?example=car&model=vit-ti16&patch=28&view=classic&layer=4$"))
    page = visit("?model=<b>x</b>&layer=99")
    expect(page.locator(".notices")).to_contain_text("“<b>x</b>” is not available here")
    expect(page.locator(".explore")).to_have_attribute("data-layer", "12")


def test_presenting_by_keys_alone(revisit):
    page = revisit()
    for key in ("p", "e", "PageDown", "s", "l"):
        page.keyboard.press(key)
    expect(page.locator("[data-part=scene]")).to_have_text("ViT-S/16 · patch size 28 · layer 1 of 12")
    expect(page).to_have_url(re.compile("example=dog"))
    assert page.locator(STAGE).bounding_box()["height"] > 540
    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keyboard shortcuts")).to_be_visible()
    page.keyboard.press("Escape")


@pytest.mark.slow
def test_the_live_camera(visit):
    page = visit("?model=vit-ti16")
    page.get_by_role("button", name="Live camera").click()
    page.wait_for_function("document.querySelector('.explore').dataset.paints > 6")
    expect(page.locator(".arithmetic")).to_contain_text("12 × 16")
    click(page, "Take this photo")
    expect(page.get_by_role("button", name="Live camera")).to_be_visible()
    expect(page.locator(".sources .mine")).to_have_attribute("aria-pressed", "true")


def test_exported_html_works_with_no_server(revisit, browser, tmp_path):
    page = revisit("?layer=7")
    page.locator(".explore").get_by_text("Export").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Interactive HTML").click()
    download.value.save_as(tmp_path / "scene.html")
    hostile = vitdemo.load("vit-ti16", labels=["</script><b>bold</b>"] * 1000)
    vitdemo.explain(hostile, DOG).save(tmp_path / "names.html")

    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto((tmp_path / "scene.html").as_uri())
        expect(page.locator(".caption")).to_contain_text("By layer 7")
        before = drawn(page, ".stage canvas")
        point(page, 0.3, 0.3, ".stage canvas")
        page.keyboard.press("ArrowRight")
        expect(page.locator(".caption")).to_contain_text(re.compile("By layer 8.*outlined patch"))
        assert drawn(page, ".stage canvas") != before
        page.goto((tmp_path / "names.html").as_uri())
        expect(page.locator(".class .name").first).to_have_text("</script><b>bold</b>")


def test_a_photo_that_requires_a_credit_has_one_wherever_it_is_shown(revisit):
    page = revisit("?model=vit-ti16&patch=56&example=dog&second=spaniels")
    credit = page.get_by_role("link", name=re.compile("Aitzol Berasategi, CC BY 4.0"))
    expect(credit).to_be_hidden()
    for query in ("", "&tab=inside", "&tab=compare&beside=vit-ti16*32", "&present=on"):
        open_link(page, f"?model=vit-ti16&patch=56&example=spaniels{query}")
        expect(credit).to_be_in_viewport(ratio=1)
        assert fits(page)
    open_link(page, "?model=vit-ti16&patch=56&example=dog&second=spaniels&view=features")
    expect(credit).to_have_attribute("href", "https://creativecommons.org/licenses/by/4.0/")


def test_the_value_on_the_deletion_curves_is_of_the_picture_shown(revisit):
    explanation = vitdemo.explain(model("vit-ti16", "auto"), DOG, 32)
    unlikely = explanation.top(3)[-1]
    *_, curves = vitdemo.View("class", target=unlikely.index).deletion_steps(explanation)
    page = revisit(f"?model=vit-ti16&example=dog&patch=32&view=class&class={unlikely.index}&panel=test")
    expect(page.locator(".test")).to_contain_text("The gap between", timeout=30_000)
    plot, value, whole = page.locator(".test .plot"), page.locator(".test .readout"), drawn(page)
    height = plot.bounding_box()["height"]
    heights = plot.locator("polyline").evaluate_all("lines => lines.map((line) => line.getBBox().height)")
    assert unlikely.probability < 0.1 and max(heights) > (height - 38) / 3  # the curves do not lie on the floor

    for order, name in (("most", "brightest first"), ("least", "darkest first")):
        page.get_by_label("Order of erasing").select_option(order)
        for y in (0.1, 0.9):  # whichever curve is nearest
            point(page, 0.34, y, ".test .plot")
            step = int(page.get_by_label("Share of patches erased").input_value())
            said, number = value.inner_text().removesuffix("%").split(": ")
            assert said == name and step > 0
            assert float(number) == pytest.approx(100 * curves.probabilities[order][step], rel=0.2, abs=0.05)
    page.mouse.move(1, 1)
    plot.dispatch_event("click", dict(zip(("clientX", "clientY"), place(page, 0.6, 0.5, ".test .plot"), strict=True)))
    assert value.is_visible() and drawn(page) != whole  # a tap, after which no pointer leaves
    page.keyboard.press("e")
    expect(page).to_have_url(re.compile("example=balloon"))
    settled(page)
    expect(page.locator(".test")).to_contain_text("The gap between", timeout=30_000)
    expect(value).to_be_hidden()
    expect(page.get_by_label("Share of patches erased")).to_have_value("0")


def test_the_page_and_the_library_split_typed_phrases_alike(visit):
    def offer_a_model_that_reads_text(route):  # in name only: the phrases are checked in the address
        setup = route.fetch().json()
        for listing in setup["models"]:
            listing["capabilities"].append("typed_classes")
        route.fulfill(json=setup)

    page = visit("?model=vit-ti16&patch=56", metered=True)
    page.route("**/vitdemo/setup", offer_a_model_that_reads_text)
    page.route("**/ask/show", lambda route: route.abort())
    page.reload()
    typed = "一只猫\uff0c一只狗、a bird\u060c قطة, a mug\na car"
    page.locator(".explore .phrases").fill(typed)
    expect(page).to_have_url(re.compile("classes="))
    assert as_phrases(typed) == ("一只猫", "一只狗", "a bird", "قطة", "a mug", "a car")
    assert scene_of(page)["classes"] == ",".join(as_phrases(typed))
