"""Fits a linear classifier to frozen features by ridge regression, which needs no gradient descent.

Ridge regression gives its leave-one-out errors in closed form, and those choose the penalty and the logits' scale.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import torch
import torch.nn.functional as F
from torch import Tensor

PENALTIES = (0.01, 0.03, 0.1, 0.3, 1, 3)  # in units of ten times the features' mean squared length
SHARPNESS = (2, 3, 4, 6, 8, 10, 12, 16)  # factors from the regression's outputs to logits
SOFTENINGS = (1, 0.7, 0.5)  # the shares of its sharpness that a head may keep after `calibrated_on`
UNEVEN = 1.5  # Classes are unbalanced if the largest has this many times the pictures of the smallest.


@dataclass(frozen=True)
class Ridge:
    weight: Tensor  # [classes, F]
    bias: Tensor
    sharpness: float  # the factor from SHARPNESS that the weight and the bias include
    # These two are leave-one-out estimates, in which every class has the same weight.
    loss: float
    accuracy: float

    def __call__(self, features: Tensor) -> Tensor:
        return F.linear(features, self.weight, self.bias)

    def no_sharper_than(self, sharpness: float) -> "Ridge":
        """Returns a head that predicts the same classes, with less confidence if its own sharpness is higher."""
        share = min(1, sharpness / self.sharpness)
        return replace(self, weight=share * self.weight, bias=share * self.bias, sharpness=share * self.sharpness)

    def calibrated_on(self, features: Tensor, labels: Tensor) -> "Ridge":
        """Lowers the head's confidence as far as that lowers its loss on these pictures (temperature scaling)."""
        class_weights = 1 / labels.bincount(minlength=len(self.bias)).clamp_min(1)
        heads = (self.no_sharper_than(share * self.sharpness) for share in SOFTENINGS)
        return min(heads, key=lambda head: float(F.cross_entropy(head(features), labels, class_weights)))

    def as_weights(self, distilled: bool) -> dict[str, Tensor]:
        """Returns the weights under a ViT's names.

        DeiT averages two heads, each of which reads half of the features.
        """
        names, weights = ("head", "head_dist")[: 1 + distilled], dict[str, Tensor]()
        for name, half in zip(names, self.weight.chunk(len(names), dim=1), strict=True):
            weights |= {f"{name}.weight": half * len(names), f"{name}.bias": self.bias}
        return weights


def fit_ridge(features: Tensor, labels: Tensor, classes: int) -> Ridge:
    """Fits a head to features, [pictures, F].

    Pictures of rare classes weigh more, so that all classes count equally.
    """
    features, targets = features.double(), F.one_hot(labels, classes).double()
    shares = 1 / labels.bincount()[labels].double()
    shares /= shares.sum()  # [pictures]
    is_uneven = shares.max() > UNEVEN * shares.min()
    centre, prior = shares @ features, shares @ targets
    # Weighted least squares is ordinary least squares on rows that are scaled by this.
    scale = (len(labels) * shares).sqrt()[:, None]
    u, s, vh = torch.linalg.svd(scale * (features - centre), full_matrices=False)
    projected, unit = u.T @ (scale * (targets - prior)), s.square().sum() / len(features) * 10 + 1e-9

    def solve(penalty: float) -> Iterator[Ridge]:
        kept = s**2 / (s**2 + penalty * unit)
        leverage = u.square() @ kept + shares
        errors = targets - prior - u @ (kept[:, None] * projected) / scale
        unseen = targets - errors / (1 - leverage).clamp_min(1e-9)[:, None]
        weight = (vh.T @ ((s / (s**2 + penalty * unit))[:, None] * projected)).T
        for sharpness in SHARPNESS:
            offsets = _fair_offsets(sharpness * unseen, shares, prior) if is_uneven else 0
            logits, bias = sharpness * unseen + offsets, sharpness * (prior - weight @ centre) + offsets
            loss = float(shares @ F.cross_entropy(logits, labels, reduction="none"))
            accuracy = float(shares @ (logits.argmax(dim=1) == labels).double())
            yield Ridge((sharpness * weight).float(), bias.float(), sharpness, loss, accuracy)

    return min(chain.from_iterable(map(solve, PENALTIES)), key=lambda head: head.loss)


def _fair_offsets(logits: Tensor, shares: Tensor, prior: Tensor) -> Tensor:
    """Returns an offset for each class's logit, with which every class is predicted as often as it should be.

    A head overfits the few pictures of a rare class, and so gives new pictures of that class too low a score.
    """
    offsets = torch.zeros_like(prior)
    for _ in range(8):
        offsets += ((prior + 1e-9) / (shares @ (logits + offsets).softmax(dim=1) + 1e-9)).log()
    return offsets
