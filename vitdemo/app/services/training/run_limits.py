"""Checks that a run is small enough for this server, whether it is trained here or uploaded."""

import zipfile
from pathlib import Path

import torch
from PIL import Image

from vitdemo.app import limits
from vitdemo.app.protocol.parsing import check_json_size
from vitdemo.errors import InputError
from vitdemo.explaining.explain import explain
from vitdemo.files.archives import open_zip, read_member
from vitdemo.loading.load import load
from vitdemo.loading.saved_runs import CONFIG, Run
from vitdemo.model.config import MAX_PATCHES, ViTConfig
from vitdemo.model.traced_vit import TracedViT
from vitdemo.training.snapshots import check_snapshots


def only_vit(config: object) -> ViTConfig:
    if not isinstance(config, ViTConfig):
        raise InputError("The Train tab shows only ViTs. To see another network’s run, offer it with vitdemo --model.")
    return config


def check_model(config: ViTConfig) -> int:
    """Refuses a model that is too large in any dimension. Returns its number of parameters."""
    most_tokens = (max(config.input_size) // min(config.patch_sizes)) ** 2 + config.prefix
    bounds = {
        "layers": (config.depth, 24),
        "attention heads": (config.depth * config.heads, 192),
        "numbers in a token": (config.width, 1024),
        "units in an MLP": (config.mlp_width, 4096),
        "pixels along a side": (max(config.input_size), 518),
        "tokens": (most_tokens, MAX_PATCHES),
        "attention weights": (config.depth * config.heads * most_tokens**2, limits.RUN_ATTENTION),
        "stages in its CNN": (len(config.stem_blocks), 4),
        "blocks in its CNN": (sum(config.stem_blocks), 16),
        "layers in its classifier": (len(config.head_layers), 16),
        "classes": (config.classes, limits.RUN_CLASSES),
    }
    for what, (count, most) in bounds.items():
        _check_at_most(what, count, most)
    with torch.device("meta"):
        parameters = sum(weight.numel() for weight in TracedViT(config).parameters())
    _check_at_most("parameters", parameters, limits.RUN_PARAMETERS)
    return parameters


def check_training_memory(config: ViTConfig, batch_size: int) -> None:
    tokens = config.side**2 + config.prefix
    if batch_size * tokens * config.depth * (config.width + config.heads * tokens / 8) > limits.TRAINING_ACTIVATIONS:
        raise InputError("This run needs more memory than the server allows. Choose larger patches or a smaller model.")


def open_upload(path: Path) -> Run:
    """Opens the zip of a run and checks its sizes, without reading any of its tensors."""
    if not zipfile.is_zipfile(path):
        raise InputError("Choose the zip file that “Download” saved.")
    with open_zip(path, limits.TRAINING_FILES, limits.TRAINING_UPLOAD) as archive:
        _check_record(archive)
    run = Run.open(path)
    record, weights = run.record, 4 * check_model(only_vit(run.record.model)) + limits.MB
    _check_at_most("letters in a class’s name", max(map(len, record.classes)), 255)
    _check_at_most("saves", len(record.history), 1000)
    allowed = {"weights": weights, "optimiser": 3 * weights, "watch": 20 * limits.MB, "learned": 32 * limits.MB}
    for part, size in run.sizes().items():
        if size > allowed[part]:
            raise InputError(f"That run’s file {record.files[part]} is larger than its model can need.")
    return run


def _check_record(archive: zipfile.ZipFile) -> None:
    """Refuses a run's config.json that is too large, before it is parsed."""
    records = [member for member in archive.infolist() if member.filename.split("/")[-1] == CONFIG]
    if sum(member.file_size for member in records) > limits.RUN_RECORD:
        raise InputError(f"A run’s config.json may be {limits.RUN_RECORD // limits.MB} MB at most.")
    for member in records:
        check_json_size(read_member(archive, member), limits.RUN_RECORD_VALUES, "A run’s config.json")


def check_it_works(run: Run) -> None:
    """Refuses an uploaded run unless its model gives finite results for a test picture."""
    try:
        check_snapshots(run.tensors("watch"), only_vit(run.record.model))
        explanation = explain(load(run, "fp32", device="cpu"), Image.new("RGB", (8, 8), "teal"))
        is_finite = explanation.probabilities.isfinite().all() and explanation.rollout().isfinite().all()
        works = bool(run.record.history and is_finite)
    except InputError:
        raise
    except Exception:  # A config.json that was edited by hand can fail anywhere.
        works = False
    if not works:
        raise InputError("That run’s settings and files do not describe a working model.")


def _check_at_most(what: str, count: int, most: int) -> None:
    if count > most:
        raise InputError(f"This is too large for the server. It has {count:,} {what}, and the limit is {most:,}.")
