"""An export says all that the page says, and all of it fits."""

import io
import re
import warnings
from base64 import b64decode
from itertools import permutations

import numpy as np
import pytest
import torch
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

import vitdemo
from benchmarks.harness import ask
from tests.helpers import DOG, PAIR, model
from vitdemo import Edits, View
from vitdemo.app.tabs.inside import StepRequest, inside, step_slide
from vitdemo.figures import fonts
from vitdemo.figures.animation import footer
from vitdemo.figures.bidi import in_reading_order
from vitdemo.figures.class_bars import value_text
from vitdemo.figures.colours import levels
from vitdemo.figures.explanation_slide import explanation_slide
from vitdemo.figures.export import render
from vitdemo.figures.overlay import fitted_picture, overlay
from vitdemo.inside.contents import STEPS
from vitdemo.pictures.credits import CREDITS

EDITS = Edits(shift=(-2, 0), erased=(5, 6))


def words_of(figure):
    texts = [*figure.texts, *(text for axes in figure.axes for text in axes.texts)]
    return " ".join(" ".join(text.get_text() for text in texts).split())


def words_of_svg(reply):
    """Matplotlib writes each line of text as a comment, before the outlines of its letters."""
    return " ".join(" ".join(re.findall("<!-- (.*?) -->", b64decode(reply["file"]).decode())).split())


def test_a_figure_has_the_changes_the_searched_class_and_the_notes():
    explanation = vitdemo.explain(model(), DOG, 56, edits=EDITS)
    said = words_of(explanation_slide(explanation, View("class", target="teapot", sinks=True)))
    assert ("▲" in said or "▼" in said) and said.count("teapot") == 2 and "attention sinks" in said
    assert "The picture is shifted 2 px left. 2 patches are erased." in said
    assert b"2 patches are erased." in render(explanation, "html")


@pytest.mark.parametrize("word", ["a long name ", "long" * 3])
def test_long_names_stay_inside_the_figure_and_off_the_filmstrip(word):
    named = vitdemo.load("vit-ti16", labels=[f"{word * 8}{index}" for index in range(1000)])
    named.title = word * 20
    figure = explanation_slide(vitdemo.explain(named, DOG, 56, edits=EDITS), View(sinks=True))
    FigureCanvasAgg(figure).draw()
    boxes = [text.get_window_extent() for text in figure.texts]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(box.overlaps(axes.bbox) for box in boxes for axes in figure.axes)


def test_a_hole_is_blank_in_every_frame_of_a_gif():
    gif = Image.open(io.BytesIO(render(vitdemo.explain(model(), DOG, 56, edits=Edits(erased=(5,))), "gif")))
    for frame in range(gif.n_frames):
        gif.seek(frame)
        assert np.abs(np.array(gif.convert("RGB").getpixel((240, 240))) - 128).max() < 12


def test_holes_do_not_set_the_colour_scale():
    heat, holes = torch.tensor([[100.0, 2], [0, 4]]), torch.tensor([[True, False], [True, False]])
    assert levels(heat, holes=holes).tolist() == [[0, 0], [0, 255]]


def test_a_few_outliers_do_not_take_the_scale():
    heat = torch.linspace(0, 1, 196).view(14, 14)
    heat[0, 1:4] = 1000
    assert levels(heat).flatten().median() > 120
    assert levels(torch.eye(14)[:1].T @ torch.eye(14)[:1]).sum() == 255  # a lone peak is still seen


def test_a_signed_map_has_zero_in_the_middle_and_one_scale():
    assert levels(torch.tensor([[-1.0, 0], [2, 0.5]]), is_signed=True).tolist() == [[65, 128], [255, 160]]


def test_no_colour_of_the_photo_shows_under_heat_and_none_of_the_map_in_the_other_looks():
    explanation = vitdemo.explain(model(), Image.new("RGB", (64, 64), "lime"), 56)
    picture, heat = fitted_picture(explanation, 64), torch.arange(0, 256, 16).view(4, 4).byte()

    def drawn(**look):
        return np.array(overlay(explanation, View(grid_lines=False, **look), picture, heat)).astype(int)

    assert (drawn(opacity=0) == 150).all()
    assert (drawn(look="photo") == (0, 255, 0)).all()
    lit = drawn(look="spotlight")
    assert not lit[..., [0, 2]].any() and lit[0, 0, 1] < 50 and lit[-1, -1, 1] == 255


@pytest.mark.parametrize(
    ("step", "aside", "settings"),
    [(6, False, "· layer 4 of 12 · head 2 of 3"), (7, False, "· layer 4 of 12"), (9, True, "· layer 4 of 12")],
)
def test_a_step_has_its_settings_formula_and_sentences(step, aside, settings):
    explanation = vitdemo.explain(model(), DOG, 56)
    scene = StepRequest(picture="", model="", step=step, aside=aside, view=View("attention", layer=3, head=1))
    on_the_page, said = next(inside(explanation, scene)), words_of(step_slide(explanation, scene))
    assert f"{on_the_page['title']} · ViT-Ti/16 · patch size 56 {settings}" in said
    for words in (on_the_page["formula"], on_the_page["shapes"], *on_the_page["sentences"]):
        assert " ".join(words.split()) in said


@pytest.mark.parametrize("step", range(len(STEPS)))
def test_nothing_covers_a_colour_scale_on_a_wide_photo(step):
    figure = step_slide(
        vitdemo.explain(model(), PAIR, 32), StepRequest(picture="", model="", step=step, view=View(layer=3))
    )
    FigureCanvasAgg(figure).draw()
    scales = {axes: [scale.get_tightbbox() for scale in axes.child_axes] for axes in figure.axes}
    assert all(box.x1 <= figure.bbox.x1 for boxes in scales.values() for box in boxes)
    assert not any(box.overlaps(other.bbox) for axes, other in permutations(scales, 2) for box in scales[axes])


def test_a_gif_names_both_classes_and_the_head():
    explanation = vitdemo.explain(model(), PAIR, 56)
    said = words_of(footer(explanation, View("class", target="goldfish", against="tabby"), 0, 480))
    assert re.search(r"goldfish <?[\d.]+% against tabby cat <?[\d.]+%", said)
    assert "blue patches for the second" in said
    said = words_of(footer(explanation, View("attention", head=2), 4, 480))
    assert "patch size 56 · layer 5 of 12" in said and "This is attention head 3." in said


def test_the_photo_alone_is_not_described_as_a_map():
    assert "contributed" not in words_of(explanation_slide(vitdemo.explain(model(), DOG, 56), View(look="photo")))


def test_compare_exports_the_classes_changes_layer_and_costs_of_its_panels(client):
    scene = {"model": "vit-ti16", "patch_size": 56, "edits": {"erased": [5, 6]}, "view": {"kind": "rollout"}}
    other = {"model": "vit-ti16", "patch_size": 32}
    said = words_of_svg(ask(client, "export_columns", **scene, others=[other], depth=0.5, export="svg"))
    assert "▲" in said and "▼" in said and said.count("By layer 6,") == 2
    for panel in (ask(client, "column", **scene), ask(client, "column", **scene, beside=other)):
        for row in panel["classes"]:
            assert " ".join(f"{row['label']} {value_text(row)}".split()) in said
        costs = f"{panel['tokens']} tokens · {panel['parameters'] / 1e6:.1f} M parameters · {panel['gigaflops']:#.3g}"
        assert re.search(rf"{costs} GFLOPs · [\d.]+ ms", said)


def test_every_export_credits_the_photo_whose_licence_requires_it(client):
    spaniels, credit = (vitdemo.EXAMPLES / "spaniels.jpg").read_bytes(), CREDITS["spaniels"].text
    explanation, dog = (vitdemo.explain(model(), picture, 56, edits=EDITS) for picture in (spaniels, DOG))
    slide = step_slide(explanation, StepRequest(picture="", model="", step=1))
    beside = footer(dog.paired_with(explanation), View("features"), 0, 640)
    assert all(
        credit in words_of(each)
        for each in (explanation_slide(explanation, View()), footer(explanation, View(), 0, 480), slide, beside)
    )
    assert b"Aitzol Berasategi" in render(explanation, "html") and "Photo:" not in words_of(footer(dog, View(), 0, 480))
    setup = {"model": "vit-ti16", "patch_size": 56}
    reply = ask(client, "export_columns", picture="spaniels", **setup, others=[setup], export="svg")
    assert words_of_svg(reply).count(credit) == 2

    rows = [line.split("|") for line in (vitdemo.EXAMPLES / "CREDITS.md").read_text("utf-8").splitlines()]
    assert {row[1].strip(" `") for row in rows if ".jpg" in "".join(row) and "CC0" not in row[3]} == {
        f"{name}.jpg" for name in CREDITS
    }


def test_names_that_need_two_fonts_have_no_boxes(monkeypatch):
    """Matplotlib's own list lacks the Chinese font here, as it does when the font was installed later."""
    installed = font_manager.fontManager.ttflist
    others = [font for font in installed if not font_manager.get_font(font.fname).get_char_index(ord("犬"))]
    if all("Last Resort" in font.name for font in installed if font not in others):
        pytest.skip("No font with Chinese is installed.")
    monkeypatch.setattr(font_manager.fontManager, "ttflist", others)
    for cached in (fonts._installed_fonts, fonts._families_with):
        cached.cache_clear()
    named = vitdemo.load("vit-ti16", labels=[f"金毛犬 no. {index}" for index in range(1000)])
    explanation = vitdemo.explain(named, DOG, 56)
    chart = step_slide(explanation, StepRequest(picture="", model="", step=9))
    with warnings.catch_warnings(action="error", category=UserWarning):  # matplotlib warns of each box
        for figure in (
            explanation_slide(explanation, View("class")),
            footer(explanation, View(), 0, 480),
            chart,
            explanation.anatomy.figure("lens"),
        ):
            FigureCanvasAgg(figure).draw()


def test_each_line_keeps_the_sentences_direction_and_a_quoted_name_keeps_its_own():
    assert in_reading_order("Why “犬”?") == "Why “犬”?"
    assert in_reading_order("Why “שמש\n2” now?") == "\u200eWhy “\u202bשמש\u202c\n\u200e\u202b2\u202c\u200e” now?"
    assert in_reading_order("ViT שמש") == "\u200fViT שמש"
