"""Finds the pictures whose label disagrees with those of the pictures that are most like them.

docs/methods.md explains the method, and benchmarks/similar_pictures.py measures it.
"""

from collections.abc import Generator
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

MOST_NUMBERS = 2**22  # A step's largest tensor holds about this many, which is 16 MB.
SHRINKAGE = 10  # Whitening damps only the directions that have about this many times the mean variance, or more.
VOTERS = 128  # A label is compared with those of this many neighbours.
TEMPERATURE = 0.08  # of the softmax that turns the neighbours' cosines into votes
LEAST_VOTE = 0.03  # A class with this share of the votes has twice the evidence of one with none.
RIDGE = 2  # the penalty of the ridge regression
RIDGE_WEIGHT = 4  # how much the regression counts beside the vote
LEANING = 0.5  # The neighbours lean against a label if the other classes have more than this share of the evidence.
DOUBTFUL = 0.97  # From this share on, the label is doubtful.
VALUE_NEIGHBOURS = 10  # A regressor's true value is compared with the median of this many neighbours.
DOUBTFUL_DEVIATIONS = 4  # The value is doubtful if it is this many standard deviations away.


class Doubts(NamedTuple):
    """Each tensor has a row for each picture."""

    sizes: Tensor  # how strongly the neighbours disagree with the label, or 0 if they agree
    suggestions: Tensor  # the other class that the neighbours favour most, or the median of their values
    threshold: float  # A label is doubtful from this size on.
    outputs: Tensor | None = None  # for a regressor, the output that is furthest off


def class_doubt_steps(embeddings: Tensor, labels: Tensor) -> Generator[float, None, Doubts]:
    """Weighs the evidence that each picture's neighbours give for each class. Yields the share that is done."""
    sizes, suggestions, counts = torch.zeros(len(labels)), labels.clone(), labels.bincount()
    vectors, voters = (yield from _whitening_steps(embeddings)), min(VOTERS, len(labels) - 1)
    for places in _chunks(len(labels), max(len(labels), VOTERS * max(VOTERS, vectors.shape[1]))):
        cosines, neighbours = _nearest(vectors, places, voters)  # [chunk, voters]
        # A nearer neighbour has a larger vote. Ridge regression also gives each neighbour a weight, so that their sum
        # rebuilds the picture's vector. Neighbours that are alike then share one weight, rather than outvote the rest.
        near = vectors[neighbours]
        weights = torch.linalg.solve(near @ near.mT + RIDGE * torch.eye(voters), cosines)
        votes, fits = (
            torch.zeros(len(places), len(counts)).scatter_add_(1, labels[neighbours], each)
            for each in ((cosines / TEMPERATURE).softmax(dim=1), weights)
        )
        evidence = (1 + votes / LEAST_VOTE) * (RIDGE_WEIGHT * fits).exp()  # It is 1 for a class with no neighbour.
        own = labels[places, None]
        rivals = (evidence - 1).clamp_min(0).scatter(1, own, 0)
        sizes[places] = rivals.sum(dim=1) / (rivals.sum(dim=1) + evidence.gather(1, own)[:, 0])
        suggestions[places] = rivals.argmax(dim=1)
        yield (int(places[-1]) + 1) / len(labels)
    can_be_judged = counts[labels] > 1  # Nothing could support the only picture of a class.
    return Doubts(sizes.where(can_be_judged & (sizes > LEANING), 0), suggestions, DOUBTFUL)


def value_doubt_steps(embeddings: Tensor, values: Tensor) -> Generator[float, None, Doubts]:
    """Compares each picture's values, [pictures, outputs], with its neighbours'. Yields the share that is done."""
    medians = values.clone()
    if len(values) > 2 * VALUE_NEIGHBOURS:  # Of fewer pictures, the nearest ones are no longer near.
        vectors = yield from _whitening_steps(embeddings)
        for places in _chunks(len(values), len(values)):
            medians[places] = values[_nearest(vectors, places, VALUE_NEIGHBOURS)[1]].median(dim=1).values
            yield (int(places[-1]) + 1) / len(values)
    distances = (values - medians).abs()
    # For a normal distribution, these are two estimates of the standard deviation. Wrong values hardly move the first,
    # but it is 0 if most pictures have exactly their neighbours' value.
    by_median, by_mean = 1.4826 * distances.median(dim=0).values, 1.2533 * distances.mean(dim=0)
    sizes, outputs = (distances / by_median.where(by_median > 0, by_mean)).nan_to_num(0).max(dim=1)
    return Doubts(sizes, medians.gather(1, outputs[:, None])[:, 0], DOUBTFUL_DEVIATIONS, outputs)


def _whitening_steps(embeddings: Tensor) -> Generator[float, None, Tensor]:
    """Returns unit vectors without the embeddings' mean, and with their strongest directions damped."""
    count, width = embeddings.shape
    vectors, covariance = embeddings - embeddings.mean(dim=0), torch.zeros(width, width)
    for places in _chunks(count, 4 * width):
        covariance.addmm_(vectors[places].T, vectors[places])
        yield 0
    covariance.diagonal().add_(SHRINKAGE * covariance.diagonal().mean() + 1e-12)
    root = torch.linalg.cholesky(covariance, upper=True)
    for places in _chunks(count, 4 * width):
        vectors[places] = F.normalize(torch.linalg.solve_triangular(root, vectors[places], upper=True, left=False))
        yield 0
    return vectors


def _chunks(count: int, numbers_for_each: int) -> tuple[Tensor, ...]:
    return torch.arange(count).split(max(1, MOST_NUMBERS // numbers_for_each))


def _nearest(vectors: Tensor, places: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Returns the cosines and the indices of the other pictures that are nearest to each of these."""
    return (vectors[places] @ vectors.T).scatter_(1, places[:, None], -torch.inf).topk(count)
