"""Decodes labelled pictures into batches for training.

They stay in memory if they fit, or else are decoded each time.
"""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from vitdemo.data.labelled_pictures import DataClass, LabelledPicture
from vitdemo.errors import InputError
from vitdemo.lazy import lazy
from vitdemo.model.class_search import class_names
from vitdemo.pictures import open_picture
from vitdemo.pictures.fingerprints import Fingerprints, fingerprint
from vitdemo.pictures.framing import Preprocessing

HELD_BYTES = 2**30  # A set that is larger when decoded is not kept in memory.
Batch = tuple[Tensor, Tensor]  # bytes [B, 3, size, size] and class indices [B]


@dataclass(frozen=True)
class Decoded(Dataset[Batch]):
    """Labelled pictures that are known to be readable, resized to `size` x `size`."""

    examples: list[LabelledPicture]
    classes: tuple[str, ...]
    size: int
    preprocessing: Preprocessing
    held: np.ndarray | None = None  # [pictures, size, size, 3]
    fingerprints: Fingerprints = field(default_factory=Fingerprints)

    @lazy
    def indices(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.classes)}

    def counts(self) -> Tensor:
        """Returns the number of pictures in each class."""
        labels = torch.tensor([self.indices[example.label] for example in self.examples], dtype=torch.int64)
        return labels.bincount(minlength=len(self.classes))

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, places: Sequence[int]) -> Batch:
        """Returns the pictures at these indices as one batch."""
        chosen = [self.examples[place] for place in places]
        pixels = np.array([*self.decode(chosen)]) if self.held is None else self.held[places]
        labels = torch.tensor([self.indices[example.label] for example in chosen])
        return torch.from_numpy(pixels).permute(0, 3, 1, 2), labels

    def batches(self, places: Iterable[Sequence[int]]) -> Iterator[Batch]:
        return iter(DataLoader(self, batch_size=None, sampler=places))

    def in_order(self, batch_size: int) -> Iterator[Batch]:
        return self.batches([part.tolist() for part in torch.arange(len(self)).split(batch_size)])

    def part(self, places: list[int]) -> "Decoded":
        held = None if self.held is None else self.held[places]
        examples = [self.examples[place] for place in places]
        return replace(self, examples=examples, held=held, fingerprints=self.fingerprints[places])

    def decode(
        self, examples: list[LabelledPicture], left_out: list[str] | None = None
    ) -> Iterator[Image.Image | None]:
        """Yields each picture, or None for an unreadable one, which is added to `left_out`.

        Without that list, an unreadable picture is an error.
        """

        def one(example: LabelledPicture) -> Image.Image | None:
            try:
                picture = open_picture(example.read(), enough=16 * self.size**2)
            except InputError as error:
                if left_out is None:
                    raise InputError(f"{example.name}: {error}") from error
                left_out.append(f"{example.name}: {error}")
                return None
            return self.preprocessing.model_crop(picture, (self.size, self.size))

        with ThreadPoolExecutor(torch.get_num_threads()) as threads:
            for start in range(0, len(examples), 256):
                runs = (examples[first : first + 16] for first in range(start, start + 256, 16))
                for pictures in threads.map(lambda run: [*map(one, run)], runs):
                    yield from pictures


def decode(
    examples: list[LabelledPicture],
    classes: tuple[str, ...],
    size: int,
    preprocessing: Preprocessing,
    left_out: list[str],
) -> Decoded:
    """Reads every picture once. Those that cannot be read are dropped, and named in `left_out`."""
    empty, good, prints = Decoded([], classes, size, preprocessing), list[LabelledPicture](), list[bytes]()
    fits = len(examples) * size * size * 3 <= HELD_BYTES
    held = np.empty((len(examples) * fits, size, size, 3), np.uint8)
    for example, picture in zip(examples, empty.decode(examples, left_out), strict=True):
        if picture is not None:
            held[len(good) : len(good) + 1] = np.asarray(picture)
            good.append(example)
            prints.append(fingerprint(picture))
    fingerprints = Fingerprints.of(prints, [example.label for example in good])
    return replace(empty, examples=good, held=held[: len(good)] if fits else None, fingerprints=fingerprints)


def with_classes(
    examples: list[LabelledPicture], classes: tuple[str, ...], left_out: list[str]
) -> list[LabelledPicture]:
    """Returns the examples whose label names exactly one of the classes, with that class as their label."""
    names, matched = class_names(classes), []
    for example in examples:
        if len(indices := names.best_matches(example.label)) == 1:
            matched.append(example._replace(data_class=DataClass.named(classes[indices[0]])))
        else:
            left_out.append(f"{example.name}: The model has no class “{example.label}”.")
    return matched
