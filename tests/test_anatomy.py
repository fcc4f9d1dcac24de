"""The Inside tab's analyses, and the numbers that it shows."""

import base64

import pytest
import torch
import torch.nn.functional as F

import vitdemo
from tests.helpers import DOG, PAIR, close, leaves, model, trace_of
from vitdemo.app.tabs.inside import StepRequest, inside
from vitdemo.maps import anatomy_arrays
from vitdemo.model.variant_layers import DropPath


@pytest.fixture(scope="module")
def explanation():
    return vitdemo.explain(model(), PAIR)


def test_the_steps_add_up_to_the_pass(explanation):
    parts, network = explanation.anatomy, explanation.model.vit
    close(
        parts.tokens[1 + 33],
        F.linear(
            parts.patches[33].flatten(),
            network.patch_embed.proj.weight.flatten(1),
            network.patch_embed.proj.bias,
        ),
        1e-4,
    )
    close(parts.tokens + network.positions(explanation.grid), parts.entering(0))
    steps = parts.attention_steps(4, 2, 33)
    close(steps.scores.softmax(0), steps.weights)
    close(steps.weights[1:].view(explanation.grid), explanation.attention(4, 2, 33))
    close(parts.heads(4, 33)[2], explanation.attention(4, 2, 33))
    mlp = parts.mlp_steps(4)
    close(mlp.before + mlp.added, parts.entering(5), 1e-4)
    close(parts.logit_lens[-1], explanation.probabilities)
    close(parts.patch_lens(3)[1, 2], network.head(network.norm(parts.entering(4)[1 + 22])).softmax(0))


def test_a_position_is_like_its_row_and_column():
    similar = vitdemo.explain(model(), DOG).anatomy.position_similarity()[3, 9]
    assert min(similar[3].mean(), similar[:, 9].mean()) > similar.mean() + 0.15


def test_distance_worked_by_hand():
    """On a 1 x 3 grid every patch looks at the first: 0, 1 and 2 patches away."""
    close(
        anatomy_arrays.attention_distance(trace_of([torch.tensor([[[0.5, 0.5, 0, 0]] * 4])], (1, 3)), 16),
        torch.tensor([[16.0]]),
    )


def test_receptive_fields_are_a_resnets():
    assert anatomy_arrays.receptive_fields(16)[[2, 6, 12, 15]].tolist() == [35, 91, 267, 427]


def test_principal_components_are_the_svds():
    for rows in (torch.randn(9, 30), torch.randn(30, 9)):
        close(
            (anatomy_arrays.principal_components(rows, 3) @ torch.linalg.svd(rows - rows.mean(0)).Vh[:3].T).abs(),
            torch.eye(3),
            1e-3,
        )


def test_the_norms_use_their_own_axes():
    tokens = torch.randn(7, 12) * 3 + 1
    close(anatomy_arrays.normalised(tokens, "layer"), F.layer_norm(tokens, [12]), 1e-4)
    close(anatomy_arrays.normalised(tokens, "batch"), F.batch_norm(tokens, None, None, training=True), 1e-4)


def test_drop_path_drops_whole_pictures():
    assert {tuple(sample.unique().tolist()) for sample in DropPath(0.5)(torch.ones(64, 5, 3))} == {
        (0.0,),
        (2.0,),
    }


def test_what_depends_on_the_weights_is_computed_once(monkeypatch):
    calls, real, ours = [], anatomy_arrays.principal_components, vitdemo.load("vit-ti16")
    monkeypatch.setattr(anatomy_arrays, "principal_components", lambda *arguments: calls.append(1) or real(*arguments))
    assert torch.equal(*(vitdemo.explain(ours, path, 56).anatomy.filters() for path in (DOG, PAIR)))
    assert len(calls) == 1


@pytest.mark.parametrize("name", ["positions", "filters", "heads", "distance", "lens"])
def test_figures(explanation, name):
    figure = explanation.anatomy.figure(name)
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert len(figure.axes[0].images) + len(figure.axes[0].lines) > 0


@pytest.mark.parametrize(
    ("name", "width", "heads", "channels"), [("vit-s16", 384, 6, 3), ("hybrid-ti", 192, 3, 64 / 16)]
)
@pytest.mark.parametrize(("size", "rows", "cols"), [(16, 10, 20), (32, 5, 10)])
def test_every_shape_shown_is_the_runs(name, width, heads, channels, size, rows, cols):
    explanation, count = vitdemo.explain(model(name), PAIR, size), rows * cols
    steps = [next(inside(explanation, StepRequest(picture="", model="", step=step))) for step in range(1, 12)]
    size = max(size, explanation.model.patch_size)  # smaller patches are enlarged
    flat, tokens = int(channels * size * size), f"[{count + 1}, {width}]"
    assert [step["shapes"] for step in steps[:9]] == [
        f"[{rows * size}, {cols * size}, 3] → [{count}, {3 * size * size}]",
        f"[{width}, {flat}] · [{flat}] → [{width}]",
        f"[1, {width}] and [{count}, {width}] → {tokens}",
        f"{tokens} + {tokens} → {tokens}",
        f"{tokens} → {tokens}",
        f"{tokens} → {tokens}",
        f"{tokens} → [{count + 1}, {4 * width}] → {tokens}",
        f"{tokens} → … → {tokens}",
        f"{tokens} → [{width}] → [1000]",
    ]
    of_attention = [StepRequest(picture="", model="", step=6, substep=substep) for substep in range(1, 5)]
    assert [next(inside(explanation, request))["shapes"] for request in of_attention] == [
        f"[64, {width}] · [{width}] → [64]",
        f"[{count + 1}, 64] · [64] → [{count + 1}]",
        f"[{count + 1}] · [{count + 1}, 64] → [64]",
        f"[{width}, {width}] · [{width}] → [{width}]",
    ]
    assert f"{explanation.model.parameters:,}" in steps[9]["sentences"][0]
    distances = next(inside(explanation, StepRequest(picture="", model="", step=8, aside=True)))
    assert distances["shapes"] == f"12 layers of weights [{heads}, {count + 1}, {count + 1}] → distances [12, {heads}]"
    for step in steps:
        assert len(" ".join(step["sentences"])) <= 680 and "def " in step["source"]
        for leaf in filter(lambda leaf: leaf["kind"] == "heat_map", leaves(step["figure"])):
            assert len(base64.b64decode(leaf["levels"])) == count and leaf["scale"]["high"] > leaf["scale"]["low"]
