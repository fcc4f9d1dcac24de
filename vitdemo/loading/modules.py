"""Imports a torch module of someone's own: finds the ViT in it, and reads what its wrappers say about it."""

from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import torch
from torch import nn

from vitdemo.loading.class_names import are_imagenet_names, recorded_names
from vitdemo.loading.cpu_eval_copy import cpu_eval_copy
from vitdemo.loading.heads import UnknownPart
from vitdemo.loading.importing import ForeignViT, import_model, refusing
from vitdemo.model.loaded import Model

# Classes are recognised by their names, since each library takes seconds to import.
# Transformers comes last, because one of its models may wrap one of timm's.
_VIT_CLASSES = {"timm": ("VisionTransformer", "Eva"), "torchvision": ("VisionTransformer",)}


def from_module(module: nn.Module, name: str | None = None) -> Model:
    """Returns a copy. The caller's model is left as it is."""
    with refusing(name or type(module).__name__):
        if any(weight.is_meta for weight in module.parameters()):
            raise UnknownPart("it is on the meta device, and has no weights")
        theirs = cpu_eval_copy(module)
        library, vit = find_vit(theirs)
    reader = import_module(f"vitdemo.loading.{library}_import")
    name = name or reader.name_of(vit)
    with refusing(name), torch.autocast("cpu", enabled=False):
        wrappers = [part for part in theirs.modules() if any(inner is vit for inner in part.modules())]
        for wrapper in wrappers:
            if published := getattr(_config_of(wrapper), "pretrained_cfg", None):  # Transformers' wrapper of timm
                vars(vit)["pretrained_cfg"] = getattr(vit, "pretrained_cfg", {}) | published
        return import_model(theirs, _with_wrappers(reader.describe(vit), wrappers), name)


def find_vit(model: nn.Module) -> tuple[str, nn.Module]:
    """Returns the outermost part that a library made, and the name of that library."""
    for library, names in _VIT_CLASSES.items():
        for part in model.modules():
            if any(kind.__name__ in names and kind.__module__.startswith(f"{library}.") for kind in type(part).mro()):
                return library, part
    for part in model.modules():
        if transformers_class(part):
            return "transformers", part
    raise UnknownPart(f"this {type(model).__name__} has no plain ViT of timm, Transformers or torchvision in it")


def transformers_class(part: nn.Module) -> type | None:
    """Returns the model class of Transformers that `part` is, or inherits from.

    Base classes such as ViTPreTrainedModel do not count. They have no layers, so their subclasses are wrappers.
    """
    for kind in type(part).mro():
        is_model = any(base.__name__ == "PreTrainedModel" for base in kind.mro())
        if is_model and kind.__module__.startswith("transformers.") and not kind.__name__.endswith("PreTrainedModel"):
            return kind
    return None


def _with_wrappers(source: ForeignViT, wrappers: list[nn.Module]) -> ForeignViT:
    """Adds the head and the class names that stand outside the ViT. `wrappers` go from the whole model to the ViT."""
    whole, vit = wrappers[0], wrappers[-1]
    if _count_weights(whole) > _count_weights(vit):
        source = source.with_own_head()
    # Only a module that holds the last layer can name the classes. A backbone's names are those of its former task.
    owners = [part for part in wrappers if _count_weights(part, least_axes=2) == _count_weights(whole, least_axes=2)]
    records = [record for owner in owners for record in (_config_of(owner), owner)]
    names = [each for record in records for each in recorded_names(partial(_attribute, record))]
    if vit in owners:
        names += source.names
    else:  # a config that is shared with the backbone may still have the backbone's names
        names = [each for each in names if not are_imagenet_names(each)]
    return replace(
        source,
        names=names,
        is_preprocessing_assumed=source.is_preprocessing_assumed or vit not in owners,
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
