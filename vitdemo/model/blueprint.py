"""`Blueprint`, which says how to build another library's network again by its name. No code is ever stored."""

import json
import re
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import nn

from vitdemo.errors import InputError
from vitdemo.model.cnn import CNNConfig, SmallCNN
from vitdemo.text import quoted

Library = Literal["timm", "torchvision", "transformers", "vitdemo"]
# A file may set only these options. Others, such as timm's `checkpoint_path`, would make a library open other files.
TIMM_OPTIONS = frozenset({
    "act_layer", "class_token", "depth", "dynamic_img_pad", "dynamic_img_size", "embed_dim", "fc_norm", "final_norm",
    "global_pool", "img_size", "in_chans", "init_values", "mlp_ratio", "no_embed_class", "norm_layer", "num_classes",
    "num_heads", "patch_size", "pool_include_prefix", "pos_embed", "pre_norm", "proj_bias", "qk_norm", "qkv_bias",
    "reg_tokens",
})  # fmt: skip
_TORCHVISION_OPTIONS = frozenset({"aux_logits", "image_size", "init_weights", "num_classes", "transform_input"})


@dataclass(frozen=True)
class Blueprint:
    library: Library
    architecture: str  # the library's name for it. For Transformers, that is the name of a class
    options: str = "{}"  # JSON: the arguments of the library's constructor, or the whole config of Transformers

    @classmethod
    def of(cls, library: Library, architecture: str, **options: Any) -> "Blueprint":
        return cls(library, architecture, json.dumps(options, sort_keys=True))

    def make(self) -> nn.Module:
        """Returns the network with random weights. The caller's random numbers are not disturbed."""
        with torch.random.fork_rng(devices=[]):
            return _MAKERS[self.library](self.architecture, json.loads(self.options))


def is_timm_name(name: str) -> bool:
    """Says whether timm has this architecture. Names that would make it open a folder or the Hub do not count."""
    import timm  # Each of these libraries takes seconds to import, so it is imported only when needed.

    return bool(re.fullmatch(r"[\w.-]+", name)) and timm.is_model(name)


def is_torchvision_name(name: str) -> bool:
    from torchvision import models

    return name in models.list_models(models)


def transformers_classifiers() -> dict[str, str]:
    """Returns the model type of each of Transformers' image classifiers, by the name of its class."""
    from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING_NAMES as names

    return {name: kind for kind, each in names.items() for name in ([each] if isinstance(each, str) else each)}


def _make_timm(architecture: str, options: dict[str, Any]) -> nn.Module:
    import timm

    _check(is_timm_name(architecture), architecture, options.keys() - TIMM_OPTIONS)
    return timm.create_model(architecture, **options)


def _make_torchvision(architecture: str, options: dict[str, Any]) -> nn.Module:
    from torchvision import models

    _check(is_torchvision_name(architecture), architecture, options.keys() - _TORCHVISION_OPTIONS)
    return models.get_model(architecture, **options)


def _make_transformers(architecture: str, options: dict[str, Any]) -> nn.Module:
    import transformers

    model_type = options.get("model_type")
    is_known = model_type in transformers_classifiers().values() and model_type != "timm_wrapper"
    kind: Any = getattr(transformers, architecture, None) if is_known else None
    _check(isinstance(kind, type) and issubclass(kind, transformers.PreTrainedModel), architecture, set())
    _check(kind.config_class.model_type == model_type, architecture, set())
    # A config may name an attention kernel on the Hub, which is code.
    return kind._from_config(kind.config_class.from_dict(options), attn_implementation="eager")


def _make_small_cnn(_: str, options: dict[str, Any]) -> nn.Module:
    return SmallCNN(CNNConfig(classes=options["num_classes"]))


def _check(is_known: bool, architecture: str, unknown_options: set[str]) -> None:
    if not is_known:
        raise InputError(f"The installed libraries have no architecture {architecture!r}. A newer version may have it.")
    if unknown_options:
        raise InputError(f"vitdemo does not take the options {quoted(sorted(unknown_options))} from a file.")


_MAKERS = {
    "timm": _make_timm,
    "torchvision": _make_torchvision,
    "transformers": _make_transformers,
    "vitdemo": _make_small_cnn,
}
