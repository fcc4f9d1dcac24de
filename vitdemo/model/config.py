"""The sizes and choices that make one ViT differ from another."""

import math
from dataclasses import dataclass, fields
from typing import Literal, get_args, get_origin

from vitdemo.errors import InputError, check_choice, check_count
from vitdemo.model.vit import ViTSizes

MAX_PATCHES = 1400  # attention grows with the square of this
PATCH_SIZES = (8, 14, 16, 28, 32, 56)
# What may stand in a head between its linear layers. "unit" scales a vector to the length 1.
HeadStep = Literal["relu", "gelu", "gelu_tanh", "silu", "tanh", "layer_norm", "unit"]


@dataclass(frozen=True)
class ViTConfig(ViTSizes):
    """The sizes of vit.py, and the options of `TracedViT`. Every option's default gives the network of vit.py."""

    # A hybrid has a CNN in front.
    stem: Literal["none", "conv", "resnet"] = "none"
    stem_blocks: tuple[int, ...] = ()  # a ResNet's blocks per stage

    # What a learner varies.
    position: Literal["learned", "sincos", "linear", "none"] = "learned"
    norm: Literal["layer", "batch"] = "layer"
    norm_place: Literal["pre", "post"] = "pre"
    pool: Literal["class", "mean", "flatten", "class_and_mean", "attention"] = "class"
    dropout: float = 0.0
    drop_path: float = 0.0

    # Where published families depart from the paper.
    class_token: bool = True
    distilled: bool = False  # DeiT: a second token with a head of its own
    registers: int = 0  # DINOv2: spare tokens to compute in
    prefix_positions: bool = True  # whether those tokens have rows in the position table
    input_norm: bool = False  # CLIP: a norm before the first block, and no patch bias
    norm_after_pool: bool = False
    final_norm: bool = True  # without it, the head reads the tokens as they leave the last block
    layer_scale: bool = False
    qkv_bias: bool = True
    activation: Literal["gelu", "gelu_tanh", "quick_gelu", "none"] = "gelu"
    norm_eps: float = 1e-6
    table_grid: tuple[int, int] | None = None  # DINOv2: its position table has this grid, and is stretched to any other
    rotary: Literal["none", "by_patch", "by_picture"] = "none"  # EVA-02 counts patches, DINOv3 shares of the picture
    rotary_base: float = 100.0  # the slowest wave is about this many times as slow as the fastest
    rotary_scale: float = 1.0  # "by_patch": the fastest wave's angle from one patch to the next
    mlp: Literal["plain", "gated", "gated_with_norm"] = "plain"

    # Where people's own models differ.
    image_width: int | None = None  # if the input is not square; `image_size` is then its height
    channels: int = 3
    head_layers: tuple[int | HeadStep, ...] = ()  # before the head's last layer. A number is a linear layer's width.

    def __post_init__(self) -> None:
        for field in fields(self):
            if get_origin(field.type) is Literal:
                check_choice(field.name.replace("_", " "), getattr(self, field.name), get_args(field.type))
        for name in ("image_size", "patch_size", "width", "depth", "heads"):
            check_count(name.replace("_", " "), getattr(self, name), least=1)
        check_count("number of classes", self.classes, least=0)
        check_count("number of registers", self.registers, least=0)
        for blocks in self.stem_blocks:
            check_count("number of blocks in a stage", blocks, least=1)
        for length in (*self.input_size, *(self.table_grid or ())):
            check_count("length of a side", length, least=1)
        check_choice("number of channels", self.channels, (1, 3))
        for layer in self.head_layers:
            if layer not in get_args(HeadStep):
                check_count("width of a layer of the head", layer, least=1)
        if self.rotary != "none" and (self.width % (4 * self.heads) or not 1 <= self.rotary_base < math.inf):
            raise InputError("Rotary positions need heads whose width is a multiple of 4, and a base of 1 or more.")
        if not (1 <= self.width * self.mlp_ratio < math.inf and 0 < self.norm_eps < 1):
            raise InputError("The MLP ratio must leave the MLP 1 unit or more, and the norm’s epsilon be under 1.")
        if self.patch_size > min(self.input_size):
            raise InputError(f"A patch of {self.patch_size} pixels does not fit a picture of {self.image_size}.")
        for name in ("dropout", "drop_path"):
            if not 0 <= getattr(self, name) < 1:
                raise InputError(f"The {name.replace('_', ' ')} rate must be from 0 up to, but not, 1.")
        if self.width % self.heads:
            fitting = tuple(n for n in range(1, 33) if self.width % n == 0)
            raise InputError(
                f"A width of {self.width} cannot be split into {self.heads} heads: choose from "
                f"{', '.join(map(str, fitting))}."
            )
        if self.pool in ("class", "class_and_mean") and not self.class_token:
            raise InputError("A head on the class token needs a class token; or choose mean or flatten.")

    @property
    def follows_the_paper(self) -> bool:
        """Whether vit.py shows truly what happens to the tokens, from the class token to the classifier."""
        free = {field.name for field in fields(ViTSizes)} | {
            "stem",
            "stem_blocks",
            "norm_eps",
            "image_width",
            "channels",
        }
        return all(getattr(self, field.name) == field.default for field in fields(self) if field.name not in free)

    @property
    def input_size(self) -> tuple[int, int]:
        """Height and width."""
        return self.image_size, self.image_size if self.image_width is None else self.image_width

    @property
    def grid(self) -> tuple[int, int]:
        """Rows and columns of patches, as trained."""
        return self.input_size[0] // self.patch_size, self.input_size[1] // self.patch_size

    @property
    def patches(self) -> int:
        return math.prod(self.grid)

    @property
    def side(self) -> int:
        """Of a square input: the patches along one side, as trained."""
        return self.image_size // self.patch_size

    @property
    def prefix(self) -> int:
        """Tokens that stand before the patches."""
        return self.class_token + self.distilled + self.registers

    @property
    def position_rows(self) -> int:
        """Rows of a learned position table."""
        return math.prod(self.table_grid or self.grid) + (self.prefix if self.prefix_positions else 0)

    @property
    def patch_sizes(self) -> tuple[int, ...]:
        """The sizes that these weights can run at."""
        own = self.patch_size
        if self.pool == "flatten":
            return (own,)
        offered = PATCH_SIZES if self.image_size >= 112 else (own // 2, own * 2)
        whole_cells = [size for size in offered if size and size % self.stem_stride == 0]
        height, width = self.input_size
        fitting = (size for size in whole_cells if 4 <= (height // size) * (width // size) <= MAX_PATCHES)
        return tuple(sorted({own, *fitting}))

    @property
    def pooled_width(self) -> int:
        """The numbers that are read from the last tokens."""
        if self.pool == "flatten":
            return self.width * (self.prefix + self.patches)
        return 2 * self.width if self.pool == "class_and_mean" else self.width

    @property
    def head_width(self) -> int:
        """The numbers that the head's last layer reads."""
        return [self.pooled_width, *(layer for layer in self.head_layers if isinstance(layer, int))][-1]

    @property
    def stem_stride(self) -> int:
        """Pixels of the picture per cell of the CNN's feature map."""
        if self.stem == "resnet":
            return 4 * 2 ** max(0, len(self.stem_blocks) - 1)
        return 8 if self.stem == "conv" else 1
