"""Downloads a model's files from the Hugging Face Hub, all from one commit, into the Hub's usual cache.

snapshot = hub.snapshot("owner/name")
folder = snapshot.fetch("config.json", "*processor_config.json")
weights = snapshot.fetch_weights(hub.TRANSFORMERS_WEIGHTS)  # always last
"""

import hashlib
import json
import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import HfApi, constants
from huggingface_hub.errors import OfflineModeIsEnabled, RevisionNotFoundError
from safetensors import SafetensorError, safe_open
from tqdm import tqdm

from vitdemo.errors import DiskError, DownloadError, InputError
from vitdemo.files.disk import atomic_write, cache_folder
from vitdemo.files.downloads import Progress, cause, downloading

WEIGHTS = "model.safetensors"
CLIP_WEIGHTS = "open_clip_model.safetensors"  # OpenCLIP keeps both towers in this one file.
PICKLED_WEIGHTS = "pytorch_model.bin"  # Only its tensors are read.
WEIGHTS_FILES = (WEIGHTS, CLIP_WEIGHTS, PICKLED_WEIGHTS)
_INDEX = ".index.json"  # the ending of a file that lists the shards of large weights
# Each library's weights can have these file names, in order of preference.
TIMM_WEIGHTS = (CLIP_WEIGHTS, WEIGHTS, PICKLED_WEIGHTS)
TRANSFORMERS_WEIGHTS = (WEIGHTS, WEIGHTS + _INDEX, PICKLED_WEIGHTS, PICKLED_WEIGHTS + _INDEX)
_SHA256 = re.compile("[0-9a-f]{64}")  # The cache names a large file by its checksum.


def is_repository(name: str) -> bool:
    """Says whether `name` has the form owner/name, or owner/name@revision."""
    return bool(re.fullmatch(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}(@[\w./-]+)?", name))


def cached(repository: str, filename: str = WEIGHTS) -> Path | None:
    """Returns the file if it is in the cache. The Hub is not asked."""
    name, revision = _split(repository)
    path = huggingface_hub.try_to_load_from_cache(name, filename, revision=revision)
    return Path(path) if isinstance(path, str) else None


@dataclass(frozen=True)
class Snapshot:
    """One commit of a repository."""

    repository: str
    commit: str
    files: tuple[str, ...]  # the files at its top level, or only the cached ones if the Hub cannot be reached
    progress: Progress | None = None  # It follows the weights. Without it, the Hub's client draws its own bar.
    unreachable: Exception | None = None  # why the Hub could not be asked

    @property
    def folder(self) -> Path:
        return _cache_of(self.repository) / "snapshots" / self.commit

    def fetch(self, *patterns: str) -> Path:
        """Downloads any files that match the patterns, and returns the folder that holds them."""
        for filename in self.files:
            if any(fnmatchcase(filename, pattern) for pattern in patterns):
                self._fetch_file(filename, progress=lambda done, total: None)
        return self.folder

    def fetch_file(self, filename: str) -> Path:
        """Downloads a file that the model cannot do without."""
        return self._fetch_file(self._first_of([filename]), progress=lambda done, total: None)

    def fetch_weights(self, names: Sequence[str] = (WEIGHTS,)) -> Path:
        """Downloads the first of `names` that the repository has, with all its shards if it is an index.

        Call this after `fetch`. Only now does this commit become the one that opens without a network, so that a
        download that breaks off leaves the earlier commit in use.
        """
        filename = self._first_of(names)
        path = self._fetch_file(filename, self.progress)
        for shard in _shards_in(path) if filename.endswith(_INDEX) else ():
            self._fetch_file(self._first_of([shard]), self.progress)
        if _cached_commit(self.repository) != self.commit:
            with suppress(DiskError):  # A read-only cache still serves the files that it has.
                atomic_write(_ref_file(self.repository), self.commit.encode())
        return path

    def _first_of(self, names: Sequence[str]) -> str:
        if found := next((name for name in names if name in self.files), None):
            return found
        if self.unreachable:
            raise DownloadError(f"Could not download {self.repository}: {cause(self.unreachable)}.")
        raise DownloadError(f"{self.repository} on the Hub has no {' and no '.join(names)}.")

    def _fetch_file(self, filename: str, progress: Progress | None) -> Path:
        path = self.folder / filename
        is_damaged = path.exists()
        if is_damaged and _is_intact(path):
            return path
        what = f"{self.repository} again (the copy here is damaged)" if is_damaged else self.repository
        with downloading(what, Path(constants.HF_HUB_CACHE)):
            if self.unreachable:
                raise self.unreachable
            huggingface_hub.hf_hub_download(
                _split(self.repository)[0],
                filename,
                revision=self.commit,
                force_download=is_damaged,
                tqdm_class=progress and _progress_bar_class(progress),
            )
        if not _is_intact(path):
            raise DownloadError(f"Could not download {self.repository}: its {filename} arrived damaged.")
        return path


def snapshot(repository: str, progress: Progress | None = None, unless_cached: Sequence[str] = ()) -> Snapshot:
    """Asks the Hub for the newest commit of a repository. If the Hub cannot be asked, returns the cached commit.

    If all the files in `unless_cached` are in the cache and sound, the Hub is not asked at all.
    """
    name, revision = _split(repository)
    commit = _cached_commit(repository)
    folder = _cache_of(repository) / "snapshots" / commit
    files_here = tuple(sorted(file.name for file in folder.glob("*") if file.is_file()))
    if unless_cached and all(file in files_here and _is_intact(folder / file) for file in unless_cached):
        return Snapshot(repository, commit, files_here, progress)
    with downloading(repository, Path(constants.HF_HUB_CACHE)):
        try:
            info = HfApi().model_info(name, revision=revision, timeout=constants.HF_HUB_ETAG_TIMEOUT)
        except Exception as error:  # The network and the Hub each fail in their own way.
            if not files_here or isinstance(error, RevisionNotFoundError):
                raise
            if not isinstance(error, OfflineModeIsEnabled):
                message = "Using the cached copy of %s, which may be out of date: %s."
                logging.getLogger(__name__).warning(message, repository, cause(error))
            return Snapshot(repository, commit, files_here, progress, unreachable=error)
    files = tuple(file.rfilename for file in info.siblings or () if "/" not in file.rfilename)
    return Snapshot(repository, str(info.sha), files, progress)


def _split(repository: str) -> tuple[str, str]:
    name, _, revision = repository.partition("@")
    return name, revision or "main"


def _cache_of(repository: str) -> Path:
    """Returns the repository's folder in the cache.

    Its layout is described at https://huggingface.co/docs/huggingface_hub/guides/manage-cache.
    """
    return Path(constants.HF_HUB_CACHE, f"models--{_split(repository)[0].replace('/', '--')}").expanduser()


def _ref_file(repository: str) -> Path:
    return _cache_of(repository) / "refs" / _split(repository)[1]


def _cached_commit(repository: str) -> str:
    """Returns the commit that a branch or tag had when it was last downloaded. A commit is returned as it is."""
    try:
        return _ref_file(repository).read_text().strip()
    except OSError:
        return _split(repository)[1]


def _shards_in(index: Path) -> list[str]:
    try:
        return sorted(set(json.loads(index.read_bytes())["weight_map"].values()))
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"This model’s {index.name} does not list the files of its weights.") from error


def _progress_bar_class(progress: Progress) -> type[tqdm]:
    """Returns a tqdm class that draws nothing and calls `progress`. The Hub's client reports only to such a class."""

    class Bar(tqdm):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"disable": True})
            self.received = 0

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            progress(int(min(max(self.n, self.received), self.total or 0)), self.total or 0)

        def update_transfer(self, n: int) -> None:
            """With Xet storage, bytes are received long before they are written, and both are reported."""
            self.received += n
            self.update(0)

        def set_postfix_str(self, *_: Any, **__: Any) -> None:
            """The speed is not shown."""

        set_transfer_postfix_str = set_postfix_str

    return Bar


def _is_intact(path: Path) -> bool:
    """Checks a cached file. The Hub's client trusts its cache, but damaged weights can load and answer wrongly."""
    try:
        if path.suffix == ".json":
            json.loads(path.read_bytes())
            return True
        if path.suffix == ".safetensors":
            with safe_open(path, "pt"):  # This fails unless the file is as long as its header says.
                pass
    except (OSError, ValueError, SafetensorError):
        return False
    checksum = path.readlink().name if path.is_symlink() else ""
    return not _SHA256.fullmatch(checksum) or _has_checksum(path, checksum)


def _has_checksum(path: Path, checksum: str) -> bool:
    """Compares the file's SHA-256. That takes a second for a gigabyte, so a match is noted until the file changes."""
    stat = path.stat()
    note = cache_folder() / "verified" / f"{checksum}-{stat.st_size}-{stat.st_mtime_ns}"
    if note.exists():
        return True
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != checksum:
            return False
    with suppress(OSError):  # On a read-only disk, the file is checked each time.
        note.parent.mkdir(parents=True, exist_ok=True)
        note.touch()
    return True
