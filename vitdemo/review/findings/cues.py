"""Finds the cues of a class: the recurring things that carry its evidence, wherever they stand in each picture.

A sample of the pictures suggests candidates and picks the most promising. Those are then erased from all pictures of
the class, beside a control. docs/methods.md explains the method.
"""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from vitdemo.explaining.explanation import explanation_of
from vitdemo.explaining.preparing import Prepared
from vitdemo.pictures.edits import EditGrid, erase
from vitdemo.pictures.framing import square_around
from vitdemo.review.findings.cue_candidates import Candidates, find_candidates, most_promising
from vitdemo.review.findings.erasures import Erasure, control_region
from vitdemo.review.findings.finding_types import CropSource, Findings, Preview
from vitdemo.review.findings.shortcuts import evidence_on_grid, spread_over
from vitdemo.review.scoring.picture_reader import Holes
from vitdemo.review.steps import reported
from vitdemo.text import quoted

if TYPE_CHECKING:
    from vitdemo.review.result import Review

MOST_CUES = 3
SAMPLE, FIRST_SAMPLE = 20, 8  # the pictures that suggest the candidates, and those that give the first crops
TRIAL_PICTURES = 10  # Every candidate is erased from this many pictures of the sample, to pick the most promising.
PASSES_FOR_A_SAMPLED, PASSES_FOR_A_TRIAL = 5, 12  # about what each such picture costs, for the progress
BACKGROUND_FROM = 0.4  # A cue that covers this share of a picture is taken for its background.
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
        return f"Cue {self.number} of “{self.label}”"

    @property
    def subject(self) -> str:
        return f"cue {self.number} of “{self.label}”"

    @property
    def verdict(self) -> str:
        sizes = [size for mask in self.masks.values() if (size := int(mask.sum()))]
        where = f"It was found in {len(sizes)} of the pictures, on about {round(fmean(sizes))} of their patches."
        if any(map(_fills_most, self.masks.values())):
            where += " Where it fills most of a picture, the control erases all the other patches."
        return f"{self._result('this cue erased')} {where}"

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"crops": [{"file": each.file, "box": each.box} for each in self.sources]}


class Sampled(NamedTuple):
    """What is kept of a picture of the sample."""

    place: int
    prepared: Prepared
    features: Tensor  # [patches, D]
    evidence: Tensor  # [rows, cols]


def passes_for_cues(pictures: int) -> int:
    """Estimates how many passes of the model the cues of a class take."""
    sampling = PASSES_FOR_A_SAMPLED * min(pictures, SAMPLE) + PASSES_FOR_A_TRIAL * min(pictures, TRIAL_PICTURES)
    return sampling + pictures * (1 + 2 * MOST_CUES)


def cue_steps(review: "Review", target: int) -> Iterator[Findings[Cue]]:
    """Yields the cues so far, after each picture or batch."""
    review.reader.check_model()
    return _CueSearch(review, target).steps()


class _CueSearch:
    """The search for one class. Each stage is a generator that yields the cues so far, and returns its result."""

    def __init__(self, review: "Review", target: int) -> None:
        self.review, self.target, self.reader, self.label = review, target, review.reader, review.classes[target]
        self.places, self.grid = review.places_of(target), review.model.grid_at(review.model.patch_size)
        self.before = review.only(self.places)
        self.sample, self.previews, self.cues, self.passes = list[Sampled](), list[Preview](), list[Cue](), 0

    def steps(self) -> Iterator[Findings[Cue]]:
        candidates = yield from self._sampling()
        candidates = yield from self._trials(candidates)
        masks, controls = yield from self._locating(candidates)
        for index, preview in enumerate(self.previews):
            own = [each[index] for each in masks]
            after = yield from self._erasing(own)
            control = yield from self._erasing(each[index] for each in controls)
            by_file = {picture.name: mask for picture, mask in zip(self.before.pictures, own, strict=True)}
            shown = preview.number, preview.crops, preview.sources
            self.cues.append(Cue(self.target, self.before, after, control, *shown, by_file))
        tested = f"{cues_tested(len(self.cues), [self.label])}. Colour and sharpness were not changed."
        yield Findings(self.review, self.target, self.cues, tested=tested)

    def _step(self, status: str, passes: int) -> Findings[Cue]:
        self.passes += passes
        done = self.passes / (passes_for_cues(len(self.places)) + 1)
        return Findings(self.review, self.target, self.cues, done, status, self.previews[len(self.cues) :])

    def _sampling(self) -> Generator[Findings[Cue], None, Candidates]:
        """Returns the candidates. Until they have been tried, those with most evidence are shown."""
        places = spread_over(self.places, SAMPLE)
        for sampled in self.reader.map(self._sampled, places):
            self.sample.append(sampled)
            if len(self.sample) in (FIRST_SAMPLE, len(places)):
                features = torch.stack([each.features for each in self.sample])
                evidence = torch.stack([each.evidence.flatten() for each in self.sample])
                candidates = find_candidates(features, evidence)
                self._choose(candidates, ((candidates.fit(features) > 0) * evidence[:, None]).sum(dim=(0, 2)))
            yield self._step(f"Looking at the pictures of “{self.label}”…", PASSES_FOR_A_SAMPLED)
        return candidates

    def _sampled(self, place: int) -> Sampled:
        prepared = self.reader.prepare(self.review.pictures[place])
        explanation = explanation_of(prepared.run(self.reader.edits))
        evidence = evidence_on_grid(explanation, int(self.review.scores.true_classes[place]))
        edited = prepared._replace(picture=explanation.image, pixels=explanation.pixels)
        return Sampled(place, edited, self._features(edited), evidence)

    @torch.inference_mode()
    def _features(self, edited: Prepared) -> Tensor:
        """Returns the features of the middle layer, [patches, D]. Later ones mix in too much of the whole picture."""
        model, pixels, intervention = edited.model, edited.pixels[None], self.reader.edits.intervention
        layers = model.family.features(model.network, pixels, edited.grid, intervention, None)
        middle = layers[(len(layers) - 1) // 2].float().cpu().T.unflatten(1, edited.grid)
        return F.adaptive_avg_pool2d(middle, self.grid).flatten(1).T

    def _trials(self, candidates: Candidates) -> Generator[Findings[Cue], None, Candidates]:
        """Erases every candidate from a few pictures, and returns those that cost most."""
        costs = torch.zeros(len(candidates.members))
        for own in self.reader.map(partial(self._costs, candidates), spread_over(self.sample, TRIAL_PICTURES)):
            costs += own
            yield self._step(f"Trying what recurs in “{self.label}”…", PASSES_FOR_A_TRIAL)
        return self._choose(candidates, costs)

    def _costs(self, candidates: Candidates, sampled: Sampled) -> Tensor:
        """Returns how much of the true class's log-odds this picture loses without each candidate."""
        masks, (model, _, pixels, grid, _) = self._masks(candidates, sampled.features), sampled.prepared
        is_here, truth = masks.flatten(1).any(dim=1), int(self.review.scores.true_classes[sampled.place])
        versions = [pixels, *(erase(pixels, mask) for mask in masks[is_here])]
        run = partial(model.logits, grid=grid, intervention=self.reader.edits.intervention)
        logits = torch.cat([run(torch.stack(list(batch))) for batch in self.reader.batches(versions)]).float().cpu()
        odds = logits[:, truth] - logits.index_fill(1, torch.tensor(truth), -torch.inf).logsumexp(dim=1)
        return torch.zeros(len(masks)).masked_scatter(is_here, odds[0] - odds[1:])

    def _masks(self, candidates: Candidates, features: Tensor) -> Tensor:
        """Returns [candidates, rows, cols]. A background is grown by a patch, since its rim looks like the object."""
        masks = (candidates.fit(features) > 0).unflatten(1, self.grid).float()
        is_background = masks.mean(dim=(1, 2), keepdim=True) >= BACKGROUND_FROM
        return F.max_pool2d(masks, 3, stride=1, padding=1).where(is_background, masks) > 0

    def _choose(self, candidates: Candidates, costs: Tensor) -> Candidates:
        """Returns the most promising candidates, and shows their crops."""
        fits = candidates.fit(torch.stack([each.features for each in self.sample]))
        chosen = most_promising(candidates, fits > 0, costs, MOST_CUES)
        self.previews = [
            Preview(self.target, number, *self._crops(fits[:, index])) for number, index in enumerate(chosen, start=1)
        ]
        return candidates._replace(members=candidates.members[chosen])

    def _crops(self, fits: Tensor) -> tuple[list[Image.Image], list[CropSource]]:
        """Cuts a crop around the best patch of each of the pictures that fit best. `fits` is [pictures, patches]."""
        (best, patches), (rows, cols) = fits.max(dim=1), self.grid
        crops, sources, side = [], [], min(CROP_PATCHES, rows, cols)
        for index in best.argsort(descending=True, stable=True)[: min(CROPS, int((best > 0).sum()))].tolist():
            place, picture = self.sample[index].place, self.sample[index].prepared.picture
            top, left = square_around(int(patches[index]), side, self.grid)
            x, y, right, bottom = picture.width / cols, picture.height / rows, left + side, top + side
            box = left * x, top * y, min(right * x, picture.width), min(bottom * y, picture.height)
            crops.append(picture.resize((CROP_PIXELS, CROP_PIXELS), box=box))
            sources.append(CropSource(self.review.pictures[place].name, place, (left, top, right, bottom)))
        return crops, sources

    def _locating(self, candidates: Candidates) -> Generator[Findings[Cue], None, tuple[list[Tensor], list[Tensor]]]:
        """Returns the masks, [cues, rows, cols], of every picture of the class, and those of the controls."""
        known, masks, controls = {each.place: each.features for each in self.sample}, list[Tensor](), list[Tensor]()

        def masks_of(place: int) -> Tensor:
            if place in known:
                return self._masks(candidates, known[place])
            prepared = self.reader.prepare(self.review.pictures[place])
            pixels = self.reader.edits.apply(prepared.pixels, EditGrid(prepared.grid, prepared.patch_size))
            return self._masks(candidates, self._features(prepared._replace(pixels=pixels)))

        for own in self.reader.map(masks_of, self.places if self.previews else []):
            controls.append(torch.stack([_control_of(mask, self.places[len(masks)]) for mask in own]))
            masks.append(own)
            yield self._step(f"Finding the cues in all pictures of “{self.label}”…", 1)
        return masks, controls

    def _erasing(self, masks: Iterable[Tensor]) -> Generator[Findings[Cue], None, "Review"]:
        holes = Holes({picture.position: mask for picture, mask in zip(self.before.pictures, masks, strict=True)})
        steps, start = self.before.rescoring_steps(replace(self.reader, holes=(*self.reader.holes, holes))), self.passes
        status = f"Erasing cue {len(self.cues) + 1} of “{self.label}”…"
        return reported(steps, lambda done: self._step(status, start + done - self.passes))


def _fills_most(mask: Tensor) -> bool:
    return 2 * int(mask.sum()) > mask.numel()


def _control_of(mask: Tensor, seed: int) -> Tensor:
    """Returns a cue's control. Most pictures have no class map, so noise chooses among the free places."""
    if _fills_most(mask):  # Wherever it was moved, it would erase most of the cue again.
        return ~mask
    return control_region(torch.rand(mask.shape, generator=torch.Generator().manual_seed(seed)), mask)


def cues_tested(count: int, labels: list[str]) -> str:
    if not count:
        return f"Nothing recurs in enough pictures of {quoted(labels)} to be tested"
    cues, were = ("cue", "was") if count == 1 else ("cues", "were")
    return f"{count} recurring {cues} of {quoted(labels)} {were} erased"
