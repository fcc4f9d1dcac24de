"""One step of gradient descent, with mixed precision and a learning rate schedule, and data augmentation."""

import math
from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from vitdemo.model.config import ViTConfig
from vitdemo.model.hardware import cpu_has_bf16, keep_freed_memory
from vitdemo.model.trace import logits_of
from vitdemo.pictures.framing import Grid
from vitdemo.training.distributed import Processes
from vitdemo.training.muon import Muon
from vitdemo.training.recipes import Recipe

WARM_UP, COOL_DOWN = 0.03, 0.7  # shares of the budget
SMALL_SIDES = {0.5: 5 / 8, 0.75: 7 / 8}  # Until each share of the budget, pictures have this share of their side.
FEWEST_PATCHES = 3  # Pictures are not shrunk to fewer patches a side.


class OptimiserStep:
    def __init__(
        self, network: nn.Module, recipe: Recipe, processes: Processes, mixed: bool, counts: Tensor | None = None
    ) -> None:
        """`mixed` allows mixed precision. `counts` has the number of training pictures in each class."""
        keep_freed_memory()
        self.recipe, self.processes, kind = recipe, processes, processes.device.type
        # Channels-last is faster for convolutions, but on MPS BatchNorm's gradients are wrong (PyTorch issue 175189).
        layout = torch.contiguous_format if kind == "mps" else torch.channels_last
        self.network = network.to(processes.device, memory_format=layout)  # type: ignore[call-overload]
        self.parallel_network = DistributedDataParallel(network) if processes.size > 1 else network
        mixed &= kind == "cuda" or (kind == "cpu" and cpu_has_bf16())
        needs_fp16 = kind == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)
        self.precision = torch.autocast(kind, torch.float16 if needs_fp16 else torch.bfloat16, mixed)
        self.scaler = torch.GradScaler(kind, enabled=mixed and needs_fp16)
        # Logit adjustment (Menon et al., 2021): the loss is told how common each class is, so that the
        # model gains nothing by favouring the common ones.
        self.log_prior = 0 if counts is None else (counts / counts.max()).log().to(processes.device)

        matrices = []  # Muon optimises the hidden layers' matrices, and AdamW all other weights.
        if recipe.optimiser == "muon":
            matrices = [weight for weight in recipe.architecture.hidden_weights(network) if weight.ndim > 1]
        taken = set(matrices)
        rest = [weight for weight in network.parameters() if weight not in taken]
        plain = recipe.optimiser == "adam"
        self.optimisers: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(rest, betas=(0.9, 0.999 if plain else 0.99), weight_decay=0, amsgrad=plain, fused=True)
        ]
        if matrices:
            dtype = torch.bfloat16 if mixed and not needs_fp16 else torch.float32
            self.optimisers.append(Muon(matrices, recipe.weight_decay, dtype))

    def gradients(self, pixels: Tensor, labels: Tensor, grid: Grid | None = None) -> Tensor:
        """Computes the gradients of the batch's mean loss. Each process runs its own share of the batch.

        A ViT needs the `grid` of pictures that do not have its usual size.

        Returns the summed loss, the number of right answers and the number of pictures in this process's share.
        """
        mine = slice(self.processes.rank, None, self.processes.size)
        self.network.train().zero_grad()
        with self.precision:
            output = self.parallel_network(pixels[mine], grid) if grid else self.parallel_network(pixels[mine])
        logits = logits_of(output).float()
        loss = F.cross_entropy(logits + self.log_prior, labels[mine], reduction="sum")
        if self.recipe.label_smoothing:  # Smoothing towards equal shares would make the model favour rare classes.
            shares = (torch.zeros_like(logits) + self.log_prior).softmax(dim=1)
            smoothed = F.cross_entropy(logits + self.log_prior, shares, reduction="sum")
            loss = loss.lerp(smoothed, self.recipe.label_smoothing)
        self.scaler.scale(loss * self.processes.size / len(labels)).backward()
        return torch.stack([loss.detach(), (logits.argmax(dim=1) == labels[mine]).sum(), loss.new_tensor(len(logits))])

    def descend(self, used: float) -> None:
        """Updates the weights. `used` is the share of the budget that is spent, which sets the learning rate."""
        self.descend_at(min(1, 0.05 + used / WARM_UP, (1 - used) / COOL_DOWN) if self.recipe.scheduled else 1)

    def descend_at(self, pace: float) -> None:
        """Updates the weights with `pace` times the recipe's learning rate."""
        if self.recipe.clip_gradients:
            for optimiser in self.optimisers:
                self.scaler.unscale_(optimiser)
            nn.utils.clip_grad_norm_(self.network.parameters(), 1)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = pace * self.recipe.learning_rate
            self.scaler.step(optimiser)
        self.scaler.update()

    def state(self) -> Iterator[tuple[str, Tensor]]:
        """Yields the optimisers' state for saving, under keys of the form "optimiser.parameter.name"."""
        for number, optimiser in enumerate(self.optimisers):
            for parameter, tensors in optimiser.state_dict()["state"].items():
                yield from ((f"{number}.{parameter}.{name}", tensor) for name, tensor in tensors.items())

    def restore(self, state: dict[str, Tensor]) -> None:
        saved = [optimiser.state_dict() for optimiser in self.optimisers]
        for key, tensor in state.items():
            number, parameter, name = key.split(".")
            weight = self.optimisers[int(number)].param_groups[0]["params"][int(parameter)]
            # Fused AdamW walks a weight and its averages in memory order, so they must be laid out alike.
            laid_out = torch.empty_like(weight).copy_(tensor) if tensor.shape == weight.shape else tensor.clone()
            saved[int(number)]["state"].setdefault(int(parameter), {})[name] = laid_out
        for optimiser, each in zip(self.optimisers, saved, strict=True):
            optimiser.load_state_dict(each)


def shrink(pixels: Tensor, recipe: Recipe, used: float) -> tuple[Tensor, Grid | None]:
    """Returns the pictures at the size for this share of the budget, and their grid if they were shrunk.

    This is progressive resizing. The patches keep their size, so there are fewer of them and a step costs less.
    """
    config = recipe.model
    if not (recipe.small_first and isinstance(config, ViTConfig)) or config.pool == "flatten":
        return pixels, None
    share = next((share for until, share in SMALL_SIDES.items() if used < until), 1)
    side = max(math.ceil(share * config.side), FEWEST_PATCHES)
    if side >= config.side:
        return pixels, None
    return F.interpolate(pixels, side * config.patch_size, mode="bilinear", antialias=True), (side, side)


def augment(pixels: Tensor, recipe: Recipe, rng: torch.Generator) -> Tensor:
    """Shifts each picture of [B, 3, size, size] by a few pixels, repeating its edge. The recipe may also mirror it."""
    count, size = len(pixels), pixels.shape[-1]
    reach = round(recipe.jitter * size)
    shifts = torch.randint(-reach, reach + 1, (2, count, 1), generator=rng)
    rows, cols = (torch.arange(size) + shifts).clamp(0, size - 1)
    if recipe.flip:
        cols = torch.where(torch.rand(count, 1, generator=rng) < 0.5, cols, cols.flip(1))
    places = (torch.arange(count)[:, None, None] * size + rows[:, :, None]) * size + cols[:, None]
    moved = pixels.movedim(1, -1).reshape(-1, 3).index_select(0, places.flatten())
    return moved.view(count, size, size, 3).movedim(-1, 1)
