"""Makes names from users' files safe to show in a terminal, a file or a message."""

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


def quoted(names: Iterable[str]) -> str:
    """Lists names for a message, as in: “cat”, “dog” and 3 more."""
    every = [f"“{printable(name)}”" for name in names]
    if len(every) > MOST_NAMES_LISTED:
        return f"{', '.join(every[:MOST_NAMES_LISTED])} and {len(every) - MOST_NAMES_LISTED} more"
    if len(every) > 1:
        return f"{', '.join(every[:-1])} and {every[-1]}"
    return "".join(every)
