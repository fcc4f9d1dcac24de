"""Converts a user's torch module: finds the ViT in it, and reads the class names from the modules around it."""

from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any

import torch
from torch import nn

from vitdemo.loading.converting import timm_vits, torchvision_vits, transformers_vits
from vitdemo.loading.converting.class_names import recorded_names
from vitdemo.loading.converting.copy_and_verify import convert_model
from vitdemo.loading.converting.cpu_eval_copy import cpu_eval_copy
from vitdemo.loading.converting.foreign_vit import ForeignViT
from vitdemo.loading.converting.unsupported import UnsupportedPart, refusing_unsupported
from vitdemo.model.labels import has_imagenet_order
from vitdemo.model.loaded import Model

# Each of these modules has `is_library_model`, `name_of` and `describe`.
# Transformers comes last, because one of its models may wrap one of timm's.
_LIBRARIES = (timm_vits, torchvision_vits, transformers_vits)


def from_module(module: nn.Module, name: str | None = None) -> Model:
    """Returns our own copy of the model. The caller's module is left unchanged."""
    with refusing_unsupported(name or type(module).__name__):
        if any(weight.is_meta for weight in module.parameters()):
            raise UnsupportedPart("it is on the meta device, and has no weights")
        theirs = cpu_eval_copy(module)
        library, vit = find_vit(theirs)
    name = name or library.name_of(vit)
    with refusing_unsupported(name), torch.autocast("cpu", enabled=False):
        wrappers = [part for part in theirs.modules() if any(inner is vit for inner in part.modules())]
        for wrapper in wrappers:
            if published := getattr(_config_of(wrapper), "pretrained_cfg", None):  # Transformers' wrapper of timm
                vars(vit)["pretrained_cfg"] = getattr(vit, "pretrained_cfg", {}) | published
        return convert_model(theirs, _with_wrappers(library.describe(vit), wrappers), name)


def find_vit(model: nn.Module) -> tuple[ModuleType, nn.Module]:
    """Returns our converter for the library that made the ViT in `model`, and that ViT."""
    for library in _LIBRARIES:
        for part in model.modules():
            if library.is_library_model(part):
                return library, part
    raise UnsupportedPart(f"this {type(model).__name__} has no plain ViT of timm, Transformers or torchvision in it")


def _with_wrappers(source: ForeignViT, wrappers: list[nn.Module]) -> ForeignViT:
    """Adds the classifier and the class names that are outside the ViT.

    `wrappers` are the modules that contain the ViT, from the whole model down to the ViT itself.
    """
    whole, vit = wrappers[0], wrappers[-1]
    if _count_weights(whole) > _count_weights(vit):
        source = source.with_own_head()
    # Only a module that holds the last layer can name the classes. A backbone's names are those of its former task.
    owners = [part for part in wrappers if _count_weights(part, least_axes=2) == _count_weights(whole, least_axes=2)]
    records = [record for owner in owners for record in (_config_of(owner), owner)]
    names = [each for record in records for each in recorded_names(partial(_attribute, record))]
    provenance = source.provenance
    if vit in owners:
        names += source.names
    else:  # A config that is shared with the backbone may still have the backbone's names.
        names = [each for each in names if not has_imagenet_order(each)]
        provenance = replace(provenance, is_preprocessing_assumed=True)
    return replace(
        source,
        names=names,
        provenance=provenance,
        multi_label="multi_label_classification" in map(_problem_type, wrappers),
        is_regressor="regression" in map(_problem_type, owners),
    )


def _count_weights(module: nn.Module, least_axes: int = 0) -> int:
    return sum(weight.ndim >= least_axes for weight in module.parameters())


def _attribute(record: Any, key: str) -> Any:
    return record.get(key) if isinstance(record, dict) else getattr(record, key, None)


def _config_of(module: nn.Module) -> Any:
    return getattr(module, "config", None)


def _problem_type(module: nn.Module) -> str | None:
    return _attribute(_config_of(module), "problem_type")
