"""The folder that `model.save()` writes. docs/own-model.md has the format."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from safetensors.torch import load_file, save
from torch import Tensor

from vitdemo.errors import InputError
from vitdemo.files.saved_folders import check_writable, saved_path, saving, visible_names
from vitdemo.loading.saved_runs import Text
from vitdemo.loading.transformers_files import quietly, reading, tokenizer_of
from vitdemo.model.adapters import Adapters, weights_digest
from vitdemo.model.cnn import CNNConfig
from vitdemo.model.config import ViTConfig
from vitdemo.model.families import build
from vitdemo.model.loaded import Model
from vitdemo.model.positions import Interpolation, LibraryResizing, RotaryResizing
from vitdemo.model.text_tower import TextTower
from vitdemo.pictures.fingerprints import Fingerprints, TrainingFingerprints
from vitdemo.pictures.framing import Preprocessing

FORMAT = 1
RECORD, TENSORS, TEXT = "vitdemo-model.json", "weights.safetensors", "text"
_TEXT_FILE = re.compile(  # what Transformers writes for a text tower and its tokenizer
    r"(config|tokenizer|tokenizer_config|special_tokens_map|added_tokens|vocab)\.json"
    r"|model\.safetensors|(spiece|tokenizer)\.model|merges\.txt|chat_template\.jinja"
    r"|\.DS_Store|\._.*"  # and what macOS adds
)
_AS_THEY_ARE = (
    "preprocessing", "is_preprocessing_assumed", "labels", "multi_label", "has_one_logit", "remarks", "is_run",
)  # fmt: skip


class TextRecord(BaseModel):
    scale: float
    bias: float | None


class ResizingRecord(BaseModel):
    """A `LibraryResizing`, whose table is the tensor "library/table" if it has one."""

    interpolation: Interpolation
    rotary: RotaryResizing
    drops_margin: bool


class ModelRecord(BaseModel):
    format: int = FORMAT
    vit: ViTConfig | None = None  # or
    cnn: CNNConfig | None = None
    preprocessing: Preprocessing
    is_preprocessing_assumed: bool
    labels: tuple[Text, ...]
    multi_label: bool
    has_one_logit: bool
    remarks: tuple[Text, ...]
    is_run: bool
    remembers_all: bool  # whether the tensors "learned/…" have every picture that it learned from here
    adapter_sizes: list[int]
    text: TextRecord | None
    library_resizing: ResizingRecord | None = None


def is_saved_model(folder: Path) -> bool:
    return saved_path(folder, RECORD, RECORD).is_file()


def save_model(model: Model, folder: Path, overwrite: bool) -> None:
    _check_destination(folder, overwrite)
    has_adapters = model.adapters.digest == weights_digest(model.network)
    adapters = model.adapters.by_size if has_adapters else {}
    resizing = model.library_resizing
    record = ModelRecord(
        vit=model.vit.config if model.is_vit else None,
        cnn=model.config if isinstance(model.config, CNNConfig) else None,
        remembers_all=model.learned.is_complete,
        adapter_sizes=list(adapters),
        text=TextRecord(scale=model.text.scale, bias=model.text.bias) if model.text else None,
        library_resizing=ResizingRecord.model_validate(resizing, from_attributes=True) if resizing else None,
        **{name: getattr(model, name) for name in _AS_THEY_ARE},
    )
    groups = {"model": model.network.state_dict(), "learned": vars(model.learned.pictures)}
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
    except Exception as error:  # safetensors and tokenizers report a full disk with classes of their own
        raise OSError(str(error)) from error


def _saved_names(folder: Path) -> list[str]:
    """Returns what an earlier save put in the folder. A text/ with anything of the user's in it is not among that."""
    if not is_saved_model(folder):
        return []
    with suppress(ValueError, KeyError, TypeError):  # the record is damaged
        has_text = json.loads(saved_path(folder, RECORD, RECORD).read_bytes())["text"]
        if has_text and all(_TEXT_FILE.fullmatch(file.name) for file in saved_path(folder, RECORD, TEXT).glob("*")):
            return [TENSORS, TEXT]
    return [TENSORS]


def _check_destination(folder: Path, overwrite: bool) -> None:
    check_writable(folder)
    if is_saved_model(folder):
        if not overwrite:
            raise InputError(f"{folder} has a model already. Choose another folder, or pass overwrite=True.")
    elif visible_names(folder):
        raise InputError(f"{folder} holds other things. Choose a new or empty folder.")


def open_model(name: str, folder: Path) -> Model:
    try:
        saved = json.loads(saved_path(folder, RECORD, RECORD).read_bytes())
        if saved["format"] > FORMAT:
            raise InputError(f"{name} was saved by a newer vitdemo (format {saved['format']}). Upgrade to open it.")
        return _model_of(ModelRecord.model_validate(saved), name, folder)
    except InputError:
        raise
    except Exception as error:  # each of its files fails in its own way
        raise InputError(f"A file of the model in {name} is missing or damaged ({type(error).__name__}).") from error


def _model_of(record: ModelRecord, name: str, folder: Path) -> Model:
    groups: dict[str, dict[str, Tensor]] = {}
    for key, tensor in load_file(saved_path(folder, RECORD, TENSORS)).items():
        group, _, own_name = key.partition("/")
        groups.setdefault(group, {})[own_name] = tensor if group == "model" else tensor.clone()
    config = record.vit or record.cnn
    if config is None or config.classes != len(record.labels):
        raise InputError(f"The model in {name} has not as many classes as it has labels.")
    network = build(config, groups["model"])
    by_size = {size: groups[f"adapter-{size}"] for size in record.adapter_sizes}
    resizing, table = record.library_resizing, groups.get("library", {}).get("table")
    return Model(
        name,
        folder.resolve().name,
        network,
        library_resizing=LibraryResizing(**vars(resizing), table=table) if resizing else None,
        learned=TrainingFingerprints(Fingerprints(**groups["learned"]), record.remembers_all),
        adapters=Adapters(weights_digest(network), by_size),
        text=_text_tower(record.text, saved_path(folder, RECORD, TEXT)) if record.text else None,
        **{field: getattr(record, field) for field in _AS_THEY_ARE},
    )


def _text_tower(record: TextRecord, folder: Path) -> TextTower:
    import transformers  # it takes seconds

    kind: Any = transformers.CLIPTextModelWithProjection if record.bias is None else transformers.SiglipTextModel
    with reading(str(folder)):
        network = kind.from_pretrained(folder, local_files_only=True)
    return TextTower(network, tokenizer_of(str(folder)), record.scale, record.bias)
