"""What spares a visitor a wait: compression, computing ahead, and shared replies."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from playwright.sync_api import expect

import vitdemo
from benchmarks.harness import API, ask, explore_control, settled
from tests.helpers import model
from vitdemo.app import limits
from vitdemo.app.protocol.refusals import Busy
from vitdemo.app.protocol.requests import MapRequest
from vitdemo.app.routes import QUESTIONS
from vitdemo.app.services import job
from vitdemo.app.services.caches import pass_cache
from vitdemo.app.services.served_models import choose_served_models
from vitdemo.app.services.services import Services
from vitdemo.app.services.storage.picture_store import find_examples
from vitdemo.app.web_files import files_to_load


def test_scripts_and_replies_are_compressed_and_scripts_are_kept(client):
    bundle = client.get(f"{API}/{files_to_load('page')['bundle']}")
    reply = client.post(f"{API}/ask/show", json={"picture": "dog", "model": "vit-ti16"})
    assert bundle.headers["content-encoding"] == reply.headers["content-encoding"] == "gzip"
    assert "immutable" in bundle.headers["cache-control"]


@pytest.mark.slow
def test_after_a_pause_the_likely_clicks_need_no_request_but_a_metered_link_is_spared(visit):
    metered, asked = visit("?model=vit-ti16", metered=True), []
    metered.on("request", lambda request: "/ask/" in request.url and asked.append(request))
    page = visit("?model=vit-ti16")
    with page.expect_request(lambda request: '"model":"vit-s16"' in (request.post_data or "")):
        pass  # other models are prefetched last
    page.route("**/ask/show", lambda route: route.abort())
    for click, selector, shown in [
        ("32", ".arithmetic", "7 × 7"),
        ("16", ".arithmetic", "14 × 14"),
        ("lorikeet", ".caption", "evidence for “lorikeet”"),
        ("Rollout", ".caption", "contributed most to the model’s answer"),
        ("Example: dog", ".classes", "golden retriever"),
    ]:
        explore_control(page, click, exact=False).click()
        settled(page)
        expect(page.locator(f".explore {selector}")).to_contain_text(shown)
    metered.wait_for_timeout(1)
    assert not asked


@pytest.fixture
def services(tmp_path, monkeypatch):
    monkeypatch.setenv("VITDEMO_RUNS", str(tmp_path))
    models = [model(), "vit-s16"]
    running = Services(choose_served_models(models, "cpu"), find_examples(None), "cpu", None)
    yield running
    running.close()


def run(work):
    with ThreadPoolExecutor(1) as thread:  # Playwright has an event loop on this one
        return thread.submit(asyncio.run, work).result()


async def answer(services, question, **choices):
    request = MapRequest(**{"picture": "dog", "model": "vit-ti16", **choices})
    return [reply async for reply in QUESTIONS[question].replies(services, request)]


def test_a_room_that_opens_one_example_costs_one_pass(services, monkeypatch):
    passes = []
    monkeypatch.setattr(
        pass_cache, "explain", lambda *given, **more: passes.append(1) or vitdemo.explain(*given, **more)
    )
    services.pictures.get("dog")

    async def room():
        return await asyncio.gather(*(answer(services, "show", visitor=str(number)) for number in range(200)))

    answers = run(room())
    assert len(passes) == 1 and all(each == answers[0] for each in answers) and "patch_maps" in answers[0][1]


@pytest.mark.parametrize(
    ("question", "choices"),
    [
        ("show", {"edits": {"shuffle": 1}}),
        ("column", {"edits": {"shuffle": 2}, "beside": {"model": "vit-ti16", "patch_size": 32}}),
        ("inside", {"step": 6}),
    ],
)
def test_a_room_shares_edits_comparisons_and_steps(services, question, choices):
    made, asked = [], QUESTIONS[question]
    counted = replace(asked, answer=lambda *given: made.append(1) or asked.answer(*given))
    request = asked.request_type(picture="dog", model="vit-ti16", patch_size=56, **choices)
    services.pictures.get("dog")

    async def student():
        return [reply async for reply in counted.replies(services, request) if "status" not in reply]

    async def room():
        return await asyncio.gather(*(student() for _ in range(60)))

    answers = run(room())
    assert len(made) == 1 and all(each == answers[0] for each in answers)


@pytest.mark.parametrize(("question", "statuses"), [("show", {"Loading the model…"}), ("prefetch", set())])
def test_only_a_model_that_the_visitor_waits_for_is_announced(services, monkeypatch, question, statuses):
    monkeypatch.setattr(job, "SECONDS_BETWEEN_STATUSES", 0.001)
    replies = run(answer(services, question, model="vit-s16"))
    assert {reply["status"] for reply in replies if "status" in reply} == statuses
    assert any("classes" in reply for reply in replies)


def test_a_prefetch_gives_way_and_keeps_within_the_limits(services, monkeypatch, client):
    async def prefetch_during_other_work():
        may_end = threading.Event()
        work = asyncio.ensure_future(services.scheduler.one_core.run(may_end.wait))
        await asyncio.sleep(0)
        try:
            with pytest.raises(Busy):
                await answer(services, "prefetch")
        finally:
            may_end.set()
        await work
        return await answer(services, "prefetch")

    [first_reply] = run(prefetch_during_other_work())
    assert first_reply["classes"][0]["label"] == "golden retriever"
    monkeypatch.setattr(limits, "MODELS_AFTER_PREFETCH", 10_000_000)
    with pytest.raises(vitdemo.InputError, match="not loaded ahead"):
        run(answer(services, "prefetch", model="vit-s16"))
    assert "not loaded ahead" in ask(client, "prefetch", model="vit-l16")["error"]
    assert "costs too much" in ask(client, "prefetch", patch_size=8, picture="shuttle")["error"]
