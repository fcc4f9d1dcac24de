"""The command `vitdemo adapt`, which trains adapters for other patch sizes."""

import random
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from vitdemo.cli.options import Device, Task
from vitdemo.errors import InputError
from vitdemo.text import printable

FEWEST_PHOTOS = 2


def adapt(
    model: Annotated[str, Argument(help="The ViT to adapt: a catalogue, timm or hf-hub: name, or a saved run.")],
    photos: Annotated[
        Path, Argument(help="A folder or zip of photos like those that the model was trained on. They need no labels.")
    ],
    out: Annotated[Path, Option(help="Save the adapters in this folder. You can then use it as a model.")],
    patch_size: Annotated[
        list[int] | None,
        Option(help="Adapt to this patch size. You can repeat it. The default is every size larger than the model’s."),
    ] = None,
    steps: Annotated[int, Option(min=1, help="Train for this many steps, each on random crops of the photos.")] = 500,
    seed: Annotated[int, Option(help="This seeds the choice of photos and crops.")] = 0,
    overwrite: Annotated[
        bool,
        Option("--overwrite", help="Replace the adapters in --out for these sizes, and any for other weights."),
    ] = False,
    task: Task = None,
    device: Device = None,
) -> None:
    """Train adapters for patch sizes other than a ViT’s own."""
    from tqdm import tqdm

    import vitdemo
    from vitdemo.cli.terminal_output import list_left_out
    from vitdemo.loading.adapter_folders import (
        adapters_to_keep,
        check_destination,
        is_adapter_folder,
        save_adapters,
        source_of,
    )
    from vitdemo.model.adapters import Adapters
    from vitdemo.model.hardware import fit_threads
    from vitdemo.training.adapter_distillation import make_adapters, sizes_to_adapt
    from vitdemo.training.random_crops import random_batches, read_photos

    fit_threads()
    source = source_of(Path(model)) if is_adapter_folder(Path(model)) else model
    teacher = vitdemo.load(source, task=task, device=device)
    sizes, rng = sizes_to_adapt(teacher, patch_size or []), random.Random(seed)
    if out.resolve() == Path(source).resolve():
        raise InputError(f"A folder called {out} would hide the model of that name. Choose another folder for --out.")
    check_destination(out, overwrite)
    kept = adapters_to_keep(teacher, sizes, Path(model), out)
    pictures, left_out = read_photos(photos, max(3 * teacher.image_size // 2, 64), rng)
    list_left_out(left_out)
    if len(pictures) < FEWEST_PHOTOS:
        raise InputError(
            f"Adapting needs at least {FEWEST_PHOTOS} photos, and works best with a thousand or more. "
            f"There are {len(pictures)} in {photos}."
        )

    typer.echo(printable(f"Adapting {teacher.title} on {len(pictures):,} photos. Patch sizes: {sizes}."))
    with tqdm(random_batches(teacher, pictures, rng), total=steps, leave=False, disable=None) as batches:
        adapters = make_adapters(teacher, sizes, batches, steps)
    adapters = Adapters(adapters.digest, dict(sorted((kept | adapters.by_size).items())))
    save_adapters(out, source, adapters, {"sizes": sizes, "photos": len(pictures), "steps": steps, "seed": seed})
    typer.echo(printable(f"Saved {out}. To use it: vitdemo --model {out}"))
