"""Fine maps, and class maps that set one class against another."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

import vitdemo
from tests.helpers import DOG, GOLDFISH, PAIR, TABBY, close, model
from vitdemo import View
from vitdemo.app.services.scheduling.threads import Cores
from vitdemo.app.services.scheduling.work_queues import LowPriorityQueue, WorkQueue
from vitdemo.figures.export import render
from vitdemo.maps.class_maps import CLASS_MAPS
from vitdemo.maps.fine import SHIFTS, fine_steps, on_patch_grid


@given(st.integers(2, 5), st.integers(2, 5), st.sampled_from([4, 8, 12]), st.randoms())
def test_a_dot_is_found_to_a_quarter_of_a_patch(rows, cols, size, rng):
    """No blurring of the plain map could do this, since it is the same wherever in its patch the dot lies."""
    row, col, step = rng.randrange(3, 4 * rows - 3), rng.randrange(3, 4 * cols - 3), size // 4
    pixels = torch.zeros(3, rows * size, cols * size)
    pixels[:, row * step : (row + 1) * step, col * step : (col + 1) * step] = 1

    def brightness(pixels):
        return F.avg_pool2d(pixels, size)[0]

    *_, last = fine_steps(brightness(pixels), brightness, pixels)
    assert divmod(int(last.maps.argmax()), 4 * cols) == (row, col)


def test_every_four_shifts_have_every_offset():
    assert len(set(SHIFTS)) == 16
    for first in range(0, 16, 4):
        assert [{*axis} for axis in zip(*SHIFTS[first : first + 4], strict=True)] == [{-2, -1, 0, 1}] * 2


@pytest.mark.parametrize("options", [{}, {"weighted": False, "fusion": "max"}, {"patch": 12}])
@pytest.mark.parametrize(("source", "size"), [("vit-ti16", 32), ("hybrid-ti", 32)])
def test_a_fine_rollout_is_the_plain_one_sharpened(source, size, options):
    explanation = vitdemo.explain(model(source), PAIR, size)
    plain, fine = explanation.rollout(**options), explanation.rollout(fine=True, **options)
    assert fine.shape == (len(plain), 4 * explanation.grid[0], 4 * explanation.grid[1])
    assert F.cosine_similarity(on_patch_grid(fine, explanation.grid)[-1].flatten(), plain[-1].flatten(), dim=0) > 0.75
    fine.zero_()  # the caller's own
    assert explanation.rollout(fine=True, **options).any()


@pytest.mark.parametrize("method", CLASS_MAPS)
def test_a_fine_class_map_lies_on_its_class(method):
    explanation = vitdemo.explain(model("vit-s16", "auto"), PAIR, 32)
    with torch.inference_mode():
        heat = explanation.class_map(GOLDFISH, method, fine=True)
    assert heat.shape == (20, 40) and heat[:, 20:].sum() > heat[:, :20].sum()


def test_a_fine_class_map_is_no_less_true_and_takes_under_16_passes():
    loaded, passes = vitdemo.load("vit-ti16"), []
    loaded.vit.register_forward_hook(lambda *_: passes.append(1))
    explanation = vitdemo.explain(loaded, DOG)
    plain = explanation.class_map()
    passes.clear()
    fine = explanation.class_map(fine=True)
    assert len(passes) < 16
    assert explanation.deletion_curves(fine).gap > explanation.deletion_curves(plain).gap - 0.02


def test_one_class_rather_than_another():
    explanation = vitdemo.explain(model("vit-s16"), PAIR)
    heat = explanation.class_map(TABBY, against="goldfish")
    assert heat[:, :10].sum() > 0 > heat[:, 10:].sum()
    close(explanation.class_map(GOLDFISH, against=TABBY), -heat, 1e-4)
    assert View("class", target=TABBY, against=GOLDFISH).record(explanation)["against"]["label"] == "goldfish"
    with pytest.raises(vitdemo.InputError, match="with itself"):
        explanation.class_map(against=explanation.prediction().index)


@pytest.mark.slow
def test_a_cnn_can_be_fine_and_set_against():
    heat = vitdemo.explain(model("resnet50"), PAIR).class_map(TABBY, fine=True, against=GOLDFISH)
    assert heat.shape == (20, 40) and heat[:, :20].sum() > heat[:, 20:].sum()


@pytest.mark.parametrize("file_format", ["png", "gif", "html"])
def test_exports_show_fine_maps_with_holes_and_a_kept_patch(file_format):
    explanation = vitdemo.explain(model(), PAIR, 56, edits=vitdemo.Edits(erased=(0,)))
    files = {render(explanation, file_format, View(patch=5, fine=fine, look="spotlight")) for fine in (False, True)}
    assert len(files) == 2


def test_a_fine_maps_passes_wait_for_other_work():
    cores, order, release = Cores(torch.device("cpu")), [], threading.Event()

    async def both():
        urgent = asyncio.ensure_future(WorkQueue(1, cores).run(lambda: order.append(release.wait() and "urgent")))
        await asyncio.sleep(0.05)
        queue = LowPriorityQueue(1, cores.background, cores, 30, asyncio.Lock())
        patient = asyncio.ensure_future(queue.run(lambda: order.append("fine")))
        await asyncio.sleep(0.2)
        release.set()
        await asyncio.gather(urgent, patient)

    with ThreadPoolExecutor(1) as thread:  # Playwright may have a loop on this one
        thread.submit(asyncio.run, both()).result()
    cores.shutdown()
    assert order == ["urgent", "fine"]
