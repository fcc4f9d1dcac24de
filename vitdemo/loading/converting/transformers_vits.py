"""Converts Transformers' ViT, DeiT, DINOv2, SigLIP and CLIP to our config and weights."""

import copy
import math
from dataclasses import replace
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from vitdemo.loading.converting.foreign_vit import ForeignViT, Weights, joined_weights, layer_weights, whole_patches
from vitdemo.loading.converting.image_processors import USUAL_PREPROCESSING, configured_size, input_of
from vitdemo.loading.converting.unsupported import UnsupportedPart
from vitdemo.loading.transformers_io import origin_of, tokenizer_of
from vitdemo.model.config import ViTConfig
from vitdemo.model.positions import LibraryResizing
from vitdemo.model.provenance import Provenance
from vitdemo.model.text_tower import TextTower

TIMM_WRAPPER = "timm_wrapper"  # the model type under which Transformers runs any of timm's models
_BASE_TYPES = {"dinov2_with_registers": "dinov2", "siglip_vision_model": "siglip", "clip_vision_model": "clip"}
_ACTIVATIONS: dict[str, Any] = {
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "quick_gelu": "quick_gelu",
}
# Each part of our block is listed with the names that Transformers' models have for it.
_BLOCK_PARTS = {
    "norm1": ("layernorm_before", "norm1", "layer_norm1"),
    "attn.proj": ("o_proj", "out_proj"),
    "norm2": ("layernorm_after", "norm2", "layer_norm2"),
    "mlp.fc2": ("fc2", "down_proj"),
}
_TOKENS = {
    "cls_token": "cls_token",
    "class_embedding": "cls_token",
    "distillation_token": "dist_token",
    "register_tokens": "reg_token",
}


def vit_type(model_type: Any) -> str | None:
    """Returns the kind of plain ViT that a model type is, such as "clip" for "clip_vision_model", or else None."""
    base_type = _BASE_TYPES.get(model_type, model_type)
    return base_type if base_type in USUAL_PREPROCESSING else None


def is_plain_vit(part: Any) -> bool:
    return transformers_class(part) is not None and vit_type(part.config.model_type) is not None


def transformers_class(part: nn.Module) -> type | None:
    """Returns the model class of Transformers that `part` is, or inherits from.

    Base classes such as ViTPreTrainedModel do not count. They have no layers, so their subclasses are wrappers.
    """
    for kind in type(part).mro():
        is_model = any(base.__name__ == "PreTrainedModel" for base in kind.mro())
        if is_model and kind.__module__.startswith("transformers.") and not kind.__name__.endswith("PreTrainedModel"):
            return kind
    return None


def name_of(theirs: Any) -> str:
    return theirs.config.name_or_path or type(theirs).__name__


def describe(theirs: Any) -> ForeignViT:
    model_type = str(vit_type(theirs.config.model_type))
    tower = getattr(theirs, "vision_model", theirs.base_model)
    convolution = next(part for part in tower.embeddings.modules() if isinstance(part, nn.Conv2d))
    if len(set(convolution.kernel_size)) > 1 or convolution.in_channels not in (1, 3):
        raise UnsupportedPart("its input is not a grey or colour picture in square patches")
    given = input_of(origin_of(theirs.config), model_type, tower.config, convolution.in_channels)
    size, margin = whole_patches(given.size, convolution.kernel_size[0])
    config = _config(tower, model_type, size, convolution)
    library_class: Any = transformers_class(theirs)
    has_classifier = any("classifier" in name for name, _ in theirs.named_parameters())
    source = ForeignViT(
        config,
        partial(_weights, tower, config),
        tower.embeddings,
        _blocks(tower),
        [_part(tower, "layernorm", "post_layernorm"), *([tower.head] if config.pool == "attention" else [])],
        has_classifier,
        preprocessing=replace(given.preprocessing, margin=margin),
        provenance=Provenance(
            library_resizing=_resizing(tower, config),
            is_preprocessing_assumed=given.is_assumed,
            preprocessing_fault=given.fault,
        ),
    )
    # A model whose processor gives another size than its config must have been trained with interpolation.
    if given.size != configured_size(tower.config) and model_type != "dinov2":
        tower.embeddings.register_forward_pre_hook(_with_interpolation, with_kwargs=True)
    if has_classifier or _has_added_weights(theirs, library_class):
        return source.with_own_head()
    return _with_text(source, theirs, tower) if hasattr(theirs, "text_model") else source


def _has_added_weights(theirs: Any, library_class: type) -> bool:
    """Says whether `theirs` is of a subclass that adds layers to those of the library's class."""
    if type(theirs) is library_class:
        return False
    with torch.device("meta"):
        usual = {name.partition(".")[0] for name, _ in library_class(copy.deepcopy(theirs.config)).named_parameters()}
    return any(name.partition(".")[0] not in usual for name, _ in theirs.named_parameters())


def _with_interpolation(_: nn.Module, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    return args, kwargs | {"interpolate_pos_encoding": True}


def _table(embeddings: Any) -> torch.Tensor:
    """Returns the position table as it is stored, [1, rows, D]."""
    has_layer = hasattr(embeddings, "position_embedding")
    return embeddings.position_embedding.weight[None] if has_layer else embeddings.position_embeddings


def _resizing(tower: Any, config: ViTConfig) -> LibraryResizing:
    """Returns how Transformers resizes this model's position table.

    Our table is already fitted to the processor's size. If theirs has another grid, it is kept too, because other sizes
    must be resized from the original.
    """
    rows, cols = (length // config.patch_size for length in configured_size(tower.config))
    table = _table(tower.embeddings)[0, -rows * cols :].detach().unflatten(0, (rows, cols))
    return LibraryResizing(
        "antialiased" if tower.config.model_type == "dinov2_with_registers" else "bicubic",
        drops_margin=True,
        table=None if (rows, cols) == config.grid else table.clone(),
    )


def _part(module: nn.Module, *names: str) -> Any:
    """Returns the outermost part that has one of these names."""
    found = [(path.count("."), part) for path, part in module.named_modules() if path.rpartition(".")[2] in names]
    if not found:
        raise UnsupportedPart(f"its {type(module).__name__} has no {names[0]}")
    return min(found, key=lambda each: each[0])[1]


def _blocks(tower: nn.Module) -> list[Any]:
    return list(_part(tower, "layers", "layer"))


def _config(tower: Any, model_type: str, size: tuple[int, int], convolution: nn.Conv2d) -> ViTConfig:
    """Returns our config for everything but the classifier."""
    theirs, blocks = tower.config, _blocks(tower)
    patch_size, is_gated = convolution.kernel_size[0], getattr(theirs, "use_swiglu_ffn", False)
    if not is_gated and theirs.hidden_act not in _ACTIVATIONS:
        raise UnsupportedPart(f"its activation is {theirs.hidden_act} (hidden_act)")
    config = ViTConfig(
        image_size=size[0],
        image_width=None if size[0] == size[1] else size[1],
        channels=convolution.in_channels,
        patch_size=patch_size,
        width=theirs.hidden_size,
        depth=len(blocks),
        heads=theirs.num_attention_heads,
        mlp_ratio=_part(blocks[0], *_BLOCK_PARTS["mlp.fc2"]).in_features / theirs.hidden_size,
        mlp="gated" if is_gated else "plain",
        activation="gelu" if is_gated else _ACTIVATIONS[theirs.hidden_act],
        classes=0,
        distilled=model_type == "deit",
        input_norm=model_type == "clip",
        norm_eps=theirs.layer_norm_eps,
    )
    if model_type == "siglip":
        return replace(config, class_token=False, pool="attention" if tower.use_head else "mean")
    if model_type == "dinov2":
        registers = getattr(theirs, "num_register_tokens", 0)
        return replace(config, layer_scale=True, registers=registers, table_grid=config.grid)
    return config


def _weights(tower: Any, config: ViTConfig) -> Weights:
    embeddings = tower.embeddings
    weights = {
        ours: getattr(embeddings, name).view(1, -1, config.width)
        for name, ours in _TOKENS.items()
        if hasattr(embeddings, name)
    }
    weights |= layer_weights("patch_embed.proj", _part(embeddings, "projection", "patch_embedding"))
    weights |= layer_weights("norm", _part(tower, "layernorm", "post_layernorm")) | {
        "pos_embed": _positions(tower, config)
    }
    if config.input_norm:
        weights |= layer_weights("norm_pre", tower.pre_layrnorm)  # The misspelling is Transformers' own.
    for number, block in enumerate(_blocks(tower)):
        own = joined_weights("attn.qkv", [_part(block, f"{letter}_proj") for letter in "qkv"])
        first_layers = ("fc1",) if config.mlp == "plain" else ("gate_proj", "up_proj")
        own |= joined_weights("mlp.fc1", [_part(block, name) for name in first_layers])
        for ours, names in _BLOCK_PARTS.items():
            own |= layer_weights(ours, _part(block, *names))
        if config.layer_scale:
            own |= {"ls1.gamma": block.layer_scale1.lambda1, "ls2.gamma": block.layer_scale2.lambda1}
        weights |= {f"blocks.{number}.{key}": tensor for key, tensor in own.items()}
    if config.pool == "attention":
        weights |= {f"attn_pool.{key}": tensor for key, tensor in _attention_pool(tower.head).items()}
    return weights


def _positions(tower: Any, config: ViTConfig) -> torch.Tensor:
    embeddings, rows = tower.embeddings, config.position_rows - config.registers
    if _resizing(tower, config).table is None and not config.table_grid:
        return _table(embeddings)
    # Each model type fits its table to the picture by a rule of its own. DINOv2 gives its registers no position.
    tokens = torch.empty(1, rows, config.width)
    of_class, of_patches = embeddings.interpolate_pos_encoding(tokens, *config.input_size).tensor_split([1], dim=1)
    return torch.cat([F.pad(of_class, (0, 0, 0, config.registers)), of_patches], dim=1)


def _attention_pool(head: Any) -> Weights:
    weights = (
        {"latent": head.probe} | layer_weights("proj", head.attention.out_proj) | layer_weights("norm", head.layernorm)
    )
    for kind in ("weight", "bias"):
        parts = getattr(head.attention, f"in_proj_{kind}").chunk(3)
        weights |= {f"{letter}.{kind}": part for letter, part in zip("qkv", parts, strict=True)}
    return weights | layer_weights("mlp.fc1", head.mlp.fc1) | layer_weights("mlp.fc2", head.mlp.fc2)


def _with_text(source: ForeignViT, theirs: Any, tower: nn.Module) -> ForeignViT:
    """Adds the text tower of a whole CLIP or SigLIP. If no tokenizer is found, only the image tower is kept."""
    import transformers

    source = replace(source, run=tower)
    if not (tokenizer := tokenizer_of(origin_of(theirs.config))):
        return source
    scale, own = math.exp(theirs.logit_scale), theirs.text_model.state_dict()
    is_clip, tower_weights = hasattr(theirs, "visual_projection"), source.weights
    if is_clip:
        own = {f"text_model.{key}": tensor for key, tensor in own.items()}
        own["text_projection.weight"] = theirs.text_projection.weight
    text_config = type(theirs.text_model.config).from_dict(theirs.text_model.config.to_dict())
    text_config.projection_dim = getattr(theirs.config, "projection_dim", None)
    kind: Any = transformers.CLIPTextModelWithProjection if is_clip else transformers.SiglipTextModel
    with torch.device("meta"):
        network = kind(text_config)
    network.load_state_dict({key: tensor.clone() for key, tensor in own.items()}, assign=True)
    embeddings = _part(network, "embeddings")
    embeddings.position_ids = torch.arange(text_config.max_position_embeddings)[None]  # The state dict lacks these.
    source.text = TextTower(network.eval(), tokenizer, scale, None if is_clip else float(theirs.logit_bias))
    if not is_clip:
        return replace(source, config=replace(source.config, head_layers=("unit",)))
    return replace(
        source,
        config=replace(source.config, head_layers=(theirs.config.projection_dim, "unit")),
        weights=lambda: tower_weights() | layer_weights("head_layers.0", theirs.visual_projection),
    )
