"""`load`, which finds a model from its name, path or module, and prepares it to run on the best device."""

import copy
import json
import os
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal, get_args

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from vitdemo.errors import DownloadError, InputError, check_choice, check_range, check_type
from vitdemo.files.downloads import Progress
from vitdemo.loading import hub
from vitdemo.loading.adapter_folders import is_adapter_folder, read_adapters, shipped_adapters, source_of
from vitdemo.loading.as_is.opening import at_size
from vitdemo.loading.as_is.stored_cnns import from_stored_cnn
from vitdemo.loading.catalogue import CATALOGUE, DEFAULT_MODEL
from vitdemo.loading.converting.class_names import probe_photos
from vitdemo.loading.from_module import from_module
from vitdemo.loading.library_files import checkpoints, timm_files, transformers_files
from vitdemo.loading.regressors import as_classifier, as_regressor
from vitdemo.loading.saved_models import is_saved_model, open_model
from vitdemo.loading.saved_runs import Run
from vitdemo.loading.single_output import as_binary, has_bare_output
from vitdemo.model.acceleration import pack
from vitdemo.model.as_is import LARGEST_SIDE, SMALLEST_SIDE, AsIsConfig, AsIsNetwork
from vitdemo.model.blueprint import is_timm_name
from vitdemo.model.cnn import CNNConfig
from vitdemo.model.families import build, family_of
from vitdemo.model.families.family import NetworkConfig
from vitdemo.model.hardware import choose_device, cpu_has_bf16
from vitdemo.model.labels import Labels, imagenet_labels, names_in_order, output_names, read_labels
from vitdemo.model.loaded import Model, Precision
from vitdemo.model.packed_matrices import can_pack
from vitdemo.model.positions import LibraryResizing
from vitdemo.model.provenance import Provenance
from vitdemo.model.tasks import Task
from vitdemo.pictures.framing import Preprocessing, Size
from vitdemo.text import quoted

ModelSource = str | os.PathLike[str] | nn.Module | Model | Run
StatedTask = Literal["binary", "regression"]


@torch.inference_mode(False)  # Weights made in inference mode could not take the gradients of a class map.
def load(
    source: ModelSource = DEFAULT_MODEL,
    precision: Precision = "auto",
    *,
    labels: Labels | None = None,
    preprocessing: Preprocessing | None = None,
    architecture: str | None = None,
    image_size: int | Size | None = None,
    task: StatedTask | None = None,
    multi_label: bool = False,
    device: str | torch.device | None = None,
    progress: Progress | None = None,
) -> Model:
    """Loads a model by its name, from a folder or a file, or from any torch module that maps pixels to scores.

    A plain ViT is converted to our own. Any other network runs as it is, on a copy.

    Weights are downloaded the first time. `labels` names the classes of a model that you fine-tuned, and
    `preprocessing` gives its normalisation. `architecture` names the architecture of a bare file of weights.
    `image_size` is the side, or the height and width, that a network which runs as it is was trained on.
    `task="binary"` says that a single output is the logit of a yes, and `task="regression"` that the outputs are
    quantities, such as an age. With `multi_label`, each class has a sigmoid of its own. The precision "auto" runs a
    classifier's matrix products in bf16 on a CPU that supports it, and all others in fp32.
    """
    check_choice("precision", precision, get_args(Precision))
    check_type(preprocessing, Preprocessing | None, "Give preprocessing as vitdemo.Preprocessing(mean=…, std=…).")
    if task is not None:
        check_choice("task", task, get_args(StatedTask))
    if task == "regression" and multi_label:
        raise InputError("A regressor has values and no classes, so it cannot be multi-label.")
    names = None if labels is None else read_labels(labels)
    device = choose_device(device)
    model = load_plain(source, progress, architecture, image_size)
    if task == "regression":
        model = as_regressor(model)
    elif model.task.gives_values and (task or multi_label):  # The caller overrules the model's config.
        model = as_classifier(model)
    if has_bare_output(model) and (task == "binary" or multi_label or len(names or ()) == 2):
        model = as_binary(model)
    if task == "binary" and len(model.labels) != 2:
        raise InputError(
            f"The task “binary” is for a model with one output, and {model.title} has {len(model.labels)}."
        )
    if preprocessing:
        model.preprocessing = preprocessing.over(model.preprocessing)
        model.provenance = model.provenance.with_given(preprocessing)
    check_unambiguous(model)
    if names is not None and model.task.gives_values:
        model.labels = output_names(names, len(model.labels))
    elif names is not None:
        model.labels = names_in_order(names, len(model.labels), has_one_logit=model.task == "binary")
    if multi_label and model.task != "binary":
        model.require_classes()
        model.task = Task.MULTI_LABEL
    return make_ready(model, precision, device)


def check_unambiguous(model: Model) -> None:
    """Refuses a model whose answers would rest on a guess. Such a model can still be downloaded or trained."""
    if has_bare_output(model):
        raise InputError(
            f"{model.title} has a single output, which could be the logit of a yes or the value of a regression. "
            'If it is a logit, load it with task="binary", or with --task binary on the command line. '
            'If it is a value, such as an age, use task="regression" or --task regression.'
        )
    if fault := model.provenance.preprocessing_fault:
        raise InputError(
            f"vitdemo cannot copy the preprocessing of {model.title}: {fault}. To use it with "
            "the closest preprocessing that vitdemo has, load it with preprocessing=vitdemo.Preprocessing(mean, std)."
        )


def make_ready(model: Model, precision: Precision, device: torch.device) -> Model:
    """Gives a model its adapters, moves it to the device, freezes it and accelerates it, in place."""
    if not model.adapters.by_size:
        model.adapters = shipped_adapters(model)
    for network in model.networks:
        network.to(device).eval().requires_grad_(False)
    model.precision = _choose_precision(model, precision, device)
    dtype = torch.bfloat16 if model.precision == "bf16" else torch.float32
    if device.type == "cpu":
        model.family.accelerate(model.network, dtype)
    if model.text and can_pack(device):
        for part in model.text.network.modules():
            if isinstance(part, nn.Linear):
                pack(part, dtype)
    return model


def _choose_precision(model: Model, wanted: Precision, device: torch.device) -> Precision:
    if model.task.gives_values:  # bf16 keeps two or three digits, which is enough for a probability but not a price.
        if wanted == "bf16":
            raise InputError(f"{model.title} is a regressor, and bf16 would change its values. Choose auto or fp32.")
        return "fp32"
    has_bf16 = can_pack(device) and cpu_has_bf16() and model.family.has_bf16(model.network)
    if wanted == "bf16" and not has_bf16:
        raise InputError(
            "bf16 is for the linear layers of ViTs and the like, on x86 CPUs that support it in hardware. "
            "Choose auto or fp32."
        )
    if wanted != "auto":
        return wanted
    if not has_bf16:
        return "fp32"
    is_accurate = model.family.is_accurate_in_bf16(model.network, partial(probe_photos, model), model.multi_label)
    return "bf16" if is_accurate else "fp32"


def load_plain(
    source: ModelSource,
    progress: Progress | None = None,
    architecture: str | None = None,
    image_size: int | Size | None = None,
) -> Model:
    """Returns the model in fp32 on the CPU, ready to train. A model that is already in memory is copied."""
    size = _as_size(image_size)
    model = _open(source, progress, architecture, size)
    return model if size in (None, model.config.input_size) else at_size(model, size)


def _as_size(image_size: int | Size | None) -> Size | None:
    if image_size is None:
        return None
    sides = tuple(image_size) if isinstance(image_size, tuple | list) else (image_size, image_size)
    if len(sides) != 2:
        raise InputError("The image size is one number of pixels, or the two numbers (height, width).")
    for side in sides:
        check_range("image size of", side, LARGEST_SIDE - SMALLEST_SIDE + 1, first=SMALLEST_SIDE)
    return sides[0], sides[1]


def _open(source: ModelSource, progress: Progress | None, architecture: str | None, size: Size | None) -> Model:
    expected = "A model is a name, a path, a run, a torch module or one from vitdemo.load."
    check_type(source, str | os.PathLike | nn.Module | Model | Run, expected)
    check_type(architecture, str | None, "An architecture is a name of timm’s or torchvision’s.")
    name = os.path.expanduser(source) if isinstance(source, str | os.PathLike) else ""  # noqa: PTH111
    if Path(name).name in hub.WEIGHTS_FILES and not architecture and _library_of(Path(name).with_name("config.json")):
        name = str(Path(name).parent)
    if os.path.isfile(name) and (architecture or name.lower().endswith(checkpoints.SUFFIXES)):  # noqa: PTH113
        return checkpoints.from_file(name, Path(name), architecture, size)
    if architecture:
        raise InputError(f"Give an architecture only with a file of weights. {name or 'This model'} is not one.")
    if isinstance(source, Model):
        return _copy_of(source.for_patch_size(source.patch_size))
    if isinstance(source, Run):
        return _from_run(Run.open(source.path), str(source.path))
    if isinstance(source, nn.Module):
        return from_module(source, size=size)
    if isinstance(source, str) and name in CATALOGUE:
        return _from_catalogue(name, progress)
    if os.path.exists(name):  # noqa: PTH110  (Path.exists raises on a name that is too long)
        return _from_path(name, progress)
    if isinstance(source, str) and (model := _from_hub(name, progress)):
        return model
    raise InputError(
        f"There is no model {name!r}: choose from {', '.join(CATALOGUE)}, or give a model’s folder or file, "
        "the name of one of timm’s models, or owner/name on the Hugging Face Hub."
        + (timm_files.suggestion(name) if re.fullmatch(r"\w+_[\w.]+", name) else "")
    )


def _copy_of(model: Model) -> Model:
    text = model.text and replace(model.text, network=copy.deepcopy(model.text.network))
    network, adapters = model.family.plain_copy(model.network), replace(model.adapters)
    return replace(model, network=network, precision="fp32", adapters=adapters, text=text)


def fetch_entry(name: str, progress: Progress | None = None) -> Path:
    """Downloads any missing files of a catalogue model. Returns timm's weights file, or Transformers' folder."""
    entry = CATALOGUE[name]
    if entry.is_timms:
        return hub.snapshot(entry.repository, progress, unless_cached=[hub.WEIGHTS]).fetch_weights()
    snapshot = hub.snapshot(entry.repository, progress, unless_cached=transformers_files.SIGLIP_FILES)
    return transformers_files.fetch_all(name, snapshot)


def _from_catalogue(name: str, progress: Progress | None) -> Model:
    entry = CATALOGUE[name]
    place = fetch_entry(name, progress)
    if not entry.is_timms:
        return replace(transformers_files.from_folder(name, place), title=entry.title)
    if isinstance(entry.config, AsIsConfig):
        network: nn.Module = AsIsNetwork(
            entry.config, timm_files.create_with_weights(name, entry.weights, place)
        ).eval()
    else:
        complaint = f"The weights of {entry.repository} do not fit {entry.title}."
        network = _build_or_refuse(entry.config, load_file(place), complaint)
    labels = imagenet_labels() if entry.config.classes else ()
    # A network with tokens has a position table, which timm resizes by the default rule.
    resizing = LibraryResizing() if family_of(entry.config).gives.tokens else None
    provenance = Provenance(library_resizing=resizing)
    return Model(name, entry.title, network, entry.preprocessing, labels, provenance=provenance)


def _from_path(name: str, progress: Progress | None) -> Model:
    path = Path(name)
    if is_saved_model(path):
        return open_model(name, path)
    if is_adapter_folder(path):
        return _with_adapters(name, progress)
    if (path / "adapter_config.json").is_file() and not (path / "config.json").exists():
        raise InputError(f"{name} holds only a LoRA adapter. Load it with PEFT, and give the model to vitdemo.load.")
    library = _library_of(path / "config.json")
    inner = sorted(each.parent.name for each in path.glob("[!.]*/config.json"))
    if inner and not (path / "config.json").exists():
        raise InputError(f"{name} is not a model itself. Give one of the folders in it: {quoted(inner)}.")
    if library == "transformers":
        return transformers_files.from_folder(name, path)
    return timm_files.from_folder(name, path) if library == "timm" else _from_run(Run.open(name), name)


def _from_hub(name: str, progress: Progress | None) -> Model | None:
    """Loads a repository or one of timm's names. Returns None if the name is neither."""
    repository = re.sub("^hf[-_]hub:", "", name)
    if not hub.is_repository(repository):
        return timm_files.from_name(name, progress) if is_timm_name(name) else None
    looks_like_a_path = Path(name).parent.is_dir() or name.lower().endswith(checkpoints.SUFFIXES)
    if repository == name and looks_like_a_path and not hub.cached(name, "config.json"):  # A path stays private.
        raise InputError(f"There is no model {name!r}. If that is a name on the Hub, write hf-hub:{name}.")
    try:
        snapshot = hub.snapshot(repository, progress)
        library = _library_of(snapshot.fetch_file("config.json"))
    except DownloadError as error:
        raise type(error)(f"There is no folder {repository} here. {error}") from error
    if library == "timm":
        return timm_files.from_repository(name, snapshot)
    return transformers_files.from_folder(name, transformers_files.fetch_all(name, snapshot))


def _library_of(config: Path) -> str | None:
    """Returns the library that wrote this config.json, or None if it is another's, such as a run's."""
    try:
        keys = json.loads(config.read_bytes()).keys()
    except (OSError, ValueError, AttributeError, RecursionError):
        return None
    return "transformers" if "model_type" in keys else "timm" if "architecture" in keys else None


def _with_adapters(folder: str, progress: Progress | None) -> Model:
    model = load_plain(source_of(Path(folder)), progress)
    # The adapters were made for a model that loaded, so a single output was taken as a logit then.
    model = as_binary(model) if has_bare_output(model) else model
    provenance = replace(model.provenance, preprocessing_fault=None)
    return replace(model, name=folder, provenance=provenance, adapters=read_adapters(Path(folder), model))


def _from_run(run: Run, name: str) -> Model:
    weights, record = run.tensors("weights"), run.record
    network = _build_or_refuse(record.model, weights, f"The weights of {run.path.name} do not fit its config.json.")
    provenance = Provenance(is_run=True, learned=run.learned())
    return Model(name, record.title, network, record.preprocessing, record.classes, provenance=provenance)


def _build_or_refuse(config: NetworkConfig | CNNConfig, weights: dict[str, Tensor], complaint: str) -> nn.Module:
    try:
        return from_stored_cnn(config, weights) if isinstance(config, CNNConfig) else build(config, weights)
    except RuntimeError as error:
        raise InputError(complaint) from error
