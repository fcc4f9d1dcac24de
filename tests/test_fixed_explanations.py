"""An explanation describes the model as it was when it was made, also when hooked, and also in a long list."""

import gc
from contextlib import contextmanager

import pytest
import torch
from PIL import Image

import vitdemo
from tests.helpers import DOG, PAIR, close, model
from vitdemo import Edits, View
from vitdemo.explaining.explanation import pass_of
from vitdemo.explaining.long_lists import VALUES_KEPT
from vitdemo.model.trace import Trace

FURTHER_PASSES = {
    "class map": lambda each: each.class_map(),
    "fine class map": lambda each: each.class_map(fine=True),
    "fine rollout": lambda each: each.rollout(fine=True),
    "features": lambda each: each.features(),
    "colours": lambda each: each.colours(),
    "deletion": lambda each: each.deletion_curves(each.rollout()[-1]),
    "edit": lambda each: each.edited(Edits(shuffle=1)),
    "before the edits": lambda each: each.untouched_probabilities,
    "logit lens": lambda each: each.anatomy.logit_lens,
    "mlp": lambda each: each.anatomy.mlp_steps(0),
}


@contextmanager
def changed_weight(weight, change):
    before = weight.data.clone()
    change(weight.data)
    yield
    weight.data.copy_(before)


CHANGES = {
    "one neuron": lambda network: changed_weight(network.blocks[3].mlp.fc2.weight, lambda data: data[:, 7].zero_()),
    "a bias": lambda network: changed_weight(network.norm.bias, torch.Tensor.neg_),
    "reordered": lambda network: changed_weight(network.head.weight, lambda data: data.copy_(data.flip(1))),
    "a hook": lambda network: network.blocks[3].mlp.register_forward_hook(lambda _, __, output: 0 * output),
}


@pytest.fixture(scope="module")
def own():
    return vitdemo.load("vit-ti16", "fp32", device="cpu")


@pytest.mark.parametrize("change", CHANGES)
def test_no_further_pass_runs_on_a_changed_model(own, change):
    explanation = vitdemo.explain(own, PAIR, 56, edits=Edits(erased=(1,)))
    rollout, class_map, _ = explanation.rollout(), explanation.class_map(), explanation.anatomy
    with CHANGES[change](own.network):
        for ask in FURTHER_PASSES.values():
            with pytest.raises(vitdemo.InputError, match="have changed since"):
                ask(explanation)
        assert torch.equal(explanation.rollout(), rollout)
        during = vitdemo.explain(own, PAIR, 56, edits=pass_of(explanation).edits)
        assert not torch.equal(during.class_map(explanation.prediction().index), class_map)
    assert torch.equal(explanation.class_map(), class_map)
    with pytest.raises(vitdemo.InputError, match="have changed since"):
        during.class_map()


def test_a_cnn_notices_new_running_statistics():
    explanation = vitdemo.explain(model("resnet50"), DOG)
    with (
        changed_weight(explanation.model.network.inner.bn1.running_mean, torch.Tensor.zero_),
        pytest.raises(vitdemo.InputError, match="have changed since"),
    ):
        explanation.class_map()


@pytest.mark.parametrize("layer", [9, 11])
@pytest.mark.parametrize("replacement", [torch.zeros_like, lambda part: part.mean(dim=1, keepdim=True)])
def test_the_rollout_leaves_out_a_head_that_a_hook_silences(own, layer, replacement):
    projection, columns, calls = own.network.blocks[layer].attn.proj, slice(64, 128), []

    def silence(_, inputs):
        calls.append(joined := inputs[0].clone())
        joined[..., columns] = replacement(joined[..., columns])
        return joined

    with changed_weight(projection.weight, lambda data: data[:, columns].zero_()):
        expected = vitdemo.explain(own, PAIR, 28, adapted=False)
    with projection.register_forward_pre_hook(silence):
        hooked = vitdemo.explain(own, PAIR, 28, adapted=False)
    assert len(calls) == 1
    close(pass_of(hooked).trace.layers[layer].value_norms, pass_of(expected).trace.layers[layer].value_norms)
    close(hooked.rollout()[layer], expected.rollout()[layer], 1e-6)
    assert (hooked.rollout() - vitdemo.explain(own, PAIR, 28, adapted=False).rollout()).abs().max() > 1e-4


@pytest.mark.parametrize("precision", ["fp32", "auto"])
def test_a_hook_that_only_watches_changes_no_rollout(precision):
    watched = model(precision=precision)
    plain = vitdemo.explain(watched, PAIR).rollout()
    with watched.network.blocks[11].attn.register_forward_hook(lambda *_: None):
        close(vitdemo.explain(watched, PAIR).rollout(), plain, 1e-6)


@pytest.mark.slow
def test_a_long_list_gives_the_same_answers_and_holds_few_traces():
    def traces_alive():
        gc.collect()
        return sum(type(each) is Trace for each in gc.get_objects())

    pictures, edits = [Image.open(DOG).rotate(9 * turn) for turn in range(40)], Edits(shift=(3, 0), erased=(2,))
    before = traces_alive()
    explanations = vitdemo.explain(model(), pictures, 56, edits=edits)
    assert all(each.attention(3).shape == (4, 4) and each.image for each in explanations)
    assert traces_alive() - before <= VALUES_KEPT
    assert sum("untouched_image" in vars(pass_of(each)) for each in explanations) <= VALUES_KEPT
    for place in (0, 17, 39):
        listed, alone = explanations[place], vitdemo.explain(model(), pictures[place], 56, edits=edits)
        assert listed.to_dict() == alone.to_dict() and listed.overlay() == alone.overlay()
        assert torch.equal(listed.class_map(), alone.class_map()) and torch.equal(listed.colours(), alone.colours())


@pytest.mark.parametrize(
    ("options", "kind"),
    [({}, "rollout"), ({"layer": 2}, "rollout"), ({"head": 0}, "attention"), ({"target": 0}, "class")],
)
def test_the_options_of_a_view_imply_its_kind(options, kind):
    assert View(**options).kind == kind


@pytest.mark.parametrize(
    ("kind", "option"),
    [("class", "layer"), ("gradcam", "head"), ("class", "patch"), ("rollout", "target"), ("attention", "against")],
)
def test_a_view_refuses_an_option_that_it_would_ignore(kind, option):
    with pytest.raises(vitdemo.InputError, match=f"“{kind}” takes no {option}"):
        View(kind, **{option: 0})
