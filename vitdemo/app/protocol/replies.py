"""The types of the replies that several tabs send. Every other reply has its type beside the code that makes it."""

from collections.abc import Mapping
from typing import Any, NotRequired

from typing_extensions import TypedDict

Reply = Mapping[str, Any]  # Code that only passes a reply on takes any of them.


class Status(TypedDict):
    """A message that the page shows while it waits for an answer. Any question may send it."""

    status: str
    fraction: NotRequired[float]


class PartialReply(TypedDict):
    """A reply that a later one replaces, until `done`, the share of the work, reaches 1."""

    done: float


class FileReply(TypedDict):
    """A file for the browser to save, in base 64."""

    file: str


class Created(TypedDict):
    """The name that the server has given to a new folder or run."""

    name: str
