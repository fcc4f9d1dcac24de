"""Writes and opens the folder that `model.save()` makes. docs/loading.md describes the format."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, create_model
from safetensors.torch import load_file, save
from torch import Tensor

from vitdemo.errors import InputError
from vitdemo.files.saved_folders import check_empty, check_writable, saved_path, saving
from vitdemo.loading.as_is.stored_cnns import from_stored_cnn
from vitdemo.loading.saved_runs import Text
from vitdemo.loading.transformers_io import quietly, reading, tokenizer_of
from vitdemo.model.adapters import Adapters, weights_digest
from vitdemo.model.cnn import CNNConfig
from vitdemo.model.families import FAMILIES, build
from vitdemo.model.loaded import Model
from vitdemo.model.positions import Interpolation, LibraryResizing, RotaryResizing
from vitdemo.model.provenance import Provenance
from vitdemo.model.tasks import Task
from vitdemo.model.text_tower import TextTower
from vitdemo.pictures.fingerprints import Fingerprints, TrainingFingerprints
from vitdemo.pictures.framing import Preprocessing

FORMAT = 3
_FORMAT_OF_FAMILY = {"vit": 1, "as_is": 2}  # A model gets the oldest format that can hold it.
_FORMAT_OF_REGRESSORS = 3  # A release that knows only older formats would take the values for logits.
RECORD, TENSORS, TEXT = "vitdemo-model.json", "weights.safetensors", "text"
_TEXT_FILE = re.compile(  # Transformers writes these files for a text tower and its tokenizer.
    r"(config|tokenizer|tokenizer_config|special_tokens_map|added_tokens|vocab)\.json"
    r"|model\.safetensors|(spiece|tokenizer)\.model|merges\.txt|chat_template\.jinja"
    r"|\.DS_Store|\._.*"  # macOS adds these.
)
# A record has a key for each family of networks, "vit" and "as_is". One holds the config, and the rest are null.
_CONFIG_FIELDS: dict[str, Any] = {family.key: (config | None, None) for config, family in FAMILIES.items()}
_ConfigRecord: Any = create_model("ConfigRecord", format=(int, FORMAT), **_CONFIG_FIELDS)


class TextRecord(BaseModel):
    scale: float
    bias: float | None


class ResizingRecord(BaseModel):
    """A saved `LibraryResizing`. Its table, if it has one, is saved as the tensor "library/table"."""

    interpolation: Interpolation
    rotary: RotaryResizing
    drops_margin: bool


class ModelRecord(_ConfigRecord):
    """The contents of vitdemo-model.json."""

    cnn: CNNConfig | None = None  # Only older records hold their config here.
    preprocessing: Preprocessing
    is_preprocessing_assumed: bool
    is_crop_assumed: bool = False
    labels: tuple[Text, ...]
    multi_label: bool
    has_one_logit: bool
    is_regressor: bool = False
    remarks: tuple[Text, ...]
    is_run: bool
    remembers_all: bool  # The tensors "learned/…" cover every picture that vitdemo trained it on.
    adapter_sizes: list[int]
    text: TextRecord | None
    library_resizing: ResizingRecord | None = None

    @property
    def task(self) -> Task:
        if self.is_regressor:
            return Task.REGRESSION
        return Task.BINARY if self.has_one_logit else Task.MULTI_LABEL if self.multi_label else Task.MULTICLASS


def is_saved_model(folder: Path) -> bool:
    return saved_path(folder, RECORD, RECORD).is_file()


def save_model(model: Model, folder: Path, overwrite: bool) -> None:
    _check_destination(folder, overwrite)
    if cause := model.family.why_not_rebuilt(model.network):
        raise InputError(
            f"vitdemo saves weights and the name of an architecture, and never code. It cannot save {model.title}, "
            f"because {cause}. Save its state_dict() with torch.save instead. To open that, build the model with your "
            "own code, and give it to vitdemo.load."
        )
    has_adapters = model.adapters.digest == weights_digest(model.network)
    adapters = model.adapters.by_size if has_adapters else {}
    provenance = model.provenance
    resizing = provenance.library_resizing
    record = ModelRecord(
        format=_FORMAT_OF_REGRESSORS if model.task.gives_values else _FORMAT_OF_FAMILY[model.family.key],
        **{model.family.key: model.config},
        preprocessing=model.preprocessing,
        is_preprocessing_assumed=provenance.is_preprocessing_assumed,
        is_crop_assumed=provenance.is_crop_assumed,
        labels=model.labels,
        multi_label=model.multi_label,
        has_one_logit=model.task is Task.BINARY,
        is_regressor=model.task.gives_values,
        remarks=provenance.remarks,
        is_run=provenance.is_run,
        remembers_all=provenance.learned.is_complete,
        adapter_sizes=list(adapters),
        text=TextRecord(scale=model.text.scale, bias=model.text.bias) if model.text else None,
        library_resizing=ResizingRecord.model_validate(resizing, from_attributes=True) if resizing else None,
    )
    groups = {"model": model.network.state_dict(), "learned": vars(provenance.learned.pictures)}
    groups |= {f"adapter-{size}": changes for size, changes in adapters.items()}
    if resizing and resizing.table is not None:
        groups["library"] = {"table": resizing.table}
    tensors = {
        f"{group}/{name}": tensor.detach().cpu().contiguous().clone()
        for group, named in groups.items()
        for name, tensor in named.items()
    }
    with saving(folder, RECORD, record.model_dump_json(indent=1).encode(), _saved_names(folder)) as staging:
        (staging / TENSORS).write_bytes(save(tensors))
        if model.text:
            _save_text_tower(model.text, staging / TEXT)


def _save_text_tower(text: TextTower, folder: Path) -> None:
    try:
        with quietly():
            text.network.save_pretrained(folder)
            text.tokenizer.save_pretrained(folder)
    except OSError:
        raise
    except Exception as error:  # safetensors and tokenizers report a full disk with their own classes.
        raise OSError(str(error)) from error


def _saved_names(folder: Path) -> list[str]:
    """Returns what an earlier save put in the folder. The folder text/ is left out if the user has added to it."""
    if not is_saved_model(folder):
        return []
    with suppress(ValueError, KeyError, TypeError):  # A damaged record names no text tower.
        has_text = json.loads(saved_path(folder, RECORD, RECORD).read_bytes())["text"]
        if has_text and all(_TEXT_FILE.fullmatch(file.name) for file in saved_path(folder, RECORD, TEXT).glob("*")):
            return [TENSORS, TEXT]
    return [TENSORS]


def _check_destination(folder: Path, overwrite: bool) -> None:
    check_writable(folder)
    if not is_saved_model(folder):
        check_empty(folder)
    elif not overwrite:
        raise InputError(f"{folder} has a model already. Choose another folder, or pass overwrite=True.")


def open_model(name: str, folder: Path) -> Model:
    try:
        saved = json.loads(saved_path(folder, RECORD, RECORD).read_bytes())
        if saved["format"] > FORMAT:
            raise InputError(f"{name} was saved by a newer vitdemo (format {saved['format']}). Upgrade to open it.")
        return _model_of(ModelRecord.model_validate(saved), name, folder)
    except InputError:
        raise
    except Exception as error:  # Each of its files fails in its own way.
        raise InputError(f"A file of the model in {name} is missing or damaged ({type(error).__name__}).") from error


def _model_of(record: ModelRecord, name: str, folder: Path) -> Model:
    groups: dict[str, dict[str, Tensor]] = {}
    for key, tensor in load_file(saved_path(folder, RECORD, TENSORS)).items():
        group, _, own_name = key.partition("/")
        groups.setdefault(group, {})[own_name] = tensor if group == "model" else tensor.clone()
    config = next(filter(None, (getattr(record, key) for key in _CONFIG_FIELDS)), record.cnn)
    if config is None or config.classes != len(record.labels):
        raise InputError(f"The model in {name} does not have one label for each class.")
    weights = groups["model"]
    network = from_stored_cnn(config, weights) if isinstance(config, CNNConfig) else build(config, weights)
    by_size = {size: groups[f"adapter-{size}"] for size in record.adapter_sizes}
    resizing, table = record.library_resizing, groups.get("library", {}).get("table")
    provenance = Provenance(
        is_run=record.is_run,
        learned=TrainingFingerprints(Fingerprints(**groups["learned"]), record.remembers_all),
        library_resizing=LibraryResizing(**vars(resizing), table=table) if resizing else None,
        is_preprocessing_assumed=record.is_preprocessing_assumed,
        is_crop_assumed=record.is_crop_assumed,
        remarks=record.remarks,
    )
    return Model(
        name,
        folder.resolve().name,
        network,
        record.preprocessing,
        record.labels,
        task=record.task,
        provenance=provenance,
        adapters=Adapters(weights_digest(network), by_size),
        text=_text_tower(record.text, saved_path(folder, RECORD, TEXT)) if record.text else None,
    )


def _text_tower(record: TextRecord, folder: Path) -> TextTower:
    import transformers  # It takes seconds, so it is imported only when needed.

    kind: Any = transformers.CLIPTextModelWithProjection if record.bias is None else transformers.SiglipTextModel
    with reading(str(folder)):
        network = kind.from_pretrained(folder, local_files_only=True)
    return TextTower(network, tokenizer_of(str(folder)), record.scale, record.bias)
