"""Writes and opens a training run: config.json, and the safetensors files that it names. See docs/training.md.

Each save gives its files new names, and config.json moves into place last. So the folder is complete at every moment,
and can be read, copied or zipped while the run trains.
"""

import json
import os
import re
import secrets
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import safetensors.torch
from pydantic import (
    BaseModel,
    BeforeValidator,
    Discriminator,
    FailFast,
    Field,
    FiniteFloat,
    NonNegativeInt,
    Tag,
    ValidationError,
    model_validator,
)
from safetensors import SafetensorError
from torch import Tensor

from vitdemo.errors import InputError
from vitdemo.files.archives import check_method, open_zip
from vitdemo.files.disk import is_unfinished, retry_on_permission_error
from vitdemo.files.saved_folders import check_writable, saving, settled, visible_names
from vitdemo.model.as_is import AsIsConfig
from vitdemo.model.cnn import SMALL, CNNConfig
from vitdemo.model.config import ViTConfig
from vitdemo.pictures.fingerprints import Fingerprints, TrainingFingerprints
from vitdemo.pictures.framing import Preprocessing
from vitdemo.text import as_unicode

FORMAT = 3
_FORMAT_WITHOUT_AS_IS = 2  # Only the run of a network that runs as it is needs format 3.
CONFIG = "config.json"
ZIP_FILES, ZIP_BYTES = 1000, 16 * 2**30
RunPart = Literal["weights", "optimiser", "watch", "learned"]
_PART_FILE = r"^(weights|optimiser|watch|learned)-[0-9a-f]{8}\.safetensors$"
_MOST_ENTRIES = 1000
Text = Annotated[str, BeforeValidator(lambda text: as_unicode(text) if isinstance(text, str) else text)]


def _check_lengths(section: Any) -> Any:
    """Refuses a section of config.json with far too many entries, since each wrong one makes an error of a kilobyte."""
    parts = [section, *section.values()] if isinstance(section, dict) else []
    if any(isinstance(part, list | dict) and len(part) > _MOST_ENTRIES for part in parts):
        raise ValueError(f"it has more than {_MOST_ENTRIES:,} entries")
    return section


_SHORT = BeforeValidator(_check_lengths)


def _kind_of(config: Any) -> str:
    if isinstance(config, AsIsConfig) or (isinstance(config, dict) and "blueprint" in config):
        return "as_is"
    is_cnn = isinstance(config, CNNConfig) or (isinstance(config, dict) and config.get("architecture") == SMALL)
    return "cnn" if is_cnn else "vit"


Architecture = Annotated[
    Annotated[ViTConfig, Tag("vit")] | Annotated[CNNConfig, Tag("cnn")] | Annotated[AsIsConfig, Tag("as_is")],
    Discriminator(_kind_of),
]


class ClassCount(BaseModel):
    """The numbers of training and held-out pictures of one class."""

    name: Text
    training: NonNegativeInt
    held_out: NonNegativeInt
    right: NonNegativeInt | None = None  # how many held-out pictures it gets right, once the run has ended

    @model_validator(mode="after")
    def _check(self) -> "ClassCount":
        if (self.right or 0) > self.held_out:
            raise ValueError("more pictures are right than were held out")
        return self


class Point(BaseModel):
    """The scores at one moment of training. The training loss and accuracy are means since the moment before."""

    step: int
    epoch: FiniteFloat
    seconds: FiniteFloat
    used: FiniteFloat  # the share of the budget that has been used
    train_loss: FiniteFloat | None
    train_accuracy: FiniteFloat | None
    val_loss: FiniteFloat
    val_accuracy: FiniteFloat
    val_pictures: int


class Record(BaseModel):
    """The contents of a run's config.json. Its long lists stop at their first wrong entry, which bounds the errors."""

    format: int = _FORMAT_WITHOUT_AS_IS
    title: Text
    model: Annotated[Architecture, _SHORT]
    preprocessing: Annotated[Preprocessing, _SHORT]
    classes: Annotated[tuple[Text, ...], FailFast()]
    parameters: int = 0
    settings: dict[str, Any]  # the recipe and the budget
    data: str  # a digest of the training pictures' names, which resuming compares
    left_out: Annotated[list[Text], FailFast()] = []
    history: Annotated[list[Point], FailFast()] = []
    files: Annotated[dict[RunPart, Annotated[str, Field(pattern=_PART_FILE)]], _SHORT] = {}
    # Format 1 has none of the fields below, and no "learned" part.
    counts: Annotated[list[ClassCount], FailFast()] = []
    remarks: Annotated[list[Text], FailFast()] = []  # sentences on how it was trained, for whoever reads its score
    remembers_all: bool = False  # The part "learned" covers every picture that vitdemo trained it on.

    def set_right(self, right_counts: list[int]) -> None:
        for count, right in zip(self.counts, right_counts, strict=True):
            count.right = right

    @property
    def finished(self) -> bool:
        return bool(self.history) and self.history[-1].used >= 1


@dataclass
class Run:
    """A training run in its folder, or in a zip of that folder."""

    path: Path
    record: Record

    @staticmethod
    def open(path: str | os.PathLike[str]) -> "Run":
        path = Path(path)
        with _reading(path) as folder:
            saved = json.loads(retry_on_permission_error((folder / CONFIG).read_bytes))
            if saved["format"] > FORMAT:
                raise InputError(
                    f"{path.name} was saved by a newer vitdemo (format {saved['format']}). Upgrade to open it."
                )
            record = Record.model_validate(saved)
            if not 2 <= len(record.classes) == record.model.classes:
                raise InputError(
                    f"{path.name} names {len(record.classes)} classes, but its model has {record.model.classes}."
                )
            if record.counts and tuple(count.name for count in record.counts) != record.classes:
                raise InputError(f"{path.name} is damaged: its picture counts are for other classes than it names.")
            return Run(path, record)

    def tensors(self, part: RunPart) -> dict[str, Tensor]:
        with _reading(self.path) as folder:
            while True:
                try:
                    return safetensors.torch.load(
                        retry_on_permission_error((folder / self.record.files[part]).read_bytes)
                    )
                except FileNotFoundError:
                    newer = Run.open(self.path).record  # Training may have saved again since this was opened.
                    if newer.files == self.record.files:
                        raise
                    self.record = newer

    def learned(self) -> TrainingFingerprints:
        """Returns the fingerprints of the pictures that the run was trained on."""
        if "learned" not in self.record.files:
            return TrainingFingerprints()
        with _reading(self.path):
            return TrainingFingerprints(Fingerprints(**self.tensors("learned")), self.record.remembers_all)

    def save(self, parts: dict[RunPart, dict[str, Tensor]]) -> None:
        """Saves the record and these parts. Parts that are not given stay as they are."""
        self.record.parameters = sum(tensor.numel() for tensor in parts["weights"].values())
        files = self.record.files | {part: f"{part}-{secrets.token_hex(4)}.safetensors" for part in parts}
        version = FORMAT if isinstance(self.record.model, AsIsConfig) else _FORMAT_WITHOUT_AS_IS
        record = self.record.model_copy(update={"format": version, "files": files})
        with saving(self.path, CONFIG, record.model_dump_json(indent=1).encode()) as staging:
            for part, tensors in parts.items():
                plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
                (staging / files[part]).write_bytes(safetensors.torch.save(plain))
        self.record.format, self.record.files = version, files
        tidy(self.path)

    def copy_to(self, folder: Path) -> None:
        content = self.record.model_dump_json(indent=1).encode()
        with _reading(self.path) as source, saving(folder, CONFIG, content) as staging:
            for name in self.record.files.values():
                with (source / name).open("rb") as original, (staging / name).open("wb") as copy:
                    shutil.copyfileobj(original, copy)

    def sizes(self) -> dict[RunPart, int]:
        """Returns the size of each part, in bytes."""
        with _reading(self.path) as folder:
            return {part: _size(folder / name) for part, name in self.record.files.items()}


def tidy(folder: Path) -> None:
    """Deletes the files that config.json does not name, which are left from an earlier or a failed save."""
    with suppress(OSError, InputError), settled(folder, CONFIG):
        wanted = Run.open(folder).record.files.values() if (folder / CONFIG).exists() else ()
        for file in list(folder.iterdir()):
            if is_unfinished(file) or (re.match(_PART_FILE, file.name) and file.name not in wanted):
                with suppress(OSError):  # Windows cannot delete a file that is being read. The next save will.
                    file.unlink()
        folder.rmdir()  # This succeeds only if nothing is left.


def check_free(folder: Path, overwrite: bool) -> None:
    """Refuses a folder that holds other files, or one that holds a run unless `overwrite` is true."""
    check_writable(folder)
    if (folder / CONFIG).exists():
        Run.open(folder)  # This refuses another program's config.json, which must never be replaced.
        if not overwrite:
            raise InputError(f"{folder} already holds a run. Choose another folder, or resume or overwrite it.")
    elif not all(re.match(_PART_FILE, name) for name in visible_names(folder)):
        raise InputError(f"{folder} holds other files. Choose an empty or new folder for the run.")


def _size(file: Path | zipfile.Path) -> int:
    return file.stat().st_size if isinstance(file, Path) else file.root.getinfo(file.at).file_size


@contextmanager
def _reading(path: Path) -> Iterator[Path | zipfile.Path]:
    """Yields the run's folder, also inside a zip, and turns any failure to read it into an `InputError`."""
    try:
        if path.is_dir():
            yield path
            return
        with open_zip(path, ZIP_FILES, ZIP_BYTES) as archive:
            for member in archive.infolist():
                check_method(member)
            inner = min((name for name in archive.namelist() if name.split("/")[-1] == CONFIG), key=len, default="")
            yield zipfile.Path(archive, inner.removesuffix(CONFIG))
    except InputError:
        raise
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"{path.name} is not a valid run: {'.'.join(map(str, first['loc']))}: {first['msg']}"
        ) from error
    except (
        OSError,
        KeyError,
        TypeError,
        ValueError,
        RuntimeError,
        EOFError,
        zipfile.BadZipFile,
        zlib.error,
        SafetensorError,
    ) as error:
        cause = f"a file of it is missing or damaged ({type(error).__name__})"
        raise InputError(f"{path.name} is not a run that vitdemo can open: {cause}.") from error
