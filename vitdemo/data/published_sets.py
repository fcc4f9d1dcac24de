"""Downloads and reads CIFAR, MNIST and Fashion-MNIST through torchvision."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from filelock import FileLock
from PIL import Image

from vitdemo.data.labelled_pictures import DataClass, LabelledPicture, Splits
from vitdemo.files.disk import cache_folder
from vitdemo.files.downloads import Progress, downloading


class Published(NamedTuple):
    loader: str  # the name of its class in torchvision.datasets
    archives: str  # a pattern for the files that torchvision downloads
    size: int  # of those files together, in bytes


PUBLISHED = {
    "cifar10": Published("CIFAR10", "cifar-10-python.tar.gz", 170_498_071),
    "cifar100": Published("CIFAR100", "cifar-100-python.tar.gz", 169_001_437),
    "mnist": Published("MNIST", "MNIST/raw/*.gz", 11_594_722),
    "fashion-mnist": Published("FashionMNIST", "FashionMNIST/raw/*.gz", 30_878_645),
}
SILENCE = 60  # seconds without a new byte, after which a download is given up


def open_published(name: str, progress: Progress | None = None) -> Splits:
    """Reads a data set from the cache. It is downloaded first if it is missing or damaged."""
    from torchvision import datasets  # This import takes seconds.

    published, root = PUBLISHED[name], cache_folder()
    loader = getattr(datasets, published.loader)
    with suppress(Exception):  # torchvision raises many kinds of error for a damaged file.
        return _read(name, loader)
    with downloading(name, root):
        root.mkdir(parents=True, exist_ok=True)
        with FileLock(root / f".{name}.lock"):  # Another process may be downloading it too.
            with suppress(Exception):
                return _read(name, loader)
            for unpacked in root.glob(f"{published.loader}/raw/*-ubyte"):  # torchvision would trust a damaged one.
                unpacked.unlink()
            _watch(partial(loader, root, download=True), published, progress)
            return _read(name, loader)


def _watch(download: Callable[[], object], published: Published, progress: Progress | None) -> None:
    """Runs the download on a thread and watches its files grow, since torchvision has no callback and no timeout."""
    ended: Future[object] = Future()

    def run() -> None:
        try:
            ended.set_result(download())
        except Exception as error:
            ended.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    size, grew_at = 0, time.monotonic()
    while not wait([ended], 0.1).done:
        if (new_size := _size_of(cache_folder(), published.archives)) != size:
            size, grew_at = new_size, time.monotonic()
            if progress:
                progress(min(size, published.size), published.size)
        elif size < published.size and time.monotonic() - grew_at > SILENCE:
            raise TimeoutError("the server does not answer")
    ended.result()


def _size_of(root: Path, pattern: str) -> int:
    return sum(file.stat().st_size for file in root.glob(pattern))


def _read(name: str, loader: Any) -> Splits:
    def examples(is_train: bool) -> list[LabelledPicture]:
        found, folder = loader(cache_folder(), train=is_train), "train" if is_train else "test"
        classes = [DataClass.named(label) for label in found.classes]
        pairs = enumerate(zip(np.asarray(found.data), np.asarray(found.targets).tolist(), strict=True))
        return [
            LabelledPicture(f"{folder}/{name}-{place}", classes[label], partial(Image.fromarray, pixels))
            for place, (pixels, label) in pairs
        ]

    return Splits(train=examples(True), test=examples(False))
