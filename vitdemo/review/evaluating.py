"""`evaluate` scores a model on labelled pictures.

A reviewer does the same in steps, so a server can share its cores.
"""

import os
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace

import torch
from tqdm import tqdm

from vitdemo.data.labelled_pictures import DataClass, LabelledPicture, LabelledSet, LazySplit
from vitdemo.data.sources import DataSource, open_splits
from vitdemo.data.table_options import TableOptions
from vitdemo.errors import InputError, check_choice, check_type
from vitdemo.files.downloads import Progress
from vitdemo.model.loaded import Model
from vitdemo.model.model_state import ModelState
from vitdemo.pictures.fingerprints import Fingerprints, fingerprint
from vitdemo.review.result import Review
from vitdemo.review.scoring.choosing_splits import ScoredOn, first_split_with_values, in_order_of_preference, outputs_of
from vitdemo.review.scoring.class_matching import Match, match_classes, no_class_matches, why_unmatched
from vitdemo.review.scoring.picture_reader import Reader
from vitdemo.review.scoring.scorers import ClassScorer, ValueScorer
from vitdemo.review.value_review import ValueReview
from vitdemo.text import quoted

AnyReview = Review | ValueReview


class AllLearned(InputError):
    """The model was trained on all of the pictures, so none can test it."""


def evaluate(
    model: Model,
    data: DataSource,
    *,
    on: ScoredOn = "unseen",
    normalised: bool = False,
    table: str | None = None,
    picture_column: str | None = None,
    label_column: str | Sequence[str] | None = None,
    split_column: str | None = None,
    picture_folder: str | os.PathLike[str] | None = None,
    progress: bool = False,
    on_download: Progress | None = None,
) -> AnyReview:
    """Scores the model on the data's test split, or else on its validation split, or else on all of it.

    `data` is a folder, a zip, a set's name, a CSV file, a DataFrame, a dict from class names to pictures, a data set or
    its loader, or a dict of splits. Its classes are matched with the model's by name. Pass `normalised=True` if it
    gives tensors that were normalised by other means than a `Normalize` transform. The options from `table` to
    `picture_folder` are needed only for a table of labels that can be read in several ways.

    A regressor needs data with true values, such as a table with a column of numbers.

    Pictures that the model was trained on are left out, and so are copies of them.
    With `on="training"`, only those are scored.
    """
    check_type(model, Model, "The model must come from vitdemo.load.")
    options = TableOptions(table, picture_column, label_column, split_column, picture_folder, outputs_of(model))
    reviewer = reviewer_for(
        Reader(model, normalised), open_splits(data, on_download, options, model.provenance.is_run), on
    )
    for _ in reviewer.choosing_steps():
        pass
    with tqdm(total=reviewer.total, unit="picture", disable=None if progress else True, leave=False) as bar:
        for done in reviewer.steps():
            bar.update(done - bar.n)
    return replace(reviewer.so_far(), opened_as=(data, options))


def reviewer_for(reader: Reader, splits: list[LazySplit], on: ScoredOn) -> "Reviewer":
    """Returns what chooses the split and the pictures to score, and then scores them a batch at a time.

    Both take long, so both are generators: run `choosing_steps` to its end, and then `steps`.
    """
    check_choice("kind of picture to score on", on, ("unseen", "training"))
    reader = replace(reader, state=ModelState(reader.model))
    return (ValueReviewer if reader.model.task.gives_values else ClassReviewer)(reader, splits, on)


class ClassReviewer:
    """Reviews a classifier."""

    def __init__(self, reader: Reader, splits: list[LazySplit], on: ScoredOn) -> None:
        self._on, base = on, reader.model.for_patch_size(reader.model.patch_size)
        base.require("classes")
        split, labelled, model, match = _first_usable_split(splits, on, base)
        self._names_are_assumed = not model.has_class_names
        if match.labels != model.labels:
            model = replace(model, labels=match.labels)
        self._reader, self._match = replace(reader, model=model), match
        self._remarks = [*_note_on_split(split, splits), *labelled.notes, *match.notes]
        self._left_out, self._known = list(labelled.left_out), list[LabelledPicture]()
        for picture in labelled.pictures:
            if picture.data_class in match.indices:
                self._known.append(picture)
            else:
                self._left_out.append(f"{picture.name}: {why_unmatched(picture.data_class, model)}")

    def choosing_steps(self) -> Iterator[float]:
        """Yields the share of the pictures that have been compared with those that the model learned from."""
        chosen = yield from self._choose(self._known)
        self._scorer = ClassScorer(self._reader, chosen, self._match)
        self.total = len(self._scorer.pictures)

    def steps(self) -> Iterator[int]:
        """Yields the number of pictures that are done, after each batch."""
        return self._scorer.steps()

    def so_far(self) -> Review:
        is_unknown = self._on == "unseen" and not self._reader.model.provenance.learned.is_complete
        return Review.from_scorer(
            self._scorer,
            left_out=sorted(self._left_out + self._scorer.failures),
            scored_on="unknown" if is_unknown else self._on,
            remarks=self._remarks,
            names_are_assumed=self._names_are_assumed,
        )

    def _choose(self, pictures: list[LabelledPicture]) -> Generator[float, None, list[LabelledPicture]]:
        """Returns the pictures that the model has not learned from, or those that it has if they were asked for."""
        learned, wants_learned = self._reader.model.provenance.learned, self._on == "training"
        if not (learned.is_complete if wants_learned else len(learned.pictures)):
            return pictures  # Nothing is known of the training pictures, so the caller is believed.
        readable, prints = [], []
        results = self._reader.map(self._fingerprint, pictures)
        for done, (picture, found) in enumerate(zip(pictures, results, strict=True), 1):
            if isinstance(found, bytes):
                readable.append(picture)
                prints.append(found)
            else:
                self._left_out.append(f"{picture.name}: {found}")
            yield done / len(pictures)
        if not readable:
            raise InputError(f"None of the pictures can be read. {self._left_out[-1]}")
        labels = [self._match.labels[self._match.indices[picture.data_class]] for picture in readable]
        fingerprints = Fingerprints.of(prints, labels)
        is_learned = (fingerprints.find_in(learned.pictures) >= 0).tolist()
        reason = "The model learned from this picture, or from a copy of it."
        if wants_learned:
            reason = "The model did not learn from this picture."
        chosen = []
        for picture, is_it in zip(readable, is_learned, strict=True):
            if is_it == wants_learned:
                chosen.append(picture)
            else:
                self._left_out.append(f"{picture.name}: {reason}")
        if not chosen and wants_learned:
            raise InputError("The model learned from none of these pictures.")
        if not chosen:
            raise AllLearned(
                f"The model learned from all {len(readable):,} of these pictures, so they cannot test it. Give it new "
                "ones, or ask for a score on its training pictures, with --on training."
            )
        return chosen

    def _fingerprint(self, picture: LabelledPicture) -> bytes | str:
        """Returns the picture's fingerprint, or a sentence on what is wrong with it."""
        try:
            return fingerprint(self._reader.prepare(picture).picture)
        except InputError as error:
            return str(error)


class ValueReviewer:
    """Reviews a regressor. vitdemo trains none, so it knows of no training pictures to leave out."""

    def __init__(self, reader: Reader, splits: list[LazySplit], on: ScoredOn) -> None:
        model = reader.model.for_patch_size(reader.model.patch_size)
        split, labelled = first_split_with_values(splits, on, model)
        self._on, self._left_out = on, labelled.left_out
        self._remarks = [*_note_on_split(split, splits), *labelled.notes]
        self._scorer, self.total = ValueScorer(replace(reader, model=model), labelled.pictures), len(labelled.pictures)

    def choosing_steps(self) -> Iterator[float]:
        return iter(())

    def steps(self) -> Iterator[int]:
        return self._scorer.steps()

    def so_far(self) -> ValueReview:
        pictures, predictions = self._scorer.so_far()
        return ValueReview(
            reader=self._scorer.reader,
            pictures=pictures,
            truths=torch.tensor([picture.values for picture in pictures], dtype=torch.float64),
            predictions=predictions,
            records=self._scorer.records(),
            left_out=sorted(self._left_out + self._scorer.failures),
            scored_on="training" if self._on == "training" else "unknown",
            remarks=self._remarks,
        )


Reviewer = ClassReviewer | ValueReviewer


def _first_usable_split(
    splits: list[LazySplit], on: ScoredOn, model: Model
) -> tuple[LazySplit, LabelledSet, Model, Match]:
    """Returns the first split with pictures of the model's classes, and the model with the classes to score it on.

    A competition's test split often has no labels, or one folder called "unknown", and is then passed over.
    """
    refusals = []
    for split in in_order_of_preference(splits, on):
        labelled = split.read()
        if not labelled.pictures:
            refusals.append(InputError(f"The data has no labelled pictures. {labelled.left_out[0]}"))
            continue
        classifier = _with_typed_classes(model, labelled.classes)
        if len(classifier.labels) < 2:
            found = f"There is only {quoted(classifier.labels)}." if classifier.labels else "The data names none."
            refusals.append(InputError(f"{model.title} needs two or more named classes to choose between. {found}"))
            continue
        match = match_classes(labelled.classes, classifier)
        if any(picture.data_class in match.indices for picture in labelled.pictures):
            return split, labelled, classifier, match
        refusals.append(no_class_matches(labelled.classes, classifier))
    raise refusals[-1] if refusals else InputError("The data has no pictures.")


def _with_typed_classes(model: Model, classes: tuple[DataClass, ...]) -> Model:
    """Gives the data's class names as phrases to a model that has a text tower and no classes yet."""
    phrases = [each.name.replace("_", " ") for each in classes if each.names]
    return model.with_classes(phrases) if phrases and not model.labels else model


def _note_on_split(scored: LazySplit, splits: list[LazySplit]) -> list[str]:
    if not (others := [split for split in splits if split is not scored and split.size]):
        return []
    total = sum(split.size for split in splits)
    return [
        f"Only the split {quoted([scored.name])} was scored, which has {scored.size:,} of the {total:,} pictures. "
        f"The others are in {quoted(split.name for split in others)}."
    ]
