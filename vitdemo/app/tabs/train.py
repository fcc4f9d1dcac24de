"""The Train tab's routes. The header X-Visitor has the browser's secret, which owns its runs."""

import json
import shutil
import threading
import zipfile
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile, mkdtemp
from typing import IO, Any

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from vitdemo.app.protocol.forms import read_form
from vitdemo.app.protocol.refusals import Busy, parse
from vitdemo.app.routing import route
from vitdemo.app.services import limits
from vitdemo.app.services.dispatcher import Dispatcher
from vitdemo.app.services.served_models import ServedModel
from vitdemo.app.services.training import jobs, run_limits
from vitdemo.data.labelled_pictures import summarise_left_out
from vitdemo.errors import InputError
from vitdemo.figures.colours import levels
from vitdemo.figures.payload import encode, jpeg
from vitdemo.files.disk import retry_on_permission_error
from vitdemo.loading.saved_runs import CONFIG, Run
from vitdemo.pictures.framing import to_picture
from vitdemo.training.lesson import RESULTS
from vitdemo.training.run_cautions import run_cautions
from vitdemo.training.snapshots import HeldOutTest, tests_of


class TrainRoutes:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self.dispatcher, self.store, self.trainer = dispatcher, dispatcher.runs, dispatcher.trainer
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
        for folder in self.store.runs(_visitor(request)):
            with suppress(FileNotFoundError):  # it has just been deleted
                listings.append(self._listing(folder))
        return JSONResponse(listings)

    async def new(self, request: Request) -> Response:
        """Takes a job and its pictures, or in the field "run" a run that was downloaded."""
        async with read_form(request) as form:
            if isinstance(upload := form.get("run"), UploadFile):
                folder = await self.dispatcher.slow.run(partial(self._open, _visitor(request), upload))
            else:
                folder = await run_in_threadpool(self._start, _visitor(request), form)
        return JSONResponse({"name": folder.name})

    def snapshots(self, request: Request) -> Response:
        """The pictures of a run at each save: its maps, and for the latest saves its confusions and mistakes."""
        run = Run.open(self._folder(request))
        saved, classes = run.tensors("watch"), run.record.classes
        similar = saved["positions"].flatten(1, 2)  # [moments, anchors, rows, cols]
        return JSONResponse(
            {
                "side": saved["pictures"].shape[-1],
                "pictures": [encode(picture.movedim(0, -1)) for picture in saved["pictures"]],
                "grid": similar.shape[-2:],
                "anchors": saved["positions"].shape[1],
                "attention": [[*map(encode, moment)] for moment in levels(saved["attention"])],
                "positions": [*map(encode, levels(similar + 1))],
                "classes": classes[: len(saved["confusion"])],
                "tests": [_describe_test(test, classes) for test in tests_of(saved)],
            }
        )

    def stop(self, request: Request) -> Response:
        self.trainer.stop(self._folder(request))
        return Response(status_code=204)

    def delete(self, request: Request) -> Response:
        self.trainer.delete(folder := self._folder(request))
        self.dispatcher.models.drop(str(folder))
        return Response(status_code=204)

    def download(self, request: Request) -> ASGIApp:
        folder = self.dispatcher.finished_run(_visitor(request), request.path_params["name"])
        with ExitStack() as cleanup:
            if not self._downloads.acquire(blocking=False):
                raise Busy
            cleanup.callback(self._downloads.release)
            file = cleanup.enter_context(TemporaryFile(dir=self.dispatcher.scratch))
            _write_zip(folder, file)
            file.seek(0)
            until_it_is_sent = cleanup.pop_all()

        async def send_zip(scope: Scope, receive: Receive, send: Send) -> None:
            with until_it_is_sent:
                parts = iter(partial(file.read, limits.MB), b"")
                await StreamingResponse(parts, media_type="application/zip")(scope, receive, send)

        return send_zip

    def _folder(self, request: Request) -> Path:
        return self.store.use(_visitor(request), request.path_params["name"])

    def _listing(self, folder: Path) -> dict[str, Any]:
        state = self.trainer.state(folder)  # first: a run that has ended has written all that it will
        entry = {"name": folder.name, "history": [], **self.store.about(folder), **state}
        if (folder / RESULTS).exists():
            entry["lesson"] = json.loads(retry_on_permission_error((folder / RESULTS).read_bytes))
        with suppress(InputError):  # it has not saved yet
            record = Run.open(folder).record
            offer = ServedModel(str(folder), entry["title"], record.model, record.parameters / 1e6, has_fixed_grid=True)
            entry |= offer.listing(folder.name) | {
                "is_saved": True,
                "history": [point.model_dump() for point in record.history],
                "finished": record.finished,
                "counts": [count.model_dump() for count in record.counts],
                "cautions": [] if state["training"] else run_cautions(record),
                "left_out": summarise_left_out(record.left_out),
                "left_out_count": len(record.left_out),
            }
        return entry

    def _start(self, visitor: str, form: FormData) -> Path:
        job = parse(jobs.Job, str(form.get("job")))
        plan = jobs.plan(job, self.dispatcher.served_models, self.dispatcher.models.device)
        self.trainer.check_free(visitor)  # before the upload is copied and read
        uploads = Path(mkdtemp(dir=self.dispatcher.scratch))
        try:
            return self.trainer.start(visitor, plan, jobs.save_data(job, form, uploads), uploads)
        except BaseException:
            shutil.rmtree(uploads)
            raise

    def _open(self, visitor: str, upload: UploadFile) -> Path:
        with TemporaryDirectory(dir=self.dispatcher.scratch) as uploads:
            run = run_limits.open_upload(jobs.save_upload(upload, Path(uploads, "The file")))
            run_limits.check_it_works(run)
            folder = self.store.add(visitor, run.record.title[: limits.RUN_TITLE], sum(run.sizes().values()))
            try:
                run.copy_to(folder)
            except BaseException:
                self.store.delete(folder)
                raise
            finally:
                self.store.settle(folder)
        return folder


def _write_zip(folder: Path, file: IO[bytes]) -> None:
    """Within the limits of an upload, so that the run can be opened here again."""
    record = Run.open(folder).record
    if len(record.model_dump_json(indent=1).encode()) > limits.RUN_RECORD:
        record.left_out = summarise_left_out(record.left_out)
    if sum((folder / name).stat().st_size for name in record.files.values()) > 0.99 * limits.TRAINING_UPLOAD:
        record.files.pop("optimiser", None)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(CONFIG, record.model_dump_json(indent=1))
        for name in record.files.values():
            archive.write(folder / name, name)


def _describe_test(test: HeldOutTest, classes: tuple[str, ...]) -> dict[str, Any]:
    mistakes = [
        {
            "picture": encode(jpeg(to_picture(picture))),
            "is": classes[int(true)],
            "said": classes[int(said)],
            "probability": probability,
        }
        for picture, (true, said, probability) in zip(test.mistakes, test.mistaken.tolist(), strict=True)
    ]
    return {"confusion": test.confusion.tolist(), "mistakes": mistakes}


def _visitor(request: Request) -> str:
    return request.headers.get("X-Visitor", "")
