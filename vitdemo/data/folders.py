"""Reads labelled pictures from a folder or a zip that has a subfolder for each class, or a table of labels."""

from dataclasses import replace
from pathlib import Path

from vitdemo.data.folder_layout import ScannedFolder, check_classes, find_splits
from vitdemo.data.labelled_pictures import DataClass, LabelledPicture, Splits
from vitdemo.data.table_options import TableOptions
from vitdemo.data.tables.picture_ids import PictureIndex
from vitdemo.data.tables.table_files import read_tables
from vitdemo.errors import InputError
from vitdemo.pictures.folder_search import PassedOver, Picture, find_pictures


def read_folder(path: Path, to_train: bool, options: TableOptions) -> Splits:
    """Reads a folder or a zip.

    Only training refuses an ambiguous layout, since in evaluation the model's classes decide.
    """
    pictures, passed_over = find_pictures(path)
    if path.is_dir() and options.picture_folder is not None:
        given = Path(options.picture_folder).expanduser()
        folder = (path / given if (path / given).exists() else given).resolve()
        if folder.is_relative_to(path.resolve()):
            options = replace(options, picture_folder=folder.relative_to(path.resolve()))
        elif folder.exists():
            pictures, options = find_pictures(folder)[0], replace(options, picture_folder=".")
    return read_files(pictures, passed_over, path.name, to_train, options, disk=path if path.is_dir() else None)


def read_files(
    pictures: list[Picture],
    passed_over: list[PassedOver],
    title: str,
    to_train: bool,
    options: TableOptions,
    disk: Path | None = None,
) -> Splits:
    """Labels the pictures that were found. A table can name other files only if `disk` says where it is."""
    from_tables = read_tables(PictureIndex(pictures, disk), passed_over, options, to_train)
    return from_tables or sort_into_splits(pictures, passed_over, title, to_train)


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
        problem = (
            f"{title} has no pictures in class folders, such as cats/1.jpg and dogs/1.jpg, and no CSV file of labels."
        )
        raise InputError(" ".join([problem, *splits.left_out[:1]]))
    return splits
