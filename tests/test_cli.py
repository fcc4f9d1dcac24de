import json
import shutil
import signal
import subprocess
import sys

import pytest
from PIL import Image
from typer.testing import CliRunner

import vitdemo
from benchmarks.common import VITDEMO
from benchmarks.harness import ROOT
from tests.helpers import DOG, PAIR, model, write_classes
from vitdemo.cli import app


def run(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)])


def explain(*arguments):
    return run("explain", "--model", "vit-ti16", *arguments)


def test_help_imports_nothing_heavy():
    code = "import sys, vitdemo.cli; print({'torch', 'gradio', 'numpy', 'PIL'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "set()\n"


def test_a_folder_with_a_bad_file(tmp_path):
    for name in ("a/dog.jpg", "b/dog.JPG", "$(x) `y`.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(DOG, tmp_path / name)
    (tmp_path / "a/bad.png").write_bytes(b"%PDF")
    (tmp_path / "a/notes.txt").write_text("x")
    result = explain(
        tmp_path,
        "--json",
        "--patch-size",
        32,
        "--precision",
        "fp32",
        "--out",
        tmp_path / "out",
        "--format",
        "gif",
    )
    lines, expected = [*map(json.loads, result.stdout.splitlines())], vitdemo.explain(model(), DOG, 32)
    assert (
        result.exit_code == 1
        and "bad.png: This is a PDF" in result.stderr
        and "notes.txt: This is text" in result.stderr
    )
    assert [set(line) for line in lines] == [{"file", "model", "patch_size", "grid", "predictions", "rollout"}] * 3
    assert lines[0]["predictions"][0]["probability"] == pytest.approx(expected.top(1)[0].probability, abs=1e-4)
    assert [Image.open(file).n_frames for file in (tmp_path / "out").iterdir()] == [12] * 3


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF"), ("html", b"<!doctype")]
)
def test_a_class_map_in_each_format(tmp_path, suffix, start):
    result = explain(
        PAIR, "--class", "tabby cat", "--map", "chefer", "--json", "--out", out := tmp_path / f"map.{suffix}"
    )
    assert json.loads(result.stdout)["map"]["class"]["index"] == 281
    assert out.read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--layer", 13], "1 to 12"),
        (["--head", 0], "1 to 3"),
        (["--class", "dogg"], "0 to 999"),
        (["--patch-size", 9], "8, 14"),
        (["--out", "x.jpg"], ".png"),
    ],
)
def test_wrong_options(options, message):
    error = explain(DOG, *options).exception
    assert isinstance(error, vitdemo.InputError) and message in str(error)


def test_a_picture_is_never_replaced_by_its_figure(tmp_path):
    Image.open(DOG).save(path := tmp_path / "dog.png")
    assert "would replace" in str(explain(path, "--out", path).exception)
    assert Image.open(path).size == Image.open(DOG).size


@pytest.mark.slow
def test_ctrl_c_keeps_the_run_and_it_evaluates(tmp_path):
    data = write_classes(tmp_path / "data")
    with subprocess.Popen(
        [*VITDEMO, "train", data, "--out", tmp_path / "run", "--epochs", "400", "--width", "32"],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        lines = [process.stdout.readline().split() for _ in range(9)]  # up to the third report
        assert lines[:4] == [
            ["2", "classes:"],
            ["training", "held", "out", "class"],
            ["5", "1", "blue"],
            ["5", "1", "red"],
        ]
        process.send_signal(signal.SIGINT)
        assert "Stopped and saved" in process.stdout.read()
    result = json.loads(run("evaluate", tmp_path / "run", data, "--json", "--device", "cpu").stdout)
    assert (result["accuracy"], result["counts"]) == (1, {"blue": 1, "red": 1}) and "too few" in result["notes"][0]
    assert "Training accuracy: 100.0% of 10" in run("evaluate", tmp_path / "run", data, "--on", "training").stdout
