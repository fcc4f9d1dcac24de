"""The table of the families of networks. To add one, subclass `Family` in a file of this folder and list it here."""

from typing import Any

from torch import Tensor, nn

from vitdemo.model.as_is import AsIsConfig
from vitdemo.model.config import ViTConfig
from vitdemo.model.families.as_is_family import AsIsFamily
from vitdemo.model.families.family import Family, NetworkConfig
from vitdemo.model.families.vit_family import ViTFamily

FAMILIES: dict[type, type[Family[Any]]] = {ViTConfig: ViTFamily, AsIsConfig: AsIsFamily}


def family_of(config: NetworkConfig) -> Family[Any]:
    return FAMILIES[type(config)](config)


def build(config: NetworkConfig, weights: dict[str, Tensor]) -> nn.Module:
    """Returns the network that `config` describes, with these weights."""
    return family_of(config).build(weights)
