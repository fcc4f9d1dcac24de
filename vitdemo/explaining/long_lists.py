"""Keeps a long list of explanations small in memory.

A trace takes 10 MB or more, and the picture that a map is drawn on takes up to 4 MB. In a long list, only the
explanations that were used last hold theirs. Any other runs its pass again, or reads its picture back from a
temporary file, when it is next asked for something.
"""

import tempfile
import threading
import weakref
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from PIL import Image

from vitdemo.files.disk import writing_to
from vitdemo.lazy import lazy

T = TypeVar("T")
LONGEST_SHORT_LIST = 8  # A list of up to this many explanations keeps everything in memory.
VALUES_KEPT = 16  # All the explanations of a long list together keep this many large values.


class ListStore:
    """The temporary file and the recently used values that the explanations of one long list share."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._recent: deque[tuple[weakref.ref[Any], str]] = deque()
        with writing_to(Path(tempfile.gettempdir())):
            self._file = tempfile.TemporaryFile()  # noqa: SIM115  (It is closed when the last explanation is freed.)
        weakref.finalize(self, self._file.close)

    def add_picture(self, picture: Image.Image) -> Callable[[], Image.Image]:
        """Moves a picture to the file, and returns the function that reads it back."""
        mode, size, info = picture.mode, picture.size, picture.info
        with self._lock, writing_to(Path(tempfile.gettempdir())):
            start = self._file.seek(0, 2)
            length = self._file.write(picture.tobytes())
            self._file.flush()

        def read() -> Image.Image:
            with self._lock:
                self._file.seek(start)
                restored = Image.frombytes(mode, size, self._file.read(length))
            restored.info = dict(info)
            return restored

        return read

    def note_value(self, owner: object, name: str) -> None:
        """Records that `owner` has computed a large value, and drops the oldest such value of the list."""
        with self._lock:
            self._recent.append((weakref.ref(owner), name))
            if len(self._recent) > VALUES_KEPT:
                oldest_owner, oldest_name = self._recent.popleft()
                if (oldest := oldest_owner()) is not None:
                    vars(oldest).pop(oldest_name, None)


class droppable(lazy[T]):
    """A large lazy property of a `PicturePass`, which a long list may drop. It is then computed again."""

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        return keep_droppable(instance, self.compute.__name__, self.compute(instance))


def keep_droppable(owner: Any, name: str, value: T) -> T:
    """Gives the `droppable` property `name` its value, unless another thread has already done so."""
    value = vars(owner).setdefault(name, value)
    if owner.list_store:
        owner.list_store.note_value(owner, name)
    return value
