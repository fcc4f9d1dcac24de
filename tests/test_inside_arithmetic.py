"""One token is followed from its pixels to the answer, using only the digits that Inside shows."""

import math
import re

import numpy as np
import pytest
import torch

import vitdemo
from tests.helpers import DOG, leaves, model
from vitdemo.app.tabs.inside import StepRequest, inside
from vitdemo.explaining.explanation import pass_of

PATCH = 60
HALF = 0.005  # A number with two decimal places is off by at most this.


def number(text):
    return float(text.replace("−", "-").replace(",", ""))


def numbers_in(text):
    return [number(each) for each in re.findall(r"−?\d+\.\d+", text)]


def close(computed, shown, tolerance):
    assert np.all(np.abs(np.asarray(computed) - shown) <= np.asarray(tolerance) + 1e-6), (computed, shown)


class Screen:
    """The digits of a step such as "6.2". Each table maps the labels of its rows to their numbers."""

    def __init__(self, explanation, name, layer=0, head=0):
        step, substep = map(int, name.split("."))
        view = vitdemo.View(layer=layer, head=head, patch=PATCH)
        request = StepRequest(picture="", model="", step=step, substep=substep - 1, view=view)
        parts = list(leaves(next(inside(explanation, request))["figure"]))
        self.notes = [part["text"] for part in parts if part["kind"] == "words"]
        self.tables = [
            {
                label: np.array([number(cell) for cell in cells if cell not in ("", "…")])
                for label, *cells in part["rows"][1:]
            }
            for part in parts
            if part["kind"] == "table"
        ]
        assert name == "1.1" or any("rounded" in note for note in self.notes)

    def rows(self, table=0):
        return list(self.tables[table].values())

    def dot_product(self, starts_from):
        """Checks the first table and the sentence under it, and returns the entry that they arrive at."""
        given, matrix_row, products = self.rows()
        assert list(given) == list(starts_from)
        close(given * matrix_row, products, HALF * abs(matrix_row) + 0.0005 * (abs(given) + 1.01))
        shown, hidden, bias, result = numbers_in(self.notes[0])
        close(products.sum(), shown, 0.0035)
        close(shown + hidden + bias, result, HALF + 0.0015)
        return result

    def norm(self, starts_from):
        token, centred, scaled, gamma, stretched, beta, result = self.rows()
        mean, std = numbers_in(" ".join(self.tables[0]))
        assert list(token[: len(starts_from)]) == list(starts_from)
        close(token - mean, centred, 2.1 * HALF)
        close(centred / std, scaled, HALF + (HALF + 0.0005 * abs(scaled)) / std)
        close(scaled * gamma, stretched, HALF * (abs(scaled) + abs(gamma) + 1.01))
        close(stretched + beta, result, 3 * HALF)
        return result

    def residual(self, token, first_entry):
        result, *scaled, before, after = self.rows(1)
        assert result[0] == first_entry and list(before) == list(token)
        close(before + (scaled or [result])[0], after, 3 * HALF)
        return after

    def softmax(self, table, scores):
        *shown, (other_powers, other_shares), (total, one) = self.rows(table)
        score, shifted, powers, shares = np.array(shown).T
        assert list(score) == list(scores)
        close(score - score.max(), shifted, 3 * HALF)
        close(np.exp(shifted), powers, 0.0056)
        close(powers / total, shares, 0.0015)
        close([powers.sum() + other_powers, shares.sum() + other_shares], [total, one], 0.003)
        return shares


def through_attention(screen, normalised, token):
    """Follows step 6, and returns the token after it and the largest weight."""
    made = screen("6.2")
    query, own_key, own_value = made.rows(1)
    assert made.dot_product(normalised) == query[0]

    weighing = screen("6.3")
    shown_query, *keys = weighing.rows()
    assert list(shown_query) == list(query[:3])
    assert list(weighing.tables[0][f"Key of patch {PATCH + 1}"][:3]) == list(own_key[:3])
    for *key, products, rest, summed, score in keys:
        close(shown_query @ key, products, HALF * (abs(shown_query).sum() + np.abs(key).sum() + 1))
        close([products + rest, summed / math.sqrt(64)], [summed, score], [3 * HALF, 0.006])
    weights = weighing.softmax(1, [key[-1] for key in keys])

    mixing = screen("6.4")
    *terms, others, gathered = mixing.rows(1)
    assert list(mixing.tables[0][f"Patch {PATCH + 1}"]) == list(own_value)
    assert numbers_in(" ".join(mixing.tables[1])) == list(weights)
    for weight, value, term in zip(weights, mixing.rows(), terms, strict=True):
        close(weight * value, term, HALF * weight + 0.0005 * (abs(value) + 1.01))
    close(sum(terms) + others, gathered, HALF + 0.0025)

    adding = screen("6.5")
    return adding.residual(token, adding.dot_product(gathered)), weights[0]


def through_the_mlp(screen, token):
    """Follows step 7, and returns the token after it."""
    normalised, widening, narrowing = screen("7.2").norm(token), screen("7.3"), screen("7.4")
    widened, hidden = widening.rows(1)
    assert widening.dot_product(normalised) == widened[0]
    gelu = [x * (1 + math.erf(x / math.sqrt(2))) / 2 for x in widened]
    close(gelu, hidden, 2.2 * HALF + abs(hidden) / 256)  # The pass may round to bf16.
    after = narrowing.residual(token, narrowing.dot_product(hidden))
    assert list(screen("7.1").rows()[-1]) == list(after)
    return after


@pytest.mark.parametrize(
    ("name", "size", "layer", "head"), [("vit-s16", 16, 0, 0), ("vit-ti16", 28, 7, 2), ("dinov2-s", 14, 5, 3)]
)
def test_one_token_works_out_by_hand_from_its_pixels_to_the_answer(name, size, layer, head):
    explanation = vitdemo.explain(model(name), DOG, size)

    def screen(step, layer=layer):
        return Screen(explanation, step, layer, head)

    pixels, shares, mean, std, patch = screen("1.2").rows()
    assert list(pixels) == list(screen("1.1").tables[0][f"Patch {PATCH + 1}"])
    close(pixels / 255, shares, 0.0005)
    close((shares - mean) / std, patch, 2 * HALF)
    embedding = screen("2.1")
    [token] = embedding.rows(1)
    assert embedding.dot_product(patch) == token[0]
    assert list(screen("3.1").tables[1][f"Patch {PATCH + 1}"]) == list(token)
    before, position, start = screen("4.1").rows()
    assert list(before) == list(token)
    close(token + position, start, 3 * HALF)

    layers = screen("8.2")
    path, normalising = layers.rows(), screen("5.1")
    assert list(path[0]) == list(start[:4])
    normalised, token = normalising.norm(path[layer]), normalising.rows()[0]
    token, largest_weight = through_attention(screen, normalised, token)
    trace = pass_of(explanation).trace
    close(float(trace.layers[layer].attention[0, head, trace.prefix + PATCH].max()), largest_weight, 0.001)
    assert list(through_the_mlp(screen, token)[:4]) == list(path[layer + 1])

    if explanation.model.capabilities.classes:
        vector, scoring = screen("9.2", 11).norm(layers.rows(1)[-1]), screen("9.3", 11)
        logits = [logit for [logit] in scoring.rows(1)]
        assert scoring.dot_product(vector) == logits[0]
        assert next(iter(scoring.tables[1])) == explanation.prediction().label
        close(screen("9.4", 11).softmax(0, logits)[0], explanation.prediction().probability, 0.003)


def test_the_products_that_are_not_shown_are_those_of_the_real_matrices():
    """The page takes their sum from the result, so a wrong row or a wrong order of the entries would not show there."""
    explanation = vitdemo.explain(model("vit-ti16"), DOG)
    anatomy, network, token = explanation.anatomy, explanation.model.vit, 1 + PATCH
    block, activations, mlp = network.blocks[3], anatomy.trace.layers[3].activations, anatomy.mlp_steps(3)
    joined = torch.cat([anatomy.attention_steps(3, head, PATCH).gathered for head in range(3)])
    vector = network.summarise(anatomy.trace.states[4])[0]
    first_shown = {"6.5": 128}
    kernel, patch = (
        each.movedim(0, -1).flatten() for each in (network.patch_embed.proj.weight[0], anatomy.patches[PATCH])
    )
    for step, products in {
        "2.1": kernel * patch,
        "6.2": block.attn.qkv.weight[128] * activations.inputs[0, token],
        "6.5": block.attn.proj.weight[0] * joined,
        "7.3": block.mlp.fc1.weight[0] * mlp.normalised[token],
        "7.4": block.mlp.fc2.weight[0] * mlp.hidden[token],
        "9.3": network.head.weight[anatomy.logit_lens[3].argmax()] * vector,
    }.items():
        shown, hidden, *_ = numbers_in(Screen(explanation, step, layer=3, head=2).notes[0])
        close(float(products[first_shown.get(step, 0) :][:6].sum()), shown, 0.0006)
        close(float(products.sum()), shown + hidden, 0.02)  # The pass may round to bf16.


def test_step_11_says_that_its_constant_is_an_assumption():
    request = StepRequest(picture="", model="", step=11, view=vitdemo.View(layer=1))
    parts = list(leaves(next(inside(vitdemo.explain(model(), DOG, 56), request))["figure"]))
    assert not any("%" in part["title"] for part in parts)
    assert re.search(r"we assume that .* 85% .* not measured", parts[-1]["text"])


def test_a_hybrid_does_not_call_the_output_of_its_cnn_a_normalised_patch():
    screen = Screen(vitdemo.explain(model("hybrid-ti"), DOG, 16), "2.1")
    assert "Patch after the CNN" in screen.tables[0]
