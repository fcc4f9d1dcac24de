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

# Format 2 adds questions and answers, and format 3 parts that are switched off. The page saves the oldest that fits.
FORMAT = 3
TOUR = Path(__file__).parents[2] / "tour.talk"
LAB = Path(__file__).parents[2] / "lab.talk"
_OWN_PHOTO = "own:"
_NOT_A_TALK = "This file is not a talk, or it is damaged."
_MOST_VALUES = 10_000  # The largest talk has about 1,100, which leaves room for notes that were added by hand.
_MOST_HEADER_READS = 2000  # A real photo's header has only a few dozen parts.

PhotoName = Annotated[str, Field(pattern=r"^own:[\w-]{1,80}$")]
Photos = Annotated[dict[PhotoName, str], Field(max_length=limits.TALK_PHOTOS)]  # Each value is a file in base 64.


class TalkScene(BaseModel):
    title: str = Field(max_length=limits.TALK_TITLE)
    query: str = Field(max_length=20_000)  # the query string of the page's URL
    # A scene with a question is an exercise. Each line of these texts is a paragraph.
    question: str = Field("", max_length=limits.TALK_EXERCISE_LETTERS)
    answer: str = Field("", max_length=limits.TALK_EXERCISE_LETTERS)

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

        It must stay the same from release to release, so it leaves out the later fields that a talk may lack.
        """
        has_exercises = any(scene.question or scene.answer for scene in self.scenes)
        later_fields = set() if has_exercises else {"question", "answer"}
        content = self.model_dump_json(exclude={"exact_photos": True, "scenes": {"__all__": later_fields}})
        return hashlib.sha256(content.encode()).hexdigest()[:16]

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
        raise InputError(f"A talk’s file can be at most {limits.TALK_FILE // limits.MB} MB.")
    try:
        content = _as_utf8(content)
        check_json_size(content, _MOST_VALUES, "A talk")
        number = _AnyTalk.model_validate_json(content).vitdemo_talk
    except UnicodeError as error:
        raise InputError(_NOT_A_TALK) from error
    except ValidationError as error:
        raise InputError(f"{_NOT_A_TALK} {_first_fault(error)}") from error
    if number > FORMAT:
        raise InputError(f"A newer vitdemo saved this talk, in format {number}. Upgrade vitdemo to open it.")
    try:
        talk = Talk.model_validate_json(content)
    except ValidationError as error:
        raise InputError(f"This talk cannot be opened. {_first_fault(error)}") from error
    _check_photos(talk)
    return talk


def _first_fault(error: ValidationError) -> str:
    """Says what is wrong and where, for someone who has edited the file by hand. Scenes count from 1."""
    first = error.errors(include_url=False, include_input=False)[0]
    match first["loc"]:
        case ():
            return f"{first['msg']}."
        case ("scenes", int(place), key):
            return f"The {key} of scene {place + 1} is wrong: {first['msg']}."
        case path:
            return f"The entry “{'.'.join(str(part)[:40] for part in path)}” is wrong: {first['msg']}."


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
                rule = f"It must be a {file_format} of up to {megapixels} megapixels."
                raise InputError(f"Photo {number} of the talk is damaged. {rule}")


def _is_picture(photo: str, file_format: str) -> bool:
    try:
        file: Any = BoundedFile(io.BytesIO(base64.b64decode(photo, validate=True)), _MOST_HEADER_READS)
        with Image.open(file, formats=[file_format]) as header:
            return header.width * header.height <= limits.TALK_PHOTO_PIXELS
    except (ValueError, OSError, Image.DecompressionBombError):
        return False
