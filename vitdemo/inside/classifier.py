"""Step 9: the classifier, and what it would answer after each layer or from a single patch.

For a regressor, the steps about probabilities are those of `regressor.py` instead.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from vitdemo.explaining.anatomy import Anatomy
from vitdemo.explaining.explanation import Explanation
from vitdemo.figures.class_rows import confidence_text, surest_classes
from vitdemo.figures.part_types import ChartAxis, ChartPart, ChartSeries
from vitdemo.figures.parts import chart, class_bars, column, heat_map, image, row, shape, table
from vitdemo.figures.payload import shown_aspect
from vitdemo.inside import regressor
from vitdemo.inside.arithmetic import (
    FINE_PLACES,
    beside_picture,
    bias_of,
    dot_product,
    norm_table,
    rounding_note,
    softmax_table,
)
from vitdemo.inside.depth import by_layer, layer_axis
from vitdemo.inside.step import Focus, Step, picture, pooled_name
from vitdemo.inside.token_tables import TokenRow, digits, token_table
from vitdemo.inside.wording import Wording, names
from vitdemo.maps import anatomy_arrays
from vitdemo.model.loaded import Model
from vitdemo.model.traced_vit import TracedViT
from vitdemo.model.vit import ViT

CLASSES_SHOWN = 5


def _answers_with_a_cosine(model: Model) -> bool:
    """CLIP has no probability for a single phrase, so its confidence is then the cosine."""
    return model.text is not None and model.text.kind == "clip" and len(model.labels) == 1


def _confidence_unit(model: Model) -> str:
    return "" if _answers_with_a_cosine(model) else "%"


def _activation(model: Model) -> str:
    """Names the function that turns this model's logits into its answer."""
    if _answers_with_a_cosine(model):
        return "cosine"
    return "sigmoid" if model.multi_label or len(model.labels) == 1 else "softmax"


def lens_chart(anatomy: Anatomy, classes: Iterable[int]) -> ChartPart:
    """Returns the logit lens: the confidence in each of these classes if the classifier read an earlier layer."""
    if anatomy.model.task.gives_values:
        return regressor.lens_chart(anatomy, classes)
    model, percents = anatomy.model, 100 * anatomy.logit_lens
    series = [
        ChartSeries(name=model.labels[index], points=by_layer(percents[:, index].tolist()), style="line")
        for index in classes
    ]
    y_axis = ChartAxis(label=Wording("classifier")("chart.y_axis"), high=100, unit=_confidence_unit(model))
    return chart(layer_axis(len(percents)), y_axis, series, selects_layer=True)


def classifier(explanation: Explanation, focus: Focus) -> Step:
    anatomy, model, config = explanation.anatomy, explanation.model, explanation.model.vit.config
    if not model.capabilities.classes:
        return _no_classifier(explanation, focus)
    if model.task.gives_values:
        return regressor.regression_head(explanation, focus)
    is_usual = config.final_norm and not config.head_layers
    scoring = "phrases" if model.capabilities.typed_classes else "linear" if is_usual else "plain"
    activation = _activation(model)
    formula = "cosine" if activation == "cosine" else "scores"
    text = Wording("classifier", pooled=pooled_name(config), classes=len(model.labels), layer=focus.layer + 1)
    return Step(
        title=text("title"),
        formula=text(f"formula.{formula}", activation=activation),
        shapes=f"{shape(anatomy.entering(0))} → [{config.pooled_width}] → {shape(anatomy.logit_lens[-1])}",
        sentences=[text(f"scoring.{scoring}"), text(f"outcome.{activation}"), text("slider")],
        figure=column(
            class_bars(text("figure.bars"), surest_classes(model, anatomy.logit_lens[focus.layer], CLASSES_SHOWN)),
            lens_chart(anatomy, [prediction.index for prediction in explanation.top(3)]),
        ),
        source=[ViT.classify] if config.follows_the_paper else [TracedViT.pool, TracedViT.apply_head],
    )


def final_norm(explanation: Explanation, focus: Focus) -> Step:
    if not explanation.model.capabilities.classes:
        return _no_classifier(explanation, focus)
    network, tokens = explanation.anatomy.network, explanation.anatomy.trace.states[focus.layer + 1]  # [1, T, D]
    config, vector = network.config, network.summarise(tokens)[0]
    head = names("head.regressor" if explanation.model.task.gives_values else "head.classifier")
    text = Wording("final_norm", layer=focus.layer + 1, patch=focus.patch + 1, pooled=pooled_name(config), head=head)
    norm = network.fc_norm if config.norm_after_pool else network.norm
    if config.pool in ("class", "class_and_mean"):
        case, given = "class_token", TokenRow(names("class_token"), tokens[0, 0])
    elif config.norm_after_pool and config.pool != "flatten":
        pooled = network.attn_pool(tokens)[0] if config.pool == "attention" else tokens[0, config.prefix :].mean(dim=0)
        case, given = "average", TokenRow(text("row.average"), pooled.flatten())
    else:
        case, given = "patch_token", TokenRow(names("token"), tokens[0, config.prefix + focus.patch], focus.patch)

    tables = []
    if isinstance(norm, nn.Identity):
        case = "no_norm"
    else:
        tables.append(norm_table(text("figure.table"), norm, given, norm(given.values[None, None])[0, 0]))
    reads_class_token = case == "class_token" and config.pool == "class" and not config.distilled
    if not reads_class_token:
        tables.append(token_table("", [TokenRow(text("row.vector"), vector)], marked=0))
    return Step(
        title=text("title"),
        formula="" if case == "no_norm" else text("formula"),
        shapes=f"{shape(tokens[0])} → {shape(vector)}",
        sentences=[text(case), text("reads.class_token" if reads_class_token else "reads.pooled")],
        figure=beside_picture(explanation, *tables) if case == "patch_token" else column(*tables, rounding_note()),
        source=[ViT.classify if config.follows_the_paper else TracedViT.pool],
    )


def _logits(explanation: Explanation, focus: Focus) -> tuple[Tensor, dict[int, str]]:
    """Returns the logits after the selected layer, and the index and the name of the few that are listed first."""
    anatomy, labels = explanation.anatomy, explanation.model.labels
    logits = anatomy.network.classify(anatomy.trace.states[focus.layer + 1])[0].float().cpu()
    return logits, {index: labels[index] for index in explanation.model.task.ranking(logits)[:CLASSES_SHOWN]}


def logit(explanation: Explanation, focus: Focus) -> Step:
    model, network = explanation.model, explanation.anatomy.network
    if not model.capabilities.classes:
        return _no_classifier(explanation, focus)
    logits, largest = _logits(explanation, focus)
    best, config = next(iter(largest)), network.config
    text = Wording("value" if model.task.gives_values else "logit", classes=len(logits), label=largest[best])
    summary = network.summarise(explanation.anatomy.trace.states[focus.layer + 1])
    vector = TokenRow(text("row.vector"), network.head_layers(summary)[0])
    # DeiT averages two classifiers, which is the same as one with their rows joined and halved.
    heads = [network.head, network.head_dist] if config.distilled else [network.head]
    class_row = torch.cat([head.weight[best] for head in heads]) / len(heads)
    bias = sum(bias_of(head, best) for head in heads) / len(heads)
    write = model.task.text if model.task.gives_values else digits
    rows = [["", text("column")], *([label, write(float(logits[index]))] for index, label in largest.items())]
    return Step(
        title=text("title"),
        formula=text("formula"),
        shapes=f"[{len(logits)}, {len(class_row)}] · {shape(vector.values)} → {shape(logits)}",
        sentences=[
            text("rows.phrases" if model.capabilities.typed_classes else "rows.classes"),
            *([text("hidden_layers")] if config.head_layers else []),
            text("meaning"),
        ],
        figure=column(
            *dot_product(vector, "C", class_row, bias, float(logits[best]), index=best, title=text("figure.product")),
            table(text("figure.logits"), rows, marked=1),
            rounding_note(),
        ),
        source=[ViT.classify if config.follows_the_paper else TracedViT.apply_head],
    )


def probability(explanation: Explanation, focus: Focus) -> Step:
    model = explanation.model
    if not model.capabilities.classes:
        return _no_classifier(explanation, focus)
    if model.task.gives_values:
        return regressor.no_softmax(explanation, focus)
    (logits, largest), activation = _logits(explanation, focus), _activation(model)
    confidence = explanation.anatomy.logit_lens[focus.layer]
    classes = surest_classes(model, confidence, CLASSES_SHOWN)
    answer = {"label": classes[0]["label"], "confidence": classes[0]["text"]}
    text = Wording("probability", classes=len(logits), layer=focus.layer + 1, **answer)
    if activation == "softmax":
        arithmetic = softmax_table("classes", logits, largest)
    else:
        rows = [[label, digits(logits[i]), digits(confidence[i], FINE_PLACES)] for i, label in largest.items()]
        arithmetic = table("", [["", *text.cells("columns")], *rows], marked=1)
    return Step(
        title=text("title"),
        formula=text(f"formula.{activation}"),
        shapes=f"{shape(logits)} → {shape(logits)}",
        sentences=[text(f"method.{activation}"), text("answer")],
        figure=column(arithmetic, rounding_note(), class_bars("", classes)),
        source=[Model.probabilities],
    )


def patch_answers(explanation: Explanation, focus: Focus) -> Step:
    anatomy, model = explanation.anatomy, explanation.model
    if not model.capabilities.classes:
        return _no_classifier(explanation, focus)
    if model.task.gives_values:
        return regressor.patch_values(explanation, focus)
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
        shapes=text("shapes", tokens_shape=shape(anatomy.entering(0)), classes=lens.shape[-1]),
        sentences=[text("idea"), text("scale", label=top.label)],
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


def _no_classifier(explanation: Explanation, focus: Focus) -> Step:
    anatomy, text = explanation.anatomy, Wording("no_classifier", layer=focus.layer + 1)
    colours = anatomy.token_colours(focus.layer)
    tokens = image(text("figure.tokens"), colours, shown_aspect(explanation))
    return Step(
        title=text("title"),
        formula=text("formula"),
        shapes=shape(anatomy.entering(0)),
        sentences=[text("idea"), text("this_model"), text("colours")],
        figure=row(picture(explanation, names("picture")), tokens),
        source=[TracedViT.pool],
    )
