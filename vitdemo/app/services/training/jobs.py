"""What a visitor may ask the Train tab for: checked here, before any process starts."""

import shutil
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import torch
from pydantic import Field
from starlette.datastructures import FormData, UploadFile

from vitdemo.app.protocol.refusals import Bounded
from vitdemo.app.services import limits
from vitdemo.app.services.served_models import ServedModels
from vitdemo.app.services.training.run_limits import check_model, check_training_memory, only_vit
from vitdemo.data.folders import sort_into_splits
from vitdemo.data.labelled_pictures import classes_of
from vitdemo.data.sources import NAMES
from vitdemo.errors import InputError, check_choice
from vitdemo.model.config import ViTConfig
from vitdemo.pictures.folder_search import find_pictures
from vitdemo.training.finetuning import FULL_BATCH, Method
from vitdemo.training.recipes import MODEL_SETTINGS, RECIPES

OTHER_FILES = 5 * limits.MB  # about what a run holds beside its weights and its optimiser
SETTINGS = [name for name in MODEL_SETTINGS if name not in ("image_size", "mlp_ratio")]


class Job(Bounded):
    kind: Literal["train", "finetune", "lesson"]
    title: str = Field(min_length=1, max_length=limits.RUN_TITLE)
    data: str  # a set's name; or "zip" or "classes", for the files that come with the job
    classes: list[str] = Field([], max_length=limits.RUN_CLASSES)  # the files of class i come in the field "i"
    minutes: float = Field(1, gt=0, le=limits.TRAINING_MINUTES)
    epochs: int | None = Field(None, gt=0, le=1000)  # in place of minutes; the time limit still holds
    recipe: str = "vit"
    changes: dict[str, int | float | str] = Field(
        {}, max_length=len(SETTINGS) + 2
    )  # and the learning rate and the seed
    model: str = ""
    method: Method = "quick"


class Plan(NamedTuple):
    call: str  # "train", "finetune" or "lesson"
    options: dict[str, Any]  # its arguments, but for the data and the folder
    size: int  # about the bytes that the run will take
    downloads: list[str]  # the names of what it needs


def recipe_defaults() -> dict[str, dict[str, Any]]:
    """The settings that the tab offers, as each recipe has them."""
    return {
        name: {setting: asdict(recipe.model)[setting] for setting in SETTINGS}
        | {"learning_rate": recipe.learning_rate, "seed": recipe.seed}
        for name, recipe in RECIPES.items()
        if isinstance(recipe.model, ViTConfig)
    }


def plan(job: Job, served_models: ServedModels, device: torch.device) -> Plan:
    budget = {"epochs": job.epochs} if job.epochs else {"minutes": job.minutes}
    common = {"title": job.title, "device": str(device)}
    if job.kind == "lesson":
        return Plan(job.kind, common, OTHER_FILES, [])
    if job.kind == "finetune":
        source, config, has_optimiser = (
            served_models[job.model].source,
            served_models[job.model].config,
            job.method == "full",
        )
        if not (isinstance(config, ViTConfig) and isinstance(source, str)):
            raise InputError("Only a ViT that the server can load by its name can be taught new classes.")
        parameters = check_model(replace(config, classes=limits.RUN_CLASSES))
        if has_optimiser:
            check_training_memory(config, FULL_BATCH)
        options = {**common, "model": source, "method": job.method, **(budget if has_optimiser else {})}
        return Plan(job.kind, options, _size(parameters, has_optimiser), [source, job.data])
    check_choice("recipe", job.recipe, tuple(recipe_defaults()))
    defaults = recipe_defaults()[job.recipe]
    for name, value in job.changes.items():
        check_choice("setting", name, tuple(defaults))
        if type(value) is not type(defaults[name]) and (type(value), type(defaults[name])) != (int, float):
            raise InputError(f"The {name.replace('_', ' ')} cannot be {value!r}.")
    recipe = RECIPES[job.recipe].changed(**job.changes)
    config = replace(only_vit(recipe.model), classes=limits.RUN_CLASSES)
    parameters = check_model(config)
    check_training_memory(config, recipe.batch_size)
    options = {**common, "recipe": job.recipe, **budget, **job.changes}
    return Plan(job.kind, options, _size(parameters, has_optimiser=True), [job.data])


def _size(parameters: int, has_optimiser: bool) -> int:
    """Four bytes a weight, and an optimiser keeps two more numbers for each."""
    return 4 * parameters * (3 if has_optimiser else 1) + OTHER_FILES


def save_upload(upload: UploadFile, path: Path) -> Path:
    with path.open("wb") as file:
        shutil.copyfileobj(upload.file, file)
    return path


def save_data(job: Job, form: FormData, folder: Path) -> str | list[tuple[str, str, str]]:
    """A set's name, a zip's path, or each picture's own name, class and path. Files are saved under names of ours."""

    def keep(upload: UploadFile | str | None, path: Path) -> str:
        if not isinstance(upload, UploadFile):
            raise InputError("Choose the pictures to learn from.")
        return str(save_upload(upload, path))

    check_choice("data", job.data, (*NAMES, "zip", "classes"))
    if job.data == "zip":
        path = keep(form.get("zip"), folder / "The upload")
        found = find_pictures(Path(path), limits.TRAINING_ZIP_FILES)
        if len(classes_of(sort_into_splits(*found, Path(path).name, to_train=True).train)) > limits.RUN_CLASSES:
            raise InputError(f"The server trains up to {limits.RUN_CLASSES} classes. For more, use the command line.")
        return path
    if job.data != "classes":
        return job.data
    names = [name.strip() for name in job.classes]
    if len(set(names)) < max(2, len(names)) or not all(0 < len(name) <= 80 for name in names):
        raise InputError("Give two or more classes, each with a name of its own, of 80 letters at most.")
    files = {name: form.getlist(str(index)) for index, name in enumerate(names)}
    if few := [name for name, uploads in files.items() if len(uploads) < 2]:
        raise InputError(f"“{few[0]}” needs at least two pictures; ten or more work better.")
    return [
        (f"{name}/{_file_name(upload)}", name, keep(upload, folder / f"{index}-{number}"))
        for index, (name, uploads) in enumerate(files.items())
        for number, upload in enumerate(uploads)
    ]


def _file_name(upload: UploadFile | str) -> str:
    return (getattr(upload, "filename", None) or "a picture")[-255:]
