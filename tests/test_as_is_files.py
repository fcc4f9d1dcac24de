"""Networks that run as they are: opening their files, saving them and fine-tuning them."""

import json
import shutil
from functools import partial

import pytest
import timm
import torch
import torchvision
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file
from torch import nn
from typer.testing import CliRunner

import vitdemo
from tests.helpers import DOG, FIXTURES
from tests.helpers.as_is_networks import HALVES, assert_same_answer, outputs_of, own_cnn, tiny_convnext, tiny_swin
from tests.helpers.foreign_models import load
from vitdemo.cli import app
from vitdemo.errors import InputError


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_a_folder_of_transformers_brings_its_names_and_its_processor(tmp_path):
    theirs = tiny_swin(id2label={0: "cat", 1: "dog"}, problem_type="multi_label_classification")
    theirs.save_pretrained(tmp_path)
    processor = transformers.ViTImageProcessor(size={"height": 64, "width": 64}, image_mean=[0.3] * 3)
    processor.save_pretrained(tmp_path)
    model = load(tmp_path)
    assert (model.labels, model.multi_label, model.assumptions) == (("cat", "dog"), True, ())
    expected = theirs(**processor(Image.open(DOG), return_tensors="pt")).logits[0]
    torch.testing.assert_close(vitdemo.explain(model, DOG).outputs, expected, atol=1e-3, rtol=0)


def with_dropout(theirs):
    theirs.head.fc = nn.Sequential(nn.Dropout(), nn.Linear(theirs.head.fc.in_features, 3))
    return theirs


@pytest.mark.parametrize(
    ("architecture", "make", "wrap"),
    [
        ("test_convnext", tiny_convnext, lambda weights: weights),
        ("test_convnext", lambda: with_dropout(tiny_convnext(in_chans=1)), lambda weights: {"model": weights}),
        (
            "squeezenet1_1",
            partial(torchvision.models.squeezenet1_1, num_classes=4),
            lambda weights: {"state_dict": {f"net.module.{name}": each for name, each in weights.items()}},
        ),
    ],
)
def test_a_checkpoint_opens_with_its_architecture_and_saves(tmp_path, architecture, make, wrap):
    theirs = make()
    torch.save(wrap(theirs.state_dict()), tmp_path / "best.pth")
    model = load(tmp_path / "best.pth", architecture=architecture, image_size=64)
    assert_same_answer(model, theirs)
    model.save(tmp_path / "saved")
    assert_same_answer(load(tmp_path / "saved"), theirs)
    with pytest.raises(InputError, match=r"best\.pth"):
        load(tmp_path / "best.pth", architecture="test_resnet")


@pytest.mark.parametrize(
    "make", [tiny_swin, tiny_convnext, partial(torchvision.models.shufflenet_v2_x0_5, num_classes=3)]
)
def test_a_library_network_is_saved_by_name(tmp_path, make):
    model = vitdemo.load(theirs := make(), preprocessing=HALVES, image_size=64)
    model.save(tmp_path)
    again = load(tmp_path)
    assert (again.config, again.labels, again.preprocessing) == (model.config, model.labels, model.preprocessing)
    assert_same_answer(again, theirs)


@pytest.mark.parametrize(
    "make",
    [own_cnn, lambda: with_dropout(tiny_convnext()), partial(tiny_convnext, act_layer="relu", ls_init_value=1.0)],
)
def test_what_cannot_be_built_by_name_is_not_saved(tmp_path, make):
    with pytest.raises(InputError, match=r"cannot save .* because .* state_dict\(\)"):
        load(make(), image_size=64).save(tmp_path / "saved")
    assert not (tmp_path / "saved").exists()


@pytest.mark.parametrize(
    "blueprint",
    [
        {"library": "timm", "architecture": "local-dir:.", "options": "{}"},
        {"library": "timm", "architecture": "test_convnext", "options": '{"checkpoint_path": "x.pth"}'},
        {"library": "torchvision", "architecture": "resnet18", "options": '{"weights": "DEFAULT"}'},
        {"library": "transformers", "architecture": "AutoModel", "options": '{"model_type": "swin"}'},
    ],
)
def test_a_saved_record_cannot_make_a_library_open_anything_else(tmp_path, blueprint):
    record = shutil.copytree(FIXTURES / "model-format-2", tmp_path / "saved") / "vitdemo-model.json"
    saved = json.loads(record.read_text())
    saved["as_is"]["blueprint"] = blueprint
    record.write_text(json.dumps(saved))
    with pytest.raises(InputError, match=r"no architecture|does not take the options"):
        load(record.parent)


@pytest.mark.parametrize("folder", ["model-format-2", "run-format-3"])
def test_stored_networks_still_give_their_answers(folder):
    expected = json.loads((FIXTURES / "as-is-outputs.json").read_text())[folder]
    assert outputs_of(load(FIXTURES / folder))[1].outputs.tolist() == pytest.approx(expected, abs=1e-3)


def test_a_cnn_that_an_older_vitdemo_saved_still_opens(tmp_path):
    theirs, folder = timm.create_model("test_resnet", num_classes=2), tmp_path / "old"
    shutil.copytree(FIXTURES / "model-format-1", folder)
    record = json.loads((folder / "vitdemo-model.json").read_text())
    cnn = {"architecture": "test_resnet", "image_size": 64, "patch_size": 32, "classes": 2}
    record |= {"vit": None, "cnn": cnn, "labels": ["a", "b"], "adapter_sizes": []}
    record["preprocessing"] = {"mean": [0.5] * 3, "std": [0.5] * 3}
    (folder / "vitdemo-model.json").write_text(json.dumps(record))
    learned = {name: each for name, each in load_file(folder / "weights.safetensors").items() if "learned/" in name}
    save_file(learned | {f"model/{name}": each for name, each in theirs.state_dict().items()}, tmp_path / "weights")
    (tmp_path / "weights").replace(folder / "weights.safetensors")
    assert_same_answer(load(folder), theirs)


@pytest.fixture
def colours(tmp_path):
    for name, colour in (("red", (220, 30, 30)), ("blue", (30, 30, 220))):
        (tmp_path / "data" / name).mkdir(parents=True)
        for number in range(8):
            pixels = torch.tensor(colour) + torch.randint(-30, 30, (8, 8, 3))
            Image.fromarray(pixels.byte().numpy()).resize((48, 48)).save(tmp_path / "data" / name / f"{number}.png")
    return tmp_path / "data"


def test_a_new_head_is_fitted_saved_and_opened_again(tmp_path, colours):
    run = vitdemo.finetune(colours, tmp_path / "run", load(tiny_swin()))
    model = load(tmp_path / "run")
    assert model.labels == ("blue", "red") and run.record.history[-1].val_accuracy == 1
    explanation = vitdemo.explain(model, Image.new("RGB", (50, 50), (230, 20, 20)))
    assert explanation.top(1)[0].label == "red" and vitdemo.explain(model, DOG).class_map().std() > 0
    model.save(tmp_path / "saved")
    assert torch.equal(outputs_of(load(tmp_path / "saved"))[1].outputs, outputs_of(model)[1].outputs)


def test_fine_tuning_says_what_it_cannot_do(tmp_path, colours):
    with pytest.raises(InputError, match="trains only its classifier"):
        vitdemo.finetune(colours, tmp_path / "run", tiny_swin(), "full")
    with pytest.raises(InputError, match="never code"):
        vitdemo.finetune(colours, tmp_path / "run", own_cnn())


def test_one_command_leads_from_a_checkpoint_to_a_report(tmp_path, colours):
    torch.save(tiny_convnext(2).state_dict(), tmp_path / "best.pth")
    options = ["--architecture", "test_convnext", "--image-size", "64", "--out", str(tmp_path / "report.html")]
    result = CliRunner().invoke(app, ["evaluate", str(tmp_path / "best.pth"), str(colours), *options])
    assert result.exit_code == 0, result.exception
    assert (tmp_path / "report.html").stat().st_size
