"""The limits on a picture's size. They are checked against its header, before anything is decoded."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from PIL import Image

from vitdemo.errors import InputError

MAX_PIXELS = 250_000_000  # The largest phone photos have about 200 million.
MAX_SIDE = 1_000_000
MAX_BYTES = 2**30  # This bounds the decoded size of pictures with a high bit depth.
MAX_READS = 400_000  # This bounds the reads of one file. A 1 GB PNG in the usual chunks of 8 KB needs as many.
MAX_THUMBNAILS = 100  # A TIFF may have this many thumbnail pages before the picture itself.

_PILLOW_LIMIT_LOCK = threading.Lock()


def check_size(width: int, height: int, decoded_bytes: int = 0) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"The picture has more than {MAX_PIXELS // 10**6} megapixels. Save a smaller copy.")
    if max(width, height) > MAX_SIDE:
        raise InputError(f"The picture is more than {MAX_SIDE:,} pixels long. Save a smaller copy.")
    if decoded_bytes > MAX_BYTES:
        raise InputError(f"The picture is more than {MAX_BYTES >> 30} GB when decoded. Save a smaller copy.")
    if not width * height:
        raise InputError("The picture has no pixels.")


@contextmanager
def our_pixel_limit() -> Iterator[None]:
    """Makes Pillow accept as many pixels as we do, and then restores the limit that the host program has chosen.

    Pillow applies its limit of 179 megapixels while it reads a JPEG's header, and a phone's photo can have 200.
    """
    with _PILLOW_LIMIT_LOCK:
        hosts_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = hosts_limit


class BoundedFile:
    """Wraps a file and limits how often Pillow may read from it.

    Pillow keeps every comment and chunk in memory, and a file can have millions of them before it states its size.
    """

    def __init__(self, file: BinaryIO, most_reads: int = MAX_READS) -> None:
        self._file, self._reads_left = file, most_reads

    def read(self, size: int = -1) -> bytes:
        self._reads_left -= 1
        if self._reads_left < 0:
            raise InputError("This file has more parts than a picture needs. Save it again as an ordinary JPEG or PNG.")
        return self._file.read(size)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)
