"""Each way to save survives a full disk and a kill at any step, with the old or the new whole, and touches no file
that is not ours."""

import errno
import io
import os
import shutil
import stat
import threading
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest
import torch

import vitdemo
from tests.helpers import DOG, PAIR
from tests.helpers.tiny_models import files_of, tiny_classifier, tiny_siglip
from vitdemo import InputError, Run
from vitdemo.app import limits
from vitdemo.app.services.storage.api_files import ApiFiles
from vitdemo.files.disk import cache_folder
from vitdemo.files.saved_folders import STAGING, saving
from vitdemo.loading.adapter_folders import check_destination, is_adapter_folder, read_adapters, save_adapters
from vitdemo.loading.saved_models import is_saved_model
from vitdemo.model.adapters import Adapters, adaptable_weights, weights_digest

FORMAT_2 = Path(__file__).parent / "fixtures" / "run-format-2"
# Some of these are named to look like ours.
USERS_FILES = {"notes.txt": b"1", "draft.unfinished": b"2", "7.safetensors": b"3", ".git/HEAD": b"4", "text/a": b"5"}
OLD, NEW, LATER = range(3)  # the versions that are saved, which are also their seeds


class Way(NamedTuple):
    save: Callable  # takes a folder and a version
    read: Callable  # takes a folder, and returns all that its save holds, or None if it has none
    users_files: dict = USERS_FILES


def numbers(tensors):
    return {name: tensor.tolist() for name, tensor in tensors.items()}


@cache
def classifier(version=OLD):
    return vitdemo.load(tiny_classifier([f"cat {version}", f"dog {version}"], version), "fp32", device="cpu")


def save_run(folder, version):
    generator = torch.Generator().manual_seed(version)
    parts = {part: {"x": torch.randn(9, generator=generator)} for part in ("weights", "optimiser", "watch")}
    Run(folder, Run.open(FORMAT_2).record.model_copy(update={"title": str(version), "files": {}})).save(parts)


def read_run(folder):
    if (folder / "config.json").exists():
        run = Run.open(folder)
        return run.record.title, {part: numbers(run.tensors(part)) for part in run.record.files}


def save_some_adapters(folder, version):
    """Each version keeps one size of the one before, drops one and adds one."""
    generator, model = torch.Generator().manual_seed(version), classifier()
    shapes = {name: weight.shape for name, weight in adaptable_weights(model.vit).items()}
    by_size = {
        size: {name: torch.randn(shape, generator=generator) for name, shape in shapes.items()}
        for size in (28, 32, 56, 64)[version : version + 2]
    }
    save_adapters(folder, "vit-ti16", Adapters(weights_digest(model.network), by_size), {"seed": version})


def read_some_adapters(folder):
    if is_adapter_folder(folder):
        return {size: numbers(changes) for size, changes in read_adapters(folder, classifier()).by_size.items()}


@pytest.fixture(scope="module")
def siglips(tmp_path_factory):
    def load(version):
        folder = tmp_path_factory.mktemp("siglip")
        for name, content in files_of(*tiny_siglip(version)).items():
            (folder / name).write_bytes(content)
        return vitdemo.load(folder, "fp32", device="cpu")

    return [*map(load, (OLD, NEW, LATER))]


def read_model(folder):
    if is_saved_model(folder):
        model = vitdemo.load(folder, "fp32", device="cpu")
        text = model.text and (numbers(model.text.network.state_dict()), model.text.tokenizer.get_vocab())
        return model.labels, numbers(model.network.state_dict()), text


def model_way(models, users_files=USERS_FILES):
    return Way(lambda folder, version: models[version].save(folder, overwrite=True), read_model, users_files)


def file_way(name, result_of):
    def read(folder):
        return (folder / name).read_bytes() if (folder / name).exists() else None

    result_of = cache(result_of)
    return Way(lambda folder, version: result_of(version).save(folder / name), read)


def explained(version):
    return vitdemo.explain(classifier(version), DOG)


def reviewed(version):
    return vitdemo.evaluate(classifier(version), {f"cat {version}": [PAIR], f"dog {version}": [DOG]})


@pytest.fixture(params=["run", "adapters", "model", "text tower", "losing text", "png", "gif", "html", "report"])
def way(request, siglips):
    no_text = {name: content for name, content in USERS_FILES.items() if name != "text/a"}
    return {
        "run": Way(save_run, read_run),
        "adapters": Way(save_some_adapters, read_some_adapters),
        "model": model_way([*map(classifier, (OLD, NEW, LATER))]),
        "text tower": model_way(siglips, no_text),
        "losing text": model_way([siglips[OLD], classifier(NEW), siglips[LATER]], no_text),
        "png": file_way("map.png", explained),
        "gif": file_way("map.gif", explained),
        "html": file_way("map.html", explained),
        "report": file_way("report.html", reviewed),
    }[request.param]


@contextmanager
def before_each_step(action):
    """Calls `action(kind, paths)` before each change that Python makes to the disk, outside our cache."""
    is_busy = False

    def watched(kind, function):
        def call(*arguments, **options):
            nonlocal is_busy
            mode = arguments[1] if kind == "open" and len(arguments) > 1 else options.get("mode", "r")
            paths = [Path(each) for each in arguments[: 2 if kind == "move" else 1] if not isinstance(each, int)]
            is_cache = any(path == cache_folder() or cache_folder() in path.parents for path in paths)
            if not (is_busy or is_cache or (kind == "open" and not set(mode) & set("wxa"))):
                is_busy = True
                try:
                    action(kind, [] if options.get("dir_fd") else paths)
                finally:
                    is_busy = False
            return function(*arguments, **options)

        return call

    kinds = {"replace": "move", "rename": "move", "unlink": "delete", "rmdir": "delete", "mkdir": "mkdir"}
    with pytest.MonkeyPatch.context() as patch:
        for name, kind in (kinds | {"fsync": "flush"}).items():
            patch.setattr(os, name, watched(kind, getattr(os, name)))
        for name in ("io.open", "builtins.open"):
            patch.setattr(name, watched("open", io.open))
        yield


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def add_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


class Trial:
    """A folder as it is before the save under test, and what a clean save of each version gives."""

    def __init__(self, way, parent, is_first):
        self.way, self.start = way, parent / "start"
        self.clean = {version: parent / f"clean-{version}" for version in (OLD, NEW, LATER)}
        for version, folder in self.clean.items():
            way.save(folder, version)
        self.saves = {version: way.read(folder) for version, folder in self.clean.items()}
        assert self.saves[OLD] != self.saves[NEW]
        self.users_files = {".hidden": b"0"} if is_first else way.users_files
        self.before = None if is_first else self.saves[OLD]
        if not is_first:
            shutil.copytree(self.clean[OLD], self.start)
        add_files(self.start, self.users_files)

    def check(self, folder):
        """Returns whether the folder holds the new save. A later save must work, and clear up."""
        found = self.way.read(folder)
        assert found in (self.before, self.saves[NEW])
        if (folder / STAGING).exists():
            self.way.save(folder, LATER)
            assert self.way.read(folder) == self.saves[LATER] and not (folder / STAGING).exists()
            assert len(contents(folder)) == len(contents(self.clean[LATER])) + len(self.users_files)
        assert self.users_files.items() <= contents(folder).items()
        return found == self.saves[NEW]


@pytest.mark.parametrize("is_first", [False, True], ids=["over an old save", "the first save"])
@pytest.mark.slow
def test_a_kill_at_any_step_leaves_the_old_or_the_new(way, is_first, tmp_path):
    trial, copies, being_written = Trial(way, tmp_path, is_first), [], []
    folder = trial.start

    def copy_as_if_killed(kind, paths):
        is_inside = all(path == folder or folder in path.parents for path in paths)
        assert is_inside, "the folder may be a mount point, so a save must stay inside it"
        copies.append(shutil.copytree(folder, tmp_path / f"killed-{len(copies)}"))
        for path in filter(Path.exists, being_written):  # the last step opened it, so the kill may come halfway
            os.truncate(copies[-1] / path.relative_to(folder), path.stat().st_size // 2)
        being_written[:] = paths if kind == "open" else []

    with before_each_step(copy_as_if_killed):
        way.save(folder, NEW)
    assert len(contents(folder)) == len(contents(trial.clean[NEW])) + len(trial.users_files)
    is_new = [*map(trial.check, [*copies, folder])]
    assert len(copies) >= 4 and is_new == sorted(is_new) and not is_new[0] and is_new[-1]


def test_a_disk_that_fills_at_any_step_leaves_the_old_or_the_new(way, tmp_path):
    trial = Trial(way, tmp_path, is_first=False)
    for room in range(100):
        folder, steps_left = shutil.copytree(trial.start, tmp_path / f"full-{room}"), iter(range(room))

        def use_room(kind, paths, steps_left=steps_left):
            needs_room = kind != "delete" and not (kind == "mkdir" and paths[0].exists())
            if needs_room and next(steps_left, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")

        try:
            with before_each_step(use_room):
                way.save(folder, NEW)
        except InputError as error:
            assert f"Cannot write {folder}" in str(error) and "No space left" in str(error)
            is_committed = any(folder.glob(f"{STAGING}/*.json"))
            assert is_committed or contents(folder) == contents(trial.start)
            trial.check(folder)
        else:
            break
    assert room >= 3 and trial.check(folder)


def test_a_full_disk_is_named_when_transformers_meets_it(siglips, tmp_path):
    """Its tensors are written from Rust, which the tests above cannot interrupt."""
    resource = pytest.importorskip("resource")
    model = replace(siglips[NEW], text=replace(siglips[NEW].text, network=tiny_siglip()[0].text_model))
    model.text.network.register_buffer("large", torch.zeros(2**23))
    siglips[OLD].save(tmp_path)
    before, usual = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**24, usual[1]))
    try:
        with pytest.raises(InputError, match=r"Cannot write .*too large"):
            model.save(tmp_path, overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("has_text_tower", [False, True])
def test_a_users_file_in_the_way_stops_the_save_and_is_named(siglips, tmp_path, has_text_tower):
    (siglips[OLD] if has_text_tower else classifier()).save(tmp_path)
    add_files(tmp_path, {"text/notes.txt": b"mine"})
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"would replace .*text,"):
        siglips[NEW].save(tmp_path, overwrite=True)
    assert contents(tmp_path) == before
    classifier(NEW).save(tmp_path, overwrite=True)
    assert (tmp_path / "text/notes.txt").read_bytes() == b"mine"


def test_a_fresh_disk_counts_as_empty_and_a_damaged_save_can_be_overwritten(tmp_path):
    for kind in ("model", "adapters"):
        (tmp_path / kind / "lost+found").mkdir(parents=True)
    classifier().save(tmp_path / "model")
    check_destination(tmp_path / "adapters", overwrite=False)
    save_some_adapters(tmp_path / "adapters", OLD)
    for record in tmp_path.glob("*/*.json"):
        record.write_text("{")
    classifier(NEW).save(tmp_path / "model", overwrite=True)
    save_some_adapters(tmp_path / "adapters", OLD)
    assert read_model(tmp_path / "model")[0] == classifier(NEW).labels
    assert list(read_some_adapters(tmp_path / "adapters")) == [28, 32]


def test_two_saves_to_one_folder_take_turns(tmp_path):
    def save_second():
        with saving(tmp_path, "record", b"second", replaces=["data"]) as staging:
            (staging / "data").write_bytes(b"second")

    second = threading.Thread(target=save_second)
    with saving(tmp_path, "record", b"first") as staging:
        (staging / "data").write_bytes(b"first")
        second.start()
        second.join(0.2)
    second.join()
    assert contents(tmp_path) == {"record": b"second", "data": b"second"}


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_private_report_stays_private_when_it_is_replaced(tmp_path):
    (report := tmp_path / "report.html").touch(0o600)
    reviewed(OLD).save(report)
    assert stat.S_IMODE(report.stat().st_mode) == 0o600 and report.stat().st_size


def test_a_locked_upload_does_not_stop_the_sweep_as_on_windows(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    monkeypatch.setattr(limits, "API_UPLOAD_SECONDS", -1)
    files, unlink = ApiFiles(), os.unlink
    results = [files.add_result(b"x", suffix) for suffix in ("locked", "png")]
    for name in ("stray.locked", "stray.png"):
        (tmp_path / name).touch()
        files.adopt(tmp_path / name)

    def refuse_locked(path, **options):
        if str(path).endswith(".locked"):
            raise PermissionError(errno.EACCES, "The file is being used by another process")
        unlink(path, **options)

    with monkeypatch.context() as patch:
        patch.setattr(os, "unlink", refuse_locked)
        files.sweep()
    assert {*tmp_path.rglob("*.locked"), *tmp_path.rglob("*.png")} == {results[0], tmp_path / "stray.locked"}
    files.sweep()
    assert not list(tmp_path.rglob("*.locked"))
    files.close()
