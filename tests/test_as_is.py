"""Networks that run as they are: opening them, their frames, threads, precision, saving and fine-tuning."""

import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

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
from benchmarks import families
from vitdemo.cli import app
from vitdemo.errors import InputError
from vitdemo.loading.catalogue import CATALOGUE
from vitdemo.model import bf16_layers
from vitdemo.model.hardware import cpu_has_bf16

DOG = vitdemo.EXAMPLES / "dog.jpg"
FIXTURES = Path(__file__).parent / "fixtures"
HALVES = vitdemo.Preprocessing(0.5, 0.5)
load = partial(vitdemo.load, precision="fp32", device="cpu")
needs_bf16 = pytest.mark.skipif(not cpu_has_bf16(), reason="This CPU has no bf16.")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def own_cnn(outputs=5, *ending, channels=3):
    features = [nn.Conv2d(channels, 8, 3, 2), nn.BatchNorm2d(8), nn.ReLU(), nn.Conv2d(8, 8, 3, 2), nn.Dropout(0.5)]
    return nn.Sequential(*features, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, outputs), *ending)


def tiny_swin(**settings):
    sizes = {"image_size": 64, "embed_dim": 8, "depths": [2, 2], "num_heads": [1, 2], "window_size": 4}
    return transformers.SwinForImageClassification(transformers.SwinConfig(**sizes, **settings)).eval()


def tiny_convnext(classes=5, **options):
    return timm.create_model("test_convnext", num_classes=classes, **options).eval()


def outputs_of(model, size=None):
    """Returns random pixels of the model's input size, and the model's outputs for them."""
    shape = len(model.preprocessing.mean), *(size or model.config.input_size)
    pixels = torch.randn(shape, generator=torch.Generator().manual_seed(1))
    return pixels[None], vitdemo.explain(model, pixels, normalised=True)


def assert_same_answer(model, theirs, size=None):
    pixels, explanation = outputs_of(model, size)
    with torch.no_grad():
        expected = theirs.eval()(pixels)
    torch.testing.assert_close(explanation.outputs, getattr(expected, "logits", expected)[0], atol=1e-4, rtol=1e-4)


def test_a_module_runs_on_a_copy_and_is_left_as_it_was():
    theirs = own_cnn().train()
    model = load(theirs, labels=list("abcde"), preprocessing=HALVES, image_size=48)
    assert theirs.training and all(weight.requires_grad for weight in theirs.parameters())
    assert (model.labels, model.assumptions, model.config.input_size) == (tuple("abcde"), (), (48, 48))
    assert_same_answer(model, theirs)
    before = outputs_of(model)[1].outputs
    theirs[0].weight.data.zero_()
    assert torch.equal(outputs_of(model)[1].outputs, before)


def test_what_had_to_be_assumed_is_said():
    said = " ".join(load(own_cnn()).assumptions)
    assert "normalisation is assumed" in said and "assumed to be 224 × 224" in said


def test_a_network_with_one_input_size_gets_it_and_any_other_keeps_the_shape_of_the_picture():
    wide = Image.open(DOG).resize((600, 300))
    fixed = load(nn.Sequential(nn.Conv2d(1, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(4 * 26 * 26, 10)))
    assert fixed.has_fixed_grid and vitdemo.explain(fixed, wide).pixels.shape == (1, 28, 28)
    free = load(own_cnn())
    assert vitdemo.explain(free, wide).pixels.shape == (3, 160, 320)
    assert vitdemo.explain(free, wide, frame="crop").pixels.shape == (3, 224, 224)
    assert vitdemo.explain(free, wide.resize((3000, 10))).pixels.shape == (3, 128, 384)


def test_a_deep_network_with_a_small_input_reads_the_whole_of_a_wide_picture():
    explanation = vitdemo.explain(load(tiny_convnext(), image_size=64), Image.open(DOG).resize((600, 300)))
    assert explanation.pixels.shape == (3, 64, 64)


@pytest.mark.parametrize("size", [(67, 67), (40, 72)])
def test_a_size_that_is_not_whole_cells_or_not_square_is_kept(size):
    model = load(theirs := own_cnn(), image_size=size)
    assert_same_answer(model, theirs)
    explanation = vitdemo.explain(model, DOG, frame="crop", edits=vitdemo.Edits(erased=(3,), shuffle=1))
    assert explanation.pixels.shape[1:] == size and explanation.class_map().shape == explanation.grid


@pytest.mark.parametrize("ending", [nn.Softmax(1), nn.LogSoftmax(1), nn.Sigmoid()])
def test_a_final_softmax_or_sigmoid_is_not_applied_twice(ending):
    model = load(theirs := own_cnn(5, ending).eval(), image_size=32)
    pixels, explanation = outputs_of(model)
    expected = theirs(pixels)[0].exp() if isinstance(ending, nn.LogSoftmax) else theirs(pixels)[0]
    torch.testing.assert_close(explanation.probabilities, expected)
    assert model.multi_label == isinstance(ending, nn.Sigmoid) and explanation.class_map().std() > 0


class Mine(nn.Module):
    """A small CNN that returns what `finish` makes of its logits and its features."""

    def __init__(self, finish, outputs=5):
        super().__init__()
        self.body, self.head, self.finish = own_cnn()[:-1], nn.Linear(8, outputs), finish

    def forward(self, x):
        features = self.body(x)
        return self.finish(self.head(features), features)


@pytest.mark.parametrize(
    "finish", [lambda z, f: (z, f), lambda z, f: {"embedding": f, "pred": z}, lambda z, f: (z.argmax(1), z)]
)
def test_the_scores_are_found_among_other_outputs(finish):
    model = load(theirs := Mine(finish))
    theirs.finish = lambda z, f: z
    assert_same_answer(model, theirs)


@pytest.mark.parametrize(
    ("finish", "outputs"),
    [
        (lambda z, f: (z.softmax(1) + (3 * z).softmax(1)) / 2, 5),
        (lambda z, f: z.exp() / z.exp().sum(1, keepdim=True), 5),
        (lambda z, f: torch.softmax(input=z, dim=1), 5),
        (lambda z, f: (z.sigmoid() + (3 * z).sigmoid()) / 2, 5),
        (lambda z, f: (z.sigmoid() + (3 * z).sigmoid()).squeeze() / 2, 1),
    ],
)
def test_probabilities_are_kept_however_they_were_computed(finish, outputs):
    model = load(theirs := Mine(finish, outputs).eval(), image_size=32)
    pixels, explanation = outputs_of(model)
    torch.testing.assert_close(explanation.probabilities[-outputs:], theirs(pixels).flatten())
    assert explanation.class_map().std() > 0


def test_a_network_whose_activations_are_sigmoids_has_a_class_map():
    layers = [nn.Sigmoid() if isinstance(layer, nn.ReLU | nn.Dropout) else layer for layer in own_cnn()]
    assert outputs_of(load(nn.Sequential(*layers), image_size=32))[1].class_map().std() > 0


def test_one_output_needs_its_task():
    theirs = own_cnn(1).eval()
    with pytest.raises(InputError, match="single output"):
        load(theirs, image_size=32)
    pixels, explanation = outputs_of(load(theirs, image_size=32, task="binary", labels=["healthy", "ill"]))
    torch.testing.assert_close(explanation.probabilities[1], theirs(pixels).sigmoid()[0, 0])


def test_a_module_that_normalises_by_itself_is_not_normalised_twice():
    theirs = nn.Sequential(torchvision.transforms.Normalize([0.5] * 3, [0.25] * 3), own_cnn())
    with pytest.raises(InputError, match="normalises the pixels itself"):
        load(theirs, image_size=32)
    assert_same_answer(load(theirs, image_size=32, preprocessing=vitdemo.Preprocessing(0, 1)), theirs)


class WithMirrorImage(nn.Sequential):
    def forward(self, x):
        return self[0](x) + self[0](x.flip(3))


class Noisy(nn.Module):
    def forward(self, x):
        return nn.functional.dropout(x, 0.5)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: nn.Conv2d(3, 4, 3), r"returns a tensor of the shape \[2, 4, 222, 222\]"),
        (lambda: own_cnn(5, Noisy()), "change from one pass to the next"),
        (lambda: nn.Sequential(nn.Conv2d(3, 2, 3), nn.Flatten(), nn.Linear(7, 2)), "load it with image_size"),
        (nn.Flatten, "has no weights"),
        (lambda: WithMirrorImage(own_cnn()), "several views"),
        (lambda: own_cnn(5, nn.LazyLinear(2)), "lazy layer"),
        (lambda: Mine(lambda z, f: (z, -z)), "2 outputs that could be its scores"),
    ],
)
def test_what_is_no_classifier_is_refused_with_the_cause(make, cause):
    with pytest.raises(InputError, match=cause):
        load(make())


def test_what_needs_attention_says_why_it_is_off():
    model = load(tiny_swin())
    explanation, no_positions = vitdemo.explain(model, DOG), vitdemo.Edits(positions=False)
    for ask in (
        explanation.rollout,
        partial(explanation.edited, no_positions),
        partial(vitdemo.explain, model, DOG, 8),
    ):
        with pytest.raises(InputError, match="is not a plain ViT"):
            ask()


def test_threads_share_a_network_that_changes_itself_in_a_pass():
    """Transformers' Swin shrinks its windows for a small picture, and leaves them so."""
    model = load(tiny_swin())
    pictures = [Image.open(DOG).resize(size) for size in ((90, 30), (64, 64), (30, 90), (50, 70))] * 2

    def answer(picture):
        explanation = vitdemo.explain(model, picture)
        return explanation.outputs, explanation.class_map()

    alone = list(map(answer, pictures))
    with ThreadPoolExecutor(4) as threads:
        torch.testing.assert_close(list(threads.map(answer, pictures)), alone)
    torch.testing.assert_close(answer(pictures[1]), alone[1])
    assert not any(part._forward_hooks for part in model.network.modules())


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


@needs_bf16
def test_bf16_is_used_only_where_it_keeps_the_answers():
    theirs = tiny_swin(num_labels=3)
    assert vitdemo.load(theirs, device="cpu").precision == "bf16"
    theirs.classifier.weight.data *= 1e6
    assert vitdemo.load(theirs, device="cpu").precision == "fp32"
    assert vitdemo.load(own_cnn(), device="cpu", image_size=32).precision == "fp32"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["swin-t", "convnext-t", "resnet50"])
def test_the_catalogue_has_what_is_measured_and_gives_timms_answers(name):
    entry, model, quick = CATALOGUE[name], load(name), vitdemo.load(name, device="cpu")
    by_timms_name = load(entry.weights)
    assert vars(by_timms_name.config) | {"patch_size": model.patch_size} == vars(model.config)
    assert (by_timms_name.preprocessing, round(model.parameters / 1e6, 1)) == (model.preprocessing, entry.parameters)
    theirs = timm.create_model(entry.weights, pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(theirs))
    for photo in sorted(vitdemo.EXAMPLES.glob("*.jpg")):
        explanation = vitdemo.explain(model, photo, frame="crop")
        with torch.no_grad():
            expected = theirs(transform(Image.open(photo).convert("RGB"))[None])[0]
        torch.testing.assert_close(explanation.outputs, expected, atol=1e-3, rtol=0)
        change = vitdemo.explain(quick, photo, frame="crop").probabilities - explanation.probabilities
        assert change.abs().max() <= bf16_layers.MOST_CHANGE


@pytest.mark.slow
@pytest.mark.parametrize("name", random.Random(0).sample(sorted(families.makers()), 12))
def test_a_sample_of_all_families_gives_its_own_outputs_and_a_map(name):
    verdict, details = families.outcome(families.makers()[name])
    assert verdict == "passed", details
