"""A random permutation that depends only on its seed, and leaves torch's global generator alone."""

import torch
from torch import Tensor


def shuffled(count: int, seed: int) -> Tensor:
    return torch.randperm(count, generator=torch.Generator().manual_seed(seed))
