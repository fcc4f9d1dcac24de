"""What a notebook gives `explain`, and what it shows."""

import io
import os
import shutil
import subprocess
import sys

import nbclient
import nbformat
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from PIL import Image

import vitdemo
from benchmarks.harness import ROOT
from tests.helpers import DOG, PAIR, close, model
from vitdemo.pictures import open_picture


@given(st.integers(5, 20), st.integers(5, 20), st.booleans(), st.booleans(), st.sampled_from(["u1", "i8", "f4", ">f8"]))
def test_every_form_of_an_array_is_the_same_picture(height, width, is_tensor, channels_come_first, dtype):
    pixels = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    array = (pixels / 255 if "f" in dtype else pixels).astype(dtype)
    array = array.transpose(2, 0, 1) if channels_come_first else array
    assert np.array_equal(open_picture(torch.from_numpy(array) if is_tensor and ">" not in dtype else array), pixels)


def test_files_lists_and_batches():
    expected = vitdemo.explain(model(), DOG).probabilities
    pixels = torch.from_numpy(np.array(Image.open(DOG))).permute(2, 0, 1)
    with DOG.open("rb") as file:
        file.read(10)
        some = vitdemo.explain(
            model(), [file, io.BytesIO(DOG.read_bytes()), pixels, pixels.numpy()[:, :, ::-1][:, :, ::-1]]
        )
    for explanation in [*some, *vitdemo.explain(model(), torch.stack([pixels, pixels]) / 255)]:
        close(explanation.probabilities, expected)
    assert vitdemo.explain(model(), []) == []


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        (torch.randn(3, 8, 8), "normalised=True"),
        (np.full((8, 8, 3), 200.0), "normalised=True"),
        (np.full((8, 8), np.nan), "not numbers"),
        (np.full((8, 8, 3), 300), "from 0 to 255"),
        (torch.zeros(8, 8, 5), r"shape \[8, 8, 5\]"),
        (np.array([["a"]]), "not a picture"),
        (io.StringIO(), "binary mode"),
        ([DOG, 3], "Picture 1 of the list"),
    ],
)
def test_other_things_are_refused_with_a_pointer(wrong, named):
    with pytest.raises(vitdemo.InputError, match=named):
        vitdemo.explain(model(), wrong)


def test_normalised_tensors_go_in_as_they_are():
    batch = torch.randn(2, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    for explanation, logits in zip(
        vitdemo.explain(model(), batch, normalised=True), model().logits(batch, (14, 14)), strict=True
    ):
        close(explanation.probabilities, logits.softmax(0))
    assert vitdemo.explain(model(), batch[0], 32, normalised=True).grid == (7, 7)


def test_a_bare_panel():
    explanation, view = vitdemo.explain(model(), PAIR), vitdemo.View("class", target="goldfish")
    axes = Figure().subplots()
    assert explanation.plot(axes, view) is axes and not axes.axison
    assert np.array_equal(axes.images[0].get_array(), explanation.overlay(view))
    assert explanation.overlay(view) != explanation.overlay()


@pytest.mark.parametrize("has_scripts", [True, False])
def test_an_explanation_shows_itself(browser, has_scripts):
    ours = vitdemo.load(model(), labels=[f"</script><b>{index}" for index in range(1000)])
    with browser.new_context(java_script_enabled=has_scripts) as context:
        page = context.new_page()
        page.set_content(vitdemo.explain(ours, DOG)._repr_html_())
        assert page.locator("img").count() == (not has_scripts) and not page.locator("b").count()
        if has_scripts:
            frame = page.frame_locator("iframe")
            frame.locator(".class").nth(1).click()
            assert "evidence for “</script><b>" in frame.locator(".caption").inner_text()


@pytest.mark.slow
def test_the_example_notebook_runs(tmp_path):
    notebook = nbformat.read(ROOT / "docs/own-model.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, timeout=200, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("iframe" in output.get("data", {}).get("text/html", "") for output in outputs)
    assert (tmp_path / "report.html").exists()
    shown = "".join(output.get("data", {}).get("text/plain", "") for output in outputs)
    assert "The strongest finding" in shown and "is better here by more than chance" in shown
    assert all(f"train/fine/scratched-{number}.png: labelled “fine”" in shown for number in range(4))


def run_the_install_cell(python, source, folder, **variables):
    cell = next(cell for cell in nbformat.read(ROOT / "docs/own-model.ipynb", 4).cells if cell.cell_type == "code")
    code = cell.source.replace('SOURCE = ""', f"SOURCE = {str(source)!r}")
    return subprocess.run(
        [python, "-I", "-c", code], cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )


def empty_environment(folder):
    subprocess.run([sys.executable, "-m", "venv", folder / "environment"], check=True)
    return folder / "environment/bin/python"


@pytest.mark.slow
def test_the_first_cell_installs_from_a_git_address_and_only_once(tmp_path):
    python, clone = empty_environment(tmp_path), tmp_path / "vitdemo"  # A folder of this name is not an installation.
    shutil.copytree(ROOT, clone, ignore=shutil.ignore_patterns(".*", "*.egg-info", "build", "node_modules", "runs"))
    commit = "git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm test"
    subprocess.run(commit, shell=True, cwd=clone, check=True)

    assert "Set SOURCE" in run_the_install_cell(python, "", tmp_path).stderr
    assert "pip could not install" in run_the_install_cell(python, tmp_path / "missing.zip", tmp_path).stderr
    done = run_the_install_cell(python, clone.as_uri(), tmp_path, PIP_NO_DEPS="1")
    assert "No restart is needed" in done.stdout, done.stderr
    again = run_the_install_cell(python, "", tmp_path)
    assert (again.returncode, again.stdout) == (0, "")
    check = "import vitdemo; assert (vitdemo.EXAMPLES / 'dog.jpg').exists()"
    subprocess.run([python, "-c", check], cwd=tmp_path, check=True)


@pytest.mark.slow
def test_the_first_cell_takes_a_zip_and_asks_for_a_restart_after_an_upgrade(tmp_path):
    def zipped_project(name, version, dependencies=()):
        folder = tmp_path / f"{name}-{version}"
        folder.mkdir()
        project = f"[project]\nname = {name!r}\nversion = {version!r}\ndependencies = {list(dependencies)}\n"
        (folder / "pyproject.toml").write_text(project)
        return shutil.make_archive(folder, "zip", tmp_path, folder.name)

    python = empty_environment(tmp_path)
    subprocess.run([python, "-m", "pip", "install", "-q", zipped_project("preinstalled", "1")], check=True)
    stand_in = zipped_project("vitdemo", "1", [f"preinstalled @ file://{zipped_project('preinstalled', '2')}"])
    assert "changed: preinstalled. Choose Runtime > Restart" in run_the_install_cell(python, stand_in, tmp_path).stderr
    assert run_the_install_cell(python, stand_in, tmp_path).returncode == 0
