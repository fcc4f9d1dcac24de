"""The commands `vitdemo train` and `vitdemo finetune`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from vitdemo.cli.options import MODEL_HELP, Device

Data = Annotated[
    str,
    Argument(help="A folder or zip with a folder per class; or shapes, cifar10, cifar100, mnist, fashion-mnist."),
]
Out = Annotated[Path, Option(help="The folder to save the run in.")]
Minutes = Annotated[float | None, Option(help="How long to train. Default: 3; for shapes, 5 epochs.")]
Epochs = Annotated[int | None, Option(help="Passes over the data, in place of --minutes.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the run that is in --out.")]
Precision = Annotated[
    Literal["auto", "fp32"] | None, Option(help="auto, the default, is mixed precision where that is quicker.")
]
OptionalInt = Annotated[int | None, Option()]
OptionalFloat = Annotated[float | None, Option()]


def train(
    data: Data,
    out: Out,
    recipe: Annotated[Literal["vit", "hybrid", "cnn", "tutorial"] | None, Option(help="Default: vit.")] = None,
    minutes: Minutes = None,
    epochs: Epochs = None,
    per_class: Annotated[int | None, Option(help="Learn from only so many pictures of each class.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the last save in --out.")] = False,
    overwrite: Overwrite = False,
    image_size: Annotated[
        int | None, Option(help="Pictures are squeezed to this many pixels square. Default: 32.")
    ] = None,
    patch_size: OptionalInt = None,
    depth: OptionalInt = None,
    width: OptionalInt = None,
    heads: OptionalInt = None,
    position: Annotated[Literal["learned", "sincos", "linear", "none"] | None, Option()] = None,
    norm: Annotated[Literal["layer", "batch"] | None, Option()] = None,
    norm_place: Annotated[Literal["pre", "post"] | None, Option()] = None,
    pool: Annotated[Literal["class", "mean", "flatten"] | None, Option(help="What the head reads.")] = None,
    dropout: OptionalFloat = None,
    drop_path: OptionalFloat = None,
    learning_rate: Annotated[float | None, Option("--learning-rate", "--lr")] = None,
    batch_size: OptionalInt = None,
    flip: Annotated[
        bool | None, Option("--flip", help="Mirror pictures at random, if left and right do not matter.")
    ] = None,
    seed: OptionalInt = None,
    precision: Precision = None,
    device: Device = None,
) -> None:
    """Train a ViT from scratch. The recipe sets whatever you leave out. Ctrl+C stops and keeps what was learned."""
    options = dict(locals())
    import vitdemo
    from vitdemo.cli.terminal_output import follow

    follow(lambda listener: vitdemo.train(**options, listener=listener))


def finetune(
    data: Data,
    out: Out,
    model: Annotated[str, Option(help=MODEL_HELP)] = "vit-s16",
    method: Annotated[
        Literal["quick", "head", "full"],
        Option(help="head fits a new head; quick also adapts the model briefly if needed; full trains every weight."),
    ] = "quick",
    minutes: Annotated[float | None, Option(help="Of --method full. Default: 3.")] = None,
    epochs: Epochs = None,
    learning_rate: Annotated[float | None, Option("--learning-rate", "--lr", help="Of --method full.")] = None,
    seed: int = 0,
    overwrite: Overwrite = False,
    device: Device = None,
) -> None:
    """Teach a pretrained model your own classes."""
    options = dict(locals())
    import vitdemo
    from vitdemo.cli.terminal_output import follow

    follow(lambda listener: vitdemo.finetune(**options, listener=listener))
