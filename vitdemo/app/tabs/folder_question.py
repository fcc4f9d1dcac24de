"""Takes a question about a labelled folder from its request to its replies, with the reviews that it needs."""

import time
from collections.abc import AsyncIterator, Generator
from dataclasses import dataclass, replace
from typing import Any, NotRequired, get_args

from vitdemo.app import limits
from vitdemo.app.protocol.parsing import Bounded
from vitdemo.app.protocol.refusals import Choice
from vitdemo.app.protocol.replies import PartialReply, Reply
from vitdemo.app.protocol.requests import ModelSetup, Sender
from vitdemo.app.protocol.table_choices import TableChoices
from vitdemo.app.questions import Question
from vitdemo.app.services.job import Job
from vitdemo.app.services.scheduling.scheduler import Priority
from vitdemo.app.services.services import Services
from vitdemo.app.services.storage.folder_store import FolderStore, UploadedFolder
from vitdemo.app.services.storage.kept_reviews import KeptReview, ReviewKey
from vitdemo.data.labelled_pictures import classes_of
from vitdemo.errors import InputError
from vitdemo.model.loaded import Model
from vitdemo.review.evaluating import AllLearned, Reviewer, reviewer_for
from vitdemo.review.reporting.summary import ReviewSummary, summary
from vitdemo.review.result import Review
from vitdemo.review.scoring.choosing_splits import outputs_of
from vitdemo.review.scoring.picture_reader import Reader
from vitdemo.review.similar.similar_pictures import EmbeddedPictures

SECONDS_BETWEEN_REPLIES = 0.4
PICTURES_WHILE_SCORING = 60  # Only the last reply lists all pictures.


class ReviewRequest(Sender):
    folder: str
    model: str
    is_training: bool = False  # whether the folder holds the model's training pictures
    table: TableChoices = TableChoices()


class WithTraining(Bounded):
    """The fields of a question that searches training pictures. By default those are in the reviewed folder."""

    training: str | None = None  # the name of a second folder
    training_table: TableChoices = TableChoices()


class WithModelBefore(Bounded):
    """The fields of a question that compares two models."""

    before: str | None = None
    before_is_training: bool = False  # whether the folder holds that model's training pictures


class Progress(PartialReply):
    """A step of long work. Other jobs get a turn after each, and the page gets a few of them a second."""

    stage: NotRequired[str]


class ReviewReply(Progress):
    summary: NotRequired[ReviewSummary]  # of the pictures that have been scored so far
    has_training_split: NotRequired[bool]


class Pace:
    """Says when the next reply is due, so that a reply which is costly to make is not made at every step."""

    def __init__(self) -> None:
        self._last = 0.0

    def is_due(self) -> bool:
        if is_due := time.monotonic() - self._last > SECONDS_BETWEEN_REPLIES:
            self._last = time.monotonic()
        return is_due


@dataclass
class FolderWork:
    """Gives a question the results that it builds on. Each method yields its progress, unless its result was kept."""

    store: FolderStore
    request: ReviewRequest
    models: list[Model]  # the request's model, and the one before it if the request names one
    folder: UploadedFolder
    training_folder: UploadedFolder | None

    def review(self, shows_pictures: bool = False) -> Generator[ReviewReply, None, KeptReview]:
        """Returns the review by the request's model."""
        return self._review(self._key, shows_pictures)

    def review_before(self, choices: WithModelBefore) -> Generator[ReviewReply, None, KeptReview]:
        """Returns the review by the model that came before."""
        return self._review(self._key._replace(model=self.models[1], is_training=choices.before_is_training))

    def _review(self, key: ReviewKey, shows_pictures: bool = False) -> Generator[ReviewReply, None, KeptReview]:
        if not (kept := self.store.reviews.get(key)):
            kept = yield from reviewing(self.folder, key.model, key.is_training, self.request.table, shows_pictures)
            self.store.keep(key, kept)
        return kept

    def embedded(self, kept: KeptReview, choices: WithTraining) -> Generator[Progress, None, EmbeddedPictures]:
        """Returns the embeddings of the training pictures. After a stop, it goes on with those that are missing."""
        folder, table = self.folder, self.request.table
        if self.training_folder:
            folder, table = self.training_folder, choices.training_table
            key = self._key._replace(training=choices.training, training_table=table.model_dump_json())
            # A review keeps all that it has embedded. So each second folder gets its own copy of the review, which is
            # deleted with that folder.
            pictures = len(self.folder.by_name) + len(folder.by_name)
            kept = self.store.reviews.get(key) or KeptReview(replace(kept.review), kept.has_training_split, pictures)
            self.store.keep(key, kept)
        if not kept.training:
            for step in kept.review.embedding_steps(folder.splits(table.options(outputs_of(self.models[0])))):
                if isinstance(step, EmbeddedPictures):
                    kept.training = step
                else:
                    yield Progress(done=0.99 * step, stage="Embedding the pictures to search…")
        assert kept.training
        return kept.training

    @property
    def _key(self) -> ReviewKey:
        request = self.request
        return ReviewKey(request.folder, self.models[0], request.is_training, request.table.model_dump_json())


def reviewing(
    folder: UploadedFolder, model: Model, is_training: bool, table: TableChoices, shows_pictures: bool = False
) -> Generator[ReviewReply, None, KeptReview]:
    """Scores a folder, with a step for each batch of pictures. With `shows_pictures`, some steps have a summary."""
    labelled = folder.splits(table.options(outputs_of(model)))
    reader, splits = Reader(model, on_all_cores=False), labelled.one_by_one()
    classes = classes_of([*labelled.train, *labelled.val, *labelled.test])
    if model.capabilities.typed_classes and len(classes) > limits.PHRASES:
        raise InputError(
            f"The server lets {model.title} use up to {limits.PHRASES} classes. For more, use the command line."
        )
    try:
        reviewer = yield from _choosing(reviewer_for(reader, splits, "training" if is_training else "unseen"))
    except AllLearned:  # The review's headline then says that these are training pictures.
        reviewer = yield from _choosing(reviewer_for(reader, splits, "training"))
    pace = Pace()
    for done in reviewer.steps():
        reply = ReviewReply(done=0.99 * done / reviewer.total, stage="Scoring the pictures…")
        if shows_pictures and done < reviewer.total and pace.is_due():
            reply["summary"] = summary(reviewer.so_far(), PICTURES_WHILE_SCORING)
        yield reply
    review = reviewer.so_far()
    if isinstance(review, Review):  # The page needs no logits, and those of many classes would outweigh all the rest.
        review = replace(review, scores=review.scores._replace(logits=None))
    return KeptReview(review, bool(labelled.train and (labelled.val or labelled.test)), len(folder.by_name))


def _choosing(reviewer: Reviewer) -> Generator[ReviewReply, None, Reviewer]:
    """Lets the reviewer look for the model's training pictures, with a step for each picture."""
    for share in reviewer.choosing_steps():
        yield ReviewReply(done=0.99 * share, stage="Checking for pictures that were used in training…")
    return reviewer


class FolderQuestion(Question):
    """A question about a labelled folder. `answer(work, request)` yields its replies on a worker thread."""

    @property
    def reply_type(self) -> Any:
        """An answer yields `Progress` or a subclass of it. The page merges its replies, which gives that subclass."""
        return get_args(super().reply_type)[-1]

    async def replies(self, services: Services, request: ReviewRequest) -> AsyncIterator[Reply]:
        setups: dict[Choice, ModelSetup] = {"model": ModelSetup(model=request.model)}
        folders = services.folders
        folder = folders.use(request.folder)
        training = folders.use(request.training) if isinstance(request, WithTraining) and request.training else None
        if isinstance(request, WithModelBefore) and request.before:
            setups["beside"] = ModelSetup(model=request.before)
        job = Job(services, setups, request, Priority.REVIEW)
        async for status in job.load_models():
            yield status
        work, pace = FolderWork(folders, request, job.models, folder, training), Pace()
        async for reply in job.queue().stream(self.answer(work, request)):
            if reply.keys() - Progress.__annotations__.keys() or pace.is_due():
                yield reply
