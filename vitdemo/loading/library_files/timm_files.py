"""Opens a model of timm's by its name, from a repository on the Hub, or from a folder."""

import json
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import torch

from vitdemo.errors import InputError
from vitdemo.files.downloads import Progress
from vitdemo.loading import hub
from vitdemo.loading.from_module import from_module
from vitdemo.loading.library_files.open_clip_text_tower import with_text_tower
from vitdemo.model.labels import imagenet_labels
from vitdemo.model.loaded import Model
from vitdemo.text import quoted

_CLIP_CONFIG = "open_clip_config.json"


def suggestion(misspelt: str) -> str:
    """Returns a sentence with the nearest of timm's names, or nothing if none is near."""
    import timm  # It takes seconds, so it is imported only when needed.

    near = get_close_matches(misspelt.partition(".")[0][:100], timm.list_models(), n=3, cutoff=0.8)
    return f" The nearest of timm’s names are {quoted(near)}." if near else ""


def from_name(name: str, progress: Progress | None) -> Model:
    """Loads a model by timm's name for it."""
    repository = create(name, name, device="meta").pretrained_cfg.get("hf_hub_id")
    if not repository:
        raise InputError(f"timm has no published weights for {name}.")
    return _from_snapshot(name, name, hub.snapshot(repository, progress))


def from_repository(name: str, snapshot: hub.Snapshot) -> Model:
    source = f"local-dir:{snapshot.fetch_file('config.json').parent}"
    create(name, source, device="meta")  # A wrong config is refused before the weights are downloaded.
    return _from_snapshot(name, source, snapshot)


def _from_snapshot(name: str, source: str, snapshot: hub.Snapshot) -> Model:
    if hub.CLIP_WEIGHTS in snapshot.files:
        snapshot.fetch(_CLIP_CONFIG, "tokenizer.json")
    is_timms_own = snapshot.repository.startswith("timm/")
    return _with_weights(name, source, snapshot.fetch_weights(hub.TIMM_WEIGHTS), is_timms_own)


def from_folder(name: str, folder: Path) -> Model:
    files = [folder / filename for filename in hub.TIMM_WEIGHTS if (folder / filename).is_file()]
    if not files:
        raise InputError(f"{name} has timm’s config.json, but no {hub.WEIGHTS} beside it.")
    return _with_weights(name, f"local-dir:{folder}", files[0])


def _with_weights(name: str, source: str, file: Path, is_timms_own: bool = False) -> Model:
    options: dict[str, Any] = {}
    both_towers = None
    if file.name == hub.CLIP_WEIGHTS and file.with_name(_CLIP_CONFIG).is_file():
        both_towers = json.loads(file.with_name(_CLIP_CONFIG).read_bytes())["model_cfg"]
    if both_towers and both_towers.get("quick_gelu"):  # timm would give these weights the exact GELU.
        options["act_layer"] = "quick_gelu"
    theirs = create_with_weights(name, source, file, **options)
    if is_timms_own and theirs.num_classes == len(imagenet_labels()):
        theirs.pretrained_cfg.setdefault("label_names", imagenet_labels())
    model = from_module(theirs, name)
    model.provenance = replace(model.provenance, is_preprocessing_assumed=False)  # It was saved with the weights.
    if both_towers and not model.labels and model.capabilities.tokens and file.with_name("tokenizer.json").is_file():
        return with_text_tower(model, theirs.head, file, both_towers)
    return model


def create_with_weights(name: str, source: str, file: Path, **options: Any) -> Any:
    overlay = {"source": "", "file": str(file), "custom_load": False}
    return create(name, source, pretrained=True, pretrained_cfg_overlay=overlay, **options)


def create(name: str, source: str, device: str = "cpu", **options: Any) -> Any:
    """Calls `timm.create_model`, without disturbing the caller's random numbers."""
    import timm

    try:
        with torch.device(device), torch.random.fork_rng(devices=[]):  # timm draws random weights first.
            return timm.create_model(source, **options)
    except Exception as error:  # A wrong config or file can fail anywhere in it.
        raise InputError(f"{name} is not a model that timm can build: {str(error)[:300]}") from error
