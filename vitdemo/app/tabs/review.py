"""The routes and questions for the review of a labelled folder, which the page shows in the Explore tab."""

import io
import time
from collections.abc import AsyncIterator, Generator, Iterator
from typing import NotRequired

from pydantic import Field
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from vitdemo.app import limits
from vitdemo.app.protocol.parsing import Bounded, parse
from vitdemo.app.protocol.replies import Created, FileReply, PartialReply, Reply, Status
from vitdemo.app.protocol.requests import ModelSetup, Sender, visitor_of
from vitdemo.app.protocol.table_choices import TableChoices
from vitdemo.app.questions import Question
from vitdemo.app.routing import route
from vitdemo.app.services.job import Job
from vitdemo.app.services.scheduling.scheduler import Priority
from vitdemo.app.services.services import Services
from vitdemo.app.services.storage.folder_store import UploadedFolder
from vitdemo.app.services.storage.picture_store import THUMBNAIL_PIXELS, thumbnail
from vitdemo.data.labelled_pictures import classes_of
from vitdemo.errors import InputError
from vitdemo.figures.payload import encode
from vitdemo.model.config import MAX_PATCHES
from vitdemo.model.loaded import Model
from vitdemo.pictures import open_picture
from vitdemo.pictures.edits import Edits
from vitdemo.review.erasures import control_region
from vitdemo.review.evaluating import AllLearned, AnyReview, Reviewer, outputs_of, reviewer_for
from vitdemo.review.picture_reader import Reader, evaluation_crop
from vitdemo.review.report import report_steps
from vitdemo.review.result import Review
from vitdemo.review.shortcuts import Shortcut, suspect_region
from vitdemo.review.steps import reported
from vitdemo.review.summary import EncodedMeanMap, ReviewSummary, encode_mean_map, summary
from vitdemo.review.value_review import no_shortcuts

SECONDS_BETWEEN_REPLIES = 0.4
PICTURES_WHILE_SCORING = 60  # Only the last reply lists all pictures.
MOST_VERDICTS = 20  # A report holds no more, and web/widgets/review-shortcuts.js sends no more.
_PAUSE: Reply = {}  # A step that gives other jobs a turn, and tells the page nothing.


class ReviewRequest(Sender):
    folder: str
    model: str
    is_training: bool = False  # whether the folder holds the model's training pictures
    table: TableChoices = TableChoices()


class MeanMapRequest(ReviewRequest):
    target: int = 0  # the class


class Erasure(Bounded):
    target: int = 0  # the class on whose mean map the region was chosen
    region: list[int] = Field([], max_length=MAX_PATCHES)  # the patches to erase from every picture


class ErasingRequest(ReviewRequest, Erasure):
    pass


class ReportRequest(ReviewRequest):
    # The page names the erasures that it has shown, because the server may have dropped their results.
    erasures: list[Erasure] = Field([], max_length=MOST_VERDICTS)


class ReviewReply(ReviewSummary, PartialReply):
    """The review of the pictures that have been scored so far."""


class MeanMapReply(PartialReply):
    """Only some of these replies have the class's mean map so far."""

    mean: NotRequired[EncodedMeanMap]


class ErasingReply(PartialReply):
    """Only the last of these replies has the verdict."""

    verdict: NotRequired[str]


def score(folder: UploadedFolder, review: AnyReview, request: ReviewRequest) -> Iterator[ReviewReply]:
    yield {**summary(review), "done": 1}


def mean_map(folder: UploadedFolder, review: AnyReview, request: MeanMapRequest) -> Iterator[MeanMapReply]:
    return _mean_map_steps(folder, _of_a_classifier(review), request.target)


def erasing(folder: UploadedFolder, review: AnyReview, request: ErasingRequest) -> Iterator[ErasingReply]:
    return _erasing_steps(folder, _of_a_classifier(review), request)


def report(folder: UploadedFolder, review: AnyReview, request: ReportRequest) -> Iterator[FileReply | Status]:
    status = Status(status="Making the report…")
    for erasure in request.erasures:
        yield from (status for _ in _erasing_steps(folder, _of_a_classifier(review), erasure))
    for page in report_steps(review, [folder.shortcuts[erasure.target] for erasure in request.erasures]):
        yield FileReply(file=encode(page)) if page else status


def _of_a_classifier(review: AnyReview) -> Review:
    if not isinstance(review, Review):
        raise no_shortcuts(review.model)
    return review


def _mean_map_steps(folder: UploadedFolder, review: Review, target: int) -> Iterator[MeanMapReply]:
    for mean in [known] if (known := folder.means.get(target)) else review.mean_map_steps(target):
        reply: MeanMapReply = {"done": mean.pictures / mean.all_pictures}
        if is_complete := mean.pictures == mean.all_pictures:
            folder.means[target] = mean
        if is_complete or mean.pictures % 8 == 1:
            reply["mean"] = encode_mean_map(mean, suspect_region(mean.values))
        yield reply


def _erasing_steps(folder: UploadedFolder, review: Review, erasure: Erasure) -> Iterator[ErasingReply]:
    """Scores the folder without the region, and again without a control region of the same size."""
    if erasure.target not in folder.means:
        yield from (ErasingReply(done=0) for _ in _mean_map_steps(folder, review, erasure.target))
    mean, known = folder.means[erasure.target], folder.shortcuts.get(erasure.target)
    region = Edits(erased=tuple(erasure.region)).holes((mean.values.shape[0], mean.values.shape[1]))
    if not (known and known.region.equal(region)):
        count, elsewhere = len(review.labels), control_region(mean.values, region)
        after = yield from reported(review.erasing_steps(region), lambda done: ErasingReply(done=0.499 * done / count))
        control = yield from reported(
            review.erasing_steps(elsewhere), lambda done: ErasingReply(done=0.499 * (1 + done / count))
        )
        folder.shortcuts[erasure.target] = known = Shortcut(mean.target, review, after, control, mean, region)
    yield {"done": 1, "verdict": known.verdict}


def _choosing_steps(reviewer: Reviewer) -> Generator[Reply, None, Reviewer]:
    """Lets the reviewer look for the model's training pictures, with a step for each picture."""
    last_reply = time.monotonic()
    for share in reviewer.choosing_steps():
        if time.monotonic() - last_reply > SECONDS_BETWEEN_REPLIES:
            last_reply = time.monotonic()
            yield Status(status="Checking for pictures that were used in training…", fraction=share)
        else:
            yield _PAUSE
    return reviewer


def _reviewing(
    folder: UploadedFolder, model: Model, is_training: bool, table: TableChoices
) -> Iterator[Reply | AnyReview]:
    """Scores a folder, with a step for each batch of pictures. The last step is the finished review."""
    labelled = folder.splits(table.options(outputs_of(model)))
    reader, splits = Reader(model, on_all_cores=False), labelled.one_by_one()
    classes = classes_of([*labelled.train, *labelled.val, *labelled.test])
    if model.capabilities.typed_classes and len(classes) > limits.PHRASES:
        raise InputError(
            f"The server lets {model.title} use up to {limits.PHRASES} classes. For more, use the command line."
        )
    try:
        reviewer = yield from _choosing_steps(reviewer_for(reader, splits, "training" if is_training else "unseen"))
    except AllLearned:  # The review's headline then says that these are training pictures.
        reviewer = yield from _choosing_steps(reviewer_for(reader, splits, "training"))
    last_reply = 0.0
    for done in reviewer.steps():
        reply = _PAUSE
        if time.monotonic() - last_reply > SECONDS_BETWEEN_REPLIES and done < reviewer.total:
            reply = ReviewReply(**summary(reviewer.so_far(), PICTURES_WHILE_SCORING), done=done / reviewer.total)
            last_reply = time.monotonic()
        yield reply
    yield reviewer.so_far()


class FolderQuestion(Question):
    """A question about a labelled folder. `answer(folder, review, request)` yields its replies on a worker thread."""

    def parse(self, body: bytes) -> Bounded:
        return parse(self.request_type, body, limits.REVIEW_VALUES)

    async def replies(self, services: Services, request: ReviewRequest) -> AsyncIterator[Reply]:
        """Reviews the folder first, unless that has been done. Only `score` shows the review as it grows."""
        folder = services.folders.use(request.folder)
        job = Job(services, {"model": ModelSetup(model=request.model)}, request, Priority.REVIEW)
        async for status in job.load_models():
            yield status
        key = job.models[0], request.is_training, request.table
        review = folder.review if folder.review_key == key else None
        if review is None:
            async for step in job.queue().stream(_reviewing(folder, *key)):
                if isinstance(step, AnyReview):
                    review = step
                elif step and self.answer is score:
                    yield step
            folder.keep(key, review)
        async for reply in job.queue().stream(self.answer(folder, review, request)):
            yield reply


QUESTIONS = {
    "review": FolderQuestion(score),
    "mean_map": FolderQuestion(mean_map),
    "erasing": FolderQuestion(erasing),
    "report": FolderQuestion(report),
}


def folder_routes(services: Services) -> list[Route]:
    async def add_folder(request: Request) -> Response:
        size = int(request.headers.get("content-length", limits.TRAINING_UPLOAD))
        name = await services.folders.receive(request.stream(), size, is_zip="zip" in request.query_params)
        return JSONResponse(Created(name=name))

    async def delete_folder(request: Request) -> Response:
        services.folders.delete(request.path_params["name"])
        return Response(status_code=204)

    async def picture(request: Request) -> Response:
        """Returns a picture's thumbnail. Given a model, it returns exactly the pixels that were scored, as a PNG."""
        query, decoding = request.query_params, services.scheduler.decoding
        if not (example := services.folders.use(request.path_params["name"]).by_name.get(query.get("file", ""))):
            raise InputError("The folder has no such picture.")
        headers = {"Cache-Control": "private, max-age=1800"}
        if "model" not in query:
            small = await decoding.run(lambda: thumbnail(open_picture(example.read(), THUMBNAIL_PIXELS)))
            return Response(small, media_type="image/jpeg", headers=headers)
        model = await services.models.get(services.model_source(query["model"], visitor_of(request)))
        file = io.BytesIO()
        await decoding.run(lambda: evaluation_crop(model, example.read()).save(file, "PNG", compress_level=1))
        return Response(file.getvalue(), media_type="image/png", headers=headers)

    return [
        route("POST", "/folders/new", add_folder),
        route("GET", "/folders/{name}", picture),
        route("DELETE", "/folders/{name}", delete_folder),
    ]
