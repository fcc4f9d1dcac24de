"""Defines `ViTConfig`, the sizes and options in which one ViT differs from another."""

import math
from dataclasses import dataclass, fields
from typing import Literal, get_args, get_origin

from vitdemo.errors import InputError, check_choice, check_count
from vitdemo.model.vit import ViTSizes

MAX_PATCHES = 1400  # the time and memory of attention grow with the square of the number of patches
PATCH_SIZES = (8, 14, 16, 28, 32, 56)
# A classifier may have these steps between its linear layers. "unit" scales a vector to length 1.
HeadStep = Literal["relu", "gelu", "gelu_tanh", "silu", "tanh", "sigmoid", "layer_norm", "unit"]


@dataclass(frozen=True)
class ViTConfig(ViTSizes):
    """The sizes of vit.py, and the options of `TracedViT`. Every option's default gives the network of vit.py."""

    # A hybrid has a CNN, its stem, in front of the patch embedding. Its `patch_size` still counts the picture's pixels.
    stem: Literal["none", "conv", "resnet"] = "none"
    stem_blocks: tuple[int, ...] = ()  # the number of blocks in each stage of a ResNet stem

    # The Train tab offers these options.
    position: Literal["learned", "sincos", "linear", "none"] = "learned"
    norm: Literal["layer", "batch"] = "layer"
    norm_place: Literal["pre", "post"] = "pre"
    pool: Literal["class", "mean", "flatten", "class_and_mean", "attention"] = "class"
    dropout: float = 0.0
    drop_path: float = 0.0

    # Published models depart from the ViT paper in these ways.
    class_token: bool = True
    distilled: bool = False  # DeiT has a second token, with a classifier of its own
    registers: int = 0  # DINOv2 has extra tokens that belong to no patch and that no classifier reads
    prefix_positions: bool = True  # whether those tokens have rows in the position table
    input_norm: bool = False  # CLIP has a norm before the first block, and no bias in the patch embedding
    norm_after_pool: bool = False
    final_norm: bool = True  # without it, the classifier reads the tokens as they leave the last block
    layer_scale: bool = False
    qkv_bias: bool = True
    activation: Literal["gelu", "gelu_tanh", "quick_gelu", "none"] = "gelu"
    norm_eps: float = 1e-6
    table_grid: tuple[int, int] | None = None  # DINOv2's position table has this grid, and is always interpolated
    # Rotary positions measure distance in patches (EVA-02) or as a fraction of the picture (DINOv3).
    rotary: Literal["none", "by_patch", "by_picture"] = "none"
    rotary_base: float = 100.0  # about the ratio of the highest frequency to the lowest
    rotary_scale: float = 1.0  # for "by_patch", the largest angle between one patch and the next
    mlp: Literal["plain", "gated", "gated_with_norm"] = "plain"

    # Users' own models need these options.
    image_width: int | None = None  # given if the input is not square. `image_size` is then its height
    channels: int = 3
    head_layers: tuple[int | HeadStep, ...] = ()  # the classifier's hidden steps. A number is a linear layer's width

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
        """The height and width of the pictures that the model was trained on."""
        return self.image_size, self.image_size if self.image_width is None else self.image_width

    @property
    def grid(self) -> tuple[int, int]:
        """The rows and columns of patches that the model was trained on."""
        return self.input_size[0] // self.patch_size, self.input_size[1] // self.patch_size

    @property
    def patches(self) -> int:
        return math.prod(self.grid)

    @property
    def side(self) -> int:
        """The number of patches along one side of a square input."""
        return self.image_size // self.patch_size

    @property
    def prefix(self) -> int:
        """The number of tokens before the patches: class token, distillation token and registers."""
        return self.class_token + self.distilled + self.registers

    @property
    def position_rows(self) -> int:
        """The number of rows in a learned position table."""
        return math.prod(self.table_grid or self.grid) + (self.prefix if self.prefix_positions else 0)

    @property
    def patch_sizes(self) -> tuple[int, ...]:
        """The patch sizes that these weights can run at."""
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
        """The length of the vector that pooling makes of the last tokens."""
        if self.pool == "flatten":
            return self.width * (self.prefix + self.patches)
        return 2 * self.width if self.pool == "class_and_mean" else self.width

    @property
    def head_width(self) -> int:
        """The length of the vector that the classifier's last layer reads."""
        return [self.pooled_width, *(layer for layer in self.head_layers if isinstance(layer, int))][-1]

    @property
    def stem_stride(self) -> int:
        """The number of the picture's pixels along one cell of the stem's feature map."""
        if self.stem == "resnet":
            return 4 * 2 ** max(0, len(self.stem_blocks) - 1)
        return 8 if self.stem == "conv" else 1
