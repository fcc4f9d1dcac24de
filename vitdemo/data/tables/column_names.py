"""Recognises the names that people usually give to a table's columns."""

import re

_LABEL = re.compile(r"(true|gt)?(label|class|target|category)(s|es)?(name|id|idx|index|num|number)?|y|groundtruth")
_PICTURE = re.compile(r"(image|img|picture|photo|file)?(id|name|path|file|filename|filepath)?")
_SPLIT = re.compile(r"(data)?(split|set|subset|partition|usage)")
_BOOKKEEPING = re.compile(r"unnamed\d+|index(level\d)?|level\d|row|k?fold(id)?")


def plain(name: str) -> str:
    """Returns a name in lower case with only its letters and digits, so that "Image ID" equals "image_id"."""
    return re.sub(r"[\W_]", "", name.casefold())


def is_label_name(name: str) -> bool:
    return bool(_LABEL.fullmatch(plain(name)))


def is_picture_name(name: str) -> bool:
    return bool(plain(name) and _PICTURE.fullmatch(plain(name)))


def is_split_name(name: str) -> bool:
    return bool(_SPLIT.fullmatch(plain(name)))


def is_bookkeeping(name: str, cells: list[str]) -> bool:
    """Recognises a column of folds, or the row numbers that pandas and R write without a heading."""
    is_unnamed_index = name == "column 1" and all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)
    return is_unnamed_index or bool(_BOOKKEEPING.fullmatch(plain(name)))
