"""Step 9: the classifier, and what it would answer after each layer or from a single patch."""

from collections.abc import Iterable

from vitdemo.explaining.anatomy import Anatomy
from vitdemo.explaining.explanation import Explanation
from vitdemo.figures.class_rows import confidence_text, surest_classes
from vitdemo.figures.part_types import ChartAxis, ChartPart, ChartSeries
from vitdemo.figures.parts import chart, class_bars, column, heat_map, image, row, shape
from vitdemo.figures.payload import shown_aspect
from vitdemo.inside.depth import by_layer, layer_axis
from vitdemo.inside.step import Focus, Step, picture, pooled_name
from vitdemo.inside.wording import Wording, names
from vitdemo.maps import anatomy_arrays
from vitdemo.model.loaded import Model
from vitdemo.model.traced_vit import TracedViT
from vitdemo.model.vit import ViT


def _answers_with_a_cosine(model: Model) -> bool:
    """CLIP has no probability for a single phrase, so its confidence is then the cosine."""
    return model.text is not None and model.text.kind == "clip" and len(model.labels) == 1


def _confidence_unit(model: Model) -> str:
    return "" if _answers_with_a_cosine(model) else "%"


def lens_chart(anatomy: Anatomy, classes: Iterable[int], label: str = "") -> ChartPart:
    """Returns the logit lens: the confidence in each of these classes if the classifier read an earlier layer."""
    model, percents = anatomy.model, 100 * anatomy.logit_lens
    series = [
        ChartSeries(name=model.labels[index], points=by_layer(percents[:, index].tolist()), style="line")
        for index in classes
    ]
    y_axis = ChartAxis(label=label, high=100, unit=_confidence_unit(model))
    return chart(layer_axis(len(percents)), y_axis, series, selects_layer=True)


def classifier(explanation: Explanation, focus: Focus) -> Step:
    anatomy, model, config = explanation.anatomy, explanation.model, explanation.model.vit.config
    if not model.capabilities.classes:
        return _no_classifier(explanation)
    scoring = "phrases" if model.capabilities.typed_classes else "deep" if config.head_layers else "linear"
    if _answers_with_a_cosine(model):
        formula = activation = "cosine"
    else:
        formula = "scores" if config.final_norm else "without_norm"
        activation = "sigmoid" if model.multi_label or len(model.labels) == 1 else "softmax"
    text = Wording("classifier", pooled=pooled_name(config), classes=len(model.labels), layer=focus.layer + 1)
    return Step(
        title=text("title"),
        formula=text(f"formula.{formula}", activation=activation),
        shapes=f"{shape(anatomy.entering(0))} → [{config.pooled_width}] → {shape(anatomy.logit_lens[-1])}",
        sentences=[text(f"scoring.{scoring}"), text(f"outcome.{activation}"), text("slider")],
        figure=column(
            class_bars(text("figure.bars"), surest_classes(model, anatomy.logit_lens[focus.layer], 5)),
            lens_chart(anatomy, [prediction.index for prediction in explanation.top(3)]),
        ),
        source=[ViT.classify] if config.follows_the_paper else [TracedViT.pool, TracedViT.apply_head],
    )


def patch_answers(explanation: Explanation, focus: Focus) -> Step:
    anatomy, model = explanation.anatomy, explanation.model
    if not model.capabilities.classes:
        return _no_classifier(explanation)
    lens, top = anatomy.patch_lens(focus.layer), explanation.prediction()  # The lens is [rows, cols, classes].
    text = Wording("patch_answers", layer=focus.layer + 1)
    confidences, classes = lens.flatten(0, 1).max(dim=1)
    best_guesses = [
        text("figure.best_guess", label=model.labels[index], confidence=confidence_text(model, confidence))
        for index, confidence in zip(classes.tolist(), confidences.tolist(), strict=True)
    ]
    return Step(
        title=text("title"),
        formula=text("formula"),
        shapes=f"{shape(anatomy.entering(0))} → {shape(lens)}",
        sentences=[text("idea"), text("scale")],
        figure=heat_map(
            text("figure.map", label=top.label),
            shown_aspect(explanation),
            100 * lens[..., top.index],
            ends=(0, 100),
            unit=_confidence_unit(model),
            patch_notes=best_guesses,
        ),
        source=[anatomy_arrays.patch_lens],
    )


def _no_classifier(explanation: Explanation) -> Step:
    anatomy, text = explanation.anatomy, Wording("no_classifier")
    colours = anatomy.token_colours(explanation.model.vit.config.depth - 1)
    tokens = image(text("figure.tokens"), colours, shown_aspect(explanation))
    return Step(
        title=text("title"),
        formula=text("formula"),
        shapes=shape(anatomy.entering(0)),
        sentences=[text("idea"), text("this_model")],
        figure=row(picture(explanation, names("picture")), tokens),
        source=[TracedViT.pool],
    )
