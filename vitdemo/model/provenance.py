"""What is known about where a model's weights came from, and what had to be assumed in loading them."""

from dataclasses import dataclass, field, replace

from vitdemo.model.positions import LibraryResizing
from vitdemo.pictures.fingerprints import TrainingFingerprints
from vitdemo.pictures.framing import Preprocessing


@dataclass(frozen=True)
class Provenance:
    is_run: bool = False  # vitdemo trained it.
    learned: TrainingFingerprints = field(default_factory=TrainingFingerprints)  # the pictures that it was trained on
    library_resizing: LibraryResizing | None = None  # how the library that it came from resizes its positions
    is_preprocessing_assumed: bool = False  # Its source does not record its preprocessing.
    is_crop_assumed: bool = False  # The user replaced that assumption with a normalisation, but gave no crop.
    preprocessing_fault: str | None = None  # why the recorded preprocessing could not be copied
    ending: str | None = None  # The original ends in this softmax or sigmoid, which the network leaves out.
    remarks: tuple[str, ...] = ()  # sentences for the user on any other assumption

    @property
    def assumes_crop(self) -> bool:
        return self.is_preprocessing_assumed or self.is_crop_assumed

    def with_given(self, preprocessing: Preprocessing) -> "Provenance":
        """Returns the provenance without the assumptions that the user's `preprocessing` replaces."""
        lacks_crop = self.assumes_crop and preprocessing.crop_fraction is None
        return replace(self, is_preprocessing_assumed=False, is_crop_assumed=lacks_crop, preprocessing_fault=None)
