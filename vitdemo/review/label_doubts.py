"""Finds the pictures whose label disagrees with those of the pictures that are most like them."""

from collections.abc import Generator, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

NEIGHBOURS = 10
MOST_SIMILARITIES = 2**22  # at a time, which is 16 MB
DOUBTFUL_LEAD = 0.5  # A class is doubtful if another one leads it by this share of the votes.
DOUBTFUL_DEVIATIONS = 4  # A value is doubtful if it is this many standard deviations from its neighbours' median.


class Doubts(NamedTuple):
    """Each tensor has a row for each picture."""

    sizes: Tensor  # It is above 0 where the neighbours disagree with the label.
    suggestions: Tensor  # the class that the neighbours favour, or the median of their values
    threshold: float  # A label is doubtful from this size on.


def class_doubt_steps(embeddings: Tensor, labels: Tensor) -> Generator[float, None, Doubts]:
    """Lets each picture's neighbours vote. Yields the share that is done."""
    sizes, suggestions = torch.zeros(len(labels)), labels.clone()
    for places, _, neighbours in _neighbours(embeddings):
        votes = torch.zeros(len(places), int(labels.max()) + 1)
        votes.scatter_add_(1, labels[neighbours], torch.full(neighbours.shape, 1 / NEIGHBOURS))
        own = votes.gather(1, labels[places, None])[:, 0]
        best, suggestions[places] = votes.scatter(1, labels[places, None], 0).max(dim=1)
        sizes[places] = best - own
        yield (int(places[-1]) + 1) / len(labels)
    return Doubts(sizes, suggestions, DOUBTFUL_LEAD)


def value_doubt_steps(embeddings: Tensor, values: Tensor) -> Generator[float, None, tuple[Doubts, Tensor]]:
    """Compares each picture's values, [pictures, outputs], with its neighbours'. Yields the share that is done.

    It returns the doubts about the output that is furthest off in each picture, and the indices of those outputs.
    """
    medians = values.clone()
    for places, _, neighbours in _neighbours(embeddings):
        medians[places] = values[neighbours].median(dim=1).values
        yield (int(places[-1]) + 1) / len(values)
    distances = (values - medians).abs()
    # For a normal distribution, these are two estimates of the standard deviation. Wrong values hardly move the first,
    # but it is 0 if most pictures have exactly their neighbours' value.
    by_median, by_mean = 1.4826 * distances.median(dim=0).values, 1.2533 * distances.mean(dim=0)
    sizes, outputs = (distances / by_median.where(by_median > 0, by_mean)).nan_to_num(0).max(dim=1)
    return Doubts(sizes, medians.gather(1, outputs[:, None])[:, 0], DOUBTFUL_DEVIATIONS), outputs


def _neighbours(embeddings: Tensor) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Yields a chunk of pictures' indices, and the cosines and indices of the other pictures that are nearest."""
    count = len(embeddings)
    if count <= NEIGHBOURS:
        return
    for places in torch.arange(count).split(max(1, MOST_SIMILARITIES // count)):
        cosines = (embeddings[places] @ embeddings.T).scatter_(1, places[:, None], -torch.inf)
        yield places, *cosines.topk(NEIGHBOURS)
