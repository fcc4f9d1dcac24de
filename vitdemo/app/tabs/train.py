"""The Train tab's routes, which start, list, stop, download and delete a visitor's training runs."""

import json
import shutil
import threading
import zipfile
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile, mkdtemp
from typing import IO, NotRequired

from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send
from typing_extensions import TypedDict

from vitdemo.app import limits
from vitdemo.app.protocol.forms import read_form
from vitdemo.app.protocol.parsing import parse
from vitdemo.app.protocol.refusals import Busy
from vitdemo.app.protocol.replies import Created
from vitdemo.app.protocol.requests import visitor_of
from vitdemo.app.routing import route
from vitdemo.app.services.served_models import ModelListing, ServedModel
from vitdemo.app.services.services import Services
from vitdemo.app.services.training import run_limits, run_requests
from vitdemo.app.services.training.run_limits import only_vit
from vitdemo.app.services.training.trainer import RunState
from vitdemo.data.labelled_pictures import summarise_left_out
from vitdemo.errors import InputError
from vitdemo.figures.colours import levels
from vitdemo.figures.payload import encode, jpeg
from vitdemo.files.disk import retry_on_permission_error
from vitdemo.loading.saved_runs import CONFIG, Point, Run
from vitdemo.pictures.framing import to_picture
from vitdemo.training.lesson import RESULTS, LessonResults
from vitdemo.training.run_cautions import run_cautions
from vitdemo.training.snapshots import HeldOutTest, tests_of


class RunListing(RunState):
    """One line of the list of runs. The optional keys come once the run has saved for the first time."""

    name: str
    title: str
    history: list[Point]
    lesson: NotRequired[LessonResults]
    is_saved: NotRequired[bool]
    finished: NotRequired[bool]
    has_budget: NotRequired[bool]  # Without one, the run decides when it ends, so its time left is unknown.
    cautions: NotRequired[list[str]]
    left_out: NotRequired[list[str]]
    left_out_count: NotRequired[int]


class SavedRunListing(RunListing, ModelListing):
    """A run that has saved is also a model, which the other tabs can use."""


class HeldOutMistake(TypedDict):
    picture: str  # a JPEG in base 64
    truth: str
    answer: str
    probability: float


class HeldOutResults(TypedDict):
    confusion: list[list[int]]
    mistakes: list[HeldOutMistake]


class Snapshots(TypedDict):
    """A run's maps at each save, and the results on held-out pictures at the latest saves. Arrays are in base 64."""

    side: int  # the side of each picture, in pixels
    pictures: list[str]
    grid: tuple[int, int]
    anchors: int  # the number of patches whose position embedding is compared with all others
    attention: list[list[str]]  # for each save, the map of each picture
    positions: list[str]  # for each save, the similarities of all anchors
    classes: list[str]
    tests: list[HeldOutResults]


class TrainRoutes:
    def __init__(self, services: Services) -> None:
        self.services, self.store, self.trainer = services, services.runs, services.trainer
        self._downloads = threading.BoundedSemaphore(limits.RUN_DOWNLOADS)

    def routes(self) -> list[Route]:
        return [
            route("GET", "/runs", self.listings),
            route("POST", "/runs/new", self.new),
            route("GET", "/runs/{name}", self.snapshots),
            route("DELETE", "/runs/{name}", self.delete),
            route("POST", "/runs/{name}/stop", self.stop),
            route("GET", "/runs/{name}/zip", self.download),
        ]

    def listings(self, request: Request) -> Response:
        listings = []
        for folder in self.store.runs(visitor_of(request)):
            with suppress(FileNotFoundError):  # The run may have just been deleted.
                listings.append(self._listing(folder))
        return Response(to_json(listings), media_type="application/json")

    async def new(self, request: Request) -> Response:
        """Starts a run from the form's field "job" and its pictures, or opens the zip of a run in the field "run"."""
        async with read_form(request) as form:
            if isinstance(upload := form.get("run"), UploadFile):
                folder = await self.services.scheduler.heavy.run(partial(self._open, visitor_of(request), upload))
            else:
                folder = await run_in_threadpool(self._start, visitor_of(request), form)
        return JSONResponse(Created(name=folder.name))

    def snapshots(self, request: Request) -> Response:
        run = Run.open(self._folder(request))
        saved, classes = run.tensors("watch"), run.record.classes
        similar = saved["positions"].flatten(1, 2)  # [saves, anchors, rows, cols]
        snapshots = Snapshots(
            side=saved["pictures"].shape[-1],
            pictures=[encode(picture.movedim(0, -1)) for picture in saved["pictures"]],
            grid=(similar.shape[-2], similar.shape[-1]),
            anchors=saved["positions"].shape[1],
            attention=[[*map(encode, maps)] for maps in levels(saved["attention"])],
            positions=[*map(encode, levels(similar + 1))],
            classes=list(classes[: len(saved["confusion"])]),
            tests=[_held_out_results(test, classes) for test in tests_of(saved)],
        )
        return JSONResponse(snapshots)

    def stop(self, request: Request) -> Response:
        self.trainer.stop(self._folder(request))
        return Response(status_code=204)

    def delete(self, request: Request) -> Response:
        self.trainer.delete(folder := self._folder(request))
        self.services.models.drop(str(folder))
        return Response(status_code=204)

    def download(self, request: Request) -> ASGIApp:
        folder = self.trainer.finished_run(visitor_of(request), request.path_params["name"])
        with ExitStack() as cleanup:
            if not self._downloads.acquire(blocking=False):
                raise Busy
            cleanup.callback(self._downloads.release)
            file = cleanup.enter_context(TemporaryFile(dir=self.services.scratch))
            _write_zip(folder, file)
            file.seek(0)
            cleanup_after_sending = cleanup.pop_all()

        async def send_zip(scope: Scope, receive: Receive, send: Send) -> None:
            with cleanup_after_sending:
                parts = iter(partial(file.read, limits.MB), b"")
                await StreamingResponse(parts, media_type="application/zip")(scope, receive, send)

        return send_zip

    def _folder(self, request: Request) -> Path:
        return self.store.use(visitor_of(request), request.path_params["name"])

    def _listing(self, folder: Path) -> RunListing | SavedRunListing:
        state = self.trainer.state(folder)  # This is read first, so that a run which has ended is listed in full.
        listing: RunListing = {"name": folder.name, "title": self.store.title(folder), "history": [], **state}
        if (folder / RESULTS).exists():
            listing["lesson"] = json.loads(retry_on_permission_error((folder / RESULTS).read_bytes))
        try:
            record = Run.open(folder).record
        except InputError:  # The run has not saved yet.
            return listing
        model = ServedModel(
            str(folder), listing["title"], only_vit(record.model), record.parameters / 1e6, has_fixed_grid=True
        )
        saved: SavedRunListing = {
            **listing,
            **model.listing(folder.name),
            "is_saved": True,
            "history": list(record.history),
            "finished": record.finished,
            "has_budget": "budget" in record.settings,
            "counts": list(record.counts),
            "cautions": [] if state["training"] else run_cautions(record),
            "left_out": summarise_left_out(record.left_out),
            "left_out_count": len(record.left_out),
        }
        return saved

    def _start(self, visitor: str, form: FormData) -> Path:
        asked = parse(run_requests.TrainingRequest, str(form.get("job")))
        plan = run_requests.plan(asked, self.services.served_models, self.services.models.device)
        self.trainer.check_free(visitor)  # This refuses early, before the upload is copied and read.
        uploads = Path(mkdtemp(dir=self.services.scratch))
        try:
            return self.trainer.start(visitor, plan, run_requests.save_data(asked, form, uploads), uploads)
        except BaseException:
            shutil.rmtree(uploads)
            raise

    def _open(self, visitor: str, upload: UploadFile) -> Path:
        with TemporaryDirectory(dir=self.services.scratch) as uploads:
            run = run_limits.open_upload(run_requests.save_upload(upload, Path(uploads, "The file")))
            run_limits.check_it_works(run)
            folder = self.store.add(visitor, run.record.title[: limits.RUN_TITLE], sum(run.sizes().values()))
            try:
                run.copy_to(folder)
            except BaseException:
                self.store.delete(folder)
                raise
            finally:
                self.store.finish(folder)
        return folder


def _write_zip(folder: Path, file: IO[bytes]) -> None:
    """Writes a run as a zip that keeps within the limits of an upload, so that it can be opened here again."""
    record = Run.open(folder).record
    if len(record.model_dump_json(indent=1).encode()) > limits.RUN_RECORD:
        record.left_out = summarise_left_out(record.left_out)
    if sum((folder / name).stat().st_size for name in record.files.values()) > 0.99 * limits.TRAINING_UPLOAD:
        record.files.pop("optimiser", None)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(CONFIG, record.model_dump_json(indent=1))
        for name in record.files.values():
            archive.write(folder / name, name)


def _held_out_results(test: HeldOutTest, classes: tuple[str, ...]) -> HeldOutResults:
    mistakes = [
        HeldOutMistake(
            picture=encode(jpeg(to_picture(picture))),
            truth=classes[int(truth)],
            answer=classes[int(answer)],
            probability=probability,
        )
        for picture, (truth, answer, probability) in zip(test.mistakes, test.mistaken.tolist(), strict=True)
    ]
    return {"confusion": test.confusion.tolist(), "mistakes": mistakes}
