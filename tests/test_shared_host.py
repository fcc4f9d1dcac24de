"""No visitor can spoil it for the rest: limits on runs, their room, and what a killed server leaves."""

import json
import os
import shutil
import signal
import time
import zipfile

import platformdirs
import psutil
import pytest
import safetensors.torch
import torch
from playwright.sync_api import expect

import vitdemo
from benchmarks.harness import API, APP, http, open_tab, server
from tests.helpers import DOG, FORMAT_1, PARROT, VISITOR, model, start_run, wait_for_run, wait_until
from tests.helpers.hosts import launched
from vitdemo import InputError, Run
from vitdemo.app import limits
from vitdemo.app.services.training.run_store import ABOUT, RunStore

MB = limits.MB


def upload(client, tmp_path, change=lambda config: None, **parts):
    config = json.loads((FORMAT_1 / "config.json").read_bytes())
    change(config)
    with zipfile.ZipFile(tmp_path / "run.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("config.json", json.dumps(config))
        for part, name in config["files"].items():
            archive.writestr(name, parts.get(part) or (FORMAT_1 / name).read_bytes())
    return client.post(f"{API}/runs/new", headers=VISITOR, files={"run": (tmp_path / "run.zip").read_bytes()})


def with_model(**changes):
    return lambda config: config["model"].update(changes)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (with_model(image_size=518, patch_size=14, mlp_ratio=300_000), "units in an MLP"),
        (with_model(image_size=518, patch_size=14, depth=24, heads=8), "attention weights"),
        (with_model(registers=10**9), "tokens"),
        (with_model(registers=-5), "registers"),
        (with_model(stem="resnet", stem_blocks=[900, -900]), "blocks"),
        (with_model(patch_size=17), "does not fit"),
        (with_model(norm_eps=-1), "epsilon"),
        (lambda config: config.update(classes=["a"] * 50_000) or with_model(classes=50_000)(config), "50,000 classes"),
        (lambda config: config.update(classes=["a" * 10**5, "b"]), "letters"),
        (lambda config: config.update(history=config["history"] * 1000), "saves"),
        (lambda config: config.update(history=[]), "a working model"),
        (lambda config: config["preprocessing"].update(std=[0, 0, 0]), "standard deviations"),
        (lambda config: config["preprocessing"].update(interpolation="x"), "interpolation"),
        (lambda config: config["files"].pop("watch"), "missing"),
    ],
    ids=range(14),
)
def test_an_uploaded_run_meets_the_limits(client, tmp_path, change, cause):
    refusal = upload(client, tmp_path, change)
    assert refusal.status_code == 400 and cause in refusal.text
    assert client.get(f"{API}/runs", headers=VISITOR).json() == []


def test_its_files_must_fit_its_model(client, tmp_path):
    run = Run.open(FORMAT_1)
    not_numbers = {name: tensor * torch.nan for name, tensor in run.tensors("weights").items()}
    endless = run.tensors("watch") | {"mistakes": torch.empty(10**9, 0, 0, 0)}
    assert "larger than its model" in upload(client, tmp_path, weights=bytes(30 * MB)).text
    assert "a working model" in upload(client, tmp_path, weights=safetensors.torch.save(not_numbers)).text
    assert "does not fit" in upload(client, tmp_path, watch=safetensors.torch.save(endless)).text


def test_a_title_that_is_not_unicode_leaves_the_list_working(client, tmp_path):
    name = upload(client, tmp_path, lambda config: config.update(title="a\ud800", classes=["\udc80", "b"])).json()[
        "name"
    ]
    assert client.get(f"{API}/runs", headers=VISITOR).json()[0]["title"] == "a\\ud800"
    assert client.get(f"{API}/runs/{name}", headers=VISITOR).json()["classes"] == ["\\udc80", "b"]
    client.delete(f"{API}/runs/{name}", headers=VISITOR)


def fill(store, visitor, megabytes):
    folder = store.add(visitor * 16, "title", megabytes * MB)
    with (folder / "weights").open("wb") as file:
        file.truncate(megabytes * MB)
    store.finish(folder)
    return folder


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("VITDEMO_RUNS", str(tmp_path))
    monkeypatch.setenv("SPACE_ID", "owner/name")
    return RunStore()


def test_a_browser_gets_a_tenth_of_the_room_or_one_run(store):
    for visitor, megabytes in (("a", 1000), ("b", 400), ("b", 400)):
        fill(store, visitor, megabytes)
    for visitor in "ab":
        with pytest.raises(InputError, match="819 MB of runs, or one run"):
            fill(store, visitor, 100)


def test_runs_make_way_only_where_the_disk_is_temporary(store):
    folders = [fill(store, visitor, 1000) for visitor in "abcdefg"]
    training = store.add("h" * 16, "title", 1000 * MB)  # it has written nothing yet
    with pytest.raises(InputError, match="no room for more runs"):
        fill(store, "i", 1000)
    for age, folder in enumerate([training, *folders]):
        os.utime(folder / ABOUT, (age, age))
    store.use("a" * 16, folders[0].name)
    store.is_temporary = True
    fill(store, "i", 1000)
    assert [folder for folder in [training, *folders] if not folder.exists()] == [folders[1]]


def test_half_written_files_are_swept_and_no_others(store):
    folder = shutil.copytree(FORMAT_1, store.home("a" * 16) / "run-1")
    for name in ("weights-00000000.safetensors", ".00000000.unfinished"):
        (folder / name).touch()
    store.sweep()
    assert len(list(folder.iterdir())) == 6  # another server may be saving it right now
    for path in (folder, *folder.iterdir()):
        os.utime(path, (0, 0))
    store.sweep()
    assert sorted(os.listdir(folder)) == sorted(os.listdir(FORMAT_1))  # noqa: PTH208


@pytest.mark.slow
def test_a_space_says_that_its_runs_are_temporary(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_data_path", lambda _: tmp_path)
    monkeypatch.setenv("SPACE_ID", "owner/name")
    monkeypatch.delenv("VITDEMO_RUNS", raising=False)
    with launched(lambda: vitdemo.create_app([model()])) as url:
        for page, is_said in ((visit(url=url), True), (visit("?model=vit-ti16"), False)):
            open_tab(page, "Train")
            expect(page.get_by_text("deletes all runs when it restarts")).to_be_visible(visible=is_said)
            page.close()


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="POSIX signals")
@pytest.mark.parametrize("how", ["hang up", "kill", "kill all"])
def test_no_photo_outlives_a_killed_server(tmp_path, how):
    places = {"GRADIO_TEMP_DIR": str(uploads := tmp_path / "not yet"), "VITDEMO_RUNS": str(tmp_path / "runs")}
    files = [(str(index), path.read_bytes()) for index, path in enumerate([DOG, PARROT]) for _ in range(2)]

    def photos():
        return list(uploads.glob("*/*/?-?"))

    with server(*APP, "--model", "vit-ti16", **places) as running, http(running.url) as client:
        start_run(client, files=files, data="classes", classes=["a", "b"])
        assert len(photos()) == 4
        workers = wait_until(psutil.Process(running.process.pid).children)
        for worker in workers if how == "kill all" else []:
            worker.suspend()
        running.process.send_signal(signal.SIGHUP if how == "hang up" else signal.SIGKILL)
        running.process.wait()
        for worker in workers if how == "kill all" else []:
            worker.kill()
    if how == "kill all":
        assert photos()
        with server(*APP, **places):
            assert not photos()
    wait_until(lambda: not photos())


def test_a_disk_that_cannot_be_written_is_a_clear_message(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("VITDEMO_RUNS", str(tmp_path / "file/runs"))
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    with launched(lambda: vitdemo.create_app([model()])) as url, http(url) as client:
        for refusal in (start_run(client, data="shapes"), upload(client, tmp_path)):
            assert refusal.status_code == 400 and "Not a directory" in refusal.text
        assert list(tmp_path.glob("vitdemo-*")) and not list(tmp_path.glob("vitdemo-*/tmp*"))


def test_deleting_a_run_at_any_moment_leaves_nothing(client, app):
    for seconds in (0, 0.3):
        name = start_run(client, data="shapes").json()["name"]
        time.sleep(seconds)
        assert client.delete(f"{API}/runs/{name}", headers=VISITOR).status_code == 204
        assert not list(app.folder.glob(f"runs/*/{name}")) and not list(app.folder.glob("vitdemo-*/*/job.json"))


def test_a_class_of_unreadable_files_is_named_with_its_files(client):
    files = [("0", ("dog.jpg", DOG.read_bytes())), ("1", ("scan.pdf", b"%PDF"))] * 2
    name = start_run(client, files=files, data="classes", classes=["dogs", "scans"]).json()["name"]
    assert wait_for_run(client)["error"].startswith("No picture of “scans” can be read. scans/scan.pdf: This is a PDF")
    client.delete(f"{API}/runs/{name}", headers=VISITOR)
