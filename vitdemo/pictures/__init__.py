"""Finds and reads picture files, and resizes, crops and edits pictures for a model."""

from vitdemo.pictures.reading import WORKING_PIXELS, PictureSource, open_picture
from vitdemo.pictures.size_limits import MAX_PIXELS

__all__ = ["MAX_PIXELS", "WORKING_PIXELS", "PictureSource", "open_picture"]
