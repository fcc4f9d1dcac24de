"""For one scene and one picture, every interface gives the library's answer. test_talk_one_answer.py covers talks."""

import io
import json
import random
import re
from base64 import b64decode
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import torch
from gradio_client import Client, handle_file
from PIL import Image
from typer.testing import CliRunner

import vitdemo
from benchmarks.harness import settled
from benchmarks.screen import assert_librarys_answer, read_screen, scene_of
from tests.helpers import close
from tests.helpers.pages import point, upload
from tests.helpers.scenes import GO_TO, SHAPES, photo, random_scene
from vitdemo import cli
from vitdemo.explaining.explanation import summary_of
from vitdemo.explaining.kinds import KINDS
from vitdemo.figures import FORMATS
from vitdemo.figures.class_rows import class_rows
from vitdemo.figures.export import render

EXPORT_LABELS = {"png": "PNG figure", "svg": "SVG figure", "pdf": "PDF figure", "gif": "GIF", "html": "Interactive"}


def cases(quick, slow):
    """Each case is a shape of photo and the seeds of its scenes. The quick tests take the first seeds of one shape."""
    count = len(SHAPES)
    return [
        pytest.param(
            shape,
            range(first + place, last, count),
            marks=[pytest.mark.slow] * (first > 0 or shape != "tall"),
            id=f"{shape}-from-{first}",
        )
        for first, last in ((0, quick), (quick, slow))
        for place, shape in enumerate(SHAPES)
    ]


def shown_explanation(scene, picture):
    """The library's explanation for what Explore shows, where the Features view may have a second picture."""
    explanation = scene.explain(picture)
    if scene.view.kind != "features" or not scene.second:
        return explanation
    second = vitdemo.explain(
        explanation.model, vitdemo.EXAMPLES / f"{scene.second}.jpg", scene.patch_size, adapted=scene.adapted
    )
    return explanation.paired_with(second)


def assert_same_file(got, expected, file_format):
    """Another number of threads can round the last bit of a map otherwise, so pictures may differ very slightly."""
    if file_format in ("png", "gif"):
        first, second = (np.asarray(Image.open(io.BytesIO(each)).convert("RGB"), float) for each in (got, expected))
        assert first.shape == second.shape and np.abs(first - second).mean() < 0.05
    elif file_format == "html":
        first, second = (
            json.loads(re.search(rb'id="explanation">(.*?)</script>', each)[1]) for each in (got, expected)
        )
        assert (first["view"], first["picture"]) == (second["view"], second["picture"])
        for key in ("captions", "edit_note", "holes", "target", "against"):
            assert first["result"][key] == second["result"][key]
        assert first["result"]["classes"] == [pytest.approx(row, abs=1e-4) for row in second["result"]["classes"]]
        maps = (np.array([[*b64decode(layer)] for layer in each["result"]["maps"]]) for each in (first, second))
        assert np.abs(np.subtract(*maps)).max() <= 1
    else:  # these hold a date or random names
        assert got[:5] == expected[:5] and len(got) == pytest.approx(len(expected), rel=0.005)


def show(page, scene, picture_name, tab):
    """Goes to the scene as Back does, and points at it for a while."""
    page.evaluate(GO_TO, scene.query(picture_name, tab))
    settled(page, tab)
    for x, y in ((0.3, 0.4), (0.7, 0.6)):
        point(page, x, y, f".{tab} .stage canvas")
    page.mouse.move(1, 1)
    screen = read_screen(page)
    assert scene_of(page)["example"] == picture_name and not page.locator(".notice").count()
    assert_librarys_answer(page, screen, {}, scene.model)
    return screen


def exported(page, tab, file_format):
    page.locator(f".{tab} summary", has_text="Export").first.click()
    with page.expect_download() as download:
        page.locator(f".{tab}").get_by_role("button", name=EXPORT_LABELS[file_format]).click()
    return Path(download.value.path()).read_bytes()


def assert_shows_classes(viewer, explanation, view):
    rows = class_rows(explanation, view)
    assert (viewer["classes"], viewer["values"]) == ([row["label"] for row in rows], [row["text"] for row in rows])


@pytest.mark.parametrize(("shape", "seeds"), cases(quick=3, slow=3 + 3 * len(KINDS)))
def test_explore_compare_and_their_exports(visit, shape, seeds):
    page, picture = visit("?model=vit-ti16&patch=56", metered=False), photo(shape)
    upload(page, picture)
    page.wait_for_function("history.state.vitdemo.query.includes('example=own')")
    name = scene_of(page)["example"]
    for seed in seeds:
        scene, file_format = random_scene(seed), FORMATS[seed % len(FORMATS)]
        explanation = shown_explanation(scene, picture)
        [explore] = show(page, scene, name, "explore")["viewers"]
        assert_shows_classes(explore, explanation, scene.view)
        assert_same_file(
            exported(page, "explore", file_format), render(explanation, file_format, scene.view), file_format
        )

        panels = show(page, scene, name, "compare")["viewers"]
        assert panels[0]["values"] == panels[1]["values"]  # the twins
        for panel, measured in zip(panels, scene.compare(picture), strict=True):
            assert_shows_classes(panel, measured.seen, vitdemo.View())


@pytest.fixture(scope="module")
def api(app):
    return Client(app.url, verbose=False, analytics_enabled=False)


@pytest.mark.parametrize(("shape", "seeds"), cases(quick=len(KINDS), slow=4 * len(KINDS)))
def test_the_http_api(api, tmp_path, shape, seeds):
    (file := tmp_path / "photo.jpg").write_bytes(photo(shape))
    for seed in seeds:
        scene = random_scene(seed)
        explanation, options = scene.explain(file), asdict(scene.view)
        kind, target = options.pop("kind"), options.pop("target")
        options |= asdict(scene.edits) | {"adapted": scene.adapted}
        arguments = handle_file(file), scene.model, scene.patch_size, kind, target and str(target), options
        answer = api.predict(*arguments, api_name="/compute_map")
        assert_same_record(answer, explanation, scene.view)
        if seed % 3 == 0:
            drawn = Path(api.predict(*arguments, "png", api_name="/draw_map")).read_bytes()
            assert_same_file(drawn, render(explanation, "png", scene.view), "png")
        if seed % 3 == 1 and kind != "features" and explanation.model.labels:
            *_, curves = scene.view.deletion_steps(explanation)
            assert api.predict(*arguments, api_name="/test_map")["gap"] == pytest.approx(curves.gap, abs=1e-3)


def assert_same_record(record, explanation, view):
    expected = summary_of(explanation)
    assert record["grid"] == expected["grid"]
    assert record["predictions"] == [pytest.approx(each, abs=1e-4) for each in expected["predictions"]]
    values = torch.tensor(view.record(explanation)["values"])
    close(torch.tensor(record["map"]["values"]), values, 1e-3 * float(values.abs().max()))


@pytest.mark.parametrize("seed", range(len(KINDS)))
def test_the_command_line(tmp_path, seed):
    """It has no options for edits, the rule of classic rollout, or how the map is drawn."""
    scene = random_scene(seed)
    (file := tmp_path / "photo.jpg").write_bytes(photo(random.Random(seed).choice([*SHAPES])))
    view = scene.view
    numbers = {"--class": view.target, "--against": view.against, "--patch": view.patch}
    numbers |= {f"--{name}": value + 1 for name in ("layer", "head") if (value := getattr(view, name)) is not None}
    arguments = ["explain", file, "--json", "--model", scene.model, "--patch-size", scene.patch_size]
    arguments += ["--map", view.kind, *["--fine"] * view.fine, *["--bare"] * (not scene.adapted)]
    arguments += [word for pair in numbers.items() if pair[1] is not None for word in pair]
    record = json.loads(CliRunner().invoke(cli.app, list(map(str, arguments)), catch_exceptions=False).stdout)
    plain = vitdemo.View(**asdict(view) | {"fusion": "mean", "discard": 0})
    assert_same_record(record, scene.explain(file).edited(vitdemo.Edits()), plain)
