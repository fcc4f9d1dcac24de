"""`Backbone` is a pretrained network without its classifier. It gives the features that a new one is fitted to."""

import math
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import torch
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
from vitdemo.training.optimiser_step import OptimiserStep
from vitdemo.training.recipes import Recipe
from vitdemo.training.ridge_head import Ridge
from vitdemo.training.snapshots import add_snapshot

FEATURE_BATCH = 8
# Pictures of at most 48 pixels a side are thumbnails. They get an input of 160 pixels, if that leaves enough patches.
THUMBNAIL, THUMBNAIL_INPUT, FEWEST_PATCHES_A_SIDE = 48, 160, 8
MOST_PARAMETERS, MOST_PATCHES_A_SIDE = 30_000_000, 16  # A larger model would take minutes to adapt.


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

    def snapshots(self, network: Any, val: Decoded, result: Evaluation) -> dict[RunPart, dict[str, Tensor]]:
        """Returns what a run saves for the Train tab. By default that is nothing."""
        return {}

    def adaptable_to(self, examples: list[LabelledPicture]) -> "ViTBackbone | None":
        """Returns the backbone to tune briefly on these pictures, or None if it should stay frozen."""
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
            output = frozen.run(pictures.preprocessing.normalise(pixels.to(processes.device)), grid)
            vectors.append(output.embedding.cpu())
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
    """One of our ViTs, whose blocks can also be tuned briefly on new pictures."""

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
        is_quick = self.base.parameters <= MOST_PARAMETERS and self.base.vit.config.side <= MOST_PATCHES_A_SIDE
        return self._suited_to(examples) if is_quick else None

    def _suited_to(self, examples: list[LabelledPicture]) -> "ViTBackbone":
        """Returns a backbone with a smaller input if the pictures are thumbnails, such as CIFAR's.

        That halves the cost, and adapting makes up for the loss.
        """
        config = self.base.vit.config
        side = math.ceil(THUMBNAIL_INPUT / config.patch_size)
        if config.position != "learned" or config.pool == "flatten" or not FEWEST_PATCHES_A_SIDE <= side < config.side:
            return self
        for example in examples[:: max(1, len(examples) // 64)]:
            with suppress(InputError):  # Decoding will report it.
                if max(open_picture(example.read()).size) > THUMBNAIL:
                    return self
        return ViTBackbone.of(self.base, side=side)

    def config_for(self, classes: int) -> ViTConfig:
        return replace(self.base.vit.config, classes=classes)

    def snapshots(self, network: Any, val: Decoded, result: Evaluation) -> dict[RunPart, dict[str, Tensor]]:
        return {"watch": add_snapshot({}, network, val, result)}

    def with_head(self, head: Ridge) -> TracedViT:
        config = self.config_for(len(head.bias))
        return cast(TracedViT, build(config, self.base.vit.state_dict() | head.as_weights(config.distilled)))

    def adapted(
        self, head: Ridge, pictures: Decoded, recipe: Recipe, processes: Processes, listener: Listener
    ) -> "ViTBackbone":
        """Returns the backbone after one epoch of training on the attention of all but the first quarter of its blocks.

        That does as well as training every weight, and is faster.
        """
        network = self.with_head(head)
        for name, weight in network.named_parameters():
            weight.requires_grad_(name.startswith(("head", "norm.", "fc_norm.")))
        for block in network.blocks[network.config.depth // 4 :]:
            for name, weight in block.named_parameters():
                weight.requires_grad_(name.startswith(("attn", "norm")))
        optimiser = OptimiserStep(network, recipe, processes, mixed=True, counts=pictures.counts())
        parts = shuffled(len(pictures), recipe.seed).tensor_split(len(pictures) // recipe.batch_size)
        for step, (pixels, labels) in enumerate(pictures.batches([part.tolist() for part in parts])):
            normalised = pictures.preprocessing.normalise(pixels.to(processes.device))
            optimiser.gradients(normalised, labels.to(processes.device))
            optimiser.descend(step / len(parts))
            listener.on_step((step + 1) / len(parts))
            if processes.total(torch.tensor([float(listener.should_stop())]))[0]:
                break
        return ViTBackbone.of(self.base, network)


def backbone_of(model: Model) -> Backbone:
    height, width = model.config.input_size
    if height != width:
        raise InputError(f"{model.title} takes pictures that are not square, and vitdemo trains on square ones.")
    return ViTBackbone.of(model) if model.capabilities.tokens else AsIsBackbone.of(model)


def fair_order(pictures: Decoded, seed: int) -> list[int]:
    """Returns a random order in which the classes take turns, so that any prefix includes the rare classes."""
    return classes_in_turn(pictures.examples, shuffled(len(pictures), seed).tolist())
