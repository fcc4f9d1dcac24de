"""Declares a loaded model to be a regressor, whose outputs are quantities, or takes that declaration back."""

from dataclasses import replace

import torch

from vitdemo.errors import InputError
from vitdemo.model.labels import numbered_labels, output_names
from vitdemo.model.loaded import Model
from vitdemo.model.outputs import LastEnding
from vitdemo.model.tasks import Task


def as_regressor(model: Model) -> Model:
    """Returns the model whose outputs are the values that its original returns."""
    if model.text or not model.labels:
        raise InputError(f"{model.title} has no outputs of its own, so it cannot be a regressor.")
    if (ending := model.provenance.ending) == "sigmoid":
        model = _with_its_sigmoid(model)
    elif ending or model.provenance.is_run or model.task in (Task.BINARY, Task.MULTI_LABEL):
        cause = "ends in a softmax" if ending else "was trained as a classifier"
        raise InputError(f"{model.title} {cause}, so its outputs are not the values of a regression.")
    return replace(model, task=Task.REGRESSION, labels=output_names(model.labels, len(model.labels)))


def _with_its_sigmoid(model: Model) -> Model:
    """Puts back the sigmoid that keeps a regressor's values between 0 and 1. It had been taken for a classifier's."""
    is_binary, labels = model.task is Task.BINARY, model.labels
    if is_binary:
        labels = labels[1:] if model.has_class_names else numbered_labels(1)
    network = model.family.with_sigmoid(model.network, is_binary)
    return replace(model, network=network, labels=labels, provenance=replace(model.provenance, ending=None))


def as_classifier(model: Model) -> Model:
    """Returns the model with outputs that are logits, for one whose config wrongly says that it is a regressor."""
    if _ends_in_a_sigmoid(model):
        raise InputError(
            f"{model.title} is recorded as a regressor and ends in a sigmoid, so its outputs are not logits. "
            "Leave out the task to see them as values, or load the original with its config’s problem_type set to None."
        )
    count = len(model.labels)
    has_names = model.labels != output_names(None, count)
    return replace(model, task=Task.MULTICLASS, labels=model.labels if has_names else numbered_labels(count))


def _ends_in_a_sigmoid(model: Model) -> bool:
    pixels = torch.zeros(1, len(model.preprocessing.mean), *model.config.input_size)
    with torch.no_grad(), LastEnding() as last:
        outputs = model.run(pixels, model.grid_at(model.patch_size)).logits
    return last.name == "sigmoid" and last.gives(outputs)
