"""Lists classes with their probabilities, or a regressor's values, as rows for figures, the page and commands."""

from typing import NotRequired

from torch import Tensor
from typing_extensions import TypedDict

from vitdemo.explaining.explanation import Explanation, pass_of
from vitdemo.explaining.view import View
from vitdemo.model.loaded import Model

ROWS, MOST_ROWS = 5, 8  # An explanation lists five of the model's own classes, and up to eight phrases or values.


class ClassRow(TypedDict):
    """One class in a bar chart, or one output of a regressor."""

    index: int
    label: str
    probability: float | None  # A regressor's value has no fixed range, so its row has None and no bar.
    text: str  # This is the probability or the value, written out.
    before: NotRequired[float]  # After an edit, this is the probability without the edit.
    change: NotRequired[str]  # After an edit, this says how far the answer moved, as in "▲ 1.2".


def class_rows(explanation: Explanation, view: View) -> list[ClassRow]:
    """Returns the rows of the most probable classes, followed by any other class that the map is about."""
    model, untouched_logits = explanation.model, pass_of(explanation).untouched_logits
    predictions = explanation.top(MOST_ROWS if model.capabilities.typed_classes or model.task.gives_values else ROWS)
    predictions += [each for each in view.classes(explanation) if each and each not in predictions]
    if pass_of(explanation).edits.has_switches and predictions and not model.task.gives_values:
        former = explanation.prediction(pass_of(explanation).untouched_class)
        predictions += [] if former in predictions else [former]
    confidence = model.confidence(explanation.logits)
    rows = [_row(model, each.index, confidence) for each in predictions]
    if untouched_logits is not explanation.logits:
        before = model.confidence(untouched_logits)
        for row in rows:
            old, new = float(before[row["index"]]), float(confidence[row["index"]])
            row["change"] = model.task.change_text(old, new)
            if row["probability"] is not None:
                row["before"] = old
    return rows


def surest_classes(model: Model, confidence: Tensor, count: int) -> list[ClassRow]:
    """Returns the rows of the classes with the highest confidence, or of a regressor's first outputs."""
    return [_row(model, index, confidence) for index in model.task.ranking(confidence)[:count]]


def _row(model: Model, index: int, confidence: Tensor) -> ClassRow:
    value = float(confidence[index])
    probability = None if model.task.gives_values else value
    return ClassRow(index=index, label=model.labels[index], probability=probability, text=confidence_text(model, value))


def confidence_text(model: Model, value: float) -> str:
    """Writes out a class's probability, a regressor's value, or the fit of a phrase that is the only class."""
    if not model.has_one_phrase:
        return model.task.text(value)
    if model.text_tower.kind == "clip":
        return f"cosine {value:.2f}"
    if value < 1e-5:
        return "fit under 0.001%"
    if value > 0.99:
        return "fit over 99%"
    return f"fit {100 * value:.2g}%" if value < 0.1 else f"fit {value:.0%}"
