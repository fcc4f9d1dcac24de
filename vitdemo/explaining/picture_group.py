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

    @lazy
    def colours(self) -> list[Tensor]:
        """The colours of each picture, [layers, rows, cols, 3]. Similar tokens have similar colours in all of them."""
        tokens = torch.cat([each.all_features for each in self.passes], dim=1)
        is_sink = torch.cat([each.sinks().flatten() for each in self.passes])
        parts = token_colours(tokens, is_sink, self.previous_colours).split(self.patch_counts, dim=1)
        return [part.unflatten(1, each.grid) for part, each in zip(parts, self.passes, strict=True)]
