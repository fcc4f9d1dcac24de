"""The sentences that stand beside a map, on the page and in every export."""

from typing import Any

from torch import Tensor

from vitdemo.explaining.comparison import Measured
from vitdemo.explaining.explanation import Explanation
from vitdemo.explaining.view import View
from vitdemo.maps.registry import class_map_method
from vitdemo.model.loaded import Model
from vitdemo.pictures.credits import credit_of

_ROLLOUT = {
    "answer": "By layer {layer}, brighter patches have passed more on to the [CLS] token, which gives the answer.",
    "class token": "By layer {layer}, brighter patches have passed more on to the [CLS] token.",
    "mean": "By layer {layer}, brighter patches have passed more on to the average patch.",
    "pooled": "By layer {layer}, brighter patches have passed more on to the tokens that the answer is pooled from.",
    "patch": "By layer {layer}, brighter patches have passed more on to the outlined patch.",
}
_ATTENTION = {
    "answer": "In layer {layer}, brighter patches get more attention from the [CLS] token, which gives the answer.",
    "class token": "In layer {layer}, brighter patches get more attention from the [CLS] token.",
    "mean": "In layer {layer}, brighter patches get more attention from the average patch.",
    "pooled": "In layer {layer}, brighter patches get more attention from the tokens that the answer is pooled from.",
    "patch": "In layer {layer}, brighter patches get more attention from the outlined patch.",
}
_LONE_PHRASE = {
    "siglip": "With nothing to compare it to, this is SigLIP’s own chance that the phrase is the photo’s caption. "
    "It is strict: a true but short phrase often gets 3 to 50%, and a false one next to nothing.",
    "clip": "With nothing to compare it to, this is the cosine between phrase and photo. "
    "It is never near 1: on the examples, true phrases get about 0.25 and false ones about 0.2.",
}
_PHOTO = "This is the photo with no map on it. Each square of the grid is one patch."  # as in web/viewer/viewer.js
_CNN = "Brighter cells are stronger evidence for “{label}”, by Grad-CAM."


def caption(explanation: Explanation, view: View, layer: int, from_patch: bool) -> str:
    if view.is_class_map:
        return _class_caption(explanation, view)
    if view.kind == "features":
        return _features_caption(explanation, layer, from_patch)
    if from_patch:
        reader = "patch"
    elif explanation.trace.pooling is not None:
        reader = "pooled"
    elif not explanation.trace.reads_class_token:
        reader = "mean"
    else:
        reader = (
            "answer" if explanation.model.labels and explanation.model.vit.config.pool == "class" else "class token"
        )
    if view.kind == "attention":
        heads = "This is the mean of all heads." if view.head is None else f"This is head {view.head + 1}."
        return f"{_ATTENTION[reader].format(layer=layer + 1)} {heads}"
    rule = "This counts attention alone." if view.kind == "classic" else "Attention counts by what it carries."
    return f"{_ROLLOUT[reader].format(layer=layer + 1)} {rule}"


def _features_caption(explanation: Explanation, layer: int, from_patch: bool) -> str:
    where = ", in both pictures" if explanation.partner else ""
    if from_patch:
        return f"After layer {layer + 1}, brighter patches are more like the outlined one{where}."
    return f"After layer {layer + 1}, patches that the model takes to be alike have like colours{where}."


def confidence_text(model: Model, value: float) -> str:
    """A class's probability, or the fit of a lone phrase."""
    if not model.text or len(model.labels) > 1:
        return f"{value:.1%}"
    if model.text.kind == "clip":
        return f"cosine {value:.2f}"
    return "fit under 0.001%" if value < 1e-5 else f"fit {100 * value:.2g}%" if value < 0.1 else f"fit {value:.0%}"


def surest_classes(model: Model, confidence: Tensor, count: int) -> list[dict[str, Any]]:
    """Rows for a figure's bars."""
    top = confidence.topk(min(count, len(model.labels)))
    return [
        {"index": index, "label": model.labels[index], "probability": value, "text": confidence_text(model, value)}
        for value, index in zip(top.values.tolist(), top.indices.tolist(), strict=True)
    ]


def _class_caption(explanation: Explanation, view: View) -> str:
    label = explanation.prediction(view.target).label
    sentence = (class_map_method(view.kind).caption if explanation.model.is_vit else _CNN).format(label=label)
    if view.against is None:
        return sentence
    other = explanation.prediction(view.against).label
    if not view.is_signed(explanation):
        return f"{sentence} Only what sets it apart from “{other}” counts."
    return (
        f"Why “{label}” rather than “{other}”? Orange or lit patches speak for the first, and blue ones for the second."
    )


def setup(explanation: Explanation) -> str:
    """Such as "ViT-S/16 · patch size 32". A CNN has no patch size."""
    return (
        f"{explanation.model.title} · patch size {explanation.patch_size}"
        if explanation.model.is_vit
        else explanation.model.title
    )


def costs(measured: Measured) -> str:
    """What a pass costs, in the terms and digits of Compare's panels."""
    millions, time = measured.parameters / 1e6, measured.milliseconds
    terms = [
        f"{millions:.{0 if millions >= 10 else 1 if millions >= 1 else 2}f} M parameters",
        f"{measured.gigaflops:#.3g}".rstrip(".") + " GFLOPs",
        f"{time:.{1 if time < 10 else 0}f} ms",
    ]
    return " · ".join([f"{measured.tokens} tokens", *terms] if measured.tokens else terms)


def arithmetic(explanation: Explanation) -> str:
    """Such as "14 × 14 = 196 patches + [CLS]"."""
    rows, cols = explanation.grid
    if not explanation.model.is_vit:
        return f"{rows} × {cols} = {rows * cols} cells in the last feature map"
    config, terms = explanation.model.vit.config, [f"{rows} × {cols} = {rows * cols} patches"]
    if config.class_token:
        terms.append("[CLS]")
    if config.distilled:
        terms.append("[DIST]")
    if config.registers:
        terms.append("1 register" if config.registers == 1 else f"{config.registers} registers")
    return " + ".join(terms)


def sinks_note(explanation: Explanation, view: View) -> str:
    if not view.sinks:
        return ""
    if not explanation.sinks().any():
        return "This picture has no attention sinks in this model."
    return (
        "Ringed patches are attention sinks: the model reuses a few dull patches, often sky or wall, as "
        "scratch space, so they can light up whatever they show."
    )


def model_note(explanation: Explanation) -> str:
    """What a visitor should know about this model and its percentages."""
    notes = list(explanation.model.assumptions)
    if explanation.model.multi_label:
        notes.append("Each label has a probability of its own, so they need not add up to 100%.")
    if explanation.model.text and len(explanation.model.labels) > 1:
        notes.append("The percentages only compare these phrases: one wins even if none fits.")
    elif explanation.model.text and explanation.model.labels:
        notes.append(_LONE_PHRASE[explanation.model.text.kind])
    return " ".join(notes)


def does_worse_at_this_size(explanation: Explanation) -> bool:
    trained = explanation.model.patch_size
    return not explanation.adapted and (explanation.patch_size > trained or 2 * explanation.patch_size < trained)


def size_note(explanation: Explanation) -> str:
    """What a visitor should know about this patch size on these weights."""
    if not explanation.model.is_vit:
        return ""
    config, notes = explanation.model.vit.config, []
    trained, size = config.patch_size, explanation.patch_size
    if explanation.adapted:
        notes.append(f"These weights were trained at {trained}. An adapter wins back some accuracy at {size}.")
    elif does_worse_at_this_size(explanation):
        notes.append(f"These weights were trained at {trained}, not {size}: expect worse answers.")
    elif size < trained:
        notes.append(f"These weights were trained at {trained}, so they read the picture larger, to get more patches.")
    if config.pool == "flatten":
        notes.append("Its head is wired to a fixed number of patches, so no other size fits.")
    elif config.stem != "none":
        notes.append(f"A CNN first turns {config.stem_stride} pixels into one cell, and a patch must be whole cells.")
    return " ".join(notes)


def edit_note(explanation: Explanation) -> str:
    """What was done to the picture, if anything."""
    edits, notes = explanation.edits, []
    (right, down), erased = edits.shift, len(set(edits.erased))
    if right:
        notes.append(
            f"The picture is shifted {right} px right." if right > 0 else f"The picture is shifted {-right} px left."
        )
    if down:
        notes.append(
            f"The picture is shifted {down} px down." if down > 0 else f"The picture is shifted {-down} px up."
        )
    if erased:
        notes.append("One patch is erased." if erased == 1 else f"{erased} patches are erased.")
    if edits.shuffle is not None:
        notes.append("The patches are shuffled.")
    if not edits.positions:
        notes.append("Positions are off.")
    return " ".join(notes)


def credit_note(explanation: Explanation) -> str:
    """The credit for each photo on show whose licence requires one."""
    credits = filter(None, (credit_of(each.untouched_image) for each in explanation.with_partner()))
    return " ".join(dict.fromkeys(credit.text for credit in credits))


def notes(explanation: Explanation, view: View) -> str:
    """All that an export says beside its caption."""
    said = [
        sinks_note(explanation, view),
        model_note(explanation),
        size_note(explanation),
        edit_note(explanation),
        credit_note(explanation),
    ]
    return " ".join(filter(None, said))


def with_notes(explanation: Explanation, view: View, layer: int) -> str:
    """The caption of the map on show, and then the notes."""
    first = _PHOTO if view.look == "photo" else caption(explanation, view, layer, view.patch is not None)
    return f"{first} {notes(explanation, view)}".strip()
