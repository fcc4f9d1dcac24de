"""Step 8: how the tokens change from layer to layer, and how far each layer's attention reaches."""

import math
from collections.abc import Iterable

from vitdemo.explaining.anatomy import Anatomy
from vitdemo.explaining.explanation import Explanation
from vitdemo.figures.part_types import ChartAxis, ChartPart, ChartPoint, ChartSeries, TablePart
from vitdemo.figures.parts import chart, column, image, row, shape
from vitdemo.figures.payload import shown_aspect
from vitdemo.inside.arithmetic import beside_picture, rounding_note
from vitdemo.inside.step import Focus, Step, forward_source, picture
from vitdemo.inside.token_tables import TokenRow, token_table
from vitdemo.inside.wording import Wording, names
from vitdemo.maps import anatomy_arrays
from vitdemo.maps.rollout import raw_attention
from vitdemo.model.traced_vit import TracedBlock

LAYERS_SHOWN = 6
MOST_AXIS_MARKS = 12
MOST_LAYERS_LISTED = 12
ENTRIES_PER_LAYER = 4


def sample_layers(depth: int) -> list[int]:
    """Returns a few evenly spaced layers, from the first to the last."""
    return sorted({round(place * (depth - 1) / (LAYERS_SHOWN - 1)) for place in range(LAYERS_SHOWN)})


def layer_axis(depth: int) -> ChartAxis:
    marks = list(range(1, depth + 1, math.ceil(depth / MOST_AXIS_MARKS)))
    return ChartAxis(label=names("layer_axis"), low=0.5, high=depth + 0.5, marks=marks)


def by_layer(values: Iterable[float]) -> list[ChartPoint]:
    """Returns one value for each layer as points on `layer_axis`."""
    return list(enumerate(values, 1))


def layer_after_layer(explanation: Explanation, focus: Focus) -> Step:
    anatomy, config, aspect = explanation.anatomy, explanation.model.vit.config, shown_aspect(explanation)
    text, tokens = Wording("layer_after_layer", depth=config.depth), shape(anatomy.entering(0))
    large = image(text("figure.large", layer=focus.layer + 1), anatomy.token_colours(focus.layer), aspect)
    small = [
        image(text("figure.small", layer=layer + 1), anatomy.token_colours(layer), aspect)
        for layer in sample_layers(config.depth)
    ]
    return Step(
        title=text("title"),
        formula=text("formula"),
        shapes=f"{tokens} → … → {tokens}",
        sentences=[text("same_shape"), text("colours"), text("meaning")],
        figure=column(row(picture(explanation, names("picture")), large, grow=2.6), row(*small)),
        source=[forward_source(config)],
    )


def skipped_layer(explanation: Explanation, focus: Focus) -> Step:
    trace, text = explanation.anatomy.trace, Wording("skipped_layer", layer=focus.layer + 1, patch=focus.patch + 1)
    before, after = (state[0, trace.prefix + focus.patch] for state in trace.states[focus.layer : focus.layer + 2])
    rows = [TokenRow(text("row.before"), before, focus.patch), TokenRow(text("row.after"), after)]
    return Step(
        title=text("title"),
        formula=text("formula"),
        sentences=[text("idea"), text("way_out")],
        figure=beside_picture(explanation, token_table(text("figure.table"), rows, marked=1)),
        source=[TracedBlock.forward],
    )


def token_by_layer(explanation: Explanation, focus: Focus) -> Step:
    trace, config = explanation.anatomy.trace, explanation.model.vit.config
    text = Wording("token_by_layer", depth=config.depth, patch=focus.patch + 1, layer=focus.layer + 1)
    # A deep model shows a few of its layers, among them the selected one and the one before it.
    few = {*sample_layers(config.depth), max(focus.layer - 1, 0), focus.layer}
    layers = list(range(config.depth)) if config.depth <= MOST_LAYERS_LISTED else sorted(few)

    def path(title: str, token: int) -> TablePart:
        rows = [TokenRow(text("row.start"), trace.states[0][0, token])]
        rows += [TokenRow(text("row.layer", layer=layer + 1), trace.states[layer + 1][0, token]) for layer in layers]
        return token_table(title, rows, marked=1 + layers.index(focus.layer), count=ENTRIES_PER_LAYER)

    tables, sentences = [path(text("figure.patch"), config.prefix + focus.patch)], [text("idea")]
    if trace.reads_class_token:
        weight = float(raw_attention(trace, focus.layer, None)[0, config.prefix + focus.patch])
        tables.append(path(text("figure.class_token"), 0))
        sentences += [text("class_token"), text("share", weight=weight)]
    else:
        sentences.append(text("no_class_token"))
    return Step(
        title=text("title"),
        formula=text("formula"),
        shapes=f"[{config.width}] → … → [{config.width}]",
        sentences=sentences,
        figure=column(row(*(column(each) for each in tables)), rounding_note()),
        source=[forward_source(config)],
    )


def distance_chart(anatomy: Anatomy) -> ChartPart:
    """Returns each head's mean attention distance by layer, beside the radius of a ResNet-50's receptive field."""
    distances, text = anatomy.attention_distance, Wording("attention_distance")
    top = 1.15 * float(distances.max()) + 1
    dots = [point for head in distances.T.tolist() for point in by_layer(head)]
    radii = anatomy_arrays.receptive_fields(len(distances)) / 2
    series = [
        ChartSeries(name=text("chart.heads"), points=dots, style="dots"),
        ChartSeries(name=text("chart.resnet"), points=by_layer(radii[radii <= top].tolist()), style="line"),
    ]
    return chart(layer_axis(len(distances)), ChartAxis(label=text("chart.axis"), high=top), series)


def attention_distance(explanation: Explanation, focus: Focus) -> Step:
    anatomy, distances = explanation.anatomy, explanation.anatomy.attention_distance
    width = explanation.grid[1] * explanation.patch_size
    text = Wording("attention_distance", distance=float(distances[0].max()), width=width)
    return Step(
        title=text("title"),
        formula=text("formula"),
        shapes=text(
            "shapes",
            layers=len(distances),
            weights_shape=shape(anatomy.trace.layers[0].attention[0]),
            distances_shape=shape(distances),
        ),
        sentences=[text("vit"), text("example"), text("cnn")],
        figure=distance_chart(anatomy),
        source=[anatomy_arrays.attention_distance],
    )
