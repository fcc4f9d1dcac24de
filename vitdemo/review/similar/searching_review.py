"""The methods of a review that search other labelled pictures, such as those that the model was trained on."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from tqdm import tqdm

from vitdemo.data.labelled_pictures import LabelledPicture
from vitdemo.data.sources import DataSource
from vitdemo.data.table_options import TableOptions
from vitdemo.errors import InputError, check_count
from vitdemo.explaining.view import View
from vitdemo.lazy import lazy
from vitdemo.review.scoring.choosing_splits import outputs_of
from vitdemo.review.scoring.picture_reader import Reader
from vitdemo.review.scoring.picture_records import PictureRecords
from vitdemo.review.similar.embedding import Embedder, training_pictures
from vitdemo.review.similar.similar_pictures import DoubtfulLabel, EmbeddedPictures, Neighbour, Query


class Mistake(Protocol):
    @property
    def file(self) -> str: ...
    @property
    def place(self) -> int: ...
    @property
    def view(self) -> View: ...


class SearchingReview:
    reader: Reader
    pictures: list[LabelledPicture]
    records: PictureRecords  # from the pass that scored the pictures
    opened_as: tuple[DataSource, TableOptions] | None  # what `evaluate` was given

    def nearest(self, mistake: Mistake, data: DataSource, count: int = 5) -> list[Neighbour]:
        """Returns the pictures of `data` that the model finds most like a mistake, the most similar first.

        They are similar, which does not prove that they caused it. See `embed` for `data`.
        """
        check_count("number of similar pictures", count, least=0)
        query = self._query(mistake)
        return self.embed(data).nearest(query, count)

    def doubtful_labels(self, data: DataSource, count: int | None = None) -> list[DoubtfulLabel]:
        """Returns the pictures of `data` whose label disagrees with their neighbours', the most doubtful first."""
        return self.embed(data).doubtful_labels(count)

    def embed(self, data: DataSource, *, progress: bool = False, **table_options: Any) -> EmbeddedPictures:
        """Embeds the data's training split, or all of the data if it has no splits.

        `data` and the options for a table are those of `evaluate`. The review keeps the embeddings, so a later call
        runs the model only on new and changed pictures. Passing the result as `data` also skips the check for those.
        """
        with progress_bar("Embedding the pictures", progress) as bar:
            for step in self.embedding_steps(data, **table_options):
                if not isinstance(step, EmbeddedPictures):
                    bar.update(step - bar.n)
        assert isinstance(step, EmbeddedPictures)
        return step

    def embedding_steps(self, data: DataSource, **table_options: Any) -> Iterator[float | EmbeddedPictures]:
        """Yields the share of `embed` that is done, after each batch, and finally its result."""
        model = self.reader.model
        if isinstance(data, EmbeddedPictures):
            if data.reader.model.network is not model.network:
                raise InputError("These embeddings are from another model. Give the data itself.")
            return iter([data])
        options = TableOptions(outputs=outputs_of(model))
        if self.opened_as and _is_same_data(data, self.opened_as[0]):
            options = self.opened_as[1]
        return self._embedder.steps(training_pictures(data, replace(options, **table_options), model))

    @lazy
    def _embedder(self) -> Embedder:
        embedder = Embedder(self.reader.untouched)
        pictures = [each._replace(is_normalised=each.is_normalised or self.reader.normalised) for each in self.pictures]
        embedder.remember(pictures, self.records, range(len(pictures)))
        return embedder

    def _query(self, mistake: Mistake) -> Query:
        place = getattr(mistake, "place", len(self.pictures))
        if not hasattr(mistake, "view") or [each.name for each in self.pictures[place : place + 1]] != [mistake.file]:
            raise InputError("The first argument must be an item of this review’s mistakes().")
        record = self.records[[place]]
        if record.embeddings is None:  # A review of changed pictures keeps none.
            _, outputs, failures = self.reader.run(self.pictures, [place])
            if failures:
                raise InputError(f"A picture can no longer be read. {failures[0]}")
            record = PictureRecords.of(outputs)
        target = mistake.view.target
        return Query(self.reader, self.pictures[place], record, target if isinstance(target, int) else 0)


def progress_bar(title: str, is_shown: bool) -> "tqdm[Any]":
    """Returns a bar for a share from 0 to 1. It shows only in a terminal or a notebook."""
    layout = "{l_bar}{bar}| {elapsed}<{remaining}"
    return tqdm(desc=title, total=1, bar_format=layout, disable=None if is_shown else True, leave=False)


def _is_same_data(one: DataSource, other: DataSource) -> bool:
    if isinstance(one, str | os.PathLike) and isinstance(other, str | os.PathLike):
        return os.path.realpath(Path(one).expanduser()) == os.path.realpath(Path(other).expanduser())
    return one is other
