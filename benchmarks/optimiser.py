"""The optimiser's share of a training step, beside torch's own Muon.

ONEDNN_MAX_CPU_ISA=AVX2 ATEN_CPU_CAPABILITY=avx2 MKL_ENABLE_INSTRUCTIONS=AVX2 python -m benchmarks.optimiser
"""

from dataclasses import replace

import torch

from benchmarks.common import race, row
from vitdemo.model.traced_vit import TracedViT
from vitdemo.training.distributed import Processes
from vitdemo.training.optimiser_step import OptimiserStep
from vitdemo.training.recipes import RECIPES


def main():
    recipe = RECIPES["vit"]
    ours, theirs = (
        OptimiserStep(TracedViT(replace(recipe.model, classes=10)), recipe, Processes(torch.device("cpu")), True)
        for _ in range(2)
    )
    matrices = theirs.optimisers[1].param_groups[0]["params"]
    theirs.optimisers[1] = torch.optim.Muon(matrices, momentum=0.9, adjust_lr_fn="match_rms_adamw")
    pixels, labels = torch.randn(recipe.batch_size, 3, 32, 32), torch.arange(recipe.batch_size) % 10
    theirs.gradients(pixels, labels)
    ms = race(
        range(30),
        gradients=lambda _: ours.gradients(pixels, labels),
        ours=lambda _: ours.descend(0.1),
        torch=lambda _: theirs.descend(0.1),
    )
    row("Muon", "gradients, ms", "optimisers, ms", "share")
    for name in ("ours", "torch"):
        row(name, ms["gradients"], ms[name], f"{ms[name] / (ms[name] + ms['gradients']):.1%}")


if __name__ == "__main__":
    main()
