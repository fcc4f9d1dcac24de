"""Finds a network's weights in what a training script saved, among its settings and its optimiser's state."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from vitdemo.errors import InputError
from vitdemo.loading.converting.foreign_vit import Weights
from vitdemo.loading.converting.unsupported import BUILD_IT_YOURSELF
from vitdemo.text import quoted

_WRAPPERS = re.compile(r"(?<![^.])(module|_orig_mod)\.")  # the prefixes of DataParallel and torch.compile
# Scripts keep the weights under these keys, in order of preference. timm evaluates the averaged weights that it saves
# as state_dict_ema. Scripts that save them as model_ema, such as DeiT's and torchvision's, publish the plain ones.
_USUAL_KEYS = ("", "state_dict_ema", "state_dict", "model", "model_state_dict", "model_state", "net", "teacher")
_MAX_NESTING = 3
_NOT_PART_OF_THE_NETWORK = re.compile(r"mask_token$|n_averaged$|(^|[./])(criterion|loss\w*)\.")

FindPrefixes = Callable[[Weights], list[str]]  # It returns the prefix of each network among these tensors' names.


class FoundWeights(NamedTuple):
    weights: Weights  # Those outside the network's prefix are marked with "../", since they may be the classifier.
    remarks: tuple[str, ...]  # If the file has several sets of weights, a sentence says which was chosen.


def find_weights(saved: Any, find_prefixes: FindPrefixes, file_name: str) -> FoundWeights | None:
    found = dict(_sets_of_weights(saved, "", find_prefixes))
    if not found:
        return None
    key = min(found, key=lambda key: (*_USUAL_KEYS, key).index(key))
    remark = f"{file_name} holds several sets of weights: {quoted(found)}. This is “{key}”."
    own = {name: tensor for name, tensor in found[key].items() if not _NOT_PART_OF_THE_NETWORK.search(name)}
    return FoundWeights(own, (remark,) if len(found) > 1 else ())


def _sets_of_weights(saved: Any, key: str, find_prefixes: FindPrefixes) -> Iterator[tuple[str, Weights]]:
    """Yields each network's weights in the file, with the key that they are under. Wrappers' prefixes are removed."""
    if not isinstance(saved, Mapping) or key.count("/") >= _MAX_NESTING:
        return
    tensors = {_WRAPPERS.sub("", str(name)): value for name, value in saved.items() if isinstance(value, Tensor)}
    prefixes = find_prefixes(tensors)
    for prefix in prefixes:
        others = tuple(other for other in prefixes if other != prefix and other)
        own = {name: tensor for name, tensor in tensors.items() if not name.startswith(others)}
        inside = {name[len(prefix) :] if name.startswith(prefix) else f"../{name}": own[name] for name in own}
        yield "/".join(filter(None, [key, prefix.rstrip(".") if others else ""])), inside
    for name, value in saved.items():
        yield from _sets_of_weights(value, f"{key}/{name}" if key else str(name), find_prefixes)


def check_fit(wanted: Weights, weights: Weights, architecture: str, file_name: str) -> None:
    misfits = [name for name, tensor in wanted.items() if name not in weights or weights[name].shape != tensor.shape]
    if misfits:
        raise InputError(
            f"{file_name} does not fit {architecture}: it lacks {quoted(misfits)}, or has other shapes. "
            "If it was made with other options, build it with your own code, and give that to vitdemo.load."
        )


def linear_head(extra: Weights, architecture: str, file_name: str) -> nn.Linear:
    """Makes a classifier of the weights that the architecture lacks, which must be one linear layer under any name."""
    matrices = [name for name, tensor in extra.items() if tensor.ndim == 2 and name.endswith("weight")]
    bias_name = matrices[0].removesuffix("weight") + "bias" if matrices else ""
    names = quoted(name.removeprefix("../") for name in extra)
    if len(matrices) != 1 or extra.keys() - {*matrices, bias_name}:
        raise InputError(
            f"Beside the weights of {architecture}, {file_name} has {names}. Weights do not say how such layers are "
            "joined. " + BUILD_IT_YOURSELF
        )
    weight = extra[matrices[0]].float()
    head = nn.Linear(weight.shape[1], len(weight), device="meta")
    head.load_state_dict(
        {"weight": weight, "bias": extra.get(bias_name, torch.zeros(len(weight))).float()}, assign=True
    )
    return head
