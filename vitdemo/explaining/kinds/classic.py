"""Declares the classic rollout of Abnar and Zuidema (2020), which counts the attention weights alone."""

from functools import partial

from vitdemo.explaining.kinds import rollout
from vitdemo.explaining.map_kind import MapKind

KIND = MapKind(
    label="Classic",
    description="This is the method of Abnar and Zuidema (2020). It uses the attention weights alone.",
    family=rollout.KIND.family,
    needs=("attention",),
    options=("layer", "patch", "fusion", "discard", "fine"),
    maps=partial(rollout.maps, weighted=False),
    fine_steps=partial(rollout.fine_steps, weighted=False),
    patch_maps=partial(rollout.patch_maps, weighted=False),
    caption=partial(rollout.caption, name="a classic rollout map"),
    value_format="share",
)
