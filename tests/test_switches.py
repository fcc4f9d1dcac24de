"""Heads, layers and neurons are switched off as hooks on timm would do it, and every map follows."""

import copy
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from functools import cache

import pytest
import timm
import torch
from gradio_client import Client, handle_file
from typer.testing import CliRunner

import vitdemo
from benchmarks.harness import ask
from benchmarks.heads import hooked_effects, hooked_log_odds, switched_off
from tests.helpers import DOG, PAIR, close, leaves, model
from tests.helpers.foreign_models import load, stirred
from tests.helpers.hosts import launched
from tests.helpers.questions import COSTLY, answer_every_question
from tests.helpers.references import METHODS, same_map
from vitdemo import Edits, InputError
from vitdemo.app import limits
from vitdemo.app.tabs.compare import sweep
from vitdemo.app.tabs.inside import StepRequest, inside
from vitdemo.cli import app as command_line
from vitdemo.explaining.explanation import pass_of
from vitdemo.figures import captions
from vitdemo.figures.class_rows import class_rows
from vitdemo.loading.catalogue import CATALOGUE
from vitdemo.maps.rollout import transitions
from vitdemo.model.config import ViTConfig
from vitdemo.model.traced_vit import TracedViT

SWITCHES = {"heads": ((0, 1), (2, 0)), "layers": (1,), "neurons": ((0, 5), (2, 7), (2, 8))}
TINY = {"img_size": 48, "embed_dim": 16, "depth": 4, "num_heads": 2, "num_classes": 4}
FAMILIES = {
    "plain": ("vit_tiny_patch16_224", {}),
    "registers and LayerScale": ("vit_tiny_patch16_224", {"reg_tokens": 2, "init_values": 0.5}),
    "no class token": ("vit_tiny_patch16_224", {"class_token": False, "global_pool": "avg"}),
    "attention pooling": ("vit_base_patch16_siglip_224", {}),
    "rotary and gated": ("eva02_base_patch14_448", {"img_size": 42}),
}


@cache
def tiny(family="plain"):
    """Returns timm's network and our model of it."""
    torch.manual_seed(0)
    name, options = FAMILIES[family]
    theirs = stirred(timm.create_model(name, **TINY | options), 0.2)
    return theirs, load(theirs)


def explained(family="plain", **switches):
    return vitdemo.explain(tiny(family)[1], DOG, frame="crop", edits=Edits(**switches))


def assert_agrees_with_hooks(theirs, explanation, switches):
    edited, index = explanation.edited(Edits(**switches)), explanation.prediction().index
    with switched_off(theirs, **switches), torch.no_grad():
        expected = theirs(explanation.pixels[None])[0].softmax(0)
    assert (expected - explanation.probabilities).abs().max() > 3e-3
    close(edited.probabilities, expected, 1e-4)
    close(explanation.head_effects(exact=True), hooked_effects(theirs, explanation.pixels, index), 1e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_probabilities_and_effects_agree_with_hooks_on_timm(family):
    assert_agrees_with_hooks(tiny(family)[0], explained(family), SWITCHES)


@pytest.mark.slow
@pytest.mark.parametrize("size", [16, 32], ids=["own size", "adapter"])
def test_real_weights_agree_with_hooks_on_timm(size):
    explanation = vitdemo.explain(model(), DOG, size, frame="crop")
    assert explanation.adapted == (size == 32)
    ours, theirs = explanation.model.vit, timm.create_model(CATALOGUE["vit-ti16"].weights, patch_size=size).eval()
    embedding = {"patch_embed.proj.weight": ours.patch_embed.matrix(size).reshape(-1, 3, size, size)}
    theirs.load_state_dict(ours.state_dict() | embedding | {"pos_embed": ours.positions(explanation.grid)[None]})
    assert_agrees_with_hooks(theirs, explanation, {"heads": ((10, 2),), "layers": (9,), "neurons": ((6, 700),)})


def test_an_effect_is_on_minus_off_also_for_a_part_that_is_off():
    explanation = explained(**SWITCHES)
    ablation = pass_of(explanation).ablation(2)
    heads, layers = explanation.head_effects(2, exact=True), torch.cat([*map(ablation.of_layer, range(4))])

    def effect(kind, part):
        on, off = (SWITCHES | {kind: parts} for parts in ({*SWITCHES[kind]} - {part}, {*SWITCHES[kind], part}))
        first, second = (hooked_log_odds(tiny()[0], explanation.pixels, 2, **each) for each in (on, off))
        return first - second

    close(heads, torch.tensor([[effect("heads", (layer, head)) for head in (0, 1)] for layer in range(4)]))
    close(layers, torch.tensor([effect("layers", layer) for layer in range(4)]))


def test_the_estimate_is_the_slope_of_the_log_odds():
    theirs, explanation = copy.deepcopy(tiny()[0]).double(), explained(layers=(1,))
    pixels = explanation.pixels.double()
    before = hooked_log_odds(theirs, pixels, 3, layers=(1,))
    theirs.blocks[2].attn.proj.weight[:, 8:] *= 1 - 1e-6
    slope = (before - hooked_log_odds(theirs, pixels, 3, layers=(1,))) / 1e-6
    with torch.inference_mode():
        assert float(explanation.head_effects(3)[2, 1]) == pytest.approx(float(slope), rel=1e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_estimate_works_under_switches_and_in_inference_mode(family):
    estimate = explained(family, **SWITCHES).head_effects()
    assert not explained(family, layers=range(4)).head_effects().any()
    assert estimate[[0, 2, 3]].all() and not estimate[1].any()  # Layer 1 is skipped.
    with torch.inference_mode():
        close(explained(family, **SWITCHES).head_effects(), estimate)


def test_a_neuron_is_what_a_hook_reads_and_zero_once_it_is_off():
    (theirs, _), explanation, read = tiny("registers and LayerScale"), explained("registers and LayerScale"), []
    with theirs.blocks[2].mlp.act.register_forward_hook(lambda _, __, output: read.append(output)):
        theirs(explanation.pixels[None])
    close(explanation.neuron(2, 7), read[0][0, 3:, 7].view(3, 3), 1e-4)
    edited = explanation.edited(Edits(neurons=((2, 7),)))
    assert not edited.neuron(2, 7).any() and torch.equal(edited.neuron(2, 8), explanation.neuron(2, 8))


@pytest.mark.parametrize("order", [(0, 2), (0, 1, 2, 3, 0, 1)], ids=["fewer", "more"])
def test_a_user_may_remove_or_repeat_blocks_by_hand(order):
    theirs = copy.deepcopy(tiny()[0])
    ours = load(theirs)
    ours.vit.blocks = torch.nn.ModuleList(ours.vit.blocks[layer] for layer in order)
    theirs.blocks = torch.nn.Sequential(*(copy.deepcopy(theirs.blocks[layer]) for layer in order))
    explanation = vitdemo.explain(ours, DOG, frame="crop")
    close(explanation.logits, theirs(explanation.pixels[None])[0], 1e-4)
    assert len(explanation.rollout()) == len(order)
    assert_agrees_with_hooks(theirs, explanation, {"layers": (len(order) - 1,)})


def test_a_skipped_layer_costs_nothing_in_a_comparison():
    theirs = copy.deepcopy(tiny()[0])
    ours, attended = load(theirs), []
    del theirs.blocks[1]
    skipping, shorter = vitdemo.compare([ours, load(theirs)], DOG, Edits(**SWITCHES))
    assert skipping.gigaflops == shorter.gigaflops
    seen = skipping.seen
    with ours.vit.blocks[1].attn.register_forward_hook(lambda *_: attended.append(True)):
        close(ours.logits(seen.pixels[None], seen.grid, Edits(**SWITCHES).intervention)[0], seen.logits)
    assert not attended


def test_blocks_with_their_norms_last():
    torch.manual_seed(0)
    config = ViTConfig(image_size=32, width=16, depth=3, heads=2, classes=3, norm_place="post")
    network, pixels = stirred(TracedViT(config)), torch.randn(1, 3, 32, 32)
    cut = copy.deepcopy(network)
    cut.blocks[0].attn.proj.weight[:, 8:] = cut.blocks[2].attn.proj.weight[:, :8] = 0
    cut.blocks[0].mlp.fc2.weight[:, 5] = cut.blocks[2].mlp.fc2.weight[:, 7:9] = 0
    del cut.blocks[1]
    cut.config = replace(config, depth=2)
    close(network(pixels, intervention=Edits(**SWITCHES).intervention).logits, cut(pixels).logits)


@pytest.mark.parametrize("family", ["plain", "attention pooling"])
def test_every_map_is_that_of_a_model_whose_weights_are_zeroed(family):
    theirs = copy.deepcopy(tiny(family)[0])
    blocks = theirs.blocks
    blocks[0].attn.proj.weight[:, 8:] = blocks[2].attn.proj.weight[:, :8] = 0
    blocks[0].mlp.fc2.weight[:, 5] = blocks[2].mlp.fc2.weight[:, 7:9] = 0
    for weight in (*blocks[1].attn.proj.parameters(), *blocks[1].mlp.fc2.parameters()):
        weight.zero_()
    ours, zeroed = explained(family, **SWITCHES), vitdemo.explain(load(theirs), DOG, frame="crop")
    for method in METHODS:
        same_map(ours.class_map(1, method), zeroed.class_map(1, method))
    same_map(ours.rollout()[0], zeroed.rollout()[0])
    close(ours.features(), zeroed.features(), 1e-4)
    close(ours.embedding, zeroed.embedding, 1e-4)
    close(ours.attention(2), zeroed.attention(2, 1))
    close(ours.anatomy.mlp_steps(2).output, zeroed.anatomy.mlp_steps(2).output, 1e-4)


@pytest.mark.parametrize("weighted", [True, False])
def test_in_a_rollout_a_head_that_is_off_carries_nothing(weighted):
    trace = pass_of(explained(heads=((0, 1), (2, 0), (2, 1)), layers=(1,))).trace
    first, skipped, silent, _ = transitions(trace, weighted)
    assert torch.equal(skipped, torch.eye(10)) and torch.equal(silent, torch.eye(10))
    close(first.sum(dim=1), torch.ones(10))
    with torch.inference_mode():
        trace.layers[0].attention[0, 1] = torch.eye(10).roll(1, 0)
    assert torch.equal(next(iter(transitions(trace, weighted))), first)


@pytest.mark.parametrize("method", METHODS)
def test_class_maps_use_the_last_layers_that_run(method):
    explanation = explained(layers=(1, 3), heads=((2, 0), (2, 1)))
    assert any(explanation.class_map(target, method).any() for target in range(4))
    assert not explained(layers=range(4)).class_map(0, method).any()


@pytest.mark.parametrize("switches", [SWITCHES, {"layers": range(4)}], ids=["some", "all layers"])
def test_the_page_gets_every_answer(switches):
    answer_every_question(explained(**switches), but=COSTLY)


def test_inside_shows_zeros_for_a_head_that_is_off_and_says_that_a_layer_is_skipped():
    def step(layer):
        request = StepRequest(picture="", model="", step=6, substep=4, view=vitdemo.View(layer=layer, head=1))
        return next(inside(explained(**SWITCHES), request))

    joined = next(part for part in leaves(step(0)["figure"]) if part["kind"] == "table")["rows"][1]
    assert set(joined[1:-1]) == {"0.00"}
    assert step(1)["title"] == "This layer is skipped"


def test_captions_name_the_parts_and_the_caveat():
    note = captions.edit_note(explained(heads=((2, 0),), layers=(1,), neurons=[(0, each) for each in range(4)]))
    assert note.startswith("Head 1 of layer 3, 4 neurons and layer 2 are switched off. Off means set to zero.")
    assert captions.edit_note(explained(layers=(0,))).startswith("Layer 1 is switched off.")
    for layer, head, words in ((0, 1, "passes nothing on"), (0, None, "heads that are on"), (1, None, "is skipped")):
        assert words in captions.with_notes(explained(**SWITCHES), vitdemo.View("attention", head=head), layer)


@pytest.mark.slow
def test_the_class_that_the_switches_bring_down_keeps_its_row():
    explanation = vitdemo.explain(model(), DOG, 56)
    rows = class_rows(explanation.edited(Edits(layers=range(6))), vitdemo.View())
    assert len(rows) == 6 and rows[-1]["index"] == explanation.prediction().index and "▼" in rows[-1]["change"]


def test_in_a_comparison_switches_apply_to_the_same_model_only():
    (theirs, ours), other = tiny(), tiny("no class token")[1]
    results = vitdemo.compare([ours, (load(theirs), 8), other], DOG, Edits(**SWITCHES))
    assert [bool(each.note) for each in results] == [False, False, True]
    assert torch.equal(results[1].seen.logits, vitdemo.explain(ours, DOG, 8, edits=Edits(**SWITCHES)).logits)
    assert torch.equal(results[2].seen.logits, vitdemo.explain(other, DOG).logits)
    assert captions.edit_note(results[2].seen) == results[2].note
    assert "layer 2 are switched off" in next(sweep(results[0].seen, StepRequest(picture="", model="")))["title"]


@pytest.mark.parametrize(
    ("switches", "message"),
    [
        ({"heads": [(4, 0)]}, "no layer 4: choose from 0 to 3"),
        ({"heads": [(0, -1)]}, "no head -1: choose from 0 to 1"),
        ({"layers": [-1]}, "no layer -1"),
        ({"neurons": [(0, 64)]}, "no neuron 64: choose from 0 to 63"),
        ({"heads": (1, 0)}, "pairs"),
        ({"layers": [0.5]}, "whole numbers"),
    ],
)
def test_wrong_switches_are_refused(switches, message):
    with pytest.raises(InputError, match=message):
        explained(**switches)


def test_the_same_switches_are_one_value_in_any_order():
    assert {Edits(heads=[[2, 0], [0, 1], [2, 0]]), Edits(heads=torch.tensor([[0, 1], [2, 0]]))} == {
        Edits(heads=SWITCHES["heads"])
    }


def test_a_model_that_runs_as_it_is_refuses():
    cnn = load(timm.create_model("test_resnet", num_classes=3))
    explanation, edits = vitdemo.explain(cnn, DOG), Edits(layers=(0,))
    for use in (
        lambda: explanation.edited(edits),
        lambda: vitdemo.compare([cnn], DOG, edits),
        lambda: explanation.neuron(0, 0),
        explanation.head_effects,
    ):
        with pytest.raises(InputError, match="is not a plain ViT"):
            use()


def test_threads_do_not_see_each_others_switches():
    def answer(edits):
        explanation = explained(**asdict(edits))
        return torch.cat([explanation.logits, explanation.head_effects(exact=True).flatten()])

    choices = [Edits(), Edits(**SWITCHES), Edits(heads=((3, 0),)), Edits(layers=(2,))]
    alone = torch.stack([answer(edits) for edits in choices])
    with ThreadPoolExecutor(4) as threads:
        close(torch.stack(list(threads.map(answer, 3 * choices))), alone.repeat(3, 1))


@pytest.mark.slow
def test_no_visitor_changes_anothers_answer_through_the_servers_caches(client):
    choices = [{}, {"heads": [[10, 2]]}, {"heads": [[10, 1]]}, {"layers": [9]}, {"neurons": [[10, 2], [6, 700]]}]

    def answer(edits, question):
        reply = ask(client, question, model="vit-ti16", patch_size=32, edits=edits)
        return {each["index"]: each["probability"] for each in reply["classes"]}

    for question in ("show", "column"):
        with ThreadPoolExecutor(8) as threads:
            answers = list(threads.map(answer, 6 * choices, [question] * 30))
        for edits, got in zip(6 * choices, answers, strict=True):
            assert got == answers[choices.index(edits)]
        for edits, got in zip(choices, answers, strict=False):
            expected = vitdemo.explain(model("vit-ti16", "auto"), DOG, 32, edits=Edits(**edits)).probabilities
            assert got == pytest.approx({index: float(expected[index]) for index in got}, abs=0.02)
        assert len({tuple(got.values()) for got in answers}) == len(choices)
    too_many = {"neurons": [divmod(each, 700) for each in range(limits.SWITCHES + 1)]}
    assert "at most 1,000" in ask(client, "show", edits=too_many)["error"]


@pytest.mark.slow
def test_the_http_api(app):
    api, picture = Client(app.url, verbose=False, analytics_enabled=False), handle_file(PAIR)
    options = {"heads": [[10, 2]], "layers": [9], "neurons": [[6, 700]]}
    explanation = vitdemo.explain(model("vit-ti16", "auto"), PAIR, 32, edits=Edits(**options))
    answer = api.predict(picture, "vit-ti16", 32, options=options, api_name="/compute_map")
    assert answer["switched_off"] == options
    close(torch.tensor(answer["map"]["values"]), explanation.rollout()[-1], 1e-3)
    for exact in (False, True):
        answer = api.predict(picture, "vit-ti16", 32, "goldfish", exact, options, api_name="/head_effects")
        close(torch.tensor(answer["head_effects"]["values"]), explanation.head_effects("goldfish", exact), 0.1)
    with pytest.raises(Exception, match="no head 3"):
        api.predict(picture, "vit-ti16", options={"heads": [[0, 3]]}, api_name="/compute_map")


@pytest.mark.slow
def test_the_http_api_refuses_exact_effects_that_cost_too_much(monkeypatch):
    monkeypatch.setattr(limits, "EXACT_LAYER_GIGAFLOPS", 1)
    with launched(lambda: vitdemo.create_app(models=["vit-ti16"])) as url:
        api = Client(url, verbose=False, analytics_enabled=False)
        with pytest.raises(Exception, match="Ask for the estimate"):
            api.predict(handle_file(DOG), "vit-ti16", exact=True, api_name="/head_effects")


@pytest.mark.slow
def test_the_command_line_counts_from_one():
    def run(*options):
        common = ["explain", str(DOG), "--model", "vit-ti16", "--patch-size", "32", "--precision", "fp32"]
        return CliRunner().invoke(command_line, [*common, *options])

    options = "--off-head", "11:3", "--skip-layer", "10", "--off-neuron", "7:701", "--head-effects", "exact"
    record, switches = json.loads(run(*options, "--json").stdout), {"heads": [[10, 2]], "layers": [9]}
    assert record["switched_off"] == switches | {"neurons": [[6, 700]]}
    explanation = vitdemo.explain(model(), DOG, 32, edits=Edits(**record["switched_off"]))
    assert record["predictions"][0] == pytest.approx(explanation.prediction()._asdict(), abs=1e-4)
    effects = explanation.head_effects(exact=True)
    close(torch.tensor(record["head_effects"]["values"]), effects, 1e-3)
    layer, head = divmod(int(effects.argmax()), 3)
    assert f"without these heads: {layer + 1}:{head + 1} (" in run(*options).stdout
    for wrong, message in (("11:4", "no head 4: choose from 1 to 3"), ("11", "a colon")):
        result = run("--off-head", wrong)
        assert message in f"{result.output}{result.exception}"
