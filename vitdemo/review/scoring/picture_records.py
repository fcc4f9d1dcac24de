"""What a pass records of each picture beside its scores: which picture it was, and its embedding."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from vitdemo.errors import InputError
from vitdemo.pictures import PictureSource, open_picture
from vitdemo.pictures.fingerprints import SKETCH_SIDE, Fingerprints

WIDEST_EMBEDDING = 4096  # A network that flattens its last feature map can have a far wider one.
FILES_REMEMBERED = 2**18


class PictureOutput(NamedTuple):
    """The result of running the model on one picture."""

    logits: Tensor
    embedding: Tensor
    content: int  # from `content_hash`, which does not depend on the model
    fingerprint: bytes  # of the pixels that the model read, to recognise copies


def content_hash(source: PictureSource) -> int:
    """Returns a 64-bit hash of a picture's file or pixels. A file is read again only if it has changed."""
    if isinstance(source, str | os.PathLike):
        try:
            status = Path(source).stat()
            return _file_hash(os.fspath(source), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        except OSError as error:
            raise InputError(f"The file cannot be opened: {error.strerror}.") from error
    if isinstance(source, bytes):
        return _as_number(hashlib.sha256(source).digest())
    pixels = np.asarray(source.detach().float().cpu() if isinstance(source, Tensor) else _pixels_of(source))
    return content_hash(repr(pixels.shape).encode() + pixels.tobytes())


def _pixels_of(source: PictureSource) -> object:
    return source if isinstance(source, np.ndarray) else open_picture(source)


@lru_cache(FILES_REMEMBERED)
def _file_hash(path: str, *status: int) -> int:
    with Path(path).open("rb") as file:
        return _as_number(hashlib.file_digest(file, "sha256").digest())


def _as_number(digest: bytes) -> int:
    return int.from_bytes(digest[:8], "little", signed=True)


def fitted(embeddings: Tensor, width: int) -> Tensor:
    """Brings embeddings, [pictures, D], to this width, if they have another.

    Their numbers get fixed random signs, and are added up in `width` groups. That is a random projection, which
    changes a cosine by about 1 / √width.
    """
    if (own := embeddings.shape[1]) == width:
        return embeddings
    signs = torch.randint(2, (own,), generator=torch.Generator().manual_seed(0)) * 2 - 1
    return F.normalize(F.pad(embeddings * signs, (0, -own % width)).unflatten(1, (-1, width)).sum(dim=1))


@dataclass(eq=False)
class PictureRecords:
    """Each tensor has a row for each picture. The rows are filled as the batches arrive."""

    contents: Tensor
    digests: Tensor  # These two are the parts of the pictures' fingerprints.
    sketches: Tensor
    embeddings: Tensor | None  # [pictures, D] at length 1, or None if they are not kept

    @staticmethod
    def empty(count: int, keeps_embeddings: bool) -> "PictureRecords":
        contents, digests = (torch.zeros(count, dtype=torch.int64) for _ in range(2))
        sketches = torch.zeros(count, SKETCH_SIDE**2, dtype=torch.uint8)
        return PictureRecords(contents, digests, sketches, torch.zeros(count, 0) if keeps_embeddings else None)

    @staticmethod
    def of(outputs: Sequence[PictureOutput]) -> "PictureRecords":
        prints = Fingerprints.of([each.fingerprint for each in outputs], [""] * len(outputs))
        width = min(len(outputs[0].embedding), WIDEST_EMBEDDING)
        embeddings = F.normalize(
            torch.cat([fitted(each.embedding[None], width) for each in outputs]).nan_to_num(0, 0, 0)
        )
        contents = torch.tensor([each.content for each in outputs])
        return PictureRecords(contents, prints.digests, prints.sketches, embeddings)

    @property
    def fingerprints(self) -> Fingerprints:
        """The fingerprints with one class for all, so that a copy is found under any label."""
        return Fingerprints(self.digests, self.sketches, torch.zeros_like(self.digests))

    def __getitem__(self, places: list[int] | Tensor) -> "PictureRecords":
        embeddings = None if self.embeddings is None else self.embeddings[places]
        columns = self.contents[places], self.digests[places], self.sketches[places]
        return PictureRecords(*columns, embeddings)

    def __setitem__(self, places: list[int], rows: "PictureRecords") -> None:
        self.contents[places], self.digests[places], self.sketches[places] = rows.contents, rows.digests, rows.sketches
        if self.embeddings is None or rows.embeddings is None:
            return
        if not self.embeddings.shape[1]:  # The first batch tells the width.
            self.embeddings = torch.zeros(len(self.contents), rows.embeddings.shape[1])
        self.embeddings[places] = fitted(rows.embeddings, self.embeddings.shape[1])
