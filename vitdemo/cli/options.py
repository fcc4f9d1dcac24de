"""Options that several commands share."""

from typing import Annotated, Literal

from typer import Option

MODEL_HELP = (
    "A model’s name in vitdemo’s catalogue, in timm or on the Hub, a checkpoint, "
    "or the folder of a saved model, run or adapter."
)
Task = Annotated[
    Literal["binary", "regression"] | None,
    Option(
        help="Use binary if the model has a single output that is the logit of “yes”, "
        "and regression if its outputs are quantities, such as an age."
    ),
]
Architecture = Annotated[
    str | None,
    Option(help="If the model is a file of weights, name its architecture as timm or torchvision does."),
]
InputSize = Annotated[
    int | None, Option(help="The model was trained on pictures of this many pixels a side. A plain ViT records that.")
]
Device = Annotated[
    str | None,
    Option(help="Compute on cpu, cuda, cuda:1, mps or xpu. Default: VITDEMO_DEVICE, or else a GPU if one works."),
]

_TABLES = "For a table of labels that can be read in several ways"
Table = Annotated[
    str | None,
    Option(
        help="Read this CSV file of the folder or zip. none takes the classes from the folders.",
        rich_help_panel=_TABLES,
    ),
]
PictureColumn = Annotated[str | None, Option(help="This column names the pictures.", rich_help_panel=_TABLES)]
LabelColumn = Annotated[
    list[str] | None,
    Option(help="This column holds the labels. Repeat the option for one-hot columns.", rich_help_panel=_TABLES),
]
SplitColumn = Annotated[
    str | None, Option(help="This column says train, val or test. none ignores such a column.", rich_help_panel=_TABLES)
]
PictureFolder = Annotated[str | None, Option(help="The pictures are in this folder.", rich_help_panel=_TABLES)]
