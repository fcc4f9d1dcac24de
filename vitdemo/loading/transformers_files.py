"""The files of a Transformers model, in a folder or on the Hub. No code in them is ever run."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from vitdemo.errors import DownloadError, InputError
from vitdemo.loading import hub
from vitdemo.loading.catalogue import CLIP, HALVES, IMAGENET
from vitdemo.loading.heads import UnknownPart
from vitdemo.loading.importing import refusing
from vitdemo.loading.modules import from_module
from vitdemo.model.loaded import Model
from vitdemo.pictures.framing import Preprocessing, Size
from vitdemo.text import quoted

PROCESSOR, TOKENIZER = "preprocessor_config.json", "tokenizer_config.json"
_VOCABULARIES = ("tokenizer.json", "spiece.model", "tokenizer.model", "vocab.json", "merges.txt")
SIGLIP_FILES = ("config.json", PROCESSOR, TOKENIZER, "tokenizer.json", hub.WEIGHTS)  # all that the catalogue's needs
_FAMILIES = {"dinov2_with_registers": "dinov2", "siglip_vision_model": "siglip", "clip_vision_model": "clip"}
_USUAL = {  # what each family's published weights have
    "vit": Preprocessing(*HALVES, 1, "squash", "bilinear"),
    "deit": Preprocessing(*IMAGENET, 224 / 256, "squash", "bicubic"),
    "dinov2": Preprocessing(*IMAGENET, 224 / 256, "center_floor", "bicubic"),
    "siglip": Preprocessing(*HALVES, 1, "squash", "bicubic"),
    "clip": Preprocessing(*CLIP, 1, "center_floor", "bicubic"),
}
_RESAMPLING = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")  # by Pillow's numbers
_DINOV2_SIDE = 224  # as its published processors have it. Its config has the size of its position table.


def check_model_type(model_type: Any) -> str:
    """Returns its family."""
    family = _FAMILIES.get(model_type, model_type)
    if family not in _USUAL:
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
    with reading(name):
        theirs, report = (kind or transformers.AutoModelForImageClassification).from_pretrained(
            folder, local_files_only=True, trust_remote_code=False, output_loading_info=True
        )
    if missing := sorted(key for key in report["missing_keys"] if not re.search("pooler|mask_token", key)):
        raise InputError(f"The weights of {name} lack {quoted(missing)}, which would be left random.")
    if unused := sorted(key for key in report["unexpected_keys"] if not re.search("pooler|^decoder", key)):
        raise InputError(
            f"The weights of {name} have {quoted(unused)}, which a {type(theirs).__name__} has not. "
            "Build the model with your own code, and give that to vitdemo.load."
        )
    return from_module(theirs, name)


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


def tokenizer_of(place: str) -> Any:
    import transformers

    if not (folder := _folder_with(place, TOKENIZER, *_VOCABULARIES)):
        return None
    with reading(f"the tokenizer of {place}"):
        return transformers.AutoTokenizer.from_pretrained(folder, local_files_only=True, trust_remote_code=False)


def preprocessing_of(place: str, family: str, config: Any) -> tuple[Preprocessing, Size, bool, tuple[str, ...]]:
    """That of a model from this folder or repository; its input's size; whether it is assumed; and any remarks."""
    import transformers

    size = (config.image_size,) * 2 if isinstance(config.image_size, int) else tuple(config.image_size)
    usual, channels = _USUAL[family], config.num_channels
    folder = _folder_with(place, PROCESSOR) or _folder_with(place, "processor_config.json")
    if not folder:
        if family == "dinov2" and min(size) > _DINOV2_SIDE:
            size = (_DINOV2_SIDE // config.patch_size * config.patch_size,) * 2
        return replace(usual, mean=usual.mean[:channels], std=usual.std[:channels]), size, True, ()
    with reading(f"the image processor of {place}"):
        theirs = transformers.AutoImageProcessor.from_pretrained(folder, local_files_only=True, trust_remote_code=False)
    resized = theirs.size if theirs.do_resize else {}
    is_squashed = bool(resized.get("height")) or not resized
    given = theirs.crop_size if theirs.do_center_crop else resized
    output = (given["height"], given["width"]) if given.get("height") else size
    fraction = output[0] / (resized.get("height") or resized.get("shortest_edge") or output[0])
    unit = 255 * theirs.rescale_factor if theirs.do_rescale else 255  # what a full byte is when it is normalised
    mean, std = (
        tuple(
            value / unit for value in ([*values] * 3 if isinstance(values, list | tuple) else [values] * 3)[:channels]
        )
        for values in ((theirs.image_mean, theirs.image_std) if theirs.do_normalize else (0, 1))
    )
    mode = "squash" if is_squashed else "center_floor"
    preprocessing = Preprocessing(
        mean, std, fraction, mode, _RESAMPLING[int(theirs.resample)], "torch"
    )  # as by default
    whole_patches = output[0] - output[0] % config.patch_size, output[1] - output[1] % config.patch_size
    size = size if family in ("siglip", "clip") else whole_patches  # the others can take any size
    crops_evenly = not resized.get("width") or abs(output[1] / resized["width"] - fraction) < 0.005
    remark = f"Its processor’s resizing cannot be copied exactly. Pictures are brought to {size[0]} × {size[1]}."
    return preprocessing, size, False, () if output == size and crops_evenly else (remark,)
