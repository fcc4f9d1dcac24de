"""`before.compare(after)`: the fixed and the broken pictures, and whether the difference is more than chance."""

import itertools
import math
import shutil
from dataclasses import replace

import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torchvision import datasets, transforms

import vitdemo
from tests.helpers.labelled_pictures import always_answering, blotches, load_tiny, tiny_network, write_pictures
from vitdemo.pictures.fingerprints import Fingerprints, TrainingFingerprints, fingerprint
from vitdemo.review.fixes import mcnemar_test, paired_permutation_test

ANTS, BEES = blotches(2, 1), blotches(12, 2)
DATA = {"ant": ANTS, "bee": BEES}


@pytest.fixture(scope="module")
def models():
    """One always answers “ant”. The other always answers “bee”, and has its classes in the other order."""
    return always_answering(0, ["ant", "bee"]), always_answering(0, ["bee", "ant"])


@settings(max_examples=30)
@given(st.integers(0, 300), st.integers(0, 300))
def test_mcnemars_test_is_the_binomial_tail(fixed, broken):
    tail = sum(math.comb(fixed + broken, heads) for heads in range(min(fixed, broken) + 1))
    assert mcnemar_test(fixed, broken) == pytest.approx(min(1, 2 * tail / 2 ** (fixed + broken)), rel=1e-9)


def test_the_permutation_test_counts_the_cases_that_are_as_extreme():
    gains = [0.1, 0.2, -0.3, 1.5, 0.7, 0, 2.0]
    sums = [abs(sum(map(math.prod, zip(signs, gains, strict=True)))) for signs in itertools.product((1, -1), repeat=7)]
    expected = sum(each >= 4.2 - 1e-9 for each in sums) / len(sums)
    assert paired_permutation_test(torch.tensor(gains, dtype=torch.float64)) == pytest.approx(expected)
    many = torch.tensor([1.0] * 30 + [-1.0] * 20, dtype=torch.float64)
    assert paired_permutation_test(many) == pytest.approx(mcnemar_test(30, 20), abs=0.015)


def test_fixed_and_broken_do_not_depend_on_the_order_of_classes(models):
    before, after = (vitdemo.evaluate(each, DATA) for each in models)
    found = before.compare(after)
    assert found.fixed == [f"bee/picture {number}" for number in range(1, 13)]
    assert found.broken == ["ant/picture 1", "ant/picture 2"] == after.compare(before).fixed
    assert (found.before, found.after, found.p_value) == (before.accuracy, after.accuracy, mcnemar_test(12, 2))
    assert "is better here by more than chance" in found.verdict and "is worse" in after.compare(before).verdict
    assert before.compare(before).p_value == 1 and not before.compare(before.under("grey")).is_significant


def test_pictures_that_one_model_left_out_are_not_compared(models):
    def having_learned(ours, pictures):
        crops = [vitdemo.evaluate(ours, {"bee": [each]}) for each in pictures]
        prints = [fingerprint(each.reader.prepare(each.pictures[0]).picture) for each in crops]
        learned = TrainingFingerprints(Fingerprints.of(prints, ["bee"] * len(prints)), True)
        return vitdemo.evaluate(replace(ours, provenance=replace(ours.provenance, learned=learned)), DATA)

    before, after = having_learned(models[0], BEES[:3]), having_learned(models[1], BEES[2:8])
    found = before.compare(after)
    assert found.fixed == [f"bee/picture {number}" for number in range(9, 13)]
    assert (found.pictures, found.not_compared, found.before, found.after) == (6, 7, pytest.approx(1 / 3), 4 / 6)
    assert all(before.pictures[one].name == after.pictures[other].name for one, other in found.fixed_places)
    assert "Chance alone" in found.verdict and "scored, 7 in all" in found.verdict


def test_a_comparison_on_a_models_training_pictures_says_so(models):
    before, after = vitdemo.evaluate(models[0], DATA), vitdemo.evaluate(models[1], DATA, on="training")
    assert "The second model was trained on these pictures" in before.compare(after).verdict
    assert "The first model was" in after.compare(before).verdict and "Both" in after.compare(after).verdict
    assert "trained" not in before.compare(before).verdict


def test_the_same_pictures_are_recognised_in_a_zip_and_under_each_models_own_transform(models, tmp_path):
    folder = write_pictures(tmp_path / "data", DATA)
    zipped = shutil.make_archive(tmp_path / "all", "zip", tmp_path, "data")
    assert len(vitdemo.evaluate(models[0], folder).compare(vitdemo.evaluate(models[1], zipped)).fixed) == 12

    def under(ours, size):
        steps = [transforms.Resize(size), transforms.CenterCrop(32), transforms.ToTensor()]
        return vitdemo.evaluate(
            ours, datasets.ImageFolder(folder, transforms.Compose([*steps, transforms.Normalize(0.5, 0.2)]))
        )

    before = under(models[0], 32)
    assert len(before.compare(under(models[1], 40)).fixed) == 12
    shutil.rmtree(folder)
    write_pictures(folder, {"ant": blotches(2, 3), "bee": blotches(12, 4)})
    with pytest.raises(vitdemo.InputError, match="same names stand for other pictures"):
        before.compare(under(models[1], 40))


@pytest.mark.parametrize(
    "other",
    [
        {"ant": ANTS, "bee": BEES[:-1]},
        {"ant": ANTS, "bee": [*BEES[:-1], *blotches(1, 9)]},
        {"ant": [*ANTS, BEES[-1]], "bee": BEES[:-1]},
    ],
    ids=["fewer", "replaced", "relabelled"],
)
def test_reviews_of_different_data_are_refused(models, other):
    one, two = vitdemo.evaluate(models[0], DATA), vitdemo.evaluate(models[1], other)
    for before, after in ((one, two), (two, one)):
        with pytest.raises(vitdemo.InputError, match="different data"):
            before.compare(after)


def test_regressors_are_compared_by_their_errors_whatever_the_order_of_outputs(models, tmp_path):
    def answering(**values):
        network = tiny_network(2)
        network.head.weight.zero_()
        network.head.bias.copy_(torch.tensor([*values.values()]))
        return vitdemo.evaluate(load_tiny(network, list(values), task="regression"), frame)

    files = [str(file) for file in sorted(write_pictures(tmp_path, DATA).glob("*/*"))]
    frame = pd.DataFrame({"file": files, "age": [20.5] * 13 + [90.5], "mass": [3.5] * 14, "size": 1.5})
    before, after = answering(age=80.5, mass=3.5), answering(mass=3.5, age=30.5)
    found = before.compare(after)
    assert (found.fixed, found.broken) == (files[:13], files[13:]) and found.is_significant and found.is_better
    assert "in standard deviations" in found.verdict
    assert (found.before, found.after) == pytest.approx((before.mean_absolute_error, after.mean_absolute_error))
    for other, named in [
        (answering(age=1.0, size=1.0), "One model predicts"),
        (vitdemo.evaluate(models[0], DATA), "cannot be compared with a regressor"),
        (models[0], "must be a review"),
    ]:
        with pytest.raises(vitdemo.InputError, match=named):
            before.compare(other)
