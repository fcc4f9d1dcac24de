"""A Transformers model against its source and against pytorch-grad-cam; and the review of a labelled folder.

pip install grad-cam
python -m benchmarks.own_model peer|review PHOTOS [COUNT]
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

import psutil
import torch
import transformers
from PIL import Image
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget

import vitdemo
from benchmarks.common import VITDEMO, labelled_photos, mean_and_error, measure_command, race, row
from benchmarks.harness import APP, chromium, drop_files, server, settled
from vitdemo.maps.deletion import deletion_steps
from vitdemo.model.hardware import map_over_cores
from vitdemo.model.labels import imagenet_synsets

NAME = "google/vit-base-patch16-224"


class Peer(torch.nn.Module):
    """As pytorch-grad-cam's tutorial for Transformers has it, on the layer that it advises for ViTs."""

    def __init__(self):
        super().__init__()
        self.network = transformers.AutoModelForImageClassification.from_pretrained(NAME).eval()
        self.processor = transformers.AutoImageProcessor.from_pretrained(NAME)

    def forward(self, pixels):
        return self.network(pixels).logits.float()

    def pixels(self, path):
        return self.processor(Image.open(path), return_tensors="pt").pixel_values

    def class_map(self, path, index, layer=-1, in_bf16=False):
        def on_grid(tokens):
            return tokens[:, 1:].unflatten(1, (14, 14)).permute(0, 3, 1, 2).float()

        layers = [self.network.vit.layers[layer].layernorm_before]
        with GradCAM(self, layers, on_grid) as cam, torch.autocast("cpu", enabled=in_bf16):
            heat = cam(self.pixels(path), [ClassifierOutputTarget(index)])
        return torch.nn.functional.avg_pool2d(torch.from_numpy(heat), 16)[0]


def against_the_peer(photos):
    peer, ours, exact = Peer(), vitdemo.load(NAME), vitdemo.load(NAME, "fp32")
    with torch.no_grad():
        errors = [
            (peer(peer.pixels(path))[0].softmax(0) - vitdemo.explain(exact, path).probabilities).abs().max()
            for path, _ in photos
        ]
    row("largest error of a probability in fp32", f"{max(errors):.1e}")
    ms = race(
        [path for path, _ in photos[:15]],
        peer=lambda path: peer.class_map(path, 0),
        peer_bf16=lambda path: peer.class_map(path, 0, in_bf16=True),
        ours=lambda path: vitdemo.explain(ours, path).class_map(0),
        ours_fp32=lambda path: vitdemo.explain(exact, path).class_map(0),
    )
    row(
        "ms from a file to a class map", *(f"{name} {each:.0f} ({ms['peer'] / each:.1f}x)" for name, each in ms.items())
    )

    answers = {path: vitdemo.explain(ours, path).prediction().index for path, _ in photos}
    theirs = {path: [peer.class_map(path, index, layer) for layer in (-1, -2)] for path, index in answers.items()}

    def gaps(path):
        explanation, index = vitdemo.explain(ours, path), answers[path]
        heats = [explanation.class_map(index), *theirs[path]]
        steps = (
            deletion_steps(ours, explanation.pixels, explanation.grid, heat, index, orders=("most", "least"))
            for heat in heats
        )
        return [list(curves)[-1].gap for curves in steps]

    own, *others = columns = list(zip(*map_over_cores(gaps, list(answers), ours.device), strict=True))
    ratios = ", ".join(f"{fmean(own) / fmean(other):.2f}x" for other in others)
    row("deletion gap: ours; Grad-CAM on the last layer, and the one before", *map(mean_and_error, columns), ratios)


def write_folder(folder, photos, count):
    for number in range(count):
        path, index = photos[number % len(photos)]
        (folder / imagenet_synsets()[index]).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / imagenet_synsets()[index] / f"{number}.jpg")
    return folder


def reviews(photos, scratch):
    row("pictures", "first mistakes on screen, s", "all, s", "server's peak, MB", "command, s", "its peak, MB")
    for count in (500, 5000):
        folder = write_folder(scratch / str(count), photos, count)
        with server(*APP) as running, chromium() as browser:
            page, process, peak = browser.new_page(), psutil.Process(running.process.pid), 0
            page.goto(running.url)
            settled(page)
            start = time.perf_counter()
            drop_files(page, folder)
            page.wait_for_function("document.querySelector('.gallery img:has(+ s)')?.naturalWidth")
            first = time.perf_counter() - start
            while page.locator('.folder[aria-busy="true"]').count():
                peak = max(peak, process.memory_info().rss)
                page.wait_for_timeout(250)
            whole = time.perf_counter() - start
        seconds, most = measure_command(*VITDEMO, "evaluate", "vit-s16", folder)
        row(count, first, whole, peak / 1e6, seconds, most / 1e6)


def main(part, folder, count=100):
    photos = labelled_photos(folder)
    if part == "peer":
        return against_the_peer(photos[-int(count) :])
    with tempfile.TemporaryDirectory() as scratch:
        reviews(photos, Path(scratch))


if __name__ == "__main__":
    main(*sys.argv[1:])
