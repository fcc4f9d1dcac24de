"""A score never counts a picture that the model learned from, and says what it cannot know."""

import io
import random
import shutil

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

import vitdemo
from tests.helpers import DOG, FORMAT_1, PAIR, PARROT, TINY_RUN, model, write_classes
from tests.helpers.labelled_pictures import write_pictures
from vitdemo import InputError, Listener
from vitdemo.metrics import ClassScore, cautions
from vitdemo.pictures.fingerprints import Fingerprints, fingerprint
from vitdemo.training.from_scratch import PREPROCESSING
from vitdemo.training.ridge_head import fit_ridge
from vitdemo.training.run_cautions import run_cautions


def crops(path, count, seed=0):
    photo, rng = Image.open(path).convert("RGB").resize((400, 400)), random.Random(seed)
    corners = [(rng.randrange(280), rng.randrange(280)) for _ in range(count)]
    return [photo.crop((x, y, x + 120, y + 120)) for x, y in corners]


def photos(count, seed=0):
    return {"dog": crops(DOG, count, seed), "parrot": crops(PARROT, count, seed)}


def saved_again(picture, side=None):
    picture.resize((side or picture.width,) * 2).save(file := io.BytesIO(), "JPEG", quality=85)
    return Image.open(file)


def found_in(pictures, known, size=32):
    def prints(some):
        return Fingerprints.of(
            [fingerprint(PREPROCESSING.model_crop(one, (size, size))) for one in some], ["a"] * len(some)
        )

    return prints(pictures).find_in(prints(known)).tolist()


@pytest.mark.parametrize("size", [32, 224])
def test_a_copy_is_recognised_after_saving_and_resizing_and_nothing_else_is(size):
    known = crops(PAIR, 12)
    for side in (None, 64, 300):
        assert found_in([saved_again(picture, side) for picture in known], known, size) == list(range(12))
    assert found_in(crops(PAIR, 12, seed=1), known, size) == [-1] * 12


def test_even_textures_and_one_fixed_camera_are_no_copies():
    rng = np.random.default_rng(0)
    grain = [Image.fromarray(rng.integers(120, 136, (64, 64, 3), dtype=np.uint8)) for _ in range(20)]
    parts = [Image.open(DOG).convert("RGB").resize((128, 128)) for _ in range(20)]
    for number, part in enumerate(parts):
        ImageDraw.Draw(part).rectangle((6 * number, 60, 6 * number + 5, 65), "black")
    for pictures in (grain, parts):
        assert found_in(pictures[:10], pictures[10:]) == [-1] * 10


def test_after_a_refit_only_new_pictures_count(tmp_path):
    run = vitdemo.finetune(data := write_pictures(tmp_path / "data", photos(6)), tmp_path / "run", "vit-ti16")
    taught = vitdemo.load(shutil.make_archive(tmp_path / "run", "zip", run.path))
    with pytest.raises(InputError, match="learned from all 12"):
        vitdemo.evaluate(taught, data)
    asked = vitdemo.evaluate(taught, data, on="training").to_dict()
    assert "accuracy" not in asked and asked["training_accuracy"] == 1 and "training pictures" in asked["notes"][0]
    mixed = {label: [*map(saved_again, photos(6)[label]), *photos(2, seed=1)[label]] for label in ("dog", "parrot")}
    result = vitdemo.evaluate(taught, mixed).to_dict()
    assert (result["pictures"], len(result["left_out"]), result["scored_on"]) == (4, 12, "unseen")


def test_a_validation_split_stays_unseen_and_its_copies_do_not_count(tmp_path):
    write_pictures(tmp_path / "data/train", photos(6))
    write_pictures(tmp_path / "data/val", photos(2, seed=1))
    write_pictures(tmp_path / "data/val", {"dog": [saved_again(crops(DOG, 1)[0], 90)]})
    record = vitdemo.finetune(tmp_path / "data", tmp_path / "run", "vit-ti16").record
    assert record.left_out == ["val/dog/2.png: It is a copy of “train/dog/0.png”, so it cannot test the result."]
    result = vitdemo.evaluate(vitdemo.load(tmp_path / "run", "fp32"), tmp_path / "data")
    assert (len(result.labels), result.accuracy) == (4, record.history[-1].val_accuracy)


def test_without_a_split_only_what_was_held_out_counts_also_among_copies(tmp_path):
    data = {label: pictures * 3 for label, pictures in photos(10).items()}
    run = vitdemo.train(data, tmp_path, epochs=1, **TINY_RUN)
    assert [(count.training, count.held_out) for count in run.record.counts] == [(9, 1), (9, 1)]
    assert len(run.record.left_out) == 40 and len(vitdemo.evaluate(vitdemo.load(run), photos(10)).labels) == 2


def test_a_run_taught_twice_remembers_both_sets(tmp_path):
    first = vitdemo.finetune(photos(4), tmp_path / "first", model())
    with pytest.raises(InputError, match="learned from already"):
        vitdemo.finetune(photos(4), tmp_path / "again", first)
    second = vitdemo.finetune(photos(4, seed=1), tmp_path / "second", vitdemo.load(first), "full", epochs=1)
    with pytest.raises(InputError, match="learned from all 8"):
        vitdemo.evaluate(vitdemo.load(second), photos(4))


def test_copies_are_known_under_other_class_names_and_when_they_are_rough(tmp_path):
    run = vitdemo.finetune(data := photos(12), tmp_path, "vit-ti16")
    rough = [[picture.resize((40, 40), Image.Resampling.NEAREST) for picture in each] for each in data.values()]
    with pytest.raises(InputError, match="learned from all 24"):
        vitdemo.evaluate(vitdemo.load(run, labels=["x", "y"]), dict(zip("xy", rough, strict=True)))


def test_other_pictures_under_the_same_names_cannot_resume_a_run(tmp_path):
    vitdemo.train(photos(6), tmp_path, epochs=1, **TINY_RUN)
    with pytest.raises(InputError, match="other pictures"):
        vitdemo.train(photos(6, seed=1), tmp_path, epochs=2, resume=True)


def test_a_test_split_without_labels_gives_way_to_the_validation_split(tmp_path):
    for split, label in (("train", "lorikeet"), ("val", "lorikeet"), ("test", "unknown")):
        write_pictures(tmp_path / split, {label: crops(PARROT, len(split))})
    assert len(vitdemo.evaluate(model(), tmp_path).labels) == len("val")


def test_a_model_that_cannot_know_says_so(tmp_path):
    data = write_classes(tmp_path / "data", ("rouge", "青"))
    taught_further = vitdemo.finetune(photos(4), tmp_path / "run", FORMAT_1)
    assert any("no full record" in caution for caution in run_cautions(taught_further.record))
    for source, pictures in ((FORMAT_1, data), (taught_further, photos(2, seed=1)), (model(), {"lorikeet": [PARROT]})):
        result = vitdemo.evaluate(vitdemo.load(source), pictures)
        assert result.scored_on == "unknown" and "may count training pictures" in result.notes[0]


def test_a_stopped_head_says_how_few_it_learned_from(tmp_path):
    data = photos(20)
    run = vitdemo.finetune(data, tmp_path, "vit-ti16", listener=Listener(should_stop=lambda: True))
    assert not run.record.finished and [count.training for count in run.record.counts] == [4, 4]
    assert "It was stopped early, and learned from only 8 of 36 pictures." in run_cautions(run.record)
    assert len(vitdemo.evaluate(vitdemo.load(run), data).labels) == 40 - 8 - 4


def test_cautions():
    assert cautions([ClassScore("a", 90, 100), ClassScore("b", 88, 100)]) == []
    assert "from 61% to 100%" in cautions([ClassScore("a", 3, 3), ClassScore("b", 3, 3)])[0]
    assert cautions([ClassScore("good", 150, 150), ClassScore("scratch", 0, 2)]) == [
        "Too few pictures tested “scratch” for a reliable score.",
        "Rare classes do worse: the mean accuracy of the classes is 50.0%, and “scratch” got 0 of 2 right.",
    ]


def test_a_head_finds_a_rare_class():
    torch.manual_seed(0)
    centres, labels = torch.randn(2, 100) * 0.2, torch.tensor([0] * 150 + [1] * 10)
    head = fit_ridge(centres[labels] + torch.randn(160, 100), labels, 2)
    for label in range(2):
        assert (head(centres[label] + torch.randn(500, 100)).argmax(dim=1) == label).float().mean() > 0.65


def test_gradient_descent_finds_a_rare_class(tmp_path):
    """The two brightnesses overlap, so that always answering the common class would be 93% right."""

    def greys(mean, count, seed):
        rng = np.random.default_rng(seed)
        levels = rng.normal(mean, 20, (count, 1, 1, 1)) + rng.normal(0, 5, (count, 8, 8, 3))
        return [*map(Image.fromarray, levels.astype(np.uint8))]

    run = vitdemo.train({"dark": greys(115, 560, 0), "rare": greys(140, 40, 1)}, tmp_path, epochs=12, **TINY_RUN)
    result = vitdemo.evaluate(vitdemo.load(run), {"dark": greys(115, 100, 2), "rare": greys(140, 100, 3)})
    assert min(result.to_dict()["classes"].values()) > 0.55
