"""Finds the cues of a class: the recurring things that carry its evidence, wherever they stand in each picture.

A sample of the pictures suggests candidates and picks the most promising. Those are then erased from all pictures of
the class, beside a control. docs/methods.md explains the method.
"""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from vitdemo.data.labelled_pictures import LabelledPicture
from vitdemo.explaining.explanation import Explanation
from vitdemo.review.base_review import reported
from vitdemo.review.cue_candidates import Candidates, find_candidates
from vitdemo.review.erasures import Erasure, control_region
from vitdemo.review.finding_types import CropSource, Findings, Preview
from vitdemo.review.picture_reader import Reader
from vitdemo.review.shortcuts import evidence_on_grid, spread_over

if TYPE_CHECKING:
    from vitdemo.review.result import Review

MOST_CUES = 3
SAMPLE, FIRST_SAMPLE = 24, 8  # the pictures that suggest the candidates, and those that give the first crops
CROPS, CROP_PATCHES, CROP_PIXELS = 8, 5, 112  # the crops of a cue, and the side of each


@dataclass(frozen=True, repr=False, eq=False)
class Cue(Erasure):
    """A recurring thing in the pictures of a class. Its three reviews are of the pictures of that class."""

    kind = "cue"
    number: int  # It tells the cues of a class apart, and counts from 1.
    crops: list[Image.Image]  # from different pictures, the most typical first
    sources: list[CropSource]
    masks: dict[str, Tensor]  # for each file, [rows, cols], true where the cue was erased

    @property
    def title(self) -> str:
        return f"Cue {self.number} of {self.label}"

    @property
    def verdict(self) -> str:
        sizes = [size for mask in self.masks.values() if (size := int(mask.sum()))]
        where = f"It was found in {len(sizes)} of the pictures, on {sum(sizes) / max(1, len(sizes)):.0f} patches each."
        return f"{self._result('this cue')} {where}"

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"crops": [{"file": each.file, "box": each.box} for each in self.sources]}


class Sampled(NamedTuple):
    """What is kept of a picture of the sample."""

    picture: LabelledPicture
    place: int
    image: Image.Image
    features: Tensor  # [patches, D]
    evidence: Tensor  # [rows, cols]


def cue_steps(review: "Review", target: int) -> Iterator[Findings[Cue]]:
    """Yields the cues so far, after each picture or batch."""
    places, label = review.places_of(target), review.classes[target]
    before, reader, count = review.only(places), review.reader, len(places)
    cues, previews = list[Cue](), list[Preview]()
    # The work is counted in passes of the model, of which a class map takes about four.
    passes, all_passes = 0.0, 4 * min(count, SAMPLE) + count * (1 + 2 * MOST_CUES) + 1

    def step(status: str, more: float) -> Findings[Cue]:
        nonlocal passes
        passes += more
        return Findings(cues, min(passes / all_passes, 0.999), status, previews[len(cues) :])

    def scoring(masks: Sequence[Tensor]) -> Generator[Findings[Cue], None, "Review"]:
        holes = {picture.position: mask for picture, mask in zip(before.pictures, masks, strict=True)}
        steps, start = before.rescoring_steps(replace(reader, holes=(*reader.holes, holes))), passes
        return reported(steps, lambda done: step(f"Erasing cue {len(cues) + 1} of “{label}”…", start + done - passes))

    sample, chosen = list[Sampled](), spread_over(places, SAMPLE)
    for sampled in reader.map(partial(_sampled, review), chosen):
        sample.append(sampled)
        if len(sample) in (FIRST_SAMPLE, len(chosen)):
            features = torch.stack([each.features for each in sample])
            evidence = torch.stack([each.evidence.flatten() for each in sample])
            candidates = find_candidates(features, evidence)
            fits = candidates.fit(features)
            best = ((fits > 0) * evidence[:, None]).sum(dim=(0, 2)).argsort(descending=True)[:MOST_CUES].tolist()
            previews = [Preview(target, n, *_crops(sample, fits[:, each])) for n, each in enumerate(best, 1)]
        yield step(f"Looking at the pictures of “{label}”…", 4)

    found = []
    for masks in reader.map(partial(_masks_of, reader, candidates), before.pictures):
        found.append(masks[best])
        yield step(f"Finding the cues in the pictures of “{label}”…", 1)
    for index, preview in enumerate(previews):
        masks = [each[index] for each in found]
        after = yield from scoring(masks)
        control = yield from scoring([control_region(torch.zeros(mask.shape), mask) for mask in masks])
        by_file = {picture.name: mask for picture, mask in zip(before.pictures, masks, strict=True)}
        cues.append(Cue(target, before, after, control, preview.number, preview.crops, preview.sources, by_file))
    yield Findings(cues, tested=f"{len(cues)} recurring cues were erased from the {count:,} pictures of “{label}”.")


def _sampled(review: "Review", place: int) -> Sampled:
    explanation = review.reader.explain(picture := review.pictures[place])
    evidence = evidence_on_grid(explanation, int(review.scores.true_classes[place]))
    return Sampled(picture, place, explanation.image, _features(explanation), evidence)


def _features(explanation: Explanation) -> Tensor:
    """Returns the features two thirds of the way through the network, where they tell parts apart: [patches, D]."""
    model = explanation.model
    features = explanation.features(round(2 / 3 * model.family.layout.depth) - 1).permute(2, 0, 1)
    return F.adaptive_avg_pool2d(features, model.grid_at(model.patch_size)).flatten(1).T


def _masks_of(reader: Reader, candidates: Candidates, picture: LabelledPicture) -> Tensor:
    fits = candidates.fit(_features(reader.explain(picture)))
    return (fits > 0).unflatten(1, reader.model.grid_at(reader.model.patch_size))


def _crops(sample: list[Sampled], fits: Tensor) -> tuple[list[Image.Image], list[CropSource]]:
    """Cuts a crop around the best patch of each picture that fits best. `fits` is [pictures, patches]."""
    best, patches = fits.max(dim=1)
    crops, sources = [], []
    for index in best.argsort(descending=True, stable=True)[: min(CROPS, int((best > 0).sum()))].tolist():
        each = sample[index]
        (rows, cols), (width, height) = each.evidence.shape, each.image.size
        side, (row, col) = min(CROP_PATCHES, rows, cols), divmod(int(patches[index]), cols)
        top, left = (min(max(0, at - side // 2), length - side) for at, length in ((row, rows), (col, cols)))
        box = (left * width / cols, top * height / rows, (left + side) * width / cols, (top + side) * height / rows)
        crops.append(each.image.resize((CROP_PIXELS, CROP_PIXELS), box=box))
        sources.append(CropSource(each.picture.name, each.place, (left, top, left + side, top + side)))
    return crops, sources
