"""Suggests the cues of a class, by clustering the features of patches from a few of its pictures."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

SEEDS = 0.1  # Each picture gives this share of its patches for their evidence, and as many because they recur.
CLUSTERS, ROUNDS = 10, 8  # of k-means
NEAR_ENOUGH = 0.6  # A patch must reach this share of the cosine that its cluster's typical member has to the centre.
FEWEST_PICTURES = 2  # A candidate must be in this many pictures to count as recurring.
ALIKE = 0.45  # Clusters whose centres have this cosine are parts of one thing, as the sides of a frame are.


class Candidates(NamedTuple):
    """Clusters in the space of features. A candidate is one cluster, or several that are alike."""

    origin: Tensor  # [D]: the mean of the clustered features, from which directions are measured
    centres: Tensor  # [clusters, D]
    least: Tensor  # [clusters]: the cosine that a patch must reach
    members: Tensor  # [candidates, clusters]: true for each candidate's clusters

    def fit(self, features: Tensor) -> Tensor:
        """Returns [..., candidates, patches] for features [..., patches, D]. It is positive where a patch belongs."""
        cosines, nearest = (F.normalize(features - self.origin, dim=-1) @ self.centres.T).max(dim=-1)
        return (self.members.T[nearest] * cosines.where(cosines >= self.least[nearest], 0)[..., None]).mT


def find_candidates(features: Tensor, evidence: Tensor) -> Candidates:
    """Takes the features [pictures, patches, D] and the class maps [pictures, patches] of a few pictures.

    A class map can miss a plain frame or background, which acts on the other patches in the first layers. So the
    patches that recur most exactly are clustered together with those that have most evidence.
    """
    mean, count = features.mean(dim=(0, 1)), math.ceil(SEEDS * evidence.shape[1])
    directions, is_seed = F.normalize(features - mean, dim=-1), torch.zeros_like(evidence, dtype=torch.bool)
    for values in (evidence, _recurrence(directions)):
        is_seed.scatter_(1, values.topk(count, dim=1).indices, True)
    # A background that fills most of each picture is nearly the mean of all patches, and has no direction from there.
    origin = features[is_seed].mean(dim=0)
    centres = _k_means(seeds := F.normalize(features[is_seed] - origin, dim=-1))
    cosines, nearest = (seeds @ centres.T).max(dim=1)
    used = nearest.unique()
    typical = torch.stack([cosines[nearest == cluster].median() for cluster in used])
    # The parts of a mark are alike in how they differ from all patches, so clusters are grouped from that mean.
    from_mean = torch.stack([directions[is_seed][nearest == cluster].mean(dim=0) for cluster in used])
    return Candidates(origin, centres[used], NEAR_ENOUGH * typical, _groups(F.normalize(from_mean, dim=1)))


def most_promising(candidates: Candidates, masks: Tensor, costs: Tensor, most: int) -> list[int]:
    """Returns the indices of up to `most` candidates that share no cluster. `masks` is [pictures, candidates, patches].

    Erasing much costs much, so every second one is chosen by its cost for each patch. That keeps a small mark in.
    """
    is_open, chosen = masks.any(dim=2).sum(dim=0) >= FEWEST_PICTURES, list[int]()
    while len(chosen) < most and is_open.any():
        merits = costs / masks.sum(dim=(0, 2)) if len(chosen) % 2 else costs
        chosen.append(int(merits.where(is_open, -torch.inf).argmax()))
        is_open &= ~(candidates.members & candidates.members[chosen[-1]]).any(dim=1)
    return chosen


def _recurrence(directions: Tensor) -> Tensor:
    """Returns each patch's mean cosine with its best matches in a third of the pictures, [pictures, patches]."""
    best = torch.stack([(directions @ picture.T).amax(dim=-1) for picture in directions], dim=-1)
    return best.topk(math.ceil(len(directions) / 3), dim=-1).values.mean(dim=-1)


def _k_means(seeds: Tensor) -> Tensor:
    """Clusters unit vectors by their cosine. Each centre starts where they are dense, and far from the others."""
    cosines = seeds @ seeds.T
    density = cosines.topk(math.ceil(len(seeds) / CLUSTERS / 4), dim=1).values.mean(dim=1)
    starts = [int(density.argmax())]
    while len(starts) < CLUSTERS:
        starts.append(int((density - cosines[starts].amax(dim=0)).argmax()))
    centres = seeds[starts]
    for _ in range(ROUNDS):
        centres = F.normalize(torch.zeros_like(centres).index_add_(0, (seeds @ centres.T).argmax(dim=1), seeds), dim=1)
    return centres


def _groups(centres: Tensor) -> Tensor:
    """Returns each cluster alone, and each group that a chain of alike clusters joins: [candidates, clusters]."""
    alone = torch.eye(len(centres), dtype=torch.bool)
    joined = alone | (centres @ centres.T >= ALIKE)
    for _ in centres:
        joined = joined.float() @ joined.float() > 0
    return torch.cat([alone, joined]).unique(dim=0)
