"""Fingerprints that recognise a model's training pictures, even after they were resized or saved again."""

import hashlib
from dataclasses import dataclass, field, fields

import numpy as np
import torch
from PIL import Image
from torch import Tensor

SKETCH_SIDE = 8
# Two sketches are near if they differ by less than this share of their contrast. Saving as JPEG or resizing changes a
# sketch by 1 to 3 percent.
NEAR = 0.04
# This wider tolerance applies if a quarter of a set are near copies, since the rest may then be rougher copies.
NEAR_AMONG_COPIES = 0.12
_CHUNK = 256  # This many pictures are compared at a time.


def fingerprint(picture: Image.Image) -> bytes:
    """Returns an 8-byte hash of the pixels, followed by a sketch: a grey thumbnail of 8 x 8 pixels."""
    sketch = picture.convert("L").resize((SKETCH_SIDE, SKETCH_SIDE), Image.Resampling.BILINEAR)
    return _digest(picture.tobytes()) + sketch.tobytes()


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:8]


def plain_name(name: str) -> str:
    """Returns a class name in a form for comparing, in which case and underscores do not count."""
    return name.casefold().replace("_", " ")


@dataclass(frozen=True)
class Fingerprints:
    """The fingerprints of many pictures, with a row for each picture in every tensor."""

    digests: Tensor = field(default_factory=lambda: torch.empty(0, dtype=torch.int64))  # [pictures]
    sketches: Tensor = field(default_factory=lambda: torch.empty(0, SKETCH_SIDE**2, dtype=torch.uint8))
    classes: Tensor = field(default_factory=lambda: torch.empty(0, dtype=torch.int64))  # hashes of the class names

    def __post_init__(self) -> None:
        shapes = self.digests.shape, self.sketches.shape, self.classes.shape
        if shapes != ((len(self),), (len(self), SKETCH_SIDE**2), (len(self),)):
            raise ValueError("Each picture needs a digest, a sketch and a class.")

    @staticmethod
    def of(prints: list[bytes], labels: list[str]) -> "Fingerprints":
        """Collects what `fingerprint` returned for each picture, with the name of each picture's class."""
        rows = np.frombuffer(b"".join(prints), np.dtype([("digest", "<i8"), ("sketch", "u1", SKETCH_SIDE**2)]))
        codes = {name: _digest(plain_name(name).encode(errors="replace")) for name in set(labels)}
        classes = np.frombuffer(b"".join(codes[name] for name in labels), "<i8")
        return Fingerprints(*(torch.from_numpy(part.copy()) for part in (rows["digest"], rows["sketch"], classes)))

    def tensors(self) -> dict[str, Tensor]:
        return {part.name: getattr(self, part.name) for part in fields(self)}

    def __len__(self) -> int:
        return len(self.digests)

    def __getitem__(self, places: list[int] | Tensor) -> "Fingerprints":
        return Fingerprints(*(tensor[places] for tensor in self.tensors().values()))

    def __add__(self, other: "Fingerprints") -> "Fingerprints":
        return Fingerprints(*map(torch.cat, zip(self.tensors().values(), other.tensors().values(), strict=True)))

    def find_in(self, known: "Fingerprints") -> Tensor:
        """Returns, for each picture, the index in `known` of a picture that it is a copy of, or -1.

        A copy has the same pixels, or nearly the same sketch.
        """
        first_places = {digest: place for place, digest in reversed(list(enumerate(known.digests.tolist())))}
        exact = torch.tensor([first_places.get(digest, -1) for digest in self.digests.tolist()], dtype=torch.int64)
        if not len(known) or not len(self):
            return exact
        near = self._find_near(known, NEAR)
        if 4 * int(((near >= 0) & (exact < 0)).sum()) > len(self):
            near = torch.where(near >= 0, near, self._find_near(known, NEAR_AMONG_COPIES))
        return torch.where(near >= 0, near, exact)

    def _find_near(self, known: "Fingerprints", tolerance: float) -> Tensor:
        """Searches each picture's own class, or all classes if `known` lacks that one, since it may have been renamed.

        The tolerance is relative to the sketch's own contrast, and to how much the known pictures differ from each
        other. Otherwise plain textures, or photos from one fixed camera, would all be taken for copies.
        """
        ours, theirs = self.sketches.float() - 128, known.sketches.float() - 128
        variety = theirs.var(dim=0, correction=0).mean().sqrt()
        reach = tolerance * ours.std(dim=1).clamp_max(variety) * SKETCH_SIDE  # as a distance between two sketches
        found = torch.full((len(self),), -1)
        for code in self.classes.unique():
            is_same_class = known.classes == code
            candidates = is_same_class.nonzero()[:, 0] if is_same_class.any() else torch.arange(len(known))
            for places in (self.classes == code).nonzero()[:, 0].split(_CHUNK):
                is_near = torch.cdist(ours[places], theirs[candidates]) < reach[places, None]
                has_one, first = is_near.max(dim=1)
                found[places[has_one]] = candidates[first[has_one]]
        return found


@dataclass(frozen=True)
class TrainingFingerprints:
    """What is known of the pictures that a model learned from."""

    pictures: Fingerprints = field(default_factory=Fingerprints)
    is_complete: bool = False  # This is true only after training with vitdemo. Other training is never known.
