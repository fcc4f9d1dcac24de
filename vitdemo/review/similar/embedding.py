"""`Embedder` gives a model's embeddings of labelled pictures, and computes each picture's embedding only once."""

from collections import defaultdict
from collections.abc import Generator, Iterator
from dataclasses import replace
from itertools import compress
from typing import Any

import torch

from vitdemo.data.dataset_items import RandomTransform
from vitdemo.data.labelled_pictures import LabelledPicture, LabelledSet
from vitdemo.data.sources import DataSource, open_splits
from vitdemo.data.table_options import TableOptions
from vitdemo.errors import InputError
from vitdemo.model.loaded import Model
from vitdemo.pictures.arrays import Array
from vitdemo.review.scoring.choosing_splits import first_split_with_values, in_order_of_preference
from vitdemo.review.scoring.picture_reader import Reader
from vitdemo.review.scoring.picture_records import PictureRecords, content_hash
from vitdemo.review.similar.similar_pictures import EmbeddedPictures, label_checking_steps
from vitdemo.review.steps import reported

NARROWEST_EMBEDDING = 3  # With fewer numbers, nearly all pictures of a class have the same direction.
PICTURES_IN_A_STEP = 32  # while the pictures are only hashed
HASHING, EMBEDDING, CHECKING = 0.02, 0.94, 0.04  # each stage's share of the progress bar

Key = tuple[int, bool, bool]  # a picture's content, and whether it comes resized and normalised


def training_pictures(data: DataSource, options: TableOptions, model: Model) -> LabelledSet:
    """Lists the data's training split, or all of its pictures if it has no splits."""

    def read(with_plain_pixels: bool) -> LabelledSet:
        splits = open_splits(data, None, options, with_plain_pixels)
        if model.task.gives_values:
            return first_split_with_values(splits, "training", model)[1]
        for split in in_order_of_preference(splits, "training"):
            if (labelled := split.read()).pictures:
                return labelled
        raise InputError("The data has no labelled pictures.")

    try:
        return read(model.provenance.is_run)
    except RandomTransform:  # A training set usually augments its pictures. They are searched without that.
        return read(True)


class Embedder:
    """Knows a picture by its content, so it notices a changed file, and finds a renamed or relabelled one again."""

    def __init__(self, reader: Reader) -> None:
        self.reader = replace(reader, normalised=False)
        self._arrays_are_normalised = reader.normalised  # The data to search may be files, which never are.
        self._known: dict[Key, tuple[PictureRecords, int]] = {}  # where each picture's row is
        self._last: tuple[Any, EmbeddedPictures] | None = None  # the last listing, with its labels already checked

    def remember(self, pictures: list[LabelledPicture], records: PictureRecords, rows: list[int] | range) -> None:
        if records.embeddings is not None:
            for row, content in zip(rows, records.contents[list(rows)].tolist(), strict=True):
                self._known[_key(pictures[row], content)] = records, row

    def steps(self, labelled: LabelledSet) -> Iterator[float | EmbeddedPictures]:
        """Yields the share that is done, and finally the result. After a stop, the next call goes on from there."""
        pictures, keys, left_out = yield from self._hashing_steps(labelled.pictures)
        listing = keys, [(each.data_class, each.values) for each in pictures]
        records, is_read = yield from self._embedding_steps(pictures, keys, left_out)
        readable, left_out = list(compress(pictures, is_read)), sorted(labelled.left_out + left_out)
        if self._last and self._last[0] == (listing, is_read):
            result = replace(self._last[1], pictures=readable, records=records, left_out=left_out)
        else:
            checking = label_checking_steps(
                self.reader, labelled._replace(pictures=readable, left_out=left_out), records
            )
            result = yield from reported(checking, lambda done: 1 - CHECKING * (1 - done))
        self._last = (listing, is_read), result
        yield result

    def _hashing_steps(
        self, pictures: list[LabelledPicture]
    ) -> Generator[float, None, tuple[list[LabelledPicture], list[Key], list[str]]]:
        """Returns the pictures that can be opened, their keys, and a line for each of the others."""
        opened, keys, failures = [], [], []
        for place, picture in enumerate(pictures):
            try:
                content = content_hash(source := picture.read())
                is_normalised = picture.is_normalised or (self._arrays_are_normalised and isinstance(source, Array))
                opened.append(picture._replace(is_normalised=is_normalised))
                keys.append(_key(opened[-1], content))
            except InputError as error:
                failures.append(f"{picture.name}: {error}")
            if place % PICTURES_IN_A_STEP == 0:
                yield HASHING * place / len(pictures)
        return opened, keys, failures

    def _embedding_steps(
        self, pictures: list[LabelledPicture], keys: list[Key], failures: list[str]
    ) -> Generator[float, None, tuple[PictureRecords, list[bool]]]:
        """Returns the records of the pictures that can be read, and which those are. It adds to `failures`."""
        records = PictureRecords.empty(len(pictures), keeps_embeddings=True)
        is_read = [key in self._known for key in keys]
        copied = defaultdict[PictureRecords, list[int]](list)
        for place in (place for place, is_known in enumerate(is_read) if is_known):
            copied[self._known[keys[place]][0]].append(place)
        for source, places in copied.items():
            records[places] = source[[self._known[keys[place]][1] for place in places]]
        for places in copied.values():
            self.remember(pictures, records, places)  # This frees the older records.
        new = [place for place, is_known in enumerate(is_read) if not is_known]
        batches, done = self.reader.batches(new), 0
        for places, outputs, failed in self.reader.map(lambda batch: self.reader.run(pictures, batch), batches):
            if places:
                records[places] = PictureRecords.of(outputs)
                _check_width(records, self.reader.model)
                self.remember(pictures, records, places)
            for place in places:
                is_read[place] = True
            failures += failed
            done += len(places) + len(failed)
            yield HASHING + EMBEDDING * done / len(new)
        if not any(is_read):
            raise InputError(f"None of the pictures can be read. {failures[-1]}")
        _check_width(records, self.reader.model)
        return records if all(is_read) else records[torch.tensor(is_read)], is_read


def _key(picture: LabelledPicture, content: int) -> Key:
    return content, picture.is_resized, picture.is_normalised


def _check_width(records: PictureRecords, model: Model) -> None:
    if records.embeddings is not None and (width := records.embeddings.shape[1]) < NARROWEST_EMBEDDING:
        raise InputError(
            f"The embedding of {model.title}, which its last layer reads, is only {width} long. That is too short to "
            "tell which pictures are similar."
        )
