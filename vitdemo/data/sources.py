"""From the name or path of a data set to its labelled pictures."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from vitdemo.data.examples import Example, Splits
from vitdemo.data.folders import read_folder
from vitdemo.data.published import PUBLISHED, open_published
from vitdemo.data.shapes import shapes
from vitdemo.errors import InputError, check_type
from vitdemo.files.downloads import Progress
from vitdemo.pictures import PictureSource
from vitdemo.text import is_unicode, quoted

DataSource = str | os.PathLike[str] | Mapping[Any, Iterable[PictureSource]] | Splits
NAMES = ("shapes", *PUBLISHED)


def open_data(source: DataSource, to_train: bool = True, progress: Progress | None = None) -> Splits:
    """Pictures by class name; a folder or zip; or, where no such path exists, a set by name."""
    expected = "Data is a folder, a zip, a set’s name or a dict from class names to lists of pictures."
    check_type(source, str | os.PathLike | Mapping | Splits, expected)
    if isinstance(source, Splits):
        return source
    if isinstance(source, Mapping):
        return Splits(_from_mapping(source))
    path = os.path.expanduser(source)  # noqa: PTH111
    if os.path.exists(path):  # noqa: PTH110  (Path.exists raises on a name that is too long)
        return read_folder(Path(path), to_train)
    known = {name.replace("-", ""): name for name in NAMES}
    if name := known.get(str(source).lower().replace("-", "").replace("_", "")):
        return open_named(name, progress)
    raise InputError(f"There is no folder or zip {str(source)!r}, nor a set of that name: {', '.join(NAMES)}.")


def open_named(name: str, progress: Progress | None = None) -> Splits:
    return shapes() if name == "shapes" else open_published(name, progress)


def _from_mapping(source: Mapping[Any, Iterable[PictureSource]]) -> list[Example]:
    labels, examples = [str(key) for key in source], []
    if len(set(labels)) < len(labels) or not all(map(is_unicode, labels)):
        raise InputError(f"Each class needs a name of its own, in Unicode; they are {quoted(labels)}.")
    for label, given in zip(labels, source.values(), strict=True):
        is_list = isinstance(given, Iterable) and not isinstance(given, str | bytes)
        if not (pictures := list(given) if is_list else []):
            raise InputError(f"The class “{label}” needs a list of pictures; it has {given!r:.60}.")
        for number, picture in enumerate(pictures, 1):
            name = os.fspath(picture) if isinstance(picture, str | os.PathLike) else f"{label}/picture {number}"
            examples.append(Example(name, label, partial(_itself, picture), number))
    return examples


def _itself(picture: PictureSource) -> PictureSource:
    return picture
