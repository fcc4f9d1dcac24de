"""The models that an app offers. Visitors choose among their names; only the host gives a path or a Hub name."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from torch import nn

from vitdemo.app.services import limits
from vitdemo.errors import InputError, check_choice
from vitdemo.loading import hub
from vitdemo.loading.catalogue import CATALOGUE, DEFAULT_MODEL, GROUPS
from vitdemo.loading.load import ModelSource, check_unambiguous, load, load_plain
from vitdemo.model.cnn import CNNConfig
from vitdemo.model.config import ViTConfig
from vitdemo.model.loaded import Model

ServedSource = str | Model  # what to load, or a model that the host has loaded


@dataclass(frozen=True)
class ServedModel:
    source: ServedSource
    title: str
    config: ViTConfig | CNNConfig
    parameters: float  # millions
    has_fixed_grid: bool = False
    assumptions: tuple[str, ...] = ()
    reads_text: bool = False

    def listing(self, name: str) -> dict[str, Any]:
        """One line of the page's model list. web/core/types.js has its type."""
        config, entry = self.config, CATALOGUE.get(self.source) if isinstance(self.source, str) else None
        depth, heads = (config.depth, config.heads) if isinstance(config, ViTConfig) else (0, 0)
        listing = {
            "name": name,
            "title": self.title,
            "parameters": self.parameters,
            "input_size": list(config.input_size),
            "is_vit": isinstance(config, ViTConfig),
            "class_set": "typed" if self.reads_text else "ImageNet" if entry else f"of {name}",
            "reads_text": self.reads_text,
            "group": entry.group if entry else "Your own",
            "has_fixed_grid": self.has_fixed_grid,
            "assumptions": list(self.assumptions),
            "is_hybrid": isinstance(config, ViTConfig) and config.stem != "none",
            "patch_sizes": list(config.patch_sizes),
            "patch_size": config.patch_size,
            "depth": depth,
            "heads": heads,
            "classes": config.classes,
        }
        if entry:
            is_here = bool(hub.cached(entry.repository))
            listing |= {"accuracy": entry.accuracy, "megabytes": entry.megabytes, "downloaded": is_here}
            listing["about"] = GROUPS[entry.group]
        return listing


@dataclass(frozen=True)
class ServedModels:
    by_name: dict[str, ServedModel]
    default: str

    def __getitem__(self, name: str) -> ServedModel:
        check_choice("model", name, tuple(self.by_name))
        return self.by_name[name]

    def listings(self) -> list[dict[str, Any]]:
        return [served.listing(name) for name, served in self.by_name.items()]

    def to_fine_tune(self) -> list[str]:
        """The ViTs that are small enough, and that a training process can load for itself."""
        return [
            name
            for name, served in self.by_name.items()
            if isinstance(served.source, str)
            and isinstance(served.config, ViTConfig)
            and served.parameters * 1e6 <= limits.RUN_PARAMETERS
        ]


def choose_served_models(sources: Sequence[ModelSource] | None, device: str | None) -> ServedModels:
    """By default the whole catalogue. Any other model is opened now, so that a wrong one stops the launch."""
    if isinstance(sources, str | Path | Model):
        sources = [sources]
    with ThreadPoolExecutor(1) as thread:  # OpenMP's helpers end with this thread; idle, they slow later passes
        named = list(thread.map(partial(_named_model, device=device), sources or CATALOGUE))
    served_models: dict[str, ServedModel] = {}
    for name, served in named:
        while served_models.get(name, served) != served:
            name += "+"
        served_models[name] = served
    vits = [name for name, served in served_models.items() if isinstance(served.config, ViTConfig)]
    if not vits:
        raise InputError("The app needs at least one ViT among its models.")
    return ServedModels(served_models, vits[0] if sources else DEFAULT_MODEL)


def _named_model(given: ModelSource, device: str | None) -> tuple[str, ServedModel]:
    if isinstance(given, str) and (entry := CATALOGUE.get(given)):
        fixed, reads_text = entry.preprocessing.squeezes_all, bool(entry.text_parameters)
        return given, ServedModel(given, entry.title, entry.config, entry.parameters, fixed, reads_text=reads_text)
    source: ServedSource
    if isinstance(given, Model | nn.Module):
        source = model = given if isinstance(given, Model) else load(given, device=device)
    else:
        model = load_plain(given)
        check_unambiguous(model)
        source = model.name
    name = model.name
    if Path(name).exists() or Path(name).is_absolute():  # visitors see no more of a path than its end
        name = Path(name).resolve().name
        source = str(Path(source).absolute()) if isinstance(source, str) else source
    return name, ServedModel(
        source,
        model.title,
        model.config,
        model.parameters / 1e6,
        model.has_fixed_grid,
        model.assumptions,
        bool(model.text),
    )
