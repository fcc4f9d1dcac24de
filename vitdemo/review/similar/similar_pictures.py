"""Searches labelled pictures for those that a model finds most like a given one, and for doubtful labels."""

import os
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import torch
from PIL import Image
from torch import Tensor

from vitdemo.data.labelled_pictures import LabelledPicture, LabelledSet
from vitdemo.errors import InputError, check_count
from vitdemo.explaining.explanation import Explanation
from vitdemo.model.loaded import Model
from vitdemo.review.scoring.class_matching import match_classes
from vitdemo.review.scoring.picture_reader import Reader
from vitdemo.review.scoring.picture_records import PictureRecords, fitted
from vitdemo.review.similar.label_doubts import Doubts, class_doubt_steps, value_doubt_steps
from vitdemo.text import number_text

GAP = 8  # pixels between two pictures
SIMILAR_NOTE = "The model finds these pictures similar. That does not prove that they caused the mistake."
DOUBTS_NOTE = "The neighbours may be the ones that are wrong, so look at each picture before you change its label."


def truth_text(truth: str | float) -> str:
    return f"“{truth}”" if isinstance(truth, str) else number_text(truth)


class DoubtfulLabel(NamedTuple):
    """A picture whose label disagrees with those of the pictures that are most like it."""

    file: str
    truth: str | float  # its class in the data, or its value
    suggestion: str | float  # the class that its neighbours favour, or the median of their values
    doubt: float  # the other classes' share of the evidence, or the values' distance in standard deviations
    label: str | None  # for a regressor, the name of the output
    place: int  # its index among the pictures that were searched

    def __repr__(self) -> str:
        return f"<{self.sentence}>"

    @property
    def sentence(self) -> str:
        has = "labelled" if self.label is None else f"“{self.label}” is"
        return f"{self.file}: {has} {truth_text(self.truth)}, but its neighbours suggest {truth_text(self.suggestion)}"

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in self._asdict().items() if key != "place" and value is not None}


class Likeness(NamedTuple):
    """Why two pictures are alike. Each map, [rows, cols], shows what makes its picture resemble the other."""

    mistake: Explanation
    neighbour: Explanation
    mistake_map: Tensor
    neighbour_map: Tensor

    def overlay(self) -> Image.Image:
        """Returns both maps over their pictures, side by side, with the mistake on the left."""
        left, right = self.mistake.overlay(self.mistake_map), self.neighbour.overlay(self.neighbour_map)
        both = Image.new("RGB", (left.width + GAP + right.width, max(left.height, right.height)), "white")
        both.paste(left)
        both.paste(right, (left.width + GAP, 0))
        return both


@dataclass(frozen=True, repr=False)
class Neighbour:
    """A picture that the model finds similar to a mistake. It need not be the mistake's cause."""

    file: str
    truth: str | float  # its class in the data, or its true value of the output that the mistake is about
    similarity: float  # the cosine between the two embeddings
    copy_of: str | None  # the file of the mistake, or of an earlier neighbour, if this is the same picture again
    doubtful: DoubtfulLabel | None  # It is None unless its label disagrees with those of its own neighbours.
    place: int  # its index among the pictures that were searched
    _explain_both: Callable[[], tuple[Explanation, Explanation]] = field(compare=False)

    def __repr__(self) -> str:
        return f"<{self.sentence}, at a similarity of {self.similarity:.2f}>"

    @property
    def sentence(self) -> str:
        marks = [f"a copy of {self.copy_of}"] if self.copy_of else []
        if self.doubtful:
            about = "" if self.doubtful.label is None else f" for “{self.doubtful.label}”"
            marks.append(f"its neighbours suggest {truth_text(self.doubtful.suggestion)}{about}")
        return f"{self.file}: {truth_text(self.truth)}" + (f" ({'; '.join(marks)})" if marks else "")

    def why(self) -> Likeness:
        """Runs the model on both pictures, and returns the maps of what makes them alike."""
        ours, theirs = self._explain_both()
        return Likeness(ours, theirs, ours.class_map(theirs), theirs.class_map(ours))

    def to_dict(self) -> dict[str, Any]:
        known = {key: getattr(self, key) for key in ("file", "truth", "similarity", "copy_of")}
        return known | {"doubtful": self.doubtful and self.doubtful.to_dict()}


class Query(NamedTuple):
    """The picture whose neighbours are wanted."""

    reader: Reader
    picture: LabelledPicture
    record: PictureRecords  # It has one row.
    output: int  # A regressor's neighbours give their true values of this output.


@dataclass(frozen=True, repr=False, eq=False)
class EmbeddedPictures:
    """Labelled pictures with their embeddings by one model. Searching them needs no further pass."""

    reader: Reader
    pictures: list[LabelledPicture]
    records: PictureRecords
    classes: list[str]  # by the model's names for them, where it has any. A regressor has none.
    labels: Tensor  # [pictures]: each one's index in `classes`. For a regressor, these are the true values.
    left_out: list[str]
    _doubts: Doubts

    def __repr__(self) -> str:
        return f"<The embeddings of {len(self.pictures):,} pictures by {self.reader.model.title}>"

    @property
    def embeddings(self) -> Tensor:
        """The pictures' embeddings at length 1, [pictures, D]."""
        assert self.records.embeddings is not None
        return self.records.embeddings

    @property
    def verdict(self) -> str:
        """The result of comparing each label with those of its neighbours, in words."""
        count, total = len(self.doubtful_labels()), f"{len(self.pictures):,}"
        if not count:
            return (
                f"None of the {total} labels clearly disagrees with those of similar pictures. This test misses a "
                "wrong label that similar pictures share, or that the model has memorised."
            )
        disagree = "disagrees" if count == 1 else "disagree"
        return f"Of {total} labels, {count:,} clearly {disagree} with those of similar pictures. {DOUBTS_NOTE}"

    def nearest(self, query: Query, count: int) -> list[Neighbour]:
        """Returns up to `count` pictures, the most similar first. The query's own picture is never among them."""
        check_count("number of similar pictures", count, least=0)
        assert query.record.embeddings is not None
        cosines = self.embeddings @ fitted(query.record.embeddings, self.embeddings.shape[1])[0]
        has_same_pixels = (self.records.digests == query.record.digests) | (
            self.records.contents == query.record.contents
        )
        itself = [at for at in has_same_pixels.nonzero()[:, 0].tolist() if _is_same(self.pictures[at], query.picture)]
        cosines[itself] = -torch.inf
        places = cosines.argsort(descending=True, stable=True)[: min(count, len(cosines) - len(itself))].tolist()
        # A neighbour may be a copy of the query, or of an earlier neighbour. The tolerance for a copy depends on how
        # much the searched pictures vary, so a sample of all of them is searched too.
        files, prints = [query.picture.name, *(self.pictures[at].name for at in places)], self.records.fingerprints
        sample = prints[torch.arange(0, len(prints), 1 + len(prints) // 1000)]
        originals = prints[places].find_in(query.record.fingerprints + prints[places] + sample).tolist()
        return [
            Neighbour(
                file=self.pictures[at].name,
                truth=self._truth(at, query.output),
                similarity=float(cosines[at].clamp(-1, 1)),
                copy_of=files[0] if has_same_pixels[at] else files[original] if original <= rank else None,
                doubtful=self._doubtful(at) if self._doubts.sizes[at] >= self._doubts.threshold else None,
                place=at,
                _explain_both=self._explaining(query, at),
            )
            for rank, (at, original) in enumerate(zip(places, originals, strict=True))
        ]

    def doubtful_labels(self, count: int | None = None) -> list[DoubtfulLabel]:
        """Returns the pictures whose label their neighbours clearly disagree with, the most doubtful first.

        With a `count`, it returns up to that many, and goes on to those that the neighbours only lean against.
        """
        sizes = self._doubts.sizes
        if count is not None:
            check_count("number of doubtful labels", count, least=0)
        listed = int((sizes >= self._doubts.threshold).sum()) if count is None else min(count, int((sizes > 0).sum()))
        return [self._doubtful(at) for at in sizes.argsort(descending=True, stable=True)[:listed].tolist()]

    def explain(self, picture: Neighbour | DoubtfulLabel) -> Explanation:
        """Explains one of these pictures exactly as it was embedded."""
        return self.reader.explain(self.pictures[picture.place])

    def _explaining(self, query: Query, place: int) -> Callable[[], tuple[Explanation, Explanation]]:
        return lambda: (query.reader.explain(query.picture), self.reader.explain(self.pictures[place]))

    def _truth(self, place: int, output: int) -> str | float:
        return self.classes[int(self.labels[place])] if self.classes else float(self.labels[place, output])

    def _doubtful(self, place: int) -> DoubtfulLabel:
        file, size, suggestion = self.pictures[place].name, self._doubts.sizes[place], self._doubts.suggestions[place]
        if self._doubts.outputs is None:
            return DoubtfulLabel(file, self._truth(place, 0), self.classes[int(suggestion)], float(size), None, place)
        output = int(self._doubts.outputs[place])
        label = self.reader.model.labels[output]
        return DoubtfulLabel(file, self._truth(place, output), float(suggestion), float(size), label, place)


def label_checking_steps(
    reader: Reader, labelled: LabelledSet, records: PictureRecords
) -> Generator[float, None, EmbeddedPictures]:
    """Compares each label with those of similar pictures. Yields the share that is done."""
    assert records.embeddings is not None
    pictures, numbers = labelled.pictures, dict[str, int]()
    if reader.model.task.gives_values:
        labels = torch.tensor([picture.values for picture in pictures], dtype=torch.float64)
        doubts = yield from value_doubt_steps(records.embeddings, labels)
    else:
        labels = torch.tensor([numbers.setdefault(name, len(numbers)) for name in _class_names(labelled, reader.model)])
        doubts = yield from class_doubt_steps(records.embeddings, labels)
    return EmbeddedPictures(reader, pictures, records, list(numbers), labels, labelled.left_out, doubts)


def _class_names(labelled: LabelledSet, model: Model) -> list[str]:
    """Names each picture's class as the review does. A class that the model lacks keeps the data's name."""
    try:
        match = match_classes(labelled.classes, model)
        names = {data_class: match.names[index] for data_class, index in match.indices.items()}
    except InputError:  # The data numbers more classes than the model has, so its numbers are not the model's.
        names = {}
    return [names.get(picture.data_class, picture.label) for picture in labelled.pictures]


def _is_same(one: LabelledPicture, other: LabelledPicture) -> bool:
    """Says whether two pictures with equal pixels are one picture, rather than a picture and its copy."""
    ours, theirs = one.read(), other.read()
    if isinstance(ours, str | os.PathLike) and isinstance(theirs, str | os.PathLike):
        return Path(ours).resolve() == Path(theirs).resolve()
    shorter, longer = sorted((Path(one.name).parts, Path(other.name).parts), key=len)
    return longer[len(longer) - len(shorter) :] == shorter
