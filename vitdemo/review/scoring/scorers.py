"""Runs a model over labelled pictures, and keeps a few numbers and the embedding of each picture.

All logits of 10,000 pictures and 21,843 classes would take 870 MB, so they are kept only while they are few.
One review leads to dozens with changed or erased pictures, and those keep neither logits nor embeddings.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from vitdemo.data.labelled_pictures import LabelledPicture
from vitdemo.errors import InputError
from vitdemo.review.scoring.class_matching import Match
from vitdemo.review.scoring.picture_reader import Reader
from vitdemo.review.scoring.picture_records import PictureRecords
from vitdemo.shuffling import shuffled

MOST_LOGITS_KEPT = 2**24  # 64 MB


class Scores(NamedTuple):
    """Each tensor has a row for each picture. The classes are the model's own indices."""

    top_classes: Tensor
    confidences: Tensor  # the probability of the top class
    true_classes: Tensor  # where several classes count as right, the most probable of them
    losses: Tensor  # the cross-entropy
    logits: Tensor | None


Columns = Sequence[Tensor | None]  # Each tensor has a row for each picture.


class Scorer(ABC):
    """Scores the pictures a batch at a time. They are shuffled, so that a partial result is a fair sample."""

    def __init__(self, reader: Reader, pictures: list[LabelledPicture], empty_columns: Columns) -> None:
        self.reader, self.pictures, self._columns = reader, pictures, empty_columns
        self.failures: list[str] = []  # "name: reason", for each picture that cannot be read
        self._is_scored = torch.zeros(len(pictures), dtype=torch.bool)
        self._records = PictureRecords.empty(len(pictures), keeps_embeddings=reader.is_untouched)

    @abstractmethod
    def _score(self, places: list[int], logits: Tensor) -> Columns:
        """Returns what is kept of the outputs for the pictures with these indices."""

    def steps(self) -> Iterator[int]:
        """Yields the number of pictures that are done, after each batch from the first that could be read."""
        yield from (done for done in self._batch_steps() if self._is_scored.any())
        if not self._is_scored.any():
            raise InputError(f"None of the pictures can be read. {self.failures[-1]}")

    def steps_without_failures(self) -> Iterator[int]:
        """Does the same for pictures that were scored before. Two reviews can be compared only if none is missing."""
        for done in self._batch_steps():
            if self.failures:
                raise InputError(f"A picture cannot be scored again. {self.failures[0]}")
            yield done

    def _batch_steps(self) -> Iterator[int]:
        batches, done = self.reader.batches(shuffled(len(self.pictures), 0).tolist()), 0
        for places, scores, records, failures in self.reader.map(self._score_batch, batches):
            if records:
                self._records[places] = records
            for column, values in zip(self._columns, scores, strict=False):
                if column is not None and values is not None:
                    column[places] = values
            self._is_scored[places] = True
            self.failures += failures
            done += len(places) + len(failures)
            yield done

    def records(self) -> PictureRecords:
        """Returns the records of the pictures that have been scored, in the data's order."""
        return self._records if self._is_scored.all() else self._records[self._is_scored]

    def _scored_so_far(self) -> tuple[list[LabelledPicture], Columns]:
        places = self._is_scored.nonzero()[:, 0]
        columns = [None if column is None else column[places] for column in self._columns]
        return [self.pictures[place] for place in places.tolist()], columns

    def _score_batch(self, batch: Sequence[int]) -> tuple[list[int], Columns, PictureRecords | None, list[str]]:
        """Returns the indices of the pictures that could be read, their scores and records, and the failures.

        This runs on a worker thread, so that no logits pile up while they wait for the caller.
        """
        places, outputs, failures = self.reader.run(self.pictures, batch)
        if not places:
            return places, (), None, failures
        scores = self._score(places, torch.stack([each.logits for each in outputs]))
        return places, scores, PictureRecords.of(outputs), failures


class ClassScorer(Scorer):
    def __init__(self, reader: Reader, pictures: list[LabelledPicture], match: Match) -> None:
        count, classes = len(pictures), len(reader.model.labels)
        self.match, self._keeps_logits = match, reader.is_untouched and count * classes <= MOST_LOGITS_KEPT
        self._labels = torch.tensor([match.indices[picture.data_class] for picture in pictures])
        self._counted_as = torch.tensor(match.counted_as)
        empty = Scores(
            top_classes=torch.empty(count, dtype=torch.int64),
            confidences=torch.empty(count),
            true_classes=torch.empty(count, dtype=torch.int64),
            losses=torch.empty(count),
            logits=torch.empty(count, classes) if self._keeps_logits else None,
        )
        super().__init__(reader, pictures, empty)

    def so_far(self) -> tuple[list[LabelledPicture], Scores]:
        """Returns the pictures that have been scored, in the data's order, and their scores."""
        pictures, columns = self._scored_so_far()
        return pictures, Scores._make(columns)

    def _score(self, places: list[int], logits: Tensor) -> Scores:
        is_true = self._counted_as == self._labels[places, None]  # [pictures, classes]
        true_logits = logits.masked_fill(~is_true, -torch.inf)
        return Scores(
            top_classes=logits.argmax(dim=1),
            confidences=self.reader.model.probabilities(logits).amax(dim=1),
            true_classes=true_logits.argmax(dim=1),
            losses=logits.logsumexp(dim=1) - true_logits.logsumexp(dim=1),
            logits=logits if self._keeps_logits else None,
        )


class ValueScorer(Scorer):
    def __init__(self, reader: Reader, pictures: list[LabelledPicture]) -> None:
        super().__init__(reader, pictures, [torch.empty(len(pictures), len(reader.model.labels))])

    def so_far(self) -> tuple[list[LabelledPicture], Tensor]:
        """Returns the pictures that have been scored, in the data's order, and their predicted values."""
        pictures, [values] = self._scored_so_far()
        assert values is not None
        return pictures, values

    def _score(self, places: list[int], logits: Tensor) -> Columns:
        return [logits]
