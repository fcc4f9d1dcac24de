"""Every registered kind of map does what it declares, and an explanation shows only what the manual lists."""

import re
import subprocess
import sys
from dataclasses import FrozenInstanceError, replace
from pathlib import Path
from typing import get_args

import pytest
import torch

import vitdemo
from tests.helpers import DOG, PAIR, close, model
from vitdemo import View
from vitdemo.explaining.kinds import KINDS
from vitdemo.explaining.map_kind import Drawing, KindOption
from vitdemo.explaining.registry import can_show, default_kind, family_listings, kind_listings, map_kind
from vitdemo.figures.payload import encode_patch_maps, partner_levels, viewer_payload

OPTIONS = {"target": 1, "against": 2, "head": 1, "fusion": "max", "discard": 0.5, "layer": 3, "patch": 5, "fine": True}


@pytest.fixture(scope="module")
def explanation():
    return vitdemo.explain(model(), PAIR, 56, adapted=False)


@pytest.mark.parametrize("name", KINDS)
def test_a_kind_takes_just_the_options_that_it_declares(explanation, name):
    plain = View(name).record(explanation)["values"]
    for option in get_args(KindOption):
        if option in map_kind(name).options:
            assert View(name, **{option: OPTIONS[option]}).record(explanation)["values"] != plain, option
        else:
            with pytest.raises(vitdemo.InputError, match=f"“{name}”"):
                View(name, **{option: OPTIONS[option]})


@pytest.mark.parametrize("name", KINDS)
def test_a_kind_is_computed_and_drawn_as_it_declares(explanation, name):
    kind, view = map_kind(name), View(name)
    maps, payload = view.maps(explanation), viewer_payload(explanation, view)
    layers, channels = 12 if view.takes("layer") else 1, (3,) if payload["drawing"] == "colours" else ()
    assert maps.shape == (layers, *explanation.grid, *channels) and maps.dtype == torch.float32
    assert payload["kind"] == name and payload["drawing"] in get_args(Drawing)
    assert len(payload["captions"]) == layers and all(each.endswith(".") for each in payload["captions"][-1])
    assert explanation.overlay(view) != explanation.overlay(replace(view, look="photo"))

    assert (bool(kind.fine_steps), bool(kind.patch_maps)) == (view.takes("fine"), view.takes("patch"))
    if kind.patch_maps:
        [of_all] = kind.patch_maps(explanation, view, [3])
        close(of_all[5], replace(view, patch=5).maps(explanation)[3].flatten(), 1e-5)
        assert all(encode_patch_maps(explanation, view))

    paired = explanation.paired_with(vitdemo.explain(model(), DOG, 56, adapted=False))
    assert bool(viewer_payload(paired, view)["partner"]) == kind.takes_second_picture
    if kind.takes_second_picture:
        assert partner_levels(paired, view).shape[:3] == (layers, 4, 4)

    if kind.can_be_tested:
        assert next(view.deletion_steps(explanation)).probabilities["most"]
    else:
        with pytest.raises(vitdemo.InputError, match=kind.deletion_refusal):
            view.deletion_steps(explanation)


@pytest.mark.parametrize(("source", "default"), [("resnet50", "class"), ("dinov2-s", "features")])
def test_a_model_shows_just_the_kinds_whose_needs_it_meets(source, default):
    loaded = model(source)
    explanation = vitdemo.explain(loaded, DOG, max(loaded.patch_sizes))
    assert View.default(explanation).kind == default_kind(loaded.capabilities) == default
    for name in KINDS:
        if can_show(loaded.capabilities, name):
            assert viewer_payload(explanation, View(name))["maps"]
        else:
            assert View(name).suited_to(loaded).kind == default
            with pytest.raises(vitdemo.InputError, match=loaded.title):
                View(name).maps(explanation)


def test_the_page_is_told_of_every_kind_and_its_family():
    kinds, families = kind_listings(), [family["name"] for family in family_listings()]
    assert tuple(kind["name"] for kind in kinds) == KINDS
    assert {kind["family"] for kind in kinds} == set(families)
    assert families[:4] == ["rollout", "class", "attention", "features"]


def test_the_default_class_map_has_both_names_as_a_kind_and_as_a_method(explanation):
    assert View("vitdemo") == View("class")
    assert torch.equal(explanation.class_map(method="class"), explanation.class_map(method="vitdemo"))


def test_the_help_lists_every_kind_without_importing_torch():
    command = [sys.executable, "-X", "importtime", "-m", "vitdemo", "explain", "--help"]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert all(name in result.stdout for name in KINDS)
    assert not re.search(r"\| +torch$", result.stderr, re.MULTILINE)


def test_an_explanation_has_just_the_public_names_of_the_manual(explanation):
    manual = (Path(__file__).parents[1] / "docs/api.md").read_text("utf-8")
    table = manual.split("| On an explanation |")[1].split("\n\n")[0]
    first_column = " ".join(row.split("|")[1] for row in table.splitlines()[2:])
    assert {name for name in dir(explanation) if not name.startswith("_")} == set(re.findall(r"`(\w+)", first_column))


def test_an_explanation_cannot_be_changed(explanation):
    colours = explanation.colours()
    with pytest.raises(FrozenInstanceError):
        explanation.grid = (1, 1)
    explanation.paired_with(vitdemo.explain(model(), DOG, 56, adapted=False)).colours()
    assert torch.equal(explanation.colours(), colours) and not View("features").second_picture(explanation)
