"""The interface that every family of networks implements: our own ViT, and networks that run as they are."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

import torch
from torch import Tensor, nn

from vitdemo.intervention import Intervention
from vitdemo.model.capabilities import Capabilities
from vitdemo.model.stages import BlockPass
from vitdemo.model.trace import Keep, Trace
from vitdemo.pictures.framing import Grid, Preprocessing, Size, whole_grid


class NetworkConfig(Protocol):
    """What the config of every family tells. A config is a frozen dataclass, which is saved as JSON."""

    @property
    def input_size(self) -> tuple[int, int]: ...  # height and width, in pixels
    @property
    def patch_size(self) -> int: ...  # the side, in pixels, of one cell of a map
    @property
    def patch_sizes(self) -> tuple[int, ...]: ...
    @property
    def classes(self) -> int: ...


ConfigT = TypeVar("ConfigT", bound=NetworkConfig)


class Output(NamedTuple):
    """The result of one forward pass."""

    logits: Tensor  # [B, classes]
    embedding: Tensor  # [B, D]: the vector that the classifier reads, or the output of a network without one
    trace: Trace | None = None  # Only a family with tokens leaves one.

    @staticmethod
    def of_trace(trace: Trace) -> "Output":
        return Output(trace.logits, trace.embedding, trace)

    def of_picture(self, row: int) -> "Output":
        """Returns the part that belongs to one picture of the batch."""
        one = slice(row, row + 1)
        return Output(self.logits[one], self.embedding[one], self.trace and self.trace.of_picture(row))


class Layout(NamedTuple):
    """The sizes that the page needs for its controls."""

    depth: int = 0  # the number of layers, or of stages
    heads: int = 0  # It is zero for a network without attention.
    neurons: int = 0  # in the MLP of one layer
    is_hybrid: bool = False


@dataclass(frozen=True)
class Family(ABC, Generic[ConfigT]):
    """Everything that depends on the kind of network. An instance holds a config and no weights.

    A family must say how to make its network and where its last spatial features are. That is enough for classes, Grad-
    CAM, edits of the picture, deletion curves, the review, Compare and saving.
    """

    config: ConfigT

    key: ClassVar[str]  # A saved model stores the config under this name.
    step_name: ClassVar[str]  # Captions call each step of its depth this, as in "After layer 3".
    gives: ClassVar[Capabilities] = Capabilities()

    @abstractmethod
    def make(self) -> nn.Module:
        """Returns a network with random weights, which has the config as its `config` attribute."""

    @abstractmethod
    def run(self, network: nn.Module, pixels: Tensor, grid: Grid, intervention: Intervention, keep: Keep) -> Output:
        """Runs one forward pass over a batch, [B, 3, h, w]."""

    @abstractmethod
    def last_blocks(self, network: nn.Module, pixels: Tensor, grid: Grid, intervention: Intervention) -> BlockPass:
        """Runs one picture, [1, 3, h, w], and keeps the feature maps from which Grad-CAM chooses."""

    @abstractmethod
    def features(
        self, network: nn.Module, pixels: Tensor, grid: Grid, intervention: Intervention, trace: Trace | None
    ) -> list[Tensor]:
        """Returns one picture's features after each layer or stage, [patches, D] each. It reuses `trace` if it can."""

    @abstractmethod
    def gigaflops(self, grid: Grid, patch_size: int, intervention: Intervention) -> float:
        """Returns the cost of one pass, in billions of FLOPs."""

    def tokens(self, grid: Grid) -> int | None:
        """Returns the number of tokens in a pass over this grid, or None if the family has no tokens."""
        return None

    @property
    def layout(self) -> Layout:
        return Layout()

    @property
    def takes_any_grid(self) -> bool:
        """Says whether the network accepts pictures of other shapes than its `input_size`."""
        return True

    def takes_grid(self, grid: Grid) -> bool:
        """Says whether the network accepts a tensor with this grid of patches of the trained size."""
        return self.takes_any_grid

    def whole_grid(self, width: int, height: int, side: int) -> Grid:
        """Returns the grid of about `side` x `side` patches that a whole picture of this shape gets."""
        return whole_grid(width, height, side)

    def pixel_size(self, grid: Grid, patch_size: int) -> Size:
        """Returns the height and width of the network's input, for this grid of patches."""
        return grid[0] * patch_size, grid[1] * patch_size

    def has_fixed_grid(self, preprocessing: Preprocessing) -> bool:
        """Says whether every picture is squeezed to the shape of the network's input, as it was in training."""
        height, width = self.config.input_size
        return preprocessing.squeezes_all or height != width or not self.takes_any_grid

    def has_bf16(self, network: nn.Module) -> bool:
        """Says whether `accelerate` can run the network's matrix products in bf16."""
        return True

    def is_accurate_in_bf16(self, network: nn.Module, photos: Callable[[], Tensor], multi_label: bool) -> bool:
        """Says whether bf16 is safe as the default. `photos` returns a few pictures to try it on, [B, 3, h, w]."""
        return True

    def why_not_rebuilt(self, network: nn.Module) -> str | None:
        """Returns why `build` would not give this network again from its weights, or None if it would."""
        return None

    def accelerate(self, network: nn.Module, dtype: torch.dtype) -> None:
        """Prepares a frozen network on the CPU for fast passes, in place. By default it is left as it is."""
        return

    @abstractmethod
    def with_two_logits(self, network: Any) -> nn.Module:
        """Returns the network with the logits -z / 2 and z / 2 in place of its single output z."""

    @abstractmethod
    def with_sigmoid(self, network: Any, has_two_logits: bool) -> nn.Module:
        """Returns the network with the sigmoid that its original ends in. This also undoes `with_two_logits`."""

    def capabilities(self, has_text_tower: bool) -> Capabilities:
        return replace(self.gives, classes=self.config.classes > 0 or has_text_tower, typed_classes=has_text_tower)

    def plain_copy(self, network: Any) -> nn.Module:
        """Returns a copy of the network in fp32 on the CPU, as it was before `accelerate`."""
        return self.build({name: tensor.cpu() for name, tensor in network.state_dict().items()})

    def build(self, weights: dict[str, Tensor]) -> nn.Module:
        """Returns a network that holds exactly these weights, without spending time on random ones."""
        with torch.device("meta"):
            network = self.make()
        # The weights are copied, so that the file that they were mapped from does not stay in memory.
        network.load_state_dict({name: tensor.clone() for name, tensor in weights.items()}, strict=True, assign=True)
        return network
