"""Opens a checkpoint that a training script saved, such as a .pth file. It reads only tensors and plain data."""

import argparse
import math
import re
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from vitdemo.errors import InputError
from vitdemo.loading.converting import torchvision_vits
from vitdemo.loading.converting.foreign_vit import Weights
from vitdemo.loading.converting.unsupported import BUILD_IT_YOURSELF
from vitdemo.loading.from_module import from_module
from vitdemo.loading.library_files import timm_files
from vitdemo.loading.library_files.checkpoint_settings import CheckpointSettings
from vitdemo.loading.single_output import as_binary, has_bare_output
from vitdemo.model.blueprint import is_timm_name
from vitdemo.model.loaded import Model
from vitdemo.text import quoted

SUFFIXES = (".pth", ".pt", ".bin", ".ckpt", ".safetensors", ".pth.tar", ".pyth")
_WRAPPERS = re.compile(r"(?<![^.])(module|_orig_mod)\.")  # the prefixes of DataParallel and torch.compile
_FIRST_LAYER = {"timm": "patch_embed.proj.weight", "torchvision": "conv_proj.weight"}
_TRANSFORMERS_FIRST_LAYERS = ("patch_embeddings.projection.weight", "embeddings.patch_embedding.weight")
# Scripts keep the weights under these keys, in order of preference. timm evaluates the averaged weights that it saves
# as state_dict_ema. Scripts that save them as model_ema, such as DeiT's and torchvision's, publish the plain ones.
_USUAL_KEYS = ("", "state_dict_ema", "state_dict", "model", "model_state_dict", "model_state", "net", "teacher")
_INSIDE_THE_VIT = re.compile(r"(blocks|patch_embed|norm_pre|norm|fc_norm|attn_pool|encoder)\.|\w+_token$|pos_embed$")
_MAX_NESTING = 3
_NOT_PART_OF_THE_NETWORK = re.compile(r"mask_token$|n_averaged$|(^|[./])(criterion|loss\w*)\.")
# Scripts also save their options, NumPy scores and paths. Unpickling these classes runs no code from the file.
_SAFE_CLASSES: list[Any] = [
    argparse.Namespace,
    np.ndarray,
    np.dtype,
    *(type(np.dtype(code)) for code in "?bBhHiIlLefd"),
    *(
        (getattr(np._core.multiarray, name), f"numpy.{core}.multiarray.{name}")  # type: ignore[attr-defined]
        for name in ("scalar", "_reconstruct")
        for core in ("core", "_core")
    ),
    *((kind, f"{module}.{name}") for module in ("pathlib", "pathlib._local") for kind, name in (
        (PurePosixPath, "PosixPath"), (PureWindowsPath, "WindowsPath"),
    )),
]  # fmt: skip


def from_file(name: str, file: Path, architecture: str | None) -> Model:
    saved = _read(file)
    found, settings = dict(_sets_of_weights(saved, "")), CheckpointSettings.of(saved)
    if not found:
        raise InputError(f"{file.name} has no weights of a ViT from timm or torchvision.")
    key = min(found, key=lambda key: (*_USUAL_KEYS, key).index(key))
    if not any(name in found[key] for name in _FIRST_LAYER.values()):
        raise InputError(
            f"{file.name} holds the weights of a Transformers model, without its config.json. Build that model, load "
            "these weights with load_state_dict, and give it to vitdemo.load. Or give its save_pretrained folder."
        )
    architecture = _architecture(architecture, settings, file.name)
    model = _with_settings(
        from_module(_network_with_weights(architecture, found[key], settings, file.name), name), settings, architecture
    )
    note = (f"{file.name} holds several sets of weights: {quoted(found)}. This is “{key}”.",) if len(found) > 1 else ()
    height, width = model.config.input_size
    pool = "the class token" if model.vit.config.pool == "class" else "the pooled tokens"
    shape = f"It is assumed to be a plain {architecture} for {height} × {width} pixels, with one layer on {pool}."
    model.provenance = replace(model.provenance, remarks=(*([shape] if model.labels else []), *note))
    return model


def _architecture(given: str | None, settings: CheckpointSettings, file_name: str) -> str:
    """Returns the architecture that was given, or else the one that the file records. A recorded tag is kept."""

    for recorded in settings.architectures:
        is_known = recorded in torchvision_vits.ARCHITECTURES.values() or is_timm_name(recorded)
        if is_known and given in (None, recorded.partition(".")[0]):
            return recorded
    if not given:
        raise InputError(
            f"{file_name} holds only weights. In Python, name their architecture as timm or torchvision does: "
            f"vitdemo.load({file_name!r}, architecture='vit_tiny_patch16_224'). Its save(folder) then writes a folder "
            "that every command opens."
        )
    return given


def _with_settings(model: Model, settings: CheckpointSettings, architecture: str) -> Model:
    """Applies the class names and the preprocessing that the file records."""
    by_count = {len(names): names for names in reversed(settings.class_names)}
    model.labels = by_count.get(len(model.labels), model.labels)
    if has_bare_output(model) and (2 in by_count or settings.was_trained_with_sigmoid):
        model = as_binary(model, by_count.get(2))
    model.provenance = replace(model.provenance, is_preprocessing_assumed=not settings.has_normalisation(architecture))
    try:
        model.preprocessing = settings.preprocessing(model.preprocessing, model.image_size)
    except (InputError, TypeError) as error:
        fault = f"what the file records of it cannot be used ({str(error).rstrip('.')})"
        model.provenance = replace(model.provenance, preprocessing_fault=fault)
    return model


def _read(file: Path) -> Any:
    try:
        if file.suffix == ".safetensors":
            return load_file(file)
        with torch.serialization.safe_globals(_SAFE_CLASSES):
            if zipfile.is_zipfile(file):  # torch has saved zips since version 1.6.
                _refuse_code(file)
            return torch.load(file, map_location="cpu", weights_only=True)
    except InputError:
        raise
    except Exception as error:  # Each format fails in its own way.
        raise InputError(
            f"{file.name} is damaged, or holds something other than weights. "
            "vitdemo opens a saved state_dict(), and never a pickled model."
        ) from error


def _refuse_code(file: Path) -> None:
    """Names the code that a checkpoint holds. `torch.load` would refuse it too, but with a message for experts."""
    with zipfile.ZipFile(file) as archive:
        if any(name.endswith("/constants.pkl") for name in archive.namelist()):
            raise InputError(f"{file.name} is TorchScript, which is code. Save the model’s state_dict() instead.")
    if pickled := torch.serialization.get_unsafe_globals_in_checkpoint(file):
        raise InputError(
            f"{file.name} holds a pickled {min(pickled)}. Opening it could run code, so vitdemo does not. If you "
            "trust it, load it yourself and give the model to vitdemo.load, or save its state_dict() alone."
        )


def _sets_of_weights(saved: Any, key: str) -> Iterator[tuple[str, Weights]]:
    """Yields each ViT's weights in the file, with the key that they are under. Wrappers' prefixes are removed."""
    if not isinstance(saved, Mapping) or key.count("/") >= _MAX_NESTING:
        return
    tensors = {_WRAPPERS.sub("", str(name)): value for name, value in saved.items() if isinstance(value, Tensor)}
    ends = (*_FIRST_LAYER.values(), *_TRANSFORMERS_FIRST_LAYERS)
    prefixes = [name.removesuffix(end) for name in tensors for end in ends if name.endswith(end)]
    for prefix in prefixes:
        others = tuple(other for other in prefixes if other != prefix and other)
        own = {name: tensor for name, tensor in tensors.items() if not name.startswith(others)}
        # Weights outside the prefix are marked with "../" and kept, since they may be the classifier.
        inside = {name[len(prefix) :] if name.startswith(prefix) else f"../{name}": own[name] for name in own}
        yield "/".join(filter(None, [key, prefix.rstrip(".") if others else ""])), inside
    for name, value in saved.items():
        yield from _sets_of_weights(value, f"{key}/{name}" if key else str(name))


def _network_with_weights(
    architecture: str, weights: Weights, settings: CheckpointSettings, file_name: str
) -> nn.Module:
    """Builds the architecture with as many classes, channels and pixels as the weights have, and loads them."""
    network = _headless_network(architecture, weights, settings)
    wanted = network.state_dict()
    extra = {
        name: tensor
        for name, tensor in weights.items()
        if name not in wanted and not _NOT_PART_OF_THE_NETWORK.search(name)
    }
    misfits = [name for name, tensor in wanted.items() if name not in weights or weights[name].shape != tensor.shape]
    if misfits:
        raise InputError(
            f"{file_name} does not fit {architecture}: it lacks {quoted(misfits)}, or has other shapes. "
            "If it was made with other options, build it with your own code, and give that to vitdemo.load."
        )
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
            setattr(network, name, _linear_head(own, architecture, file_name))
    else:
        setattr(network, "heads" if hasattr(network, "heads") else "head", _linear_head(extra, architecture, file_name))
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
    if not is_timm_name(architecture):
        raise InputError(
            f"There is no architecture {architecture!r} in timm or torchvision.{timm_files.suggestion(architecture)}"
        )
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


def _linear_head(extra: Weights, architecture: str, file_name: str) -> nn.Linear:
    """Makes a classifier of the weights outside the ViT, which must be one linear layer under any name."""
    matrices = [name for name, tensor in extra.items() if tensor.ndim == 2 and name.endswith("weight")]
    bias_name = matrices[0].removesuffix("weight") + "bias" if matrices else ""
    names = quoted(name.removeprefix("../") for name in extra)
    if len(matrices) != 1 or extra.keys() - {*matrices, bias_name}:
        raise InputError(
            f"Beside the weights of {architecture}, {file_name} has {names}. Weights do not say how such layers are "
            "joined. " + BUILD_IT_YOURSELF
        )
    weight = extra[matrices[0]].float()
    head = nn.Linear(weight.shape[1], len(weight), device="meta")
    head.load_state_dict(
        {"weight": weight, "bias": extra.get(bias_name, torch.zeros(len(weight))).float()}, assign=True
    )
    return head
