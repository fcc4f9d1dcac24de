"""Steps 8, 9 and 11: all the layers together, the answer, and the rollout that Explore shows."""

import math
from collections.abc import Callable, Iterable
from typing import Any

from vitdemo.app.tabs.inside.step import Focus, Step, heat_map, picture
from vitdemo.explaining.explanation import Explanation, pass_of
from vitdemo.figures.captions import confidence_text, surest_classes
from vitdemo.figures.diagram import what_the_head_reads
from vitdemo.figures.parts import chart, class_bars, column, image, row, shape, words
from vitdemo.figures.payload import shown_aspect
from vitdemo.maps import internals, rollout
from vitdemo.model.traced_vit import TracedViT
from vitdemo.model.vit import ViT

TILES_ACROSS = 6


def _by_layer(values: Iterable[float]) -> list[tuple[int, float]]:
    return list(enumerate(values, 1))


def _layer_axis(depth: int) -> dict[str, object]:
    return {
        "label": "layer",
        "low": 0.5,
        "high": depth + 0.5,
        "marks": list(range(1, depth + 1, math.ceil(depth / 12))),
    }


def _some_layers(count: int) -> list[int]:
    return sorted({round(place * (count - 1) / (TILES_ACROSS - 1)) for place in range(TILES_ACROSS)})


def depth(explanation: Explanation, focus: Focus) -> Step:
    inside, count, aspect = explanation.anatomy, explanation.model.vit.config.depth, shown_aspect(explanation)
    layers = _some_layers(count)
    tokens = shape(inside.entering(0))
    return Step(
        "Layer after layer",
        f"x = Layer(x), {count} times",
        f"{tokens} → … → {tokens}",
        [
            f"The tokens keep their shape through all {count} layers, and only their numbers change.",
            "Here alike tokens are drawn in alike colours; the colours themselves mean nothing.",
            "At first a token stands for how its patch looks, and later more for what the patch is a part of.",
        ],
        column(
            row(
                picture(explanation, "Your picture"),
                image(f"Its tokens after layer {focus.layer + 1}", inside.token_colours(focus.layer), aspect=aspect),
                grow=2.6,
            ),
            row(*(image(f"Layer {layer + 1}", inside.token_colours(layer), aspect=aspect) for layer in layers)),
        ),
        [ViT.forward if explanation.model.vit.config.follows_the_paper else TracedViT.forward],
    )


def distance(explanation: Explanation, focus: Focus) -> Step:
    distances, count = explanation.anatomy.attention_distance, explanation.model.vit.config.depth
    dots = [point for head in distances.T.tolist() for point in _by_layer(head)]
    top = 1.15 * float(distances.max()) + 1
    reach = [point for point in _by_layer((internals.receptive_fields(count) / 2).tolist()) if point[1] <= top]
    series = [
        {"name": "a head’s average", "points": dots, "style": "dots"},
        {"name": "ResNet-50’s limit", "points": reach, "style": "line"},
    ]
    return Step(
        "How far attention reaches",
        "distance = Σ weight · pixels apart",
        f"{count} × {shape(explanation.anatomy.trace.layers[0].attention[0])} → {shape(distances)}",
        [
            "A convolutional network (CNN) such as ResNet-50 is built to look only nearby at first, so its view widens "
            "slowly.",
            f"A ViT may look anywhere at once: here a head of the first layer looks {float(distances[0].max()):.0f} "
            f"pixels away on average, in a picture {explanation.grid[1] * explanation.patch_size} wide.",
        ],
        chart(_layer_axis(count), {"label": "How far it looks, in pixels:", "high": top}, series),
        [internals.attention_distance],
    )


def _source_of_the_head(explanation: Explanation) -> list[Callable[..., Any]]:
    return [ViT.classify] if explanation.model.vit.config.follows_the_paper else [TracedViT.pool, TracedViT.apply_head]


def _is_cosine(explanation: Explanation) -> bool:
    return (
        explanation.model.text is not None
        and explanation.model.text.kind == "clip"
        and len(explanation.model.labels) == 1
    )


def _unit(explanation: Explanation) -> str:
    return "" if _is_cosine(explanation) else "%"


def _no_head(explanation: Explanation) -> Step:
    inside, config = explanation.anatomy, explanation.model.vit.config
    sentences = [
        "A classifier ends in a head: one last multiplication that turns a token into a score for each class.",
        "This model has no head, and so no classes: what it gives is its tokens, for other models to build on.",
    ]
    colours = image(
        "Its last tokens, as colours", inside.token_colours(config.depth - 1), aspect=shown_aspect(explanation)
    )
    figure = row(picture(explanation, "Your picture"), colours)
    return Step("The answer", "y = Norm(x)", shape(inside.entering(0)), sentences, figure, [TracedViT.pool])


def head(explanation: Explanation, focus: Focus) -> Step:
    model, config = explanation.model, explanation.model.vit.config
    if not model.labels:
        return _no_head(explanation)
    lens, count = explanation.anatomy.logit_lens, len(model.labels)
    classes = surest_classes(model, lens[focus.layer], 5)
    series = [
        {"name": label, "points": _by_layer((100 * lens[:, index]).tolist()), "style": "line"}
        for index, label, _ in explanation.top(3)
    ]
    scoring = (
        f"multiplies it by {'a few more learned tables' if config.head_layers else 'one last learned table, W,'} for"
    )
    if model.text:
        scoring = "compares it with each phrase, as the model’s other half reads that, for"
    squash = "sigmoid" if model.multi_label or count == 1 else "softmax"
    outcome = "Softmax turns these scores, called logits, into probabilities that add up to 100%."
    if squash == "sigmoid":
        outcome = "Each score, called a logit, is then judged by itself, so they need not add up to 100%."
    formula = f"y = {squash}({'Norm(token)' if config.final_norm else 'token'} · W + b)"
    if _is_cosine(explanation):
        formula, outcome = "y = cosine(picture, phrase)", "One phrase alone gets its cosine, here in hundredths."
    return Step(
        "The answer",
        formula,
        f"{shape(explanation.anatomy.entering(0))} → [{config.pooled_width}] → {shape(lens[-1])}",
        [
            f"The classifier, also called the head, reads {what_the_head_reads(config)}, and {scoring} a score "
            f"for each of {count:,} classes.",
            outcome,
            "Move the slider to put that same head after an earlier layer, and see when the answer forms.",
        ],
        column(
            class_bars(f"The answer after layer {focus.layer + 1}", classes),
            chart(
                _layer_axis(config.depth), {"label": "", "high": 100, "unit": _unit(explanation)}, series, layers=True
            ),
        ),
        _source_of_the_head(explanation),
    )


def patch_answers(explanation: Explanation, focus: Focus) -> Step:
    if not explanation.model.labels:
        return _no_head(explanation)
    each, top = explanation.anatomy.patch_lens(focus.layer), explanation.prediction()
    confidence, answers = each.flatten(0, 1).max(dim=1)
    said = [
        f"Its best guess is “{explanation.model.labels[index]}”, at {confidence_text(explanation.model, value)}"
        for index, value in zip(answers.tolist(), confidence.tolist(), strict=True)
    ]
    title = f"The score of “{top.label}” from each patch’s token alone, after layer {focus.layer + 1}"
    return Step(
        "What each patch would answer",
        "y = head(one patch’s token)",
        f"{shape(explanation.anatomy.entering(0))} → {shape(each)}",
        [
            "The head can also be put on one patch’s token, which it was not trained for.",
            "The scale runs from 0 to 100, so a patch is bright only if it is sure.",
        ],
        heat_map(
            explanation, title, 100 * each[..., top.index], ends=(0, 100), unit=_unit(explanation), patch_answers=said
        ),
        [internals.patch_lens],
    )


def building_the_rollout(explanation: Explanation, focus: Focus) -> Step:
    trace, layer = pass_of(explanation).trace, focus.layer
    matrices, reader = list(rollout.transitions(trace)), "[CLS]" if trace.reads_class_token else "the answer"
    so_far = 100 * explanation.rollout()
    figures = [
        heat_map(
            explanation,
            f"1. In layer {layer + 1}, {reader} takes from these tokens",
            100 * trace.on_grid(trace.query_weights() @ matrices[layer]),
            unit="%",
        )
    ]
    if layer:
        mixture = rollout.rollout(trace, matrices[:layer], trace.query_weights(focus.patch))[-1]
        own = float(mixture.flatten()[focus.patch])
        title = f"2. But the outlined token is by now only {own:.0%} its own patch; the rest is spread thinly"
        figures.append(heat_map(explanation, title, 100 * mixture, unit="%"))
    else:
        figures.append(picture(explanation, "2. In the first layer, each token is still its own patch"))
    figures.append(
        heat_map(explanation, f"3. Traced back: the rollout after layer {layer + 1}", so_far[layer], unit="%")
    )
    layers = _some_layers(len(so_far))
    return Step(
        "Rollout: which patches reached the answer",
        "rollout = Aₗ · … · A₂ · A₁",
        f"{layer + 1} × {shape(matrices[0])} → {shape(so_far[layer])}",
        [
            "One layer’s attention says which tokens were read, but after a few layers each token is a mix of many "
            "patches.",
            f"Rollout traces that back: it multiplies the layers’ weights, A, to find how much of each patch has "
            f"reached {reader}.",
            "Move the slider to build it a layer at a time; each A also counts the residual, by which a token keeps "
            "most of itself in each layer.",
        ],
        column(
            row(*figures, grow=2),
            words(
                "It is an estimate, which leaves the MLPs out. A is not the raw attention: tokens that pass on larger "
                "values count more, and those that the model uses as a notepad count less."
            ),
            row(*(heat_map(explanation, f"After layer {each + 1}", so_far[each], unit="%") for each in layers)),
        ),
        [rollout.rollout, rollout.weighted_transitions],
    )
