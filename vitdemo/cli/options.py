"""Options that several commands share."""

from typing import Annotated, Literal

from typer import Option

MODEL_HELP = (
    "A model’s name in vitdemo’s catalogue, in timm or on the Hub, or the folder of a saved model, run or adapter."
)
Task = Annotated[
    Literal["binary"] | None,
    Option(help="Use binary if the model has a single output that is the logit of “yes”."),
]
Device = Annotated[
    str | None,
    Option(help="Compute on cpu, cuda, cuda:1, mps or xpu. Default: VITDEMO_DEVICE, or else a GPU if one works."),
]
