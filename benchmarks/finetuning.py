"""Default fine-tuning against ten plain epochs of all weights, one after the other on the same pictures.

python -m benchmarks.finetuning CIFAR10 FASHION_MNIST [cifar10 fashion-mnist house-numbers weaves cifar10-50]

FASHION_MNIST is the folder with that set's four .gz files. The seconds cover reading the pictures, loading the model
and training, but not the test.
"""

import argparse
import tempfile
import time
from pathlib import Path

import timm
import torch
import torch.nn.functional as F
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

import vitdemo
from benchmarks.common import row
from benchmarks.small_tasks import TASKS, write_task
from vitdemo.loading.catalogue import CATALOGUE

EPOCHS, BATCH, RATE = 10, 16, 2e-4


def batches(folder, network, shuffle):
    settings = network.pretrained_cfg
    resize = transforms.Resize(settings["input_size"][1:], transforms.InterpolationMode.BICUBIC)
    prepare = transforms.Compose(
        [resize, transforms.ToTensor(), transforms.Normalize(settings["mean"], settings["std"])]
    )
    return DataLoader(datasets.ImageFolder(folder, prepare), BATCH, shuffle)


def train_plainly(folder, model, seed):
    """Ten epochs of all weights in fp32, with timm and AdamW on one cycle."""
    torch.manual_seed(seed)
    network = timm.create_model(CATALOGUE[model].weights, pretrained=True, num_classes=len([*folder.iterdir()]))
    loader, optimiser = batches(folder, network, shuffle=True), torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=EPOCHS * len(loader))
    for _ in range(EPOCHS):
        for pixels, labels in loader:
            optimiser.zero_grad()
            F.cross_entropy(network(pixels), labels).backward()
            optimiser.step()
            schedule.step()
    return network.eval()


@torch.inference_mode()
def plain_accuracy(network, folder):
    right = [network(pixels).argmax(dim=1) == labels for pixels, labels in batches(folder, network, shuffle=False)]
    return float(torch.cat(right).float().mean())


def timed(work, *arguments, **options):
    """The result, the seconds by the clock, and the seconds of CPU time on all threads."""
    clock, cpu = time.perf_counter(), time.process_time()
    return work(*arguments, **options), time.perf_counter() - clock, time.process_time() - cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cifar10")
    parser.add_argument("fashion_mnist")
    parser.add_argument("tasks", nargs="*", help=", ".join(TASKS))
    parser.add_argument("--model", default="vit-ti16")
    parser.add_argument("--draw", type=int, default=0, help="It chooses the pictures, and seeds the training.")
    parser.add_argument("--only", choices=["vitdemo", "plain"])
    given = parser.parse_args()
    row("task", "method", "test accuracy", "seconds", "CPU seconds", "input size", "epochs")
    for task in given.tasks or ("cifar10", "fashion-mnist", "house-numbers", "weaves"):
        with tempfile.TemporaryDirectory() as scratch:
            write_task(task, given.cifar10 if task.startswith("cifar10") else given.fashion_mnist, given.draw, scratch)
            train, test = Path(scratch, "train"), Path(scratch, "test")
            if given.only != "plain":
                run, *seconds = timed(vitdemo.finetune, train, Path(scratch, "run"), given.model, seed=given.draw)
                accuracy, record = vitdemo.evaluate(vitdemo.load(run), test).accuracy, run.record
                epochs = record.history[-1].epoch if len(record.history) > 1 else 0
                row(task, "vitdemo", f"{accuracy:.1%}", *seconds, record.model.image_size, epochs)
            if given.only != "vitdemo":
                network, *seconds = timed(train_plainly, train, given.model, given.draw)
                size = network.pretrained_cfg["input_size"][-1]
                row(task, "plain", f"{plain_accuracy(network, test):.1%}", *seconds, size, EPOCHS)


if __name__ == "__main__":
    main()
