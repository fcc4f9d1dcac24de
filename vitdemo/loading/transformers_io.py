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
    try:
        with quietly():
            yield
    except Exception as error:  # each file fails in its own way
        raise InputError(f"Transformers cannot open {name}: {str(error).strip()[:300]}") from error


@contextmanager
def quietly() -> Iterator[None]:
    """Without Transformers' own bars and reports, since what matters in those becomes a refusal."""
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


def folder_with(place: str, *group: str) -> Path | None:
    """Of the folder or the repository that a model came from, if it has the first of these files."""
    if os.path.isdir(place):  # noqa: PTH112  (Path("") is the present folder)
        return Path(place) if Path(place, group[0]).is_file() else None
    if not hub.is_repository(place):
        return None
    with suppress(DownloadError):  # with no network, the model opens without them, and says what it assumes
        folder = hub.snapshot(place, unless_cached=group[:1]).fetch(*group)
        return folder if (folder / group[0]).is_file() else None
    return None


def origin_of(config: Any) -> str:
    """Returns the folder that a model in memory came from, or its repository at the commit that it came from."""
    place, commit = config.name_or_path, getattr(config, "_commit_hash", None)
    return f"{place}@{commit}" if commit and hub.is_repository(place) and not Path(place).is_dir() else place


def tokenizer_of(place: str) -> Any:
    import transformers

    if not (folder := folder_with(place, TOKENIZER, *VOCABULARIES)):
        return None
    with reading(f"the tokenizer of {place}"):
        return transformers.AutoTokenizer.from_pretrained(folder, local_files_only=True, trust_remote_code=False)
