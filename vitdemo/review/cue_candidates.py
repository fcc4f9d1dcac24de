"""Finds the things that recur in a class's pictures, by clustering the features of the patches with most evidence."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

CLUSTERS = 8
STRONGEST = 0.1  # the share of each picture's patches that are clustered
ROUNDS = 10  # of k-means


class Candidates(NamedTuple):
    """Each candidate is a direction in the space of features. A patch belongs to the nearest, if it is near."""

    mean: Tensor  # [D]: the mean feature, from which the directions are measured
    centres: Tensor  # [candidates, D]
    least: Tensor  # [candidates]: the cosine that a patch must reach

    def fit(self, features: Tensor) -> Tensor:
        """Returns [..., candidates, patches] for features [..., patches, D]. It is positive where a patch belongs."""
        cosines = F.normalize(features - self.mean, dim=-1) @ self.centres.T
        is_nearest = cosines == cosines.amax(dim=-1, keepdim=True)
        return torch.where(is_nearest & (cosines >= self.least), cosines, 0).mT


def find_candidates(features: Tensor, evidence: Tensor) -> Candidates:
    """Takes the features [pictures, patches, D] and the class maps [pictures, patches] of a few pictures."""
    mean = features.mean(dim=(0, 1))
    strongest = evidence.topk(math.ceil(STRONGEST * evidence.shape[1]), dim=1).indices
    tokens = F.normalize(features.take_along_dim(strongest[..., None], dim=1).flatten(0, 1) - mean, dim=1)
    centres = tokens[torch.linspace(0, len(tokens) - 1, CLUSTERS).long()]
    for _ in range(ROUNDS):
        nearest = (tokens @ centres.T).argmax(dim=1)
        centres = F.normalize(torch.zeros_like(centres).index_add_(0, nearest, tokens), dim=1)
    return Candidates(mean, centres, torch.full((CLUSTERS,), 0.35))
