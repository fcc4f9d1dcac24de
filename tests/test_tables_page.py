"""A Kaggle-style folder, dropped on the page for a review and for training."""

import json
import re

import pytest
from playwright.sync_api import expect

from benchmarks.harness import API, drop_files, open_tab
from tests.helpers import DOG
from tests.helpers.labelled_pictures import write_kaggle_folder
from vitdemo.app import limits


@pytest.mark.slow
def test_the_page_asks_which_column_holds_the_labels(visit, tmp_path):
    folder = write_kaggle_folder(tmp_path / "animals", other_column=True)
    page = visit("?model=vit-ti16")
    drop_files(page, folder)
    expect(page.locator(".folder")).to_contain_text("could hold the labels")
    page.locator(".folder").get_by_label("Column of labels").select_option(label="species")
    page.wait_for_selector('.folder[aria-busy="false"] .gallery button')
    expect(page.locator(".folder .gallery button").first).to_have_attribute(
        "title", re.compile("train_images/(009|010).jpg")
    )

    open_tab(page, "Train")
    drop_files(page, folder, on=page.get_by_role("button", name="From scratch"))
    page.locator(".train form .primary").click()
    page.locator(".train").get_by_label("Column of labels").select_option(label="species")
    page.locator(".train form .primary").click()
    expect(page.locator(".train .results")).to_contain_text("lorikeet", timeout=120_000)


def test_an_uploaded_table_stays_within_its_upload_and_its_limits(client):
    def review(table):
        listing = json.dumps([["labels.csv", len(table)], ["1.jpg", 0]])
        name = client.post(f"{API}/folders/new", content=f"{listing}\n{table}").json()["name"]
        request = {"folder": name, "model": "vit-ti16", "table": {"picture_column": "file"}}
        try:
            in_its_folder = request | {"table": {"picture_folder": str(DOG.parent)}}
            return [client.post(f"{API}/ask/review", json=each).text for each in (request, in_its_folder)]
        finally:
            client.delete(f"{API}/folders/{name}")

    by_path, by_folder = review(f"file,label\n{DOG},pug\n{DOG.name},pug\n")
    assert "outside the folder or zip" in by_path and "no folder of pictures" in by_folder
    assert f"{limits.TABLE_ROWS:,} rows" in review("file,label\n" + "1,a\n" * limits.TABLE_ROWS)[0]
