"""Adapters for other patch sizes: those that are shipped, and those that `vitdemo adapt` makes."""

import json
import re
import shutil
from pathlib import Path

import pytest
import timm
import torch
import torch.nn.functional as F
from PIL import Image
from typer.testing import CliRunner

import vitdemo
from benchmarks.harness import ROOT
from tests.helpers import DOG, PAIR, close, model
from vitdemo.app.services.storage.picture_store import EXAMPLES_FOLDER
from vitdemo.cli import app
from vitdemo.figures.captions import size_note
from vitdemo.figures.comparison import ACCURACY, ACCURACY_WITHOUT_ADAPTERS
from vitdemo.loading.adapter_folders import SHIPPED
from vitdemo.loading.catalogue import CATALOGUE

FIXTURES = Path(__file__).parent / "fixtures"
PHOTOS = sorted(EXAMPLES_FOLDER.glob("*.jpg"))


def divergence(loaded, pictures, size, adapted):
    """From the answers at the model's own size."""
    own = torch.stack([vitdemo.explain(loaded, each).probabilities for each in pictures])
    coarse = torch.stack([vitdemo.explain(loaded, each, size, adapted=adapted).probabilities for each in pictures])
    return float(F.kl_div(coarse.log(), own, reduction="batchmean"))


def adapt(*arguments):
    return CliRunner().invoke(app, ["adapt", *map(str, arguments)])


@pytest.mark.parametrize("shape", [(300, 300), (480, 270), (270, 480)])
@pytest.mark.parametrize("name", ["vit-ti16", "vit-s16"])
def test_the_shipped_ones_bring_the_answers_nearer_on_any_grid(name, shape):
    loaded, pictures = model(name, "auto"), [Image.open(path).resize(shape) for path in PHOTOS]
    assert divergence(loaded, pictures, 56, True) < 0.8 * divergence(loaded, pictures, 56, False)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["vit-ti16", "vit-s16"])
def test_the_one_for_small_patches_also_helps_on_sharp_photos(name):
    """Its training photos were smaller than the 448 pixels that it reads. The examples are larger."""
    loaded = model(name, "auto")
    assert divergence(loaded, PHOTOS, 8, True) < 0.9 * divergence(loaded, PHOTOS, 8, False)


def test_small_patches_get_sharper_attention_with_and_without_their_adapter():
    adapted, bare = (model().for_patch_size(8, choice) for choice in (True, False))
    assert (adapted.is_adapted, bare.is_adapted, model().has_adapter(8)) == (True, False, True)
    assert not model().has_adapter(14) and not model().for_patch_size(14).is_adapted
    assert adapted.vit.blocks[0].attn.qkv.factor == bare.vit.blocks[0].attn.qkv.factor > 1
    close(adapted.vit.cls_token - bare.vit.cls_token, model().adapters.by_size[8]["cls_token"].float(), 1e-6)


def test_the_shipped_ones_are_small_and_hold_no_matrices():
    records = [json.loads(path.read_text()) for path in sorted(SHIPPED.glob("*/adapters.json"))]
    assert [(each["model"], each["sizes"]) for each in records] == [
        (name, [8, 28, 32, 56]) for name in ("vit-b16", "vit-s16", "vit-ti16")
    ]
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*.*")) < 5e6
    assert {name for name, change in model().adapters.by_size[32].items() if change.ndim > 1} == {
        "cls_token",
        "pos_embed",
    }


def test_an_adapter_shares_the_matrices_and_leaves_the_model_alone():
    loaded = vitdemo.load("vit-ti16")
    before = [vitdemo.explain(loaded, PAIR, size, adapted=False).probabilities for size in (16, 32)]
    explanation = vitdemo.explain(loaded, PAIR, 32)
    assert (
        explanation.adapted
        and "adapter" in size_note(explanation)
        and not torch.equal(explanation.probabilities, before[1])
    )
    assert explanation.model.vit.blocks[3].mlp.fc1.weight is loaded.vit.blocks[3].mlp.fc1.weight
    assert torch.equal(vitdemo.explain(loaded, PAIR).probabilities, before[0])
    assert torch.equal(vitdemo.explain(vitdemo.load(explanation.model), PAIR).probabilities, before[0])
    assert torch.equal(vitdemo.explain(explanation.model, PAIR, 32, adapted=False).probabilities, before[1])


def test_all_that_is_asked_of_an_explanation_uses_its_adapter():
    explanation = vitdemo.explain(model(), DOG, 56)
    close(explanation.anatomy.logit_lens[-1], explanation.probabilities, 1e-4)
    close(explanation.edited(vitdemo.Edits(shift=(224, 0))).probabilities, explanation.probabilities)
    first_point = explanation.deletion_curves(explanation.class_map()).probabilities["most"][0]
    assert first_point == pytest.approx(explanation.prediction().probability, abs=1e-4)
    for adapted in (True, False):
        assert [each.seen.adapted for each in vitdemo.compare([model(), (model(), 56)], DOG, adapted=adapted)] == [
            False,
            adapted,
        ]


def test_they_go_with_the_weights_and_not_with_the_name():
    source = timm.create_model(CATALOGUE["vit-ti16"].weights, pretrained=True)
    loaded = vitdemo.load(source)
    assert vitdemo.explain(loaded, DOG, 56).adapted
    loaded.vit.blocks[0].attn.qkv.weight.data.mul_(2)
    assert not vitdemo.explain(loaded, DOG, 56).adapted
    larger = timm.create_model(CATALOGUE["vit-ti16"].weights, pretrained=True, img_size=256)
    assert not vitdemo.explain(vitdemo.load(larger), DOG, 32).adapted
    source.reset_classifier(3)
    assert not vitdemo.explain(vitdemo.load(source), DOG, 56).adapted


@pytest.mark.slow
def test_adapt_makes_a_folder_that_opens_as_a_model(tmp_path):
    done = adapt("hybrid-ti", EXAMPLES_FOLDER, "--out", tmp_path / "mine", "--steps", 12)
    assert done.exit_code == 0 and "CREDITS.md" in done.stderr
    loaded = vitdemo.load(tmp_path / "mine")
    assert loaded.labels == model("hybrid-ti").labels
    assert divergence(loaded, PHOTOS, 56, True) < divergence(loaded, PHOTOS, 56, False)
    assert "--overwrite" in str(adapt("hybrid-ti", EXAMPLES_FOLDER, "--out", tmp_path / "mine").exception)
    assert "already contains other files" in str(adapt("hybrid-ti", EXAMPLES_FOLDER, "--out", tmp_path).exception)


@pytest.mark.slow
def test_adapt_trains_the_chosen_size_and_keeps_the_others(tmp_path):
    options = (EXAMPLES_FOLDER, "--out", tmp_path / "mine", "--steps", 2, "--overwrite", "--patch-size")
    assert "choose from 8, 14, 28" in str(adapt("vit-ti16", *options, 16).exception)
    assert adapt("vit-ti16", *options, 14).exit_code == adapt("vit-ti16", *options, 28).exit_code == 0
    made, shipped = vitdemo.load(tmp_path / "mine").adapters.by_size, model().adapters.by_size
    assert list(made) == [8, 14, 28, 32, 56] and made[14]["cls_token"].any()
    assert [size for size in shipped if not torch.equal(made[size]["cls_token"], shipped[size]["cls_token"])] == [28]


@pytest.fixture
def stored(tmp_path):
    """Adapters in format 1, moved together with their run."""
    return shutil.copytree(FIXTURES / "adapters-format-1", tmp_path / "moved") / "adapters"


def test_adapters_for_other_weights_can_be_made_again(stored):
    record = stored / "adapters.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"digest": "0"}))
    assert adapt(stored, EXAMPLES_FOLDER, "--out", stored, "--steps", 1, "--overwrite").exit_code == 0
    assert vitdemo.load(stored).adapters.by_size


def test_making_a_lost_adapter_again_keeps_the_others(stored):
    first, second = [size for size in vitdemo.load(stored).patch_sizes if size != vitdemo.load(stored).patch_size][:2]
    options = (stored, EXAMPLES_FOLDER, "--out", stored, "--steps", 1, "--overwrite", "--patch-size")
    assert adapt(*options, first, "--patch-size", second).exit_code == 0
    (stored / f"{first}.safetensors").unlink()
    intact = (stored / f"{second}.safetensors").read_bytes()
    assert f"--patch-size {first}" in str(adapt(*options, second).exception)
    assert adapt(*options, first).exit_code == 0
    assert {first, second} <= set(vitdemo.load(stored).adapters.by_size)
    assert (stored / f"{second}.safetensors").read_bytes() == intact


def test_the_chart_of_accuracy_has_the_figures_of_the_manual():
    section = (ROOT / "docs/figures.md").read_text("utf-8").split("## Patch sizes")[1].split("\n## ")[0]
    rows = {int(size): cells.split("|") for size, cells in re.findall(r"^\| (\d+) \|(.*)", section, re.MULTILINE)}
    for column, name in enumerate(ACCURACY):
        numbers = {size: [*map(float, cells[column].split(","))] for size, cells in rows.items()}
        assert ACCURACY[name] == {size: each[0] for size, each in numbers.items()}
        assert ACCURACY_WITHOUT_ADAPTERS[name] == {size: each[1] for size, each in numbers.items() if len(each) > 1}
        assert [*ACCURACY_WITHOUT_ADAPTERS[name]] == json.loads((SHIPPED / name / "adapters.json").read_text())["sizes"]


def test_format_1_opens(stored):
    loaded = vitdemo.load(stored)
    size = loaded.patch_sizes[-1]
    adapted, bare = (vitdemo.explain(loaded, DOG, size, adapted=choice) for choice in (True, False))
    assert adapted.adapted and not torch.equal(adapted.probabilities, bare.probabilities)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "newer vitdemo"),
        ({"digest": "0"}, "other weights"),
        ({"sizes": [7]}, "missing or damaged"),
        ({"sizes": 7}, "damaged"),
        ({"model": "../gone"}, "no longer there"),
        ({"model": "."}, "no longer there"),
    ],
)
def test_a_folder_that_cannot_be_used_is_refused_with_the_cause(stored, change, cause):
    record = stored / "adapters.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | change))
    with pytest.raises(vitdemo.InputError, match=cause):
        vitdemo.load(stored)
