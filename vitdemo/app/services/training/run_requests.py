"""Checks a visitor's request for a training run and saves its pictures, before any process starts."""

import shutil
import zipfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import torch
from pydantic import Field
from starlette.datastructures import FormData, UploadFile

from vitdemo.app import limits
from vitdemo.app.protocol.parsing import Bounded
from vitdemo.app.protocol.table_choices import TableChoices
from vitdemo.app.services.served_models import ServedModel, ServedModels
from vitdemo.app.services.storage.folder_store import listed_files
from vitdemo.app.services.training.run_limits import check_model, check_training_memory, only_vit
from vitdemo.data.folders import read_files
from vitdemo.data.labelled_pictures import classes_of
from vitdemo.data.sources import NAMES
from vitdemo.errors import InputError, check_choice
from vitdemo.model.config import ViTConfig
from vitdemo.pictures.folder_search import find_pictures
from vitdemo.training.finetuning import FULL_BATCH, Method
from vitdemo.training.recipes import MODEL_SETTINGS, RECIPES

OTHER_FILES = 5 * limits.MB  # A run takes about this much beside its weights and its optimiser's state.
SETTINGS = [name for name in MODEL_SETTINGS if name not in ("image_size", "mlp_ratio")]


class TrainingRequest(Bounded):
    """The choices of the Train tab's form."""

    kind: Literal["train", "finetune", "lesson"]
    title: str = Field(min_length=1, max_length=limits.RUN_TITLE)
    data: str  # the name of a data set, or else "zip" (or a folder) or "classes" for the request's files
    classes: list[str] = Field([], max_length=limits.RUN_CLASSES)  # The files of class 0 come in the form field "0".
    minutes: float = Field(1, gt=0, le=limits.TRAINING_MINUTES)
    epochs: int | None = Field(None, gt=0, le=1000)  # It replaces `minutes`, but the time limit still holds.
    recipe: str = "vit"
    # The keys are those of SETTINGS, the learning rate and the seed.
    changes: dict[str, int | float | str] = Field({}, max_length=len(SETTINGS) + 2)
    model: str = ""
    method: Method = "quick"
    table: TableChoices = TableChoices()


class Plan(NamedTuple):
    """What the worker process will do for a request that has passed the checks."""

    call: str  # "train", "finetune" or "lesson"
    options: dict[str, Any]  # the arguments of that call, except for the data and the output folder
    size: int  # about the bytes that the run will take
    downloads: list[str]  # the names of the model and the data set that it needs


def recipe_defaults() -> dict[str, dict[str, int | float | str]]:
    """Returns each ViT recipe's values for the settings that the Train tab offers."""
    return {
        name: {setting: asdict(recipe.model)[setting] for setting in SETTINGS}
        | {"learning_rate": recipe.learning_rate, "seed": recipe.seed}
        for name, recipe in RECIPES.items()
        if isinstance(recipe.model, ViTConfig)
    }


def plan(request: TrainingRequest, served_models: ServedModels, device: torch.device) -> Plan:
    """Checks a request against the server's limits, and returns what to run for it."""
    common = {"title": request.title, "device": str(device), **request.table.model_dump(exclude_none=True)}
    if request.kind == "lesson":
        return Plan(request.kind, common, OTHER_FILES, [])
    if request.kind == "finetune":
        return _plan_fine_tuning(request, served_models[request.model], common)
    return _plan_from_scratch(request, common)


def _plan_fine_tuning(request: TrainingRequest, served: ServedModel, common: dict[str, str]) -> Plan:
    if not (served.capabilities.fine_tuning and isinstance(served.source, str)):
        raise InputError("Only a ViT that the server can load by its name can be fine-tuned on new classes.")
    config, has_optimiser = only_vit(served.config), request.method == "full"
    parameters = check_model(replace(config, classes=limits.RUN_CLASSES))
    if has_optimiser:
        check_training_memory(config, FULL_BATCH)
    options = {
        **common,
        "model": served.source,
        "method": request.method,
        **(_budget(request) if has_optimiser else {}),
    }
    return Plan(request.kind, options, _size(parameters, has_optimiser), [served.source, request.data])


def _plan_from_scratch(request: TrainingRequest, common: dict[str, str]) -> Plan:
    check_choice("recipe", request.recipe, tuple(recipe_defaults()))
    defaults = recipe_defaults()[request.recipe]
    for name, value in request.changes.items():
        check_choice("setting", name, tuple(defaults))
        if type(value) is not type(defaults[name]) and (type(value), type(defaults[name])) != (int, float):
            raise InputError(f"The {name.replace('_', ' ')} cannot be {value!r}.")
    recipe = RECIPES[request.recipe].changed(**request.changes)
    config = replace(only_vit(recipe.model), classes=limits.RUN_CLASSES)
    parameters = check_model(config)
    check_training_memory(config, recipe.batch_size)
    options = {**common, "recipe": request.recipe, **_budget(request), **request.changes}
    return Plan(request.kind, options, _size(parameters, has_optimiser=True), [request.data])


def _budget(request: TrainingRequest) -> dict[str, float]:
    return {"epochs": request.epochs} if request.epochs else {"minutes": request.minutes}


def _size(parameters: int, has_optimiser: bool) -> int:
    """Returns a run's size on disk. A weight takes four bytes, and an optimiser keeps two more values for each."""
    return 4 * parameters * (3 if has_optimiser else 1) + OTHER_FILES


def save_upload(upload: UploadFile, path: Path) -> Path:
    with path.open("wb") as file:
        shutil.copyfileobj(upload.file, file)
    return path


def save_data(request: TrainingRequest, form: FormData, folder: Path) -> str | list[tuple[str, str, str]]:
    """Saves the form's files in `folder`, under names that the visitor does not choose.

    Returns the name of a data set, or the path of a zip, or the original name, class and path of each picture.
    """

    def keep(upload: UploadFile | str | None, path: Path) -> str:
        if not isinstance(upload, UploadFile):
            raise InputError("Choose the training pictures.")
        return str(save_upload(upload, path))

    check_choice("data", request.data, (*NAMES, "zip", "classes"))
    if request.data == "zip":
        path = keep(form.get("zip") or form.get("folder"), folder / "The upload")
        if not form.get("zip"):
            _repack_as_zip(Path(path))
        found = find_pictures(Path(path), limits.TRAINING_ZIP_FILES)
        splits = read_files(*found, Path(path).name, to_train=True, options=request.table.options())
        if len(classes_of(splits.train)) > limits.RUN_CLASSES:
            raise InputError(f"The server trains up to {limits.RUN_CLASSES} classes. For more, use the command line.")
        return path
    if request.data != "classes":
        return request.data
    names = [name.strip() for name in request.classes]
    if len(set(names)) < max(2, len(names)) or not all(0 < len(name) <= 80 for name in names):
        raise InputError("Give at least two classes. Each needs a different name, of at most 80 letters.")
    files = {name: form.getlist(str(index)) for index, name in enumerate(names)}
    if few := [name for name, uploads in files.items() if len(uploads) < 2]:
        raise InputError(f"“{few[0]}” needs at least two pictures. Ten or more work better.")
    return [
        (f"{name}/{_file_name(upload)}", name, keep(upload, folder / f"{index}-{number}"))
        for index, (name, uploads) in enumerate(files.items())
        for number, upload in enumerate(uploads)
    ]


def _repack_as_zip(path: Path) -> None:
    """Replaces a folder, in the form in which the page sends one, with a zip that the worker can open."""
    sent = path.rename(path.with_name("The folder"))
    with zipfile.ZipFile(path, "w") as archive:
        for name, read in {"/".join(parts): read for parts, read in listed_files(sent)}.items():
            if not 0 < len(name) <= limits.REQUEST_LETTERS:
                raise InputError(f"A file’s path may have 1 to {limits.REQUEST_LETTERS:,} letters.")
            archive.writestr(zipfile.ZipInfo(name), read())
    sent.unlink()


def _file_name(upload: UploadFile | str) -> str:
    return (getattr(upload, "filename", None) or "a picture")[-255:]
