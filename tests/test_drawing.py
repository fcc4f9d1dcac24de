"""A map, a set of class bars or a figure of Inside looks the same by whichever road it is drawn."""

import base64

import numpy as np
import pytest
import torch
from matplotlib.patches import Rectangle

import vitdemo
from tests.helpers import PAIR, leaves, model
from vitdemo import Edits, View
from vitdemo.figures import parts
from vitdemo.figures.class_bars import value_text
from vitdemo.figures.explanation_slide import explanation_slide
from vitdemo.figures.overlay import overlay
from vitdemo.figures.payload import class_rows
from vitdemo.figures.slides import draw_slide
from vitdemo.inside import attention, classifier, depth, embedding
from vitdemo.inside.step import Focus

FOCUS = Focus(patch=3, layer=5, head=0, seed=0)


@pytest.fixture(scope="module")
def wide():
    """Its grid is not square, so that swapped rows and columns would show."""
    return vitdemo.explain(model(), PAIR, 56)


def images_of(figure):
    return [np.asarray(image.get_array()) for axes in figure.axes for image in axes.images]


def test_a_slide_draws_a_map_as_overlay_does(wide):
    part = parts.heat_map("", 2, torch.rand(wide.grid), opacity=0.5)
    [on_slide] = images_of(draw_slide(part, "", wide.image, wide.grid))
    levels = torch.tensor(list(base64.b64decode(part["levels"])), dtype=torch.uint8).view(wide.grid)
    picture = wide.image.resize(on_slide.shape[1::-1], resample=2)
    assert np.array_equal(on_slide, overlay(wide, View(opacity=0.5), picture, levels))


def test_class_bars_say_the_same_on_both_kinds_of_slide(wide):
    edited = wide.edited(Edits(erased=(1, 2, 8)))
    rows = class_rows(edited, View())
    for figure in (explanation_slide(edited, View()), draw_slide(parts.class_bars("", rows), "")):
        texts = "|".join(text.get_text() for text in figure.texts)
        assert "|".join(f"{row['label']}|{value_text(row)}" for row in rows) in texts
        boxes = [artist for artist in figure.artists if isinstance(artist, Rectangle)]
        ticks = [artist for artist in figure.artists if not isinstance(artist, Rectangle)]
        for row, track, bar, tick in zip(rows, boxes[::2], boxes[1::2], ticks, strict=True):
            assert bar.get_width() / track.get_width() == pytest.approx(row["probability"])
            assert (tick.get_xdata()[0] - track.get_x()) / track.get_width() == pytest.approx(row["before"])


@pytest.mark.parametrize(("name", "make"), [("filters", embedding.filters), ("positions", embedding.sine_positions)])
def test_anatomy_figures_have_the_images_of_the_steps(wide, name, make):
    [part] = [leaf for leaf in leaves(make(wide, FOCUS).figure) if leaf["kind"] == "image"]
    [image] = images_of(wide.anatomy.figure(name))
    assert image.shape[:2] == part["shape"] and image.tobytes() == base64.b64decode(part["rgb"])


@pytest.mark.parametrize(("name", "make"), [("distance", depth.attention_distance), ("lens", classifier.classifier)])
def test_anatomy_figures_have_the_curves_of_the_steps(wide, name, make):
    [part] = [leaf for leaf in leaves(make(wide, FOCUS).figure) if leaf["kind"] == "chart"]
    lines = {line.get_label(): line.get_xydata() for line in wide.anatomy.figure(name).axes[0].lines}
    assert all(np.array_equal(lines[series["name"]], series["points"]) for series in part["series"])


def test_the_figure_of_heads_has_the_titles_and_scales_of_the_step(wide):
    maps = leaves(attention.heads(wide, FOCUS).figure)
    figure = wide.anatomy.figure("heads", FOCUS.layer, FOCUS.patch)
    assert [text.get_text() for text in figure.texts][-3:] == [each["title"] for each in maps]
    assert [axes.child_axes[0].get_ylim() for axes in figure.axes] == [(0, each["scale"]["high"]) for each in maps]
