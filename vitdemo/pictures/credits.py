"""The credits that the example photos' licences require. The other examples are CC0, which requires none."""

from functools import cache
from typing import NamedTuple

from PIL import Image

from vitdemo import EXAMPLES

# This key is in a picture's `info`, which Pillow keeps when it crops, resizes or converts.
CREDIT_KEY = "vitdemo credit"


class Credit(NamedTuple):
    text: str  # one sentence, to show wherever the photo is shown
    licence_url: str


CREDITS = {
    "spaniels": Credit(
        "Photo: “friends” by Aitzol Berasategi, CC BY 4.0, cropped.", "https://creativecommons.org/licenses/by/4.0/"
    ),
}


@cache
def _content(example: str) -> bytes:
    return (EXAMPLES / f"{example}.jpg").read_bytes()


def credit_for_file(content: bytes) -> Credit | None:
    """Recognises an example by its bytes, so that a copy or an upload of it is credited too."""
    return next((credit for example, credit in CREDITS.items() if content == _content(example)), None)


def credit_of(picture: Image.Image) -> Credit | None:
    """Returns the credit that `open_picture` attached to this picture, or to the one that it was made from."""
    return picture.info.get(CREDIT_KEY)
