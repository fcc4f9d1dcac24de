"""A model says what it can give, before and after it is loaded, and refuses the rest with a reason."""

from dataclasses import fields
from typing import get_args

import pytest

import vitdemo
from vitdemo.app.services.served_models import choose_served_models
from vitdemo.model.capabilities import REFUSALS, Capabilities, Capability

OF_EVERY_VIT = ["attention", "tokens", "switches", "patch_size", "fine_tuning"]


def test_every_capability_has_a_field_and_a_refusal():
    assert [field.name for field in fields(Capabilities)] == list(get_args(Capability)) == list(REFUSALS)


@pytest.mark.parametrize(
    "name, expected",
    [
        ("vit-ti16", [*OF_EVERY_VIT, "classes"]),
        ("dinov2-s", OF_EVERY_VIT),
        ("resnet50", ["classes"]),
        pytest.param("siglip-b16", [*OF_EVERY_VIT, "classes", "typed_classes"], marks=pytest.mark.slow),
    ],
)
def test_the_page_is_told_what_the_loaded_model_will_give(name, expected):
    model = vitdemo.load(name)
    assert choose_served_models(None, None)[name].listing(name)["capabilities"] == expected
    model.require(*expected)
    for missing in set(get_args(Capability)) - set(expected):
        with pytest.raises(vitdemo.InputError, match=model.title):
            model.require(missing)
