"""`review.nearest` and `review.doubtful_labels`: the search of other labelled pictures by the model's embeddings."""

import shutil

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from torch import nn
from torchvision import datasets, transforms

import vitdemo
from tests.helpers import DOG, PAIR, PARROT, close, model
from tests.helpers.labelled_pictures import always_answering, blotches, load_tiny, tiny_network, write_pictures
from vitdemo.review.scoring.picture_reader import Reader
from vitdemo.review.similar import label_doubts

COLOURS = {"red": (200, 40, 40), "green": (40, 200, 40), "blue": (40, 40, 200)}


def tinted(colour, count, seed=0):
    return [Image.blend(each, Image.new("RGB", each.size, colour), 0.85) for each in blotches(count, seed)]


@pytest.fixture(scope="module")
def ours():
    return always_answering(0, ["ant", "bee"])


@pytest.fixture
def data(tmp_path):
    write_pictures(tmp_path / "train", {"ant": blotches(6, 1), "bee": blotches(6, 2)})
    write_pictures(tmp_path / "test", {"ant": blotches(2, 3), "bee": blotches(2, 4)})
    return tmp_path


@pytest.fixture
def embedded(monkeypatch):
    """The names of the pictures that the model has been run on."""
    names, run = [], Reader.run

    def counted(reader, pictures, places):
        names.extend(pictures[place].name for place in places)
        return run(reader, pictures, places)

    monkeypatch.setattr(Reader, "run", counted)
    return names


def test_the_neighbours_are_the_training_pictures_with_the_largest_cosine(ours, data):
    review = vitdemo.evaluate(ours, data)
    mistake = review.mistakes()[0]
    files = sorted(str(file.relative_to(data)) for file in data.glob("train/*/*"))
    explained = vitdemo.explain(ours, [data / file for file in [mistake.file, *files]], frame="crop")
    cosines = F.cosine_similarity(explained[0].embedding, torch.stack([each.embedding for each in explained[1:]]))
    found = review.nearest(mistake, data, count=4)
    assert [each.file for each in found] == [files[place] for place in cosines.topk(4).indices]
    assert all(each.truth == each.file.split("/")[1] and each.copy_of is None for each in found)
    close(torch.tensor([each.similarity for each in found]), cosines.topk(4).values)
    assert len(review.nearest(mistake, data, count=99)) == 12 and review.nearest(mistake, data, count=0) == []

    why, other = found[0].why(), explained[1 + int(cosines.argmax())]
    close(why.mistake_map, explained[0].class_map(other))
    close(why.neighbour_map, other.class_map(explained[0]))


def test_each_picture_is_embedded_once_and_changes_are_noticed(ours, data, embedded):
    review = vitdemo.evaluate(ours, data)
    first, second = review.mistakes()
    embedded.clear()
    assert len(review.nearest(first, data / "test")) == 3 and embedded == []

    steps = review.embedding_steps(data)
    while not embedded:
        next(steps)
    steps.close()
    review.nearest(first, data), review.nearest(second, str(data)), review.doubtful_labels(data / "train")
    assert len(embedded) == 12

    embedded.clear()
    (data / "train/ant/0.png").rename(data / "train/bee/moved.png")
    (data / "train/ant/1.png").unlink()
    blotches(1, 5)[0].save(data / "train/ant/2.png")
    found = {each.file: each for each in review.nearest(first, data, 99)}
    assert embedded == ["train/ant/2.png"] and len(found) == 11 and found["train/bee/moved.png"].truth == "bee"
    for each in vitdemo.evaluate(ours, data).nearest(first, data, 99):
        assert found[each.file].similarity == pytest.approx(each.similarity, abs=1e-5)


def test_the_mistake_is_never_its_own_neighbour_and_copies_are_marked(ours, data):
    review = vitdemo.evaluate(ours, data / "test")
    mistake = review.mistakes()[0]
    for same in (data / "test", datasets.ImageFolder(data / "test")):
        found = review.nearest(mistake, same)
        assert len(found) == 3 and not any(each.file.endswith(mistake.file) for each in found)

    shutil.copy(data / "test" / mistake.file, data / "train" / mistake.file)
    Image.open(data / "test" / mistake.file).save(data / "train/ant/again.jpg", quality=98)
    shutil.copy(data / "train/ant/3.png", data / "train/ant/twin.png")
    (data / "train/ant/broken.png").write_bytes(b"no")
    copies = {each.file: each.copy_of for each in review.nearest(mistake, data / "train", 99) if each.copy_of}
    assert copies.pop(mistake.file) == copies.pop("ant/again.jpg") == mistake.file
    assert copies in ({"ant/twin.png": "ant/3.png"}, {"ant/3.png": "ant/twin.png"})
    assert [line.split(":")[0] for line in review.embed(data / "train").left_out] == ["ant/broken.png"]


def test_a_data_set_that_augments_and_a_table_with_options(ours, data):
    files = sorted(data.glob("*/*/*.png"))
    table = {"file": files, "kind": [file.parent.name for file in files], "label": ["bee", "ant"] * 8}
    frame = pd.DataFrame(table | {"fold": [file.parts[-3] for file in files]}).astype(str)
    review = vitdemo.evaluate(ours, frame, label_column="kind", split_column="fold")
    mistake = review.mistakes()[0]
    expected = [(each.truth, round(each.similarity, 4)) for each in review.nearest(mistake, data)]
    augment = transforms.Compose([transforms.RandomResizedCrop(32), transforms.ToTensor()])
    for source in (frame, datasets.ImageFolder(data / "train", augment)):
        assert [(each.truth, round(each.similarity, 4)) for each in review.nearest(mistake, source)] == expected


def test_a_review_of_normalised_tensors_searches_them_and_files(ours, data, embedded):
    tensors = {"bee": list(torch.randn(3, 3, 32, 32, generator=torch.Generator().manual_seed(0)))}
    review = vitdemo.evaluate(ours, tensors, normalised=True)
    mistake = review.mistakes()[0]
    assert review.nearest(mistake, tensors)[1].why().neighbour_map.shape == (4, 4) and len(embedded) == 3
    assert len(review.nearest(mistake, data)) == 5


def test_a_changed_review_searches_the_untouched_pictures(ours, data):
    review = vitdemo.evaluate(ours, data)
    grey = review.under("grey")
    found = grey.nearest(grey.mistakes()[0], data)[0]
    why = found.why()
    assert grey.records.embeddings is None and np.ptp(np.asarray(why.neighbour.image), axis=2).any()
    assert found.similarity == pytest.approx(
        F.cosine_similarity(why.mistake.embedding, why.neighbour.embedding, 0).item(), 1e-4
    )


def test_flipped_labels_are_the_doubtful_ones(monkeypatch):
    monkeypatch.setattr(label_doubts, "MOST_NUMBERS", 2**17)
    pictures = {name: tinted(colour, 25, seed) for seed, (name, colour) in enumerate(COLOURS.items())}
    pictures["red"].append(pictures["blue"].pop())
    pictures["green"].append(pictures["red"].pop(0))
    review = vitdemo.evaluate(always_answering(0, list(COLOURS)), pictures)
    doubtful = {each.file: (each.truth, each.suggestion) for each in review.doubtful_labels(pictures)}
    assert doubtful == {"red/picture 25": ("red", "blue"), "green/picture 26": ("green", "red")}
    assert review.doubtful_labels(pictures, 1) == review.doubtful_labels(pictures)[:1]
    blue = next(each for each in review.mistakes() if each.truth == "blue")
    assert {each.file for each in review.nearest(blue, pictures, 99) if each.doubtful} == doubtful.keys()


def test_a_class_with_few_pictures_is_not_doubtful_for_being_small():
    pictures = {name: tinted(colour, count) for count, (name, colour) in zip((40, 40, 3), COLOURS.items(), strict=True)}
    assert vitdemo.evaluate(always_answering(0, list(COLOURS)), pictures).doubtful_labels(pictures) == []


def test_a_regressor_gives_true_values_and_doubts_a_wrong_one(tmp_path):
    write_pictures(tmp_path, {"grey": [Image.new("RGB", (32, 32), (red, 90, 255 - red)) for red in range(0, 240, 4)]})
    frame = pd.DataFrame({"file": [str(tmp_path / f"grey/{each}.png") for each in range(60)], "red": np.arange(60) / 2})
    frame.loc[30, "red"] = 500.5
    review = vitdemo.evaluate(load_tiny(tiny_network(1), ["red"], task="regression"), frame)
    found = review.nearest(review.mistakes()[0], frame, 2)
    assert {each.truth for each in found} == {14.5, 15.5} and found[0].why().mistake_map.shape == (4, 4)
    worst = review.doubtful_labels(frame)[0]
    assert (worst.truth, worst.label) == (500.5, "red") and worst.suggestion == pytest.approx(15, abs=1)


def test_refusals_name_their_cause(data):
    ours = always_answering(0, ["ant", "bee"])
    review, other = vitdemo.evaluate(ours, data), vitdemo.evaluate(always_answering(1, ["ant", "bee"]), data / "train")
    mistake = review.mistakes()[0]
    for arguments, named in [
        ((mistake.file, data), "this review’s mistakes"),
        ((other.mistakes()[0], data), "this review’s mistakes"),
        ((mistake, data, 1.5), "whole number"),
        ((mistake, data / "gone"), "no folder"),
        ((mistake, other.embed(data)), "another model"),
        ((mistake, {"ant": [b"no"]}), "None of the pictures can be read"),
        ((mistake, {"ant": [data / "gone.png"]}), "None of the pictures can be read"),
    ]:
        with pytest.raises(vitdemo.InputError, match=named):
            review.nearest(*arguments)
    with torch.no_grad():
        ours.network.pos_embed += 1
    with pytest.raises(vitdemo.InputError, match="have changed since this review"):
        review.nearest(mistake, data)


@pytest.mark.slow
def test_a_very_wide_embedding_keeps_its_cosines(data):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(3, 40, 3, 2, 1), nn.ReLU(), nn.Flatten(), nn.Linear(40 * 16 * 16, 2))
    network[-1].bias.data[0] = 20
    review = vitdemo.evaluate(load_tiny(network.eval(), ["ant", "bee"], image_size=32), data)
    assert review.embed(data).embeddings.shape == (12, 4096)
    for each in review.nearest(review.mistakes()[0], data):
        why = each.why()
        exact = F.cosine_similarity(why.mistake.embedding, why.neighbour.embedding, 0)
        assert each.similarity == pytest.approx(float(exact), abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["vit-ti16", "hybrid-ti", "siglip-b16", "swin-t", "resnet50"])
def test_real_models_find_the_same_animal(name):
    review = vitdemo.evaluate(model(name), {"goldfish": [DOG], "lorikeet": [PARROT]})
    mistake = next(each for each in review.mistakes() or review.answers([0]) if each.file == str(DOG))
    mirrored = Image.open(DOG).transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    first, *others = review.nearest(mistake, {"lorikeet": [PARROT, PAIR], "no such class": [mirrored]})
    assert first.truth == "no such class" and first.copy_of is None and len(others) == 2
    assert first.why().neighbour_map.shape == first.why().neighbour.grid
