"""What the review of a classifier and the review of a regressor have in common."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from typing import Any, TypeVar

from vitdemo.errors import check_type
from vitdemo.lazy import lazy
from vitdemo.metrics import ScoredPictures
from vitdemo.model.loaded import Model
from vitdemo.review.findings.changes import change_for
from vitdemo.review.fixes import Outcomes, ReviewComparison, compare_outcomes
from vitdemo.review.scoring.picture_reader import PictureFunction, Reader
from vitdemo.review.similar.searching_review import SearchingReview
from vitdemo.review.steps import result_of

R = TypeVar("R", bound="BaseReview")


class BaseReview(SearchingReview, ABC):
    left_out: list[str]
    scored_on: ScoredPictures

    def __repr__(self) -> str:
        left_out = [f"Left out: {len(self.left_out):,}, such as {self.left_out[0]}"] if self.left_out else []
        return " ".join([f"<{self.headline}", *left_out, *self.notes]) + ">"

    @property
    def model(self) -> Model:
        return self.reader.model

    @property
    @abstractmethod
    def headline(self) -> str: ...

    @property
    @abstractmethod
    def notes(self) -> list[str]: ...

    @property
    def _assumptions(self) -> list[str]:
        """Returns the model's assumptions, and that of its crop. Only a review uses the crop by default."""
        notes, own = list(self.model.assumptions), self.model.preprocessing
        is_prepared = self.reader.normalised or all(each.is_resized or each.is_normalised for each in self.pictures)
        if self.model.provenance.assumes_crop and not is_prepared and not own.squeezes_all:
            notes.append(
                f"The model’s crop is assumed (crop_fraction={own.crop_fraction or 1:.3g}), and it can cut off a "
                "picture’s edges. If the model was trained on whole pictures, load it with "
                'Preprocessing(mean, std, crop_fraction=1, crop_mode="squash").'
            )
        return notes

    @abstractmethod
    def rescoring_steps(self: R, reader: Reader, *remarks: str) -> Generator[int, None, R]:
        """Scores the same pictures as another reader prepares them, and returns that review with more remarks.

        It yields the number of pictures that are done, after each batch.
        """

    def under(self: R, change: str | PictureFunction) -> R:
        """Scores the same pictures again after a change: "grey", "blur", "mirror", "brighter", "zoom" or "shuffle".

        The change may also be a function from a PIL picture to a PIL picture. It gets each picture before the model's
        own resizing and cropping, and it may be called from several threads at once.
        """
        return result_of(self.under_steps(change))

    def under_steps(self: R, change: str | PictureFunction) -> Generator[int, None, R]:
        """Yields the number of pictures that are done, after each batch, and returns the new review."""
        chosen = change_for(change)
        if not (changed := self._under_named_changes.get(chosen.name)):
            changed = yield from self.rescoring_steps(chosen.apply(self.reader), f"The pictures were {chosen.phrase}.")
        if isinstance(change, str):
            self._under_named_changes[change] = changed
        return changed

    @lazy
    def _under_named_changes(self) -> dict[str, Any]:
        """These reviews are kept, since the findings of every class need them."""
        return {}

    @abstractmethod
    def outcomes(self) -> Outcomes:
        """Returns what a comparison needs of this review, without its model."""

    def compare(self, after: "BaseReview") -> ReviewComparison:
        """Says which pictures another model fixed and broke, and whether the difference is more than chance."""
        check_type(after, BaseReview, "The argument must be a review from vitdemo.evaluate.")
        return compare_outcomes(self.outcomes(), after.outcomes())

    def _outcomes(self, **results: Any) -> Outcomes:
        is_transformed = self.reader.normalised or any(each.is_resized or each.is_normalised for each in self.pictures)
        return Outcomes(
            files=[picture.name for picture in self.pictures],
            contents=self.records.contents.tolist(),
            sketches=self.records.sketches,
            is_transformed=is_transformed,
            is_training=self.scored_on == "training",
            left_out=self.left_out,
            **results,
        )
