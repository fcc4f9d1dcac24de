"""Every pass that an explanation runs gets the intervention of its edits, and nothing of it stays on the network."""

import pytest
import torch

import vitdemo
from tests.helpers import DOG, model
from vitdemo.intervention import NO_INTERVENTION, Intervention
from vitdemo.model.traced_vit import TracedViT

EDITS = vitdemo.Edits(positions=False, shift=(3, 0))
ROADS = {
    "the first pass": lambda explanation: explanation.edited(EDITS),
    "features": lambda explanation: explanation.features(),
    "anatomy": lambda explanation: explanation.anatomy.entering_negative(0),
    "default class map": lambda explanation: explanation.class_map(),
    "Grad-CAM": lambda explanation: explanation.class_map(method="gradcam"),
    "fine class map": lambda explanation: explanation.class_map(fine=True),
    "fine rollout": lambda explanation: explanation.rollout(fine=True),
    "deletion curves": lambda explanation: explanation.deletion_curves(explanation.rollout()[-1]),
}


@pytest.fixture
def passes(monkeypatch):
    """Lists the intervention of each pass."""
    received, forward = [], TracedViT.forward

    def recording(network, pixels, grid=None, intervention=NO_INTERVENTION, keep="nothing"):
        received.append(intervention)
        return forward(network, pixels, grid, intervention, keep)

    monkeypatch.setattr(TracedViT, "forward", recording)
    return received


def test_edits_give_only_what_acts_inside_the_network():
    assert vitdemo.Edits(shift=(3, 0), shuffle=1, erased=(2,)).intervention == NO_INTERVENTION
    assert EDITS.intervention == Intervention(positions=False)


@pytest.mark.parametrize("road", ROADS)
def test_every_further_pass_gets_the_intervention(road, passes):
    explanation = vitdemo.explain(model("vit-ti16"), DOG, 56, edits=EDITS)
    passes.clear()
    ROADS[road](explanation)
    assert set(passes) == {EDITS.intervention}


def test_a_comparison_times_the_pass_with_the_intervention(passes):
    vitdemo.compare([(model("vit-ti16"), 56)], DOG, EDITS)
    assert passes[-2:] == [EDITS.intervention] * 2


def test_an_intervention_leaves_the_next_answer_alone():
    before = vitdemo.explain(model("vit-ti16"), DOG, 56)
    assert not torch.equal(before.edited(vitdemo.Edits(positions=False)).logits, before.logits)
    assert torch.equal(vitdemo.explain(model("vit-ti16"), DOG, 56).logits, before.logits)
