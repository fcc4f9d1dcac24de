"""Declares the Features map. It shows each patch's token as a colour, or its similarity to one chosen patch."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from vitdemo.errors import check_range
from vitdemo.explaining.explanation import Explanation, group_of
from vitdemo.explaining.map_kind import KindFamily, MapKind
from vitdemo.maps.features import similarities

if TYPE_CHECKING:
    from vitdemo.explaining.view import View


def maps(explanation: Explanation, view: "View", picture: int = 0) -> Tensor:
    """Returns the maps on the explanation's own picture, which is number 0, or on the second picture."""
    group = group_of(explanation)
    if view.patch is None:
        return group.colours[picture].clone()
    check_range("patch", view.patch, explanation.grid[0] * explanation.grid[1])
    layers = zip(group.passes[0].all_features, group.passes[picture].all_features, strict=True)
    cosines = torch.stack([similarities(own[view.patch], shown) for own, shown in layers])
    return cosines.unflatten(1, group.passes[picture].grid)


def patch_maps(explanation: Explanation, view: "View", layers: Sequence[int]) -> Iterator[Tensor]:
    features = group_of(explanation).features()
    return (similarities(features[layer], features[layer]) for layer in layers)


def caption(explanation: Explanation, view: "View", layer: int, from_patch: bool) -> str:
    where = ", in both pictures" if view.second_picture(explanation) else ""
    after = f"After {explanation.model.family.step_name} {layer + 1}"
    vectors = "tokens" if explanation.model.capabilities.tokens else "features"
    if from_patch:
        return f"{after}, the bright patches are the most similar to the outlined patch{where}."
    return f"{after}, patches with similar {vectors} have similar colours{where}."


KIND = MapKind(
    label="Features",
    description="This map shows each patch’s features as a colour, or their cosine similarity to one chosen patch.",
    family=KindFamily("Features", "This map shows which patches the model finds similar.", position=4, in_compare=True),
    needs=(),
    default_for=(),
    options=("layer", "patch"),
    maps=maps,
    patch_maps=patch_maps,
    second_maps=partial(maps, picture=1),
    deletion_refusal="The Features map is not about any class, so it cannot be tested.",
    caption=caption,
    drawing=lambda explanation, view: "colours" if view.patch is None else "similarity",
)
