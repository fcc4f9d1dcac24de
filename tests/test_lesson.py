"""The cnn recipe, `per_class`, and the Train tab's lesson."""

import json
import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

import vitdemo
from benchmarks.harness import API, open_tab
from tests.helpers import DOG
from vitdemo.app import limits
from vitdemo.app.services.training import trainer
from vitdemo.intervention import NO_INTERVENTION
from vitdemo.model.cnn import SmallCNN
from vitdemo.model.cost import flops_per_pixel
from vitdemo.model.families import family_of
from vitdemo.training import lesson
from vitdemo.training.recipes import RECIPES

STATUS = ".train [role=status]"


def test_the_lessons_cnn_costs_about_as_much_as_its_vit():
    config, small = (RECIPES[name].changed(**lesson.CHANGES_BY_RECIPE[name]).model for name in ("vit", "cnn"))
    vit = family_of(config).gigaflops(config.grid, config.patch_size, NO_INTERVENTION)
    cnn = flops_per_pixel(lambda: SmallCNN(small)) * small.image_size**2 / 1e9
    assert 0.8 < cnn / vit < 1.2


def test_a_cnn_learns_from_so_many_of_each_class_and_opens_again(tmp_path):
    run = vitdemo.train("shapes", tmp_path / "run", "cnn", epochs=1, per_class=20)
    assert {count.training for count in run.record.counts} == {20}
    explanation = vitdemo.explain(vitdemo.load(run.path), DOG)
    assert not explanation.model.capabilities.attention and explanation.class_map().shape == (4, 4)


def state_in(folder):
    return json.loads((folder / lesson.RESULTS).read_text())


def test_the_lesson_writes_its_progress_and_what_each_run_measured(tmp_path, monkeypatch):
    monkeypatch.setattr(lesson, "EPOCHS_BY_PER_CLASS", {5: 2})
    progress = []

    def note_progress():
        under_way = state_in(tmp_path)["under_way"]
        progress.append((under_way["recipe"], under_way["percent"]))
        return False

    lesson.lesson(str(tmp_path), vitdemo.Listener(should_stop=note_progress), "cpu")
    assert [(each["recipe"], each["per_class"], each["pictures"]) for each in state_in(tmp_path)["results"]] == [
        ("cnn", 5, 400),
        ("vit", 5, 400),
    ]
    assert list(dict.fromkeys(progress)) == [("cnn", 0), ("cnn", 50), ("vit", 0), ("vit", 50)]


def test_a_run_that_was_stopped_has_no_score(tmp_path):
    lesson.lesson(str(tmp_path), vitdemo.Listener(should_stop=lambda: True), "cpu")
    assert state_in(tmp_path)["results"] == []


def page_with_lesson(visit, listing):
    """Opens the Train tab. Its list of runs has only this one, as the dict is at each request."""
    page = visit("?tab=train")
    run = {"name": "run-1", "title": "A ViT against a CNN", "history": []}
    page.route(f"**{API}/runs", lambda route: route.fulfill(json=[run | listing]))
    page.reload()
    return page


@pytest.mark.slow
def test_the_page_shows_the_progress_and_names_the_time_limit(visit, tmp_path, monkeypatch):
    under_way = {"recipe": "vit", "per_class": 25, "epochs": 120, "percent": 42}
    first = {"recipe": "cnn", "per_class": 25, "epochs": 120, "accuracy": 0.8, "pictures": 400}
    listing = {"training": True, "lesson": {"planned": 4, "results": [first], "under_way": under_way}}
    status = page_with_lesson(visit, listing).locator(STATUS)
    expect(status).to_have_text(
        "Run 2 of 4 trains the ViT on 25 pictures of each class. It is 42% done.", timeout=60_000
    )

    # Like the real worker, this one stops when its job's file is deleted.
    waiting = [sys.executable, "-c", "import os, sys, time\nwhile os.path.exists(sys.argv[1]): time.sleep(0.02)"]
    monkeypatch.setattr(trainer.worker, "start", lambda job: subprocess.Popen([*waiting, job], stdout=subprocess.PIPE))
    monkeypatch.setattr(limits, "TRAINING_MINUTES", -limits.TRAINING_GRACE / 60)  # so the time is up at once
    (job := tmp_path / "job.json").touch()
    trainer._run_worker(training := trainer.Training(tmp_path, job))
    listing |= {"training": False, **training.progress}
    expect(status).to_contain_text("time limit of 5 minutes, and was stopped. 1 of the lesson’s 4 runs had finished.")


@pytest.mark.slow
def test_one_click_starts_it_and_it_can_be_stopped(visit):
    page = visit()
    open_tab(page, "Train")
    page.get_by_role("button", name="Lesson: a ViT against a CNN").click()
    expect(page.locator(STATUS)).to_contain_text("Run 1 of 4 trains the CNN on 25 pictures", timeout=120_000)
    page.get_by_role("button", name="Stop").click()
    expect(page.locator(STATUS)).to_contain_text("Stopped after", timeout=60_000)


@pytest.mark.slow
def test_the_finished_plot_bears_out_its_sentence(visit, tmp_path):
    """The whole lesson runs in this process, where the server's time limit cannot end it on a busy machine."""
    lesson.lesson(str(tmp_path), vitdemo.Listener(), "cpu")
    page = page_with_lesson(visit, {"training": False, "lesson": state_in(tmp_path)})
    expect(page.locator(STATUS)).to_have_text("Finished.", timeout=60_000)
    expect(page.locator(".lesson .key span")).to_have_text(["CNN", "ViT"])
    expect(page.locator(".lesson circle")).to_have_count(4)

    # Each dot's score is read from its height, between the lines for 0% and 100%.
    bottom, *_, top = (float(line.get_attribute("y1")) for line in page.locator(".lesson line").all())
    heights = (float(dot.get_attribute("cy")) for dot in page.locator(".lesson circle").all())
    cnn_little, cnn_more, vit_little, vit_more = (100 * (bottom - y) / (bottom - top) for y in heights)
    said = page.locator(".lesson p").last.text_content()
    scores = [float(each) for each in re.findall(r"(\d+\.\d)%", said)]
    assert scores == pytest.approx([cnn_little, vit_little, cnn_more, vit_more], abs=0.06)
    assert "A CNN is built to look for the same small patterns everywhere. A ViT has to learn this" in said
    assert cnn_little > vit_little + 20  # the CNN has it built in
    assert vit_more > max(85, vit_little + 30) and cnn_more - vit_more < 15  # and from more data the ViT learns it
