"""Step 9 for a regressor, whose outputs are already its answer and go through no softmax."""

from collections.abc import Iterable

from vitdemo.explaining.anatomy import Anatomy
from vitdemo.explaining.explanation import Explanation
from vitdemo.figures.class_rows import MOST_ROWS, ClassRow, surest_classes
from vitdemo.figures.part_types import ChartPart, ChartSeries
from vitdemo.figures.parts import chart, class_bars, column, heat_map, shape, value_axis, value_range
from vitdemo.figures.payload import shown_aspect
from vitdemo.inside.depth import by_layer, layer_axis
from vitdemo.inside.step import Focus, Step, pooled_name
from vitdemo.inside.wording import Wording
from vitdemo.maps import anatomy_arrays
from vitdemo.model.tasks import Task
from vitdemo.model.traced_vit import TracedViT
from vitdemo.model.vit import ViT


def lens_chart(anatomy: Anatomy, outputs: Iterable[int]) -> ChartPart:
    """Returns a chart of the values that the head would give if it read an earlier layer."""
    lens, shown = anatomy.logit_lens, list(outputs)
    series = [
        ChartSeries(name=anatomy.model.labels[index], points=by_layer(lens[:, index].tolist()), style="line")
        for index in shown
    ]
    y_axis = value_axis(Wording("regression_head")("chart.y_axis"), lens[:, shown].flatten().tolist())
    return chart(layer_axis(len(lens)), y_axis, series, selects_layer=True)


def _values_after(anatomy: Anatomy, layer: int) -> list[ClassRow]:
    return surest_classes(anatomy.model, anatomy.logit_lens[layer], MOST_ROWS)


def regression_head(explanation: Explanation, focus: Focus) -> Step:
    """Charts only the first output, because the others may have very different units."""
    anatomy, config, first = explanation.anatomy, explanation.model.vit.config, explanation.prediction()
    text = Wording("regression_head", pooled=pooled_name(config), label=first.label, layer=focus.layer + 1)
    return Step(
        title=text("title"),
        formula=text("formula"),
        shapes=f"{shape(anatomy.entering(0))} → [{config.pooled_width}] → {shape(explanation.outputs)}",
        sentences=[text("idea"), text("slider")],
        figure=column(
            class_bars(text("figure.values"), _values_after(anatomy, focus.layer)), lens_chart(anatomy, [first.index])
        ),
        source=[ViT.classify] if config.follows_the_paper else [TracedViT.pool, TracedViT.apply_head],
    )


def no_softmax(explanation: Explanation, focus: Focus) -> Step:
    rows = _values_after(explanation.anatomy, focus.layer)
    text = Wording("no_softmax", layer=focus.layer + 1, label=rows[0]["label"], value=rows[0]["text"])
    return Step(
        title=text("title"),
        formula=text("formula"),
        shapes=shape(explanation.outputs),
        sentences=[text("idea"), text("answer")],
        figure=column(class_bars("", rows)),
        source=[Task.answers],
    )


def patch_values(explanation: Explanation, focus: Focus) -> Step:
    lens, first = explanation.anatomy.patch_lens(focus.layer), explanation.prediction()
    text, values = Wording("patch_values", layer=focus.layer + 1, label=first.label), lens[..., first.index]
    return Step(
        title=text("title"),
        formula=text("formula"),
        shapes=f"{shape(explanation.anatomy.entering(0))} → {shape(lens)}",
        sentences=[text("idea"), text("scale")],
        figure=heat_map(text("figure.map"), shown_aspect(explanation), values, value_range(values.flatten().tolist())),
        source=[anatomy_arrays.patch_lens],
    )
