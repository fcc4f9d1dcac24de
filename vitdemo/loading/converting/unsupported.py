"""The error for a model that our ViT cannot reproduce exactly, and the refusal that the user reads for it."""

from collections.abc import Iterator
from contextlib import contextmanager

from vitdemo.errors import InputError

BUILD_IT_YOURSELF = "Build the model with your own code, and give that to vitdemo.load."


class UnsupportedPart(Exception):
    """Its message says what a part of their model does that ours cannot."""


@contextmanager
def refusing_unsupported(name: str) -> Iterator[None]:
    try:
        try:
            yield
        except AttributeError as error:
            raise UnsupportedPart(f"a part of it was taken out or replaced ({error})") from error
    except UnsupportedPart as error:
        raise InputError(f"vitdemo cannot run {name} exactly, so it does not run it: {error}.") from error
