"""From a file as people save it to the upright sRGB picture that its own kind of viewer would show."""

from vitdemo.pictures.limits import MAX_PIXELS
from vitdemo.pictures.reading import WORKING_PIXELS, PictureSource, open_picture

__all__ = ["MAX_PIXELS", "WORKING_PIXELS", "PictureSource", "open_picture"]
