"""SigLIP and CLIP, whose classes are phrases."""

import json

import pytest
import tokenizers
import torch
import transformers
from PIL import Image
from playwright.sync_api import expect
from typer.testing import CliRunner

import vitdemo
from benchmarks.harness import ask, call, settled
from tests.helpers import DOG, PAIR, PARROT, close, model
from tests.helpers.foreign_models import SMALL, assert_same_answer, load, stirred
from tests.helpers.questions import COSTLY, answer_every_question
from vitdemo.cli import app
from vitdemo.loading import hub
from vitdemo.loading.catalogue import CATALOGUE

PHRASES = ["a cat", "a goldfish", "a dog"]
CLIP = "vit_base_patch32_clip_224.openai"


def save_tiny_model(kind, folder):
    """Saves a random CLIP or SigLIP, and returns it with its tokenizer. Like SigLIP 2's, that keeps capital letters."""
    words = ["[unknown]", "[end]", "this", "is", "a", "photo", "of", ".", "cat", "goldfish", "dog"]
    splitter = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: i for i, word in enumerate(words)}, words[0]))
    splitter.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    splitter.post_processor = tokenizers.processors.TemplateProcessing("$A [end]", special_tokens=[("[end]", 1)])
    tokenizer = transformers.TokenizersBackend(tokenizer_object=splitter, pad_token="[end]", model_max_length=16)
    text = SMALL | {"vocab_size": len(words), "max_position_embeddings": 16, "bos_token_id": 0, "eos_token_id": 1}
    torch.manual_seed(0)
    vision = SMALL | {"image_size": 64, "patch_size": 16}
    theirs = stirred(kind(kind.config_class(text_config=text, vision_config=vision, projection_dim=8)))
    for part in (theirs, tokenizer):
        part.save_pretrained(folder)
    return theirs, tokenizer


@pytest.fixture(scope="module")
def tiny_siglip(tmp_path_factory):
    folder = tmp_path_factory.mktemp("siglip")
    save_tiny_model(transformers.SiglipModel, folder)
    return load(folder)


def test_capital_letters_change_only_the_labels(tiny_siglip):
    lower, upper = (vitdemo.explain(tiny_siglip, DOG, classes=each) for each in ("a dog, a cat", "A Dog, a CAT"))
    close(upper.logits, lower.logits)
    assert upper.model.labels == ("A Dog", "a CAT") and lower.logits[0] != lower.logits[1]


def test_one_phrase_alone_has_a_fit_and_every_question_has_an_answer(tiny_siglip):
    explanation = vitdemo.explain(tiny_siglip, PAIR, classes="a cat")
    close(explanation.fit, explanation.with_classes(PHRASES).fit[:1])
    answer_every_question(explanation)


def test_a_subclass_with_a_classifier_has_its_own_classes_and_no_text():
    class Classifier(transformers.CLIPModel):
        def __init__(self, config):
            super().__init__(config)
            self.fc = torch.nn.Linear(8, 3)

        def forward(self, pixel_values):
            return self.fc(self.visual_projection(self.vision_model(pixel_values).pooler_output))

    config = transformers.CLIPConfig(text_config=SMALL, vision_config=SMALL | {"image_size": 64}, projection_dim=8)
    theirs = stirred(Classifier(config))
    assert not assert_same_answer(load(theirs), theirs).model.text


@pytest.mark.slow
def test_siglip_gives_transformers_probabilities():
    ours, entry = model("siglip-b16"), CATALOGUE["siglip-b16"]
    assert (ours.config, ours.preprocessing) == (entry.config, entry.preprocessing)
    explanation, folder = (
        vitdemo.explain(ours, PAIR, classes=PHRASES, template="{}"),
        hub.cached(entry.repository).parent,
    )
    inputs = transformers.AutoProcessor.from_pretrained(folder)(
        Image.open(PAIR), PHRASES, padding="max_length", return_tensors="pt"
    )
    with torch.no_grad():
        logits = transformers.AutoModel.from_pretrained(folder)(**inputs).logits_per_image[0]
    close(explanation.probabilities, logits.softmax(0), 1e-3)
    close(explanation.fit, logits.sigmoid(), 1e-4)
    assert not ours.labels


@pytest.mark.slow
def test_each_phrase_has_its_own_map_and_one_alone_has_a_fit():
    explanation = vitdemo.explain(model("siglip-b16"), PAIR, classes=PHRASES)
    assert explanation.class_map("a cat").argmax() % 14 < 7 <= explanation.class_map("a goldfish").argmax() % 14
    cat, bus = (explanation.with_classes([phrase]) for phrase in ("a cat", "a bus"))
    assert cat.class_map().argmax() % 14 < 7 and cat.fit > 100 * bus.fit
    answer_every_question(vitdemo.explain(model("siglip-b16"), PAIR, 56, classes="a cat"), but=COSTLY)


def test_new_phrases_rerun_only_the_text_side(tiny_siglip):
    passes, phrases, edits = [], ["a dog", "a photo"], vitdemo.Edits(erased=(1, 2))
    with tiny_siglip.vit.patch_embed.register_forward_hook(lambda *_: passes.append(1)):
        edited = vitdemo.explain(tiny_siglip, DOG, classes=PHRASES).edited(edits)
        passes.clear()
        again = edited.with_classes(phrases)
        untouched = again.untouched_probabilities
        assert not passes
    close(untouched, vitdemo.explain(tiny_siglip, DOG, classes=phrases).probabilities)
    close(again.probabilities, vitdemo.explain(tiny_siglip, DOG, edits=edits, classes=phrases).probabilities)


@pytest.mark.slow
def test_a_folders_names_are_its_phrases():
    assert vitdemo.evaluate(model("siglip-b16"), {"a_dog": [DOG], "a_parrot": [PARROT]}).accuracy == 1


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"classes": []}, "one or more phrases"),
        ({"classes": [3]}, "type int"),
        ({"classes": ["a cat " * 50]}, "too long"),
        ({"classes": ["a"], "template": "no place"}, "in place of the phrase"),
    ],
)
def test_phrases_that_cannot_be_read_are_refused(options, named, tiny_siglip):
    with pytest.raises(vitdemo.InputError, match=named):
        vitdemo.explain(tiny_siglip, DOG, **options)


def test_only_a_text_model_takes_classes():
    with pytest.raises(vitdemo.InputError, match="reads no text"):
        vitdemo.explain(model(), DOG, classes=PHRASES)


@pytest.mark.slow
def test_clip_by_its_name_has_the_activation_that_it_was_trained_with():
    explanation = vitdemo.explain(load(CLIP), DOG, classes=PHRASES)
    assert (
        explanation.model.config.activation == "quick_gelu"
        and explanation.top(1)[0].label == "a dog"
        and explanation.fit[2] > 0.24
    )


@pytest.mark.parametrize("kind", [transformers.CLIPModel, transformers.SiglipModel])
def test_a_model_from_transformers_and_saved_again(kind, tmp_path):
    theirs, tokenizer = save_tiny_model(kind, tmp_path / "theirs")
    load(tmp_path / "theirs").save(tmp_path / "ours")
    explanation = vitdemo.explain(load(tmp_path / "ours"), DOG, classes=PHRASES, template="{}")
    tokens = tokenizer(PHRASES, padding="max_length", return_tensors="pt").input_ids
    close(explanation.logits, theirs(tokens, explanation.pixels[None]).logits_per_image[0], 1e-4)
    smaller = torch.randn(1, 3, 32, 48)
    of_tensor = vitdemo.explain(explanation.model, smaller[0], normalised=True).with_classes(PHRASES, "{}")
    close(of_tensor.logits, theirs(tokens, smaller, interpolate_pos_encoding=True).logits_per_image[0], 1e-4)

    command = ["explain", str(DOG), "--model", str(tmp_path / "ours"), "--classes", "a cat, a dog", "--json"]
    predictions = json.loads(CliRunner().invoke(app, command).stdout)["predictions"]
    assert {each["label"] for each in predictions} == {"a cat", "a dog"} and "fit" in predictions[0]


@pytest.mark.slow
def test_typing_classes_on_the_page(visit, client):
    page = visit("?model=siglip-b16&example=dog&patch=16")
    box, rows = page.locator(".explore .phrases"), page.locator(".explore .class .name")
    assert "a happy dog" in box.input_value()
    expect(page.locator(".explore .model-note")).to_contain_text("compare only these phrases")
    box.fill("a <b>bus</b>, a dog, A dog")
    expect(rows).to_have_text(["a dog", "a <b>bus</b>"], timeout=30_000)
    rows.first.click()
    box.fill("a fox, a dog")
    expect(rows).to_have_text(["a dog", "a fox"], timeout=30_000)
    expect(page.locator(".explore .caption")).to_contain_text("evidence for “a dog”")
    page.wait_for_url("**classes=a+fox,a+dog*")
    assert visit(page.url[page.url.index("?") :]).locator(".explore .phrases").input_value() == "a fox, a dog"
    box.fill("a dog")
    expect(page.locator(".explore .classes")).to_contain_text("fit", timeout=30_000)
    settled(page)

    assert not ask(client, "show", model="siglip-b16")["classes"]  # nobody else's phrases
    assert "at most 100" in ask(client, "show", model="siglip-b16", phrases=["a"] * 101)["error"]
    [upload] = client.post("/gradio_api/upload", files={"files": DOG.read_bytes()}).json()
    file = {"path": upload, "meta": {"_type": "gradio.FileData"}}
    [record] = call(client, "compute_map", file, "siglip-b16", None, None, "a dog", {"classes": "a bus, a dog"})[-1]
    assert record["predictions"][0]["label"] == record["map"]["class"]["label"] == "a dog"
