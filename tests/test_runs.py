"""Saved runs. Each fixture is its format as released: it is never written again."""

import json
import os
import shutil

import pytest
from pydantic import ValidationError

import vitdemo
from tests.helpers import FORMAT_1, FORMAT_2, TINY_RUN, write_classes
from vitdemo import InputError, Run
from vitdemo.data.generated_shapes import draw
from vitdemo.loading.saved_runs import Record


def test_format_1_opens_whole_and_resumes(tmp_path):
    for source in (FORMAT_1, shutil.make_archive(tmp_path / "run", "zip", FORMAT_1.parent, FORMAT_1.name)):
        explanation = vitdemo.explain(vitdemo.load(source, "fp32"), draw("disc left", 1))
        assert dict(zip(explanation.model.labels, explanation.probabilities.tolist(), strict=True)) == pytest.approx(
            {"rouge": 0.3724, "青": 0.6276}, abs=1e-3
        )
    saved = Run.open(FORMAT_1)
    assert len(saved.tensors("watch")["attention"]) == len(saved.record.history)
    data = write_classes(tmp_path / "data", ("rouge", "青"))
    resumed = vitdemo.train(data, shutil.copytree(FORMAT_1, tmp_path / "run"), resume=True, epochs=4)
    assert resumed.record.history[:3] == saved.record.history and resumed.record.history[-1].step == 4
    assert vitdemo.evaluate(vitdemo.load(resumed), data).scored_on == "unknown"  # only their names were checked


def test_format_2_opens_whole_remembers_its_pictures_and_resumes(tmp_path):
    data, saved = write_classes(tmp_path / "data", ("rouge", "青")), Run.open(FORMAT_2)
    assert [(each.name, each.training, each.held_out) for each in saved.record.counts] == [
        ("rouge", 5, 1),
        ("青", 5, 1),
    ]
    result = vitdemo.evaluate(vitdemo.load(FORMAT_2, "fp32"), data)
    assert (len(result.left_out), result.scored_on) == (10, "unseen")
    assert result.loss == pytest.approx(saved.record.history[-1].val_loss, abs=1e-4)
    resumed = vitdemo.train(data, shutil.copytree(FORMAT_2, tmp_path / "run"), resume=True, epochs=4)
    assert resumed.record.history[:3] == saved.record.history and resumed.record.history[-1].step == 4


def test_a_run_is_never_overwritten_unasked(tmp_path):
    data, run = write_classes(tmp_path / "data"), shutil.copytree(FORMAT_1, tmp_path / "run")
    for start in (vitdemo.train, vitdemo.finetune):
        with pytest.raises(InputError, match="already holds a run"):
            start(data, run)
        with pytest.raises(InputError, match="other files"):
            start(data, data, overwrite=True)
    assert vitdemo.train(data, run, epochs=1, overwrite=True, **TINY_RUN).record.classes == ("blue", "red")
    assert len(list(run.iterdir())) == 5


@pytest.mark.parametrize("is_stopped", [False, True])
def test_a_run_that_is_resumed_with_its_budget_spent_is_tested_and_finished(tmp_path, is_stopped):
    data, listener = write_classes(tmp_path / "data"), vitdemo.Listener(should_stop=lambda: is_stopped)
    before = vitdemo.train(data, tmp_path / "run", epochs=2, listener=listener, **TINY_RUN).record
    after = vitdemo.train(data, tmp_path / "run", resume=True, epochs=1).record
    assert after.finished and after.counts == before.counts and after.history[-1].step == before.history[-1].step


def test_killed_at_any_step_of_a_save_it_opens_and_resumes(tmp_path, monkeypatch):
    data, run, killed, has_saved = write_classes(tmp_path / "data"), tmp_path / "run", [], []

    def copying_first(step):
        def call(*arguments):
            if len(has_saved) == 1:  # each copy is what a kill during the second save would leave
                killed.append(shutil.copytree(run, tmp_path / f"killed-{len(killed)}"))
            return step(*arguments)

        return call

    with monkeypatch.context() as patch:
        for name in ("fsync", "replace"):
            patch.setattr(os, name, copying_first(getattr(os, name)))
        vitdemo.train(data, run, epochs=3, listener=vitdemo.Listener(on_report=has_saved.append), **TINY_RUN)
    assert len(killed) >= 8
    for folder in killed:
        assert vitdemo.load(folder).labels == ("blue", "red")
        assert vitdemo.train(data, folder, resume=True).record.finished
        assert len(list(folder.iterdir())) == 5


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 99}, "newer"),
        ({"files": {"weights": "../../secret"}}, "files.weights"),
        ({"classes": ["one"]}, "1 classes"),
        ({"files": {}}, "missing"),
    ],
)
def test_a_damaged_run_says_so(tmp_path, change, cause):
    config = shutil.copytree(FORMAT_1, tmp_path / "run") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_bytes()) | change))
    with pytest.raises(InputError, match=cause):
        vitdemo.load(config.parent)


@pytest.mark.parametrize("wrong", [[None] * 5000, dict.fromkeys(map(str, range(5000)))], ids=["list", "dict"])
def test_many_wrong_entries_in_any_field_make_only_a_few_errors(wrong):
    """An error takes a kilobyte, so one for each entry would let a small upload fill a server's memory."""
    saved = json.loads((FORMAT_2 / "config.json").read_text())
    whole = Record.model_validate(saved).model_dump(mode="json")
    changes = [{field: wrong} for field in whole if field != "settings"]  # The settings may hold anything.
    changes += [{part: whole[part] | {field: wrong}} for part in ("model", "preprocessing") for field in whole[part]]
    for change in changes:
        with pytest.raises(ValidationError) as refusal:
            Record.model_validate(whole | change)
        assert refusal.value.error_count() < 10, refusal.value.errors()[0]["loc"]
