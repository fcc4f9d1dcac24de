"""`Task` says what a model's outputs mean: the logits of classes, or the values of a regression."""

from enum import StrEnum
from typing import NamedTuple, NoReturn

from torch import Tensor

from vitdemo.errors import InputError
from vitdemo.text import change_text, number_text, probability_text


class Prediction(NamedTuple):
    """A classifier's answer about one class."""

    index: int  # type: ignore[assignment]  # This field hides tuple.index.
    label: str
    probability: float


class PredictedValue(NamedTuple):
    """One output of a regressor."""

    index: int  # type: ignore[assignment]
    label: str
    value: float

    @property
    def probability(self) -> NoReturn:
        raise InputError(f"“{self.label}” is the output of a regressor, so it has a value and no probability.")


AnyPrediction = Prediction | PredictedValue


class Task(StrEnum):
    """Turns a network's outputs into answers, and answers into text.

    An answer is the number that the user is shown for one output: a class's probability, or a regressor's value.
    """

    MULTICLASS = "multiclass"  # Exactly one class is true.
    MULTI_LABEL = "multi_label"  # Each class has a sigmoid, and any number of them may be true.
    BINARY = "binary"  # The original model has a single logit, which became the two classes no and yes.
    REGRESSION = "regression"  # Each output is a quantity, such as an age, in a unit of its own.

    @property
    def gives_values(self) -> bool:
        return self is Task.REGRESSION

    @property
    def noun(self) -> str:
        """Returns what messages call one of the outputs."""
        return "output" if self.gives_values else "class"

    @property
    def has_rivals(self) -> bool:
        """Says whether the outputs compete in a softmax, so that one's rise lowers the answers of all the others."""
        return self in (Task.MULTICLASS, Task.BINARY)

    def answers(self, outputs: Tensor) -> Tensor:
        if self.gives_values:
            return outputs
        return outputs.softmax(dim=-1) if self.has_rivals else outputs.sigmoid()

    def ranking(self, answers: Tensor) -> list[int]:
        """Returns the order in which outputs are listed: the most probable first, but values in the model's order."""
        if self.gives_values:
            return list(range(len(answers)))
        return answers.argsort(descending=True, stable=True).tolist()

    def prediction(self, index: int, label: str, answer: float) -> AnyPrediction:
        return (PredictedValue if self.gives_values else Prediction)(index, label, answer)

    def text(self, answer: float) -> str:
        return number_text(answer) if self.gives_values else probability_text(answer)

    def change_text(self, before: float, after: float) -> str:
        """Writes out how far an answer moved, in the value's own unit or in percentage points."""
        if self.gives_values:
            return change_text(after - before, like=max(abs(before), abs(after)))
        return change_text(100 * (after - before), like=100)
