"""Reads the class names and the task from the modules that an owner has wrapped around a library's network."""

from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from torch import nn

from vitdemo.loading.converting.class_names import recorded_names
from vitdemo.loading.converting.foreign_model import ForeignModel
from vitdemo.model.labels import has_imagenet_order

Described = TypeVar("Described", bound=ForeignModel)


def wrappers_of(network: nn.Module, whole: nn.Module) -> list[nn.Module]:
    """Returns the modules that contain `network`, from the whole model down to the network itself."""
    return [part for part in whole.modules() if any(inner is network for inner in part.modules())]


def pass_down_timm_record(whole: nn.Module) -> None:
    """Gives a network of timm's the preprocessing that Transformers' wrapper around it records, in place."""
    for wrapper in whole.modules():
        published = getattr(_config_of(wrapper), "pretrained_cfg", None)
        if published and (network := getattr(wrapper, "timm_model", None)) is not None:
            vars(network)["pretrained_cfg"] = getattr(network, "pretrained_cfg", {}) | published


def adds_weights(wrappers: list[nn.Module]) -> bool:
    """Says whether there are layers outside the network, which are then its classifier."""
    return _count_weights(wrappers[0]) > _count_weights(wrappers[-1])


def with_wrappers(source: Described, wrappers: list[nn.Module]) -> Described:
    """Adds the class names and the task that the wrappers record."""
    whole, network = wrappers[0], wrappers[-1]
    # Only a module that holds the last layer can name the classes. A backbone's names are those of its former task.
    owners = [part for part in wrappers if _count_weights(part, least_axes=2) == _count_weights(whole, least_axes=2)]
    records = [record for owner in owners for record in (_config_of(owner), owner)]
    names = [each for record in records for each in recorded_names(partial(_attribute, record))]
    provenance = source.provenance
    if network in owners:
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
