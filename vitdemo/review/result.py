"""`Review` is the result of `evaluate`. It holds the scores, lists the mistakes and explains them."""

import os
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import torch
from torch import Tensor

from vitdemo.data.labelled_pictures import LabelledPicture
from vitdemo.data.sources import DataSource
from vitdemo.data.table_options import TableOptions
from vitdemo.errors import InputError, check_type
from vitdemo.explaining.explanation import Explanation
from vitdemo.explaining.view import View
from vitdemo.lazy import lazy
from vitdemo.metrics import Evaluation
from vitdemo.model.class_search import classes_meant_by
from vitdemo.pictures.edits import marked_patches
from vitdemo.review.base_review import BaseReview
from vitdemo.review.findings.cues import Cue, cue_steps
from vitdemo.review.findings.erasures import control_region
from vitdemo.review.findings.finding_types import Finding, Findings
from vitdemo.review.findings.ranking import finding_steps
from vitdemo.review.findings.shortcuts import MEAN_MAP_PICTURES, MeanMap, Shortcut, mean_map_steps, suspect_region
from vitdemo.review.fixes import Outcomes
from vitdemo.review.scoring.class_matching import Match
from vitdemo.review.scoring.picture_reader import Reader
from vitdemo.review.scoring.picture_records import PictureRecords
from vitdemo.review.scoring.scorers import ClassScorer, Scores
from vitdemo.review.similar.similar_pictures import EmbeddedPictures
from vitdemo.review.steps import last, result_of
from vitdemo.text import probability_text


class Answer(NamedTuple):
    """The model's answer for one picture."""

    file: str
    truth: str
    answer: str
    probability: float  # the probability that the model gave to its answer
    place: int  # its index among the pictures that were scored
    view: View  # the map of the evidence for the answer rather than for the true class

    def __repr__(self) -> str:
        return f"<{self.file}: “{self.truth}”, called “{self.answer}” at {probability_text(self.probability)}>"


@dataclass(frozen=True, repr=False)
class Review(BaseReview, Evaluation):
    """A model's scores on labelled pictures, with the means to look at each picture again."""

    reader: Reader = field(kw_only=True)
    pictures: list[LabelledPicture] = field(kw_only=True)
    match: Match = field(kw_only=True)
    scores: Scores = field(kw_only=True)
    records: PictureRecords = field(kw_only=True)
    opened_as: tuple[DataSource, TableOptions] | None = field(default=None, kw_only=True)
    remarks: list[str] = field(kw_only=True)  # on the split that was scored, and on how classes were matched
    names_are_assumed: bool = field(kw_only=True)  # The model has no names for its classes.

    @staticmethod
    def from_scorer(scorer: ClassScorer, **details: Any) -> "Review":
        """Returns the review of the pictures that have been scored so far."""
        (pictures, scores), match = scorer.so_far(), scorer.match
        counted_as = torch.tensor(match.counted_as)
        return Review(
            classes=match.names,
            labels=counted_as[scores.true_classes],
            predictions=counted_as[scores.top_classes],
            confidences=scores.confidences,
            losses=scores.losses,
            reader=scorer.reader,
            pictures=pictures,
            match=match,
            scores=scores,
            records=scorer.records(),
            **details,
        )

    @lazy
    def logits(self) -> Tensor:
        """All logits, as [pictures, classes]. If they were not kept, the model runs over the pictures again."""
        if self.scores.logits is not None:
            return self.scores.logits
        logits = torch.empty(len(self.pictures), len(self.classes))
        batches = self.reader.batches(range(len(self.pictures)))
        for places, outputs, failures in self.reader.map(partial(self.reader.run, self.pictures), batches):
            if failures:
                raise InputError(f"A picture can no longer be read. {failures[0]}")
            logits[places] = torch.stack([each.logits for each in outputs])
        return logits

    @property
    def probabilities(self) -> Tensor:
        return self.model.probabilities(self.logits)

    @property
    def mean_absolute_error(self) -> NoReturn:
        raise InputError(
            f"{self.model.title} is a classifier, so it has an accuracy and no mean absolute error. "
            'If its outputs are values, load it with task="regression".'
        )

    @property
    def headline(self) -> str:
        what = "Training accuracy" if self.scored_on == "training" else "Accuracy"
        return f"{what}: {self.accuracy:.1%} of {len(self.labels):,} pictures."

    @property
    def notes(self) -> list[str]:
        on_the_score = super(BaseReview, self).notes  # These are the notes of `Evaluation`.
        notes = [*self.remarks, *on_the_score, *self._assumptions]
        if self.model.multi_label:
            notes.append("The model is multi-label. A picture counts as right if its own label has the top score.")
        return notes

    def answers(self, places: Sequence[int]) -> list[Answer]:
        """Returns the answers for the pictures with these indices, whether they are right or wrong."""
        answers, scores = [], self.scores
        for place in places:
            top, truth = int(scores.top_classes[place]), int(scores.true_classes[place])
            view = View("class", target=top, against=None if top == truth else truth)
            names = self.classes[truth], self.classes[top]
            answers.append(Answer(self.pictures[place].name, *names, float(self.confidences[place]), place, view))
        return answers

    def mistakes(self, count: int | None = None) -> list[Answer]:
        """Returns up to `count` wrong answers, the most confident first."""
        return self.answers(self.surest_mistakes(count))

    def explain(self, mistake: Answer) -> Explanation:
        """Explains the picture exactly as it was scored.

        The map shows why the model chose its answer over the truth.
        """
        check_type(mistake, Answer, "The argument must be an item of review.mistakes().")
        return self.reader.explain(self.pictures[mistake.place], mistake.view)

    def mean_map(self, target: int | str, most: int = MEAN_MAP_PICTURES) -> Tensor:
        """Returns the mean class map, [rows, cols], of up to `most` pictures of a class."""
        return last(self.mean_map_steps(target, most)).values

    def mean_map_steps(self, target: int | str, most: int = MEAN_MAP_PICTURES) -> Iterator[MeanMap]:
        index = self._class_index(target)
        pictures = [(self.pictures[place], int(self.scores.true_classes[place])) for place in self.places_of(index)]
        return mean_map_steps(self.reader, pictures, index, self.classes[index], most)

    def cues(self, target: int | str) -> Findings[Cue]:
        """Returns the recurring things that carry a class's evidence, ranked by what erasing them costs."""
        return last(self.cue_steps(target))

    def cue_steps(self, target: int | str) -> Iterator[Findings[Cue]]:
        return cue_steps(self, self._class_index(target))

    def findings(self, target: int | str | None = None) -> Findings[Finding]:
        """Returns the cues and the changes in one ranked list, for one class or for the largest classes."""
        return last(self.finding_steps(target))

    def finding_steps(self, target: int | str | None = None) -> Iterator[Findings[Finding]]:
        return finding_steps(self, None if target is None else self._class_index(target))

    def check_class(self, target: int | str) -> None:
        """Refuses a class that cannot be tested, because the model lacks it or none of the pictures shows it."""
        self.places_of(self._class_index(target))

    def places_of(self, index: int) -> list[int]:
        """Returns the indices of the pictures of a class, which must have some."""
        if not (places := (self.labels == index).nonzero()[:, 0].tolist()):
            raise InputError(f"None of the pictures is of the class “{self.classes[index]}”.")
        return places

    def only(self, places: list[int]) -> "Review":
        """Returns the review of the pictures with these indices."""
        columns: dict[str, Any] = {
            name: getattr(self, name)[places] for name in ("labels", "predictions", "confidences", "losses")
        }
        scores = Scores._make(None if column is None else column[places] for column in self.scores)
        pictures = [self.pictures[place] for place in places]
        return replace(self, pictures=pictures, scores=scores, records=self.records[places], **columns)

    def _class_index(self, target: int | str) -> int:
        """Returns a class's index. A name that several classes share means the one that has pictures here."""
        if isinstance(target, str):
            meant = classes_meant_by(self.classes, target) or classes_meant_by(self.model.labels, target)
            if len(found := {self.match.counted_as[index] for index in meant} & set(self.labels.tolist())) == 1:
                return found.pop()
        return self.match.counted_as[self.model.class_index(target)]

    def erased(self, region: Tensor) -> "Review":
        """Scores the same pictures again, with the patches erased that are true in `region`, [rows, cols]."""
        return result_of(self.erasing_steps(region))

    def erasing_steps(self, region: Tensor) -> Generator[int, None, "Review"]:
        """Yields the number of pictures that are done, after each batch, and returns the new review."""
        grid = self.model.grid_at(self.model.patch_size)
        if tuple(torch.as_tensor(region).shape) != grid:
            raise InputError(f"A region must be true or false for each patch, so it needs the shape {grid}.")
        patches = {*self.reader.edits.erased, *marked_patches(torch.as_tensor(region))}
        edits = replace(self.reader.edits, erased=tuple(sorted(patches)))
        return self.rescoring_steps(replace(self.reader, edits=edits))

    def rescoring_steps(self, reader: Reader, *remarks: str) -> Generator[int, None, "Review"]:
        scorer = ClassScorer(reader, self.pictures, self.match)
        yield from scorer.steps_without_failures()
        unchanged = {name: getattr(self, name) for name in ("left_out", "scored_on", "names_are_assumed", "opened_as")}
        return Review.from_scorer(scorer, remarks=[*remarks, *self.remarks], **unchanged)

    def shortcut(self, target: int | str) -> Shortcut:
        """Finds where a class's evidence lies on average, and erases that from all pictures to see if it matters."""
        mean = last(self.mean_map_steps(target))
        region = suspect_region(mean.values)
        after, control = self.erased(region), self.erased(control_region(mean.values, region))
        return Shortcut(mean.target, self, after, control, mean, region)

    def outcomes(self) -> Outcomes:
        return self._outcomes(
            truths=[picture.label for picture in self.pictures],
            answers=[self.classes[top] for top in self.scores.top_classes.tolist()],
            errors=(~self.is_right).double()[:, None],
        )

    def to_dict(self) -> dict[str, Any]:
        keys = ("file", "truth", "answer", "probability")
        return super().to_dict() | {"mistakes": [dict(zip(keys, each, strict=False)) for each in self.mistakes()]}

    def save(
        self,
        path: str | os.PathLike[str],
        shortcuts: Sequence[Shortcut] | Shortcut = (),
        *,
        findings: Findings[Any] | Sequence[Findings[Any]] = (),
        under: Mapping[str, "Review"] | None = None,
        training: DataSource | EmbeddedPictures | None = None,
        before: "Review | None" = None,
    ) -> None:
        """Writes a report as one .html file. Each further argument adds to it.

        `findings` is a result of `findings` or `cues`, or a list of those, and `under` names results of `under`.
        `training` is the data in which to find similar pictures and doubtful labels. `before` is an earlier model's
        review of the same pictures.
        """
        from vitdemo.review.reporting.report import save_report

        save_report(self, Path(path), shortcuts, findings=findings, under=under, training=training, before=before)
