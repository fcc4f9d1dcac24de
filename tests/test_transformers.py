"""Models from Transformers and torchvision, against those libraries themselves."""

import copy
import json

import peft
import pytest
import torch
import torchvision
import transformers
from PIL import Image
from torch import nn

import vitdemo
from tests.helpers import DOG, PAIR, close
from tests.helpers.foreign_models import SMALL, assert_same_answer, load, stirred
from tests.helpers.questions import COSTLY, answer_every_question
from tests.helpers.references import hooked_grad_cam, same_map, transformers_maps
from vitdemo.explaining.explanation import summary_of
from vitdemo.loading import hub

NAMES = {"id2label": {0: "ant", 1: "bee", 2: "cow"}, "image_size": 56, "patch_size": 14}
FAMILIES = {
    "vit": ("ViTForImageClassification", {}),
    "vit, no biases": ("ViTForImageClassification", {"qkv_bias": False, "hidden_act": "gelu_new"}),
    "vit, grey and wide": ("ViTForImageClassification", {"num_channels": 1, "image_size": (42, 70)}),
    "vit, multi-label": ("ViTForImageClassification", {"problem_type": "multi_label_classification"}),
    "deit": ("DeiTForImageClassification", {}),
    "deit with teacher": ("DeiTForImageClassificationWithTeacher", {}),
    "dinov2": ("Dinov2ForImageClassification", {}),
    "dinov2 with registers": ("Dinov2WithRegistersForImageClassification", {}),
    "dinov2, gated": ("Dinov2ForImageClassification", {"use_swiglu_ffn": True}),
}


def small_model(family="vit"):
    torch.manual_seed(0)
    name, options = FAMILIES[family]
    kind = getattr(transformers, name)
    return stirred(kind(kind.config_class(**SMALL | NAMES | options)))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_gives_its_own_answers_as_an_object_and_from_a_folder(family, tmp_path):
    theirs = small_model(family)
    theirs.save_pretrained(tmp_path)
    for source in (theirs, tmp_path):
        ours = load(source)
        explanation = assert_same_answer(ours, theirs)
        assert ours.labels == ("ant", "bee", "cow") and ours.multi_label == ("multi" in family)
        assert "normalisation is assumed" in repr(ours)
    answer_every_question(explanation, but=COSTLY)


@pytest.mark.parametrize("family", ["vit", "deit with teacher", "dinov2 with registers"])
def test_class_maps_are_those_of_a_plain_reference_on_the_source(family):
    theirs = small_model(family)
    explanation = vitdemo.explain(load(theirs), PAIR, frame="crop")
    for method, expected in transformers_maps(theirs, explanation, 1).items():
        same_map(explanation.class_map(1, method), expected)


@pytest.mark.parametrize(
    ("family", "processor", "options"),
    [
        ("vit", "ViTImageProcessor", {"size": {"height": 56, "width": 56}, "image_mean": [0.2, 0.3, 0.4]}),
        ("vit", "ViTImageProcessor", {"size": {"height": 56, "width": 56}, "do_normalize": False, "resample": 3}),
        ("vit", "ViTImageProcessor", {"size": {"height": 84, "width": 70}}),
        ("deit", "DeiTImageProcessor", {"size": {"height": 64, "width": 64}, "crop_size": 56}),
        ("dinov2", "BitImageProcessor", {"size": {"shortest_edge": 45}, "crop_size": 42}),
    ],
)
def test_a_folder_brings_its_own_preprocessing(family, processor, options, tmp_path):
    theirs, processor = small_model(family), getattr(transformers, processor)(**options)
    theirs.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    ours = load(tmp_path)
    for size in ((200, 131), (90, 163)):
        picture = Image.open(PAIR).resize(size)
        pixels = processor(picture, return_tensors="pt").pixel_values
        explanation = vitdemo.explain(ours, picture, frame="crop")
        close(explanation.pixels, pixels[0])
        close(explanation.probabilities, theirs(pixels, interpolate_pos_encoding=True).logits[0].softmax(0), 1e-4)
    assert not ours.assumptions and not load(type(theirs).from_pretrained(tmp_path)).assumptions


@pytest.mark.slow
def test_real_weights_by_their_name_on_the_hub():
    name, picture = "google/vit-base-patch16-224", Image.open(DOG).crop((0, 60, 512, 400))
    explanation = vitdemo.explain(load(name), picture)
    folder = hub.cached(name).parent
    theirs = transformers.AutoModelForImageClassification.from_pretrained(folder)
    with torch.no_grad():
        logits = theirs(**transformers.AutoImageProcessor.from_pretrained(folder)(picture, return_tensors="pt")).logits
    close(explanation.probabilities, logits[0].softmax(0), 1e-3)
    assert explanation.top(1)[0].label == theirs.config.id2label[int(logits.argmax())]


@pytest.mark.slow
def test_real_dinov2_gives_its_own_features():
    explanation = vitdemo.explain(load("hf-hub:facebook/dinov2-small"), PAIR, frame="crop")
    theirs = transformers.AutoModel.from_pretrained(hub.cached("facebook/dinov2-small").parent)
    close(
        explanation.features().flatten(0, 1), theirs(explanation.pixels[None]).last_hidden_state[0, 1:].detach(), 2e-3
    )
    assert explanation.grid == (16, 16) and not explanation.model.labels


@pytest.mark.parametrize("merge", ["merge_and_unload", "merge_adapter", "eval"])
def test_lora_counts_whether_it_is_merged_or_not(merge):
    plain = small_model()
    settings = peft.LoraConfig(
        target_modules=["q_proj", "v_proj", "projection"], modules_to_save=["classifier"], init_lora_weights=False
    )
    theirs = peft.get_peft_model(copy.deepcopy(plain), settings)
    theirs = getattr(theirs, merge)() or theirs
    explanation = assert_same_answer(load(theirs), theirs.eval())
    assert not torch.allclose(explanation.probabilities, vitdemo.explain(load(plain), PAIR).probabilities, atol=1e-3)


def test_wrappers_and_half_precision():
    theirs = small_model().bfloat16()
    ours = load(nn.DataParallel(torch.compile(theirs)))
    assert_same_answer(ours, theirs.float())
    assert ours.labels == ("ant", "bee", "cow")


@pytest.mark.parametrize("read", [lambda out: out.pooler_output, lambda out: out.last_hidden_state[:, 1:].mean(1)])
def test_a_backbone_inside_a_class_of_ones_own(read):
    class Mine(nn.Module):
        def __init__(self):
            super().__init__()
            self.backbone, self.fc = transformers.ViTModel(transformers.ViTConfig(**SMALL | NAMES)), nn.Linear(32, 4)

        def forward(self, x):
            return self.fc(read(self.backbone(x)))

    theirs = stirred(Mine())
    assert_same_answer(load(theirs), theirs)
    theirs.register_forward_hook(lambda _, __, scores: (scores[:, :2], scores))
    with pytest.raises(vitdemo.InputError, match="2 outputs that could be its scores"):
        load(theirs)


def test_what_cannot_be_run_is_named(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(vitdemo.InputError, match="is a “bert”"):
        load(tmp_path)
    small_model().vit.save_pretrained(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text()) | {"architectures": ["ViTForImageClassification"]}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(vitdemo.InputError, match=r"lack “classifier\.bias”"):
        load(tmp_path)
    theirs = small_model()
    theirs.vit.layers[1].mlp.register_forward_hook(lambda _, __, output: 2 * output)
    assert "vit.layers.1 gives other numbers" in " ".join(load(theirs).assumptions)


def test_clips_classifier_reads_the_patches_without_the_final_norm():
    config = transformers.CLIPConfig(vision_config=SMALL | {"image_size": 56, "patch_size": 14}, num_labels=3)
    theirs = stirred(transformers.CLIPForImageClassification(config))
    answer_every_question(assert_same_answer(load(theirs), theirs), but=COSTLY)


def test_a_classifier_that_was_replaced_without_its_config(tmp_path):
    theirs = small_model()
    theirs.classifier = nn.Linear(32, 5)
    theirs.save_pretrained(tmp_path)
    for source in (theirs, tmp_path):
        assert not assert_same_answer(load(source), theirs).model.has_class_names
    theirs.classifier = nn.Sequential(nn.Dropout(), nn.Linear(32, 5))
    theirs.save_pretrained(tmp_path)
    with pytest.raises(vitdemo.InputError, match=r"classifier .* was replaced by other layers"):
        load(tmp_path)


def test_the_config_says_what_the_outputs_mean():
    def with_config(outputs, **settings):
        theirs = small_model()
        theirs.classifier = nn.Linear(32, outputs)
        theirs.config.update({"id2label": {0: "ill"}} | settings)
        return theirs

    assert load(with_config(1, problem_type="multi_label_classification")).labels == ("not ill", "ill")
    assert load(with_config(1, id2label={0: "well", 1: "ill"})).labels == ("well", "ill")
    marked = with_config(1, problem_type="regression")  # Transformers sets it unasked
    assert load(marked, task="binary").task == "binary"
    assert load(marked).task == "regression" and load(marked).labels == ("ill",)
    assert load(with_config(2, problem_type="regression")).labels == ("value 0", "value 1")
    with pytest.raises(vitdemo.InputError, match='task="regression"'):
        load(with_config(1))


def test_a_processor_that_cannot_be_copied_needs_the_callers_preprocessing(tmp_path):
    small_model("dinov2").save_pretrained(tmp_path)
    transformers.BitImageProcessor(size={"shortest_edge": 56}, do_center_crop=False).save_pretrained(tmp_path)
    with pytest.raises(vitdemo.InputError, match=r"different sizes.*preprocessing="):
        load(tmp_path)
    assert load(tmp_path, preprocessing=vitdemo.Preprocessing(0.25, 0.5)).preprocessing.mean == (0.25,) * 3


@pytest.mark.parametrize("resample", [Image.Resampling.NEAREST, Image.Resampling.LANCZOS])
def test_rarer_ways_to_resize_agree_but_for_rounding(resample, tmp_path):
    processor = transformers.ViTImageProcessor(size={"height": 56, "width": 56}, resample=resample)
    for part in (small_model(), processor):
        part.save_pretrained(tmp_path)
    picture = Image.open(PAIR).resize((201, 131))
    difference = (
        vitdemo.explain(load(tmp_path), picture).pixels - processor(picture, return_tensors="pt").pixel_values[0]
    )
    assert difference.abs().mean() < 0.005


def test_evaluate_gives_the_librarys_answers_for_tensors_of_another_size():
    theirs, pixels = small_model(), torch.randn(8, 3, 28, 42)
    theirs.vit.embeddings.position_embeddings.normal_(std=5)
    sureness, answers = theirs(pixels, interpolate_pos_encoding=True).logits.softmax(1).max(1)
    all_wrong = torch.utils.data.TensorDataset(pixels, (answers + 1) % 3)
    review = vitdemo.evaluate(load(theirs), all_wrong, normalised=True)
    close(torch.tensor([each.probability for each in review.mistakes()]), sureness.sort(descending=True).values, 1e-3)
    close(review.explain(review.mistakes()[0]).probabilities.max(), sureness.max(), 1e-4)


def test_preprocessing_replaces_only_what_is_given():
    theirs = small_model()
    ours = load(theirs, preprocessing=vitdemo.Preprocessing(mean=[0.1, 0.2, 0.3], std=torch.tensor(0.25)))
    assert ours.preprocessing == vitdemo.Preprocessing((0.1, 0.2, 0.3), (0.25,) * 3, 1, "squash", "bilinear")
    assert not ours.assumptions
    with pytest.raises(vitdemo.InputError, match="divide those for bytes by 255"):
        vitdemo.Preprocessing(mean=(123, 116, 103), std=(58, 57, 57))


def test_torchvision_with_the_transform_of_its_published_weights():
    torch.manual_seed(0)
    theirs = stirred(
        torchvision.models.VisionTransformer(224, 32, 2, 12, 768, 64, num_classes=5, representation_size=9)
    )
    explanation = assert_same_answer(load(theirs), theirs)
    close(explanation.pixels, torchvision.models.ViT_B_32_Weights.DEFAULT.transforms()(Image.open(PAIR)))
    same_map(
        explanation.class_map(1, "gradcam"), hooked_grad_cam(theirs, theirs.encoder.layers[-1].ln_1, explanation, 1)
    )
    assert "(0.485, 0.456, 0.406)" in summary_of(explanation)["assumptions"][0]
