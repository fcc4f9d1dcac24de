"""Seeds training without disturbing the random numbers of the program that called it."""

from contextlib import AbstractContextManager

import torch


def restoring_generators(device: torch.device) -> AbstractContextManager[None]:
    """Restores the generators of the CPU and of `device` when the block ends."""
    return torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type)


def seed_generators(seed: int, device: torch.device) -> None:
    """Seeds the generators of the CPU and of `device`. `torch.manual_seed` would seed every other GPU too."""
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.get_device_module(device).set_rng_state(torch.Generator(device).manual_seed(seed).get_state(), device)
