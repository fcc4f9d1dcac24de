"""Run by torchrun: each process saves its gradients on a batch that does not split evenly."""

import sys
from dataclasses import replace

import torch

from vitdemo.model.traced_vit import TracedViT
from vitdemo.training.distributed import join_processes
from vitdemo.training.optimiser_step import OptimiserStep
from vitdemo.training.recipes import RECIPES


def gradients(processes):
    torch.manual_seed(0)
    network = TracedViT(replace(RECIPES["vit"].model, classes=3))
    OptimiserStep(network, RECIPES["vit"], processes, mixed=False).gradients(
        torch.randn(9, 3, 32, 32), torch.arange(9) % 3
    )
    return {name: weight.grad for name, weight in network.named_parameters()}


if __name__ == "__main__":
    with join_processes(torch.device("cpu")) as processes:
        torch.save(gradients(processes), f"{sys.argv[1]}/{processes.rank}.pt")
