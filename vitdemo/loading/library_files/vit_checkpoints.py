"""Builds a plain ViT of timm or torchvision from the weights in a checkpoint."""

import math
import re
from typing import Any

import torch
from torch import nn

from vitdemo.errors import InputError
from vitdemo.loading.converting import timm_vits, torchvision_vits
from vitdemo.loading.converting.foreign_vit import Weights
from vitdemo.loading.converting.unsupported import BUILD_IT_YOURSELF, UnsupportedPart
from vitdemo.loading.library_files import timm_files
from vitdemo.loading.library_files.checkpoint_settings import CheckpointSettings
from vitdemo.loading.library_files.checkpoint_weights import check_fit, find_weights, linear_head
from vitdemo.model.blueprint import is_timm_name
from vitdemo.text import quoted

_FIRST_LAYER = {"timm": "patch_embed.proj.weight", "torchvision": "conv_proj.weight"}
_INSIDE_THE_VIT = re.compile(r"(blocks|patch_embed|norm_pre|norm|fc_norm|attn_pool|encoder)\.|\w+_token$|pos_embed$")


def is_plain_vit(architecture: str) -> bool:
    """Says whether our ViT has all the parts of this architecture."""
    if not is_timm_name(architecture):
        return architecture in torchvision_vits.ARCHITECTURES.values()
    skeleton = timm_files.create(architecture, architecture, device="meta")
    try:
        return timm_vits.is_plain_vit(skeleton) and bool(timm_vits.backbone_config(skeleton))
    except UnsupportedPart:
        return False


def vit_from(saved: Any, architecture: str, file_name: str) -> tuple[nn.Module, tuple[str, ...]]:
    """Returns the ViT with the file's weights, and any remarks on the choice of those weights."""
    if not (found := find_weights(saved, _prefixes_of_vits, file_name)):
        raise InputError(f"{file_name} has no weights of a ViT from timm or torchvision.")
    return _network_with_weights(architecture, found.weights, CheckpointSettings.of(saved), file_name), found.remarks


def _prefixes_of_vits(tensors: Weights) -> list[str]:
    return [name.removesuffix(end) for name in tensors for end in _FIRST_LAYER.values() if name.endswith(end)]


def _network_with_weights(
    architecture: str, weights: Weights, settings: CheckpointSettings, file_name: str
) -> nn.Module:
    """Builds the architecture with as many classes, channels and pixels as the weights have, and loads them."""
    network = _headless_network(architecture, weights, settings)
    wanted = network.state_dict()
    extra = {name: tensor for name, tensor in weights.items() if name not in wanted}
    check_fit(wanted, weights, architecture, file_name)
    if inside := [name for name in extra if _INSIDE_THE_VIT.match(name)]:
        raise InputError(
            f"{file_name} has {quoted(inside)}, which {architecture} lacks unless it is made with other options. "
            + BUILD_IT_YOURSELF
        )
    network.load_state_dict({name: weights[name].float() for name in wanted})
    if not extra:
        return network
    if getattr(network, "dist_token", None) is not None:
        for name in ("head", "head_dist"):
            own = {key: tensor for key, tensor in extra.items() if key.startswith(f"{name}.")}
            setattr(network, name, linear_head(own, architecture, file_name))
    else:
        setattr(network, "heads" if hasattr(network, "heads") else "head", linear_head(extra, architecture, file_name))
    return network


def _headless_network(architecture: str, weights: Weights, settings: CheckpointSettings) -> Any:
    """Builds the architecture in the size of these weights, with random weights and no classifier."""
    from torchvision import models

    library = "torchvision" if architecture in torchvision_vits.ARCHITECTURES.values() else "timm"
    if _FIRST_LAYER[library] not in weights:
        raise InputError(f"{architecture} is an architecture of {library}, but these weights are not from {library}.")
    if library == "torchvision":
        side = math.isqrt(weights.get("encoder.pos_embedding", torch.empty(1, 2)).shape[1] - 1)
        with torch.random.fork_rng(devices=[]):
            network: Any = models.get_model(architecture, image_size=side * weights["conv_proj.weight"].shape[-1])
        network.heads = nn.Identity()
        return network
    recorded = settings.timm_options() if architecture in settings.architectures else {}
    usual = timm_files.create(architecture, architecture, device="meta", **recorded)
    options: dict[str, Any] = recorded | {"num_classes": 0}
    if getattr(usual, "pos_embed", None) is not None and "pos_embed" in weights:
        patches = weights["pos_embed"].shape[1] - (usual.pos_embed.shape[1] - usual.patch_embed.num_patches)
        if patches != usual.patch_embed.num_patches and math.isqrt(max(patches, 0)) ** 2 == patches:
            options["img_size"] = math.isqrt(patches) * usual.patch_embed.feat_ratio()
    if not hasattr(getattr(usual, "patch_embed", usual), "backbone"):
        options["in_chans"] = weights["patch_embed.proj.weight"].shape[1]
    if "fc_norm.weight" in weights and "fc_norm.weight" not in usual.state_dict():  # MAE is fine-tuned so.
        options["global_pool"] = "avg"
    return timm_files.create(architecture, architecture, **options)
