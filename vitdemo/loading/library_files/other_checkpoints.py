"""Builds any architecture of timm or torchvision but a plain ViT from the weights in a checkpoint."""

import json
from functools import partial
from typing import Any, NamedTuple

from torch import nn

from vitdemo.errors import InputError
from vitdemo.loading.converting.foreign_vit import Weights
from vitdemo.loading.converting.unsupported import BUILD_IT_YOURSELF
from vitdemo.loading.library_files.checkpoint_settings import CheckpointSettings
from vitdemo.loading.library_files.checkpoint_weights import check_fit, find_weights, linear_head
from vitdemo.model.blueprint import Blueprint, Library, is_timm_name, is_torchvision_name
from vitdemo.pictures.framing import Size
from vitdemo.text import quoted

_MARKER = 13  # No layer is this wide by design, so a network that is built with this many classes shows its classifier.


class Built(NamedTuple):
    network: nn.Module
    blueprint: Blueprint
    remarks: tuple[str, ...]


def network_from(saved: Any, architecture: str, size: Size | None, file_name: str) -> Built:
    """Returns the network with the file's weights. If both libraries have the name, the one that fits is used."""
    libraries: dict[Library, bool] = {
        "timm": is_timm_name(architecture),
        "torchvision": is_torchvision_name(architecture),
    }
    refusals = []
    for library in filter(libraries.get, libraries):
        try:
            if built := _from_library(saved, library, architecture, size, file_name):
                return built
        except InputError as error:
            refusals.append(error)
    raise [*refusals, InputError(f"{file_name} does not fit {architecture}: its weights have other names.")][0]


def _from_library(saved: Any, library: Library, architecture: str, size: Size | None, file_name: str) -> Built | None:
    settings = CheckpointSettings.of(saved)
    options = settings.timm_options() if library == "timm" and architecture in settings.architectures else {}
    usual: Any = _make(Blueprint.of(library, architecture, **options | {"num_classes": _MARKER}))
    wanted = usual.state_dict()
    if not (found := find_weights(saved, partial(_prefixes_of, wanted), file_name)):
        return None
    head = [name for name, tensor in wanted.items() if tensor.shape[:1] == (_MARKER,)]
    # Older versions of a library stored some buffers that are now computed.
    computed = {name for name, _ in usual.named_buffers()} - wanted.keys()
    weights = {name: tensor for name, tensor in found.weights.items() if name not in computed}
    weights = _with_head_in_place(weights, wanted, head, architecture, file_name)
    options["num_classes"] = len(weights[head[-1]]) if head and head[-1] in weights else 0
    if library == "timm":
        options |= _input_options(usual, weights, size)
    blueprint = Blueprint.of(library, architecture, **options)
    network = _make(blueprint)
    counters = {name: tensor for name, tensor in network.state_dict().items() if name.endswith("num_batches_tracked")}
    check_fit(network.state_dict(), counters | weights, architecture, file_name)
    network.load_state_dict(counters | weights)
    return Built(network, blueprint, found.remarks)


def _make(blueprint: Blueprint) -> nn.Module:
    try:
        return blueprint.make()
    except (TypeError, ValueError, RuntimeError, AssertionError, KeyError) as error:
        options = json.loads(blueprint.options)
        raise InputError(f"{blueprint.architecture} cannot be built with {options}: {str(error)[:300]}") from error


def _prefixes_of(wanted: Weights, tensors: Weights) -> list[str]:
    """Returns each prefix under which most of the wanted names are found."""
    anchor = max(wanted, key=len)
    candidates = [name.removesuffix(anchor) for name in tensors if name.endswith(anchor)]
    return [prefix for prefix in candidates if 2 * sum(prefix + name in tensors for name in wanted) > len(wanted)]


def _with_head_in_place(
    weights: Weights, wanted: Weights, head: list[str], architecture: str, file_name: str
) -> Weights:
    """Gives the architecture's names to a linear classifier that is stored under others, as after a Dropout."""
    extra = {name: tensor for name, tensor in weights.items() if name not in wanted}
    if not extra:
        return weights
    if len(head) != 2 or any(name in weights for name in head):
        names = quoted(name.removeprefix("../") for name in extra)
        raise InputError(f"{file_name} has {names}, which {architecture} lacks. {BUILD_IT_YOURSELF}")
    layer = linear_head(extra, architecture, file_name)
    known = {name: tensor for name, tensor in weights.items() if name in wanted}
    return known | {head[0]: layer.weight.detach(), head[1]: layer.bias.detach()}


def _input_options(usual: Any, weights: Weights, size: Size | None) -> dict[str, Any]:
    """Returns timm's options for a grey picture, and for another size if the architecture is built for one."""
    published, options = usual.pretrained_cfg, dict[str, Any]()
    first = weights.get(f"{published.get('first_conv')}.weight")
    if first is not None and first.shape[1:2] == (1,):
        options["in_chans"] = 1
    if size and published.get("fixed_input_size") and size != tuple(published["input_size"][1:]):
        options["img_size"] = size
    return options
