"""The commands `vitdemo train` and `vitdemo finetune`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from vitdemo.cli.options import (
    MODEL_HELP,
    Architecture,
    Device,
    LabelColumn,
    PictureColumn,
    PictureFolder,
    SplitColumn,
    Table,
)

SEED_HELP = "This seeds all of the run’s random choices."
Data = Annotated[
    str,
    Argument(
        help="A folder or zip with a subfolder for each class or with a CSV file of labels, or the CSV file itself, or "
        "one of the sets shapes, cifar10, cifar100, mnist and fashion-mnist."
    ),
]
Out = Annotated[Path, Option(help="Save the run in this folder.")]
Minutes = Annotated[float | None, Option(help="Train for this many minutes. Default: 3, but 5 epochs for shapes.")]
Epochs = Annotated[int | None, Option(help="Train for this many passes over the data, instead of for --minutes.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the run that is in --out.")]
Precision = Annotated[
    Literal["auto", "fp32"] | None, Option(help="auto, the default, uses mixed precision where that is faster.")
]


def train(
    data: Data,
    out: Out,
    recipe: Annotated[
        Literal["vit", "hybrid", "cnn", "tutorial"] | None,
        Option(help="Start from this model and its settings. Default: vit."),
    ] = None,
    minutes: Minutes = None,
    epochs: Epochs = None,
    per_class: Annotated[int | None, Option(help="Train on only this many pictures of each class.")] = None,
    resume: Annotated[bool, Option("--resume", help="Continue from the last save in --out.")] = False,
    overwrite: Overwrite = False,
    image_size: Annotated[
        int | None, Option(help="Resize every picture to a square with this many pixels a side. Default: 32.")
    ] = None,
    patch_size: Annotated[int | None, Option(help="Each patch has this many pixels a side.")] = None,
    depth: Annotated[int | None, Option(help="The ViT has this many Transformer blocks.")] = None,
    width: Annotated[int | None, Option(help="Each token is a vector of this many numbers.")] = None,
    heads: Annotated[int | None, Option(help="Each block has this many attention heads.")] = None,
    position: Annotated[
        Literal["learned", "sincos", "linear", "none"] | None, Option(help="Use this kind of position embedding.")
    ] = None,
    norm: Annotated[Literal["layer", "batch"] | None, Option(help="Use LayerNorm or BatchNorm.")] = None,
    norm_place: Annotated[
        Literal["pre", "post"] | None, Option(help="Normalise before or after each attention and MLP.")
    ] = None,
    pool: Annotated[
        Literal["class", "mean", "flatten"] | None,
        Option(help="The classifier reads the class token, the mean of the tokens, or all of them."),
    ] = None,
    dropout: Annotated[float | None, Option(help="Drop this share of the activations at random.")] = None,
    drop_path: Annotated[float | None, Option(help="Skip residual branches at this rate (stochastic depth).")] = None,
    learning_rate: Annotated[
        float | None, Option("--learning-rate", "--lr", help="Use this peak learning rate.")
    ] = None,
    batch_size: Annotated[int | None, Option(help="Each step trains on this many pictures.")] = None,
    flip: Annotated[
        bool | None, Option("--flip", help="Mirror pictures at random, if left and right do not matter.")
    ] = None,
    seed: Annotated[int | None, Option(help=SEED_HELP)] = None,
    precision: Precision = None,
    device: Device = None,
    table: Table = None,
    picture_column: PictureColumn = None,
    label_column: LabelColumn = None,
    split_column: SplitColumn = None,
    picture_folder: PictureFolder = None,
) -> None:
    """Train a ViT from scratch.

    The recipe sets every option that you leave out. Ctrl+C saves the run and stops.
    """
    options = dict(locals())
    import vitdemo
    from vitdemo.cli.terminal_output import follow

    follow(lambda listener: vitdemo.train(**options, listener=listener))


def finetune(
    data: Data,
    out: Out,
    model: Annotated[str, Option(help=MODEL_HELP)] = "vit-s16",
    architecture: Architecture = None,
    method: Annotated[
        Literal["quick", "head", "full"],
        Option(
            help="head fits a new classifier to the frozen model. quick also adapts the model, for as long as that "
            "helps on held-out pictures. full trains every weight for a set time."
        ),
    ] = "quick",
    minutes: Annotated[
        float | None, Option(help="With --method full, train for this many minutes. Default: 3.")
    ] = None,
    epochs: Epochs = None,
    learning_rate: Annotated[
        float | None, Option("--learning-rate", "--lr", help="With --method full, use this learning rate.")
    ] = None,
    seed: Annotated[int, Option(help=SEED_HELP)] = 0,
    overwrite: Overwrite = False,
    device: Device = None,
    table: Table = None,
    picture_column: PictureColumn = None,
    label_column: LabelColumn = None,
    split_column: SplitColumn = None,
    picture_folder: PictureFolder = None,
) -> None:
    """Fine-tune a pretrained model on your own classes.

    Ctrl+C stops the default method, and saves its best model so far.
    """
    options = dict(locals())
    import vitdemo
    from vitdemo.cli.terminal_output import follow

    if options.pop("architecture"):
        from vitdemo.loading.load import load_plain

        options["model"] = load_plain(model, architecture=architecture)
    follow(lambda listener: vitdemo.finetune(**options, listener=listener))
