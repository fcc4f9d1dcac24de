"""Turns explanations into something to look at: captions, the arrays that the page draws, and exported files."""

from typing import Literal, get_args

Format = Literal["png", "svg", "pdf", "gif", "html"]
FORMATS = get_args(Format)
