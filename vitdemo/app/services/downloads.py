"""Downloads models and data sets, each on a thread of its own, so that a slow download holds up nobody else."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from vitdemo.app.protocol.replies import Status
from vitdemo.app.services.served_models import ServedSource
from vitdemo.data.published_sets import PUBLISHED, open_published
from vitdemo.files.downloads import Progress
from vitdemo.loading.catalogue import CATALOGUE
from vitdemo.loading.load import fetch_entry


class Download:
    """One download and its progress. It goes on if the visitor who asked for it leaves."""

    def __init__(self, fetch: Callable[[Progress], object]) -> None:
        self.ended: Future[None] = Future()
        self.ended.set_running_or_notify_cancel()
        self._bytes = 0, 0
        threading.Thread(target=self._run, args=(fetch,), daemon=True).start()

    def status(self) -> Status | None:
        """Returns the progress to show, or None if no bytes are being fetched."""
        done, total = self._bytes
        if done >= total:
            return None
        return {"status": f"Downloading: {done / 1e6:.0f} of {total / 1e6:.0f} MB", "fraction": done / total}

    def _run(self, fetch: Callable[[Progress], object]) -> None:
        def progress(done: int, total: int) -> None:
            self._bytes = done, total

        try:
            fetch(progress)
            self.ended.set_result(None)
        except Exception as error:
            self.ended.set_exception(error)


class Downloads:
    def __init__(self) -> None:
        self._latest: dict[ServedSource, Download] = {}
        self._lock = threading.Lock()

    def start(self, name: ServedSource) -> Download | None:
        """Starts or joins the download of a catalogue model or a published data set. Other names return None."""
        fetch: Callable[[Progress], object]
        if not isinstance(name, str):
            return None
        if name in CATALOGUE:
            fetch = partial(fetch_entry, name)
        elif name in PUBLISHED:
            fetch = partial(open_published, name)
        else:
            return None
        with self._lock:
            if name not in self._latest or self._latest[name].ended.done():
                self._latest[name] = Download(fetch)
            return self._latest[name]

    def status(self, name: ServedSource) -> Status | None:
        download = self._latest.get(name)
        return download.status() if download and not download.ended.done() else None
