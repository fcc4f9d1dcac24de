"""One labelled set gives one score as a folder, a zip, a table, a dict and each library's data set."""

import random
import shutil
from collections import Counter
from typing import NamedTuple

import datasets as hugging_face
import numpy as np
import pandas as pd
import pytest
import timm.data
import torch
from PIL import Image
from torch.utils.data import ConcatDataset, DataLoader, Dataset, Subset, SubsetRandomSampler, random_split
from torchvision import transforms
from torchvision.datasets import ImageFolder, wrap_dataset_for_transforms_v2
from torchvision.transforms import v2

import vitdemo
from tests.helpers import close
from tests.helpers.labelled_pictures import MEAN, SIDE, STD, always_answering, blotches, load_tiny, tiny_network
from vitdemo.data.sources import open_data
from vitdemo.pictures import open_picture

NAMES = ["ant", "Bee", "cow 2", "cow 10", "猫", "7", "sea_lion"]
CROP = transforms.Compose([transforms.Resize(40, transforms.InterpolationMode.BICUBIC), transforms.CenterCrop(SIDE)])
TO_TENSOR = transforms.Compose([CROP, transforms.ToTensor()])
NORMALISE = transforms.Compose([TO_TENSOR, transforms.Normalize(MEAN, STD)])
NORMALISE_V2 = v2.Compose([CROP, v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)])


class Pictures(NamedTuple):
    """A labelled set, written as a whole and as two halves. The first half lacks one class."""

    root: object
    pairs: list  # (file, class name)
    names: list  # the data's classes, in an order that is neither the alphabet's nor the model's

    @property
    def whole(self):
        return self.root / "whole"

    def halves(self, transform=None):
        return [ImageFolder(self.root / half, transform) for half in ("monday", "tuesday")]

    def by_class(self):
        return {name: [file for file, label in self.pairs if label == name] for name in self.names}

    def frame(self):
        return pd.DataFrame(self.pairs, columns=["file", "species"])

    def table(self, image="image", label="label", labelled=True):
        columns = {
            image: [str(file) for file, _ in self.pairs],
            label: [self.names.index(name) if labelled else -1 for _, name in self.pairs],
        }
        features = {image: hugging_face.Image(), label: hugging_face.ClassLabel(names=self.names)}
        return hugging_face.Dataset.from_dict(columns, hugging_face.Features(features))


class Transformed(Dataset):
    """The wrapper that tutorials write, to give each split its own transform."""

    def __init__(self, inner, chosen=None):
        self.inner, self.chosen = inner, chosen

    def __len__(self):
        return len(self.inner)

    def __getitem__(self, place):
        picture, label = self.inner[place if self.chosen is None else self.chosen[place]]
        return NORMALISE(picture), torch.tensor(label)


class TransformedSubset(Subset):
    def __getitem__(self, place):
        picture, label = super().__getitem__(place)
        return NORMALISE(picture), label

    def __getitems__(self, places):
        return [self[place] for place in places]


class Listed(Dataset):
    """A data set of the user's own, which keeps its names under any one attribute."""

    def __init__(self, pictures, **names):
        self.pairs = [(file, pictures.names.index(name)) for file, name in pictures.pairs]
        vars(self).update(names)

    def __len__(self):
        return len(self.pairs)

    def __getitem__(self, place):
        file, number = self.pairs[place]
        return {"image": Image.open(file), "label": np.array([number])}


def renumbered(pictures):
    class Renumbered(ImageFolder):
        def find_classes(self, directory):
            return sorted(pictures.names), {name: 10 * place for place, name in enumerate(pictures.names)}

    return Renumbered(pictures.whole)


def backwards(pictures):
    return list(range(len(pictures.pairs)))[::-1]


def in_two(dataset):
    return random_split(dataset, [0.6, 0.4], torch.Generator().manual_seed(0))


def with_splits(pictures):
    shutil.copytree(pictures.whole, pictures.root / "splits/test")
    shutil.copytree(pictures.root / "monday", pictures.root / "splits/train")
    return pictures.root / "splits"


def sampled(pictures):
    """A loader whose sampler passes over the first half's pictures, which stand before the whole set."""
    joined = pictures.halves()[0] + ImageFolder(pictures.whole)
    return DataLoader(joined, 4, sampler=SubsetRandomSampler(range(len(joined) - len(pictures.pairs), len(joined))))


def processed(batch):
    """As an image processor does it, with no torch module to be seen."""
    pixels = [(np.asarray(CROP(picture)) / 255 - MEAN) / STD for picture in batch["image"]]
    return {"pixel_values": [each.transpose(2, 0, 1).astype("f4") for each in pixels], "label": batch["label"]}


def normalised(batch):
    return batch | {"image": [NORMALISE(picture) for picture in batch["image"]]}


def kaggle(pictures, one_hot=False, **saving):
    """Writes train.csv and train/, beside test pictures with the same ids and a sample submission."""
    folder, ids = pictures.root / "kaggle", [f"{number:03}" for number in range(len(pictures.pairs))]
    for name, pairs in (("train", pictures.pairs), ("test", pictures.pairs[::-1])):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for picture_id, (file, _) in zip(ids, pairs, strict=True):
            shutil.copy(file, folder / name / f"{picture_id}.png")
    labels = pictures.frame().set_index(pd.Index(ids, name="id")).species
    (pd.get_dummies(labels, dtype=float) if one_hot else labels).to_csv(folder / "train.csv", **saving)
    labels.to_csv(folder / "sample_submission.csv")
    return folder


def with_a_split_column(pictures):
    frame = pictures.frame()
    return pd.concat([frame.assign(split="test"), frame[:2].assign(split="train")])


def with_plain_labels(pictures):
    columns = {"photo": [str(file) for file, _ in pictures.pairs], "species": [name for _, name in pictures.pairs]}
    return hugging_face.Dataset.from_dict(columns)


ROADS = {
    "folder": lambda data: data.whole,
    "folder with splits": with_splits,
    "zip": lambda data: shutil.make_archive(data.root / "whole", "zip", data.whole),
    "Kaggle folder": kaggle,
    "Kaggle zip": lambda data: shutil.make_archive(data.root / "kaggle", "zip", kaggle(data)),
    "CSV file": lambda data: kaggle(data, encoding="utf-16", sep="\t") / "train.csv",
    "one-hot CSV file": lambda data: kaggle(data, one_hot=True, sep=";", decimal=",") / "train.csv",
    "DataFrame": Pictures.frame,
    "DataFrame of pictures": lambda data: data.frame().assign(file=[Image.open(file) for file, _ in data.pairs]),
    "DataFrame with splits": with_a_split_column,
    "dict of DataFrames": lambda data: {"val": data.frame(), "test": data.frame()[["file"]]},
    "Hugging Face, paths": with_plain_labels,
    "Hugging Face, plain labels": lambda data: with_plain_labels(data).cast_column("photo", hugging_face.Image()),
    "dict": Pictures.by_class,
    "dict of dicts": lambda data: {"train": {"other": blotches(1)}, "valid": data.by_class()},
    "list of pairs": lambda data: data.pairs,
    "ImageFolder": lambda data: ImageFolder(data.whole),
    "ImageFolder, cropped": lambda data: ImageFolder(data.whole, CROP),
    "ImageFolder of tensors": lambda data: ImageFolder(data.whole, TO_TENSOR, target_transform=torch.tensor),
    "ImageFolder, normalised in a function": lambda data: ImageFolder(data.whole, lambda each: NORMALISE(each)),
    "ImageFolder with its own numbers": renumbered,
    "Subset": lambda data: Subset(ImageFolder(data.whole, NORMALISE), torch.tensor(backwards(data))),
    "ConcatDataset": lambda data: ConcatDataset(data.halves(NORMALISE)),
    "ConcatDataset, half normalised": lambda data: data.halves(NORMALISE)[0] + data.halves()[1],
    "random_split, joined": lambda data: ConcatDataset(in_two(ConcatDataset(data.halves(NORMALISE)))),
    "DataLoader": lambda data: DataLoader(ConcatDataset(data.halves(NORMALISE)), 4, shuffle=True),
    "DataLoader with a sampler": sampled,
    "dict of loaders": lambda data: {"train": DataLoader(data.halves()[0]), "val": DataLoader(ImageFolder(data.whole))},
    "v2 wrapper": lambda data: wrap_dataset_for_transforms_v2(ImageFolder(data.whole, NORMALISE_V2)),
    "v2 wrappers, joined": lambda data: ConcatDataset(map(wrap_dataset_for_transforms_v2, data.halves(NORMALISE_V2))),
    "own wrapper": lambda data: ConcatDataset(map(Transformed, in_two(ConcatDataset(data.halves())))),
    "own wrapper with indices": lambda data: Transformed(ImageFolder(data.whole), np.array(backwards(data))),
    "own Subset": lambda data: TransformedSubset(ImageFolder(data.whole), backwards(data)),
    "own class_names": lambda data: Listed(data, class_names=data.names),
    "own id2label": lambda data: Listed(data, id2label={str(place): name for place, name in enumerate(data.names)}),
    "own label2id": lambda data: Listed(data, label2id={name: str(place) for place, name in enumerate(data.names)}),
    "timm": lambda data: timm.data.ImageDataset(str(data.whole), transform=NORMALISE),
    "timm and torchvision": lambda data: timm.data.ImageDataset(str(data.root / "monday")) + data.halves()[1],
    "Hugging Face": Pictures.table,
    "Hugging Face, other columns": lambda data: data.table("photo", "species").shuffle(seed=0),
    "Hugging Face tensors": lambda data: DataLoader(data.table().with_format("torch")),
    "Hugging Face, undecoded": lambda data: data.table().cast_column("image", hugging_face.Image(decode=False)),
    "Hugging Face, transformed": lambda data: data.table().with_transform(normalised),
    "Hugging Face, processed": lambda data: Subset(data.table().with_transform(processed), backwards(data)),
    "Hugging Face, mapped": lambda data: data.table().map(processed, batched=True, new_fingerprint="mapped"),
    "Hugging Face, joined": lambda data: ConcatDataset(data.table().train_test_split(0.4, seed=0).values()),
    "DatasetDict": lambda data: hugging_face.DatasetDict(train=data.table().select([0]), test=data.table()),
    "DatasetDict, test unlabelled": lambda data: hugging_face.DatasetDict(
        train=data.table().select([0]), validation=data.table(), test=data.table(labelled=False)
    ),
}


def write_pictures(root, rng):
    names, pairs = rng.sample(NAMES, rng.randint(3, 5)), []
    for name in names:
        for number in range(rng.randint(2, 4)):
            size = rng.choice([(SIDE, SIDE), (48, 48), (72, 48), (48, 72)])
            half = "tuesday" if name == min(names) or number % 2 else "monday"
            for folder in (root / half / name, root / "whole" / name):
                folder.mkdir(parents=True, exist_ok=True)
                blotches(1, seed=len(pairs), size=size)[0].save(file := folder / f"{number}.png")
            pairs.append((file, name))
    return Pictures(root, pairs, names)


@pytest.mark.parametrize("seed", range(3))
def test_every_road_gives_the_score_of_the_network_itself(tmp_path, seed):
    rng = random.Random(seed)
    data, labels = write_pictures(tmp_path, rng), rng.sample(NAMES, len(NAMES))
    network = tiny_network(len(labels), seed)
    logits = network(torch.stack([NORMALISE(Image.open(file)) for file, _ in data.pairs]))
    truths = torch.tensor([labels.index(name) for _, name in data.pairs])
    losses = torch.nn.functional.cross_entropy(logits, truths, reduction="none")
    assert len(set(logits.argmax(dim=1).tolist())) > 1

    model = load_tiny(network, labels)
    for road, make in ROADS.items():
        review = vitdemo.evaluate(model, make(data))
        score = review.to_dict()
        assert score["counts"] == Counter(name for _, name in data.pairs) and not review.left_out, road
        assert score["accuracy"] == int((logits.argmax(dim=1) == truths).sum()) / len(truths), road
        assert torch.allclose(review.losses.sort().values, losses.sort().values, atol=1e-3), road
        assert not any("numbers" in note for note in review.notes), road


def test_every_road_gives_training_the_same_pictures(tmp_path):
    data = write_pictures(tmp_path, random.Random(0))
    with_a_test_split = {"folder with splits", "DataFrame with splits"}
    normalised_inside = {"own wrapper", "own wrapper with indices", "own Subset", "Hugging Face, mapped"}
    for road, make in ROADS.items():
        if road in normalised_inside:
            with pytest.raises(vitdemo.InputError, match="normalised"):
                open_data(make(data))
        elif road not in with_a_test_split and not road.startswith(("DatasetDict", "dict of")):
            pictures = open_data(make(data)).train
            assert Counter(each.label for each in pictures) == Counter(name for _, name in data.pairs), road
            assert all(open_picture(each.read()) for each in pictures), road


def test_every_library_leaves_out_a_broken_picture(tmp_path):
    data = write_pictures(tmp_path, random.Random(0))
    data.pairs[1][0].write_bytes(b"no picture")
    model = load_tiny(tiny_network(len(NAMES)), NAMES)
    expected = vitdemo.evaluate(model, data.whole)
    for road in ("dict", "ImageFolder", "v2 wrapper", "own wrapper with indices", "timm", "Hugging Face"):
        review = vitdemo.evaluate(model, ROADS[road](data))
        assert len(review.left_out) == 1 and review.to_dict()["counts"] == expected.to_dict()["counts"], road
        close(review.losses.sort().values, expected.losses.sort().values, 1e-3)


def test_a_data_set_that_renumbers_its_classes_is_scored_by_number_and_says_so(tmp_path):
    data = write_pictures(tmp_path, random.Random(0))
    model, count = always_answering(0, data.names), len(data.by_class()[data.names[0]])
    numbers = [data.names.index(name) for name in sorted(data.names)]

    class Renumbering(Transformed):
        def __getitem__(self, place):
            pixels, label = super().__getitem__(place)
            return pixels, numbers[label]

    assert numbers != sorted(numbers)
    for dataset in (ImageFolder(data.whole, None, numbers.__getitem__), Renumbering(ImageFolder(data.whole))):
        review = vitdemo.evaluate(model, dataset)
        assert review.accuracy == count / len(data.pairs) and f"0 is “{data.names[0]}”" in review.notes[0]
    only_the_first_class = Subset(ImageFolder(data.whole, None, {0: 0}.__getitem__), [0, 1])
    assert vitdemo.evaluate(model, only_the_first_class).accuracy == 1


def test_a_random_transform_is_refused_in_any_part(tmp_path):
    data = write_pictures(tmp_path, random.Random(0))
    joined = ConcatDataset([ImageFolder(data.whole)] * 3 + [ImageFolder(data.whole, transforms.ColorJitter(0.5))])
    with pytest.raises(vitdemo.InputError, match="other pixels each time"):
        vitdemo.evaluate(always_answering(0, NAMES), joined)


def test_tensors_that_numpy_cannot_read():
    class OnAGpu(torch.Tensor):
        """As a CUDA tensor does, it refuses NumPy until it has been moved."""

        def numpy(self, **_):
            raise TypeError("can't convert cuda:0 device type tensor to numpy.")

        def cpu(self):
            return self.as_subclass(torch.Tensor)

    pixels, labels = torch.rand(4, 3, SIDE, SIDE), torch.tensor([0, 0, 0, 1])
    on_a_gpu = pixels.as_subclass(OnAGpu), labels.as_subclass(OnAGpu)
    for tensors in (on_a_gpu, (pixels.bfloat16(), labels.float()), (pixels.clone().requires_grad_(), labels)):
        assert vitdemo.evaluate(always_answering(0, 2), torch.utils.data.TensorDataset(*tensors)).accuracy == 0.75


@pytest.mark.parametrize(
    ("keys", "message"),
    [(("first", "second"), "none is called train, val or test"), (("test_a", "test_b"), "each be the test split")],
)
def test_a_dict_of_splits_in_doubt_is_refused(keys, message):
    with pytest.raises(vitdemo.InputError, match=message):
        vitdemo.evaluate(always_answering(0, 2), {key: [(blotches(1)[0], 0)] for key in keys})
