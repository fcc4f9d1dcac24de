"""Converts torchvision's `VisionTransformer` to our config and weights."""

from functools import partial
from typing import Any

from torch import nn

from vitdemo.loading.catalogue import IMAGENET
from vitdemo.loading.converting.foreign_vit import ForeignViT, Weights, inherits_from, layer_weights
from vitdemo.loading.converting.unsupported import UnsupportedPart
from vitdemo.model.blueprint import is_torchvision_name
from vitdemo.model.config import ViTConfig
from vitdemo.model.positions import LibraryResizing
from vitdemo.model.provenance import Provenance
from vitdemo.pictures.framing import Preprocessing

ARCHITECTURES = {  # torchvision's names, by width and patch size
    (768, 16): "vit_b_16",
    (768, 32): "vit_b_32",
    (1024, 16): "vit_l_16",
    (1024, 32): "vit_l_32",
    (1280, 14): "vit_h_14",
}


def is_plain_vit(part: nn.Module) -> bool:
    return inherits_from(part, "torchvision", "VisionTransformer")


def name_of(theirs: Any) -> str:
    return ARCHITECTURES.get((theirs.hidden_dim, theirs.patch_size), "VisionTransformer")


def describe(theirs: Any) -> ForeignViT:
    blocks, channels = list(theirs.encoder.layers), theirs.conv_proj.in_channels
    if channels not in (1, 3):
        raise UnsupportedPart(f"its input has {channels} channels")
    config = ViTConfig(
        image_size=theirs.image_size,
        channels=channels,
        patch_size=theirs.patch_size,
        width=theirs.hidden_dim,
        depth=len(blocks),
        heads=blocks[0].num_heads,
        mlp_ratio=theirs.mlp_dim / theirs.hidden_dim,
        classes=0,
        norm_eps=blocks[0].ln_1.eps,
    )
    has_head = any(True for _ in theirs.heads.parameters())
    _, preprocessing = published_transform(name_of(theirs), channels, theirs.image_size)
    resizing = LibraryResizing("corner_aligned")  # as in torchvision's `interpolate_embeddings`
    return ForeignViT(
        config,
        partial(_weights, theirs),
        theirs.conv_proj,
        blocks,
        [theirs.encoder.ln],
        has_head,
        preprocessing=preprocessing,
        provenance=Provenance(library_resizing=resizing, is_preprocessing_assumed=True),
    )


def published_transform(name: str, channels: int, side: int | None) -> tuple[int, Preprocessing]:
    """Returns the input's side and the preprocessing of the first published weights with this architecture and side.

    That is an assumption, because a torchvision model does not record which weights it has.
    """
    from torchvision import models  # It takes seconds, so it is imported only when needed.

    published: Any = models.get_model_weights(name) if is_torchvision_name(name) else ()
    fitting = [each.transforms() for each in published if side in (None, each.transforms().crop_size[0])]
    if not fitting:
        return side or 224, Preprocessing(
            IMAGENET[0][:channels], IMAGENET[1][:channels], 224 / 256, "center", "bilinear"
        )
    first, side = fitting[0], fitting[0].crop_size[0]
    mean, std, fraction = tuple(first.mean[:channels]), tuple(first.std[:channels]), side / first.resize_size[0]
    return side, Preprocessing(mean, std, fraction, "center", first.interpolation.value)


def _weights(theirs: Any) -> Weights:
    weights = {"cls_token": theirs.class_token, "pos_embed": theirs.encoder.pos_embedding}
    weights |= layer_weights("patch_embed.proj", theirs.conv_proj) | layer_weights("norm", theirs.encoder.ln)
    for number, block in enumerate(theirs.encoder.layers):
        attention = block.self_attention
        own = {"attn.qkv.weight": attention.in_proj_weight, "attn.qkv.bias": attention.in_proj_bias}
        own |= (
            layer_weights("norm1", block.ln_1)
            | layer_weights("attn.proj", attention.out_proj)
            | layer_weights("norm2", block.ln_2)
        )
        own |= layer_weights("mlp.fc1", block.mlp[0]) | layer_weights("mlp.fc2", block.mlp[3])
        weights |= {f"blocks.{number}.{key}": tensor for key, tensor in own.items()}
    return weights
