"""Keeps right-to-left text in order in exported figures. web/viewer/bidi.js does the same on the page."""

import re
import unicodedata

LEFT_TO_RIGHT_MARK, RIGHT_TO_LEFT_MARK = "\u200e", "\u200f"
# These two enclose text that runs from right to left. Unicode's newer isolates are missing from matplotlib's font.
_EMBED, _POP = "\u202b", "\u202c"


def has_right_to_left(text: str) -> bool:
    return any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in text)


def is_right_to_left(text: str) -> bool:
    """Says whether at least half of the words run from right to left."""
    words = [word for word in text.split() if any(map(str.isalpha, word))]
    return has_right_to_left(text) and 2 * sum(map(has_right_to_left, words)) >= len(words)


def in_reading_order(text: str) -> str:
    """Adds invisible marks that give each line the direction of the whole text, and each quoted name its own.

    Matplotlib lays out each line by itself, in the direction of the line's first letter.
    """
    if not has_right_to_left(text):
        return text
    mark = RIGHT_TO_LEFT_MARK if is_right_to_left(re.sub("“[^“”]*”", "", text)) else LEFT_TO_RIGHT_MARK
    return "\n".join(mark + line for line in re.sub("“([^“”]*)”", _embedded, text).split("\n"))


def _embedded(quoted: re.Match[str]) -> str:
    if not is_right_to_left(quoted[1]):
        return quoted[0] + LEFT_TO_RIGHT_MARK * has_right_to_left(quoted[1])
    lines = "\n".join(_EMBED + line + _POP for line in quoted[1].split("\n"))
    return f"“{lines}{LEFT_TO_RIGHT_MARK}”"
