"""What the page asks about. The browser holds the scene, and sends with each question the part that it depends on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator, Base64Bytes, Field

from vitdemo.app.protocol.refusals import Bounded
from vitdemo.app.services import limits
from vitdemo.explaining.explanation import Explanation
from vitdemo.explaining.view import View
from vitdemo.model.config import MAX_PATCHES
from vitdemo.pictures.edits import Edits

Reply = dict[str, Any]
Share = Annotated[float, Field(ge=0, le=1)]
Phrase = Annotated[str, Field(max_length=limits.PHRASE_LETTERS)]
Phrases = Annotated[tuple[Phrase, ...], Field(max_length=limits.PHRASES)]
Search = Annotated[str, Field(max_length=limits.SEARCH_LETTERS)]  # words from the name of a class


def _check_erased(edits: Edits) -> Edits:
    if len(edits.erased) > MAX_PATCHES:
        raise ValueError(f"at most {MAX_PATCHES:,} patches can be erased")
    return edits


BoundedEdits = Annotated[Edits, AfterValidator(_check_erased)]


class CompareSetup(Bounded):
    model: str
    patch_size: int | None = None


class Scene(Bounded):
    picture: str  # an example's name, or the name that an upload was given
    model: str
    patch_size: int | None = None
    adapted: bool = True  # whether adapters are used, for every set-up
    phrases: Phrases | None = None  # the classes of each model that reads text
    second: str | None = None  # Features: the name of a picture beside the first
    # Features: the last layer's colours in the camera's previous frame. Each patch of two pictures has four letters.
    colours_before: Base64Bytes = Field(b"", max_length=8 * MAX_PATCHES)
    view: View = View()
    edits: BoundedEdits = Edits()
    visitor: str = Field("", max_length=64)  # the browser's secret, which owns its trained runs
    beside: CompareSetup | None = None  # Compare: the set-up to ask about, on the scene's edited picture
    others: list[CompareSetup] = Field([], max_length=3)  # Compare's export: all the set-ups beside the first
    depth: float = Field(1, ge=0, le=1)  # of that export, as a share of each model's layers
    spot: tuple[Share, Share] | None = None  # and the place that is followed in all
    step: int = 0  # Inside
    aside: bool = False  # Inside: whether the step's aside is open
    seed: int = Field(0, ge=0, lt=2**31)  # Inside: of what Dropout drops
    export: str = "png"  # a file format
    guess: bool = False  # nobody has asked yet: only the first reply is wanted, and only if it holds up no one
    search: Search = ""


@dataclass(frozen=True)
class Question:
    """Something that the page can ask about an explanation."""

    answer: Callable[[Explanation, Scene], Iterator[Reply]]
    passes: int = 1  # roughly what its longest step costs, in forward passes
    is_shared: bool = False  # on an example, one answer serves all visitors
    is_timed: bool = False  # its time is shown beside others', so it always runs on all cores, one at a time
