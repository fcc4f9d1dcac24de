"""Bare files of weights, timm's folders, and the folders that `model.save()` writes."""

import argparse
import json
import os
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import timm
import torch
import torchvision
from safetensors.torch import save_file
from torch import nn
from typer.testing import CliRunner

import vitdemo
from tests.helpers import DOG, close, model, write_classes
from tests.helpers.foreign_models import ARCHITECTURE, assert_same_answer, load, random_model, trained, with_head
from vitdemo.cli import app

FORMAT_2 = Path(__file__).parent / "fixtures/run-format-2"
FIXTURE = Path(__file__).parent / "fixtures/model-format-1"


def prefixed(prefix, weights):
    return {prefix + name: tensor for name, tensor in weights.items()}


EXTRAS = {"args": argparse.Namespace(out=Path("runs")), "best": np.float64(0.9), "scores": np.ones(2, "f4"), "epoch": 3}
SAVED_AS = {
    "plain": lambda weights: weights,
    "by DataParallel": lambda weights: {"state_dict": prefixed("module.", weights), **EXTRAS},
    "compiled": lambda weights: {
        "model_state_dict": prefixed("module._orig_mod.", weights),
        "optimizer": {"state": {}},
    },
    "by Lightning": lambda weights: {"state_dict": prefixed("net.", weights)},
    "beside its average": lambda weights: {"model_ema": {key: 0 * weights[key] for key in weights}, "model": weights},
    "with the head outside": lambda weights: {
        key.replace("head.", "fc.1.") if key.startswith("head.") else f"backbone.{key}": weights[key] for key in weights
    },
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_weights_as_training_scripts_save_them(way, tmp_path):
    theirs = trained()
    torch.save(SAVED_AS[way](theirs.state_dict()), tmp_path / "best.pth")
    ours = load(tmp_path / "best.pth", architecture=ARCHITECTURE, labels=["a", "b", "c"])
    assert_same_answer(ours, theirs)
    assert ours.title == "best.pth" and len(ours.assumptions) == 2 + ("average" in way)


@pytest.mark.parametrize(
    "options", [{"img_size": 64}, {"in_chans": 1}, {"global_pool": "avg"}, {"num_classes": 1}], ids=str
)
def test_the_sizes_come_from_the_weights(options, tmp_path):
    theirs = trained(**options).half()
    save_file(theirs.state_dict(), tmp_path / "model.safetensors")
    task = "binary" if theirs.num_classes == 1 else None
    explanation = vitdemo.explain(load(tmp_path / "model.safetensors", architecture=ARCHITECTURE, task=task), DOG)
    logits = theirs.float()(explanation.pixels[None])[0]
    close(explanation.probabilities[-1], logits.sigmoid()[0] if len(logits) == 1 else logits.softmax(0)[-1])


@pytest.mark.slow
def test_torchvisions_weights(tmp_path):
    theirs = torchvision.models.vit_b_32(image_size=64, num_classes=4).eval()
    nn.init.normal_(theirs.heads.head.weight, std=0.05)
    torch.save(theirs.half().state_dict(), tmp_path / "a.pt")
    assert_same_answer(load(tmp_path / "a.pt", architecture="vit_b_32"), theirs.float())


def test_a_checkpoints_record_is_used_unless_the_caller_says_otherwise(tmp_path):
    file, weights = tmp_path / "last.pth.tar", trained(num_classes=1).state_dict()
    args = argparse.Namespace(model=ARCHITECTURE, mean=[0.25], std=None, crop_pct=None, interpolation="", bce_loss=True)
    torch.save({"arch": ARCHITECTURE, "args": args, "state_dict": weights}, file)
    ours = load(file)
    assert ours.task == "binary" and not ours.provenance.is_preprocessing_assumed
    assert (ours.preprocessing.mean, ours.preprocessing.std) == ((0.25,) * 3, trained().pretrained_cfg["std"])

    lightning = {"state_dict": weights, "hyper_parameters": {"mean": [120] * 3, "std": [60] * 3, "classes": ["a", "b"]}}
    torch.save(lightning, file)
    with pytest.raises(vitdemo.InputError, match="divide those for bytes"):
        load(file, architecture=ARCHITECTURE)
    ours = load(file, architecture=ARCHITECTURE, preprocessing=vitdemo.Preprocessing(0.4, 0.2))
    assert ours.labels == ("a", "b") and ours.preprocessing.mean == (0.4,) * 3


def test_weights_that_need_other_options_or_another_library_say_so(tmp_path):
    args = argparse.Namespace(model=ARCHITECTURE, model_kwargs={"checkpoint_path": str(tmp_path / "other.pth")})
    for saved, named in [
        (trained(init_values=0.1).state_dict(), r"blocks\.0\.ls1\.gamma.*other options"),
        (trained(qkv_bias=False).state_dict(), r"qkv\.bias.*other options"),
        ({"args": args, "state_dict": trained().state_dict()}, "the options “checkpoint_path”"),
        ({"model": {"net.vit.embeddings.patch_embeddings.projection.weight": torch.ones(1)}}, "a Transformers model"),
    ]:
        torch.save(saved, tmp_path / "a.pth")
        with pytest.raises(vitdemo.InputError, match=named):
            load(tmp_path / "a.pth", architecture=ARCHITECTURE)


def test_no_code_in_a_file_is_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    for saved in ({"model": trained().state_dict(), "note": Trap()}, trained()):
        torch.save(saved, tmp_path / "a.pth")
        with pytest.raises(vitdemo.InputError, match="holds a pickled"):
            load(tmp_path / "a.pth", architecture=ARCHITECTURE)
    assert not (tmp_path / "sprung").exists()


def test_a_file_that_does_not_fit_says_why(tmp_path):
    theirs, file = trained(), tmp_path / "a.pth"
    theirs.head = nn.Sequential(nn.Linear(64, 8), nn.ReLU(), nn.Linear(8, 2))
    torch.save(theirs.state_dict(), file)
    for architecture, named in [
        (None, "architecture="),
        (ARCHITECTURE, "do not say how such layers are joined"),
        ("vit_tiny_patch16_224", "does not fit vit_tiny"),
        ("vit_b_16", "not from torchvision"),
        ("nothing", "no architecture"),
        ("resnet18", "does not fit resnet18"),
    ]:
        with pytest.raises(vitdemo.InputError, match=named):
            load(file, architecture=architecture)
    file.write_bytes(file.read_bytes()[:5000])
    with pytest.raises(vitdemo.InputError, match="damaged"):
        load(file, architecture=ARCHITECTURE)
    with pytest.raises(vitdemo.InputError, match="There is no model"):
        load("tests/mistyped")


def test_a_single_output_on_the_command_line_and_in_the_app(tmp_path, monkeypatch):
    theirs = trained(num_classes=1)
    timm.models._hub.save_for_hf(theirs, tmp_path / "mine", model_config={"label_names": ["ill"]})
    command = ["explain", str(DOG), "--model", str(tmp_path / "mine"), "--json", "--precision", "fp32"]
    assert "--task binary" in str(CliRunner().invoke(app, command).exception)
    predictions = json.loads(CliRunner().invoke(app, [*command, "--task", "binary"]).stdout)["predictions"]
    expected = theirs(vitdemo.explain(load(theirs, task="binary"), DOG).pixels[None]).sigmoid().item()
    assert {each["label"]: each["probability"] for each in predictions}["ill"] == pytest.approx(expected, abs=1e-3)
    with pytest.raises(vitdemo.InputError, match="regression"):
        vitdemo.create_app([tmp_path / "mine"])
    create_app = Mock()
    monkeypatch.setattr("vitdemo.app.process_tuning.tune_process", Mock())
    monkeypatch.setattr("vitdemo.app.gradio_app.create_app", create_app)
    CliRunner().invoke(app, ["serve", "--model", "vit-ti16", "--model", str(tmp_path / "mine"), "--task", "binary"])
    published, own = create_app.call_args.args[0]
    assert published == "vit-ti16" and own.labels == ("not ill", "ill")

    photos = write_classes(tmp_path / "photos", count=1)
    command = ["adapt", str(tmp_path / "mine"), str(photos), "--out", str(tmp_path / "adapters"), "--steps", "1"]
    assert CliRunner().invoke(app, [*command, "--task", "binary"]).exit_code == 0
    assert load(tmp_path / "adapters").labels == ("not ill", "ill")


def test_a_folder_of_timms(tmp_path):
    theirs = trained()
    timm.models._hub.save_for_hf(theirs, tmp_path, model_config={"label_names": ["x", "y", "z"]})
    ours = load(tmp_path)
    assert_same_answer(ours, theirs)
    assert ours.labels == ("x", "y", "z")


SAVED = {
    "with adapters": lambda: model("vit-ti16", "auto"),
    "a run": lambda: load(FORMAT_2),
    "multi-label": lambda: load(
        with_head(nn.Sequential(nn.Linear(192, 5), nn.GELU(), nn.Linear(5, 3))), multi_label=True
    ),
    "rotary": lambda: load(random_model("eva02_tiny_patch14_224", {"num_classes": 1}), labels=["ill"], task="binary"),
}


@pytest.mark.parametrize("kind", SAVED)
def test_a_saved_model_is_the_same_model(kind, tmp_path):
    first = SAVED[kind]()
    first.save(tmp_path / "mine")
    again = vitdemo.load(tmp_path / "mine", first.precision, device="cpu")
    size = first.patch_sizes[-1]
    close(vitdemo.explain(again, DOG, size).probabilities, vitdemo.explain(first, DOG, size).probabilities)
    assert (again.labels, again.assumptions) == (first.labels, first.assumptions)
    assert torch.equal(again.provenance.learned.pictures.digests, first.provenance.learned.pictures.digests)


def test_saving_replaces_nothing_unasked(tmp_path):
    ours = load(trained())
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(vitdemo.InputError, match="already contains other files"):
        ours.save(tmp_path, overwrite=True)
    ours.save(tmp_path / "a")
    with pytest.raises(vitdemo.InputError, match="overwrite=True"):
        ours.save(tmp_path / "a")
    load(ours, labels=["p", "r", "s"]).save(tmp_path / "a", overwrite=True)
    assert load(tmp_path / "a").labels == ("p", "r", "s")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a", "notes.txt"]

    record = tmp_path / "a/vitdemo-model.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format": 99}))
    with pytest.raises(vitdemo.InputError, match="newer vitdemo"):
        load(tmp_path / "a")


def test_format_1_opens():
    ours = load(FIXTURE)
    assert ours.labels == ("ant", "bee", "cow") and ours.multi_label and ours.assumptions
    close(vitdemo.explain(ours, DOG).probabilities, torch.tensor([0.473, 0.4224, 0.5109]), 1e-3)


def test_format_1_opens_with_a_margin_no_final_norm_and_its_librarys_positions():
    """The expected scores are those of the CLIPForImageClassification that the folder was saved from."""
    ours, tensor = load(f"{FIXTURE}-optional-keys"), torch.linspace(-1, 1, 3 * 24 * 50).view(3, 24, 50)
    close(vitdemo.explain(ours, DOG, frame="crop").logits, torch.tensor([-3.3212, -4.1479, -2.3773]), 1e-3)
    close(vitdemo.explain(ours, tensor, normalised=True).logits, torch.tensor([-0.1624, 8.1003, 3.9373]), 1e-3)
