"""Inside's step on neurons: its ranking, its search of other pictures, its switch, and whose photos it shows."""

import base64
import io
import re

import pytest
import torch
from PIL import Image
from playwright.sync_api import expect

import vitdemo
from benchmarks.harness import API, ask, settled
from benchmarks.screen import read_screen, scene_of
from benchmarks.student import KeyboardStudent, Student, TouchStudent, button
from tests.helpers import DOG, PAIR, PARROT, close, leaves, model
from tests.helpers.pages import FILE, PHONE, place
from tests.helpers.tiny_models import tiny_vit
from vitdemo import Edits
from vitdemo.app import limits
from vitdemo.inside.neuron_peaks import NeuronPeaks
from vitdemo.inside.neurons import neurons
from vitdemo.inside.step import Focus
from vitdemo.maps.neurons import strongest_patches, top_neurons

STEP = {"model": "vit-ti16", "patch_size": 56, "step": 7, "substep": 4}
LINK = "?tab=inside&model=vit-ti16&patch=56&example=dog&step=7&substep=5&step-layer=9"


def part_of(figure, kind):
    return next(leaf for leaf in leaves(figure) if leaf["kind"] == kind)


def test_neurons_that_fire_everywhere_or_only_on_a_sink_are_passed_over():
    everywhere, on_the_sink, here, here_and_on_the_sink = [9, 9, 9, 9], [0, 0, 0, 90], [2, 0, 0, 0], [3, 0, 0, 90]
    strengths = torch.tensor([everywhere, on_the_sink, here, here_and_on_the_sink]).float().T
    is_sink = torch.tensor([False, False, False, True])
    assert top_neurons(strengths, is_sink, patch=0, count=2) == [3, 2]
    assert strongest_patches(strengths, is_sink)[0].tolist() == [9, 0, 2, 3]


@pytest.mark.parametrize("choices", [{}, {"mlp": "gated", "registers": 2}, {"class_token": False, "pool": "mean"}])
def test_the_map_and_the_strongest_patch_are_those_of_the_library(choices):
    torch.manual_seed(0)
    explanation = vitdemo.explain(tiny_vit(**choices), PAIR)
    peaks = NeuronPeaks.of(explanation, "pair")
    figure = neurons(explanation, Focus(patch=1, layer=1, head=0, seed=0, neuron=5, searched=[peaks])).figure
    expected = explanation.neuron(1, 5).abs() if "mlp" in choices else explanation.neuron(1, 5)
    shown = torch.frombuffer(bytearray(base64.b64decode(part_of(figure, "heat_map")["values"])), dtype=torch.float32)
    close(shown, expected.flatten())
    assert peaks.patches[1, 5] == expected.argmax()
    assert [crop["note"] for crop in part_of(figure, "crops")["crops"]] == [f"{expected.max():.2f}"]
    assert [each["neuron"] for each in part_of(figure, "neuron_buttons")["buttons"] if each["is_chosen"]] == [5]


@pytest.mark.parametrize("patch", [0, 4, 17])
def test_a_crop_outlines_its_patch_also_at_an_edge(patch):
    (row, col), picture = divmod(patch, 6), Image.new("RGB", (300, 150))
    picture.paste("red", (50 * col, 50 * row, 50 * col + 50, 50 * row + 50))
    picture.save(file := io.BytesIO(), "PNG")
    crop = NeuronPeaks(None, torch.ones(1, 1), torch.tensor([[patch]]), (3, 6), file.getvalue(), None).crop(0, 0)
    red, green = (crop.getchannel(name).point(lambda value: value > 127).getbbox() for name in "RG")
    assert red == pytest.approx(green, abs=3)  # Only the outline has green in it.


def test_a_switch_keeps_the_list_and_shows_the_class_that_lost():
    torch.manual_seed(0)
    whole, focus = vitdemo.explain(tiny_vit(), DOG), Focus(patch=1, layer=0, head=0, seed=0)
    before = part_of(neurons(whole, focus).figure, "neuron_buttons")["buttons"]
    edited = whole.edited(Edits(neurons=((0, before[0]["neuron"]),)))
    figure = neurons(edited, focus).figure
    assert part_of(figure, "neuron_buttons")["buttons"] == [before[0] | {"note": "off"}, *before[1:]]
    for row in part_of(figure, "classes")["classes"]:
        assert (row["before"], row["probability"]) == tuple(
            each.probabilities[row["index"]] for each in (whole, edited)
        )


@pytest.mark.slow
def test_a_photo_is_searched_only_for_who_names_it_and_only_until_it_is_deleted(client):
    def labels(**scene):
        return [crop["label"] for crop in part_of(ask(client, "inside", **STEP, **scene)["figure"], "crops")["crops"]]

    name = client.post(f"{API}/pictures", content=DOG.read_bytes()).headers["X-Picture"]
    assert labels() == []
    assert {"dog", "your photo"} <= {*labels(photos=[name])}
    assert "dog" in labels(photos=[]) and "your photo" not in labels(photos=[])
    assert (
        "your photo"
        in base64.b64decode(ask(client, "export_step", **STEP, photos=[name], export="svg")["file"]).decode()
    )
    client.delete(f"{API}/pictures/{name}")
    assert ask(client, "inside", **STEP, photos=[name])["expired"]
    assert "photos" in ask(client, "inside", **STEP, photos=["dog"] * (limits.SEARCHED_PHOTOS + 1))["error"]
    assert "no neuron 768" in ask(client, "inside", **STEP, neuron=768)["error"]


@pytest.mark.slow
@pytest.mark.parametrize(("student", "options"), [(Student, {}), (TouchStudent, PHONE), (KeyboardStudent, {})])
def test_a_student_chooses_a_neuron_and_switches_it_off_and_on(visit, student, options):
    page = visit(LINK, metered=True, **options)
    student, second = student(page), page.locator(".neuron-buttons button").nth(1)
    number = re.search(r"\d+", second.inner_text())[0]
    student.press(second)
    student.wait()
    assert read_screen(page) and scene_of(page)["step-neuron"] == number
    student.use(f"Switch off neuron {number}")
    assert read_screen(page) and scene_of(page)["neurons-off"] == f"9.{number}"
    expect(second).to_contain_text("off")
    expect(page.locator(".inside .classes .bar b").first).to_be_visible()
    if isinstance(student, KeyboardStudent):
        expect(button(page, "Switch on neuron")).to_be_focused()
    student.use(f"Switch on neuron {number}")
    assert "neurons-off" not in scene_of(page)
    page.locator(".inside .canvas-box canvas").first.scroll_into_view_if_needed()
    page.mouse.click(*place(page, 0.5, 0.1, ".inside .canvas-box canvas"))
    expect(page).not_to_have_url(re.compile("step-neuron"))


@pytest.mark.slow
def test_the_step_shows_before_its_search_ends_and_own_photos_leave_the_server_with_it(visit, client):
    held, uploads = [], []
    page = visit("?tab=inside&model=vit-ti16&patch=56&example=dog&step=7&step-layer=9", metered=True)
    page.on("response", lambda response: uploads.extend(filter(None, [response.headers.get("x-picture")])))
    broken = {"name": "broken.jpg", "mimeType": "image/jpeg", "buffer": b"no picture"}
    photos = [{"name": path.name, "mimeType": "image/jpeg", "buffer": path.read_bytes()} for path in (PARROT, DOG)]
    page.set_input_files(FILE, [*photos, broken])
    page.locator(".inside").get_by_role("button", name="Example: dog").click()
    settled(page, "inside")
    page.route(
        "**/ask/inside", lambda route: held.append(route) if "photos" in route.request.post_data else route.continue_()
    )
    with page.expect_request(
        lambda request: "photos" in (request.post_data or "") if "/ask/" in request.url else False
    ):
        page.get_by_role("button", name="7.5 Neurons").click()
    expect(page.locator(".inside .figures")).to_contain_text("Searching")
    expect(page.locator(".neuron-buttons button")).to_have_count(7)
    held[0].continue_()
    expect(page.locator(".crops")).to_contain_text("your photo", timeout=60_000)
    expect(page.locator(".inside .figures")).to_contain_text("of 10 pictures")
    expect(page.locator(".notice.error")).to_have_count(0)
    with page.expect_request_finished(lambda request: request.method == "DELETE" and uploads[-1] in request.url):
        page.get_by_role("button", name="7.1 Overview").click()
    assert ask(client, "inside", **STEP, photos=uploads[-1:])["expired"]


@pytest.mark.slow
def test_the_neurons_on_a_dogs_brow_fire_most_on_the_dogs():
    explanations = {path.stem: vitdemo.explain(model("vit-s16"), path) for path in vitdemo.EXAMPLES.glob("*.jpg")}
    searched = [NeuronPeaks.of(explanation, name) for name, explanation in explanations.items()]
    figure = neurons(explanations["dog"], Focus(patch=63, layer=8, head=0, seed=0, searched=searched)).figure
    assert [crop["label"] for crop in part_of(figure, "crops")["crops"][:2]] == ["dog", "spaniels"]
    assert "CC BY" in leaves(figure)[-1]["text"]
