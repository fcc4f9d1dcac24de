"""The models that an app offers. Visitors choose among their names; only the host gives a path or a Hub name."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NotRequired

from torch import nn
from typing_extensions import TypedDict

from vitdemo.app import limits
from vitdemo.errors import check_choice
from vitdemo.explaining.registry import default_kind
from vitdemo.loading import hub
from vitdemo.loading.catalogue import CATALOGUE, DEFAULT_MODEL, GROUPS
from vitdemo.loading.load import ModelSource, check_unambiguous, load, load_plain
from vitdemo.model.capabilities import Capabilities, Capability
from vitdemo.model.families import family_of
from vitdemo.model.families.family import NetworkConfig
from vitdemo.model.loaded import Model
from vitdemo.model.tasks import Task

ServedSource = str | Model  # what to load, or a model that the host has loaded


class ModelListing(TypedDict):
    """What the page is told about one model. Only a model of the catalogue has the last five keys."""

    name: str
    title: str
    capabilities: list[Capability]
    task: Task
    default_kind: str  # the kind of map that it opens on
    parameters: float  # in millions
    input_size: list[int]  # height and width
    class_set: str  # Two models with the same value have the same classes.
    group: str  # how it learned
    has_fixed_grid: bool  # It squeezes every picture to the shape of its input.
    assumptions: list[str]  # sentences on what its source did not say
    is_hybrid: bool
    patch_sizes: list[int]
    patch_size: int  # the size that it was trained at
    depth: int
    heads: int
    neurons: int  # in the MLP of one layer
    classes: int
    about: NotRequired[str]  # a sentence on its group
    difference: NotRequired[str]  # a sentence on how it differs from a ViT, or nothing if it is one
    accuracy: NotRequired[float | None]  # top-1 on ImageNet, in percent
    megabytes: NotRequired[int]
    downloaded: NotRequired[bool]


@dataclass(frozen=True)
class ServedModel:
    """One model that the app offers, with all that the page needs to know of it before it is loaded."""

    source: ServedSource
    title: str
    config: NetworkConfig
    parameters: float  # in millions
    has_fixed_grid: bool = False
    assumptions: tuple[str, ...] = ()
    reads_text: bool = False
    task: Task = Task.MULTICLASS

    @property
    def capabilities(self) -> Capabilities:
        return family_of(self.config).capabilities(self.reads_text)

    def listing(self, name: str) -> ModelListing:
        config, layout = self.config, family_of(self.config).layout
        entry = CATALOGUE.get(self.source) if isinstance(self.source, str) else None
        listing = ModelListing(
            name=name,
            title=self.title,
            capabilities=self.capabilities.names(),
            task=self.task,
            default_kind=default_kind(self.capabilities),
            parameters=self.parameters,
            input_size=list(config.input_size),
            class_set="typed" if self.reads_text else "ImageNet" if entry else f"of {name}",
            group=entry.group if entry else "Your own",
            has_fixed_grid=self.has_fixed_grid,
            assumptions=list(self.assumptions),
            is_hybrid=layout.is_hybrid,
            patch_sizes=list(config.patch_sizes),
            patch_size=config.patch_size,
            depth=layout.depth,
            heads=layout.heads,
            neurons=layout.neurons,
            classes=config.classes,
        )
        if entry:
            listing["about"] = GROUPS[entry.group]
            listing["difference"] = entry.difference
            listing["accuracy"] = entry.accuracy
            listing["megabytes"] = entry.megabytes
            listing["downloaded"] = bool(hub.cached(entry.repository))
        return listing


@dataclass(frozen=True)
class ServedModels:
    by_name: dict[str, ServedModel]
    default: str

    def __getitem__(self, name: str) -> ServedModel:
        check_choice("model", name, tuple(self.by_name))
        return self.by_name[name]

    def listings(self) -> list[ModelListing]:
        return [served.listing(name) for name, served in self.by_name.items()]

    def to_fine_tune(self) -> list[str]:
        """Returns the ViTs that are small enough for the Train tab, and can be loaded by a training process."""
        return [
            name
            for name, served in self.by_name.items()
            if isinstance(served.source, str)
            and served.capabilities.fine_tuning
            and served.parameters * 1e6 <= limits.RUN_PARAMETERS
        ]


def choose_served_models(sources: Sequence[ModelSource] | None, device: str | None) -> ServedModels:
    """Returns the models to offer, by default the whole catalogue.

    Any model outside the catalogue is opened now, so that a wrong one stops the launch.
    """
    if isinstance(sources, str | Path | Model):
        sources = [sources]
    # Loading starts OpenMP's worker threads, which slow later passes while they idle. They end with this thread.
    with ThreadPoolExecutor(1) as thread:
        named = list(thread.map(partial(_named_model, device=device), sources or CATALOGUE))
    served_models: dict[str, ServedModel] = {}
    for name, served in named:
        while served_models.get(name, served) != served:
            name += "+"
        served_models[name] = served
    vits = [name for name, served in served_models.items() if served.capabilities.attention]
    return ServedModels(served_models, [*vits, *served_models][0] if sources else DEFAULT_MODEL)


def _named_model(given: ModelSource, device: str | None) -> tuple[str, ServedModel]:
    """Returns the name that visitors know a model by, and its description."""
    if isinstance(given, str) and (entry := CATALOGUE.get(given)):
        fixed, reads_text = family_of(entry.config).has_fixed_grid(entry.preprocessing), bool(entry.text_parameters)
        return given, ServedModel(given, entry.title, entry.config, entry.parameters, fixed, reads_text=reads_text)
    source: ServedSource
    if isinstance(given, Model | nn.Module):
        source = model = given if isinstance(given, Model) else load(given, device=device)
    else:
        model = load_plain(given)
        check_unambiguous(model)
        source = model.name
    name = model.name
    if Path(name).exists() or Path(name).is_absolute():  # Visitors see only the last part of a path.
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
        model.task,
    )
