"""`PictureGroup`: the one or two pictures whose features are coloured together."""

from dataclasses import dataclass

import torch
from torch import Tensor

from vitdemo.explaining.picture_pass import PicturePass
from vitdemo.lazy import lazy
from vitdemo.maps.features import token_colours


@dataclass(frozen=True, eq=False)
class PictureGroup:
    passes: tuple[PicturePass, ...]  # The explanation's own picture comes first.
    # In a video, these are the last layer's colours in the previous frame, [patches, 3]. They keep the colours steady.
    previous_colours: Tensor | None = None

    @property
    def patch_counts(self) -> list[int]:
        return [each.grid[0] * each.grid[1] for each in self.passes]

    def features(self) -> list[Tensor]:
        """Returns, for each layer or stage, the features of the patches of all pictures, [patches, D]."""
        return [torch.cat(layer) for layer in zip(*(each.all_features for each in self.passes), strict=True)]

    @lazy
    def colours(self) -> list[Tensor]:
        """The colours of each picture, [layers, rows, cols, 3]. Similar tokens have similar colours in all of them."""
        is_sink = torch.cat([_sinks_of(each).flatten() for each in self.passes])
        parts = token_colours(self.features(), is_sink, self.previous_colours).split(self.patch_counts, dim=1)
        return [part.unflatten(1, each.grid) for part, each in zip(parts, self.passes, strict=True)]


def _sinks_of(picture_pass: PicturePass) -> Tensor:
    has_sinks = picture_pass.model.capabilities.attention
    return picture_pass.sinks() if has_sinks else torch.zeros(picture_pass.grid, dtype=torch.bool)
