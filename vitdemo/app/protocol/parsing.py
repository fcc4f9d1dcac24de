"""Parses visitors' JSON, with a bound on the memory and the time that it can take."""

import re
from json import detect_encoding
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from vitdemo.app import limits
from vitdemo.errors import InputError

Parsed = TypeVar("Parsed", bound=BaseModel)
# This matches a string, the start of a list or an object, or else a number or a word such as "null".
_JSON_VALUE = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\[{]|(?P<bare>[^\s"\[\]{},:]++)', re.DOTALL)
_COLON = re.compile(rb"\s*+:")
_MOST_DIGITS, _LONGEST_KEY = 100, 1000


class Bounded(BaseModel):
    """The base of every request. At any depth, it refuses unknown keys, long strings and infinite numbers."""

    model_config = ConfigDict(extra="forbid", str_max_length=limits.REQUEST_LETTERS, allow_inf_nan=False)


def check_json_size(json: str | bytes, most_values: int, what: str = "A request") -> None:
    """Refuses a JSON text with too many values, too long a number or too long a key, without parsing it.

    A limit on bytes is not enough: two bytes of JSON can become a list, or a validation error of a kilobyte.
    """
    if isinstance(json, bytes) and (encoding := detect_encoding(json)) != "utf-8":  # json.loads accepts UTF-16 too
        json = json.decode(encoding, errors="replace")
    content = json.encode(errors="replace") if isinstance(json, str) else json
    for count, value in enumerate(_JSON_VALUE.finditer(content), 1):
        if count > most_values:
            raise InputError(f"{what} may hold at most {most_values:,} values. This one has more.")
        if value.end("bare") - value.start("bare") > _MOST_DIGITS:
            raise InputError(f"{what} must be JSON, with numbers of up to {_MOST_DIGITS} digits.")
        # Every validation error below a key would repeat that key.
        if value.end() - value.start() > _LONGEST_KEY and _COLON.match(content, value.end()):
            raise InputError(f"{what} must be JSON, with keys of up to {_LONGEST_KEY:,} bytes.")


def parse(kind: type[Parsed], json: str | bytes, most_values: int = limits.REQUEST_VALUES) -> Parsed:
    """Validates a JSON text as a `kind`. The error names the first field that is wrong."""
    check_json_size(json, most_values)
    try:
        return kind.model_validate_json(json)
    except ValidationError as error:
        errors = error.errors(include_url=False, include_input=False)
        # For a field that takes a number or a name, the first error about a long name says that it is no number.
        first = next((each for each in errors if each["type"] == "string_too_long"), errors[0])
        field = ".".join(map(str, first["loc"]))[:80] or "the request"
        raise InputError(f"The value of {field} is wrong. {first['msg']}.") from error
