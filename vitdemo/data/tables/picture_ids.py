"""Finds the picture that each id in a table means.

An id is looked up among pictures that were listed beforehand, so an uploaded table cannot reach a file outside its
upload. The user's own table may also name files by their paths, for which the index is given a folder on the disk.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from vitdemo.data.folder_layout import split_of
from vitdemo.data.table_options import OptionNeeded
from vitdemo.data.tables.numbers import without_decimals
from vitdemo.errors import InputError
from vitdemo.pictures.folder_search import MAX_DEPTH, Parts, Picture
from vitdemo.pictures.formats import SUFFIXES
from vitdemo.text import quoted

MOST_RIVALS = 16  # An id that fits more pictures than this is ambiguous, whatever their folders are called.
_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_OUTSIDE = re.compile(r"^(/|~|[a-zA-Z]:)|(^|/)\.\.(/|$)")
_ROUNDED = re.compile(r"[0-9]([.,][0-9]+)?E\+[0-9]+", re.IGNORECASE)
_NOT_PHOTOS = re.compile(r"mask|segmentation|label|annotation|thumb", re.IGNORECASE)


class Candidate(NamedTuple):
    folder: Parts  # the start of the picture's path, which the id leaves out
    picture: Picture


class PictureIndex:
    def __init__(self, pictures: list[Picture], disk: Path | None = None) -> None:
        self.pictures, self.disk = pictures, disk
        self._by_depth: dict[int, dict[Parts, list[Candidate]]] = {}

    def candidates(self, ids: Iterable[str], table_folder: Parts) -> dict[str, list[Candidate]]:
        """Returns the pictures that each id could mean, for the ids that fit any."""
        distinct = set(ids) - {""}
        keeps_zeros = any(len(each) > 1 and each.startswith("0") and each.isdecimal() for each in distinct)
        found = ((each, self._candidates(each.replace("\\", "/"), table_folder, keeps_zeros)) for each in distinct)
        return {each: candidates for each, candidates in found if candidates}

    def within(self, folder: Parts) -> "PictureIndex":
        if not (pictures := [each for each in self.pictures if each.parts[: len(folder)] == folder]):
            raise InputError(f"The data has no folder of pictures {quoted(['/'.join(folder)])}.")
        return PictureIndex(pictures, self.disk)

    def why_missing(self, picture_id: str) -> str:
        if _URL.match(picture_id):
            return "It is a URL, and vitdemo fetches none. Download the pictures first."
        if not self.disk and _OUTSIDE.search(picture_id.replace("\\", "/")):
            return "It names a file outside the folder or zip."
        if _ROUNDED.fullmatch(picture_id):
            return "A spreadsheet has rounded this id. Format its column as text, and enter the ids again."
        return "The table names this picture, but there is no such file."

    def _candidates(self, path: str, table_folder: Parts, keeps_zeros: bool) -> list[Candidate]:
        if _URL.match(path):
            return []
        parts = tuple(part for part in path.casefold().split("/") if part not in ("", "."))
        if _OUTSIDE.search(path):
            return self._on_disk(path, table_folder) or self._by_end_of_path(parts, table_folder)
        found = self._ending_in(parts, keeps_zeros)
        return found or self._on_disk(path, table_folder) or self._by_end_of_path(parts, table_folder)

    def _ending_in(self, parts: Parts, keeps_zeros: bool = True) -> list[Candidate]:
        """Returns the pictures whose path ends in these parts. "7" also fits 007.jpg, as a spreadsheet drops zeros."""
        if not 0 < len(parts) <= MAX_DEPTH:
            return []
        index, number = self._index(len(parts)), without_decimals(parts[-1])
        exact = index.get(parts, [])
        if len(parts) > 1 or not number.isdecimal() or (exact and (keeps_zeros or number != parts[-1])):
            return exact
        return index.get(("", number), exact)

    def _by_end_of_path(self, parts: Parts, table_folder: Parts) -> list[Candidate]:
        """Matches a path from another machine, such as /kaggle/input/pets/train/7.jpg, by its folder and file."""
        for depth in range(min(len(parts) - 1, MAX_DEPTH), 1, -1):
            some = self._ending_in(parts[-depth:])[:MOST_RIVALS]
            if found := [each for each in some if each.folder == table_folder[: len(each.folder)]]:
                return found
        return []

    def _on_disk(self, path: str, table_folder: Parts) -> list[Candidate]:
        if not self.disk or path.startswith("//") or not ("/" in path or has_picture_suffix(path)):
            return []
        file = os.path.join(self.disk, *table_folder, os.path.expanduser(path))  # noqa: PTH111, PTH118  (for speed)
        if not os.path.isfile(file):  # noqa: PTH113
            return []
        parts = tuple(os.path.normpath(path).replace("\\", "/").split("/"))
        return [Candidate(table_folder, Picture(parts, partial(str, file)))]

    def _index(self, depth: int) -> dict[Parts, list[Candidate]]:
        """Maps the last `depth` parts of each path, with and without the extension, to its pictures."""
        if depth not in self._by_depth:
            index = self._by_depth[depth] = defaultdict(list)
            for picture in (each for each in self.pictures if len(each.parts) >= depth):
                *folders, name = (part.casefold() for part in picture.parts[-depth:])
                candidate, stem = Candidate(picture.parts[:-depth], picture), name.rpartition(".")[0]
                index[*folders, name].append(candidate)
                if stem:
                    index[*folders, stem].append(candidate)
                if depth == 1 and stem.isdecimal():
                    index["", stem.lstrip("0") or "0"].append(candidate)
        return self._by_depth[depth]


def shared_depth(folders: Iterable[Parts]) -> int:
    """Returns the number of parts with which all of these paths begin."""
    return len(list(takewhile(lambda names: len(set(names)) == 1, zip(*set(folders), strict=False))))


def has_picture_suffix(name: str) -> bool:
    return name[name.rfind(".") :].lower() in SUFFIXES


class FolderChooser:
    """Chooses between folders that have pictures of the same name, such as train/7.jpg and test/7.jpg."""

    def __init__(self, index: PictureIndex, table_name: str, table_folder: Parts, chosen_folder: Parts | None) -> None:
        self._index, self._table_name, self._table_folder, self._chosen = index, table_name, table_folder, chosen_folder

    def choose(self, candidates: dict[str, list[Candidate]], kind: str | None) -> dict[str, Picture | str]:
        """Returns the picture for each id of one split, or a sentence on why there is none. `kind` may be unknown."""
        few = {each: found for each, found in candidates.items() if len(found) <= MOST_RIVALS}
        uses = Counter(one.folder for found in few.values() for one in found)
        ranks = {folder: self._rank(folder, kind) for folder in uses}
        # A folder that loses for one id is not used for any, or a missing train/7.jpg would be replaced by test/7.jpg.
        unused = self._test_folders(uses, kind)
        for found in (each for each in few.values() if len(each) > 1):
            best = min(ranks[one.folder] for one in found)
            unused.update(one.folder for one in found if ranks[one.folder] > best)
        remaining = {each: found[:MOST_RIVALS] for each, found in candidates.items() if each not in few}
        for each, found in few.items():
            if usable := [one for one in found if one.folder not in unused]:
                remaining[each] = _in_the_same_case(each, usable)
        self._ask_if_most_are_in_doubt(remaining)
        return {each: found[0].picture if len(found) == 1 else _could_be(found) for each, found in remaining.items()}

    def _rank(self, folder: Parts, kind: str | None) -> tuple[bool, bool, int]:
        """Returns a key by which the likeliest folder comes first."""
        below, its_kind = self._below_table(folder), self._kind_of(folder)
        by_split = 0 if its_kind == (kind or "train") else {None: 0 if not below else 1, "train": 2}.get(its_kind, 3)
        is_elsewhere = folder[: len(self._table_folder)] != self._table_folder and its_kind is not None
        is_other = folder != self._chosen and self._chosen is not None
        return is_other, is_elsewhere or any(map(_NOT_PHOTOS.search, below)), by_split

    def _test_folders(self, uses: Counter[Parts], kind: str | None) -> set[Parts]:
        """Returns the folders of test pictures whose names fit some of the ids only by chance."""
        folders = {each for each in uses if self._kind_of(each) == "test"}
        if kind == "test" or self._chosen or not folders:
            return set()
        sizes = Counter(picture.parts[:-1] for picture in self._index.pictures)
        return {each for each in folders if kind or 2 * uses[each] <= sizes[each]}

    def _below_table(self, folder: Parts) -> Parts:
        return folder[shared_depth([folder, self._table_folder]) :]

    def _kind_of(self, folder: Parts) -> str | None:
        return next(filter(None, map(split_of, reversed(self._below_table(folder)))), None)

    def _ask_if_most_are_in_doubt(self, remaining: dict[str, list[Candidate]]) -> None:
        doubtful = [found for found in remaining.values() if len({one.folder for one in found}) > 1]
        if 2 * len(doubtful) > len(remaining):
            folders = list({one.folder for found in doubtful for one in found})
            depth = shared_depth(folders) + 1
            choices = sorted({"/".join(folder[:depth]) or "." for folder in folders})
            raise OptionNeeded(
                f"The pictures that {self._table_name} names are in several folders.", "picture_folder", choices
            )


def _in_the_same_case(picture_id: str, found: list[Candidate]) -> list[Candidate]:
    if len(found) == 1:
        return found
    name = picture_id.replace("\\", "/").rpartition("/")[2]
    is_numeric = without_decimals(name).isdecimal()
    return [one for one in found if not is_numeric and one.picture.parts[-1].startswith(name)] or found


def _could_be(found: list[Candidate]) -> str:
    return f"It could be any of {quoted('/'.join(one.picture.parts) for one in found)}."
