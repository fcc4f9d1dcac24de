"""Opens a model of Transformers from a folder or from the Hub. No code in its files is ever run."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from vitdemo.errors import InputError
from vitdemo.loading import hub
from vitdemo.loading.converting.transformers_vits import vit_type
from vitdemo.loading.converting.unsupported import BUILD_IT_YOURSELF
from vitdemo.loading.from_module import from_module
from vitdemo.loading.transformers_io import PROCESSOR, TOKENIZER, VOCABULARIES, reading
from vitdemo.model.blueprint import transformers_classifiers
from vitdemo.model.loaded import Model
from vitdemo.text import quoted

SIGLIP_FILES = ("config.json", PROCESSOR, TOKENIZER, "tokenizer.json", hub.WEIGHTS)  # all that siglip-b16 needs


def fetch_all(name: str, snapshot: hub.Snapshot) -> Path:
    """Downloads a model and returns its folder. Its kind is checked before any weights are fetched."""
    model_type = json.loads(snapshot.fetch_file("config.json").read_bytes()).get("model_type")
    _check_model_type(name, model_type)
    snapshot.fetch("*processor_config.json")
    if vit_type(model_type) in ("siglip", "clip"):
        snapshot.fetch(TOKENIZER, *VOCABULARIES)
    return snapshot.fetch_weights(hub.TRANSFORMERS_WEIGHTS).parent


def _check_model_type(name: str, model_type: Any) -> None:
    if not vit_type(str(model_type)) and model_type not in transformers_classifiers().values():
        raise InputError(
            f"{name} is a “{model_type}”, which is none of Transformers’ image classifiers. vitdemo runs no code from "
            "a model’s files. If it is a classifier, load it yourself and give the model to vitdemo.load."
        )


def from_folder(name: str, folder: Path) -> Model:
    import transformers  # It takes seconds, so it is imported only when needed.

    saved = json.loads((folder / "config.json").read_bytes())
    _check_model_type(name, saved.get("model_type"))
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
        raise InputError(
            f"In the weights of {name}, {quoted(misfits)} do not have the shapes that its config.json gives."
        )
    if any("classifier" in key for key in report["missing_keys"]) and report["unexpected_keys"]:
        raise InputError(
            f"The classifier of {name} was replaced by other layers, {quoted(sorted(report['unexpected_keys']))}. "
            + BUILD_IT_YOURSELF
        )
    if missing := sorted(key for key in report["missing_keys"] if not re.search("pooler|mask_token", key)):
        raise InputError(f"The weights of {name} lack {quoted(missing)}, which would be left random.")
    if unused := sorted(key for key in report["unexpected_keys"] if not re.search("pooler|^decoder", key)):
        raise InputError(
            f"The weights of {name} have {quoted(unused)}, which a {type(theirs).__name__} does not have. "
            + BUILD_IT_YOURSELF
        )
    model = from_module(theirs, name)
    if saved.get("pretrained_cfg"):  # A wrapped model of timm's records its preprocessing here.
        model.provenance = replace(model.provenance, is_preprocessing_assumed=False)
    return model


def _open(name: str, kind: Any, folder: Path, **options: Any) -> tuple[Any, dict[str, Any]]:
    """Returns the model, and a report of the weights that were missing, were unused or had other shapes."""
    with reading(name):
        return kind.from_pretrained(
            folder,
            local_files_only=True,
            trust_remote_code=False,
            attn_implementation="eager",  # A config may name an attention kernel on the Hub, which is code.
            output_loading_info=True,
            ignore_mismatched_sizes=True,
            **options,
        )
