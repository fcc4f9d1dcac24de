"""A model gives its own library's answer and class names, or is refused with the cause.

Each seed draws a tiny model, with options, a head, wrappers, class names and a way to hand it over. Some draws are
things that vitdemo cannot run, and those say which words the refusal must have. All others must load and agree.
"""

import argparse
import json
import random
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import peft
import pytest
import timm
import torch
import torchvision
import transformers
from PIL import Image
from torch import nn

import vitdemo
from tests.helpers import PAIR, close
from tests.helpers.foreign_models import ARCHITECTURE, load, stirred
from vitdemo.model import blueprint

NAMES = ("ant", "bee", "cow")
NUMBERS = ("class 0", "class 1", "class 2")
PHOTO = Image.open(PAIR).reduce(3)


@dataclass
class Case:
    source: Any  # what vitdemo.load gets
    logits: Callable  # the library's, from a batch of pixels
    transform: Callable | None  # the library's, from a picture to pixels, if it is recorded with the model
    size: tuple[int, int]
    labels: tuple[str, ...] = NUMBERS
    options: dict = field(default_factory=dict)
    causes: list[str] = field(default_factory=list)  # a refusal must match one of these
    as_is: list[str] = field(default_factory=list)  # it runs as it is, and must say one of these
    logits_at_any_size: Callable | None = None
    other_size: tuple[int, int] = (0, 0)


def draw(rng, usable, refused=(), risk=0.12):
    """Returns a usable choice and no causes, or now and then a choice that our ViT lacks, and its cause."""
    if refused and rng.random() < risk:
        choice, cause = rng.choice(refused)
        return choice, [cause]
    return rng.choice(usable), []


def logits_of(output):
    return getattr(output, "logits", output)


class WithTemperature(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner, self.temperature = inner, nn.Parameter(torch.tensor(1.7))

    def forward(self, pixels):
        return logits_of(self.inner(pixels)) / self.temperature


class WithHead(nn.Module):
    def __init__(self, backbone, read, width):
        super().__init__()
        self.backbone, self.read = backbone, read
        self.head = stirred(nn.Sequential(nn.Linear(width, 9), nn.GELU(), nn.Linear(9, 3)))

    def forward(self, pixels):
        return {"loss": None, "logits": self.head(self.read(self.backbone, pixels))}


def wrapped(rng, case):
    """Puts a model in memory inside one of the wrappers that keep its classes."""
    inner, kind = case.source, rng.choice(["none", "parallel", "sequence", "temperature"])
    if rng.random() < 0.08:
        case.source = nn.Sequential(torchvision.transforms.Normalize([0.4], [0.2]), inner)
        case.causes.append("normalises the pixels itself")
    elif rng.random() < 0.08:
        name, weight = rng.choice(
            [each for each in inner.named_parameters() if "fc1" in each[0] or "mlp.0" in each[0]]
            or [*inner.named_parameters()][-1:]
        )
        weight.data.view(-1)[0] = torch.nan
        case.causes.append(f"{name} holds values that are not numbers")
    elif kind == "temperature":
        case.source = case.logits = WithTemperature(inner)
        case.logits_at_any_size = None
    elif kind != "none":
        case.source = nn.DataParallel(inner) if kind == "parallel" else nn.Sequential(inner)
    return case


def with_own_head(rng, case, backbone, reads, width):
    """The backbone's names are those of its former classes, so the new head's are only numbers unless it names them."""
    own = WithHead(backbone, rng.choice(reads), width).eval()
    labels = rng.choice([NUMBERS, NAMES[::-1]])
    if labels != NUMBERS:
        own.class_to_idx = {name: index for index, name in enumerate(labels)}
    return Case(own, lambda pixels: own(pixels)["logits"], case.transform, case.size, labels, as_is=case.as_is)


TIMM_OPTIONS = [
    {}, {"global_pool": "avg"}, {"global_pool": "avg", "fc_norm": False}, {"class_token": False, "global_pool": "avg"},
    {"class_token": False, "global_pool": "map"}, {"reg_tokens": 2}, {"no_embed_class": True}, {"pre_norm": True},
    {"final_norm": False}, {"qkv_bias": False}, {"proj_bias": False}, {"init_values": 0.5}, {"pos_embed": "none"},
    {"act_layer": "gelu_tanh"}, {"act_layer": "quick_gelu"}, {"fc_norm": True}, {"drop_path_rate": 0.2},
]  # fmt: skip
TIMM_AS_IS = [
    ({"qk_norm": True}, "qk_norm|q_norm|k_norm"),
    ({"scale_mlp_norm": True}, "scale_mlp_norm"),
    ({"scale_attn_norm": True}, "scale_attn_norm"),
    ({"embed_norm_layer": "layernorm"}, "embed_norm_layer"),
    ({"act_layer": "relu"}, "ReLU"),
    ({"norm_layer": "rmsnorm"}, "RmsNorm"),
    ({"global_pool": "max"}, "global_pool"),
    ({"global_pool": "avg", "pool_include_prefix": True}, "pool_include_prefix"),
]


def timm_case(rng, folder):
    options, causes = draw(rng, TIMM_OPTIONS, TIMM_AS_IS)
    size = rng.choice([(48, 48), (48, 48), (32, 64), (54, 54)])
    options = {"depth": 2, "img_size": size, "dynamic_img_size": False, **options}
    theirs = stirred(timm.create_model(ARCHITECTURE, num_classes=3, **options))
    data = {"mean": (0.2, 0.3, 0.4), "std": (0.3, 0.2, 0.1), "crop_pct": rng.choice([0.8, 0.875, 1.0])}
    data |= {"crop_mode": rng.choice(["center", "squash"]), "interpolation": rng.choice(["bilinear", "bicubic"])}
    case = Case(theirs, theirs, timm.data.create_transform((3, *size), **data), size, NAMES, as_is=causes)
    if size != (54, 54):
        case.logits_at_any_size = timm.create_model(ARCHITECTURE, num_classes=3, **options | {"dynamic_img_size": True})
        case.logits_at_any_size.eval().load_state_dict(theirs.state_dict())
        case.other_size = rng.choice([(32, 32), (80, 48)])

    road = rng.choice(["object", "own head", "folder", "checkpoint", "transformers", "transformers folder"])
    if road == "checkpoint":
        case.source = folder / "model_best.pth.tar"
        last = {key: 0 * weight for key, weight in theirs.state_dict().items()}
        args = argparse.Namespace(model=ARCHITECTURE, model_kwargs=options, gp=None, **data)
        saved = {"arch": ARCHITECTURE, "args": args, "state_dict": last, "state_dict_ema": theirs.state_dict()}
        torch.save(saved | {"class_names": list(NAMES)}, case.source)
        # A file may set only the options on our list. The others are refused by name.
        case.causes = [name for name in options if name not in blueprint.TIMM_OPTIONS and name != "drop_path_rate"]
        return case
    theirs.pretrained_cfg |= data | {"input_size": (3, *size)}
    if road == "folder":
        timm.models._hub.save_for_hf(theirs, folder, model_config={"label_names": NAMES}, model_args=options)
        case.source = folder
        return case
    if road.startswith("transformers"):
        config = transformers.TimmWrapperConfig(
            architecture=ARCHITECTURE, model_args=options, id2label=dict(enumerate(NAMES))
        )
        config.pretrained_cfg = {key: value for key, value in theirs.pretrained_cfg.items() if key != "num_classes"}
        case.source = transformers.TimmWrapperForImageClassification(config).eval()
        case.source.timm_model.load_state_dict(theirs.state_dict())
        if road == "transformers":
            return wrapped(rng, case)
        case.source.save_pretrained(folder)
        case.source = folder
        return case
    theirs.pretrained_cfg["label_names"] = list(NAMES)
    if road == "object":
        return wrapped(rng, case)
    reads = [
        lambda vit, pixels: vit.forward_head(vit.forward_features(pixels), pre_logits=True),
        lambda vit, pixels: vit.forward_features(pixels)[:, vit.num_prefix_tokens :].mean(1),
    ]
    return with_own_head(rng, case, theirs, reads, theirs.embed_dim)


CLASSIFIERS = [
    "ViTForImageClassification", "DeiTForImageClassification", "DeiTForImageClassificationWithTeacher",
    "Dinov2ForImageClassification", "Dinov2WithRegistersForImageClassification", "SiglipForImageClassification",
    "CLIPForImageClassification",
]  # fmt: skip
SQUARE = {"height": 56, "width": 56}
PROCESSORS = [
    ("ViTImageProcessor", {"size": SQUARE, "image_mean": [0.2, 0.3, 0.4]}),
    ("ViTImageProcessor", {"size": {"height": 28, "width": 112}, "do_normalize": False}),
    ("ViTImageProcessor", {"size": SQUARE, "resample": 3}),
    ("ViTImageProcessor", {"size": SQUARE, "do_pad": True}),
    ("SiglipImageProcessor", {"size": {"height": 62, "width": 62}}),
    ("DeiTImageProcessor", {"size": {"height": 65, "width": 65}, "crop_size": SQUARE}),
    ("BitImageProcessor", {"size": {"shortest_edge": 49}, "crop_size": {"height": 45, "width": 45}}),
    ("CLIPImageProcessor", {"size": {"shortest_edge": 56}, "crop_size": SQUARE}),
    ("ConvNextImageProcessor", {"size": {"shortest_edge": 56}, "crop_pct": 0.8}),
    ("PoolFormerImageProcessor", {"size": {"shortest_edge": 56}, "crop_size": SQUARE, "crop_pct": 0.9}),
]
PROCESSORS_REFUSED = [
    (("ViTImageProcessor", {"size": {"height": 42, "width": 42}, "do_pad": True, "pad_size": SQUARE}), "do_pad"),
    (("MobileViTImageProcessor", {"size": {"shortest_edge": 60}, "crop_size": SQUARE}), "do_flip_channel_order"),
]
NAME_RECORDS = [
    {"id2label": dict(enumerate(NAMES))},
    {"id2label": {str(index): NAMES[index] for index in (2, 0, 1)}},
    {"num_labels": 3, "label2id": {name: str(index) for index, name in enumerate(NAMES)}},
    {"num_labels": 3},
]


class OwnClassifier(transformers.ViTPreTrainedModel):
    def __init__(self, config):
        super().__init__(config)
        self.backbone, self.fc = transformers.ViTModel(config), nn.Linear(config.hidden_size, 3)
        self.post_init()

    def forward(self, pixel_values):
        return self.fc(self.backbone(pixel_values).pooler_output)


class ViTWithOwnLayer(transformers.ViTModel):
    def __init__(self, config):
        super().__init__(config)
        self.fc = nn.Linear(config.hidden_size, 3)

    def forward(self, pixel_values):
        return self.fc(super().forward(pixel_values).last_hidden_state[:, 0])


def transformers_case(rng, folder):
    road = rng.choice(["object", "lora", "own head", "subclass", "folder", "folder", "folder"])
    name = "ViTForImageClassification" if road == "subclass" else rng.choice(CLASSIFIERS)
    kind = getattr(transformers, name)
    options, causes = draw(
        rng, [{}, {"hidden_act": "gelu_new"}, {"layer_norm_eps": 1e-3}], [({"hidden_act": "relu"}, "hidden_act")]
    )
    side = rng.choice([56, 56, 62])
    options = {"num_hidden_layers": 2, "hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 24} | options
    options |= {"image_size": side, "patch_size": 14}
    config = (
        kind.config_class(vision_config=options)
        if name.startswith(("CLIP", "Siglip"))
        else kind.config_class(**options)
    )
    record = rng.choice(NAME_RECORDS)
    for key, value in record.items():
        setattr(config, key, value)
    labels = NUMBERS if record == {"num_labels": 3} else NAMES
    theirs = stirred((rng.choice([OwnClassifier, ViTWithOwnLayer]) if road == "subclass" else kind)(config))
    case = Case(theirs, lambda pixels: logits_of(theirs(pixels)), None, (side, side), labels, as_is=causes)
    if road == "subclass":
        return wrapped(rng, case)
    if road == "own head":
        tower = getattr(theirs, "vision_model", theirs.base_model)
        reads = [lambda vit, pixels: vit(pixels).last_hidden_state[:, vit_prefix(vit) :].mean(1)]
        if name.startswith(("CLIP", "Siglip", "Dinov2")):
            reads.append(lambda vit, pixels: vit(pixels).pooler_output)
        if name.startswith("DeiT"):
            case.as_is.append("distillation token")
        return with_own_head(rng, case, tower, reads, 16)

    case.logits_at_any_size = lambda pixels: theirs(pixels, interpolate_pos_encoding=True).logits
    case.other_size = rng.choice([(42, 42), (70, 98), (45, 61)])
    if road == "lora":
        case.source = peft.get_peft_model(theirs, peft.LoraConfig(target_modules=["v_proj"], init_lora_weights=False))
        return case
    if road == "object":
        return wrapped(rng, case)
    (processor_name, settings), causes = draw(rng, PROCESSORS, PROCESSORS_REFUSED)
    processor = getattr(transformers, processor_name)(**settings)
    theirs.save_pretrained(folder, max_shard_size=rng.choice(["20KB", "1GB"]))
    saved = json.loads(processor.to_json_string())
    if rng.random() < 0.3:
        (folder / "processor_config.json").write_text(json.dumps({"image_processor": saved}))
    else:
        saved["image_processor_type"] = processor_name.replace(
            "ImageProcessor", rng.choice(["ImageProcessor", "FeatureExtractor"])
        )
        (folder / "preprocessor_config.json").write_text(json.dumps(saved))
    case.source, case.logits, case.causes = folder, case.logits_at_any_size, case.causes + causes
    if case.as_is:
        case.size = tuple(processor(PHOTO, return_tensors="pt").pixel_values.shape[2:])
        if case.size != (side, side) and not name.startswith("Dinov2"):  # Their code takes only their size.
            case.causes.append("does not give scores for a picture of")
    case.transform = lambda picture: processor(picture, return_tensors="pt").pixel_values[0]
    return case


def vit_prefix(tower):
    """Returns the number of tokens that stand before the patches."""
    kind = tower.config.model_type
    return 0 if "siglip" in kind else 1 + (kind == "deit") + getattr(tower.config, "num_register_tokens", 0)


def torchvision_case(rng, folder):
    def make(side):
        return torchvision.models.VisionTransformer(side, 16, 2, 2, 16, 24, num_classes=3, representation_size=hidden)

    hidden, other = rng.choice([None, 7]), rng.choice([32, 80])
    theirs, resized = stirred(make(48)), make(other).eval()
    resized.load_state_dict(
        torchvision.models.vision_transformer.interpolate_embeddings(other, 16, theirs.state_dict())
    )
    labels = rng.choice([NAMES, {"cow": 2, "ant": 0, "bee": 1}, {"1": "bee", "0": "ant", "2": "cow"}])
    return wrapped(
        rng, Case(theirs, theirs, None, (48, 48), NAMES, {"labels": labels}, [], [], resized, (other, other))
    )


def check(case, rng, folder):
    if case.causes:
        with pytest.raises(vitdemo.InputError, match="|".join(case.causes)):
            load(case.source, **case.options)
        return
    ours = load(case.source, **case.options)
    assert ours.capabilities.attention != bool(case.as_is) and re.search(
        "|".join(case.as_is), " ".join(ours.assumptions)
    )
    if rng.random() < 0.3 and not case.as_is:
        ours.save(folder / "saved")
        ours = load(folder / "saved")
    assert ours.labels == case.labels and ours.has_class_names == (case.labels != NUMBERS)

    def assert_answer(explanation, logits):
        close(explanation.probabilities, logits[0].softmax(0).detach(), 2e-4)

    pixels = torch.randn(1, 3, *case.size)
    assert_answer(vitdemo.explain(ours, pixels[0], normalised=True), case.logits(pixels))
    if case.logits_at_any_size and not case.as_is:
        pixels = torch.randn(1, 3, *case.other_size)
        assert_answer(vitdemo.explain(ours, pixels[0], normalised=True), case.logits_at_any_size(pixels))
    for shape in [(rng.randint(120, 200), 101), (87, rng.randint(100, 200))] if case.transform else []:
        picture = PHOTO.resize(shape)
        explanation, pixels = vitdemo.explain(ours, picture, frame="crop"), case.transform(picture)
        _, height, width = explanation.pixels.shape
        close(explanation.pixels, pixels[:, :height, :width], 1e-5)
        assert_answer(explanation, case.logits(pixels[None]))


def seeds(make, quick, slow):
    return [pytest.param(make, seed, marks=[pytest.mark.slow] * (seed >= quick)) for seed in range(quick + slow)]


@pytest.mark.parametrize(
    ("make", "seed"), [*seeds(timm_case, 40, 80), *seeds(transformers_case, 50, 100), *seeds(torchvision_case, 6, 6)]
)
def test_a_model_gives_its_own_librarys_answer_and_names_or_is_refused_with_the_cause(make, seed, tmp_path):
    rng = random.Random(seed)
    torch.manual_seed(seed)
    check(make(rng, tmp_path), rng, tmp_path)
