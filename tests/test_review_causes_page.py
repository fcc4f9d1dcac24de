"""From a mistake to its cause and its fix, on the page and in the report, for a model that goes by a colour cast."""

import random
import shutil
import time

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import vitdemo
from benchmarks.harness import drop_files, open_tab
from tests.helpers import wait_until, write_classes
from tests.helpers.hosts import launched
from tests.helpers.pages import PHONE, UNLABELLED, Visits, fits
from vitdemo.review.scoring.picture_reader import Reader

pytestmark = pytest.mark.slow
PATIENT = {"timeout": 120_000}
MEAN_COLOUR = """(canvas) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const total = (channel) => data.reduce((sum, value, at) => sum + (at % 4 === channel) * value, 0);
    return [0, 1, 2].map((channel) => total(channel) * 4 / data.length);
}"""


def write_crops(folder, count, seed, is_warm):
    """Writes grey crops of the example photos. `is_warm(number)` says which get a warm cast."""
    rng, photos = random.Random(seed), sorted(vitdemo.EXAMPLES.glob("*.jpg"))
    folder.mkdir(parents=True)
    for number in range(count):
        photo, left, top = Image.open(rng.choice(photos)).convert("L"), rng.randrange(150), rng.randrange(150)
        grey = np.array(photo.resize((224, 224), box=(left, top, left + 200, top + 200)))[..., None]
        colours = grey * np.array((0.7, 0.6, 0.2)) + (75, 20, 0) if is_warm(number) else grey.repeat(3, axis=2)
        Image.fromarray(colours.astype(np.uint8)).save(folder / f"{number}.png")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """The cast marks “sunset”, but for one mislabelled training picture and two test pictures."""
    folder = tmp_path_factory.mktemp("cast") / "skies"
    write_crops(folder / "train/sunset", 24, 0, lambda number: True)
    write_crops(folder / "train/noon", 24, 1, lambda number: number == 0)
    write_crops(folder / "test/sunset", 8, 2, lambda number: True)
    write_crops(folder / "test/noon", 8, 3, lambda number: number < 2)
    return folder


@pytest.fixture(scope="module")
def models(data):
    """A model that goes by the cast, and one that has learned the two classes the wrong way round."""
    swapped = {
        one: sorted((data / "train" / other).iterdir()) for one, other in (("noon", "sunset"), ("sunset", "noon"))
    }
    runs = {"cast": data / "train", "swapped": swapped}
    return [vitdemo.load(vitdemo.finetune(each, data.parent / name, "vit-ti16", "head")) for name, each in runs.items()]


@pytest.fixture(scope="module")
def url(models):
    with launched(lambda: vitdemo.create_app(models)) as address:
        yield address


def open_page(page, name):
    page.get_by_label("What to see").get_by_role("button", name=name).click()
    return page.locator(".page-of-review:not([hidden])")


def review_of(visits, folder, **options):
    page = visits.open(**options)
    drop_files(page, folder)
    page.wait_for_selector('.folder[aria-busy="false"] .gallery button')
    return page


def check_the_pages(page):
    """What the page and the report both show, since the same scripts draw them."""
    open_page(page, "Mistakes").locator(".gallery button").first.click()
    colour = page.locator(".in-colour canvas")
    wait_until(lambda: (mean := colour.evaluate(MEAN_COLOUR))[0] > mean[2] + 50)

    shown = open_page(page, "Cues")
    shown.get_by_role("combobox").select_option(label="sunset")
    expect(shown.locator(".verdict").first).to_contain_text("not tested", **PATIENT)
    first = shown.locator(".findings li").first
    expect(first.locator("summary")).to_contain_text("Grey")
    first.locator("summary").click()
    expect(first.get_by_role("row").nth(1)).to_contain_text("sunset")
    crop = shown.locator(".cue-crops button").first
    assert crop.bounding_box()["width"] < first.bounding_box()["width"] / 5
    crop.click()
    file = crop.get_attribute("aria-label").removeprefix("A crop of ")
    expect(page.get_by_role("heading", name=file)).to_be_visible()

    shown = open_page(page, "Similar")
    shown.locator(".one-row .gallery button").first.click()
    expect(shown.locator(".neighbours button")).to_have_count(5, **PATIENT)
    assert all("train/" in each.get_attribute("title") for each in shown.locator(".neighbours button").all())
    expect(shown).to_contain_text("does not prove")
    expect(shown.locator(".alike canvas").last).to_be_visible()

    shown = open_page(page, "Labels")
    shown.get_by_role("button", name="train/noon/0.png").click()
    expect(page.get_by_role("heading", name="train/noon/0.png")).to_be_visible()
    assert not page.evaluate(UNLABELLED)


def test_the_four_questions_on_the_page_and_in_its_report(browser, url, data, tmp_path):
    with Visits(browser, url) as visits:
        page = review_of(visits, data)
        expect(open_page(page, "Before/after")).to_contain_text("Choose another model")
        models = page.locator(".folder").get_by_label("Model", exact=True)
        for index, meaning in ((1, "worse"), (0, "better")):
            models.select_option(index=index)
            verdict = page.locator(".page-of-review:not([hidden]) .verdict")
            expect(verdict).to_contain_text(f"{meaning} here by more than chance", **PATIENT)
        comparison = page.locator(".page-of-review:not([hidden])").inner_text()
        check_the_pages(page)
        assert fits(page)
        with page.expect_download(**PATIENT) as download:
            page.get_by_role("button", name="Report").click()
        download.value.save_as(tmp_path / "report.html")

    with Visits(browser, (tmp_path / "report.html").as_uri()) as visits:
        report = visits.open(ready=".viewer .class")
        check_the_pages(report)
        assert open_page(report, "Before/after").inner_text() == comparison


def test_the_librarys_report_has_the_same_pages(browser, models, data, tmp_path):
    review, before = (vitdemo.evaluate(model, data) for model in models)
    under = {"<b>upside down": review.under(lambda picture: picture.rotate(180))}
    review.save(tmp_path / "report.html", findings=review.findings("sunset"), under=under, training=data, before=before)
    with Visits(browser, (tmp_path / "report.html").as_uri()) as visits:
        report = visits.open(ready=".viewer .class")
        check_the_pages(report)
        expect(open_page(report, "Before/after")).to_contain_text(before.compare(review).verdict)
        shown = open_page(report, "Cues")
        shown.get_by_role("combobox").select_option(label="All pictures")
        expect(shown.locator("summary")).to_contain_text("<b>upside down")


def test_the_report_of_a_model_without_mistakes_shows_its_least_confident_answers(browser, models, data, tmp_path):
    review = vitdemo.evaluate(models[0], {"sunset": sorted((data / "test/sunset").iterdir())[:2]})
    assert review.accuracy == 1
    review.save(tmp_path / "report.html", training=data)
    with Visits(browser, (tmp_path / "report.html").as_uri()) as visits:
        report = visits.open(ready=".viewer .class")
        expect(open_page(report, "Mistakes").locator(".gallery img")).to_have_count(2)
        expect(open_page(report, "Similar").locator(".neighbours button")).to_have_count(5)


def test_similar_shows_which_picture_it_is_about(browser, url, data):
    with Visits(browser, url) as visits:
        page = review_of(visits, data)
        right_answer = page.locator(".page-of-review:not([hidden]) .gallery button").last
        right_answer.click()
        expect(right_answer).to_have_attribute("aria-pressed", "true")
        title = right_answer.get_attribute("title")
        chosen = open_page(page, "Similar").locator('.one-row [aria-pressed="true"]')
        expect(chosen).to_have_attribute("title", title)
        expect(chosen).to_be_in_viewport(ratio=0.99)


@pytest.mark.parametrize("move_on", ["Stop", "Mistakes", "Train"])
def test_long_work_ends_on_the_server_when_the_visitor_stops_it_or_moves_on(browser, url, data, monkeypatch, move_on):
    with Visits(browser, url) as visits:
        page, prepared, prepare = review_of(visits, data, **PHONE), [], Reader.prepare

        def slowly(reader, picture):
            prepared.append(picture)
            time.sleep(0.2)
            return prepare(reader, picture)

        monkeypatch.setattr(Reader, "prepare", slowly)
        shown = open_page(page, "Cues")
        expect(shown.locator(".cue-crops button").first).to_be_visible(**PATIENT)
        expect(shown.get_by_role("progressbar")).to_be_visible()
        page.get_by_role("tab" if move_on == "Train" else "button", name=move_on, exact=True).tap()

        def has_ended():
            count = len(prepared)
            page.wait_for_timeout(3000)
            return len(prepared) == count

        wait_until(has_ended)
        assert len(prepared) < 5 * 16  # The changes alone read each picture six times.
        if move_on == "Stop":
            expect(shown.locator(".cue-crops button").first).to_be_visible()
            expect(shown.locator(".verdict")).to_be_hidden()
            monkeypatch.undo()
            shown.get_by_role("button", name="Start again").tap()
            expect(shown.locator(".verdict")).to_contain_text("not tested", **PATIENT)


def test_a_second_folder_of_training_pictures_can_be_added_and_removed(visit, app, tmp_path):
    classes = ("goldfish", "tench")
    reviewed, training = (write_classes(tmp_path / name, classes, count) for name, count in (("new", 2), ("old", 6)))
    page = visit("?model=vit-ti16")
    drop_files(page, reviewed)
    page.wait_for_selector('.folder[aria-busy="false"] .gallery button')
    shown = open_page(page, "Similar")
    expect(shown).to_contain_text("no training split")
    expect(shown.locator(".neighbours button")).to_have_count(3, **PATIENT)

    drop_files(page, training, on=shown.locator(".training-pictures"))
    expect(shown).to_contain_text("The search covered 12 pictures.", **PATIENT)
    expect(page.locator(".folder .headline")).to_contain_text("of 4 pictures")
    (training / "tench/0.png").unlink()
    shown.get_by_label("Zip of training pictures").set_input_files(shutil.make_archive(training, "zip", training))
    expect(shown).to_contain_text("The search covered 11 pictures.", **PATIENT)
    (training / "tench/1.png").unlink()
    shown.get_by_label("Folder of training pictures").set_input_files(training)
    expect(open_page(page, "Labels")).to_contain_text("The search covered 10 pictures.", **PATIENT)
    wait_until(lambda: len(list(app.folder.glob("*/folder-*"))) == 2)

    shown.get_by_role("button", name="Remove").click()
    expect(shown).to_contain_text("The search covered 4 pictures.", **PATIENT)
    page.get_by_label("Close the folder").click()
    wait_until(lambda: not list(app.folder.glob("*/folder-*")))


def test_a_model_trained_on_the_page_is_searched_in_the_pictures_that_it_was_given(visit, data):
    page = visit("?model=vit-ti16")
    open_tab(page, "Train")
    page.get_by_role("button", name="Your own classes").click()
    for sample, name in zip(page.locator(".sample").all(), ("noon", "sunset"), strict=True):
        sample.get_by_role("textbox").fill(name)
        drop_files(page, data / "train" / name, on=sample)
        expect(sample.locator(".thumbs")).to_contain_text("24")
    page.locator(".train form .primary").click()
    page.get_by_role("button", name="Explore it").click(**PATIENT)
    drop_files(page, data / "test")
    page.wait_for_selector('.folder[aria-busy="false"] .gallery button')
    shown = open_page(page, "Similar")
    expect(shown).to_contain_text("that you gave this model")
    expect(shown).to_contain_text("The search covered 48 pictures.", **PATIENT)
