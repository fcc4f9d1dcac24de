"""The errors that tell the page what to do next: ask again, upload again, or take back one choice."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from vitdemo.data.table_options import Option, OptionNeeded
from vitdemo.errors import InputError

Choice = Literal["picture", "second", "model", "beside", "patch"]
MOST_CHOICES = 200


class Busy(InputError):
    """The server has no room for the request now. The page asks again a little later."""

    def __init__(self) -> None:
        super().__init__("The server is busy. Try again in a moment.")


class UploadExpired(InputError):
    """The server has dropped an upload. The browser still has the file, and sends it again."""

    def __init__(self) -> None:
        super().__init__("The server no longer has this picture. Choose it again.")


class BadChoice(InputError):
    """One of the visitor's choices cannot be used. The page takes back that one, and keeps the others."""

    def __init__(self, choice: Choice, message: str) -> None:
        super().__init__(message)
        self.choice = choice


class TableQuestion(TypedDict):
    """A table of labels can be read in several ways, and the visitor can choose one."""

    option: Option
    choices: list[list[str]]  # A choice has several names if it is a set of one-hot columns.


class ErrorReply(TypedDict):
    """A refusal, as the page receives it."""

    error: str
    about: NotRequired[Choice]
    question: NotRequired[TableQuestion]
    busy: NotRequired[bool]
    expired: NotRequired[bool]


@contextmanager
def errors_about(choice: Choice) -> Iterator[None]:
    """Turns an `InputError` that is raised inside the block into a `BadChoice` that names `choice`."""
    try:
        yield
    except (Busy, UploadExpired):
        raise
    except InputError as error:
        raise BadChoice(choice, str(error)) from error


def as_reply(error: InputError) -> ErrorReply:
    if isinstance(error, BadChoice):
        return {"error": str(error), "about": error.choice}
    if isinstance(error, OptionNeeded):
        choices = [list(names) for names in error.choices[:MOST_CHOICES]]
        return {"error": error.question, "question": {"option": error.option, "choices": choices}}
    return {"error": str(error), "busy": isinstance(error, Busy), "expired": isinstance(error, UploadExpired)}
