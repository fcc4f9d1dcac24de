"""The error for a model that vitdemo cannot convert or cannot run, and the refusal that the user reads for it."""

from collections.abc import Iterator
from contextlib import contextmanager

from vitdemo.errors import InputError

BUILD_IT_YOURSELF = "Build the model with your own code, and give that to vitdemo.load."


class UnsupportedPart(Exception):
    """A part of the model does something that vitdemo cannot. The message says what, as the end of a sentence."""


class GivesNoScores(UnsupportedPart):
    """The model is no classifier, so running it as it is would not help."""


@contextmanager
def refusing_unsupported(name: str) -> Iterator[None]:
    """Turns an `UnsupportedPart` into an `InputError` that names the model."""
    try:
        yield
    except UnsupportedPart as error:
        raise InputError(f"vitdemo cannot explain {name}: {error}.") from error
