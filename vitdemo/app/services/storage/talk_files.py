"""Reads and checks a .talk file, which holds scenes and the speaker's own photos. docs/talks.md has the format."""

import base64
import codecs
import hashlib
import io
import os
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import parse_qs

from PIL import Image
from pydantic import BaseModel, Field, ValidationError

from vitdemo.app import limits
from vitdemo.app.protocol.parsing import check_json_size
from vitdemo.errors import InputError
from vitdemo.pictures.size_limits import BoundedFile

FORMAT = 1
TOUR = Path(__file__).parents[2] / "tour.talk"
_OWN_PHOTO = "own:"
_MOST_VALUES = 10_000  # The largest talk has about 700, which leaves room for notes that were added by hand.
_MOST_HEADER_READS = 2000  # A real photo's header has only a few dozen parts.

PhotoName = Annotated[str, Field(pattern=r"^own:[\w-]{1,80}$")]
Photos = Annotated[dict[PhotoName, str], Field(max_length=limits.TALK_PHOTOS)]  # Each value is a file in base 64.


class TalkScene(BaseModel):
    title: str = Field(max_length=limits.TALK_TITLE)
    query: str = Field(max_length=20_000)  # the query string of the page's URL

    def values(self, *keys: str) -> list[str]:
        """Returns all values that the query string has for these keys."""
        fields = parse_qs(self.query)
        return [value for key in keys for value in fields.get(key, [])]


class _AnyTalk(BaseModel):
    """The one field that talks of every format have."""

    vitdemo_talk: int  # the number of the format


class Talk(_AnyTalk):
    scenes: list[TalkScene] = Field(min_length=1, max_length=limits.TALK_SCENES)
    photos: Photos = {}  # The page shows these JPEGs.
    exact_photos: Photos = {}  # The model gets these PNGs where they exist, since a JPEG would change its answer.

    @cached_property
    def digest(self) -> str:
        """The key under which a browser stores its changes to this talk, when the host serves it.

        It must stay the same from release to release, so it covers only the fields of the first release.
        """
        return hashlib.sha256(self.model_dump_json(exclude={"exact_photos"}).encode()).hexdigest()[:16]

    @property
    def models(self) -> list[str]:
        """The names of the models that the scenes use, with the main models first."""
        besides = (setup for scene in self.scenes for value in scene.values("beside") for setup in value.split(","))
        names = [
            *(name for scene in self.scenes for name in scene.values("model")),
            *(each.rpartition("*")[0] for each in besides),
        ]
        return list(dict.fromkeys(names))


def read_talk_file(path: str | os.PathLike[str]) -> Talk:
    try:
        with Path(path).expanduser().open("rb") as file:
            return read_talk(file.read(limits.TALK_FILE + 1))
    except OSError as error:
        raise InputError(f"The talk {path} cannot be opened: {error.strerror}.") from error


def read_talk(content: bytes) -> Talk:
    if len(content) > limits.TALK_FILE:
        raise InputError(f"A talk may be {limits.TALK_FILE // limits.MB} MB at most.")
    try:
        content = _as_utf8(content)
        check_json_size(content, _MOST_VALUES, "A talk")
        number = _AnyTalk.model_validate_json(content).vitdemo_talk
    except (UnicodeError, ValidationError) as error:
        raise InputError("This is not a talk that vitdemo saved, or it is cut short.") from error
    if number > FORMAT:
        raise InputError(f"This talk was saved by a newer vitdemo (format {number}). Upgrade to open it.")
    try:
        talk = Talk.model_validate_json(content)
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
        field = ".".join(str(part)[:40] for part in first["loc"])
        raise InputError(f"This talk is not sound: {field}: {first['msg']}.") from error
    _check_photos(talk)
    return talk


def _as_utf8(content: bytes) -> bytes:
    """Converts a file that an editor saved as UTF-16, or with a byte order mark, to plain UTF-8."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16").encode()
    return content.removeprefix(codecs.BOM_UTF8)


def _check_photos(talk: Talk) -> None:
    for number, scene in enumerate(talk.scenes, 1):
        if any(name.startswith(_OWN_PHOTO) and name not in talk.photos for name in scene.values("example", "second")):
            raise InputError(f"The photo of scene {number} is not in the talk’s file.")
    for file_format, photos in (("JPEG", talk.photos), ("PNG", talk.exact_photos)):
        for number, photo in enumerate(photos.values(), 1):
            if not _is_picture(photo, file_format):
                megapixels = limits.TALK_PHOTO_PIXELS // 10**6
                raise InputError(
                    f"Photo {number} of the talk is damaged, or is no {file_format} of up to {megapixels} megapixels."
                )


def _is_picture(photo: str, file_format: str) -> bool:
    try:
        file: Any = BoundedFile(io.BytesIO(base64.b64decode(photo, validate=True)), _MOST_HEADER_READS)
        with Image.open(file, formats=[file_format]) as header:
            return header.width * header.height <= limits.TALK_PHOTO_PIXELS
    except (ValueError, OSError, Image.DecompressionBombError):
        return False
