"""`compare` and `sweep`, which explain one picture under several set-ups. A set-up is a model and a patch size."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from vitdemo.errors import InputError
from vitdemo.explaining.explain import explain
from vitdemo.explaining.explanation import Explanation, explanation_of, pass_of
from vitdemo.model.adapters import weights_digest
from vitdemo.model.loaded import Model
from vitdemo.pictures import PictureSource, open_picture
from vitdemo.pictures.edits import Edits

Setup = Model | tuple[Model, int | None]
LACKS_SWITCHES = "The switches belong to another model, so all heads, layers and neurons of this one are on."


@dataclass(frozen=True)
class Measured:
    """One set-up's explanation, and the cost of its forward pass."""

    seen: Explanation
    tokens: int | None  # A CNN has no tokens.
    parameters: int
    gigaflops: float
    milliseconds: float  # One forward pass took this long on this machine.

    @property
    def note(self) -> str:
        """Says so if the comparison's switches do not apply to this set-up. Otherwise it is empty."""
        return LACKS_SWITCHES if pass_of(self.seen).lacks_switches else ""


def measure(explanation: Explanation) -> Measured:
    """Times up to three further passes, and reports the fastest. No pass starts after a tenth of a second."""
    model, grid, intervention = explanation.model, explanation.grid, pass_of(explanation).edits.intervention
    laps: list[float] = []
    while len(laps) < 3 and sum(laps) < 100:
        start = time.perf_counter()
        model.logits(explanation.pixels[None], grid, intervention).cpu()
        laps.append(1000 * (time.perf_counter() - start))
    gigaflops = model.gigaflops(grid, explanation.patch_size, intervention)
    return Measured(explanation, model.family.tokens(grid), model.parameters, gigaflops, min(laps))


def with_edits_of(first: Explanation, other: Explanation) -> Explanation:
    """Gives `other`, an explanation of the same picture, the edits of `first`, on the grid that they were made on.

    Heads, layers and neurons are switched off only in the same model, since their numbers mean nothing in another.
    """
    edits, grid = pass_of(first).edits, pass_of(first).edit_grid
    if edits.has_switches and not _is_same_model(first.model, other.model):
        return explanation_of(pass_of(other).edited(edits.without_switches(), grid, lacks_switches=True))
    return other if edits == Edits() else explanation_of(pass_of(other).edited(edits, grid))


def _is_same_model(first: Model, other: Model) -> bool:
    """Says whether two models have the same weights, apart from their adapters and typed classes."""
    ours, theirs = first.as_loaded, other.as_loaded
    return ours is theirs or (
        ours.name == theirs.name and weights_digest(ours.network) == weights_digest(theirs.network)
    )


def compare(
    setups: Sequence[Setup], image: PictureSource, edits: Edits | None = None, *, adapted: bool = True
) -> list[Measured]:
    """Explains and times the picture under each set-up.

    The `edits` count the patches and pixels of the first set-up, and switch parts off only in set-ups of its model.
    """
    if not setups:
        raise InputError("Give at least one model to compare.")
    picture = open_picture(image)
    pairs = [(setup, None) if isinstance(setup, Model) else setup for setup in setups]
    if edits and edits.has_switches:
        pairs[0][0].check_intervention(edits.intervention)
    untouched = [explain(model, picture, patch_size, adapted=adapted) for model, patch_size in pairs]
    first = explanation_of(pass_of(untouched[0]).edited(edits)) if edits and edits != Edits() else untouched[0]
    return [measure(first), *(measure(with_edits_of(first, other)) for other in untouched[1:])]


def sweep(model: Model, image: PictureSource, edits: Edits | None = None, *, adapted: bool = True) -> list[Measured]:
    """Explains and times the picture at every patch size that the model can run, finest first.

    The `edits` count the patches of the finest size.
    """
    return compare([(model, size) for size in model.patch_sizes], image, edits, adapted=adapted)
