"""Data sets as people make them."""

import gzip
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import DOG, PAIR, PARROT, write_classes
from vitdemo import InputError
from vitdemo.data import decoding
from vitdemo.data.labelled_pictures import DataClass, LabelledPicture, classes_of, hold_out
from vitdemo.data.sources import open_data
from vitdemo.data.validation_split import for_training
from vitdemo.training.from_scratch import PREPROCESSING

FASHION = Path("/usr/share/datasets/fashion-mnist")


def prepared(source):
    splits = open_data(source)
    return *for_training(splits, 16, PREPROCESSING, 0), splits.left_out


def test_a_zip_and_its_folder_are_the_same_and_bad_files_are_named(tmp_path):
    folder = write_classes(tmp_path / "data")
    (folder / "red" / "broken.jpg").write_bytes(b"junk")
    (folder / "red" / "notes.txt").write_text("x")
    (one, _, left_out), (other, *_) = (
        prepared(folder),
        prepared(shutil.make_archive(tmp_path / "data", "zip", folder)),
    )
    assert len(one) == 10 and (one.held == other.held).all()
    assert sorted(line.partition(":")[0] for line in left_out) == ["red/broken.jpg", "red/notes.txt"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"a": [DOG, PAIR]}, "only “a”"),
        ({"a": [DOG], "b": [PAIR]}, "two pictures"),
        ({"a": [DOG, DOG], "b": [PAIR, PAIR]}, "not copies"),
        (
            {"a": [DOG, PAIR], "b": [PARROT], "c": ["gone.jpg"]},
            "No picture of “c” can be read. gone.jpg: .*No such file",
        ),
        ({"a": [DOG], "b": [np.zeros((9, 9, 7))]}, "b/picture 1: An array of the shape"),
        ({"a": [DOG], "b": []}, "“b” needs a list"),
        ({"a": [DOG], "b": "folder"}, "“b” needs a list"),
        ({0: [DOG], "0": [PAIR]}, "a name of its own"),
        ([DOG, PAIR], "is a picture and its class"),
        ({DOG, PAIR}, "type set"),
    ],
)
def test_what_cannot_be_learned_from_says_why(data, cause):
    with pytest.raises(InputError, match=cause):
        prepared(data)


def test_classes_may_be_numbers():
    assert prepared({0: iter([DOG, PAIR]), 1: (PARROT,)})[0].classes == ("0", "1")


def test_the_test_split_never_validates(tmp_path):
    for split in ("train", "test"):
        write_classes(tmp_path / split)
    assert all(example.name.startswith("train/") for part in prepared(tmp_path)[:2] for example in part.examples)


def test_a_set_too_large_to_hold_gives_the_same_batches(tmp_path, monkeypatch):
    held = prepared(write_classes(tmp_path))[0]
    monkeypatch.setattr(decoding, "HELD_BYTES", 0)
    streamed = prepared(tmp_path)[0]
    assert streamed.held is None
    assert all(torch.equal(a[0], b[0]) for a, b in zip(held.in_order(4), streamed.in_order(4), strict=True))


@given(st.lists(st.sampled_from("abc"), min_size=1, max_size=60), st.integers(0, 99))
def test_holding_out_is_seeded_and_leaves_every_class_to_train_on(labels, seed):
    examples = [LabelledPicture("", DataClass.named(label), bytes) for label in labels]
    train, val = hold_out(examples, seed)
    assert sorted(train + val) == list(range(len(labels))) and (train, val) == hold_out(examples, seed)
    assert {labels[place] for place in train} == set(labels)


@pytest.mark.skipif(not FASHION.exists(), reason="needs Debian's dataset-fashion-mnist")
def test_a_published_set_through_torchvision(tmp_path, monkeypatch):
    (raw := tmp_path / "FashionMNIST" / "raw").mkdir(parents=True)
    for file in FASHION.glob("*.gz"):
        (raw / file.stem).write_bytes(gzip.decompress(file.read_bytes()))
    monkeypatch.setenv("VITDEMO_DATA", str(tmp_path))
    splits = open_data("Fashion-MNIST")
    assert (len(splits.train), len(splits.test), splits.train[0].label) == (60_000, 10_000, "Ankle boot")
    assert decoding.decode(splits.test[:3], classes_of(splits.test), 32, PREPROCESSING, [])[[0, 2]][0].shape == (
        2,
        3,
        32,
        32,
    )
