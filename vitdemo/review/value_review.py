"""`ValueReview` is the result of `evaluate` for a regressor. It holds the errors, and explains the worst pictures."""

import math
import os
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from torch import Tensor

from vitdemo.data.labelled_pictures import LabelledPicture
from vitdemo.data.sources import DataSource
from vitdemo.data.table_options import TableOptions
from vitdemo.errors import InputError, check_type
from vitdemo.explaining.explanation import Explanation
from vitdemo.explaining.view import View
from vitdemo.lazy import lazy
from vitdemo.metrics import ENOUGH_PICTURES, SCORED_ON_NOTES, ScoredPictures
from vitdemo.model.loaded import Model
from vitdemo.review.base_review import BaseReview
from vitdemo.review.fixes import Outcomes
from vitdemo.review.scoring.picture_reader import Reader
from vitdemo.review.scoring.picture_records import PictureRecords
from vitdemo.review.scoring.scorers import ValueScorer
from vitdemo.review.similar.similar_pictures import EmbeddedPictures
from vitdemo.text import number_text, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_OUTPUTS_NAMED = 4  # The headline gives the errors of this many outputs one by one.


class ValueAnswer(NamedTuple):
    """A regressor's answer for one picture. Of several outputs, it is about the one that is furthest off."""

    file: str
    label: str  # the name of that output
    truth: float
    answer: float
    error: float  # the answer minus the truth
    place: int  # the picture's index among those that were scored
    view: View  # the map of what raises and lowers that output

    def __repr__(self) -> str:
        return f"<{self.sentence}>"

    @property
    def sentence(self) -> str:
        return f"{self.file}: “{self.label}” is {number_text(self.truth)}, predicted as {number_text(self.answer)}"


class OutputScore(NamedTuple):
    """How well one output is predicted. The errors are in that output's own unit."""

    label: str
    mean_absolute_error: float
    root_mean_squared_error: float
    r_squared: float | None  # the share of the variance that is explained, or None if all true values are equal
    baseline_error: float  # the mean absolute error of always answering the median, which is the best constant


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ValueReview(BaseReview):
    """A regressor's errors on pictures with known values, with the means to look at each picture again."""

    reader: Reader
    pictures: list[LabelledPicture]
    truths: Tensor  # [pictures, outputs], in float64
    predictions: Tensor  # [pictures, outputs]
    records: PictureRecords
    opened_as: tuple[DataSource, TableOptions] | None = None
    left_out: list[str]
    scored_on: ScoredPictures
    remarks: list[str]  # on the split that was scored, and on how its table was read

    @lazy
    def errors(self) -> Tensor:
        """Each prediction minus its true value, [pictures, outputs]."""
        return self.predictions - self.truths

    @property
    def mean_absolute_error(self) -> float:
        """The mean over all pictures and all outputs. `output_scores` gives it for each output."""
        return float(self.errors.abs().mean())

    def output_scores(self) -> list[OutputScore]:
        scores = []
        for label, truths, errors in zip(self.model.labels, self.truths.T, self.errors.T, strict=True):
            squared, variance = float(errors.square().mean()), float(truths.var(correction=0))
            r_squared = 1 - squared / variance if truths.min() < truths.max() else None
            baseline = float((truths - truths.median()).abs().mean())
            scores.append(OutputScore(label, float(errors.abs().mean()), math.sqrt(squared), r_squared, baseline))
        return scores

    @property
    def headline(self) -> str:
        what = "Mean absolute error in training" if self.scored_on == "training" else "Mean absolute error"
        scores, count = self.output_scores(), f"on {len(self.pictures):,} pictures"
        if len(scores) > MOST_OUTPUTS_NAMED:
            return f"{what}: {number_text(self.mean_absolute_error)} over {len(scores):,} outputs, {count}."
        errors = ", ".join(f"{number_text(each.mean_absolute_error)} for “{each.label}”" for each in scores)
        return f"{what}: {errors}, {count}."

    @property
    def notes(self) -> list[str]:
        """Sentences that a reader should know before trusting the error."""
        notes = []
        for score in self.output_scores()[:MOST_OUTPUTS_NAMED]:
            if score.r_squared is None:
                continue
            baseline = number_text(score.baseline_error)
            notes.append(f"Always answering the median “{score.label}” would give {baseline}.")
            if score.mean_absolute_error >= score.baseline_error:
                notes.append("The model does no better, so check that it was trained on values in this unit.")
        if len(self.pictures) < ENOUGH_PICTURES:
            notes.append("There are too few pictures for a reliable score.")
        return [*notes, *self.remarks, *SCORED_ON_NOTES[self.scored_on], *self._assumptions]

    def mistakes(self, count: int | None = None) -> list[ValueAnswer]:
        """Returns up to `count` pictures, the one with the largest error first."""
        return self.answers(self.worst_first()[:count])

    def worst_first(self) -> list[int]:
        """Returns the indices of all pictures, the one with the largest error first."""
        return self._error_sizes.amax(dim=1).argsort(descending=True, stable=True).tolist()

    def answers(self, places: Sequence[int]) -> list[ValueAnswer]:
        """Returns the answers for the pictures with these indices."""
        return list(map(self._answer, places, self._error_sizes[list(places)].argmax(dim=1).tolist()))

    @lazy
    def _error_sizes(self) -> Tensor:
        """Outputs may have different units, so each one's errors count in standard deviations of its true values."""
        return self.errors.abs() / self._spreads

    @property
    def _spreads(self) -> Tensor:
        """The standard deviation of each output's true values, or 1 where they are all equal."""
        varies = self.truths.amin(dim=0) < self.truths.amax(dim=0)
        return self.truths.std(dim=0, correction=0).where(varies, 1)

    def _answer(self, place: int, output: int) -> ValueAnswer:
        truth, answer = float(self.truths[place, output]), float(self.predictions[place, output])
        file, label = self.pictures[place].name, self.model.labels[output]
        return ValueAnswer(file, label, truth, answer, answer - truth, place, View("class", target=output))

    def explain(self, mistake: ValueAnswer) -> Explanation:
        """Explains the picture exactly as it was scored. The map shows what raises and lowers the value."""
        check_type(mistake, ValueAnswer, "The argument must be an item of review.mistakes().")
        return self.reader.explain(self.pictures[mistake.place], mistake.view)

    def rescoring_steps(self, reader: Reader, *remarks: str) -> Generator[int, None, "ValueReview"]:
        scorer = ValueScorer(reader, self.pictures)
        yield from scorer.steps_without_failures()
        predictions, records = scorer.so_far()[1], scorer.records()
        return replace(self, reader=reader, predictions=predictions, records=records, remarks=[*remarks, *self.remarks])

    def outcomes(self) -> Outcomes:
        by_name = sorted(range(len(self.model.labels)), key=self.model.labels.__getitem__)
        return self._outcomes(
            truths=list(map(tuple, self.truths[:, by_name].tolist())),
            answers=[", ".join(map(number_text, values)) for values in self.predictions.tolist()],
            errors=self.errors[:, by_name].abs(),
            outputs=tuple(sorted(self.model.labels)),
            spreads=self._spreads[by_name],
        )

    def plot(self, ax: "Axes | None" = None, target: int | str = 0) -> "Axes":
        """Plots one output's predicted values against its true ones on matplotlib axes, by default the current ones."""
        from matplotlib import pyplot  # It is imported only here, because it picks a backend for the whole process.

        output, ax = self.model.class_index(target), ax or pyplot.gca()
        truths, label = self.truths[:, output], printable(self.model.labels[output])
        ax.axline((float(truths[0]),) * 2, slope=1, color="grey", linestyle="--", linewidth=1)
        ax.scatter(truths, self.predictions[:, output], s=12, alpha=0.6)
        ax.set_xlabel(f"true {label}", parse_math=False)
        ax.set_ylabel(f"predicted {label}", parse_math=False)
        return ax

    def to_dict(self) -> dict[str, Any]:
        key = "training_mean_absolute_error" if self.scored_on == "training" else "mean_absolute_error"
        keys = ("file", "label", "truth", "answer", "error")
        return {
            key: self.mean_absolute_error,
            "pictures": len(self.pictures),
            "scored_on": self.scored_on,
            "outputs": [score._asdict() for score in self.output_scores()],
            "notes": self.notes,
            "left_out": self.left_out,
            "mistakes": [dict(zip(keys, each, strict=False)) for each in self.mistakes()],
        }

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        under: Mapping[str, "ValueReview"] | None = None,
        training: DataSource | EmbeddedPictures | None = None,
        before: "ValueReview | None" = None,
    ) -> None:
        """Writes a report as one .html file. The further arguments are those of `Review.save`."""
        from vitdemo.review.reporting.report import save_report

        save_report(self, Path(path), under=under, training=training, before=before)

    @property
    def accuracy(self) -> NoReturn:
        raise InputError(f"{self.model.title} is a regressor, so it has a mean_absolute_error and no accuracy.")

    @property
    def probabilities(self) -> Tensor:
        return self.model.probabilities(self.predictions)

    def shortcut(self, target: int | str) -> NoReturn:
        raise no_shortcuts(self.model)

    def cues(self, target: int | str) -> NoReturn:
        raise no_shortcuts(self.model)

    def findings(self, target: int | str | None = None) -> NoReturn:
        raise no_shortcuts(self.model)

    def mean_map(self, target: int | str) -> NoReturn:
        raise no_shortcuts(self.model)


def no_shortcuts(model: Model) -> InputError:
    return InputError(
        f"vitdemo looks for cues and shortcuts in the pictures of one class, and {model.title} is a regressor. "
        "You can still score it again under a change, such as grey, with under() or --under."
    )
