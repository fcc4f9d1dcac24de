"""Compares two models on the same pictures: which were fixed, which were broken, and whether that could be chance."""

import math
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from vitdemo.data.labelled_pictures import left_out_by_name
from vitdemo.errors import InputError
from vitdemo.text import number_text, quoted

CHANCE = 0.05  # A difference counts as more than chance if its p-value is below this.
EXACT_UP_TO = 14  # The permutation test tries all cases for up to this many pictures.
DRAWS = 9999  # For more pictures, it draws this many cases at random.
SAME_PICTURE = 0.6  # Thumbnails of two crops of one picture correlate at least this much, in the median.
_ADVICE = "Evaluate both models on the same data."


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Outcomes:
    """What a comparison needs of a classifier's or a regressor's review, with a row for each picture."""

    files: list[str]
    truths: list[Hashable]  # the data's own labels, which do not depend on the model's order of classes
    contents: list[int]  # the hashes of the files, or of the pixels
    sketches: Tensor  # thumbnails of what the model read
    is_transformed: bool  # A data set's transform has prepared the pixels for this model.
    is_training: bool  # The model was trained on these pictures.
    left_out: list[str]
    answers: list[str]  # as they are shown
    errors: Tensor  # [pictures, outputs]: a regressor's absolute errors, or 1 for a wrong class and 0 for the right one
    outputs: tuple[str, ...] = ()  # the names of a regressor's outputs, in the order of `errors`
    spreads: Tensor | None = None  # [outputs]: the standard deviations of a regressor's true values


@dataclass(frozen=True, repr=False, kw_only=True)
class ReviewComparison:
    """How the answers changed from one model to another, on the pictures that both scored."""

    fixed: list[str]  # These were wrong before and are right after. A regressor's error fell, the most first.
    broken: list[str]  # the reverse
    fixed_places: list[tuple[int, int]]  # each one's index in the review before, and in the review after
    broken_places: list[tuple[int, int]]
    pictures: int
    not_compared: int  # the pictures that only one of the two reviews scored
    measure: str  # "accuracy" or "mean absolute error"
    before: float
    after: float
    p_value: float  # how often two equally good models would differ at least this much
    is_better: bool
    notes: list[str]  # sentences that a reader should know before trusting the result

    def __repr__(self) -> str:
        return f"<{self.verdict}>"

    @property
    def is_significant(self) -> bool:
        """Whether the difference is more than chance."""
        return self.p_value < CHANCE

    @property
    def verdict(self) -> str:
        fixed, broken, scores = len(self.fixed), len(self.broken), (self.before, self.after)
        if self.measure == "accuracy":
            (before, after), test = (f"{each:.1%}" for each in scores), "McNemar’s exact test"
            changes = f"The second model fixes {fixed:,} of them, and breaks {broken:,}."
        else:
            (before, after), test = map(number_text, scores), "a paired permutation test"
            changes = f"The error falls for {fixed:,} of them, and rises for {broken:,}."
        p_value = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.2g}"
        if self.is_significant:
            meaning = f"The second model is {'better' if self.is_better else 'worse'} here by more than chance"
        else:
            meaning = "Chance alone could give this difference, so these pictures do not show which model is better"
        result = f"{changes} {meaning} ({p_value} by {test})."
        sentences = [
            f"On the same {self.pictures:,} pictures, the {self.measure} goes from {before} to {after}.",
            result if fixed or broken else "No picture is better or worse, so they do not tell the models apart.",
        ]
        return " ".join([*sentences, *self.notes])

    def to_dict(self) -> dict[str, Any]:
        keys = "measure", "before", "after", "pictures", "not_compared", "p_value", "is_significant", "verdict"
        return {key: getattr(self, key) for key in (*keys, "fixed", "broken")}


def compare_outcomes(before: Outcomes, after: Outcomes) -> ReviewComparison:
    if bool(before.outputs) != bool(after.outputs):
        raise InputError("A classifier cannot be compared with a regressor.")
    if before.outputs != after.outputs and max(len(before.outputs), len(after.outputs)) > 1:
        raise InputError(f"One model predicts {quoted(before.outputs)}, and the other {quoted(after.outputs)}.")
    if not (before.errors.isfinite().all() and after.errors.isfinite().all()):
        raise InputError("The errors cannot be compared, because some of a model’s predictions are not numbers.")
    pairs = _paired(before, after)
    old, new = before.errors[[first for first, _ in pairs]], after.errors[[second for _, second in pairs]]
    if before.spreads is not None and after.spreads is not None:
        # Outputs may have different units, so each one's errors count in standard deviations of its true values.
        gains, scores = ((old - new) / (before.spreads + after.spreads)).sum(dim=1), (old.mean(), new.mean())
        p_value = paired_permutation_test(gains)
    else:
        gains, scores = (old - new)[:, 0], ((1 - old).mean(), (1 - new).mean())
        p_value = mcnemar_test(int((gains > 0).sum()), int((gains < 0).sum()))
    largest_first = gains.abs().argsort(descending=True, stable=True)
    fixed, broken = ([pairs[at] for at in largest_first[sign * gains[largest_first] > 0].tolist()] for sign in (1, -1))
    not_compared = len(before.files) + len(after.files) - 2 * len(pairs)
    return ReviewComparison(
        fixed=[before.files[place] for place, _ in fixed],
        broken=[before.files[place] for place, _ in broken],
        fixed_places=fixed,
        broken_places=broken,
        pictures=len(pairs),
        not_compared=not_compared,
        measure="mean absolute error" if before.outputs else "accuracy",
        before=float(scores[0]),
        after=float(scores[1]),
        p_value=p_value,
        is_better=bool(gains.sum() > 0),
        notes=_notes(before, after, not_compared),
    )


def _notes(before: Outcomes, after: Outcomes, not_compared: int) -> list[str]:
    notes = []
    if before.is_training or after.is_training:
        who = "The first model was" if before.is_training else "The second model was"
        who = "Both models were" if before.is_training and after.is_training else who
        notes.append(f"{who} trained on these pictures, so this says little about new ones.")
    if len(before.outputs) > 1:
        notes.append("The test counts each output’s errors in standard deviations of its true values.")
    if not_compared:
        notes.append(
            f"The comparison leaves out the pictures that only one of the models scored, {not_compared:,} in all."
        )
    return notes


def mcnemar_test(fixed: int, broken: int) -> float:
    """Returns the two-sided p-value of McNemar's exact test.

    If two models are equally good, each picture that only one gets right is a toss of a fair coin between them.
    """
    tosses = fixed + broken
    heads = torch.arange(min(fixed, broken) + 1, dtype=torch.float64)
    log_ways = math.lgamma(tosses + 1) - (heads + 1).lgamma() - (tosses - heads + 1).lgamma()
    return min(1, 2 * float((log_ways - tosses * math.log(2)).exp().sum()))


def paired_permutation_test(gains: Tensor) -> float:
    """Returns the two-sided p-value of the mean of the pictures' gains.

    If two models are equally good, each gain is as likely to have the other sign.
    """
    gains = gains[gains != 0]
    observed = gains.sum().abs() - 1e-9 * gains.abs().sum()  # The margin keeps rounding from breaking a tie.
    if len(gains) <= EXACT_UP_TO:
        signs = (torch.arange(2 ** len(gains))[:, None] >> torch.arange(len(gains)) & 1) * 2 - 1
        return float(((signs.double() @ gains).abs() >= observed).double().mean())
    generator, as_large = torch.Generator().manual_seed(0), 0
    for draws in torch.arange(DRAWS).split(max(1, 2**20 // len(gains))):
        signs = torch.randint(2, (len(draws), len(gains)), generator=generator, dtype=torch.float64) * 2 - 1
        as_large += int(((signs @ gains).abs() >= observed).sum())
    return (as_large + 1) / (DRAWS + 1)


def _paired(before: Outcomes, after: Outcomes) -> list[tuple[int, int]]:
    """Returns each shared picture's index in both reviews. It refuses reviews of different data.

    A picture is known by its content and its label. If each model has its own transform, it is known by its name.
    """
    by_name = before.is_transformed or after.is_transformed
    ours, theirs = (_places(each, by_name) for each in (before, after))
    for one, other, own, others in ((before, after, ours, theirs), (after, before, theirs, ours)):
        left_out = left_out_by_name(other.left_out)
        for key, place in own.items():
            if key not in others and one.files[place] not in left_out:
                file = one.files[place]
                has = "has another picture or label" if file in other.files else "lacks it"
                raise InputError(
                    f"The reviews are of different data: one has {quoted([file])}, and the other {has}. {_ADVICE}"
                )
    pairs = [(place, theirs[key]) for key, place in ours.items() if key in theirs]
    if not pairs:
        raise InputError("No picture was scored in both reviews, since each left out those that the other scored.")
    if by_name and not _look_alike(before, after, pairs):
        raise InputError(f"The reviews are of different data: the same names stand for other pictures. {_ADVICE}")
    return pairs


def _places(outcomes: Outcomes, by_name: bool) -> dict[Hashable, int]:
    """Returns the index of each picture, under a key that the other review has for the same picture."""
    places, uses = dict[Hashable, int](), Counter[Hashable]()
    identities = outcomes.files if by_name else outcomes.contents
    for place, key in enumerate(zip(identities, outcomes.truths, strict=True)):
        places[key, uses[key]] = place
        uses[key] += 1
    return places


def _look_alike(before: Outcomes, after: Outcomes, pairs: list[tuple[int, int]]) -> bool:
    """Says whether the pairs whose pixels differ could be two crops of the same pictures."""
    if not (differing := [(one, other) for one, other in pairs if before.contents[one] != after.contents[other]]):
        return True
    firsts, seconds = map(list, zip(*differing, strict=True))
    ours, theirs = (
        each.float() - each.float().mean(1, True) for each in (before.sketches[firsts], after.sketches[seconds])
    )
    return bool(F.cosine_similarity(ours, theirs).median() >= SAME_PICTURE)
