"""Decides which folders are splits and which are classes, and refuses a layout that can be read in two ways."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import median

from vitdemo.data.labelled_pictures import SPLIT_KINDS
from vitdemo.errors import InputError
from vitdemo.pictures.fingerprints import plain_name
from vitdemo.pictures.folder_search import Picture
from vitdemo.text import is_unicode, quoted

_SPLIT = re.compile(
    r"(?<![a-z])(train|val|eval|dev|test)(?:ing|id|idation|uation|(?<=train)[ _-]?val)?(?:set|data|images)?(?![a-z])"
)
_SYNONYMS = {"eval": "val", "dev": "val"}
# Beside these words, "train" is a split. Beside others, as in "bullet train", it may be a class.
_BESIDE_A_SPLIT = re.compile(r"set|data|images|imgs|split|seg|[^a-z]")
_NEVER_CLASSES = {
    "images", "image", "imgs", "img", "jpegimages", "annotations", "thumbnails", "unlabeled", "unlabelled", "unsorted",
    "test", "testing", "val", "validation",
}  # fmt: skip


@dataclass
class ScannedFolder:
    """A node in the tree of folders. Only folders with a picture somewhere inside are in the tree."""

    parts: tuple[str, ...] = ()
    pictures: list[Picture] = field(default_factory=list)  # those directly in it
    inner: dict[str, "ScannedFolder"] = field(default_factory=dict)

    @staticmethod
    def of(pictures: list[Picture]) -> "ScannedFolder":
        root = ScannedFolder()
        for picture in pictures:
            folder = root
            for name in picture.parts[:-1]:
                if name not in folder.inner:
                    folder.inner[name] = ScannedFolder((*folder.parts, name))
                folder = folder.inner[name]
            folder.pictures.append(picture)
        return root

    @property
    def path(self) -> str:
        return "/".join(self.parts)

    def all_pictures(self) -> Iterator[Picture]:
        yield from self.pictures
        for folder in self.inner.values():
            yield from folder.all_pictures()

    def count(self) -> int:
        return len(self.pictures) + sum(folder.count() for folder in self.inner.values())

    def unwrapped(self, classes: frozenset[str] = frozenset()) -> "ScannedFolder":
        """Descends through folders that hold only one other folder.

        It stops at one of the known `classes`, unless that holds a class too.
        """
        if len(self.inner) == 1:
            [(name, only)] = self.inner.items()
            if only.inner and (name not in classes or classes & only.inner.keys()):
                return only.unwrapped(classes)
        return self


def find_splits(root: ScannedFolder) -> dict[str, ScannedFolder]:
    """Returns the folder that holds the class folders, for "train" and for any "val" and "test"."""
    top = root.unwrapped()
    named = {name: folder for name, folder in top.inner.items() if split_of(name)}
    if not _are_splits(named, are_alone=len(named) == len(top.inner)):
        return {"train": top}
    splits: dict[str, ScannedFolder] = {}
    for kind in SPLIT_KINDS:
        folders = [folder for name, folder in named.items() if split_of(name) == kind and folder.inner]
        if len(folders) > 1:
            raise InputError(f"{_paths(folders)} could each be the {kind} split. Merge them, or keep one.")
        if folders:
            splits[kind] = folders[0].unwrapped(frozenset(splits["train"].inner if "train" in splits else ()))
    return splits


def check_classes(by_kind: dict[str, ScannedFolder]) -> None:
    """Raises an error unless the subfolders of the training split are clearly the classes."""
    classes = by_kind["train"].inner
    if garbled := [name for name in classes if not is_unicode(name)]:
        raise InputError(
            f"The names of the folders {quoted(garbled)} are not in UTF-8, and nothing says which code page they "
            "are in. Make the zip with UTF-8 names, or rename the folders in plain Latin letters."
        )
    names = {kind: set(map(plain_name, split_folder.inner)) for kind, split_folder in by_kind.items()}
    _check_nesting(by_kind["train"], are_confirmed=names["train"] in (names.get("val"), names.get("test")))
    if "val" in names and not names["val"] & names["train"]:
        raise InputError(
            f"The classes could be {quoted(classes)}, as in “{by_kind['train'].path}”, or "
            f"{quoted(by_kind['val'].inner)}, as in “{by_kind['val'].path}”. Give both splits the same class folders."
        )
    if splits := _splits_among(classes):
        raise InputError(
            f"{_paths(splits)} look like splits, but have no class folders inside. Sort the "
            "pictures into a folder for each class, such as train/cats and train/dogs."
        )
    if generic := [folder for name, folder in classes.items() if name.casefold() in _NEVER_CLASSES]:
        raise InputError(
            f"These folders do not look like names of classes: {_paths(generic)}. Move them away, or rename them."
        )
    spellings = Counter(map(plain_name, classes))
    if alike := [folder for name, folder in classes.items() if spellings[plain_name(name)] > 1]:
        raise InputError(f"{_paths(alike)} may be one class. Merge them, or give them names that differ more.")
    counts = {name: folder.count() for name, folder in classes.items()}
    lone = [classes[name] for name, count in counts.items() if count == 1]
    if lone and median(counts.values()) > 2:
        raise InputError(
            f"These folders have a single picture: {_paths(lone)}. "
            "Move away any that is not a class, or add more pictures."
        )


def _splits_among(folders: dict[str, ScannedFolder]) -> list[ScannedFolder]:
    """Returns the folders that look like splits, if there are two kinds.

    Beside other folders, only a plain name counts.
    """
    named = [name for name in folders if split_of(name)]
    if len(named) < len(folders):
        named = [name for name in named if is_plainly_a_split(name)]
    return [folders[name] for name in named] if len(set(map(split_of, named))) > 1 else []


def _check_nesting(split_folder: ScannedFolder, are_confirmed: bool) -> None:
    """Refuses subfolders of a class's folder if they could be the classes themselves.

    The classes `are_confirmed` if another split has the same ones.
    """
    classes = split_folder.inner
    inside = {name: _branches(folder) for name, folder in classes.items()}
    uses = Counter(inner for names in inside.values() for inner in names)
    # An example is batch1/cat, batch2/dog and batch3/cat.
    are_batches = all(len(names) == 1 for names in inside.values()) and 1 < len(uses) < len(classes)
    for name, folder in classes.items():
        names = inside[name]
        repeats_a_class = any(inner in classes and inner != name for inner in names)
        repeats_elsewhere = sum(uses[inner] > 1 for inner in names) > 1
        is_mostly_nested = len(names) > 1 and 2 * len(folder.pictures) < folder.count()
        has_two_groups = sum(inner.count() > 1 for inner in folder.unwrapped().inner.values()) > 1
        could_hold_classes = (is_mostly_nested or has_two_groups) and (repeats_elsewhere or not are_confirmed)
        if repeats_a_class or could_hold_classes or (are_batches and not are_confirmed):
            raise InputError(
                f"The classes could be {quoted(classes)}, or {quoted(names)} inside “{folder.path}”. Give the one "
                "folder that holds the classes, or put each class’s pictures straight in its folder."
            )


def _branches(folder: ScannedFolder) -> list[str]:
    """Returns the names of the subfolders, after descending through any folders that only wrap another."""
    return list(folder.unwrapped().inner)


def _are_splits(named: dict[str, ScannedFolder], are_alone: bool) -> bool:
    """Returns whether folders with names like those of splits really are splits.

    A folder called "train" may hold vehicles. It is a split if a second one beside it is named alike, or if two of
    these are true: they have a class in common, no other folder is beside them, and their names are plain.
    """
    if len({split_of(name) for name in named}) < 2:
        return False
    uses = Counter(inner for folder in named.values() for inner in set(map(plain_name, _branches(folder))))
    share_a_class = any(count > 1 for count in uses.values())
    prefixes = {_SPLIT.sub("", _words(name)) for name in named}
    are_named_alike = len(prefixes) == 1 and prefixes != {""}  # such as pets_train and pets_test
    are_plain = all(map(is_plainly_a_split, named))
    return bool(uses) and (are_named_alike or sum([share_a_class, are_alone, are_plain]) >= 2)


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()


def split_of(name: str) -> str | None:
    """Returns "train", "val" or "test" for a name such as "seg_train", "Validation" or "test2017".

    The last such word counts.
    """
    found = _SPLIT.findall(_words(name))
    return _SYNONYMS.get(found[-1], found[-1]) if found else None


def is_plainly_a_split(name: str) -> bool:
    return bool(_SPLIT.fullmatch(_BESIDE_A_SPLIT.sub("", name.casefold())))


def _paths(folders: list[ScannedFolder]) -> str:
    return quoted(folder.path for folder in folders)
