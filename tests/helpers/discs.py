"""Pictures of one disc each with a table of their sizes, and a real regressor that measures them."""

import random

import timm
import torch
from PIL import Image, ImageDraw

OUTPUTS = ["diameter", "price"]


def disc(rng):
    """Returns a picture, its disc's diameter in pixels, and a price that is thousands of times larger."""
    diameter = rng.uniform(24, 130)
    left, top = (rng.uniform(0, 224 - diameter) for _ in range(2))
    picture = Image.new("RGB", (224, 224), tuple(rng.randrange(170, 250) for _ in range(3)))
    colour = tuple(rng.randrange(140) for _ in range(3))
    ImageDraw.Draw(picture).ellipse((left, top, left + diameter, top + diameter), fill=colour)
    return picture, round(diameter, 1), round(100_000 + 20 * diameter**2)


def write_discs(folder, count):
    """Writes a folder as on Kaggle, and returns its true values, [count, 2]."""
    rng, lines, values = random.Random(1), ["id,diameter,price"], []
    (folder / "images").mkdir(parents=True)
    for number in range(count):
        picture, diameter, price = disc(rng)
        picture.save(folder / f"images/{number:03}.png")
        lines.append(f"{number:03},{diameter},{price}")
        values.append([diameter, price])
    (folder / "labels.csv").write_text("\n".join(lines))
    return torch.tensor(values, dtype=torch.float64)


@torch.no_grad()
def disc_regressor(count=120):
    """Returns timm's ViT-Ti/16 with a head that ridge regression has fitted to other discs than those of the folder."""
    network = timm.create_model("vit_tiny_patch16_224.augreg_in21k_ft_in1k", pretrained=True, num_classes=2).eval()
    transform, rng = timm.data.create_transform(**timm.data.resolve_model_data_config(network)), random.Random(0)
    discs = [disc(rng) for _ in range(count)]
    tokens = network.forward_features(torch.stack([transform(picture) for picture, *_ in discs]))
    features, values = tokens[:, 0].double(), torch.tensor([values for _, *values in discs], dtype=torch.float64)
    centred = features - features.mean(dim=0)
    penalty = 3 * centred.var(dim=0).mean() * torch.eye(network.num_features)
    weight = torch.linalg.solve(centred.T @ centred + penalty, centred.T @ values)
    network.head.weight.copy_(weight.T)
    network.head.bias.copy_(values.mean(dim=0) - features.mean(dim=0) @ weight)
    return network
