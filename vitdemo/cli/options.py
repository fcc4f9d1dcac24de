"""Options that several commands share."""

from typing import Annotated, Literal

from typer import Option

MODEL_HELP = "A name from the catalogue, timm or the Hub; or the folder of a model, a run or adapters."
Task = Annotated[
    Literal["binary"] | None,
    Option(help="For a model with a single output: binary says that it is the logit of a yes."),
]
Device = Annotated[
    str | None, Option(help="cpu, cuda, cuda:1, mps or xpu. Default: VITDEMO_DEVICE, or a GPU if one works.")
]
