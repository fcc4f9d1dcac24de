import json
import subprocess
import sys
from dataclasses import replace
from itertools import count

import pytest
import torch
from PIL import Image, ImageOps

import vitdemo
from benchmarks.harness import ROOT
from tests.helpers import DOG, close, write_classes
from vitdemo import InputError, Listener, Run
from vitdemo.data.generated_shapes import CLASSES, draw
from vitdemo.model.traced_vit import TracedViT
from vitdemo.training.distributed import Processes
from vitdemo.training.initialisation import initialise_mimetically
from vitdemo.training.optimiser_step import OptimiserStep, shrink
from vitdemo.training.recipes import RECIPES
from vitdemo.training.ridge_head import fit_ridge

SMALL = {"patch_size": 8, "width": 32, "depth": 2, "heads": 2}
OPTIONS = [
    ("vit", {}),
    ("hybrid", {}),
    ("hybrid", {"patch_size": 16}),
    ("tutorial", {"patch_size": 16, "learning_rate": 3e-3}),
    *(("vit", {"position": position}) for position in ("sincos", "linear", "none")),
    *(("vit", {"pool": pool}) for pool in ("mean", "flatten")),
    *(("vit", change) for change in ({"norm": "batch"}, {"norm_place": "post"}, {"dropout": 0.1}, {"drop_path": 0.1})),
]


def few_shapes(each):
    return {label: [draw(label, 4 * seed + number) for seed in range(each)] for number, label in enumerate(CLASSES)}


@pytest.mark.parametrize(("name", "change"), OPTIONS, ids=str)
def test_overfits_a_batch_and_judges_each_picture_alone(name, change):
    torch.manual_seed(0)
    recipe = RECIPES[name].changed(**{**SMALL, "learning_rate": 1e-2, **change})
    network, pixels, labels = (
        TracedViT(replace(recipe.model, classes=4)),
        torch.randn(8, 3, 32, 32),
        torch.arange(8) % 4,
    )
    initialise_mimetically(network)
    optimiser = OptimiserStep(network, recipe, Processes(torch.device("cpu")), mixed=False)
    for step in range(80):
        optimiser.gradients(pixels, labels)
        optimiser.descend(step / 80)
    logits = network.eval()(pixels).logits
    assert torch.equal(logits.argmax(1), labels)
    close(torch.cat([network(one[None]).logits for one in pixels]), logits, 1e-4)


@pytest.mark.parametrize(
    ("change", "values"),
    [
        ({"patch_size": 5}, "1, 2, 4, 8, 16, 32"),
        ({"heads": 5}, "1, 2, 3, 4, 6, 8"),
        ({"recipe": "hybrid", "patch_size": 4}, "8, 16, 32"),
        ({"position": "rope"}, "sincos"),
        ({"minutes": 1, "epochs": 1}, "not both"),
        ({"dropout": 1}, "from 0"),
    ],
)
def test_impossible_settings_are_refused_before_the_data_is_read(tmp_path, change, values):
    with pytest.raises(InputError, match=values):
        vitdemo.train("no such data", tmp_path / "run", **change)


@pytest.mark.slow
def test_shapes_needs_positions(tmp_path):
    data = few_shapes(400)
    runs = [
        vitdemo.train(data, tmp_path / position, epochs=8, position=position, batch_size=32, **SMALL | {"width": 64})
        for position in ("learned", "none")
    ]
    with_positions, without = (run.record.history[-1].val_accuracy for run in runs)
    assert with_positions > 0.85 and without < 0.5


@pytest.mark.parametrize("recipe", ["vit", "hybrid", "tutorial"])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, recipe):
    data, steps = few_shapes(10), count(1)
    options = {
        "epochs": 2,
        "batch_size": 8,
        "dropout": 0.1,
        "drop_path": 0.1,
        "flip": True,
        "precision": "fp32",
        **SMALL,
    }
    whole = vitdemo.train(data, tmp_path / "whole", recipe, **options)
    assert not vitdemo.train(
        data, tmp_path / "broken", recipe, **options, listener=Listener(should_stop=lambda: next(steps) == 3)
    ).record.finished
    with pytest.raises(InputError, match="other settings"):
        vitdemo.train(data, tmp_path / "broken", resume=True, depth=5)
    with pytest.raises(InputError, match="other pictures"):
        vitdemo.train(few_shapes(9), tmp_path / "broken", resume=True)
    resumed = vitdemo.train(data, tmp_path / "broken", resume=True)
    assert resumed.record.finished
    close(resumed.tensors("weights"), whole.tensors("weights"), 1e-6)


@pytest.mark.parametrize(
    ("name", "change", "sides"),
    [
        ("vit", {}, [20, 28, 32]),
        ("vit", {"image_size": 64}, [40, 56, 64]),
        ("vit", {"patch_size": 8}, [24, 32, 32]),
        ("vit", {"patch_size": 16}, [32, 32, 32]),
        ("vit", {"pool": "flatten"}, [32, 32, 32]),
        ("tutorial", {}, [32, 32, 32]),
        ("cnn", {}, [32, 32, 32]),
    ],
)
def test_pictures_grow_to_their_full_size_in_whole_patches(name, change, sides):
    recipe = RECIPES[name].changed(**change)
    pixels = torch.randn(2, 3, *recipe.model.input_size)
    assert [shrink(pixels, recipe, used)[0].shape[-1] for used in (0, 0.6, 0.9)] == sides


@pytest.mark.parametrize(("name", "change"), OPTIONS, ids=str)
def test_every_vit_learns_from_small_pictures(name, change):
    recipe = RECIPES[name].changed(**SMALL | change)
    network = TracedViT(replace(recipe.model, classes=4))
    pixels, grid = shrink(torch.randn(4, 3, 32, 32), recipe, 0)
    OptimiserStep(network, recipe, Processes(torch.device("cpu")), mixed=False).gradients(pixels, torch.arange(4), grid)
    assert network.patch_embed.proj.weight.grad.any()


@pytest.mark.parametrize(("budget", "grid"), [({"minutes": 1}, (5, 5)), ({"epochs": 9}, None)])
def test_only_a_budget_in_minutes_begins_on_small_pictures(tmp_path, monkeypatch, budget, grid):
    grids, gradients = [], OptimiserStep.gradients
    monkeypatch.setattr(OptimiserStep, "gradients", lambda *given: grids.append(given[-1]) or gradients(*given))
    vitdemo.train(few_shapes(4), tmp_path, depth=1, **budget, listener=Listener(should_stop=lambda: True))
    assert grids == [grid]


def test_evaluation_matches_classes_by_name(tmp_path):
    vitdemo.train(write_classes(tmp_path / "all", ("a", "big_b", "c")), tmp_path / "run", epochs=25, **SMALL)
    some = write_classes(tmp_path / "some", ("other", "Big B", "c"), count=7)
    result = vitdemo.evaluate(vitdemo.load(tmp_path / "run"), some).to_dict()
    assert (result["accuracy"], result["counts"]) == (1, {"big_b": 2, "c": 2})
    assert sum("has no class “other”" in line for line in result["left_out"]) == 7


def test_the_ridge_head_knows_how_it_would_do_on_unseen_pictures():
    torch.manual_seed(0)
    labels, centres = torch.arange(2120) % 3, torch.randn(3, 40) * 0.4
    features = centres[labels] + torch.randn(2120, 40) + 5
    head = fit_ridge(features[:120], labels[:120], 3)
    assert head.loss == pytest.approx(
        float(torch.nn.functional.cross_entropy(head(features[120:]), labels[120:])), abs=0.12
    )


@pytest.mark.parametrize("method", ["quick", "full"])
def test_fine_tuning_can_tell_left_from_right(tmp_path, method):
    def scene(place):
        picture = Image.new("RGB", (224, 224), "grey")
        picture.paste(Image.open(DOG).resize((90, 90)), (place, 40 + 5 * place))
        return picture

    data = {"left": [*map(scene, range(8))], "right": [ImageOps.mirror(scene(place)) for place in range(8)]}
    vitdemo.finetune(data, tmp_path, "vit-ti16", method, epochs=1 if method == "full" else None)
    taught = vitdemo.load(tmp_path)
    assert [
        vitdemo.explain(taught, picture).prediction().label for picture in (scene(10), ImageOps.mirror(scene(10)))
    ] == ["left", "right"]


def torchrun(*arguments):
    command = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
        "-m",
        *arguments,
    ]
    done = subprocess.run(command, cwd=ROOT, check=False, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_two_processes_get_the_gradients_of_one(tmp_path):
    from tests.helpers.two_gradients import gradients

    torchrun("tests.helpers.two_gradients", tmp_path)
    for rank in range(2):
        close(torch.load(tmp_path / f"{rank}.pt"), gradients(Processes(torch.device("cpu"))))


@pytest.mark.slow
def test_a_run_under_torchrun_learns_and_saves_once(tmp_path):
    output = torchrun(
        "vitdemo",
        "train",
        write_classes(tmp_path / "data", count=20),
        "--out",
        tmp_path / "run",
        "--epochs",
        "8",
        "--width",
        "32",
        "--patch-size",
        "8",
    )
    assert output.count("Saved") == 1 and len(list((tmp_path / "run").iterdir())) == 5
    history = json.loads((tmp_path / "run" / "config.json").read_text())["history"]
    assert history[-1]["val_accuracy"] == 1 and history[-1]["val_loss"] < history[0]["val_loss"] / 2
    assert Run.open(tmp_path / "run").record.finished
