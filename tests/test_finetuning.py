"""The default method of fine-tuning: when it adapts the model, when it stops, and what it keeps."""

import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn.functional import cross_entropy

import vitdemo
from benchmarks.small_tasks import house_numbers
from tests.helpers.foreign_models import random_model
from vitdemo import Listener, Run
from vitdemo.training.distributed import Processes
from vitdemo.training.early_stopping import _errors
from vitdemo.training.loop import REPORTS
from vitdemo.training.optimiser_step import OptimiserStep
from vitdemo.training.recipes import RECIPES
from vitdemo.training.ridge_head import fit_ridge


def tiny_vit():
    return random_model("vit_tiny_patch16_224", {"img_size": 32, "embed_dim": 24})


def noise(count, seed, low=0, high=256):
    pixels = np.random.default_rng(seed).integers(low, high, (count, 8, 8, 3), dtype=np.uint8)
    return [*map(Image.fromarray, pixels)]


def test_an_easy_task_gets_only_a_head(tmp_path):
    data = {"dark": noise(12, 0, high=60), "light": noise(12, 1, low=200)}
    quick, head = (vitdemo.finetune(data, tmp_path / method, tiny_vit(), method) for method in ("quick", "head"))
    assert len(quick.record.history) == 1
    torch.testing.assert_close(quick.tensors("weights"), head.tensors("weights"))


def test_a_hard_task_reports_each_round_and_ends_by_itself(tmp_path):
    progress, saved = [], []
    listener = Listener(progress.append, lambda run: saved.append(len(Run.open(run.path).record.history)))
    run = vitdemo.finetune({"a": noise(12, 0), "b": noise(12, 1)}, tmp_path, tiny_vit(), listener=listener)
    assert run.record.finished and 4 < len(saved) < REPORTS and saved == [*range(1, len(saved) + 1)]
    assert progress == sorted(progress) and progress[-1] <= 1
    assert len(run.tensors("watch")["attention"]) == len(saved)


def test_a_stopped_run_keeps_its_best_weights(tmp_path, monkeypatch):
    errors, weights = iter([0.5, 0.2, 0.4]), []
    monkeypatch.setattr("vitdemo.training.early_stopping._errors", lambda *_: torch.tensor([next(errors)]))
    listener = Listener(
        on_report=lambda run: weights.append(run.tensors("weights")), should_stop=lambda: len(weights) > 2
    )
    data = {"a": noise(12, 0), "b": noise(12, 1)}
    run = vitdemo.finetune(data, tmp_path, tiny_vit(), listener=listener)
    kept = [torch.equal(each["head.weight"], run.tensors("weights")["head.weight"]) for each in weights]
    assert kept == [False, True, False, True] and not run.record.finished
    result = vitdemo.evaluate(vitdemo.load(run, "fp32"), data)
    assert (len(result.labels), result.accuracy) == (2, run.record.history[-1].val_accuracy)


def test_ctrl_c_in_python_saves_the_best_weights_and_still_interrupts(tmp_path, monkeypatch):
    errors, weights = iter([0.5, 0.2, 0.4]), []
    monkeypatch.setattr("vitdemo.training.early_stopping._errors", lambda *_: torch.tensor([next(errors)]))

    def press_after_two_rounds(_):
        if len(weights) == 3:
            raise KeyboardInterrupt

    listener = Listener(press_after_two_rounds, lambda run: weights.append(run.tensors("weights")))
    with pytest.raises(KeyboardInterrupt):
        vitdemo.finetune({"a": noise(12, 0), "b": noise(12, 1)}, tmp_path, tiny_vit(), listener=listener)
    run = Run.open(tmp_path)
    torch.testing.assert_close(run.tensors("weights"), weights[1])
    assert "keeps its best weights" in run.record.remarks[-1]


@pytest.mark.parametrize(
    ("accuracy", "side", "input_size"),
    [(0.55, 64, 224), (0.9, 64, 112), (0.9, 300, 160)],
    ids=["guess", "small", "photo"],
)
def test_the_input_shrinks_only_where_a_head_beats_chance(tmp_path, monkeypatch, accuracy, side, input_size):
    def fit(*arguments):
        return replace(fit_ridge(*arguments), accuracy=accuracy, loss=0.5)

    monkeypatch.setattr("vitdemo.training.finetuning_job.fit_ridge", fit)
    data = {name: [picture.resize((side, side)) for picture in noise(12, seed)] for seed, name in enumerate("ab")}
    model, reports = random_model("vit_tiny_patch16_224", {"embed_dim": 24}), []
    run = vitdemo.finetune(
        data, tmp_path, model, listener=Listener(on_report=reports.append, should_stop=lambda: bool(reports))
    )
    assert run.record.model.image_size == input_size


def test_lower_confidence_does_not_count_as_a_higher_error():
    labels, logits = torch.tensor([0, 1, 1]), torch.tensor([[4.0, 0], [0, 4], [0.5, 0]])
    assert _errors(labels, logits / 2).sum() <= _errors(labels, logits).sum()
    assert _errors(labels, logits).sum() < _errors(labels, logits.flip(1)).sum()


def test_a_head_on_memorised_features_loses_confidence_and_keeps_its_classes():
    torch.manual_seed(0)
    labels, centres = torch.arange(600) % 3, torch.randn(3, 20)
    head = fit_ridge(centres[labels] + 0.1 * torch.randn(600, 20), labels, 3)
    unseen = centres[labels] + 3 * torch.randn(600, 20)
    before, after = head(unseen), head.calibrated_on(unseen[:30], labels[:30])(unseen)
    torch.testing.assert_close(after, before / 2)
    assert cross_entropy(after, labels) < cross_entropy(before, labels)
    assert head.calibrated_on(centres, torch.arange(3)).sharpness == head.sharpness


def test_label_smoothing_does_not_favour_a_rare_class():
    network, labels = torch.nn.Linear(1, 2), torch.tensor([0] * 99 + [1])
    torch.nn.init.zeros_(network.bias)
    recipe = replace(RECIPES["vit"], optimiser="adamw", label_smoothing=0.1)
    step = OptimiserStep(network, recipe, Processes(torch.device("cpu")), mixed=False, counts=labels.bincount())
    step.gradients(torch.zeros(100, 1), labels)
    assert network.bias.grad.abs().max() < 1e-6


@pytest.mark.slow
def test_adapting_learns_house_numbers_that_a_head_cannot(tmp_path):
    train, test = (dict([*house_numbers(None, None, 30, random.Random(seed)).items()][:4]) for seed in (5, 6))
    run = vitdemo.finetune(train, tmp_path, "vit-ti16")
    model = vitdemo.load(run)
    assert run.record.history[0].val_accuracy < 0.8 and vitdemo.evaluate(model, test).accuracy > 0.9
    assert vitdemo.explain(model, test["0"][0]).grid < (14, 14)
    with pytest.raises(vitdemo.InputError, match="learned from all 120"):
        vitdemo.evaluate(model, train)
