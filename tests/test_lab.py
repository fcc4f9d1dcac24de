"""The built-in lab: its answers are true of the real weights, and a student can do it by the controls that it names."""

import re
from functools import cache

import pytest
import torch
from playwright.sync_api import expect

import vitdemo
from benchmarks.student import EXERCISES, TAB, KeyboardStudent, Student, TouchStudent, named_controls
from tests.helpers import model
from tests.helpers.pages import PHONE
from vitdemo import Edits
from vitdemo.app.services.storage.picture_store import EXAMPLE_PHRASES
from vitdemo.inside.neuron_peaks import strengths_in
from vitdemo.inside.neurons import NEURONS_SHOWN
from vitdemo.maps.neurons import top_neurons
from vitdemo.model.hardware import cpu_has_bf16

FIRST_SHUFFLE = 1  # The page's first shuffle has this seed.
MIDDLE_PATCH = 105  # Inside follows this patch of a 14 × 14 grid until another is chosen.
NEEDS_BF16 = pytest.mark.skipif(not cpu_has_bf16(), reason="needs a CPU with bf16")


class Exercise:
    """Runs the scene of an exercise, and holds its words to the numbers that come out."""

    def __init__(self, title, precision):
        [self.scene] = [scene for scene in EXERCISES if scene.title == title]
        self.precision = precision

    def value(self, key):
        return self.scene.values(key)[0]

    def explain(self, patch_size=None):
        return explained(self.value("model"), self.precision, self.value("example"), patch_size or 16)

    def says(self, words):
        assert words in f"{self.scene.question} {self.scene.answer}"

    def says_about(self, words, number, within):
        """The text has these words, with a number in place of {} that is this close to `number`."""
        pattern = re.escape(words).replace(r"\{\}", r"(\d+(?:\.\d+)?)")
        [quoted] = re.findall(pattern, f"{self.scene.question} {self.scene.answer}")
        assert float(quoted) == pytest.approx(float(number), abs=within)


@cache
def explained(name, precision, example, patch_size):
    return vitdemo.explain(model(name, precision), vitdemo.EXAMPLES / f"{example}.jpg", patch_size)


def patches(exercise):
    before, after = exercise.explain(), exercise.explain(32)
    exercise.says("photo of {} × {} pixels".format(*before.pixels.shape[1:]))
    exercise.says(f"into {len(before.anatomy.patches)} square patches")
    exercise.says(f"There are {len(after.anatomy.patches)} patches")
    exercise.says(f"works on {len(after.anatomy.tokens)} tokens")


def tokens(exercise):
    before, after = exercise.explain().anatomy, exercise.explain(32).anatomy
    exercise.says(f"= {before.patches[0].numel()} colour values")
    exercise.says(f"a vector of {before.tokens.shape[1]} numbers")
    exercise.says(f"= {after.patches[0].numel():,} values, but its token still has {after.tokens.shape[1]} numbers")


def position_embeddings(exercise):
    row, col = divmod(place := int(exercise.value("step-patch")), 14)
    similarity = exercise.explain().anatomy.position_similarity()[row, col]
    values, places = similarity.flatten().topk(5)
    assert set(places.tolist()) == {place, place - 1, place + 1, place - 14, place + 14}
    assert values.min() > 0.8
    exercise.says("The 4 direct neighbours are the most similar, with a cosine similarity above 0.8")
    in_cross = (torch.arange(14) == row)[:, None] | (torch.arange(14) == col)
    assert similarity[in_cross].median() > similarity[~in_cross].quantile(0.9)


def bag_of_patches(exercise):
    whole = exercise.explain()
    still, shuffled = (whole.edited(Edits(positions=False, shuffle=seed)).top(1)[0] for seed in (None, FIRST_SHUFFLE))
    assert still.label == shuffled.label == whole.top(1)[0].label
    exercise.says_about(f"gives “{still.label}” about {{}}%", 100 * still.probability, 1)
    exercise.says_about("stays at about {}%", 100 * shuffled.probability, 1)
    exercise.says_about("the unshuffled photo gets {}%", 100 * whole.top(1)[0].probability, 0.5)


def attention_distance(exercise):
    distance = exercise.explain().anatomy.attention_distance
    exercise.says(f"{distance.shape[1]} attention heads")
    exercise.says_about("One head looks about {} pixels", distance[0].min(), 1)
    exercise.says_about("Another looks about {} pixels", distance[0].max(), 1)
    assert distance[-1].min() > 120
    exercise.says("every head looks more than 120 pixels away")


def attention_sinks(exercise):
    explanation = exercise.explain()
    exercise.says(f"all {len(explanation.rollout())} layers")
    weights, places = explanation.attention(11).flatten().topk(4)
    assert set(places.tolist()) == {22, 26, 39, 158}  # These patches of the photo show only the blurred background.
    assert explanation.sinks().flatten()[places].all()
    exercise.says_about("4 background patches get about {}% of the weight", 100 * weights.sum(), 3)


def residual_connection(exercise):
    exercise.says(f"In layer {exercise.value('step-layer')},")
    steps = exercise.explain().anatomy.mlp_steps(int(exercise.value("step-layer")) - 1)
    token = 1 + int(exercise.value("step-patch"))
    before, added, after = steps.before[token], steps.added[token], steps.after[token]
    torch.testing.assert_close(before + added, after, atol=0.05, rtol=0.02)
    assert added.norm() < before.norm() / 2
    exercise.says("less than half as long")
    exercise.says_about("before and after is {}.", torch.cosine_similarity(before, after, 0), 0.02)


def class_maps(exercise):
    explanation = exercise.explain()
    assert [each.label for each in explanation.top(2)] == ["goldfish", "tabby cat"]
    on_cat, on_fish = explanation.rollout()[-1].chunk(2, dim=1)
    exercise.says_about("each half about {}%", 100 * on_cat.sum() / (on_cat + on_fish).sum(), 4)
    for label, own in (("tabby cat", 0), ("goldfish", 1)):
        halves = explanation.class_map(label).chunk(2, dim=1)
        assert halves[own].relu().sum() > 0.95 * torch.cat(halves).relu().sum()
        assert halves[1 - own].sum() < 0
    exercise.says("More than 95% of the evidence")


def cost(exercise):
    vit = exercise.explain().model
    at = {size: vit.gigaflops(vit.grid_at(size), size) for size in (8, 16, 32)}
    exercise.says(f"needs {at[32]:.1f} GFLOPs")
    exercise.says(f"it needs {at[16]:.1f}, which is {at[16] / at[32]:.0f} times")
    exercise.says(f"about {at[8]:.0f} GFLOPs, which is {at[8] / at[16]:.1f} times")
    exercise.says("{} tokens in place of {}".format(*(vit.family.tokens(vit.grid_at(size)) for size in (8, 16))))


def vit_and_cnn(exercise):
    photo, cnn_name = exercise.explain().image, exercise.value("beside").partition("*")[0]
    models = [exercise.explain().model, model(cnn_name)]  # A CNN always runs in fp32.
    assert [vitdemo.explain(each, photo).top(1)[0].label for each in models] == ["lorikeet"] * 2
    vit, cnn = (each.seen.top(1)[0] for each in vitdemo.compare(models, photo, Edits(shuffle=FIRST_SHUFFLE)))
    assert vit.probability > 0.9
    exercise.says(f"it gives “{vit.label}” more than 90%, and the CNN answers “{cnn.label}”")


def heads_off(exercise):
    whole = exercise.explain()
    top, effects = whole.prediction(), whole.head_effects(exact=True)
    exercise.says(f"has {effects.numel()} attention heads, and gives “{top.label}” {top.probability:.0%}")
    heads = [divmod(place, effects.shape[1]) for place in effects.flatten().topk(2).indices.tolist()]
    assert {f"Layer {layer + 1}, head {head + 1}" for layer, head in heads} == {*named_controls(exercise.scene)[1:]}
    first, both = (whole.edited(Edits(heads=off)).prediction() for off in (((11, 1),), ((11, 1), (11, 0))))
    assert first.label == both.label == top.label
    exercise.says_about("about {}% without head 2", 100 * first.probability, 1.5)
    exercise.says_about("about {}% without both", 100 * both.probability, 2)
    without_each = (torch.tensor(top.probability).logit() - effects).sigmoid()
    assert ((without_each - top.probability).abs() < 0.01).float().mean() > 0.5
    exercise.says("most of the 72 heads change it by less than 1 percentage point")


def one_neuron(exercise):
    whole, layer = exercise.explain(), int(exercise.value("step-layer")) - 1
    config, top = whole.model.config, whole.prediction()
    exercise.says(f"{config.depth * config.mlp_width:,} neurons in all")
    first, *others = top_neurons(strengths_in(whole, layer), whole.sinks().flatten(), MIDDLE_PATCH, NEURONS_SHOWN)
    exercise.says(f"Neuron {first + 1} of layer {layer + 1} fires on much of this photo")
    here, weak = whole.neuron(layer, first), 0.2 * whole.neuron(layer, first).max()
    assert (here > weak).float().mean() > 0.4
    for example in EXAMPLE_PHRASES.keys() - {"shuttle"}:
        assert explained("vit-s16", exercise.precision, example, 16).neuron(layer, first).max() < weak
    without = [whole.edited(Edits(neurons=((layer, neuron),))) for neuron in (first, *others)]
    fallen, *kept = (each.probabilities[top.index] for each in without)
    assert top.label == "space shuttle" and min(top.probability, *kept) > 0.99 and fallen < 0.01
    exercise.says(f"from over 99% to under 1%, and the model now answers “{without[0].prediction().label}”")
    exercise.says("without any one of them, the class keeps over 99%")


# For each exercise: the test of its answer, and what the tab shows after the student's check but not before it.
CHECKS = {
    "Patches": (patches, r"\b49\b"),
    "Tokens": (tokens, r"3,?072"),
    "Position embeddings": (position_embeddings, r"\n4\. "),
    "A bag of patches": (bag_of_patches, "the same answer for any order"),
    "How far attention reaches": (attention_distance, r"\n8\. How far"),
    "Where attention goes": (attention_sinks, "mean of all"),
    "The residual connection": (residual_connection, r"\n7\. "),
    "Rollout and class maps": (class_maps, "evidence for “goldfish”"),
    "Patch size and cost": (cost, r"45\.2"),
    "A ViT and a CNN": (vit_and_cnn, "quilt"),
    "Switching heads off": (heads_off, r"\b6\d\.\d%"),
    "One neuron": (one_neuron, r"▼ 99"),
}


def test_every_exercise_has_a_check_and_names_a_control():
    assert [exercise.title for exercise in EXERCISES] == list(CHECKS)
    assert all(named_controls(exercise) and exercise.answer for exercise in EXERCISES)


@pytest.mark.parametrize("title", CHECKS)
@pytest.mark.parametrize("precision", ["fp32", pytest.param("bf16", marks=NEEDS_BF16)])
@pytest.mark.slow
def test_the_answer_is_true_of_the_real_weights(title, precision):
    CHECKS[title][0](Exercise(title, precision))


# This script does what Chrome's translation does, now and for all later text. The new text is a third longer.
TRANSLATE = """() => {
  const longer = (text) => `${text} ${"wort ".repeat(Math.round(text.trim().length / 15))}`;
  function translate() {
    const walker = document.createTreeWalker(document.querySelector(".page"), NodeFilter.SHOW_TEXT);
    const nodes = [];
    while (walker.nextNode()) nodes.push(walker.currentNode);
    for (const node of nodes) {
      if (!/\\p{L}{3}/u.test(node.data) || node.parentElement.closest("font, svg, select, [translate=no]")) continue;
      const [outer, inner] = [0, 1].map(() => document.createElement("font"));
      inner.textContent = longer(node.data);
      outer.append(inner);
      node.replaceWith(outer);
    }
  }
  new MutationObserver(translate).observe(document.body, { childList: true, subtree: true });
  translate();
}"""
# This script lists the boxes that hide some of their content, and says if the page scrolls sideways.
# An active button is left out, because its dot stands on its border.
CUT_OFF = """async () => {
  await new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
  const boxes = ".talk-band, .talk-band p, [role=tabpanel], .inputs, .answers, .words, .sentences, "
    + ".page button:not(.active), .stage, .table-box, .column";
  const isCut = (box) => box.scrollWidth > box.clientWidth + 1 || box.scrollHeight > box.clientHeight + 2;
  return [document.documentElement].filter((page) => page.scrollWidth > page.clientWidth)
    .concat([...document.querySelectorAll(boxes)].filter((box) => box.clientHeight && isCut(box)))
    .map((box) => `${box.className}: ${box.scrollWidth}x${box.scrollHeight} in ${box.clientWidth}x${box.clientHeight}`);
}"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("student", "options", "is_translated"),
    [(TouchStudent, PHONE, False), (KeyboardStudent, {}, False), (Student, {}, True)],
    ids=["phone", "keyboard", "translated"],
)
def test_a_student_does_the_whole_lab(visit, student, options, is_translated):
    page, faults = visit(metered=True, **options), []
    if is_translated:
        page.evaluate(TRANSLATE)
    for number, exercise, stage in student(page).do_the_lab():
        paragraphs = len(exercise.answer.splitlines()) if stage == "answered" else 0
        expect(page.locator(".exercise-answer p")).to_have_count(paragraphs)
        expect(page.locator(".notice.error")).to_have_count(0)
        shown = page.locator(TAB).inner_text()
        assert bool(re.search(CHECKS[exercise.title][1], shown)) == (stage != "opened"), (number, stage, shown)
        if stage == "opened":
            expect(page.locator(".exercise-question")).to_be_in_viewport(ratio=1)
        faults += [(number, stage, fault) for fault in page.evaluate(CUT_OFF)]
    assert not faults
    expect(page.locator(".exercise-panel")).to_be_hidden()
