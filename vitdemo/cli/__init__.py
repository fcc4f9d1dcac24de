"""The `vitdemo` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import atexit
import gc
import io
import sys

import typer

from vitdemo.cli import adapting, evaluating, explaining, serving, training
from vitdemo.errors import InputError
from vitdemo.text import printable

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.callback(
    invoke_without_command=True,
    help="See how a Vision Transformer reads a picture. Without a command, vitdemo starts the web app.",
)(serving.serve)
for command in (
    serving.serve,
    explaining.explain,
    serving.download,
    training.train,
    training.finetune,
    evaluating.evaluate,
    adapting.adapt,
):
    app.command()(command)


def main() -> None:
    # Python's last garbage collection would visit all of torch's objects, which is a fifth of a short command's time.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A Windows code page cannot print every name.
    try:
        app(prog_name="vitdemo")
    except (InputError, OSError) as error:
        sys.exit(printable(f"Error: {error}"))
