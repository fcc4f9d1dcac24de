"""The review of a labelled folder, in the Explore tab: its routes and its questions."""

import asyncio
import io
import time
from collections.abc import AsyncIterator, Callable, Generator, Iterator

from pydantic import Field
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from vitdemo.app.protocol.refusals import Bounded, parse
from vitdemo.app.protocol.requests import Reply
from vitdemo.app.routing import route
from vitdemo.app.services import limits
from vitdemo.app.services.dispatcher import Dispatcher
from vitdemo.app.services.storage.folder_store import UploadedFolder
from vitdemo.app.services.storage.picture_store import THUMBNAIL_PIXELS, thumbnail
from vitdemo.data.labelled_pictures import classes_of
from vitdemo.errors import InputError
from vitdemo.figures.payload import encode
from vitdemo.model.config import MAX_PATCHES
from vitdemo.model.loaded import Model
from vitdemo.pictures import open_picture
from vitdemo.pictures.edits import Edits
from vitdemo.review.evaluating import AllLearned, Reviewer
from vitdemo.review.picture_reader import Reader, evaluation_crop
from vitdemo.review.report import report_steps
from vitdemo.review.result import Review
from vitdemo.review.shortcuts import Shortcut, control_region, suspect_region
from vitdemo.review.summary import encode_mean_map, summary

SECONDS_BETWEEN_REPLIES = 0.4
PICTURES_SO_FAR = 60  # in a reply that is not the last
MOST_VERDICTS = 20  # in a report. web/widgets/shortcuts.js sends no more.


class Erasure(Bounded):
    target: int = 0  # the class of a mean map
    region: list[int] = Field([], max_length=MAX_PATCHES)  # the patches to erase


class ReviewRequest(Erasure):
    folder: str
    model: str
    visitor: str = Field("", max_length=64)
    is_training: bool = False  # whether these are the model's training pictures
    erasures: list[Erasure] = Field([], max_length=MOST_VERDICTS)  # those whose verdicts belong in the report


def _score(folder: UploadedFolder, review: Review, asked: ReviewRequest) -> Iterator[Reply]:
    yield summary(review) | {"done": 1}


def _mean_map(folder: UploadedFolder, review: Review, asked: Erasure) -> Iterator[Reply]:
    for mean in [known] if (known := folder.means.get(asked.target)) else review.mean_map_steps(asked.target):
        if mean.pictures == mean.all_pictures:
            folder.means[asked.target] = mean
        is_worth_drawing = mean.pictures % 8 == 1 or mean.pictures == mean.all_pictures
        drawing = {"mean": encode_mean_map(mean, suspect_region(mean.values))} if is_worth_drawing else {}
        yield drawing | {"done": mean.pictures / mean.all_pictures}


def _erasing(folder: UploadedFolder, review: Review, asked: Erasure) -> Iterator[Reply]:
    if asked.target not in folder.means:
        yield from ({"done": 0} for _ in _mean_map(folder, review, asked))
    mean, known = folder.means[asked.target], folder.shortcuts.get(asked.target)
    region = Edits(erased=tuple(asked.region)).holes((mean.values.shape[0], mean.values.shape[1]))
    if not (known and known.region.equal(region)):
        erased_reviews = list[Review]()
        for erased in (region, control_region(mean.values, region)):
            for step in review.erasing_steps(erased):
                if isinstance(step, Review):
                    erased_reviews.append(step)
                else:
                    yield {"done": 0.499 * (len(erased_reviews) + step / len(review.labels))}
        folder.shortcuts[asked.target] = known = Shortcut(mean, region, review, *erased_reviews)
    yield {"done": 1, "verdict": known.verdict}


def _report(folder: UploadedFolder, review: Review, asked: ReviewRequest) -> Iterator[Reply]:
    """The page names the verdicts that it has shown, since the server may have dropped the folder in between."""
    status = {"status": "Making the report…"}
    for erasure in asked.erasures:
        yield from (status for _ in _erasing(folder, review, erasure))
    for page in report_steps(review, [folder.shortcuts[erasure.target] for erasure in asked.erasures]):
        yield {"file": encode(page)} if page else status


QUESTIONS: dict[str, Callable[[UploadedFolder, Review, ReviewRequest], Iterator[Reply]]] = {
    "review": _score,
    "mean_map": _mean_map,
    "erasing": _erasing,
    "report": _report,
}


def _choosing(reviewer: Reviewer) -> Generator[Reply, None, Reviewer]:
    """A reply after each picture, so that other heavy work gets its turn. Most are empty."""
    last_reply = time.monotonic()
    for share in reviewer.choosing_steps():
        if time.monotonic() - last_reply > SECONDS_BETWEEN_REPLIES:
            last_reply = time.monotonic()
            yield {"status": "Looking for pictures that the model learned from…", "fraction": share}
        else:
            yield {}
    return reviewer


def _reviewing(folder: UploadedFolder, model: Model, is_training: bool) -> Iterator[Reply | Review]:
    """A reply after each batch, of which most are empty; and at last the review."""
    reader, splits = Reader(model, on_all_cores=False), folder.splits.one_by_one()
    if model.text and len(classes_of(folder.by_name.values())) > limits.PHRASES:
        raise InputError(
            f"The server gives {model.title} up to {limits.PHRASES} classes. For more, use the command line."
        )
    try:
        reviewer = yield from _choosing(Reviewer(reader, splits, "training" if is_training else "unseen"))
    except AllLearned:  # its headline says what they are
        reviewer = yield from _choosing(Reviewer(reader, splits, "training"))
    last_reply = 0.0
    for done in reviewer.steps():
        reply = {}
        if time.monotonic() - last_reply > SECONDS_BETWEEN_REPLIES and done < reviewer.total:
            reply = summary(reviewer.so_far(), PICTURES_SO_FAR) | {"done": done / reviewer.total}
            last_reply = time.monotonic()
        yield reply
    yield reviewer.so_far()


class ReviewRoutes:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self.dispatcher, self.folders = dispatcher, dispatcher.folders

    def routes(self) -> list[Route]:
        return [
            route("POST", "/folders/new", self.new),
            route("GET", "/folders/{name}", self.picture),
            route("DELETE", "/folders/{name}", self.delete),
        ]

    async def new(self, request: Request) -> Response:
        size = int(request.headers.get("content-length", limits.TRAINING_UPLOAD))
        return JSONResponse({"name": await self.folders.receive(request.stream(), size, "zip" in request.query_params)})

    async def delete(self, request: Request) -> Response:
        self.folders.delete(request.path_params["name"])
        return Response(status_code=204)

    async def picture(self, request: Request) -> Response:
        """Its thumbnail; or with a model, just the pixels that were scored, without loss."""
        query, dispatcher = request.query_params, self.dispatcher
        if not (example := self.folders.use(request.path_params["name"]).by_name.get(query.get("file", ""))):
            raise InputError("The folder has no such picture.")
        headers = {"Cache-Control": "private, max-age=1800"}
        if "model" not in query:
            small = await dispatcher.decoding.run(lambda: thumbnail(open_picture(example.read(), THUMBNAIL_PIXELS)))
            return Response(small, media_type="image/jpeg", headers=headers)
        model = await dispatcher.model(dispatcher.source(query["model"], request.headers.get("X-Visitor", "")))
        file = io.BytesIO()
        await dispatcher.decoding.run(
            lambda: evaluation_crop(model, example.read()).save(file, "PNG", compress_level=1)
        )
        return Response(file.getvalue(), media_type="image/png", headers=headers)

    async def answer(self, question: str, body: bytes) -> AsyncIterator[Reply]:
        """The folder is reviewed first, unless it has been. Only the question "review" shows that filling in."""
        asked, dispatcher = parse(ReviewRequest, body, limits.REVIEW_VALUES), self.dispatcher
        folder, source = self.folders.use(asked.folder), dispatcher.source(asked.model, asked.visitor)
        loading = asyncio.ensure_future(dispatcher.model(source))
        async for status in dispatcher.statuses(source, loading):
            yield status
        key = loading.result(), asked.is_training
        review = folder.review if folder.asked == key else None
        if review is None:
            async for step in dispatcher.reviewing.stream(_reviewing(folder, *key)):
                if isinstance(step, Review):
                    review = step
                elif step and question == "review":
                    yield step
            assert review is not None
            folder.keep(key, review)
        async for reply in dispatcher.reviewing.stream(QUESTIONS[question](folder, review, asked)):
            yield reply
