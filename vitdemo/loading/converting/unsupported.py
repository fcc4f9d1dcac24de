"""The error for a model that our ViT cannot reproduce exactly, and the refusal that the user reads for it."""

from collections.abc import Iterator
from contextlib import contextmanager

from vitdemo.errors import InputError

BUILD_IT_YOURSELF = "Build the model with your own code, and give that to vitdemo.load."


class UnsupportedPart(Exception):
    """A part of the model does something that our ViT cannot. The message says what, as the end of a sentence."""


@contextmanager
def refusing_unsupported(name: str) -> Iterator[None]:
    """Turns an `UnsupportedPart`, or a part that is missing, into an `InputError` that names the model."""
    try:
        try:
            yield
        except AttributeError as error:
            raise UnsupportedPart(f"a part of it was taken out or replaced ({error})") from error
    except UnsupportedPart as error:
        raise InputError(f"vitdemo cannot run {name} exactly, so it cannot explain it: {error}.") from error
