"""Opens a checkpoint that a training script saved, such as a .pth file. It reads only tensors and plain data."""

import argparse
import zipfile
from dataclasses import replace
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file

from vitdemo.errors import InputError
from vitdemo.loading.converting.foreign_vit import Weights
from vitdemo.loading.from_module import from_module
from vitdemo.loading.library_files import other_checkpoints, timm_files, vit_checkpoints
from vitdemo.loading.library_files.checkpoint_settings import CheckpointSettings
from vitdemo.loading.library_files.checkpoint_weights import find_weights
from vitdemo.loading.single_output import as_binary, has_bare_output
from vitdemo.model.blueprint import is_timm_name, is_torchvision_name
from vitdemo.model.loaded import Model
from vitdemo.pictures.framing import Size

SUFFIXES = (".pth", ".pt", ".bin", ".ckpt", ".safetensors", ".pth.tar", ".pyth")
_TRANSFORMERS_FIRST_LAYERS = ("patch_embeddings.projection.weight", "embeddings.patch_embedding.weight")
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


def from_file(name: str, file: Path, architecture: str | None, size: Size | None) -> Model:
    saved = _read(file)
    settings = CheckpointSettings.of(saved)
    if find_weights(saved, _prefixes_of_transformers, file.name):
        raise InputError(
            f"{file.name} holds the weights of a Transformers model, without its config.json. Build that model, load "
            "these weights with load_state_dict, and give it to vitdemo.load. Or give its save_pretrained folder."
        )
    if not find_weights(saved, lambda tensors: [""] if any(each.ndim > 1 for each in tensors.values()) else [], ""):
        raise InputError(f"{file.name} has no weights of a network.")
    architecture, size = _architecture(architecture, settings, file.name), size or settings.input_size
    if vit_checkpoints.is_plain_vit(architecture):
        network, remarks = vit_checkpoints.vit_from(saved, architecture, file.name)
        model = from_module(network, name)
    else:
        network, blueprint, remarks = other_checkpoints.network_from(saved, architecture, size, file.name)
        model = from_module(network, name, size)
        model.network.config = replace(model.config, blueprint=blueprint)  # type: ignore[type-var, assignment]
    model = _with_settings(model, settings, architecture)
    assumed = (_assumed_shape(model, architecture),) if model.labels else ()
    model.provenance = replace(model.provenance, remarks=(*assumed, *model.provenance.remarks, *remarks))
    return model


def _prefixes_of_transformers(tensors: Weights) -> list[str]:
    return [""] if any(name.endswith(_TRANSFORMERS_FIRST_LAYERS) for name in tensors) else []


def _assumed_shape(model: Model, architecture: str) -> str:
    height, width = model.config.input_size
    plain = f"It is assumed to be a plain {architecture} for {height} × {width} pixels"
    if not model.capabilities.tokens:
        return f"{plain}."
    pool = "the class token" if model.vit.config.pool == "class" else "the pooled tokens"
    return f"{plain}, with one layer on {pool}."


def _architecture(given: str | None, settings: CheckpointSettings, file_name: str) -> str:
    """Returns the architecture that was given, or else the one that the file records. A recorded tag is kept."""
    for recorded in filter(_is_known, settings.architectures):
        if given in (None, recorded.partition(".")[0]):
            return recorded
    if not given:
        raise InputError(
            f"{file_name} holds only weights. Name their architecture as timm or torchvision does: "
            f"vitdemo.load({file_name!r}, architecture='vit_tiny_patch16_224'), or --architecture on the command line."
        )
    if not _is_known(given):
        raise InputError(f"There is no architecture {given!r} in timm or torchvision.{timm_files.suggestion(given)}")
    return given


def _is_known(architecture: str) -> bool:
    return is_timm_name(architecture) or is_torchvision_name(architecture)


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
