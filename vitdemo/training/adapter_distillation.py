"""Trains adapters, with which a model gives at another patch size the answers that it gives at its own.

This is distillation with the model as its own teacher, so the photos need no labels.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vitdemo.errors import InputError, check_choice
from vitdemo.loading.load import load_plain
from vitdemo.model.adapters import Adapters, adaptable_weights, changed_by, weights_digest
from vitdemo.model.loaded import Model
from vitdemo.model.query_scaling import sharpened
from vitdemo.model.traced_vit import TracedViT
from vitdemo.pictures.framing import Grid, whole_grid

LEARNING_RATE = 3e-3  # It is relative to each weight's typical size.
SUMMARY_WEIGHT = 3  # This weighs the embeddings' distance against the KL divergence of the probabilities.
CROPS_FOR_SMALLER_PATCHES = 2  # Smaller patches make each crop so costly that a step uses only this many.


class Answers(NamedTuple):
    logits: Tensor  # [B, classes]
    summary: Tensor  # [B, D]: the embedding that the classifier reads


def sizes_to_adapt(model: Model, wanted: Sequence[int]) -> list[int]:
    """Checks and returns the wanted patch sizes. If none is wanted, it returns those larger than the model's own."""
    own = model.vit.config.patch_size
    if model.task.gives_values:
        raise InputError(f"{model.title} is a regressor, and vitdemo trains adapters only for other models.")
    if model.vit.config.image_width:
        raise InputError(f"{model.title} takes pictures that are not square, and adapters are made for square ones.")
    if not (sizes := sorted(set(wanted)) or [size for size in model.patch_sizes if size > own]):
        raise InputError(f"{model.title} runs at no patch size above its own, {own}, so there is nothing to adapt.")
    for size in sizes:
        check_choice("patch size to adapt to", size, tuple(each for each in model.patch_sizes if each != own))
    return sizes


def make_adapters(teacher: Model, sizes: list[int], batches: Iterable[Tensor], steps: int) -> Adapters:
    """Trains an adapter for each patch size. They train together, so that they share the teacher's pass."""
    network = _frozen_copy(teacher)
    students = [Student(network, size, steps, teacher.precision == "bf16") for size in sizes]
    for step, pixels in zip(range(steps), batches, strict=False):
        counts = {student: student.crops_in(step, len(pixels)) for student in students}
        if most := max(counts.values()):
            wanted = _teachers_answers(teacher, pixels[:most])
            for student, count in counts.items():
                if count:
                    student.learn(pixels[:count], Answers(*(part[:count] for part in wanted)), step)

    original = adaptable_weights(teacher.vit)
    by_size = {
        student.patch_size: {name: (student.weights[name] - original[name]).detach().cpu() for name in original}
        for student in students
    }
    return Adapters(weights_digest(teacher.network), by_size)


class Student:
    """The network at one patch size. Only the weights that an adapter can change are trained."""

    def __init__(self, network: TracedViT, patch_size: int, steps: int, in_bf16: bool) -> None:
        self.patch_size, self.steps, self.in_bf16 = patch_size, steps, in_bf16
        no_changes = {name: torch.zeros_like(weight) for name, weight in adaptable_weights(network).items()}
        self.network = changed_by(network, no_changes)
        self.weights = adaptable_weights(self.network)
        if patch_size < network.config.patch_size:
            self.network = sharpened(self.network, patch_size)
        groups = [
            {"params": [weight], "full_rate": _learning_rate(name, weight)} for name, weight in self.weights.items()
        ]
        for weight in self.weights.values():
            weight.requires_grad_()
        self.optimiser = torch.optim.Adam(groups, fused=True)

    def crops_in(self, step: int, available: int) -> int:
        """Returns how many crops it learns from in this step. Slightly larger patches leave it little to learn."""
        own = self.network.config.patch_size
        if self.patch_size < own:
            return min(CROPS_FOR_SMALLER_PATCHES, available)
        return available if self.patch_size >= 2 * own or step % 4 == 0 else 0

    def learn(self, pixels: Tensor, wanted: Answers, step: int) -> None:
        (height, width), config = pixels.shape[-2:], self.network.config
        rows, cols = whole_grid(width, height, config.image_size // self.patch_size)
        size = max(self.patch_size, config.patch_size)  # For smaller patches, the picture is enlarged.
        if (height, width) != (rows * size, cols * size):
            pixels = F.interpolate(pixels, (rows * size, cols * size), mode="bilinear")
        with torch.autocast("cpu", torch.bfloat16, enabled=self.in_bf16):
            given = _answers(self.network, pixels, (rows, cols))
        _loss(given, wanted).backward()

        warm_up, cool_down = (step + 1) / (self.steps // 20 + 1), 1 - step / self.steps
        for group in self.optimiser.param_groups:
            group["lr"] = group["full_rate"] * min(warm_up, cool_down)
        self.optimiser.step()
        self.optimiser.zero_grad()


def _learning_rate(name: str, weight: Tensor) -> float:
    """Scales the rate by the weight's size. Biases inside a residual branch get a higher rate than the others."""
    typical = max(float(weight.square().mean().sqrt()), 0.02)
    return LEARNING_RATE * typical * (3 if name.endswith(("qkv.bias", "fc1.bias")) else 1)


def _frozen_copy(teacher: Model) -> TracedViT:
    network = load_plain(teacher).vit.to(teacher.device).eval().requires_grad_(False)
    if teacher.precision == "bf16":
        for part in network.blocks.modules():
            if isinstance(part, nn.Linear):
                part.weight.data = part.weight.data.bfloat16()  # Autocast would convert it again in every step.
    return network


@torch.no_grad()
def _teachers_answers(teacher: Model, pixels: Tensor) -> Answers:
    grid = (pixels.shape[-2] // teacher.patch_size, pixels.shape[-1] // teacher.patch_size)
    # A larger batch would not fit the CPU's cache.
    parts = [_answers(teacher.vit, part, grid) for part in pixels.split(4)]
    return Answers(*map(torch.cat, zip(*parts, strict=True)))


def _answers(network: TracedViT, pixels: Tensor, grid: Grid) -> Answers:
    trace = network(pixels, grid)
    return Answers(trace.logits.float(), network.summarise(trace.states[-1]).float())


def _loss(given: Answers, wanted: Answers) -> Tensor:
    """Returns the distillation loss.

    For a model with no classes the divergence is zero, so only the embedding counts.
    """
    ours, theirs = given.logits.log_softmax(dim=-1), wanted.logits.log_softmax(dim=-1)
    divergence = F.kl_div(ours, theirs, reduction="batchmean", log_target=True)
    return divergence + SUMMARY_WEIGHT * (1 - F.cosine_similarity(given.summary, wanted.summary)).mean()
