"""Where the parts of torchvision's `VisionTransformer` stand."""

from functools import partial
from typing import Any

from torchvision import models

from vitdemo.loading.catalogue import IMAGENET
from vitdemo.loading.heads import UnknownPart
from vitdemo.loading.importing import ForeignViT, Weights, layer
from vitdemo.model.config import ViTConfig
from vitdemo.model.positions import LibraryResizing
from vitdemo.pictures.framing import Preprocessing

ARCHITECTURES = {  # by their width and patch size
    (768, 16): "vit_b_16",
    (768, 32): "vit_b_32",
    (1024, 16): "vit_l_16",
    (1024, 32): "vit_l_32",
    (1280, 14): "vit_h_14",
}


def name_of(theirs: Any) -> str:
    return ARCHITECTURES.get((theirs.hidden_dim, theirs.patch_size), "VisionTransformer")


def describe(theirs: Any) -> ForeignViT:
    blocks, channels = list(theirs.encoder.layers), theirs.conv_proj.in_channels
    if channels not in (1, 3):
        raise UnknownPart(f"its input has {channels} channels")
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
    preprocessing = _published_transform(theirs, channels)
    return ForeignViT(
        config,
        partial(_weights, theirs),
        theirs.conv_proj,
        blocks,
        [theirs.encoder.ln],
        has_head,
        preprocessing,
        LibraryResizing("corner_aligned"),  # as in its `interpolate_embeddings`
        is_preprocessing_assumed=True,
    )


def _published_transform(theirs: Any, channels: int) -> Preprocessing:
    """Of the first published weights with this architecture and input size. The model does not say if it has those."""
    name = name_of(theirs)
    published: Any = models.get_model_weights(name) if name in ARCHITECTURES.values() else ()
    fitting = [each.transforms() for each in published if each.transforms().crop_size == [theirs.image_size]]
    mean, std = (values[:channels] for values in IMAGENET)  # all of them have these
    if not fitting:
        return Preprocessing(mean, std, 224 / 256, "center", "bilinear")
    fraction = theirs.image_size / fitting[0].resize_size[0]
    return Preprocessing(mean, std, fraction, "center", fitting[0].interpolation.value)


def _weights(theirs: Any) -> Weights:
    weights = {"cls_token": theirs.class_token, "pos_embed": theirs.encoder.pos_embedding}
    weights |= layer("patch_embed.proj", theirs.conv_proj) | layer("norm", theirs.encoder.ln)
    for number, block in enumerate(theirs.encoder.layers):
        attention = block.self_attention
        own = {"attn.qkv.weight": attention.in_proj_weight, "attn.qkv.bias": attention.in_proj_bias}
        own |= layer("norm1", block.ln_1) | layer("attn.proj", attention.out_proj) | layer("norm2", block.ln_2)
        own |= layer("mlp.fc1", block.mlp[0]) | layer("mlp.fc2", block.mlp[3])
        weights |= {f"blocks.{number}.{key}": tensor for key, tensor in own.items()}
    return weights
