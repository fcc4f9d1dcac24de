"""Several pictures, and labelled folders, dropped on the page."""

import json
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from benchmarks.harness import API, drop_files, open_tab, settled
from tests.helpers import DOG, PAIR, PARROT, wait_until, write_classes
from tests.helpers.labelled_pictures import write_animals
from tests.helpers.pages import PHONE

SAVED_RUN = Path(__file__).parent / "fixtures" / "run-format-2"


def wait_for_the_review(page):
    page.wait_for_selector('.folder[aria-busy="false"] .gallery button')


def have_the_server_drop_its_folder(app, client):
    """A restart, or half an hour without use, does the same."""
    [folder] = app.folder.glob("*/folder-*")
    client.delete(f"{API}/folders/{folder.name.removeprefix('folder-')}")
    assert not folder.exists()


def test_several_pictures_join_the_gallery(visit, tmp_path):
    (tmp_path / "broken.jpg").write_bytes(b"no")
    page = visit()
    drop_files(page, DOG, tmp_path / "broken.jpg", PAIR)
    expect(page.locator(".examples canvas")).to_have_count(2)
    page.get_by_title(PAIR.name).click()
    expect(page.locator(".explore .classes")).to_contain_text("goldfish")
    page.get_by_title("broken.jpg").click()
    expect(page.locator(".notice.error")).to_be_visible()
    expect(page.locator(".examples .mine")).to_have_count(2)


def test_from_a_dropped_folder_to_a_mistake_and_a_report(visit, app, client, tmp_path):
    page = visit("?model=vit-ti16")
    drop_files(page, write_animals(tmp_path / "animals"))
    wait_for_the_review(page)
    expect(page.locator(".folder .remarks")).to_contain_text("Files left out: 1.")
    expect(page.locator(".explore .caption")).to_contain_text("Why “lorikeet” rather than “goldfish”?")

    have_the_server_drop_its_folder(app, client)
    mistake = page.get_by_role("button", name="dog <b>.jpg")
    mistake.click()
    expect(page.locator(".explore .caption")).to_contain_text("rather than “lorikeet”?")
    scored = float(mistake.get_attribute("title").rpartition(" ")[2].strip("<>%."))
    shown = page.locator(".explore .class .value").first.inner_text()
    assert float(shown.strip("<>%")) == pytest.approx(scored, abs=1)
    page.get_by_role("button", name="answered “lorikeet” for 1 of the pictures of “goldfish”").click()
    expect(page.locator(".gallery button")).to_have_count(1)

    have_the_server_drop_its_folder(app, client)
    thumbnail = page.locator(".gallery img").last
    thumbnail.evaluate("image => { image.src += '&scrolled-into-view' }")
    wait_until(lambda: thumbnail.evaluate("image => image.naturalWidth > 0 && !image.src.endsWith('view')"))
    with page.expect_download() as download:
        page.get_by_role("button", name="Report").click()
    assert "Accuracy: " in download.value.path().read_text()

    assert list(app.folder.glob("*/folder-*"))
    page.get_by_label("Close the folder").click()
    wait_until(lambda: not list(app.folder.glob("*/folder-*")))
    expect(page.get_by_role("button", name="Choose a photo")).to_be_visible()


def test_a_zip_with_splits_says_what_was_scored_and_leaves_nothing_for_the_next(visit, tmp_path):
    for folder in ("splits/train/lorikeet", "splits/train/pug", "splits/test/pug", "others/tulips", "others/roses"):
        (tmp_path / folder).mkdir(parents=True)
        shutil.copy(PARROT, tmp_path / folder)
    splits, others = (shutil.make_archive(tmp_path / name, "zip", tmp_path / name) for name in ("splits", "others"))
    page = visit("?model=vit-ti16", **PHONE)
    page.locator(".picture-file").set_input_files(splits)
    notes = page.locator(".folder .remarks > ul")
    expect(notes).to_contain_text("Only the split “test” was scored, which has 1 of the 3 pictures.")
    assert notes.evaluate("notes => notes.scrollWidth <= notes.clientWidth && notes.scrollHeight <= notes.clientHeight")
    page.get_by_label("Its training pictures").tap()
    expect(page.locator(".folder .headline")).to_have_text("Training accuracy: 50.0% of 2 pictures.")
    expect(page.locator(".folder .picked")).to_have_text("train/pug/parrot.jpg")

    page.locator(".picture-file").set_input_files(others)
    expect(page.locator(".folder .note")).to_contain_text("No class of the data (“roses” and “tulips”)")
    expect(page.locator(".folder .picked")).to_have_text("others.zip")
    expect(page.locator(".folder .picked")).to_be_visible()
    expect(page.get_by_label("Its training pictures")).not_to_be_checked()
    page.get_by_label("Close the folder").tap()
    settled(page)


def test_drops_that_are_meant_for_training_start_no_review(visit, tmp_path):
    data = write_classes(tmp_path / "data", count=3)
    (data / "red/notes.txt").write_text("Taken in May.")
    pictures, run = (shutil.make_archive(tmp_path / each.name, "zip", each) for each in (data, SAVED_RUN))
    page = visit("?model=vit-ti16")
    drop_files(page, run)
    expect(page.get_by_role("button", name="Explore it")).to_be_visible()

    page.get_by_role("button", name="Your own classes").click()
    first, second = page.locator(".sample").all()
    drop_files(page, data / "red", on=first)
    expect(first.locator(".thumbs")).to_have_text("3")
    page.wait_for_function("[...document.querySelectorAll('.thumbs img')].every((image) => image.naturalWidth)")
    drop_files(page, pictures, on=second)
    expect(page.locator(".notice.error")).to_contain_text("unpack “data.zip” first")
    expect(second.locator("img")).to_have_count(0)

    field = page.locator("[data-part=zip]")
    drop_files(page, pictures, on=page.locator("[data-part=ownData]"))
    expect(field).to_be_visible()
    field.set_input_files([])
    drop_files(page, pictures, on=field)
    wait_until(lambda: field.evaluate("field => field.files[0]?.name") == "data.zip")
    page.get_by_role("button", name="Delete").click()
    open_tab(page, "Explore")
    expect(page.locator(".folder")).to_be_hidden()


def test_a_folder_is_checked_and_known_only_by_its_secret_name(client):
    photo = DOG.read_bytes()

    def send(*paths, extra=b""):
        listing = json.dumps([[path, len(photo)] for path in paths]).encode()
        return client.post(f"{API}/folders/new", content=listing + b"\n" + photo * len(paths) + extra).json()

    assert "did not arrive whole" in send("a/b.jpg", extra=b"x")["error"]
    assert "no pictures in class folders" in send("b.jpg")["error"]
    name = send("../../pug/b.jpg")["name"]
    assert client.get(f"{API}/folders/{name}", params={"file": "pug/b.jpg"}).headers["content-type"] == "image/jpeg"
    assert client.get(f"{API}/folders/other", params={"file": "pug/b.jpg"}).status_code == 400
    refused = client.post(f"{API}/ask/review", json={"folder": name, "model": "google/vit-base-patch16-224"})
    assert "There is no model" in refused.text
    client.delete(f"{API}/folders/{name}")
