"""Writes and opens the folder of adapters that `vitdemo adapt` makes. docs/adapters.md describes the format."""

import json
import os
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from vitdemo.errors import InputError
from vitdemo.files.saved_folders import check_empty, check_writable, saved_path, saving
from vitdemo.loading.catalogue import CATALOGUE
from vitdemo.model.adapters import Adapters, adaptable_weights, weights_digest
from vitdemo.model.loaded import Model

FORMAT = 1
RECORD = "adapters.json"
SHIPPED = Path(__file__).parents[1] / "adapters"


class AdapterRecord(BaseModel):
    format: int = FORMAT
    model: str  # the model's name, or the path of a run relative to this folder
    is_path: bool
    digest: str  # identifies the model's weights
    sizes: list[int]
    recipe: dict[str, Any]  # how the adapters were made, for people to read


def is_adapter_folder(path: Path) -> bool:
    return saved_path(path, RECORD, RECORD).is_file() and not (path / "config.json").exists()


def check_destination(folder: Path, overwrite: bool) -> None:
    """Refuses a folder that adapters may not be saved in. Call it before they are made."""
    check_writable(folder)
    if not is_adapter_folder(folder):
        check_empty(folder)
    elif not overwrite:
        raise InputError(f"{folder} has adapters already. Choose another folder, or add --overwrite.")


def save_adapters(folder: Path, source: str, adapters: Adapters, recipe: dict[str, Any]) -> None:
    is_path = source not in CATALOGUE and Path(source).exists()
    model = _relative_to(folder.resolve(), Path(source).resolve()) if is_path else source
    record = AdapterRecord(
        model=model, is_path=is_path, digest=adapters.digest, sizes=[*adapters.by_size], recipe=recipe
    )
    try:
        earlier_sizes = _read_record(folder).sizes if is_adapter_folder(folder) else []
    except InputError:  # Adapters whose record is damaged can be overwritten too.
        earlier_sizes = record.sizes
    content = f"{record.model_dump_json(indent=2)}\n".encode()
    with saving(folder, RECORD, content, replaces=[*map(_file_name, earlier_sizes)]) as staging:
        for size, changes in adapters.by_size.items():
            (staging / _file_name(size)).write_bytes(save({name: change.half() for name, change in changes.items()}))


def _file_name(size: int) -> str:
    return f"{size}.safetensors"


def _relative_to(folder: Path, path: Path) -> str:
    """Returns a relative path, so that the two can be moved together. Across Windows' drives it is absolute."""
    return Path(os.path.relpath(path, folder) if path.drive == folder.drive else path).as_posix()


def source_of(folder: Path) -> str:
    """Returns the name or path of the model that these adapters are for."""
    record = _read_record(folder)
    if not record.is_path:
        return record.model
    path = (folder / record.model).resolve()
    if not path.exists() or is_adapter_folder(path):
        raise InputError(
            f"The adapters in {folder} are for the run at {path}, which is no longer there. "
            "Move it back, or make the adapters again."
        )
    return str(path)


def read_adapters(folder: Path, model: Model) -> Adapters:
    record = _record_for(folder, model)
    return Adapters(record.digest, {size: _read_adapter(folder, size, model) for size in record.sizes})


def adapters_to_keep(model: Model, new_sizes: list[int], *folders: Path) -> dict[int, dict[str, Tensor]]:
    """Returns the adapters that the model and these folders have for other sizes, unless they are for other weights."""
    kept = {size: changes for size, changes in model.adapters.by_size.items() if size not in new_sizes}
    for folder in filter(is_adapter_folder, folders):
        try:
            sizes = _record_for(folder, model).sizes
        except InputError:
            continue
        kept |= {size: _read_adapter(folder, size, model) for size in sizes if size not in new_sizes}
    return kept


def shipped_adapters(model: Model) -> Adapters:
    """Returns the adapters that come with vitdemo for these weights, however the model was loaded."""
    digest = weights_digest(model.network)
    for path in SHIPPED.glob(f"*/{RECORD}"):
        if _read_record(path.parent).digest == digest:
            return read_adapters(path.parent, model)
    return Adapters()


def _read_adapter(folder: Path, size: int, model: Model) -> dict[str, Tensor]:
    subject = f"The adapter for patch size {size} in {folder}"
    advice = f"To make it again, run vitdemo adapt with --patch-size {size}."
    try:
        changes = load(saved_path(folder, RECORD, _file_name(size)).read_bytes())
    except (OSError, SafetensorError) as error:
        raise InputError(f"{subject} is missing or damaged. {advice}") from error
    shapes = {name: weight.shape for name, weight in adaptable_weights(model.vit).items()}
    if {name: change.shape for name, change in changes.items()} != shapes:
        raise InputError(f"{subject} does not fit {model.title}. {advice}")
    return changes


def _record_for(folder: Path, model: Model) -> AdapterRecord:
    record = _read_record(folder)
    if record.digest != weights_digest(model.network):
        raise InputError(f"The adapters in {folder} were made for other weights. {model.title} has changed since.")
    return record


def _read_record(folder: Path) -> AdapterRecord:
    try:
        fields = json.loads(saved_path(folder, RECORD, RECORD).read_text("utf-8"))
        if (number := fields["format"]) <= FORMAT:
            return AdapterRecord.model_validate(fields)
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"{folder / RECORD} is damaged.") from error
    raise InputError(f"The adapters in {folder} have format {number}, which needs a newer vitdemo.")
