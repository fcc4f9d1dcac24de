"""The files of a Transformers model, in a folder or on the Hub. No code in them is ever run."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from vitdemo.errors import DownloadError, InputError
from vitdemo.loading import hub
from vitdemo.loading.catalogue import CLIP, HALVES, IMAGENET
from vitdemo.loading.heads import UnknownPart
from vitdemo.loading.image_processors import convert_processor, open_processor
from vitdemo.loading.importing import refusing
from vitdemo.loading.modules import from_module
from vitdemo.model.loaded import Model
from vitdemo.pictures.framing import Preprocessing, Size
from vitdemo.text import quoted

PROCESSOR, TOKENIZER = "preprocessor_config.json", "tokenizer_config.json"
_VOCABULARIES = ("tokenizer.json", "spiece.model", "tokenizer.model", "vocab.json", "merges.txt")
SIGLIP_FILES = ("config.json", PROCESSOR, TOKENIZER, "tokenizer.json", hub.WEIGHTS)  # all that the catalogue's needs
TIMM_WRAPPER = "timm_wrapper"  # the model type under which Transformers runs any of timm's models
_FAMILIES = {"dinov2_with_registers": "dinov2", "siglip_vision_model": "siglip", "clip_vision_model": "clip"}
_USUAL = {  # what each family's published weights have
    "vit": Preprocessing(*HALVES, 1, "squash", "bilinear"),
    "deit": Preprocessing(*IMAGENET, 224 / 256, "squash", "bicubic"),
    "dinov2": Preprocessing(*IMAGENET, 224 / 256, "center_floor", "bicubic"),
    "siglip": Preprocessing(*HALVES, 1, "squash", "bicubic"),
    "clip": Preprocessing(*CLIP, 1, "center_floor", "bicubic"),
}
_DINOV2_SIDE = 224  # as its published processors have it. Its config has the size of its position table.


def check_model_type(model_type: Any) -> str:
    """Returns its family."""
    family = _FAMILIES.get(model_type, model_type)
    if family not in (*_USUAL, TIMM_WRAPPER):
        raise UnknownPart(f"it is a “{model_type}”; of Transformers’ models it runs ViT, DeiT, DINOv2, SigLIP and CLIP")
    return family


def fetch_all(name: str, snapshot: hub.Snapshot) -> Path:
    """Downloads a model and returns its folder. Its kind is checked before any weights are fetched."""
    with refusing(name):
        family = check_model_type(json.loads(snapshot.fetch_file("config.json").read_bytes()).get("model_type"))
    snapshot.fetch("*processor_config.json")
    if family in ("siglip", "clip"):
        snapshot.fetch(TOKENIZER, *_VOCABULARIES)
    return snapshot.fetch_weights(hub.TRANSFORMERS_WEIGHTS).parent


def from_folder(name: str, folder: Path) -> Model:
    import transformers  # it takes seconds

    saved = json.loads((folder / "config.json").read_bytes())
    with refusing(name):
        check_model_type(saved.get("model_type"))
    architecture = str((saved.get("architectures") or [""])[0])
    is_classifier = re.fullmatch(r"\w+ForImageClassification\w*|\w+VisionModel\w*", architecture)
    kind = getattr(transformers, architecture, None) if is_classifier else transformers.AutoModel
    kind = kind or transformers.AutoModelForImageClassification
    theirs, report = _open(name, kind, folder)
    if outputs := [shape[0] for key, shape, _ in report["mismatched_keys"] if key.endswith("classifier.weight")]:
        # The classifier was replaced and the config was left as it was, so its names are those of the old classes.
        theirs.config.id2label = {index: f"LABEL_{index}" for index in range(outputs[0])}
        theirs.config.label2id = None
        theirs, report = _open(name, kind, folder, config=theirs.config)
    if misfits := sorted(key for key, *_ in report["mismatched_keys"]):
        raise InputError(f"In the weights of {name}, {quoted(misfits)} have other shapes than its config.json says.")
    if any("classifier" in key for key in report["missing_keys"]) and report["unexpected_keys"]:
        raise InputError(
            f"The classifier of {name} was replaced by other layers, {quoted(sorted(report['unexpected_keys']))}. "
            "Build the model with your own code, and give that to vitdemo.load."
        )
    if missing := sorted(key for key in report["missing_keys"] if not re.search("pooler|mask_token", key)):
        raise InputError(f"The weights of {name} lack {quoted(missing)}, which would be left random.")
    if unused := sorted(key for key in report["unexpected_keys"] if not re.search("pooler|^decoder", key)):
        raise InputError(
            f"The weights of {name} have {quoted(unused)}, which a {type(theirs).__name__} has not. "
            "Build the model with your own code, and give that to vitdemo.load."
        )
    model = from_module(theirs, name)
    if saved.get("pretrained_cfg"):  # timm's record, which is the image processor of a wrapped model
        model.is_preprocessing_assumed = False
    return model


def _open(name: str, kind: Any, folder: Path, **options: Any) -> tuple[Any, dict[str, Any]]:
    """Returns the model, and a report of the weights that were missing, were unused or had other shapes."""
    with reading(name):
        return kind.from_pretrained(
            folder,
            local_files_only=True,
            trust_remote_code=False,
            output_loading_info=True,
            ignore_mismatched_sizes=True,
            **options,
        )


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


def _folder_with(place: str, *group: str) -> Path | None:
    """Of the folder or the repository that a model came from, if it has the first of these files."""
    if os.path.isdir(place):  # noqa: PTH112  (Path("") is the present folder)
        return Path(place) if Path(place, group[0]).is_file() else None
    if not hub.is_repository(place):
        return None
    with suppress(DownloadError):  # with no network, the model opens without them, and says what it assumes
        folder = hub.snapshot(place, unless_cached=group[:1]).fetch(*group)
        return folder if (folder / group[0]).is_file() else None
    return None


def place_of(config: Any) -> str:
    """Returns the folder that a model in memory came from, or its repository at the commit that it came from."""
    place, commit = config.name_or_path, getattr(config, "_commit_hash", None)
    return f"{place}@{commit}" if commit and hub.is_repository(place) and not Path(place).is_dir() else place


def tokenizer_of(place: str) -> Any:
    import transformers

    if not (folder := _folder_with(place, TOKENIZER, *_VOCABULARIES)):
        return None
    with reading(f"the tokenizer of {place}"):
        return transformers.AutoTokenizer.from_pretrained(folder, local_files_only=True, trust_remote_code=False)


class ModelInput(NamedTuple):
    preprocessing: Preprocessing
    size: Size  # of the pixels that the model gets, which need not be whole patches
    is_assumed: bool  # no image processor was used, so these are its family's usual values
    fault: str | None = None  # why its image processor could not be used


def configured_size(config: Any) -> Size:
    return (config.image_size,) * 2 if isinstance(config.image_size, int) else tuple(config.image_size)


def input_of(place: str, family: str, config: Any) -> ModelInput:
    """Finds out how pictures are prepared for a model that came from this folder or repository."""
    size = configured_size(config)
    usual, channels, fault = _USUAL[family], config.num_channels, None
    if folder := _folder_with(place, PROCESSOR) or _folder_with(place, "processor_config.json"):
        with reading(f"the image processor of {place}"):
            processor = open_processor(folder)
        try:
            with quietly():
                return ModelInput(*convert_processor(processor, size, channels, family == "dinov2"), is_assumed=False)
        except UnknownPart as error:
            fault = str(error)
    if family == "dinov2" and min(size) > _DINOV2_SIDE:
        size = (_DINOV2_SIDE // config.patch_size * config.patch_size,) * 2
    return ModelInput(replace(usual, mean=usual.mean[:channels], std=usual.std[:channels]), size, True, fault)
