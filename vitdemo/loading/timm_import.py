"""Where the parts of timm's ViTs stand: the plain family, and EVA's, to which DINOv3 belongs."""

import json
import re
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

import timm
import timm.data
import torch
from torch import Tensor, nn

from vitdemo.errors import InputError
from vitdemo.files.downloads import Progress
from vitdemo.loading import hub
from vitdemo.loading.class_names import recorded_names
from vitdemo.loading.heads import UnknownPart
from vitdemo.loading.importing import ForeignViT, Weights, joined, layer, refusing, whole_patches
from vitdemo.loading.modules import find_vit, from_module
from vitdemo.loading.open_clip import with_text_tower
from vitdemo.model.config import ViTConfig
from vitdemo.model.labels import imagenet_labels
from vitdemo.model.loaded import Model
from vitdemo.model.positions import LibraryResizing
from vitdemo.pictures.framing import Preprocessing
from vitdemo.text import quoted

# The parts that ours has too, by timm's class names.
_KNOWN = {
    "PatchEmbed", "HybridEmbed", "Block", "Attention", "Mlp", "LayerScale", "LayerNorm", "Linear", "Conv2d",
    "GELU", "GELUTanh", "QuickGELU", "Sequential", "ModuleList", "Identity", "Dropout", "DropPath", "PatchDropout",
    "EvaBlock", "EvaAttention", "AttentionRope", "GluMlp", "SwiGLU", "SiLU", "AttentionPoolLatent",
    "RotaryEmbeddingCat", "RotaryEmbeddingDinoV3",
}  # fmt: skip
_LINEAR_LAYERS = {"qkv", "proj", "q_proj", "k_proj", "v_proj", "fc1", "fc1_g", "fc1_x", "fc2"}  # these may be wrapped
_TOKENS_AND_POSITIONS = ("cls_token", "dist_token", "reg_token", "pos_embed")
# Norms that ours lacks, by their places, and the option of timm's that adds each.
_OPTIONAL_NORMS = {
    "attn.q_norm": "qk_norm",
    "attn.norm": "scale_attn_norm",
    "patch_embed.norm": "embed_norm_layer",
}
_CLIP_CONFIG = "open_clip_config.json"
_BACKBONE = (*_TOKENS_AND_POSITIONS, "patch_embed", "norm_pre", "blocks", "norm", "attn_pool", "fc_norm", "rope")


def is_name(name: str) -> bool:
    """Whether timm has this architecture. Names that would make it open a folder or the Hub do not count."""
    return bool(re.fullmatch(r"[\w.-]+", name)) and timm.is_model(name)


def suggestion(misspelt: str) -> str:
    """Returns a sentence with the nearest of timm's names, or nothing if none is near."""
    near = get_close_matches(misspelt.partition(".")[0][:100], timm.list_models(), n=3, cutoff=0.8)
    return f" The nearest of timm’s names are {quoted(near)}." if near else ""


def from_name(name: str, progress: Progress | None) -> Model:
    """One of timm's names. The architecture is checked before any weights are fetched."""
    repository = _checked_sketch(name, name).pretrained_cfg.get("hf_hub_id")
    if not repository:
        raise InputError(f"timm has no published weights for {name}.")
    return _from_snapshot(name, name, hub.snapshot(repository, progress))


def from_repository(name: str, snapshot: hub.Snapshot) -> Model:
    source = f"local-dir:{snapshot.fetch_file('config.json').parent}"
    _checked_sketch(name, source)
    return _from_snapshot(name, source, snapshot)


def _from_snapshot(name: str, source: str, snapshot: hub.Snapshot) -> Model:
    if hub.CLIP_WEIGHTS in snapshot.files:
        snapshot.fetch(_CLIP_CONFIG, "tokenizer.json")
    is_timms_own = snapshot.repository.startswith("timm/")
    return _with_weights(name, source, snapshot.fetch_weights(hub.TIMM_WEIGHTS), is_timms_own)


def from_folder(name: str, folder: Path) -> Model:
    files = [folder / filename for filename in hub.TIMM_WEIGHTS if (folder / filename).is_file()]
    if not files:
        raise InputError(f"{name} has timm’s config.json, but no {hub.WEIGHTS} beside it.")
    return _with_weights(name, f"local-dir:{folder}", files[0])


def _checked_sketch(name: str, source: str) -> Any:
    sketch = create(name, source, device="meta")
    with refusing(name):
        _config(find_vit(sketch)[1])
    return sketch


def _with_weights(name: str, source: str, file: Path, is_timms_own: bool = False) -> Model:
    options: dict[str, Any] = {"pretrained_cfg_overlay": {"source": "", "file": str(file), "custom_load": False}}
    both_towers = None
    if file.name == hub.CLIP_WEIGHTS and file.with_name(_CLIP_CONFIG).is_file():
        both_towers = json.loads(file.with_name(_CLIP_CONFIG).read_bytes())["model_cfg"]
    if both_towers and both_towers.get("quick_gelu"):  # timm would give these weights the exact GELU
        options["act_layer"] = "quick_gelu"
    theirs = create(name, source, pretrained=True, **options)
    if is_timms_own and theirs.num_classes == len(imagenet_labels()):
        theirs.pretrained_cfg.setdefault("label_names", imagenet_labels())
    model = from_module(theirs, name)
    model.is_preprocessing_assumed = False  # it was saved with these weights
    if both_towers and not model.labels and file.with_name("tokenizer.json").is_file():
        return with_text_tower(model, theirs.head, file, both_towers)
    return model


def create(name: str, source: str, device: str = "cpu", **options: Any) -> Any:
    try:
        with torch.device(device), torch.random.fork_rng(devices=[]):  # timm begins with random weights
            return timm.create_model(source, **options)
    except Exception as error:  # a wrong config or file can fail anywhere in it
        raise InputError(f"{name} is not a model that timm can build: {str(error)[:300]}") from error


def name_of(theirs: Any) -> str:
    return getattr(theirs, "pretrained_cfg", {}).get("architecture", type(theirs).__name__)


def describe(theirs: Any) -> ForeignViT:
    config, published = _config(theirs), getattr(theirs, "pretrained_cfg", {})
    data = timm.data.resolve_model_data_config(theirs)
    if data["crop_mode"] not in ("center", "squash"):
        raise UnknownPart(f"its pictures are framed by “{data['crop_mode']}”")
    mean, std = ((*data[key], *data[key], *data[key])[: config.channels] for key in ("mean", "std"))
    has_own_parts = any(not key.startswith(_BACKBONE) for key, _ in theirs.named_parameters())
    has_head = has_own_parts and not _is_clip_projection(theirs)
    # A model that was given other classes or channels has been trained since timm recorded its preprocessing.
    outputs = getattr(theirs.head, "out_features", None) if has_own_parts else published.get("num_classes")
    is_as_published = outputs == published.get("num_classes") and config.channels == len(data["mean"])
    final_parts: Any = (theirs.norm, getattr(theirs, "attn_pool", None), theirs.fc_norm)
    _, margin = whole_patches(theirs.patch_embed.img_size, config.patch_size)
    spreads_angles = getattr(getattr(theirs, "rope", None), "ref_feat_shape", None) is not None
    return ForeignViT(
        config,
        partial(_weights, theirs, config),
        theirs.patch_embed,
        list(theirs.blocks),
        list(filter(_is_there, final_parts)),
        has_head,
        Preprocessing(mean, std, data["crop_pct"], data["crop_mode"], data["interpolation"], margin=margin),
        LibraryResizing("antialiased", rotary="stretch" if spreads_angles else "extend"),
        is_preprocessing_assumed=not is_as_published,
        names=_names(published, outputs),
    )


def _is_there(part: nn.Module | None) -> bool:
    return part is not None and not isinstance(part, nn.Identity)


def _config(theirs: Any) -> ViTConfig:
    """Of all but the head."""
    _check_parts(theirs)
    embed, block = theirs.patch_embed, theirs.blocks[0]
    patch_size = embed.feat_ratio()
    (height, width), margin = whole_patches(embed.img_size, patch_size)
    backbone = getattr(embed, "backbone", None)
    channels = next(part for part in embed.modules() if isinstance(part, nn.Conv2d)).in_channels
    if len(set(embed.patch_size)) > 1 or channels not in (1, 3):
        raise UnknownPart("its input is not a grey or colour picture in square patches")
    if margin and (backbone is not None or embed.dynamic_img_pad):
        raise UnknownPart("its input is not whole patches, and it has a CNN in front or was made with dynamic_img_pad")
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
        mlp="plain" if not is_gated else "gated_with_norm" if _is_there(block.mlp.norm) else "gated",
        classes=0,
        stem="none" if backbone is None else "resnet",
        stem_blocks=tuple(len(stage.blocks) for stage in getattr(backbone, "stages", ())),
        position="none" if theirs.pos_embed is None else "learned",
        pool=pools.get(theirs.global_pool, "class" if has_class_token else "mean"),
        class_token=has_class_token,
        distilled=hasattr(theirs, "dist_token"),
        registers=0 if theirs.reg_token is None else theirs.reg_token.shape[1],
        prefix_positions=not theirs.no_embed_class,
        input_norm=_is_there(theirs.norm_pre),
        norm_after_pool=_is_there(theirs.fc_norm),
        final_norm=_is_there(theirs.norm) or _is_there(theirs.fc_norm),
        layer_scale=_gains(block) is not None,
        qkv_bias=getattr(block.attn.qkv, "bias", None) is not None or hasattr(block, "gamma_1"),
        activation="gelu" if is_gated else _activation(block.mlp.act),
        norm_eps=block.norm1.eps,
    )
    if theirs.dynamic_img_size and theirs.pos_embed is not None:
        config = replace(config, table_grid=config.grid)
    return replace(config, **_rotary(getattr(theirs, "rope", None), config))


def _check_parts(theirs: Any) -> None:
    unknown: dict[str, str] = {}  # where each kind first stands
    for path, module in theirs.named_modules():
        steps = path.split(".")
        is_checked_apart = steps[0] not in _BACKBONE or "backbone" in steps or _LINEAR_LAYERS.intersection(steps)
        options = [option for place, option in _OPTIONAL_NORMS.items() if path.endswith(place)]
        if path.endswith("mlp.norm") and type(theirs.get_submodule(path.removesuffix(".norm"))).__name__ == "Mlp":
            options.append("scale_mlp_norm")
        if options and _is_there(module):
            raise UnknownPart(f"it has a norm at {path}, as timm’s option {options[0]} adds")
        if not (is_checked_apart or type(module).__name__ in _KNOWN):
            unknown.setdefault(type(module).__name__, path)
    if unknown:
        raise UnknownPart(f"it has {', '.join(f'{kind} (at {path})' for kind, path in unknown.items())}")
    if theirs.global_pool not in ("token", "avg", "map", ""):
        raise UnknownPart(f"it pools by “{theirs.global_pool}” (global_pool)")
    if theirs.global_pool == "avg" and getattr(theirs, "pool_include_prefix", False) and theirs.num_prefix_tokens:
        raise UnknownPart("it pools by the mean of the class token and the patches (pool_include_prefix)")
    if theirs.global_pool == "map" and not getattr(theirs, "pool_include_prefix", True) and theirs.num_prefix_tokens:
        raise UnknownPart("it has a class token or registers, which its attention pooling leaves out (global_pool)")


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


def _gains(block: Any) -> tuple[Tensor, Tensor] | None:
    if getattr(block, "gamma_1", None) is not None:
        return block.gamma_1, block.gamma_2
    return (block.ls1.gamma, block.ls2.gamma) if _is_there(getattr(block, "ls1", None)) else None


def _weights(theirs: Any, config: ViTConfig) -> Weights:
    weights = {key: getattr(theirs, key) for key in _TOKENS_AND_POSITIONS if getattr(theirs, key, None) is not None}
    weights |= {f"patch_embed.{key}": tensor for key, tensor in theirs.patch_embed.state_dict().items()}
    weights |= layer("patch_embed.proj", theirs.patch_embed.proj)
    for key in ("norm_pre", "norm", "fc_norm"):
        if _is_there(getattr(theirs, key)):
            weights |= layer(key, getattr(theirs, key))
    for number, block in enumerate(theirs.blocks):
        own = layer("norm1", block.norm1) | layer("norm2", block.norm2) | layer("attn.proj", block.attn.proj)
        own |= _queries_keys_values(block.attn, config, getattr(theirs, "rope", None)) | _mlp(block.mlp)
        own |= dict(zip(("ls1.gamma", "ls2.gamma"), _gains(block) or (), strict=False))
        weights |= {f"blocks.{number}.{key}": tensor for key, tensor in own.items()}
    if config.pool == "attention":
        pool = theirs.attn_pool
        own = layer("q", pool.q) | layer("proj", pool.proj) | layer("norm", pool.norm) | _mlp(pool.mlp)
        for key, tensor in layer("", pool.kv).items():
            own[f"k{key}"], own[f"v{key}"] = tensor.chunk(2)
        weights |= {f"attn_pool.{key}": tensor for key, tensor in (own | {"latent": pool.latent}).items()}
    return weights


def _queries_keys_values(attn: Any, config: ViTConfig, rope: Any) -> Weights:
    weights = joined("attn.qkv", [attn.q_proj, attn.k_proj, attn.v_proj] if attn.qkv is None else [attn.qkv])
    if getattr(attn, "q_bias", None) is not None:
        weights["attn.qkv.bias"] = torch.cat([attn.q_bias, attn.k_bias, attn.v_bias])
    if rope is None:
        return weights
    # The order of a query's and a key's numbers does not matter if it is the same in both. Ours has the halves apart.
    order = torch.arange(3 * config.width).view(3, config.heads, -1)
    places = torch.arange(order.shape[-1])
    places = places.view(2, 2, -1) if rope.rotate_half else places.view(2, -1, 2).permute(2, 0, 1)  # [half, axis, wave]
    order[:2] = order[:2, :, (places.flip(1) if rope.grid_indexing == "xy" else places).flatten()]
    return {key: tensor[order.flatten()] for key, tensor in weights.items()}


def _mlp(mlp: Any) -> Weights:
    weights = joined("mlp.fc1", [mlp.fc1_g, mlp.fc1_x] if hasattr(mlp, "fc1_g") else [mlp.fc1])
    if getattr(mlp, "gate_last", False):  # ours has the gate first
        weights = {key: tensor.roll(len(tensor) // 2, dims=0) for key, tensor in weights.items()}
    return weights | layer("mlp.fc2", mlp.fc2) | (layer("mlp.norm", mlp.norm) if _is_there(mlp.norm) else {})


def _is_clip_projection(theirs: Any) -> bool:
    """A CLIP tower's head projects into the space that it shares with text. Those are not classes."""
    published, count = getattr(theirs, "pretrained_cfg", {}), getattr(theirs.head, "out_features", None)
    is_as_published = "clip" in published.get("architecture", "") and count == published.get("num_classes")
    names_them = published.get("label_names") or timm.data.infer_imagenet_subset({"num_classes": count})
    return is_as_published and not names_them


def _names(published: dict[str, Any], count: int | None) -> list[tuple[str, ...]]:
    """Returns the class names that timm's record gives or implies, with their descriptions in place of codes."""
    descriptions = published.get("label_descriptions")
    described = (
        {str(code): str(words) for code, words in descriptions.items()} if isinstance(descriptions, dict) else {}
    )
    found = [tuple(described.get(name, name) for name in names) for names in recorded_names(published.get)]
    if count != 1000 and (subset := timm.data.infer_imagenet_subset({"num_classes": count})):
        found.append(tuple(words.split(",")[0] for words in timm.data.ImageNetInfo(subset).label_descriptions()))
    return found
