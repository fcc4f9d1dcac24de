"""The fields that the requests of several tabs share. Each tab adds those of its own questions.

The server keeps no record of a visitor's choices, so a request holds all that its answer depends on.
"""

from typing import Annotated

from pydantic import AfterValidator, Base64Bytes, Field
from starlette.requests import Request

from vitdemo.app import limits
from vitdemo.app.protocol.parsing import Bounded
from vitdemo.app.protocol.refusals import Choice
from vitdemo.explaining.explanation import Explanation
from vitdemo.explaining.view import View
from vitdemo.maps.fine import FINENESS
from vitdemo.model.config import MAX_PATCHES
from vitdemo.pictures.edits import Edits

PHRASES_PER_PASS = 8  # Encoding this many phrases costs about as much as one forward pass.


def _check_counts(edits: Edits) -> Edits:
    if len(edits.erased) > MAX_PATCHES:
        raise ValueError(f"at most {MAX_PATCHES:,} patches can be erased")
    if sum(map(len, edits.switches.values())) > limits.SWITCHES:
        raise ValueError(f"at most {limits.SWITCHES:,} heads, layers and neurons can be switched off")
    return edits


BoundedEdits = Annotated[Edits, AfterValidator(_check_counts)]
Phrase = Annotated[str, Field(max_length=limits.PHRASE_LETTERS)]
Phrases = Annotated[tuple[Phrase, ...], Field(max_length=limits.PHRASES)]
SearchWords = Annotated[str, Field(max_length=limits.SEARCH_LETTERS)]


class Sender(Bounded):
    """What the page says about itself with every question."""

    visitor: str = Field(default="", max_length=64)  # the browser's secret, which owns its training runs
    is_local: bool = False  # whether the browser runs on the server's machine, and so competes for its cores


def visitor_of(request: Request) -> str:
    """Returns the browser's secret from a request that is not a question. Those send it in a header."""
    return request.headers.get("X-Visitor", "")


class ModelSetup(Bounded):
    """A model by its name on the page, and a patch size. The default is the size that it was trained at."""

    model: str
    patch_size: int | None = None


class PassRequest(Sender, ModelSetup):
    """Says which forward pass a question is about."""

    picture: str  # the name of an example, or the name that the server gave to an upload
    adapted: bool = True  # whether the models use their adapters
    phrases: Phrases | None = None  # the classes of a model that reads text
    edits: BoundedEdits = Edits()
    # Compare asks about another set-up here. The edits still count the patches of `model` and `patch_size`.
    beside: ModelSetup | None = None

    def setups(self) -> dict[Choice, ModelSetup]:
        return {"model": self, "beside": self.beside} if self.beside else {"model": self}

    def pictures(self) -> dict[Choice, str]:
        return {"picture": self.picture}

    def passes(self) -> int:
        """Returns about how many forward passes these choices cost, whichever question is asked."""
        return len(self.phrases or ()) // PHRASES_PER_PASS

    def is_fine(self) -> bool:
        return False

    def combined(self, explanation: Explanation, second: Explanation | None = None) -> Explanation:
        """Returns the one explanation that the question gets, given those of the request's pictures."""
        return explanation


class MapRequest(PassRequest):
    """Says which map of a forward pass a question is about."""

    view: View = View()
    second: str | None = None  # the name of a second picture, for a kind of map that compares two
    # These are the last layer's colours in the camera's previous frame. A patch takes four letters of base 64.
    colours_before: Base64Bytes = Field(b"", max_length=8 * MAX_PATCHES)

    def pictures(self) -> dict[Choice, str]:
        return super().pictures() if self.second is None else {"picture": self.picture, "second": self.second}

    def passes(self) -> int:
        return max(super().passes(), self.view.declaration.passes * (FINENESS**2 if self.view.fine else 1))

    def is_fine(self) -> bool:
        return self.view.fine

    def combined(self, explanation: Explanation, second: Explanation | None = None) -> Explanation:
        return self.view.with_second_picture(explanation, second, self.colours_before)


class ExportFormat(Bounded):
    """The field that every question adds whose answer is a file."""

    export: str = "png"
