"""Turns a model with a single logit into one with two classes, no and yes."""

from dataclasses import replace

from vitdemo.model.labels import names_in_order, numbered_labels
from vitdemo.model.loaded import Model
from vitdemo.model.tasks import Task


def has_bare_output(model: Model) -> bool:
    """Says whether the model has one output, which could still be a logit or the value of a regression."""
    return len(model.labels) == 1 and not (model.text or model.provenance.is_run or model.task.gives_values)


def as_binary(model: Model, no_and_yes: tuple[str, ...] | None = None) -> Model:
    """Returns a model with two classes, no and yes, for a model whose one output is the logit z of a yes.

    The softmax of (-z / 2, z / 2) is (1 - sigmoid(z), sigmoid(z)), so the probabilities stay the same.
    """
    network = model.family.with_two_logits(model.network)
    labels = names_in_order(model.labels, 2, has_one_logit=True) if model.has_class_names else numbered_labels(2)
    return replace(model, network=network, labels=no_and_yes or labels, task=Task.BINARY)
