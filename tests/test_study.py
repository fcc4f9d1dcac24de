"""The tools for a study: any array over its picture, the figure of pictures by methods, and the manual's tables."""

import ast
import inspect
import re
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
import torch
from matplotlib.figure import Figure
from PIL import Image

import vitdemo
from tests.helpers import DOG, PAIR, model
from vitdemo import Edits, Explanation, InputError, View

MANUAL = (Path(__file__).parents[1] / "docs/api.md").read_text("utf-8")


@pytest.fixture(scope="module")
def wide():
    """Its grid is not square, so that swapped rows and columns would show."""
    return vitdemo.explain(model(), PAIR, 56)


def ramp(explanation):
    return torch.arange(explanation.grid[0] * explanation.grid[1]).view(explanation.grid).float()


def bar_labels(explanation, heat, **options):
    [bar] = explanation.plot(Figure().add_subplot(), heat, colour_bar=True, **options).child_axes
    return [text for _, text in sorted((label.get_position()[1], label.get_text()) for label in bar.get_yticklabels())]


def test_a_views_array_is_drawn_as_the_view_is(wide):
    edited = wide.edited(Edits(erased=(1, 7)))
    assert edited.overlay(edited.rollout()[-1].numpy()) == edited.overlay(View())
    assert edited.overlay(edited.class_map(), look="spotlight") == edited.overlay(View("class", look="spotlight"))
    assert np.array_equal(wide.plot(Figure().add_subplot(), ramp(wide)).images[0].get_array(), wide.overlay(ramp(wide)))


@pytest.mark.parametrize(
    "convert", [torch.Tensor.tolist, torch.Tensor.bfloat16, torch.Tensor.long, torch.Tensor.requires_grad_]
)
def test_any_kind_of_array_is_drawn_alike(wide, convert):
    assert wide.overlay(convert(ramp(wide))) == wide.overlay(ramp(wide))


def test_the_colour_bar_has_the_values_of_the_scale(wide):
    last = int(ramp(wide).max())
    assert bar_labels(wide, ramp(wide) + 5) == ["5", f"{last + 5}"]
    assert bar_labels(wide, ramp(wide) - 2) == [f"−{last - 2}", "0", f"{last - 2}"]
    assert bar_labels(wide, ramp(wide) - 2, signed=False) == ["−2", f"{last - 2}"]
    assert bar_labels(wide, ramp(wide), limits=(-1, 3)) == ["−1", "0", "3"]
    assert wide.overlay(ramp(wide), limits=(0, last)) == wide.overlay(ramp(wide) - 2, signed=False)
    plain, with_bar = (wide.overlay(ramp(wide), colour_bar=wanted) for wanted in (False, True))
    assert with_bar.width > plain.width and with_bar.crop((0, 0, *plain.size)) == plain


@pytest.mark.parametrize("missing", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_not_finite_leaves_the_photo_bare_and_the_scale_alone(wide, missing):
    heat = ramp(wide)
    heat[0, 1] = missing
    drawn, whole, bare = (np.asarray(wide.overlay(each)) for each in (heat, ramp(wide), View(look="photo")))
    height, width = np.floor_divide(drawn.shape[:2], wide.grid)
    expected = whole.copy()
    expected[:height, width : 2 * width] = bare[:height, width : 2 * width]
    assert np.array_equal(drawn, expected)


def test_what_is_no_map_is_refused(wide, tmp_path):
    for wrong in (ramp(wide).T, ramp(wide).flatten(), wide.rollout()):
        with pytest.raises(InputError, match=re.escape(f"it must be {list(wide.grid)}")):
            wide.overlay(wrong)
    for wrong in ("class", ramp(wide).cfloat(), [[1], [1, 2]]):
        with pytest.raises(InputError, match="real numbers"):
            wide.overlay(wrong)
    for options in ({"limits": (1, 1)}, {"limits": 3}, {"limits": (1, 2), "signed": True}, {"colorbar": True}):
        with pytest.raises(InputError, match=r"limits|no option"):
            wide.overlay(ramp(wide), **options)
    with pytest.raises(InputError, match="first argument"):
        wide.plot(ramp(wide))
    with pytest.raises(InputError, match=re.escape("overlay(array).save(path)")):
        wide.save(tmp_path / "map.png", ramp(wide))


def test_the_grid_has_a_row_for_each_picture_and_a_column_for_each_method(wide, tmp_path):
    rows = {"a $pair^$": wide, "dog": vitdemo.explain(model(), DOG, 56)}
    methods = {"Rollout": View(), "Own": ramp}
    figure = vitdemo.plot_grid(rows, methods, tmp_path / "maps.svg", width=3, colour_bar=True, shared_scale=True)
    assert [text.get_text() for text in figure.texts] == ["Picture", *methods, *rows]
    assert len(figure.axes) == 2 * 3 + 2 and "a $pair^$" in (tmp_path / "maps.svg").read_text("utf-8")
    assert [label.get_text() for label in figure.axes[-1].get_xticklabels()] == ["0", f"{ramp(wide).max():.0f}"]
    own = Image.fromarray(np.asarray(figure.axes[2].images[0].get_array()))
    alone = wide.overlay(ramp(wide)).resize(own.size, Image.Resampling.BOX)
    assert np.abs(np.asarray(own, float) - np.asarray(alone, float)).mean() < 6
    with pytest.raises(InputError, match="Column “Flat”, picture 0: The map has the shape"):
        vitdemo.plot_grid([wide], {"Flat": lambda each: ramp(each).flatten()})


@pytest.mark.slow
def test_the_study_of_the_manual_runs(tmp_path, monkeypatch, capsys):
    program = re.search(r"### For a study.*?```python\n(.*?)```", MANUAL, re.DOTALL)[1]
    assert len(program.splitlines()) < 15
    monkeypatch.chdir(tmp_path)
    exec(program, {})
    rollout, token_length = map(float, re.findall(r"gap (\S+)", capsys.readouterr().out))
    assert rollout > token_length and Path("maps.pdf").read_bytes().startswith(b"%PDF")


def table(heading):
    """Returns the cells of each row of the manual's table with this first heading."""
    lines = MANUAL.split(f"| {heading} |")[1].split("\n\n")[0].splitlines()[2:]
    return [line.strip("| ").split(" | ") for line in lines]


def test_the_manual_lists_the_fields_of_a_view():
    listed = [(name.strip("`"), ast.literal_eval(default.strip("`"))) for name, default, _ in table("Field of `View`")]
    assert listed == [(field.name, field.default) for field in fields(View)]


@pytest.mark.slow
def test_the_manual_gives_the_shape_of_every_array():
    explanation = vitdemo.explain(model(), PAIR)
    (rows, cols), (_, height, width) = explanation.grid, explanation.pixels.shape
    sizes = {"rows": rows, "cols": cols, "height": height, "width": width, "patches": rows * cols, "p": 16}
    sizes |= {"tokens": rows * cols + 1, "layers": 12, "heads": 3, "D": 192, "d": 64, "neurons": 768}
    sizes |= {"classes": 1000, "components": 28, "3": 3}
    described = set()
    for heading, owner in (("On an explanation", explanation), ("On `explanation.anatomy`", explanation.anatomy)):
        for names, description in table(heading):
            shapes = [text.split(", ") for text in re.findall(r"\[([^]]*)\](?!\()", description)]
            documented = {tuple(sizes.get(size) for size in shape) for shape in shapes}
            for name in re.findall(r"`(\w+)", names):
                described.add(name)
                assert {tuple(array.shape) for array in arrays_of(owner, name)} <= documented, name
    assert {name for name in vars(Explanation) if not name.startswith("_")} <= described


def arrays_of(owner, name):
    """Returns the tensors that an attribute gives. A method that returns some gets 0 for each required argument."""
    if name == "fit":  # Only a model with typed classes has it.
        return []
    value = getattr(owner, name)
    if inspect.ismethod(value):
        signature = inspect.signature(value)
        if not re.search("Tensor|Steps", str(signature.return_annotation)):
            return []
        value = value(*(0 for each in signature.parameters.values() if each.default is each.empty))
        return [value] if isinstance(value, torch.Tensor) else list(vars(value).values())
    return [value] if isinstance(value, torch.Tensor) else []
