"""Calls Transformers without its progress bars, and finds the files that came with a model, such as its tokenizer."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from vitdemo.errors import DownloadError, InputError
from vitdemo.loading import hub

PROCESSOR, TOKENIZER = "preprocessor_config.json", "tokenizer_config.json"
VOCABULARIES = ("tokenizer.json", "spiece.model", "tokenizer.model", "vocab.json", "merges.txt")


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Runs Transformers quietly, and turns any failure into an `InputError` that names what was being opened."""
    try:
        with quietly():
            yield
    except Exception as error:  # Each file fails in its own way.
        raise InputError(f"Transformers cannot open {name}: {str(error).strip()[:300]}") from error


@contextmanager
def quietly() -> Iterator[None]:
    """Hides Transformers' progress bars and reports. Whatever matters in those reports becomes a refusal of ours."""
    from transformers.utils import logging

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


def folder_with(origin: str, *group: str) -> Path | None:
    """Returns the local folder of a model's origin if it has the first of these files, and otherwise None.

    If the origin is a repository on the Hub, all the files of the group are downloaded.
    """
    if os.path.isdir(origin):  # noqa: PTH112  (Path("") would mean the current folder)
        return Path(origin) if Path(origin, group[0]).is_file() else None
    if not hub.is_repository(origin):
        return None
    with suppress(DownloadError):  # Offline, the model opens without these files and says what it assumes.
        folder = hub.snapshot(origin, unless_cached=group[:1]).fetch(*group)
        return folder if (folder / group[0]).is_file() else None
    return None


def origin_of(config: Any) -> str:
    """Returns the folder that a model in memory came from, or its repository at the commit that it came from."""
    origin, commit = config.name_or_path, getattr(config, "_commit_hash", None)
    return f"{origin}@{commit}" if commit and hub.is_repository(origin) and not Path(origin).is_dir() else origin


def tokenizer_of(origin: str) -> Any:
    """Returns the tokenizer in a model's folder or repository, or None if there is none."""
    import transformers

    if not (folder := folder_with(origin, TOKENIZER, *VOCABULARIES)):
        return None
    with reading(f"the tokenizer of {origin}"):
        return transformers.AutoTokenizer.from_pretrained(folder, local_files_only=True, trust_remote_code=False)
