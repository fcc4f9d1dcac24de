"""Writes numbers, and makes names from users' files safe, for a terminal, a file or a message."""

import math
import re
from collections.abc import Iterable

MOST_NAMES_LISTED = 5

# This matches control characters, line breaks, marks that reverse text, and what XML and UTF-8 cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Replaces each character that would control a terminal or break a file with an escape, such as \\x1b."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1].replace("\\udc", "\\x"), text)


def is_unicode(text: str) -> bool:
    """Returns False for a name whose bytes could not be decoded, which Python keeps as lone surrogates."""
    return not re.search("[\ud800-\udfff]", text)


def as_unicode(text: str) -> str:
    """Replaces each lone surrogate with an escape, since no file or reply can hold one."""
    return text.encode(errors="backslashreplace").decode()


def quoted(names: Iterable[str], most: int = MOST_NAMES_LISTED) -> str:
    """Lists names for a message, as in: “cat”, “dog” and 3 more."""
    every = [f"“{printable(name)}”" for name in names]
    if len(every) > most:
        return f"{', '.join(every[:most])} and {len(every) - most} more"
    if len(every) > 1:
        return f"{', '.join(every[:-1])} and {every[-1]}"
    return "".join(every)


def number_text(value: float, like: float | None = None) -> str:
    """Writes a quantity with four significant digits, as in 0.01234 and 49.32, or as a whole number, as in 250,312.

    With `like`, it gets as many decimals as that number would.
    """
    scale = abs(value if like is None else like)
    if scale and not 1e-4 <= scale < 1e12:
        return f"{value:.3e}"
    return f"{value:z,.{_decimals(scale)}f}"


def change_text(change: float, like: float) -> str:
    """Writes a change as in "▲ 1.25", with the decimals of the number `like`. It is empty if that would show none."""
    if not like or not math.isfinite(change) or abs(change) < 10 ** -_decimals(like) / 2:
        return ""
    return f"{'▼' if change < 0 else '▲'} {number_text(abs(change), like)}"


def _decimals(scale: float) -> int:
    exponent = int(f"{scale:.3e}".partition("e")[2])  # This is after rounding, so 99.999 counts as 100.
    return max(0, 3 - exponent)


def probability_text(probability: float) -> str:
    """Writes a probability as a percentage. A model is never certain, so it is never rounded to 0.0% or 100.0%.

    `probabilityText` in web/viewer/dom.js follows the same rule.
    """
    if probability < 0.001:
        return "<0.1%"
    return ">99.9%" if probability > 0.999 else f"{probability:.1%}"
