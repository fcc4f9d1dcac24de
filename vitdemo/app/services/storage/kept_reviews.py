"""Keeps the reviews of visitors' folders, and what was computed from them."""

from dataclasses import dataclass, field
from typing import NamedTuple

import cachetools

from vitdemo.app import limits
from vitdemo.app.services.result_cache import ResultCache
from vitdemo.model.loaded import Model
from vitdemo.review.evaluating import AnyReview
from vitdemo.review.reporting.encoded_findings import EncodedFindings
from vitdemo.review.similar.similar_pictures import EmbeddedPictures


class ReviewKey(NamedTuple):
    """Says what a review is of. Only the visitor who sent a folder knows its name, so nobody else can ask for it."""

    folder: str
    model: Model
    is_training: bool  # whether the pictures are the model's training pictures
    table: str  # how a table of labels is read, as JSON
    training: str | None = None  # a second folder that is searched from this review
    training_table: str = ""


@dataclass
class KeptReview:
    review: AnyReview
    has_training_split: bool
    pictures: int  # in the folders that it is about. Its memory grows with these.
    findings: cachetools.LRUCache[int, EncodedFindings] = field(  # by class
        default_factory=lambda: cachetools.LRUCache(limits.CLASSES_WITH_FINDINGS)
    )
    training: EmbeddedPictures | None = None


class KeptReviews(ResultCache[KeptReview]):
    def __init__(self) -> None:
        super().__init__(limits.REVIEWED_PICTURES, lambda kept: max(kept.pictures, limits.PICTURES_OF_A_SMALL_REVIEW))
