"""The snapshots that a run saves for the Train tab: attention maps, position embeddings and validation mistakes."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from vitdemo.data.decoding import Decoded
from vitdemo.errors import InputError
from vitdemo.maps.anatomy_arrays import position_similarity
from vitdemo.maps.rollout import rollout, transitions
from vitdemo.metrics import Evaluation
from vitdemo.model.config import ViTConfig
from vitdemo.model.traced_vit import TracedViT

WATCHED = 4  # pictures whose attention rollout is recorded
MISTAKES = 8  # pictures that are kept from each validation
ANCHORS = 8  # patches a side whose position embeddings are compared with all others
THUMBNAIL = 96  # pixels a side
EARLIER_TESTS = 24  # These are kept beside the latest one. A run of the Train tab never has more.


class HeldOutTest(NamedTuple):
    """The validation results at one save."""

    confusion: Tensor  # [classes, classes]
    mistakes: Tensor  # [count, 3, size, size]: the most confident ones
    mistaken: Tensor  # [count, 3]: for each its true class, the answer, and that answer's probability


def tests_of(snapshots: dict[str, Tensor]) -> list[HeldOutTest]:
    """Returns the validation results, the oldest first.

    The latest is stored under the names of its fields, and the one from n saves before under "name.n".
    """
    suffixes = [*(f".{age}" for age in range(EARLIER_TESTS, 0, -1)), ""]
    return [
        HeldOutTest(*(snapshots[name + suffix] for name in HeldOutTest._fields))
        for suffix in suffixes
        if f"confusion{suffix}" in snapshots
    ]


@torch.no_grad()
def add_snapshot(before: dict[str, Tensor], network: TracedViT, val: Decoded, result: Evaluation) -> dict[str, Tensor]:
    """Returns `before` with the network's current attention, positions and validation results added."""
    side, device = network.config.side, network.patch_embed.proj.weight.device
    firsts = {example.label: place for place, example in reversed([*enumerate(val.examples[:200])])}
    pixels, _ = val[list(dict.fromkeys([*sorted(firsts.values()), *range(len(val))]))[:WATCHED]]
    traces = (network(one[None], keep="attention") for one in val.preprocessing.normalise(pixels.to(device)))
    anchors = torch.linspace(0, side - 1, min(side, ANCHORS)).round().long()
    now = {
        "attention": torch.stack([rollout(trace, transitions(trace), trace.query_weights())[-1] for trace in traces]),
        "positions": position_similarity(network, (side, side))[anchors][:, anchors],
    }
    worst = result.surest_mistakes(MISTAKES)
    mistaken = torch.stack([result.labels, result.predictions, result.confidences], dim=1)[worst]
    latest = HeldOutTest(result.confusion().int(), _small(val[worst or [0]][0])[: len(worst)], mistaken)

    snapshots = {"pictures": _small(pixels), **latest._asdict()}
    for name, moment in now.items():
        snapshots[name] = torch.cat([before.get(name, torch.empty(0).half()), moment[None].half().cpu()])
    for age, test in enumerate(tests_of(before)[::-1][:EARLIER_TESTS], 1):
        snapshots |= {f"{name}.{age}": tensor for name, tensor in test._asdict().items()}
    return snapshots


def check_snapshots(snapshots: dict[str, Tensor], config: ViTConfig) -> None:
    """Refuses tensors that `add_snapshot` cannot have made for this model."""
    moments, count, tests = len(snapshots["attention"]), len(snapshots["pictures"]), tests_of(snapshots)
    side, anchors, small = config.side, min(config.side, ANCHORS), min(THUMBNAIL, config.image_size)

    def is_sound(test: HeldOutTest) -> bool:
        mistakes = len(test.mistakes)
        shapes = (min(config.classes, 100),) * 2, (mistakes, 3, small, small), (mistakes, 3)
        fits = mistakes <= MISTAKES and tuple(part.shape for part in test) == shapes
        in_range = ((test.mistaken >= 0) & (test.mistaken < config.classes)).all()
        return fits and test.mistakes.dtype == torch.uint8 and bool(in_range)

    shapes = {
        "attention": (moments, count, side, side),
        "positions": (moments, anchors, anchors, side, side),
        "pictures": (count, 3, small, small),
    }
    fits = all(snapshots[name].shape == shape for name, shape in shapes.items())
    if not (fits and 0 < count <= WATCHED and 0 < len(tests) <= moments and all(map(is_sound, tests))):
        raise InputError("The run’s file of snapshots does not fit its model.")


def _small(pixels: Tensor) -> Tensor:
    return F.interpolate(pixels, min(THUMBNAIL, pixels.shape[-1]), mode="bilinear", antialias=True)
