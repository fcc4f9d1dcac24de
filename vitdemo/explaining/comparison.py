"""One picture under several set-ups, each a model and a patch size."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from vitdemo.errors import InputError
from vitdemo.explaining.explain import explain
from vitdemo.explaining.explanation import Explanation
from vitdemo.model.loaded import Model
from vitdemo.pictures import PictureSource, open_picture
from vitdemo.pictures.edits import Edits

Setup = Model | tuple[Model, int | None]


@dataclass(frozen=True)
class Measured:
    seen: Explanation
    tokens: int | None  # a CNN has none
    parameters: int
    gigaflops: float
    milliseconds: float  # of one forward pass, here and now


def measure(explanation: Explanation) -> Measured:
    """Times the best of three more passes, or of as many as start within a tenth of a second."""
    model, (rows, cols) = explanation.model, explanation.grid
    laps: list[float] = []
    while len(laps) < 3 and sum(laps) < 100:
        start = time.perf_counter()
        model.logits(explanation.pixels[None], explanation.grid, explanation.edits.intervention).cpu()
        laps.append(1000 * (time.perf_counter() - start))
    tokens = rows * cols + model.vit.config.prefix if model.is_vit else None
    return Measured(
        explanation, tokens, model.parameters, model.gigaflops(explanation.grid, explanation.patch_size), min(laps)
    )


def with_edits_of(first: Explanation, other: Explanation) -> Explanation:
    """Gives `other`, an explanation of the same picture, the edits of `first`, on the grid that they were made on."""
    return other if first.edits == Edits() else other.edited(first.edits, first.edit_grid)


def compare(
    setups: Sequence[Setup], image: PictureSource, edits: Edits | None = None, *, adapted: bool = True
) -> list[Measured]:
    """Every set-up sees the same picture: `edits` count patches and pixels of the first."""
    if not setups:
        raise InputError("Give at least one model to compare.")
    picture = open_picture(image)
    pairs = [(setup, None) if isinstance(setup, Model) else setup for setup in setups]
    untouched = [explain(model, picture, patch_size, adapted=adapted) for model, patch_size in pairs]
    first = untouched[0].edited(edits) if edits and edits != Edits() else untouched[0]
    return [measure(first), *(measure(with_edits_of(first, other)) for other in untouched[1:])]


def sweep(model: Model, image: PictureSource, *, adapted: bool = True) -> list[Measured]:
    """The picture at every patch size that the model runs, finest first."""
    return compare([(model, size) for size in model.patch_sizes], image, adapted=adapted)
