"""From a file as people save it to the upright sRGB picture that its own kind of viewer would show."""

from vitdemo.pictures.reading import WORKING_PIXELS, PictureSource, open_picture
from vitdemo.pictures.size_limits import MAX_PIXELS

__all__ = ["MAX_PIXELS", "WORKING_PIXELS", "PictureSource", "open_picture"]
