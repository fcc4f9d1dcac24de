"""Folders and zips as people make them give the right classes, or a refusal that names the folders in doubt."""

import os
import random
import shutil
import struct
import tracemalloc
import unicodedata
import zipfile
import zlib

import pytest
from PIL import Image

from benchmarks.refusals import long_listing
from tests.helpers import DOG, write_classes
from vitdemo import InputError
from vitdemo.data.labelled_pictures import classes_of, summarise_left_out
from vitdemo.data.sources import open_data
from vitdemo.pictures import folder_search

CLASS_NAMES = [
    "cat",
    "dog",
    "train",
    "bullet train",
    "test tube",
    "valley",
    "猫",
    "café",
    "0",
    "1",
    "a.b",
    "<b>",
    "valid",
]
SPLIT_NAMES = [
    ("train", "val", "test"),
    ("Train", "Validation", "Test"),
    ("seg_train", "seg_val", "seg_test"),
    ("training_set", "valid", "test2017"),
    ("flowersTrain", "flowersVal", "flowersTest"),
]


def zipped(path, *names):
    with zipfile.ZipFile(path / "data.zip", "w") as archive:
        for name in names:
            archive.writestr(name, b"")
    return path / "data.zip"


def classes(source):
    splits = open_data(source)
    return [" ".join(classes_of(split)) for split in (splits.train, splits.val, splits.test)]


@pytest.mark.parametrize(
    ("names", "train", "val", "test"),
    [
        ("a/1.jpg b/1.JPG", "a b", "", ""),
        ("wrap/wrap/a/1.jpg wrap/wrap/b/1.jpg __MACOSX/wrap/a/._1.jpg wrap/.DS_Store wrap/cover.jpg", "a b", "", ""),
        ("x/Train/a/1.jpg x/Train/b/1.jpg x/valid/a/1.jpg x/test/b/1.jpg", "a b", "a", "b"),
        ("train/a/1.jpg train/b/1.jpg test/1.jpg", "a b", "", ""),
        ("training_set/a/1.jpg training_set/b/1.jpg seg_test/a/1.jpg", "a b", "", "a"),
        ("s_train/s_train/a/1.jpg s_train/s_train/b/1.jpg s_test/s_test/a/1.jpg s_pred/s_pred/1.jpg", "a b", "", "a"),
        ("valley/x/1.jpg contest/x/1.jpg", "contest valley", "", ""),
        ("train/1.jpg bus/1.jpg", "bus train", "", ""),
        ("valid/1.jpg invalid/1.jpg", "invalid valid", "", ""),
        ("train/steam/1.jpg bus/red/1.jpg", "bus train", "", ""),
        ("a/1.jpg a/2.jpg a/day/1.jpg a/night/1.jpg b/1.jpg b/2.jpg", "a b", "", ""),
        ("train/a/p/1.jpg train/a/q/1.jpg train/b/r/1.jpg val/a/s/1.jpg val/b/t/1.jpg", "a b", "a b", ""),
        ("pets_train/a/1.jpg pets_train/b/1.jpg pets_test/1.jpg", "a b", "", ""),
        ("trainval/a/1.jpg trainval/b/1.jpg test/a/1.jpg", "a b", "", "a"),
        ("rapid_test_train/a/1.jpg rapid_test_train/b/1.jpg rapid_test_val/a/1.jpg", "a b", "a", ""),
        ("../photos/a/1.jpg ../photos/b/1.jpg", "a b", "", ""),
        ("set\\猫\\1.jpg set\\собака\\1.jpg", "собака 猫", "", ""),
        (unicodedata.normalize("NFD", "café/1.jpg thé/1.jpg"), "café thé", "", ""),
    ],
)
def test_layouts(tmp_path, names, train, val, test):
    assert classes(zipped(tmp_path, *names.split())) == [train, val, test]


@pytest.mark.parametrize(
    ("names", "in_doubt"),
    [
        ("p/photos/cat/1.jpg p/photos/ship/1.jpg p/report/figure.jpg", "“p/photos”"),
        ("v/car/1.jpg v/ship/1.jpg v/train/steam/1.jpg v/train/diesel/1.jpg", "“v/train”"),
        ("x/a/1.jpg x/b/1.jpg y/a/1.jpg y/b/1.jpg", "“x” and “y”, or “a” and “b”"),
        ("cat/train/1.jpg cat/test/1.jpg dog/train/1.jpg dog/test/1.jpg", "“cat” and “dog”"),
        ("f/daisy/1.jpg f/rose/1.jpg f/f/daisy/1.jpg f/f/rose/1.jpg", "“f/f”"),
        ("a/1.jpg b/1.jpg backup/a/1.jpg", "“backup”"),
        ("train/1.jpg test/1.jpg", "look like splits"),
        ("cat_train/1.jpg dog_train/1.jpg cat_test/1.jpg", "look like splits"),
        ("cat/1.jpg dog/1.jpg test/1.jpg", "names of classes: “test”"),
        ("images/1.jpg masks/1.png", "names of classes: “images”"),
        ("train/1.jpg valid/1.jpg extra/1.jpg", "“train” and “valid” look like splits"),
        ("train/1.jpg dev/1.jpg", "look like splits"),
        ("car/side/1.jpg car/top/1.jpg train/side/1.jpg train/top/1.jpg test-tube/side/1.jpg", "inside “car”"),
        ("1/cat/1.jpg 2/dog/1.jpg 3/cat/1.jpg", "inside “1”"),
        ("train/x/a/1.jpg train/x/b/1.jpg train/y/c/1.jpg train/y/d/1.jpg", "inside “train/x”"),
        ("train/x/1.jpg train/y/1.jpg val/a/1.jpg", "same class folders"),
        ("p/1.jpg p/2.jpg p/3.jpg p/4.jpg p/a/1.jpg p/a/2.jpg p/b/1.jpg p/b/2.jpg r/1.jpg r/2.jpg", "inside “p”"),
        ("train/a/1.jpg train_masks/a/1.jpg test/a/1.jpg", "“train” and “train_masks”"),
        ("Cat/1.jpg cat/1.jpg dog/1.jpg", "“Cat” and “cat”"),
        ("a/1.jpg a/2.jpg a/3.jpg b/1.jpg b/2.jpg b/3.jpg docs/logo.png", "single picture: “docs”"),
        ("1.jpg 2.jpg", "class folders"),
        ("a/" * 20 + "1.jpg", "deep"),
    ],
)
def test_doubt_is_a_refusal(tmp_path, names, in_doubt):
    with pytest.raises(InputError, match=in_doubt):
        open_data(zipped(tmp_path, *names.split()))


def made_up_data_set(rng):
    """Returns {path: (split, class), or None for a stray picture}, and whether the layout is free of traps."""
    labels, truth, is_plain = rng.sample(CLASS_NAMES, rng.randint(2, 4)), {}, True
    wrappers = rng.sample(["archive", "my data", "v1.2", "photos", "新建文件夹"], rng.randint(0, 3))
    splits = {"train": []}
    if rng.random() < 0.6:
        names, doubled = dict(zip(("train", "val", "test"), rng.choice(SPLIT_NAMES), strict=True)), rng.randint(1, 2)
        splits = {kind: [names[kind]] * doubled for kind in ("train", *rng.sample(["val", "test"], rng.randint(0, 2)))}
    nested = rng.choice(labels) if rng.random() < 0.25 else None
    for kind, folders in splits.items():
        for label in labels:
            for number in range(rng.randint(3, 5)):
                inner = [f"batch {number % 2}"] if label == nested else []
                truth[(*wrappers, *folders, label, *inner, f"{number}.{rng.choice(['jpg', 'PNG'])}")] = kind, label
    if rng.random() < 0.3:
        truth[(*wrappers[: rng.randint(0, len(wrappers))], "cover.jpg")] = None
    if rng.random() < 0.3:
        is_plain, above = False, wrappers[: rng.randint(0, len(wrappers))]
        strays = [[("report", "figure.jpg")], [("old", label, f"{n}.jpg") for label in labels for n in range(3)]]
        truth |= {(*above, *parts): None for parts in rng.choice(strays)}
    looks_like_splits = set(labels) <= {"train", "bullet train", "test tube", "valid"} or {"train", "valid"} <= {
        *labels
    }
    return truth, is_plain and not nested and not looks_like_splits


@pytest.mark.parametrize("as_zip", [False, True])
def test_any_layout_is_right_or_refused(tmp_path, as_zip):
    accepted = 0
    for seed in range(600 if as_zip else 150):
        truth, is_plain = made_up_data_set(random.Random(seed))
        if {found[1] for found in truth.values() if found} == {"train", "valid"}:
            continue  # nothing could tell these two classes from splits
        paths = ["/".join(parts) for parts in truth]
        litter = [f"{paths[0].rpartition('/')[0]}/{name}" for name in (".DS_Store", "Thumbs.db")]
        source = zipped(tmp_path, *paths, *litter) if as_zip else tmp_path / str(seed)
        for path in [] if as_zip else paths + litter:
            (source / path).parent.mkdir(parents=True, exist_ok=True)
            (source / path).touch()
        try:
            splits = open_data(source)
        except InputError as error:
            assert not is_plain, (seed, error)
            assert any(name in str(error) for parts in truth for name in parts[:-1]), seed
            continue
        accepted += 1
        got = {each.name: (kind, each.label) for kind in ("train", "val", "test") for each in getattr(splits, kind)}
        got |= {line.partition(": ")[0]: None for line in splits.left_out}
        assert got == dict(zip(paths, truth.values(), strict=True)), seed
    assert accepted > 75


def windows_zip(path, names, code_page, with_unicode_field=False):
    class Member(zipfile.ZipInfo):
        def _encodeFilenameFlags(self):
            return self.raw, self.flag_bits

    with zipfile.ZipFile(path / "data.zip", "w") as archive:
        for number, name in enumerate(names):
            member = Member(str(number))
            member.raw = name.encode(code_page)
            if with_unicode_field:
                field = struct.pack("<BI", 1, zlib.crc32(member.raw)) + name.encode()
                member.extra = struct.pack("<HH", 0x7075, len(field)) + field
            archive.writestr(member, b"")
    return path / "data.zip"


@pytest.mark.parametrize(
    ("names", "code_page", "with_unicode_field", "expected"),
    [
        ("猫/1.jpg b/1.jpg", "utf-8", False, "b 猫"),  # as macOS writes it
        ("猫/1.jpg 狗/1.jpg", "gbk", True, "狗 猫"),
        ("Äpfel/1.jpg café/1.jpg", "cp850", False, "café Äpfel"),
        ("写真/a/ソ1.jpg 写真/a/ソ2.jpg 写真/b/表.jpg", "cp932", False, "a b"),
        ("ソファ/1.jpg ソース/1.jpg", "cp932", False, None),
        ("кот/1.jpg пёс/1.jpg", "cp866", False, None),
        ("고양이/1.jpg dog/1.jpg", "cp949", False, None),
    ],
)
def test_names_in_a_zip(tmp_path, names, code_page, with_unicode_field, expected):
    path = windows_zip(tmp_path, names.split(), code_page, with_unicode_field)
    if expected:
        assert classes(path) == [expected, "", ""]
    else:
        with pytest.raises(InputError, match="not in UTF-8"):
            open_data(path)


def test_links_are_followed_and_all_else_is_named(tmp_path):
    data = write_classes(tmp_path / "data", ["a"])
    (data / "b").symlink_to(write_classes(tmp_path / "elsewhere", ["x"]) / "x")
    (data / "a/loop").symlink_to(data)
    (data / "a/gone.jpg").symlink_to(tmp_path / "gone")
    (data / "empty").mkdir()
    os.mkfifo(data / "a/pipe.jpg")
    shutil.copy(DOG, data / "a/no ending")
    Image.open(DOG).save(data / "a/scan.pdf")
    splits = open_data(data)
    assert [example.label for example in splits.train] == ["a"] * 7 + ["b"] * 6
    assert [line.partition(". ")[0] for line in splits.left_out] == [
        "a/gone.jpg: The link leads nowhere.",
        "a/loop: The link leads back to a folder that it is in.",
        "a/pipe.jpg: It is not an ordinary file.",
        "a/scan.pdf: This is a PDF document, not a picture.",
        "empty: The folder is empty.",
    ]


def test_a_hidden_folder_is_named(tmp_path):
    folder = write_classes(tmp_path / "data", [".22 LR", "9mm", "12 gauge", ".ipynb_checkpoints"])
    for source in (folder, shutil.make_archive(tmp_path / "data", "zip", folder)):
        assert open_data(source).left_out == [".22 LR: The folder is hidden, since its name begins with a dot."]


def test_a_class_does_not_hide_among_many_files_that_are_left_out():
    lines = summarise_left_out([*(f"notes/{number}.txt: Text." for number in range(500)), "zebra/1.dcm: DICOM."])
    assert lines == ["notes/0.txt and 499 more like it: Text.", "zebra/1.dcm: DICOM."]


def test_a_zip_writes_nothing_and_has_limits(tmp_path, monkeypatch):
    path = zipped(tmp_path, "../out.jpg", "/a/1.jpg", "b/1.jpg")
    assert classes(path) == ["a b", "", ""]
    assert list(tmp_path.iterdir()) == [path] and not (tmp_path.parent / "out.jpg").exists()
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("a/2.jpg", bytes(2000))
    monkeypatch.setattr(folder_search, "ZIP_BYTES", 1000)
    with pytest.raises(InputError, match="may hold"):
        open_data(path)


@pytest.mark.parametrize("count", [400_000, 3_000_000])
def test_a_zip_that_lists_too_many_files_is_refused_unparsed(tmp_path, count):
    (tmp_path / "data.zip").write_bytes(long_listing(count))
    tracemalloc.start()
    with pytest.raises(InputError, match="200,000 files"):
        open_data(tmp_path / "data.zip")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 70e6
