"""`Backbone` is a pretrained network without its classifier. It gives the features that a new one is fitted to."""

import math
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vitdemo.data.decoding import Decoded
from vitdemo.data.labelled_pictures import LabelledPicture, classes_in_turn
from vitdemo.errors import InputError
from vitdemo.loading.load import load_plain, make_ready
from vitdemo.loading.saved_runs import RunPart
from vitdemo.metrics import Evaluation
from vitdemo.model.as_is import AsIsConfig, AsIsNetwork
from vitdemo.model.config import ViTConfig
from vitdemo.model.families import build
from vitdemo.model.loaded import Model
from vitdemo.model.tasks import Task
from vitdemo.model.traced_vit import TracedViT
from vitdemo.pictures import open_picture
from vitdemo.shuffling import shuffled
from vitdemo.training.distributed import Processes
from vitdemo.training.loop import Listener
from vitdemo.training.ridge_head import Ridge
from vitdemo.training.snapshots import add_snapshot

FEATURE_BATCH = 8
THUMBNAIL, THUMBNAIL_INPUT = 48, 160  # Pictures of at most 48 pixels a side get an input of 160 pixels.
FEWEST_PATCHES_A_SIDE = 7
MOST_PARAMETERS, MOST_PATCHES_A_SIDE = 100_000_000, 16  # A larger model needs too much time and memory to adapt.


class Features(NamedTuple):
    vectors: Tensor  # [pictures, F]: the embeddings that a classifier reads
    labels: Tensor
    places: Tensor  # the indices of those pictures in their set


@dataclass(frozen=True)
class Backbone(ABC):
    base: Model  # Its network has no classifier.

    @abstractmethod
    def config_for(self, classes: int) -> ViTConfig | AsIsConfig:
        """Returns the config of this network with a new classifier."""

    @abstractmethod
    def with_head(self, head: Ridge) -> nn.Module:
        """Returns the network with this classifier."""

    def snapshots(
        self, before: dict[str, Tensor], network: Any, val: Decoded, result: Evaluation
    ) -> dict[RunPart, dict[str, Tensor]]:
        """Returns what a run saves for the Train tab, added to what it saved `before`. By default that is nothing."""
        return {}

    def adaptable_to(self, examples: list[LabelledPicture]) -> "ViTBackbone | None":
        """Returns the backbone to adapt to these pictures, or None if it should stay frozen."""
        return None

    def features(
        self, pictures: Decoded, order: list[int], processes: Processes, listener: Listener, at_least: int = 0
    ) -> Features:
        """Returns the features of the pictures at the indices in `order`.

        If told to stop, it ends once it has `at_least` that many.
        """
        frozen = make_ready(load_plain(self.base), "auto", processes.device)
        grid = frozen.grid_at(frozen.patch_size)
        parts = [order[first : first + FEATURE_BATCH] for first in range(0, len(order), FEATURE_BATCH)]
        vectors, labels = [], []
        for pixels, batch_labels in pictures.batches(parts):
            normalised = pictures.preprocessing.normalise(pixels.to(processes.device))
            if pictures.size != frozen.image_size:
                normalised = F.interpolate(normalised, frozen.image_size, mode="bilinear", antialias=True)
            vectors.append(frozen.run(normalised, grid).embedding.cpu())
            labels.append(batch_labels)
            listener.on_step(len(labels) / len(parts))
            if listener.should_stop() and FEATURE_BATCH * len(labels) >= at_least:
                break
        places, back = torch.tensor(order[: sum(map(len, labels))]).sort()
        return Features(torch.cat(vectors)[back], torch.cat(labels)[back], places)


class AsIsBackbone(Backbone):
    """A network that runs as it is. It stays frozen, and a new classifier reads what its old one read."""

    @classmethod
    def of(cls, model: Model) -> "AsIsBackbone":
        network: Any = model.network
        if cause := model.family.why_not_rebuilt(network):
            raise InputError(
                f"A run holds weights and the name of an architecture, and never code. {model.title} cannot be "
                f"fine-tuned into one, because {cause}. Give a network as its library builds it, with a classifier "
                "of the library’s own, and copy your weights into it."
            )
        config = replace(network.config, classes=0, ending=None, has_one_logit=False, new_head_width=None)
        return cls(replace(model, network=AsIsNetwork(config, network.inner).eval(), labels=(), task=Task.MULTICLASS))

    @torch.no_grad()
    def config_for(self, classes: int) -> AsIsConfig:
        config = cast(AsIsConfig, self.base.config)
        embedding = self.base.network(torch.zeros(1, config.channels, *config.input_size))
        return replace(config, classes=classes, new_head_width=embedding.shape[1])

    def with_head(self, head: Ridge) -> nn.Module:
        network: Any = AsIsNetwork(self.config_for(len(head.bias)), cast(AsIsNetwork, self.base.network).inner)
        network.new_head.load_state_dict({"weight": head.weight, "bias": head.bias})
        return network


class ViTBackbone(Backbone):
    """One of our ViTs, whose blocks can also be adapted to new pictures."""

    @classmethod
    def of(cls, model: Model, network: TracedViT | None = None, side: int | None = None) -> "ViTBackbone":
        """Returns the backbone of `model`, or of a `network` trained from it.

        With `side`, it takes that many patches a side.
        """
        network = network or model.vit
        config = replace(network.config, classes=0, head_layers=())
        weights = {name: tensor for name, tensor in network.state_dict().items() if not name.startswith("head")}
        if side:
            config = replace(config, image_size=side * config.patch_size, table_grid=None)
            weights["pos_embed"] = network.positions((side, side))[None, -config.position_rows :]
        on_cpu = {name: tensor.detach().cpu() for name, tensor in weights.items()}
        return cls(replace(model, network=build(config, on_cpu), text=None))

    def adaptable_to(self, examples: list[LabelledPicture]) -> "ViTBackbone | None":
        """Thumbnails, such as CIFAR's, get a smaller input. That halves the cost, and loses little."""
        if self.base.parameters > MOST_PARAMETERS or self.base.vit.config.side > MOST_PATCHES_A_SIDE:
            return None
        return (self.with_smaller_input(THUMBNAIL_INPUT) if are_at_most(THUMBNAIL, examples) else None) or self

    def with_smaller_input(self, pixels: int) -> "ViTBackbone | None":
        """Returns this backbone for an input of about that many pixels a side, or None if it cannot shrink to that."""
        config = self.base.vit.config
        side = math.ceil(pixels / config.patch_size)
        if config.position != "learned" or config.pool == "flatten" or not FEWEST_PATCHES_A_SIDE <= side < config.side:
            return None
        return ViTBackbone.of(self.base, side=side)

    def config_for(self, classes: int) -> ViTConfig:
        return replace(self.base.vit.config, classes=classes)

    def snapshots(
        self, before: dict[str, Tensor], network: Any, val: Decoded, result: Evaluation
    ) -> dict[RunPart, dict[str, Tensor]]:
        return {"watch": add_snapshot(before, network, val, result)}

    def with_head(self, head: Ridge) -> TracedViT:
        config = self.config_for(len(head.bias))
        return cast(TracedViT, build(config, self.base.vit.state_dict() | head.as_weights(config.distilled)))


def backbone_of(model: Model) -> Backbone:
    height, width = model.config.input_size
    if height != width:
        raise InputError(f"{model.title} takes pictures that are not square, and vitdemo trains on square ones.")
    return ViTBackbone.of(model) if model.capabilities.tokens else AsIsBackbone.of(model)


def fair_order(pictures: Decoded, seed: int) -> list[int]:
    """Returns a random order in which the classes take turns, so that any prefix includes the rare classes."""
    return classes_in_turn(pictures.examples, shuffled(len(pictures), seed).tolist())


def are_at_most(pixels: int, examples: list[LabelledPicture]) -> bool:
    """Returns whether no picture in a sample of these has a side longer than that."""
    for example in examples[:: max(1, len(examples) // 64)]:
        with suppress(InputError):  # Decoding will report it.
            if max(open_picture(example.read()).size) > pixels:
                return False
    return True
