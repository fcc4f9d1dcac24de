"""`vitdemo evaluate` asks the four questions, and gives the same answers as Python."""

import json
import signal
import subprocess
from functools import partial

import pandas as pd
import pytest
from typer.testing import CliRunner

import vitdemo
from benchmarks.common import VITDEMO
from benchmarks.harness import ROOT
from tests.helpers.labelled_pictures import always_answering, blotches, load_tiny, tiny_network
from vitdemo.cli import app

pytestmark = pytest.mark.slow


@pytest.fixture
def folder(tmp_path):
    for seed, name in enumerate(["train/ant", "train/bee", "test/ant", "test/bee"]):
        (tmp_path / "data" / name).mkdir(parents=True)
        for number, picture in enumerate(blotches(10 if "bee" in name else 2, seed)):
            picture.save(tmp_path / "data" / name / f"{number}.png")
    always_answering(0, ["ant", "bee"]).save(tmp_path / "old")
    always_answering(0, ["bee", "ant"]).save(tmp_path / "new")
    return tmp_path


def evaluate(*arguments):
    return CliRunner().invoke(app, ["evaluate", *map(str, arguments), "--precision", "fp32"])


def test_all_four_questions(folder):
    data, report = folder / "data", folder / "report.html"
    questions = ["--before", folder / "old", "--training-data", data, "--findings-for", "bee", "--under", "grey"]
    result = json.loads(evaluate(folder / "new", data, *questions, "--json", "--out", report).stdout)

    before, after = (vitdemo.evaluate(vitdemo.load(folder / name, "fp32"), data) for name in ("old", "new"))
    comparison, findings, neighbours = (
        before.compare(after),
        after.findings("bee"),
        after.nearest(after.mistakes()[0], data, 3),
    )
    assert result["comparison"] == comparison.to_dict() and len(comparison.fixed) == 10
    assert result["mistakes"][0]["similar"] == [each.to_dict() for each in neighbours]
    assert result["findings"][0]["verdict"] == findings.verdict and result["training_data"]["pictures"] == 12
    assert result["under"]["grey"]["classes"] == after.under("grey").to_dict()["classes"]
    page = report.read_text("utf-8")
    assert all(text in page for text in ("McNemar", neighbours[0].file, "may also depend on things", "grey"))

    printed = evaluate(folder / "new", data, *questions, "--mistakes", "2").stdout
    for text in (comparison.verdict, findings.verdict, neighbours[0].sentence, "from “ant” to “bee”", "and 8 more"):
        assert text in printed
    assert "add --out report.html" in printed


def test_a_regressor_with_a_second_table(folder):
    for split in ("train", "test"):
        files = sorted(folder.glob(f"data/{split}/*/*"))
        values = {"years": [number + 0.5 for number in range(12)], "other": [number / 7 for number in range(12)]}
        pd.DataFrame({"file": files} | values).to_csv(folder / f"{split}.csv", index=False)
    for seed, name in enumerate(("old", "new")):
        load_tiny(tiny_network(1, seed), ["age"], task="regression").save(folder / name, overwrite=True)
    common = [folder / "new", folder / "test.csv", "--label-column", "years"]
    ended = evaluate(*common, "--before", folder / "old", "--training-data", folder / "train.csv", "--under", "blur")
    assert "paired permutation test" in ended.stdout and "The most similar of 12 pictures" in ended.stdout
    assert "is a regressor" in str(evaluate(*common, "--findings").exception)


def test_wrong_options_are_refused_before_the_scoring(folder):
    for options, named in [
        (["--under", "sepia"], "choose from grey"),
        (["--training-data", folder / "gone"], "no folder"),
        (["--before", folder / "old", "--before-architecture", "resnet18"], "only with a file"),
    ]:
        ended = evaluate(folder / "new", folder / "data", *options)
        assert named in str(ended.exception) and not ended.stdout


@pytest.mark.parametrize("option", ["--findings-for", "--shortcut"])
def test_a_mistyped_class_is_refused_before_any_other_question(folder, option):
    ended = evaluate(folder / "new", folder / "data", "--before", folder / "old", "--under", "grey", option, "bea")
    assert "There is no class 'bea'" in str(ended.exception)
    assert "Accuracy" in ended.stdout and "From old" not in ended.stdout and "grey" not in ended.stdout


def test_a_refusal_of_the_earlier_model_names_it(folder):
    always_answering(0, ["cat", "dog"]).save(folder / "pets")
    ended = evaluate(folder / "new", folder / "data", "--before", folder / "pets")
    assert str(ended.exception).startswith("The earlier model, pets, cannot be scored. No class of the data")


def test_ctrl_c_keeps_the_finished_answers(folder):
    (folder / "data/test/ant/broken.png").write_bytes(b"no")  # The line about it shows that the scoring is over.
    endless = ["--shortcut", "bee"] * 5000
    command = [*VITDEMO, "evaluate", folder / "new", folder / "data", *endless, "--json", "--out", folder / "r.html"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    hears_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A shell's background job would ignore it.
    with subprocess.Popen(command, cwd=ROOT, preexec_fn=hears_ctrl_c, **pipes) as process:
        assert "Left out" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        printed, errors = process.communicate()
    result = json.loads(printed)
    assert process.returncode == 130 and result["stopped"] and result["pictures"] == 12
    assert "Stopped." in errors and "Traceback" not in errors and (folder / "r.html").exists()
