"""Reads labelled pictures from a folder or a zip that has a subfolder for each class."""

from pathlib import Path

from vitdemo.data.folder_layout import ScannedFolder, check_classes, find_splits
from vitdemo.data.labelled_pictures import DataClass, LabelledPicture, Splits
from vitdemo.data.table_options import TableOptions
from vitdemo.errors import InputError
from vitdemo.pictures.folder_search import PassedOver, Picture, find_pictures


def read_folder(path: Path, to_train: bool) -> Splits:
    """Reads a folder or a zip.

    Only training refuses an ambiguous layout, since in evaluation the model's classes decide.
    """
    return read_files(*find_pictures(path), path.name, to_train, TableOptions())


def read_files(
    pictures: list[Picture], passed_over: list[PassedOver], title: str, to_train: bool, options: TableOptions
) -> Splits:
    return sort_into_splits(pictures, passed_over, title, to_train)


def sort_into_splits(pictures: list[Picture], passed_over: list[PassedOver], title: str, to_train: bool) -> Splits:
    """Gives each picture its split and its class, by the folders that it is in. `title` names the data in errors."""
    by_kind, splits, used = find_splits(ScannedFolder.of(pictures)), Splits(), set[tuple[str, ...]]()
    if to_train and "train" in by_kind:
        check_classes(by_kind)
    for kind, split_folder in by_kind.items():
        for label, folder in split_folder.inner.items():
            data_class = DataClass.named(label)
            for parts, read in sorted(folder.all_pictures(), key=lambda picture: picture.parts):
                getattr(splits, kind).append(LabelledPicture("/".join(parts), data_class, read))
                used.add(parts)
    reason = "It is not in a class’s folder within train, val or test."
    if by_kind.keys() == {"train"}:
        reason = "It is not in a class’s folder."
    passed_over = passed_over + [PassedOver(parts, reason) for parts, _ in pictures if parts not in used]
    splits.left_out = [f"{'/'.join(parts)}: {reason}" for parts, reason, _ in passed_over]
    if not used:
        problem = f"{title} has no pictures in class folders, such as cats/1.jpg and dogs/1.jpg."
        raise InputError(" ".join([problem, *splits.left_out[:1]]))
    return splits
