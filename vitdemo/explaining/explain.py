"""`explain`, which runs a model on one or more pictures and returns their explanations."""

from collections.abc import Iterable
from typing import Any, TypedDict, Unpack, overload

from vitdemo.errors import InputError, check_type
from vitdemo.explaining.explanation import Explanation, explanation_of
from vitdemo.explaining.long_lists import LONGEST_SHORT_LIST, ListStore
from vitdemo.explaining.preparing import prepare
from vitdemo.model.hardware import device_lock
from vitdemo.model.loaded import Model
from vitdemo.pictures import PictureSource
from vitdemo.pictures.edits import Edits
from vitdemo.pictures.framing import Frame


class _Options(TypedDict, total=False):
    adapted: bool
    normalised: bool
    classes: Iterable[str] | str | None
    template: str | None


@overload
def explain(
    model: Model,
    image: list[Any] | tuple[Any, ...],
    patch_size: int | None = None,
    frame: Frame = "whole",
    edits: Edits | None = None,
    **options: Unpack[_Options],
) -> list[Explanation]: ...


@overload
def explain(
    model: Model,
    image: PictureSource,
    patch_size: int | None = None,
    frame: Frame = "whole",
    edits: Edits | None = None,
    **options: Unpack[_Options],
) -> Explanation: ...


def explain(
    model: Model,
    image: Any,
    patch_size: int | None = None,
    frame: Frame = "whole",
    edits: Edits | None = None,
    *,
    adapted: bool = True,
    normalised: bool = False,
    classes: Iterable[str] | str | None = None,
    template: str | None = None,
) -> Explanation | list[Explanation]:
    """Runs `model` on a path, an open file or its bytes, a PIL image, an array or a tensor.

    A list of pictures, or a batch of four dimensions, gives a list. Bytes go from 0 to 255 and floats from 0 to 1;
    for tensors that a DataLoader has normalised, pass `normalised=True`.

    `frame="whole"` keeps all of the picture, on a rectangular grid. `frame="crop"` is the centre crop
    that the weights were evaluated on. At another patch size the model's adapter is used, if it has one;
    `adapted=False` runs the weights without it. A model with a text tower takes phrases as its `classes`, and puts
    each in the place of {} in `template`.
    """
    check_type(model, Model, "The model must come from vitdemo.load.")
    size = model.patch_size if patch_size is None else patch_size
    model.check(size, frame)
    model.check_intervention((edits or Edits()).intervention)
    if classes is None and template is not None:
        raise InputError("A template is filled in with each class, so give classes too.")
    with device_lock(model.device):  # A Gradio app may call this from several threads at once.
        to_run = (model if classes is None else model.with_classes(classes, template)).for_patch_size(size, adapted)

    def explain_one(picture: PictureSource, store: ListStore | None = None) -> Explanation:
        with device_lock(model.device):
            prepared = prepare(to_run, picture, size, frame, normalised)
            explanation = explanation_of(prepared.run(edits or Edits(), store=store))
            if store and to_run.capabilities.attention:
                explanation.rollout()  # The result is cached, so the most common question needs no second pass.
        return explanation

    if not isinstance(image, list | tuple) and getattr(image, "ndim", 0) != 4:
        return explain_one(image)
    explanations, store = [], ListStore() if len(image) > LONGEST_SHORT_LIST else None
    for place, picture in enumerate(image):
        try:
            explanations.append(explain_one(picture, store))
        except InputError as error:
            raise InputError(f"Picture {place} of the list: {error}") from error
    return explanations
