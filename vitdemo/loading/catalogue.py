"""The published models that vitdemo knows by a short name."""

from dataclasses import dataclass
from typing import Any

from vitdemo.model.as_is import AsIsConfig
from vitdemo.model.blueprint import Blueprint
from vitdemo.model.config import ViTConfig
from vitdemo.model.families.family import NetworkConfig
from vitdemo.pictures.framing import Preprocessing

DEFAULT_MODEL = "vit-s16"
# Each of these three is a pair: the means and the standard deviations that normalise red, green and blue.
HALVES = (0.5, 0.5, 0.5), (0.5, 0.5, 0.5)
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
CLIP = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
AUGREG = Preprocessing(*HALVES, 0.9, "center", "bicubic")


# The page groups the models by how they learned, and says a sentence about each group.
GROUPS = {
    "Trained on labelled photos": "It was trained to name ImageNet’s 1,000 classes.",
    "Trained without labels": "It was trained to match parts of the same photo, so it has no classes.",
    "Trained on captions": "It was trained to match photos with their captions, so you can type any classes.",
}
FROM_LABELS, FROM_PICTURES, FROM_CAPTIONS = GROUPS


@dataclass(frozen=True)
class Entry:
    """One published model: where its weights are, and all that is known of it before they are downloaded."""

    title: str
    weights: str  # timm's name for the weights, or owner/name on the Hub for a model of Transformers
    parameters: float  # in millions
    accuracy: float | None  # ImageNet top-1, from timm's results table
    config: NetworkConfig
    preprocessing: Preprocessing = AUGREG
    group: str = FROM_LABELS
    text_parameters: float = 0  # in millions
    difference: str = ""  # how a network that is not a plain ViT differs from one

    @property
    def is_timms(self) -> bool:
        return "/" not in self.weights

    @property
    def repository(self) -> str:
        return f"timm/{self.weights}" if self.is_timms else self.weights

    @property
    def megabytes(self) -> int:
        return round((self.parameters + self.text_parameters) * 4)


# These are the width, the depth and the number of heads of each standard size.
_SIZES = {"Ti": (192, 12, 3), "S": (384, 12, 6), "B": (768, 12, 12), "L": (1024, 24, 16), "H": (1280, 32, 16)}


def _vit(size: str, patch_size: int, **choices: Any) -> ViTConfig:
    width, depth, heads = _SIZES[size]
    return ViTConfig(patch_size=patch_size, width=width, depth=depth, heads=heads, **choices)


def _as_is(architecture: str, **measured: Any) -> AsIsConfig:
    return AsIsConfig(blueprint=Blueprint.of("timm", architecture, num_classes=1000), classes=1000, **measured)


_AUGREG, _AUGREG2 = "224.augreg_in21k_ft_in1k", "224.augreg2_in21k_ft_in1k"
CATALOGUE = {
    "vit-ti16": Entry("ViT-Ti/16", f"vit_tiny_patch16_{_AUGREG}", 5.7, 75.5, _vit("Ti", 16)),
    "vit-s16": Entry("ViT-S/16", f"vit_small_patch16_{_AUGREG}", 22.1, 81.4, _vit("S", 16)),
    "vit-b32": Entry("ViT-B/32", f"vit_base_patch32_{_AUGREG}", 88.2, 80.7, _vit("B", 32)),
    "vit-b16": Entry("ViT-B/16", f"vit_base_patch16_{_AUGREG2}", 86.6, 85.1, _vit("B", 16)),
    "vit-b8": Entry("ViT-B/8", f"vit_base_patch8_{_AUGREG2}", 86.6, 86.3, _vit("B", 8)),
    "vit-l16": Entry("ViT-L/16", f"vit_large_patch16_{_AUGREG}", 304.3, 85.9, _vit("L", 16)),
    "vit-h14": Entry(
        "ViT-H/14",
        "vit_huge_patch14_clip_224.laion2b_ft_in12k_in1k",
        632.0,
        88.3,
        _vit("H", 14, input_norm=True, norm_eps=1e-5),
        Preprocessing(*CLIP, 1.0, "center", "bicubic"),
    ),
    "hybrid-ti": Entry("Hybrid R+Ti", f"vit_tiny_r_s16_p8_{_AUGREG}", 6.3, 71.8, _vit("Ti", 32, stem="resnet")),
    "hybrid-s": Entry(
        "Hybrid R26+S",
        f"vit_small_r26_s32_{_AUGREG}",
        36.4,
        81.9,
        _vit("S", 32, stem="resnet", stem_blocks=(2, 2, 2, 2)),
    ),
    "dinov2-s": Entry(
        "DINOv2-S/14",
        "vit_small_patch14_reg4_dinov2.lvd142m",
        22.1,
        None,
        # It was published for 518 pixels. That would cost three times as much as 336, for a grid 1.5 times as fine.
        _vit(
            "S",
            14,
            image_size=336,
            table_grid=(37, 37),
            registers=4,
            prefix_positions=False,
            layer_scale=True,
            classes=0,
        ),
        Preprocessing(*IMAGENET, 1.0, "center", "bicubic"),
        FROM_PICTURES,
    ),
    "siglip-b16": Entry(
        "SigLIP B/16",
        "google/siglip-base-patch16-224",
        92.9,
        None,
        _vit("B", 16, class_token=False, pool="attention", activation="gelu_tanh", head_layers=("unit",), classes=0),
        Preprocessing(*HALVES, 1, "squash", "bicubic", "torch"),
        FROM_CAPTIONS,
        text_parameters=110.3,
    ),
    "resnet50": Entry(
        "ResNet-50",
        "resnet50.a1_in1k",
        25.6,
        80.4,
        _as_is("resnet50", patch_size=32, size_step=32, gigaflops=8.1784, head="fc"),
        Preprocessing(*IMAGENET, 0.95, "center", "bicubic"),
        difference="Unlike a ViT, it has no patches and no attention: it is a stack of small convolutions.",
    ),
    "swin-t": Entry(
        "Swin-T",
        "swin_tiny_patch4_window7_224.ms_in1k",
        28.3,
        81.4,
        _as_is("swin_tiny_patch4_window7_224", patch_size=16, gigaflops=8.9811, head="head.fc"),
        Preprocessing(*IMAGENET, 0.9, "center", "bicubic"),
        difference="Unlike a ViT, it attends only within small windows, and merges its patches in four stages.",
    ),
    "convnext-t": Entry(
        "ConvNeXt-T",
        "convnext_tiny.in12k_ft_in1k",
        28.6,
        84.2,
        _as_is("convnext_tiny", patch_size=16, size_step=32, gigaflops=8.9111, head="head.fc"),
        Preprocessing(*IMAGENET, 0.95, "center", "bicubic"),
        difference="Its blocks resemble a ViT’s, but a 7 × 7 convolution takes the place of attention.",
    ),
}
