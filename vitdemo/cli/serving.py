"""The commands `vitdemo serve`, which starts the app, and `vitdemo download`, which fetches models ahead of time."""

import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from vitdemo.cli.options import MODEL_HELP, Device, Task
from vitdemo.errors import InputError
from vitdemo.text import printable

DEFAULT_DOWNLOADS = ("vit-s16", "vit-ti16", "vit-b16", "hybrid-ti", "dinov2-s", "resnet50")


def serve(
    context: typer.Context,
    port: Annotated[
        int | None, Option(min=1, max=65535, help="Default: GRADIO_SERVER_PORT, or the first free from 7860.")
    ] = None,
    host: Annotated[str | None, Option(help="Default: GRADIO_SERVER_NAME, or this machine only.")] = None,
    model: Annotated[
        list[str] | None,
        Option(help=f"Offer only these. Repeat it. {MODEL_HELP}"),
    ] = None,
    examples: Annotated[Path | None, Option(help="A folder of pictures to offer in place of ours.")] = None,
    talk: Annotated[
        Path | None, Option(help="A saved talk to open on. Every visitor gets it, with its photos.")
    ] = None,
    auth: Annotated[
        str | None, Option(metavar="USER:PASSWORD", envvar="VITDEMO_AUTH", help="Put everything behind this login.")
    ] = None,
    share: Annotated[bool, Option("--share", help="Also get a public link, through Gradio’s tunnel.")] = False,
    root_path: Annotated[str | None, Option(help="The sub-path at which a proxy serves the app, such as /vit.")] = None,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
    task: Task = None,
    device: Device = None,
) -> None:
    """Serve the app."""
    if context.invoked_subcommand:
        has_auth_option = auth and auth != os.environ.get("VITDEMO_AUTH")
        if any([port, host, model, task, device, examples, talk, has_auth_option, share, root_path]):
            raise InputError(f"Put the options after “{context.invoked_subcommand}”.")
        return
    user, _, password = (auth or "").partition(":")
    if auth is not None and not (user and password):
        raise InputError("--auth takes a name and a password with a colon between them.")
    if task and not model:
        raise InputError("--task describes a model of your own, so it needs --model too.")
    from vitdemo.app.process_tuning import tune_process

    tune_process()  # This must come before torch is imported.
    from vitdemo.app.gradio_app import create_app
    from vitdemo.loading.catalogue import CATALOGUE
    from vitdemo.loading.load import load

    models = [load(name, task=task, device=device) if task and name not in CATALOGUE else name for name in model or ()]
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
        Argument(help=f"Models, or data sets such as cifar10. Default: {' '.join(DEFAULT_DOWNLOADS)}."),
    ] = None,
) -> None:
    """Fetch weights now, to work with no network later."""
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
