"""A class keeps its index from the data to the score, whatever it is called."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from torch.utils.data import TensorDataset
from torchvision.models import ViT_B_16_Weights

import vitdemo
from tests.helpers import write_classes
from tests.helpers.labelled_pictures import SIDE, always_answering, blotches, load_tiny, tiny_network
from vitdemo import InputError
from vitdemo.app.tabs.explore import search
from vitdemo.model.labels import imagenet_labels, imagenet_synonyms, imagenet_synsets

REPEATED = ["crane", "dog", "crane"]
TORCHVISION_NAMES = ViT_B_16_Weights.IMAGENET1K_V1.meta["categories"]
ALIKE_IN_IMAGENET = [134, 264, 474, 517, 638, 639]  # two cranes, two cardigans and two maillots


def numbered(labels, **names):
    dataset = TensorDataset(torch.rand(len(labels), 3, SIDE, SIDE), torch.tensor(labels))
    vars(dataset).update(names)
    return dataset


@pytest.mark.parametrize("answer", [0, 2])
def test_any_class_with_the_folders_name_is_right(answer):
    review = vitdemo.evaluate(always_answering(answer, REPEATED), {"crane": blotches(3), "dog": blotches(1)})
    score = review.to_dict()
    assert (score["accuracy"], score["classes"], score["counts"]) == (
        0.75,
        {"crane": 1, "dog": 0},
        {"crane": 3, "dog": 1},
    )
    assert review.losses[:3].max() < 1e-3 and "several classes called “crane”" in review.notes[0]
    [mistake] = review.mistakes()
    assert (mistake.answer, mistake.view.target, mistake.view.against) == ("crane", answer, 1)
    assert "“crane” goes from 3 to 3 right of 3" in review.shortcut("crane").verdict


@pytest.mark.parametrize("names", [{}, {"classes": REPEATED}])
def test_a_data_sets_numbers_keep_classes_of_one_name_apart(names):
    review = vitdemo.evaluate(always_answering(2, REPEATED), numbered([0, 2, 2, 1], **names))
    assert review.to_dict()["classes"] == {"crane (class 0)": 0, "dog": 0, "crane (class 2)": 1}
    assert review.mean_map("crane (class 2)").equal(review.mean_map(2))
    with pytest.raises(InputError, match="fits several classes"):
        review.mean_map("crane")


@pytest.mark.parametrize("labels", [imagenet_labels(), TORCHVISION_NAMES, imagenet_synonyms()], ids=lambda x: x[264])
def test_imagenets_classes_in_each_wording(labels):
    model, synonyms = always_answering(0, labels), [tuple(words.split(", ")) for words in imagenet_synonyms()]
    of_torchvision = {
        "classes": synonyms,
        "wnids": list(imagenet_synsets()),
        "class_to_idx": {word: index for index, words in enumerate(synonyms) for word in words},
    }
    lists = (TORCHVISION_NAMES, [words[0] for words in synonyms], imagenet_synonyms(), imagenet_synsets())
    for names in (of_torchvision, *({"classes": each} for each in lists)):
        review = vitdemo.evaluate(model, numbered(ALIKE_IN_IMAGENET, **names))
        assert review.labels.tolist() == ALIKE_IN_IMAGENET and len(review.to_dict()["counts"]) == 6
        assert sorted(review.match.indices.values()) == list(range(1000))
    folders = ("Cardigan", "cardigan", "crane_bird", "crane")
    assert vitdemo.evaluate(model, dict.fromkeys(folders, blotches(1))).labels.tolist() == [264, 474, 134, 517]


def test_a_repeated_name_is_never_taken_for_its_first_class():
    model = always_answering(2, REPEATED)
    with pytest.raises(InputError, match=r"“crane \(class 0\)” and “crane \(class 2\)”"):
        model.class_index("crane")
    assert model.class_index("crane (class 2)") == 2
    for words in ("crane", "cranr"):
        [reply] = search(vitdemo.explain(model, blotches(1)[0]), SimpleNamespace(search=words))
        assert [(row["index"], row["label"]) for row in reply["classes"]] == [
            (2, "crane (class 2)"),
            (0, "crane (class 0)"),
        ]


def test_where_numbers_are_all_there_is_the_review_says_so():
    one = blotches(1)
    named, imagenet = always_answering(1, ["ant", "bee"]), always_answering(0, imagenet_labels())
    for model, data, labels, note in [
        (named, numbered([1, 0]), [1, 0], "0 is “ant”, 1 is “bee”."),
        (named, numbered([1, 1, 0], categories=["bee", "bee", "ant"]), [1, 1, 0], "0 is “ant”, 1 is “bee”."),
        (named, {"1": one, "0": one}, [1, 0], "0 is “ant”, 1 is “bee”."),
        (imagenet, {"207": one, "0001": one}, [207, 1], "1 is “goldfish”, 207 is “golden retriever”."),
        (always_answering(0, 3), numbered([2]), [2], "the model’s numbers."),
        (always_answering(0, 3), {"2": one, "0": one}, [2, 0], "the model’s numbers."),
        (always_answering(0, 12), dict.fromkeys(range(12), one), list(range(12)), "in that order"),
        (always_answering(0, 2), {"class 1": one, "class 2": one}, [0, 1], "in that order"),
        (always_answering(0, 9), numbered([7, 3], class_to_idx={"a": 7, "b": 3}), [7, 3], "“b” and “a”, in that"),
    ]:
        review = vitdemo.evaluate(model, data)
        assert review.labels.tolist() == labels and note in review.notes[0], review


def test_labels_that_are_numbers_are_names_first():
    review = vitdemo.evaluate(always_answering(0, ["0", "1", "10", "2"]), {2: blotches(1), 10: blotches(1)})
    assert review.labels.tolist() == [3, 2] and not review.remarks


def test_what_cannot_be_matched_is_refused_with_its_cause():
    one, named = blotches(1), always_answering(0, ["ant", "bee", "cow"])
    for model, data, message in [
        (always_answering(0, 3), {"ant": one, "cow": one}, "does not name its 3 classes, and the data has 2"),
        (named, {"1": one, "2": one}, "No class of the data"),
        (named, numbered([3]), "from 0 to 2, not 3"),
        (named, numbered([0.5]), "one whole number"),
        (named, numbered([2], classes=["ant", "bee"]), "names 2 classes"),
        (named, numbered([-1]), "no labelled pictures"),
    ]:
        with pytest.raises(InputError, match=message):
            vitdemo.evaluate(model, data)


def test_a_test_split_that_lacks_a_class_keeps_the_training_splits_order(tmp_path):
    write_classes(tmp_path / "train", ("ant", "bee", "cow"), 2)
    write_classes(tmp_path / "test", ("cow",), 3)
    review = vitdemo.evaluate(always_answering(2, 3), tmp_path)
    assert review.accuracy == 1
    assert (
        review.notes[0] == "Only the split “test” was scored, which has 3 of the 9 pictures. The others are in “train”."
    )


def test_a_model_that_reads_text_needs_two_classes(tmp_path):
    class Text:
        """A text tower whose head always prefers the first phrase."""

        def head(self, phrases, template):
            head = torch.nn.Linear(16, len(phrases)).requires_grad_(False)
            head.bias[0] = 20
            return head

    model = replace(load_tiny(tiny_network(2)), labels=(), text=Text())
    write_classes(tmp_path / "test", ("unknown",), 2)
    for reader in (model, model.with_classes(["unknown"])):
        with pytest.raises(InputError, match=r"two or more named classes .* only “unknown”"):
            vitdemo.evaluate(reader, tmp_path)
    with pytest.raises(InputError, match="The data names none"):
        vitdemo.evaluate(model, numbered([0, 1]))

    write_classes(tmp_path / "train", ("ant", "bee"), 1)
    write_classes(tmp_path / "val", ("bee",), 3)
    review = vitdemo.evaluate(model, tmp_path)
    assert (review.classes, len(review.labels), review.accuracy) == (("ant", "bee"), 3, 0)
