"""Builds the Compare tab's figures: one set-up's panel in an export, and the charts of a sweep over patch sizes."""

from collections.abc import Sequence
from typing import Literal

from torch import Tensor

from vitdemo.explaining.comparison import Measured, measure
from vitdemo.explaining.explanation import Explanation
from vitdemo.explaining.view import View
from vitdemo.figures import captions
from vitdemo.figures.class_rows import class_rows
from vitdemo.figures.overlay import main_panel
from vitdemo.figures.part_types import ChartAxis, ChartPart, ChartPoint, ChartSeries, GroupPart
from vitdemo.figures.parts import chart, class_bars, column, image, row, value_axis, words
from vitdemo.loading.catalogue import CATALOGUE
from vitdemo.model.loaded import Model
from vitdemo.pictures.framing import to_tensor

PANEL_SIDE = 600  # pixels
# These are top-1 accuracies by patch size on 507 photos, from benchmarks/patch_sizes.py.
ACCURACY = {
    "vit-ti16": {8: 89.9, 14: 90.3, 16: 89.0, 28: 69.4, 32: 65.9, 56: 34.5},
    "vit-s16": {8: 92.9, 14: 94.7, 16: 94.1, 28: 89.3, 32: 83.6, 56: 52.9},
    "vit-b16": {8: 95.3, 14: 95.7, 16: 96.4, 28: 91.7, 32: 91.1, 56: 64.1},
}
ACCURACY_WITHOUT_ADAPTERS = {
    "vit-ti16": {8: 86.6, 28: 63.1, 32: 53.1, 56: 21.3},
    "vit-s16": {8: 90.7, 28: 80.7, 32: 71.2, 56: 27.4},
    "vit-b16": {8: 91.7, 28: 91.3, 32: 88.4, 56: 50.9},
}
TRAINED_AT_EACH_SIZE = ("vit-b8", "vit-b16", "vit-b32")
SIZE_LABEL = "patch size, in pixels"
SWEEP_NOTE = (
    "Smaller patches cost more. They are more accurate only if the model was trained on them, as B/32, B/16 and B/8 "
    "were. A model does best near the patch size of its training. The 507 photos are easier than ImageNet’s own test."
)


def compare_panel(explanation: Explanation, view: View, levels: Tensor, layer: int) -> GroupPart:
    """Returns one set-up's map, classes, costs and caption, one above another."""
    pixels = to_tensor(main_panel(explanation, view, levels, layer, PANEL_SIDE)).movedim(0, -1)
    return column(
        image(captions.setup(explanation), pixels / 255, grow=3),
        class_bars("", class_rows(explanation, view), grow=1.3),
        words(captions.costs(measure(explanation)), grow=0.3),
        words(captions.with_notes(explanation, view, layer), grow=0.9),
    )


def sweep_figure(measured: Sequence[Measured]) -> GroupPart:
    """Returns charts of this picture at each patch size, above charts of the accuracy at those sizes.

    The first measurement is at the model's own size. Its top class, or a regressor's first value, is followed
    through the others.
    """
    model = measured[0].seen.model
    x_axis = _size_axis(model, model.patch_sizes)

    def picture_chart(y_axis: ChartAxis, colour: int, values: Sequence[float]) -> ChartPart:
        by_size = {each.seen.patch_size: value for each, value in zip(measured, values, strict=True)}
        return chart(x_axis, y_axis, [_line(by_size, colour)], cursor=model.patch_size)

    charts = [
        picture_chart(ChartAxis(label="Cost in GFLOPs"), 1, [each.gigaflops for each in measured]),
        picture_chart(ChartAxis(label="Measured time in ms"), 3, [each.milliseconds for each in measured]),
    ]
    if model.capabilities.classes:
        index, label, _ = measured[0].seen.prediction()
        answers = [float(model.confidence(each.seen.logits)[index]) for each in measured]
        if model.task.gives_values:
            charts.insert(0, picture_chart(value_axis(f"Predicted “{label}”", answers), 0, answers))
        else:
            y_axis = ChartAxis(label=f"Probability of “{label}”", high=100, unit="%")
            charts.insert(0, picture_chart(y_axis, 0, [100 * answer for answer in answers]))
    return column(row(*charts), row(_measured_accuracy(model), _published_accuracy()), words(SWEEP_NOTE))


def _size_axis(model: Model, marks: Sequence[int]) -> ChartAxis:
    return ChartAxis(label=SIZE_LABEL, low=0, high=max(*model.patch_sizes, 56) + 2, marks=list(marks))


def _line(by_size: dict[int, float], colour: int, style: Literal["line", "dashed"] = "line") -> ChartSeries:
    return ChartSeries(points=[*sorted(by_size.items())], colour=colour, style=style)


def _measured_accuracy(model: Model) -> ChartPart:
    """Charts one set of weights at every patch size. ViT-S/16 stands in for a model that was not measured."""
    name = model.name if model.name in ACCURACY else "vit-s16"
    default = _line(ACCURACY[name], 0)
    without_adapters = _line(ACCURACY[name] | ACCURACY_WITHOUT_ADAPTERS[name], 2, "dashed")
    default["name"], without_adapters["name"] = "by default", "without adapters"
    y_axis = ChartAxis(label=f"Accuracy of {CATALOGUE[name].title} on 507 photos:", high=100, unit="%")
    return chart(_size_axis(model, list(ACCURACY[name])), y_axis, [default, without_adapters])


def _published_accuracy() -> ChartPart:
    """Charts models that differ only in the patch size that they were trained at."""
    entries = {CATALOGUE[name].config.patch_size: CATALOGUE[name] for name in TRAINED_AT_EACH_SIZE}
    points: list[ChartPoint] = [
        (size, entry.accuracy, entry.title.removeprefix("ViT-")) for size, entry in entries.items() if entry.accuracy
    ]
    return chart(
        ChartAxis(label=SIZE_LABEL, low=0, high=40, marks=list(entries)),
        ChartAxis(label="Published ImageNet accuracy, if trained at that size", low=78, high=88, unit="%"),
        [ChartSeries(points=points, colour=4, style="line")],
    )
