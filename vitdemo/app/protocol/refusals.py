"""Reads requests within bounds, and words refusals so that they tell the page what to do next."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from json import detect_encoding
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from vitdemo.app.services import limits
from vitdemo.errors import InputError

Choice = Literal["picture", "second", "model", "beside", "patch"]
Parsed = TypeVar("Parsed", bound=BaseModel)
# A string, the start of a list or an object, or else a number or a word such as "null".
_JSON_VALUE = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\[{]|(?P<bare>[^\s"\[\]{},:]++)', re.DOTALL)
_COLON = re.compile(rb"\s*+:")
_MOST_DIGITS, _LONGEST_KEY = 100, 1000


class Bounded(BaseModel):
    """The base of every request. Its strings, at any depth, have a greatest length, and its numbers are finite."""

    model_config = ConfigDict(str_max_length=limits.REQUEST_LETTERS, allow_inf_nan=False)


class Busy(InputError):
    """The page asks again a little later."""

    def __init__(self) -> None:
        super().__init__("The server is busy. Try again in a moment.")


class UploadExpired(InputError):
    """The browser still has the file, and sends it again."""

    def __init__(self) -> None:
        super().__init__("The server no longer has this picture. Choose it again.")


class BadChoice(InputError):
    """One choice in the scene cannot be used. The page takes back that one, and keeps the others."""

    def __init__(self, choice: Choice, message: str) -> None:
        super().__init__(message)
        self.choice = choice


@contextmanager
def errors_about(choice: Choice) -> Iterator[None]:
    try:
        yield
    except (Busy, UploadExpired):
        raise
    except InputError as error:
        raise BadChoice(choice, str(error)) from error


def as_reply(error: InputError) -> dict[str, Any]:
    """web/core/transport.js reads it."""
    if isinstance(error, BadChoice):
        return {"error": str(error), "about": error.choice}
    return {"error": str(error), "busy": isinstance(error, Busy), "forgotten": isinstance(error, UploadExpired)}


def check_json_size(json: str | bytes, most_values: int, what: str = "A request") -> None:
    """Count the values of a JSON text without parsing it.

    A limit on bytes is not enough. Two bytes of JSON can become a list, or an error that is described in a kilobyte.
    """
    if isinstance(json, bytes) and (encoding := detect_encoding(json)) != "utf-8":  # Python's parser takes those too
        json = json.decode(encoding, errors="replace")
    content = json.encode(errors="replace") if isinstance(json, str) else json
    for count, value in enumerate(_JSON_VALUE.finditer(content), 1):
        if count > most_values:
            raise InputError(f"{what} may hold {most_values:,} values. This one has more.")
        if value.end("bare") - value.start("bare") > _MOST_DIGITS:
            raise InputError(f"{what} must be JSON, with numbers of up to {_MOST_DIGITS} digits.")
        if value.end() - value.start() > _LONGEST_KEY and _COLON.match(content, value.end()):  # each error repeats it
            raise InputError(f"{what} must be JSON, with keys of up to {_LONGEST_KEY:,} bytes.")


def parse(kind: type[Parsed], json: str | bytes, most_values: int = limits.REQUEST_VALUES) -> Parsed:
    check_json_size(json, most_values)
    try:
        return kind.model_validate_json(json)
    except ValidationError as error:
        errors = error.errors(include_url=False, include_input=False)
        # Where a number or a name may stand, a long name would be blamed for being no number.
        first = next((each for each in errors if each["type"] == "string_too_long"), errors[0])
        field = ".".join(map(str, first["loc"]))[:80] or "the request"
        raise InputError(f"The value of {field} is wrong. {first['msg']}.") from error
