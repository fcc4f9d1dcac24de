"""Chooses fonts and wraps lines for exported figures, whose class names may be in any script and of any length."""

import re
from contextlib import suppress
from functools import cache, lru_cache

from matplotlib import font_manager
from matplotlib.font_manager import FontEntry, FontProperties
from matplotlib.text import Text
from PIL import ImageFont

from vitdemo.figures.bidi import in_reading_order

USUAL_FAMILY = "DejaVu Sans"  # This font comes with matplotlib.
_SMALLEST_SIZE = 4.0
_MEASURING_SIZE = 100
_USABLE_WIDTH = 0.97  # Small letters snap to whole pixels, so they are drawn a little wider than they measure.


def families_for(text: str) -> tuple[str, ...]:
    """Returns the usual font family, and then the installed ones that supply the letters that it lacks.

    One font is often not enough: a Chinese font may have no digits, and a caption mixes both.
    """
    missing = _missing_from(_file_of(USUAL_FAMILY), frozenset(re.sub(r"\s", "", text)))
    return (USUAL_FAMILY, *_families_with(missing))


def show_as_given(text: Text) -> None:
    """Makes a matplotlib text show a user's words literally: in any script, and without reading "$" as mathematics."""
    words = text.get_text()
    text.set(text=in_reading_order(words), parse_math=False, fontfamily=list(families_for(words)))


def text_width(text: str) -> float:
    """Returns the width of one line of text, as a multiple of the font size."""
    return sum(map(_letter_width, text))


def fit_text(text: str, width: float, height: float, size: float) -> tuple[str, float]:
    """Returns the wrapped text, and the largest font size up to `size` at which it fits. All lengths are in points."""
    while True:
        lines = _wrap(text, _USABLE_WIDTH * width / size)
        if 1.25 * size * len(lines) <= height or size <= _SMALLEST_SIZE:
            return "\n".join(lines), size
        size *= 0.92


@lru_cache(256)
def _families_with(letters: frozenset[str]) -> tuple[str, ...]:
    """Picks fonts greedily: first the one that has most of the letters, and then others for the rest."""
    if not letters:
        return ()
    best = min(_installed_fonts(), key=lambda font: len(_missing_from(font.fname, letters)))
    rest = _missing_from(best.fname, letters)
    return () if rest == letters else (best.name, *_families_with(rest))


@cache
def _installed_fonts() -> list[FontEntry]:
    """Returns the plainest font of each family. Matplotlib's own list lacks those installed after its first run."""
    manager = font_manager.fontManager
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
        with suppress(OSError, RuntimeError, ValueError):  # matplotlib cannot read some, such as bitmap fonts.
            manager.addfont(path)
    plainest: dict[str, FontEntry] = {}
    for font in sorted(manager.ttflist, key=lambda font: (font.style != "normal", font.weight != 400, font.name)):
        if "Last Resort" not in font.name:  # This font draws an empty box for every letter.
            plainest.setdefault(font.name, font)
    return list(plainest.values())


@cache
def _file_of(family: str) -> str:
    return str(font_manager.findfont(FontProperties(family=[family])))


def _missing_from(font_file: str, letters: frozenset[str]) -> frozenset[str]:
    try:
        font = font_manager.get_font(font_file)
    except OSError:  # The font was removed after matplotlib listed it.
        return letters
    return frozenset(letter for letter in letters if not font.get_char_index(ord(letter)))


@cache
def _measuring_font(family: str) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(_file_of(family), _MEASURING_SIZE)


@lru_cache(10_000)
def _letter_width(letter: str) -> float:
    """Returns a letter's width, as a multiple of the font size."""
    return _measuring_font(families_for(letter)[-1]).getlength(letter) / _MEASURING_SIZE


def _wrap(text: str, width: float) -> list[str]:
    """Breaks lines between words. A word that is too long is broken too, as in scripts that have no spaces."""

    def fits(line: str) -> bool:
        return text_width(line.rstrip()) <= width

    lines = [""]
    for word in re.findall(r"\S+\s*", text):
        for piece in [word] if fits(word) else word:
            if lines[-1] and not fits(lines[-1] + piece):
                lines.append("")
            lines[-1] += piece
    return [line.rstrip() for line in lines]
