"""What differs between the two kinds of network that train from scratch: the ViT and the small CNN."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

from torch import Tensor, nn

from vitdemo.data.decoding import Decoded
from vitdemo.errors import InputError, check_choice, check_count
from vitdemo.metrics import Evaluation
from vitdemo.model.cnn import CNNConfig, SmallCNN
from vitdemo.model.config import MAX_PATCHES, ViTConfig
from vitdemo.model.traced_vit import TracedViT
from vitdemo.training.initialisation import initialise_mimetically
from vitdemo.training.snapshots import add_snapshot


class Architecture(ABC):
    @abstractmethod
    def make(self, config: Any) -> nn.Module:
        """Returns a network with random weights."""

    @abstractmethod
    def changed(self, config: Any, changes: dict[str, Any]) -> Any:
        """Returns the config with the user's changes, or refuses changes that give no trainable network."""

    @abstractmethod
    def hidden_weights(self, network: Any) -> list[Tensor]:
        """Returns the weights between the input layer and the classifier. Muon optimises their matrices."""

    def initialise(self, network: Any) -> None:
        """Replaces the random weights with a better start. By default they are kept."""
        return

    def add_snapshot(
        self, before: dict[str, Tensor], network: Any, val: Decoded, result: Evaluation
    ) -> dict[str, Tensor]:
        """Records the network for the Train tab. By default nothing is recorded."""
        return before


class ViTArchitecture(Architecture):
    initialise = staticmethod(initialise_mimetically)
    add_snapshot = staticmethod(add_snapshot)

    def make(self, config: ViTConfig) -> nn.Module:
        return TracedViT(config)

    def changed(self, config: ViTConfig, changes: dict[str, Any]) -> ViTConfig:
        if "pool" in changes:
            changes = changes | {"class_token": changes["pool"] != "mean"}
        config = replace(config, **changes)
        side, stride = config.image_size, config.stem_stride
        sizes = range(stride, side + 1, stride)
        fitting = tuple(size for size in sizes if side % size == 0 and (side // size) ** 2 <= MAX_PATCHES)
        if not fitting:
            raise InputError(f"The image size must be a multiple of {stride}.")
        check_choice(f"way to cut {side} pixels into patches of", config.patch_size, fitting)
        return config

    def hidden_weights(self, network: TracedViT) -> list[Tensor]:
        return [*network.blocks.parameters(), *list(network.patch_embed.backbone.parameters())[1:]]


class CNNArchitecture(Architecture):
    def make(self, config: CNNConfig) -> nn.Module:
        return SmallCNN(config)

    def changed(self, config: CNNConfig, changes: dict[str, Any]) -> CNNConfig:
        if others := changes.keys() - {"image_size"}:
            raise InputError(f"A CNN has no {min(others).replace('_', ' ')} to set. Only a ViT has that setting.")
        image_size = changes.get("image_size", config.image_size)
        check_count("image size", image_size, least=2 * config.patch_size)
        if image_size % config.patch_size:
            raise InputError(f"The image size must be a multiple of {config.patch_size}.")
        return replace(config, **changes)

    def hidden_weights(self, network: Any) -> list[Tensor]:
        return list(network.features.parameters())[1:]


ARCHITECTURES: dict[type, Architecture] = {ViTConfig: ViTArchitecture(), CNNConfig: CNNArchitecture()}
