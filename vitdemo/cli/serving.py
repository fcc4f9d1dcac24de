"""The commands `vitdemo serve`, which starts the app, and `vitdemo download`, which fetches models ahead of time."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from vitdemo.cli.options import MODEL_HELP, Architecture, Device, InputSize, Task
from vitdemo.errors import InputError
from vitdemo.text import printable

DEFAULT_DOWNLOADS = ("vit-s16", "vit-ti16", "vit-b16", "hybrid-ti", "dinov2-s", "resnet50")


def serve(
    context: typer.Context,
    port: Annotated[
        int | None,
        Option(min=1, max=65535, help="Listen on this port. Default: GRADIO_SERVER_PORT, or the first free from 7860."),
    ] = None,
    host: Annotated[
        str | None, Option(help="Listen on this address. Default: GRADIO_SERVER_NAME, or this machine only.")
    ] = None,
    model: Annotated[
        list[str] | None,
        Option(help=f"Offer this model. Repeat the option to offer several. {MODEL_HELP}"),
    ] = None,
    examples: Annotated[Path | None, Option(help="Offer the pictures in this folder as examples.")] = None,
    talk: Annotated[
        Path | None, Option(help="Open the app on this saved talk. Every visitor can see it and its photos.")
    ] = None,
    auth: Annotated[
        str | None, Option(metavar="USER:PASSWORD", envvar="VITDEMO_AUTH", help="Require this login of every visitor.")
    ] = None,
    share: Annotated[bool, Option("--share", help="Also create a public link, through Gradio’s tunnel.")] = False,
    root_path: Annotated[
        str | None, Option(help="If a proxy serves the app under a path, such as /vit, give that path.")
    ] = None,
    browser: Annotated[bool, Option(help="Open the app in a browser.")] = True,
    architecture: Architecture = None,
    image_size: InputSize = None,
    task: Task = None,
    device: Device = None,
) -> None:
    """Start the web app."""
    described: dict[str, Any] = {"architecture": architecture, "image_size": image_size, "task": task}
    given = [name.replace("_", "-") for name, value in described.items() if value is not None]
    if context.invoked_subcommand:
        has_auth_option = auth and auth != os.environ.get("VITDEMO_AUTH")
        if any([port, host, model, given, device, examples, talk, has_auth_option, share, root_path]):
            raise InputError(f"Put the options after “{context.invoked_subcommand}”.")
        return
    user, _, password = (auth or "").partition(":")
    if auth is not None and not (user and password):
        raise InputError("--auth takes a name and a password with a colon between them.")
    if given and not model:
        raise InputError(f"--{given[0]} describes a model of your own, so it needs --model too.")
    from vitdemo.app.process_tuning import tune_process

    tune_process()  # This must come before torch is imported.
    from vitdemo.app.gradio_app import create_app
    from vitdemo.loading.catalogue import CATALOGUE
    from vitdemo.loading.load import load

    models = [
        load(name, device=device, **described) if given and name not in CATALOGUE else name for name in model or ()
    ]
    create_app(models or None, examples, talk=talk, device=device).launch(
        server_name=host,
        server_port=port,
        auth=(user, password) if auth else None,
        share=share or None,
        root_path=_sub_path(root_path),
        inbrowser=browser,
    )


def _sub_path(given: str | None) -> str | None:
    """Returns the path as Gradio needs it, with a leading slash and no trailing one. A whole URL is left as it is."""
    if not given or "://" in given:
        return given
    return f"/{given.strip('/')}".rstrip("/")


def download(
    names: Annotated[
        list[str] | None,
        Argument(help=f"Names of models, or of data sets such as cifar10. Default: {' '.join(DEFAULT_DOWNLOADS)}."),
    ] = None,
) -> None:
    """Download models or data sets, to work offline later."""
    from vitdemo.data.sources import NAMES, open_named
    from vitdemo.loading.load import load_plain

    failed = False
    for name in names or DEFAULT_DOWNLOADS:
        try:
            (open_named if name in NAMES else load_plain)(name)  # Opening it proves that the download is complete.
            typer.echo(printable(f"{name} is ready."))
        except InputError as error:
            typer.echo(printable(f"{name}: {error}"), err=True)
            failed = True
    raise typer.Exit(failed)
