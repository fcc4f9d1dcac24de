"""Lists classes with their probabilities, as rows for the bar charts, the page and the command line."""

from typing import NotRequired

from torch import Tensor
from typing_extensions import TypedDict

from vitdemo.explaining.explanation import Explanation, pass_of
from vitdemo.explaining.view import View
from vitdemo.model.loaded import Model

ROWS, TYPED_ROWS = 5, 8  # An explanation lists this many of the model's own classes, or of typed classes.


class ClassRow(TypedDict):
    """One class in a bar chart."""

    index: int
    label: str
    probability: float
    text: str  # This is the probability, written out.
    before: NotRequired[float]  # After an edit, this is the probability without the edit.


def class_rows(explanation: Explanation, view: View) -> list[ClassRow]:
    """Returns the rows of the most probable classes, followed by any other class that the map is about."""
    model, untouched_logits = explanation.model, pass_of(explanation).untouched_logits
    predictions = explanation.top(TYPED_ROWS if model.capabilities.typed_classes else ROWS)
    predictions += [each for each in view.classes(explanation) if each and each not in predictions]
    confidence = model.confidence(explanation.logits)
    rows = [_row(model, each.index, confidence) for each in predictions]
    if untouched_logits is not explanation.logits:
        before = model.confidence(untouched_logits)
        for row in rows:
            row["before"] = float(before[row["index"]])
    return rows


def surest_classes(model: Model, confidence: Tensor, count: int) -> list[ClassRow]:
    """Returns the rows of the classes with the highest confidence, in descending order."""
    top = confidence.topk(min(count, len(model.labels)))
    return [_row(model, index, confidence) for index in top.indices.tolist()]


def _row(model: Model, index: int, confidence: Tensor) -> ClassRow:
    value = float(confidence[index])
    return ClassRow(index=index, label=model.labels[index], probability=value, text=confidence_text(model, value))


def confidence_text(model: Model, value: float) -> str:
    """Writes out a class's probability, or the fit of a phrase that is the only class."""
    if not model.has_one_phrase:
        return f"{value:.1%}"
    if model.text_tower.kind == "clip":
        return f"cosine {value:.2f}"
    if value < 1e-5:
        return "fit under 0.001%"
    return f"fit {100 * value:.2g}%" if value < 0.1 else f"fit {value:.0%}"
