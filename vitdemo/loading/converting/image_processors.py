"""Converts an image processor of Transformers to our preprocessing, and checks the result on probe pictures."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from torch import Tensor

from vitdemo.errors import InputError
from vitdemo.loading.catalogue import CLIP, HALVES, IMAGENET
from vitdemo.loading.converting.unsupported import UnsupportedPart
from vitdemo.loading.transformers_io import PROCESSOR, folder_with, quietly, reading
from vitdemo.pictures.framing import CROP_MODES, Preprocessing, Size, to_tensor

_RESAMPLING = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")  # in the order of Pillow's numbers
_SUPPORTED_STEPS = ("do_resize", "do_center_crop", "do_rescale", "do_normalize", "do_convert_rgb")
_PROBE_SHAPES = ((1.31, 1.93), (2.17, 1.43))  # a wide and a tall picture, as multiples of the model's height and width
_MAX_DIFFERENCE = 2.5  # This is out of 255 levels. Pillow and torch round differently when they resize.
USUAL_PREPROCESSING = {  # the preprocessing of each model type's published weights
    "vit": Preprocessing(*HALVES, 1, "squash", "bilinear"),
    "deit": Preprocessing(*IMAGENET, 224 / 256, "squash", "bicubic"),
    "dinov2": Preprocessing(*IMAGENET, 224 / 256, "center_floor", "bicubic"),
    "siglip": Preprocessing(*HALVES, 1, "squash", "bicubic"),
    "clip": Preprocessing(*CLIP, 1, "center_floor", "bicubic"),
}
_IMAGENET_EVALUATION = Preprocessing(*IMAGENET, 224 / 256, "center_floor", "bicubic")  # for any other model type
_DINOV2_SIDE = 224  # DINOv2's processors give this size. Its config has the size of its position table instead.


class ModelInput(NamedTuple):
    """How pictures are prepared for one model of Transformers."""

    preprocessing: Preprocessing
    size: Size  # the height and width that the model gets, which need not be whole patches
    is_assumed: bool  # No image processor was used, so these are the usual values for its type.
    fault: str | None = None  # why its image processor could not be used


def configured_size(config: Any) -> Size:
    size: Any = getattr(config, "image_size", None) or 224
    return (size, size) if isinstance(size, int) else tuple(size)


def input_of(origin: str, model_type: str, config: Any, channels: int) -> ModelInput:
    """Finds out how pictures are prepared for a model that came from this folder or repository."""
    size = configured_size(config)
    usual, fault = USUAL_PREPROCESSING.get(model_type, _IMAGENET_EVALUATION), None
    if folder := folder_with(origin, PROCESSOR) or folder_with(origin, "processor_config.json"):
        with reading(f"the image processor of {origin}"):
            processor = open_processor(folder)
        try:
            with quietly():
                return ModelInput(
                    *convert_processor(processor, size, channels, model_type == "dinov2"), is_assumed=False
                )
        except UnsupportedPart as error:
            fault = str(error)
    if model_type == "dinov2" and min(size) > _DINOV2_SIDE:
        size = (_DINOV2_SIDE // config.patch_size * config.patch_size,) * 2
    return ModelInput(replace(usual, mean=usual.mean[:channels], std=usual.std[:channels]), size, True, fault)


def open_processor(folder: Path) -> Any:
    """Opens a saved image processor, also one saved under a class name that is gone, such as ViTFeatureExtractor."""
    import transformers  # It takes seconds, so it is imported only when needed.

    settings, _ = transformers.ImageProcessingMixin.get_image_processor_dict(folder, local_files_only=True)
    saved_class = str(settings.get("image_processor_type"))
    if saved_class.endswith("FeatureExtractor"):
        return getattr(transformers, saved_class.replace("FeatureExtractor", "ImageProcessor")).from_dict(settings)
    return transformers.AutoImageProcessor.from_pretrained(folder, local_files_only=True, trust_remote_code=False)


def convert_processor(processor: Any, size: Size, channels: int, takes_any_shape: bool) -> tuple[Preprocessing, Size]:
    """Returns the preprocessing that gives the processor's pixels, and the height and width of those pixels.

    `size` is the input size in the model's config. If the model `takes_any_shape`, it runs on all that its processor
    gives. Raises UnsupportedPart if no preprocessing of ours agrees with the processor.
    """
    pictures = [_noise((round(size[0] * down), round(size[1] * across)), channels) for down, across in _PROBE_SHAPES]
    outputs = [_run(processor, picture, channels) for picture in pictures]
    if outputs[0].shape != outputs[1].shape:
        if takes_any_shape:
            raise UnsupportedPart(
                f"its {type(processor).__name__} gives different sizes to pictures of different shapes"
            )
        pictures = [_noise(size, channels)]  # In its own library, the model runs only on this shape.
        outputs = [_run(processor, pictures[0], channels)]
    output_size = (outputs[0].shape[1], outputs[0].shape[2])

    def difference(ours: Preprocessing) -> float:
        crops = (to_tensor(ours.model_crop(picture, output_size)) for picture in pictures)
        return max(
            float((255 * ours.undo(theirs) - crop).abs().max()) for theirs, crop in zip(outputs, crops, strict=True)
        )

    try:
        best = min(_candidates(processor, output_size, channels), key=difference)
    except InputError as error:
        raise UnsupportedPart(
            f"its {type(processor).__name__} has a mean, a std or a crop out of the usual range"
        ) from error
    if difference(best) > _MAX_DIFFERENCE:
        raise UnsupportedPart(
            f"its {type(processor).__name__} prepares pictures in another way ({_unusual(processor)})"
        )
    return best, output_size


def _noise(size: Size, channels: int) -> Image.Image:
    """Returns a picture of noise, in which a crop that is off by one pixel shows everywhere.

    Its values are in the middle of the range, so that resizing does not clip them.
    """
    values = np.random.default_rng(0).integers(64, 192, (*size, channels), np.uint8)
    return Image.fromarray(values.repeat(3 // channels, axis=2))


def _run(processor: Any, picture: Image.Image, channels: int) -> Tensor:
    try:
        return processor(picture, return_tensors="pt")["pixel_values"][0, :channels].float()
    except Exception as error:  # Wrong settings can fail anywhere in it.
        raise UnsupportedPart(f"its {type(processor).__name__} fails on a picture ({str(error)[:200]})") from error


def _candidates(processor: Any, output_size: Size, channels: int) -> Iterator[Preprocessing]:
    """Yields what the processor's settings could mean, the likeliest first. Each class reads them in its own way."""
    full_byte = 255 * processor.rescale_factor if processor.do_rescale else 255
    statistics = (processor.image_mean, processor.image_std) if processor.do_normalize else (0, 1)
    mean, std = (tuple(np.resize(values, channels) / full_byte) for values in statistics)
    resized = (processor.do_resize and processor.size) or {}
    fractions = [output_size[0] / (resized.get("height") or resized.get("shortest_edge") or output_size[0])]
    if crop_pct := getattr(processor, "crop_pct", None):
        fractions += [crop_pct, fractions[0] * crop_pct]
    modes = ["center_floor" if resized.get("shortest_edge") else "squash", *CROP_MODES]
    interpolations = [_RESAMPLING[int(processor.resample or 0)], "bicubic"]  # torch's fallback is bicubic.
    for values in dict.fromkeys(product(fractions, modes, interpolations, ["torch", "pillow"])):
        yield Preprocessing(mean, std, *values)


def _unusual(processor: Any) -> str:
    """Names the settings that are the likeliest cause of a difference."""
    settings = processor.to_dict()
    steps = [key for key, value in settings.items() if key.startswith("do_") and value]
    others = [key for key in steps if key not in _SUPPORTED_STEPS]
    sizes = [key for key in ("do_resize", "size", "crop_size", "crop_pct", "rescale_offset") if key in settings]
    return ", ".join(f"{key}={settings[key]}" for key in others or sizes)
