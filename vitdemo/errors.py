"""The errors whose messages are written for users, and small checks that raise them."""

from numbers import Integral
from types import UnionType


class InputError(ValueError):
    """A picture, name or setting that cannot be used. The message names the cause."""


class DownloadError(InputError):
    """Weights or data that are not on this machine and could not be fetched."""


class DiskError(InputError):
    """A file that could not be written, as on a full or read-only disk."""


def check_range(what: str, value: int, count: int, first: int = 0) -> None:
    """Refuses `value` unless it is one of `count` whole numbers starting at `first`."""
    if not hasattr(value, "__index__") or not first <= value < first + count:
        raise InputError(f"There is no {what} {value!r}: choose from {first} to {first + count - 1}.")


def check_count(what: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"The {what} must be a whole number, {least} or more; it is {value!r}.")


def check_choice(what: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise InputError(f"There is no {what} {value!r}: choose from {', '.join(map(str, choices))}.")


def check_type(value: object, kinds: type | UnionType, expected: str) -> None:
    """Refuses a value of another type. `expected` is a sentence that says what the value should be."""
    if not isinstance(value, kinds):
        raise InputError(f"{expected} This one is of the type {type(value).__name__}.")
