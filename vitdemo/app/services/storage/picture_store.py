"""Holds the example pictures and visitors' uploads, decoded. An upload is kept only in memory, under a secret name."""

import hashlib
import io
import os
import secrets
from functools import partial
from pathlib import Path

from PIL import Image, ImageOps

from vitdemo import EXAMPLES as EXAMPLES_FOLDER
from vitdemo.app import limits
from vitdemo.app.protocol.refusals import UploadExpired
from vitdemo.app.services.lru_cache import LRUCache
from vitdemo.errors import InputError, check_choice
from vitdemo.figures.payload import jpeg
from vitdemo.pictures import open_picture
from vitdemo.pictures.folder_search import find_pictures
from vitdemo.text import as_unicode

# Each of the bundled examples has the phrases that a model which reads text starts with.
EXAMPLE_PHRASES = {
    "parrot": "a colourful bird, a red beak, a branch, a cat",
    "cat-and-goldfish": "a cat, a goldfish, whiskers, a dog",
    "dog": "a happy dog, a pink tongue, green leaves, a wolf",
    "balloon": "a hot-air balloon, a basket, the sky, a kite",
    "spaniels": "two dogs, a wooden door, floppy ears, a cat",
    "car": "a white sports car, a wheel, trees, a bicycle",
    "chameleon": "a chameleon, an eye, scaly skin, a frog",
    "shuttle": "a space shuttle, flames, the sky, a lighthouse",
}
OTHER_PHRASES = "a person, an animal, a room, food, a landscape"
THUMBNAIL = (112, 112)
THUMBNAIL_PIXELS = 50_000  # A picture is decoded at no more than about this size for its thumbnail.


def find_examples(folder: str | os.PathLike[str] | None) -> dict[str, Path]:
    """Returns each example's path by its name: the bundled ones, or the pictures at any depth in a folder."""
    if folder is None:
        return {name: EXAMPLES_FOLDER / f"{name}.jpg" for name in EXAMPLE_PHRASES}
    pictures = find_pictures(Path(folder).absolute())[0] if Path(folder).is_dir() else []
    if not 0 < len(pictures) <= limits.EXAMPLES:
        raise InputError(f"The examples must be 1 to {limits.EXAMPLES} pictures, but {folder} has {len(pictures)}.")
    return {as_unicode("/".join(picture.parts)): Path(str(picture.read())) for picture in pictures}


def thumbnail(picture: Image.Image) -> bytes:
    ImageOps.fit(picture, THUMBNAIL).save(file := io.BytesIO(), "JPEG", quality=85)
    return file.getvalue()


class PictureStore:
    def __init__(self, examples: dict[str, Path]) -> None:
        self.examples = examples
        stamps = [(str(path), path.stat().st_mtime_ns) for path in examples.values()]
        # The page puts this in the examples' URLs, so that a browser's cache misses when a file has changed.
        self.examples_version = hashlib.sha256(ascii(stamps).encode()).hexdigest()[:8]
        self._cached = LRUCache[Image.Image](limits.PICTURES, _bytes_held)
        self._example_jpegs = LRUCache[bytes](2 * limits.EXAMPLES, weigh=lambda content: 1)

    def add(self, picture: Image.Image) -> str:
        name = secrets.token_urlsafe(18)
        self._cached.put(name, picture)
        return name

    def cached(self, name: str) -> Image.Image | None:
        return self._cached.get(name)

    def get(self, name: str) -> Image.Image:
        """Returns a picture, and decodes it first if it is an example that is not in memory."""
        if picture := self.cached(name):
            return picture
        if name not in self.examples:
            raise UploadExpired
        return self._cached.put(name, open_picture(self.examples[name]))

    def forget(self, name: str) -> None:
        self._cached.forget(lambda key: key == name)

    def example_jpeg(self, name: str, is_thumbnail: bool) -> bytes:
        check_choice("example", name, tuple(self.examples))
        return self._example_jpegs.get_or_make((name, is_thumbnail), partial(self._encode, name, is_thumbnail))

    def _encode(self, name: str, is_thumbnail: bool) -> bytes:
        if is_thumbnail:
            return thumbnail(open_picture(self.examples[name], THUMBNAIL_PIXELS))
        return jpeg(self.get(name))


def _bytes_held(picture: Image.Image) -> int:
    """Returns the size of the pixels, plus a fixed cost that bounds the number of tiny pictures."""
    return 4 * picture.width * picture.height + 50_000
