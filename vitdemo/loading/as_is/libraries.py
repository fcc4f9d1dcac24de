"""Reads what timm, torchvision or Transformers records about a network: its input, its classes and its blueprint."""

import json
from dataclasses import dataclass, replace
from typing import Any

from torch import nn

from vitdemo.loading.catalogue import IMAGENET
from vitdemo.loading.converting import timm_vits, transformers_vits
from vitdemo.loading.converting.foreign_model import ForeignModel
from vitdemo.loading.converting.foreign_vit import inherits_from
from vitdemo.loading.converting.image_processors import input_of
from vitdemo.loading.converting.torchvision_vits import published_transform
from vitdemo.loading.transformers_io import origin_of
from vitdemo.model.blueprint import Blueprint
from vitdemo.model.provenance import Provenance
from vitdemo.pictures.framing import Preprocessing, Size

_TORCHVISION_HEADS = ("fc", "classifier", "head", "heads")
_ASSUMED = Provenance(is_preprocessing_assumed=True)


@dataclass(kw_only=True)
class ForeignNetwork(ForeignModel):
    """What is recorded about a network that runs as it is."""

    name: str
    size: Size | None = None  # the height and width of its input, if they are recorded
    has_head: bool = True  # Without a classifier, its output is an embedding.
    blueprint: Blueprint | None = None


def describe(whole: nn.Module, channels: int) -> tuple[nn.Module, ForeignNetwork]:
    """Returns the outermost part of `whole` that a library made, and what is recorded about that part.

    If no library made any part, it returns `whole`, with the values that are usual for ImageNet.
    """
    for part in whole.modules():
        if getattr(getattr(part, "config", None), "model_type", None) == transformers_vits.TIMM_WRAPPER:
            continue
        if transformers_vits.transformers_class(part):
            return part, _of_transformers(part, channels)
        if "architecture" in (vars(part).get("pretrained_cfg") or {}):
            return part, _of_timm(part, channels)
        if _torchvision_names(part):
            return part, _of_torchvision(part, channels)
    mean, std = (values[:channels] for values in IMAGENET)
    preprocessing = Preprocessing(mean, std, 1, "center", "bilinear")
    return whole, ForeignNetwork(name=type(whole).__name__, preprocessing=preprocessing, provenance=_ASSUMED)


def _of_timm(theirs: Any, channels: int) -> ForeignNetwork:
    published = theirs.pretrained_cfg
    classifier = theirs.get_classifier() if hasattr(theirs, "get_classifier") else None
    outputs = width = _outputs_of(nn.ModuleList(classifier) if isinstance(classifier, tuple) else classifier)
    if timm_vits.is_clip_projection(theirs):
        outputs, is_as_published = 0, True
    else:  # A model that was given other classes or channels has been trained since timm recorded its preprocessing.
        is_as_published = outputs in (0, published.get("num_classes")) and channels == published["input_size"][0]
    usual_size = tuple(published["input_size"][1:])
    size = _built_size(theirs) or usual_size
    options: dict[str, Any] = {"num_classes": width} | ({} if channels == 3 else {"in_chans": channels})
    options |= {} if size == usual_size else {"img_size": size}
    if isinstance(pool := getattr(theirs, "global_pool", None), str) and timm_vits.is_plain_vit(theirs):
        options["global_pool"] = pool
    preprocessing, fault = timm_vits.preprocessing_of(theirs, channels)
    return ForeignNetwork(
        name=published["architecture"],
        size=size,
        has_head=outputs > 0,
        blueprint=Blueprint.of("timm", published["architecture"], **options),
        preprocessing=preprocessing,
        provenance=Provenance(is_preprocessing_assumed=not is_as_published, preprocessing_fault=fault),
        names=timm_vits.class_names(published, outputs),
    )


def _built_size(theirs: Any) -> Any:
    """Returns the `img_size` that one of timm's networks was built for, if it has one and its weights depend on it."""
    size = getattr(getattr(theirs, "patch_embed", None), "img_size", None)
    is_bound = theirs.pretrained_cfg.get("fixed_input_size") and isinstance(size, tuple | list)
    return tuple(size) if size and is_bound else None


def _outputs_of(classifier: nn.Module | None) -> int:
    matrices = [weight for weight in classifier.parameters() if weight.ndim > 1] if classifier is not None else []
    return len(matrices[-1]) if matrices else 0


def _torchvision_names(part: nn.Module) -> list[str]:
    """Returns torchvision's architectures that have the class of `part`, such as all the ResNets."""
    kinds = [kind for kind in type(part).mro() if kind.__module__.startswith("torchvision.models.")]
    if not kinds or not any(hasattr(part, name) for name in _TORCHVISION_HEADS):
        return []
    from torchvision import models  # It is already imported, since it made this part.

    files = {name: models.get_model_builder(name).__module__ for name in models.list_models(models)}
    return [name for name, file in files.items() if file == kinds[0].__module__]


def _of_torchvision(theirs: Any, channels: int) -> ForeignNetwork:
    head = next(name for name in _TORCHVISION_HEADS if hasattr(theirs, name))
    outputs = _outputs_of(getattr(theirs, head))
    options: dict[str, Any] = {"num_classes": outputs or 1000}
    if inherits_from(theirs, "torchvision", "GoogLeNet", "Inception3"):
        options |= {"aux_logits": theirs.aux_logits, "transform_input": theirs.transform_input, "init_weights": False}
    name = _architecture_of(theirs, head, options)
    size, preprocessing = published_transform(name, channels, getattr(theirs, "image_size", None))
    return ForeignNetwork(
        name=name,
        size=(size, size),
        has_head=outputs > 0,
        blueprint=Blueprint.of("torchvision", name, **options),
        preprocessing=preprocessing,
        provenance=_ASSUMED,
    )


def _architecture_of(theirs: nn.Module, head: str, options: dict[str, Any]) -> str:
    """Returns the name of torchvision's architecture whose published size this is. A network does not record it."""
    from torchvision import models

    own_head = sum(weight.numel() for weight in theirs.get_submodule(head).parameters())
    count = sum(weight.numel() for weight in theirs.parameters())
    matrices = [weight for weight in theirs.get_submodule(head).parameters() if weight.ndim > 1]
    if own_head and matrices:  # The published count is for 1,000 classes.
        count += (1000 - options["num_classes"]) * (matrices[-1][0].numel() + 1)

    def distance(name: str) -> float:
        weights: Any = models.get_model_weights(name)
        return abs(weights.DEFAULT.meta["num_params"] / count - 1)

    return min(_torchvision_names(theirs), key=distance)


def _of_transformers(theirs: Any, channels: int) -> ForeignNetwork:
    config, library_class = theirs.config, transformers_vits.transformers_class(theirs)
    given = input_of(origin_of(config), config.model_type, getattr(config, "vision_config", config), channels)
    settings = {key: value for key, value in json.loads(config.to_json_string(False)).items() if key[0] != "_"}
    assert library_class
    described = ForeignNetwork(
        name=transformers_vits.name_of(theirs),
        size=given.size,
        has_head="ForImageClassification" in library_class.__name__ or type(theirs) is not library_class,
        blueprint=Blueprint("transformers", library_class.__name__, json.dumps(settings, sort_keys=True)),
        preprocessing=given.preprocessing,
        provenance=Provenance(is_preprocessing_assumed=given.is_assumed, preprocessing_fault=given.fault),
    )
    return described if type(theirs) is library_class else replace(described, blueprint=None)
