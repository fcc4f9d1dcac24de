"""The changes under which a model can be scored again: grey, blur and others, or the user's own function."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from PIL import Image, ImageFilter, ImageOps

from vitdemo.errors import InputError, check_choice, check_type
from vitdemo.review.scoring.picture_reader import PictureFunction, Reader

BLUR_RADIUS = 0.01  # as a share of the picture's shorter side. It is at least one pixel.
ZOOM_MARGIN = 0.1  # the share of the width or the height that is cut off at each edge
BRIGHTER_GAMMA = 0.7  # A power makes a picture brighter without turning its light parts plain white.


class Change(NamedTuple):
    name: str  # as `Review.under` takes it
    title: str
    phrase: str  # It completes a sentence such as "With the pictures …, accuracy falls".
    apply: Callable[[Reader], Reader]  # returns a reader that makes the change to every picture
    keeps_shapes: bool = True

    @property
    def status(self) -> str:
        return f"Scoring the pictures {self.phrase}…"


def _by(function: PictureFunction) -> Callable[[Reader], Reader]:
    return lambda reader: replace(reader, changes=(*reader.changes, function))


def _blurred(picture: Image.Image) -> Image.Image:
    return picture.filter(ImageFilter.GaussianBlur(max(1, BLUR_RADIUS * min(picture.size))))


def _brighter(picture: Image.Image) -> Image.Image:
    return picture.point(lambda value: round(255 * (value / 255) ** BRIGHTER_GAMMA))


def _zoomed_in(picture: Image.Image) -> Image.Image:
    """Cuts off the edges. This tests a frame, which would still be a frame if its patches were erased."""
    across, down = (ZOOM_MARGIN * side for side in picture.size)
    return picture.resize(picture.size, box=(across, down, picture.width - across, picture.height - down))


def _with_patches_shuffled(reader: Reader) -> Reader:
    return replace(reader, edits=replace(reader.edits, shuffle=0))


CHANGES = {
    change.name: change
    for change in (
        Change("grey", "Grey", "in grey", _by(ImageOps.grayscale)),
        Change("blur", "Blurred", "blurred", _by(_blurred)),
        Change("mirror", "Mirrored", "mirrored", _by(ImageOps.mirror)),
        Change("brighter", "Brighter", "made brighter", _by(_brighter)),
        Change("zoom", "Zoomed in", "zoomed in", _by(_zoomed_in)),
        Change("shuffle", "Patches shuffled", "cut into shuffled patches", _with_patches_shuffled, keeps_shapes=False),
    )
}


def change_for(choice: str | PictureFunction) -> Change:
    """Returns the change that has this name, or the one that this function makes."""
    if not callable(choice):
        check_type(choice, str, "A change is a name, or a function from a PIL picture to a PIL picture.")
        check_choice("change", choice, tuple(CHANGES))
        return CHANGES[choice]

    def checked(picture: Image.Image) -> Image.Image:
        if not isinstance(changed := choice(picture.copy()), Image.Image):  # It may draw on the picture that it gets.
            raise InputError(f"The function must return a PIL picture, and it returned {type(changed).__name__}.")
        return changed

    def apply(reader: Reader) -> Reader:
        return replace(reader, changes=(*reader.changes, checked), reads_full_size=True)

    return Change("function", "Your function", "changed by your function", apply)
