"""What is known about where a model's weights came from, and what had to be assumed in loading them."""

from dataclasses import dataclass, field

from vitdemo.model.positions import LibraryResizing
from vitdemo.pictures.fingerprints import TrainingFingerprints


@dataclass(frozen=True)
class Provenance:
    is_run: bool = False  # vitdemo trained it.
    learned: TrainingFingerprints = field(default_factory=TrainingFingerprints)  # the pictures that it was trained on
    library_resizing: LibraryResizing | None = None  # how the library that it came from resizes its positions
    is_preprocessing_assumed: bool = False  # Its source does not record its preprocessing.
    preprocessing_fault: str | None = None  # why the recorded preprocessing could not be copied
    ending: str | None = None  # The original ends in this softmax or sigmoid, which the network leaves out.
    remarks: tuple[str, ...] = ()  # sentences for the user on any other assumption
