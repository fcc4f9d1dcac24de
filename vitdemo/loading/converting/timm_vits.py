"""Converts timm's ViTs to our config and weights. That includes EVA's variant, on which DINOv3 is built."""

from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from vitdemo.loading.converting.class_names import recorded_names
from vitdemo.loading.converting.foreign_vit import (
    ForeignViT,
    Weights,
    inherits_from,
    joined_weights,
    layer_weights,
    whole_patches,
)
from vitdemo.loading.converting.unsupported import UnsupportedPart
from vitdemo.model.config import ViTConfig
from vitdemo.model.positions import LibraryResizing
from vitdemo.model.provenance import Provenance
from vitdemo.pictures.framing import Preprocessing

# Our ViT has these parts too. They are listed by timm's class names.
_SUPPORTED_CLASSES = {
    "PatchEmbed", "HybridEmbed", "Block", "Attention", "Mlp", "LayerScale", "LayerNorm", "Linear", "Conv2d",
    "GELU", "GELUTanh", "QuickGELU", "Sequential", "ModuleList", "Identity", "Dropout", "DropPath", "PatchDropout",
    "EvaBlock", "EvaAttention", "AttentionRope", "GluMlp", "SwiGLU", "SiLU", "AttentionPoolLatent",
    "RotaryEmbeddingCat", "RotaryEmbeddingDinoV3",
}  # fmt: skip
_LINEAR_LAYERS = {"qkv", "proj", "q_proj", "k_proj", "v_proj", "fc1", "fc1_g", "fc1_x", "fc2"}  # LoRA may wrap these.
_TOKENS_AND_POSITIONS = ("cls_token", "dist_token", "reg_token", "pos_embed")
# Our ViT lacks these norms. Each path is listed with the option of timm's that adds a norm there.
_OPTIONAL_NORMS = {
    "attn.q_norm": "qk_norm",
    "attn.norm": "scale_attn_norm",
    "patch_embed.norm": "embed_norm_layer",
}
_BACKBONE = (*_TOKENS_AND_POSITIONS, "patch_embed", "norm_pre", "blocks", "norm", "attn_pool", "fc_norm", "rope")


def is_plain_vit(part: nn.Module) -> bool:
    return inherits_from(part, "timm", "VisionTransformer", "Eva")


def name_of(theirs: Any) -> str:
    return getattr(theirs, "pretrained_cfg", {}).get("architecture", type(theirs).__name__)


def describe(theirs: Any) -> ForeignViT:
    config, published = backbone_config(theirs), getattr(theirs, "pretrained_cfg", {})
    has_own_parts = any(not key.startswith(_BACKBONE) for key, _ in theirs.named_parameters())
    has_head = has_own_parts and not is_clip_projection(theirs)
    # A model that was given other classes or channels has been trained since timm recorded its preprocessing.
    outputs = getattr(theirs.head, "out_features", None) if has_own_parts else published.get("num_classes")
    is_as_published = outputs == published.get("num_classes") and config.channels == len(published.get("mean", "RGB"))
    final_parts: Any = (theirs.norm, getattr(theirs, "attn_pool", None), theirs.fc_norm)
    _, margin = whole_patches(theirs.patch_embed.img_size, config.patch_size)
    spreads_angles = getattr(getattr(theirs, "rope", None), "ref_feat_shape", None) is not None
    resizing = LibraryResizing("antialiased", rotary="stretch" if spreads_angles else "extend")
    preprocessing, fault = preprocessing_of(theirs, config.channels)
    return ForeignViT(
        config,
        partial(_weights, theirs, config),
        theirs.patch_embed,
        list(theirs.blocks),
        list(filter(_is_present, final_parts)),
        has_head,
        preprocessing=replace(preprocessing, margin=margin),
        provenance=Provenance(
            library_resizing=resizing, is_preprocessing_assumed=not is_as_published, preprocessing_fault=fault
        ),
        names=class_names(published, outputs),
    )


def preprocessing_of(theirs: nn.Module, channels: int) -> tuple[Preprocessing, str | None]:
    """Returns the preprocessing that timm records for any of its networks, and why ours differs, if it does."""
    import timm.data  # It takes seconds, so it is imported only when needed.

    data = timm.data.resolve_model_data_config(theirs)
    mode = data["crop_mode"] if data["crop_mode"] in ("center", "squash") else "squash"
    fault = None if mode == data["crop_mode"] else f"it frames its pictures in timm’s mode “{data['crop_mode']}”"
    mean, std = ((*data[key], *data[key], *data[key])[:channels] for key in ("mean", "std"))
    return Preprocessing(mean, std, data["crop_pct"], mode, data["interpolation"]), fault


def _is_present(part: nn.Module | None) -> bool:
    return part is not None and not isinstance(part, nn.Identity)


def backbone_config(theirs: Any) -> ViTConfig:
    """Returns our config for everything but the classifier, or refuses a part that our ViT lacks."""
    _check_parts(theirs)
    embed, block = theirs.patch_embed, theirs.blocks[0]
    patch_size = embed.feat_ratio()
    (height, width), margin = whole_patches(embed.img_size, patch_size)
    backbone = getattr(embed, "backbone", None)
    channels = next(part for part in embed.modules() if isinstance(part, nn.Conv2d)).in_channels
    if len(set(embed.patch_size)) > 1 or channels not in (1, 3):
        raise UnsupportedPart("its input is not a grey or colour picture in square patches")
    if margin and (backbone is not None or embed.dynamic_img_pad):
        raise UnsupportedPart(
            "its input is not whole patches, and it has a CNN in front or was made with dynamic_img_pad"
        )
    has_class_token, is_gated = theirs.cls_token is not None, type(block.mlp).__name__ != "Mlp"
    pools: dict[str, Any] = {"map": "attention", "avg": "mean"}
    config = ViTConfig(
        image_size=height,
        image_width=None if width == height else width,
        channels=channels,
        patch_size=patch_size,
        width=theirs.embed_dim,
        depth=len(theirs.blocks),
        heads=block.attn.num_heads,
        mlp_ratio=block.mlp.fc2.in_features / theirs.embed_dim,
        mlp="plain" if not is_gated else "gated_with_norm" if _is_present(block.mlp.norm) else "gated",
        classes=0,
        stem="none" if backbone is None else "resnet",
        stem_blocks=tuple(len(stage.blocks) for stage in getattr(backbone, "stages", ())),
        position="none" if theirs.pos_embed is None else "learned",
        pool=pools.get(theirs.global_pool, "class" if has_class_token else "mean"),
        class_token=has_class_token,
        distilled=hasattr(theirs, "dist_token"),
        registers=0 if theirs.reg_token is None else theirs.reg_token.shape[1],
        prefix_positions=not theirs.no_embed_class,
        input_norm=_is_present(theirs.norm_pre),
        norm_after_pool=_is_present(theirs.fc_norm),
        final_norm=_is_present(theirs.norm) or _is_present(theirs.fc_norm),
        layer_scale=_layer_scales(block) is not None,
        qkv_bias=getattr(block.attn.qkv, "bias", None) is not None or hasattr(block, "gamma_1"),
        activation="gelu" if is_gated else _activation(block.mlp.act),
        norm_eps=block.norm1.eps,
    )
    if theirs.dynamic_img_size and theirs.pos_embed is not None:
        config = replace(config, table_grid=config.grid)
    return replace(config, **_rotary(getattr(theirs, "rope", None), config))


def _check_parts(theirs: Any) -> None:
    unknown: dict[str, str] = {}  # the first path at which each unsupported class occurs
    for path, module in theirs.named_modules():
        steps = path.split(".")
        is_checked_apart = steps[0] not in _BACKBONE or "backbone" in steps or _LINEAR_LAYERS.intersection(steps)
        options = [option for place, option in _OPTIONAL_NORMS.items() if path.endswith(place)]
        if path.endswith("mlp.norm") and type(theirs.get_submodule(path.removesuffix(".norm"))).__name__ == "Mlp":
            options.append("scale_mlp_norm")
        if options and _is_present(module):
            raise UnsupportedPart(f"it has a norm at {path}, as timm’s option {options[0]} adds")
        if not (is_checked_apart or type(module).__name__ in _SUPPORTED_CLASSES):
            unknown.setdefault(type(module).__name__, path)
    if unknown:
        raise UnsupportedPart(f"it has {', '.join(f'{kind} (at {path})' for kind, path in unknown.items())}")
    if theirs.global_pool not in ("token", "avg", "map", ""):
        raise UnsupportedPart(f"it pools by “{theirs.global_pool}” (global_pool)")
    if theirs.global_pool == "avg" and getattr(theirs, "pool_include_prefix", False) and theirs.num_prefix_tokens:
        raise UnsupportedPart("it pools by the mean of the class token and the patches (pool_include_prefix)")
    if theirs.global_pool == "map" and not getattr(theirs, "pool_include_prefix", True) and theirs.num_prefix_tokens:
        raise UnsupportedPart("it has a class token or registers, which its attention pooling leaves out (global_pool)")


def _activation(act: nn.Module) -> Any:
    if type(act).__name__ == "GELUTanh" or getattr(act, "approximate", "") == "tanh":
        return "gelu_tanh"
    return "quick_gelu" if type(act).__name__ == "QuickGELU" else "gelu"


def _rotary(rope: Any, config: ViTConfig) -> dict[str, Any]:
    if rope is None:
        return {}
    if type(rope).__name__ == "RotaryEmbeddingDinoV3":
        return {"rotary": "by_picture", "rotary_base": rope.temperature}
    scale = (rope.ref_feat_shape or config.grid)[0] / config.grid[0]
    return {"rotary": "by_patch", "rotary_base": rope.temperature, "rotary_scale": scale}


def _layer_scales(block: Any) -> tuple[Tensor, Tensor] | None:
    """Returns LayerScale's weights for the attention and for the MLP, or None if the block has none."""
    if getattr(block, "gamma_1", None) is not None:
        return block.gamma_1, block.gamma_2
    return (block.ls1.gamma, block.ls2.gamma) if _is_present(getattr(block, "ls1", None)) else None


def _weights(theirs: Any, config: ViTConfig) -> Weights:
    weights = {key: getattr(theirs, key) for key in _TOKENS_AND_POSITIONS if getattr(theirs, key, None) is not None}
    weights |= {f"patch_embed.{key}": tensor for key, tensor in theirs.patch_embed.state_dict().items()}
    weights |= layer_weights("patch_embed.proj", theirs.patch_embed.proj)
    for key in ("norm_pre", "norm", "fc_norm"):
        if _is_present(getattr(theirs, key)):
            weights |= layer_weights(key, getattr(theirs, key))
    for number, block in enumerate(theirs.blocks):
        own = (
            layer_weights("norm1", block.norm1)
            | layer_weights("norm2", block.norm2)
            | layer_weights("attn.proj", block.attn.proj)
        )
        own |= _queries_keys_values(block.attn, config, getattr(theirs, "rope", None)) | _mlp(block.mlp)
        own |= dict(zip(("ls1.gamma", "ls2.gamma"), _layer_scales(block) or (), strict=False))
        weights |= {f"blocks.{number}.{key}": tensor for key, tensor in own.items()}
    if config.pool == "attention":
        pool = theirs.attn_pool
        own = (
            layer_weights("q", pool.q)
            | layer_weights("proj", pool.proj)
            | layer_weights("norm", pool.norm)
            | _mlp(pool.mlp)
        )
        for key, tensor in layer_weights("", pool.kv).items():
            own[f"k{key}"], own[f"v{key}"] = tensor.chunk(2)
        weights |= {f"attn_pool.{key}": tensor for key, tensor in (own | {"latent": pool.latent}).items()}
    return weights


def _queries_keys_values(attn: Any, config: ViTConfig, rope: Any) -> Weights:
    weights = joined_weights("attn.qkv", [attn.q_proj, attn.k_proj, attn.v_proj] if attn.qkv is None else [attn.qkv])
    if getattr(attn, "q_bias", None) is not None:
        weights["attn.qkv.bias"] = torch.cat([attn.q_bias, attn.k_bias, attn.v_bias])
    if rope is None:
        return weights
    # Rotary positions turn pairs of numbers. Our ViT keeps each pair's members in opposite halves of the vector, so
    # the rows are reordered. That changes no attention score, because queries and keys get the same order.
    order = torch.arange(3 * config.width).view(3, config.heads, -1)
    places = torch.arange(order.shape[-1])
    places = places.view(2, 2, -1) if rope.rotate_half else places.view(2, -1, 2).permute(2, 0, 1)  # [half, axis, wave]
    order[:2] = order[:2, :, (places.flip(1) if rope.grid_indexing == "xy" else places).flatten()]
    return {key: tensor[order.flatten()] for key, tensor in weights.items()}


def _mlp(mlp: Any) -> Weights:
    weights = joined_weights("mlp.fc1", [mlp.fc1_g, mlp.fc1_x] if hasattr(mlp, "fc1_g") else [mlp.fc1])
    if getattr(mlp, "gate_last", False):  # Our MLP has the gate first.
        weights = {key: tensor.roll(len(tensor) // 2, dims=0) for key, tensor in weights.items()}
    return (
        weights
        | layer_weights("mlp.fc2", mlp.fc2)
        | (layer_weights("mlp.norm", mlp.norm) if _is_present(mlp.norm) else {})
    )


def is_clip_projection(theirs: Any) -> bool:
    """Says whether the last layer is CLIP's projection into the space shared with text, and so no classifier."""
    import timm.data

    published = getattr(theirs, "pretrained_cfg", {})
    count = getattr(getattr(theirs, "head", None), "out_features", None)
    is_as_published = "clip" in published.get("architecture", "") and count == published.get("num_classes")
    names_them = published.get("label_names") or timm.data.infer_imagenet_subset({"num_classes": count})
    return is_as_published and not names_them


def class_names(published: dict[str, Any], count: int | None) -> list[tuple[str, ...]]:
    """Returns the class names that timm's record gives or implies, with their descriptions in place of codes."""
    import timm.data

    descriptions = published.get("label_descriptions")
    described = (
        {str(code): str(words) for code, words in descriptions.items()} if isinstance(descriptions, dict) else {}
    )
    found = [tuple(described.get(name, name) for name in names) for names in recorded_names(published.get)]
    if count != 1000 and (subset := timm.data.infer_imagenet_subset({"num_classes": count})):
        found.append(tuple(words.split(",")[0] for words in timm.data.ImageNetInfo(subset).label_descriptions()))
    return found
