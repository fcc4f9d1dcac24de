"""The class maps of Swin-T, ConvNeXt-T and ResNet-50, beside pytorch-grad-cam's Grad-CAM on timm's own models.

pip install grad-cam
python -m benchmarks.any_network maps|times PHOTOS [COUNT] [MODEL...]
"""

import sys
from statistics import fmean

import timm
import torch
import torch.nn.functional as F
from PIL import Image
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget

import vitdemo
from benchmarks.common import labelled_photos, mean_and_error, race, row
from vitdemo.loading.catalogue import CATALOGUE
from vitdemo.maps.deletion import deletion_steps

# Grad-CAM's best layer in each network, by the deletion gap on the last 20 photos, which are not scored.
LAYERS = {"swin-t": "layers.3.blocks.0", "convnext-t": "stages.3", "resnet50": "layer4"}


class Peer(torch.nn.Module):
    """timm's model with the layer and the reshape that a user of pytorch-grad-cam has to give."""

    def __init__(self, name, in_bf16=False):
        super().__init__()
        self.network, self.in_bf16 = timm.create_model(CATALOGUE[name].weights, pretrained=True).eval(), in_bf16
        channels_first = (0, 3, 1, 2) if name == "swin-t" else (0, 1, 2, 3)
        layer = self.network.get_submodule(LAYERS[name])
        self.cam = GradCAM(self, [layer], lambda features: features.permute(channels_first).float())

    def forward(self, pixels):
        with torch.autocast("cpu", enabled=self.in_bf16):
            return self.network(pixels).float()

    def class_map(self, explanation, index):
        """The map of the pixels that vitdemo saw, averaged over each cell of its grid."""
        heat = self.cam(explanation.pixels[None].clone(), [ClassifierOutputTarget(index)])
        return F.adaptive_avg_pool2d(torch.from_numpy(heat), explanation.grid)[0]


def gaps_of(model, peer, path):
    """The deletion gaps of our map and of the peer's, for the most probable class."""
    explanation = vitdemo.explain(model, path, frame="crop")
    index = explanation.prediction().index
    steps = (
        deletion_steps(model, explanation.pixels, explanation.grid, heat, index, orders=("most", "least"))
        for heat in (explanation.class_map(index), peer.class_map(explanation, index))
    )
    return [list(curves)[-1].gap for curves in steps]


def hits_of(model, peer, pair):
    """For each of two photos side by side, whether our map and the peer's have their peak in its half."""
    both = Image.new("RGB", (598, 299))
    for side, (path, _) in enumerate(pair):
        both.paste(Image.open(path).resize((299, 299)), (299 * side, 0))
    explanation = vitdemo.explain(model, both)
    cols = explanation.grid[1]
    for side, (_, label) in enumerate(pair):
        heats = explanation.class_map(label), peer.class_map(explanation, label)
        yield [float((int(heat.argmax()) % cols >= cols / 2) == side) for heat in heats]


def maps(name, photos):
    model, peer = vitdemo.load(name), Peer(name)
    gaps = [gaps_of(model, peer, path) for path, _ in photos]
    ours, theirs = zip(*gaps, strict=True)
    ratio = f"{fmean(ours) / fmean(theirs):.2f}x; difference {mean_and_error([own - other for own, other in gaps])}"
    row(name, "deletion gap", mean_and_error(ours), mean_and_error(theirs), ratio)
    pairs = [pair for pair in zip(photos[::2], photos[1::2], strict=False) if pair[0][1] != pair[1][1]]
    hits = [hit for pair in pairs for hit in hits_of(model, peer, pair)]
    row(name, "peaks in its own half", *map(mean_and_error, zip(*hits, strict=True)), f"{len(hits)} maps")


def times(name, photos):
    exact, quick, peer, quick_peer = vitdemo.load(name, "fp32"), vitdemo.load(name), Peer(name), Peer(name, True)
    seen = {path: [vitdemo.explain(each, path, frame="crop") for each in (exact, quick)] for path, _ in photos}
    ms = race(
        list(seen),
        exact=lambda path: seen[path][0].class_map(0),
        quick=lambda path: seen[path][1].class_map(0),
        peer=lambda path: peer.class_map(seen[path][0], 0),
        quick_peer=lambda path: quick_peer.class_map(seen[path][0], 0),
    )
    row(name, "ms in fp32", ms["exact"], ms["peer"], f"{ms['peer'] / ms['exact']:.1f}x")
    ratios = f"{ms['quick_peer'] / ms['quick']:.1f}x, or {ms['peer'] / ms['quick']:.1f}x against its fp32"
    row(name, f"ms in {quick.precision}", ms["quick"], ms["quick_peer"], ratios)


def main(part, folder, count=None, *names):
    photos = labelled_photos(folder)[: int(count or (10 if part == "times" else 50))]
    row("model", "measure", "vitdemo", "pytorch-grad-cam", "ratio")
    for name in names or LAYERS:
        {"maps": maps, "times": times}[part](name, photos)


if __name__ == "__main__":
    main(*sys.argv[1:])
