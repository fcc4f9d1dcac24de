"""Where the server's work runs, and what waits for what. Events hold the work, so nothing depends on its speed."""

import asyncio
import gc
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice
from types import SimpleNamespace

import pytest
import torch
from PIL import Image

import vitdemo
from tests.helpers import DOG, model, wait_until, write_classes
from tests.helpers.hosts import run_async
from tests.helpers.tiny_models import tiny_vit
from vitdemo.app import viewer
from vitdemo.app.protocol.refusals import Busy
from vitdemo.app.protocol.requests import MapRequest
from vitdemo.app.protocol.table_choices import TableChoices
from vitdemo.app.questions import PictureQuestion
from vitdemo.app.services.caches.model_cache import ModelCache
from vitdemo.app.services.caches.reply_cache import ReplyCache
from vitdemo.app.services.lru_cache import LRUCache
from vitdemo.app.services.scheduling import threads
from vitdemo.app.services.scheduling.scheduler import Priority, Scheduler
from vitdemo.app.services.scheduling.work_queues import WorkQueue, in_background
from vitdemo.app.services.served_models import choose_served_models
from vitdemo.app.services.services import Services
from vitdemo.app.services.storage.picture_store import find_examples
from vitdemo.app.tabs import compare, explore, folder_question, heads
from vitdemo.data.sources import open_data
from vitdemo.maps.head_effects import Ablation
from vitdemo.model import hardware
from vitdemo.model.provenance import Provenance
from vitdemo.pictures.fingerprints import Fingerprints, TrainingFingerprints, fingerprint
from vitdemo.review import evaluating


@pytest.fixture
def services(tmp_path, monkeypatch):
    """It believes that it has three cores."""
    monkeypatch.setenv("VITDEMO_RUNS", str(tmp_path))
    monkeypatch.setattr(threads, "usable_cores", lambda: 3)
    served_models, before = choose_served_models([model()], "cpu"), torch.get_num_threads()
    torch.set_num_threads(3)
    running = Services(served_models, find_examples(None), "cpu", None)
    torch.set_num_threads(before)
    run_async(answer(running, explore.QUESTIONS["search"], explore.SearchRequest))  # This caches the pass on one core.
    yield running
    running.close()


async def answer(services, question, request_type=MapRequest, **choices):
    request = request_type(**{"picture": "dog", "model": "vit-ti16", "patch_size": 56, **choices})
    return [reply async for reply in question.replies(services, request)]


def test_visitors_share_the_exact_effects_of_heads_and_none_are_computed_for_nobody(services, monkeypatch):
    computed, of_heads, question = [], Ablation.of_heads, heads.QUESTIONS["head_effects"]

    def noted(ablation, layer):
        computed.append(layer)
        return of_heads(ablation, layer)

    async def leave_early_and_then_ask_as_a_class():
        replies = question.replies(services, heads.EffectsRequest(picture="dog", model="vit-ti16", patch_size=56))
        while (await anext(replies)).get("done", 0) == 0:
            pass
        await replies.aclose()
        assert computed == [11]
        return await asyncio.gather(*(answer(services, question, heads.EffectsRequest) for _ in range(60)))

    monkeypatch.setattr(Ablation, "of_heads", noted)
    first, *others = (replies[-1] for replies in run_async(leave_early_and_then_ask_as_a_class()))
    assert computed == [*range(11, -1, -1)]
    assert first["done"] == 1 and all(each == first for each in others)


def test_a_heavy_job_does_not_hold_up_a_cheap_one(services):
    has_started, may_end = threading.Event(), threading.Event()

    def held(explanation, request):
        has_started.set()
        yield {"was_released": may_end.wait(60)}

    async def both():
        slow = asyncio.ensure_future(answer(services, PictureQuestion(held, passes=10_000)))
        await asyncio.to_thread(has_started.wait, 60)
        quick = await answer(services, explore.QUESTIONS["show"], picture="car")
        may_end.set()
        return quick, await slow

    quick, slow = run_async(both())
    assert quick[0]["classes"] and slow == [{"was_released": True}]


def test_a_timed_question_gets_all_cores_whatever_else_is_running(services):
    def cores(explanation, request):
        yield {"cores": torch.get_num_threads()}

    async def at_each_cost():
        questions = [PictureQuestion(cores, passes, Priority.TIMED) for passes in (1, 100, 10_000)]
        return [(await answer(services, question))[0]["cores"] for question in questions]

    async def alone_and_in_company():
        alone, may_end = await at_each_cost(), threading.Event()
        other = asyncio.ensure_future(services.scheduler.one_core.run(may_end.wait))
        try:
            return alone, await at_each_cost()
        finally:
            may_end.set()
            await other

    assert run_async(alone_and_in_company()) == ([3, 3, 3], [3, 3, 3])
    assert all(compare.QUESTIONS[name].priority is Priority.TIMED for name in ("column", "sweep", "export_sweep"))


def test_a_cached_reply_does_not_keep_its_question(services):
    phrases = [f"{number:0100}" for number in range(100)]
    run_async(answer(services, explore.QUESTIONS["show"], phrases=phrases))
    sizes = []
    services.replies.forget(lambda key: sizes.extend(map(sys.getsizeof, key)))
    assert sizes and max(sizes) < 200


def test_work_that_fails_unawaited_or_is_cancelled_at_shutdown_logs_nothing():
    async def logged_errors():
        logged = []
        asyncio.get_running_loop().set_exception_handler(lambda loop, context: logged.append(context))
        in_background(asyncio.wait_for(asyncio.Event().wait(), 0))
        in_background(asyncio.sleep(60)).cancel()
        await asyncio.sleep(0.01)
        gc.collect()
        return logged

    assert run_async(logged_errors()) == []


def test_a_reply_does_not_keep_a_model_that_was_dropped_while_it_was_made():
    cache, dropped = ReplyCache(), tiny_vit()

    async def make(model):
        cache.forget_results_of(model)
        return {"done": 1}

    assert run_async(cache.get_or_await((dropped, "question"), partial(make, dropped))) == {"done": 1}
    kept = weakref.ref(dropped)
    del dropped
    gc.collect()
    assert kept() is None


def test_a_model_that_is_asked_for_while_it_loads_is_loaded_once(monkeypatch):
    loads, may_end = [], threading.Event()

    def held_load(source):
        loads.append(source)
        assert source != "slow" or may_end.wait(60)
        return model()

    cache = ModelCache(torch.device("cpu"), downloads=None, scheduler=None, on_drop=id)
    monkeypatch.setattr(cache, "_load_new", held_load)
    with ThreadPoolExecutor(2) as pool:
        ahead = pool.submit(cache.load, "slow")
        wait_until(lambda: loads)
        clicked = pool.submit(cache.load, "slow")
        wait_until(clicked.running)
        cache.load("another")  # which waits for neither
        may_end.set()
        assert ahead.result() is clicked.result()
    assert loads == ["slow", "another"]


def test_other_heavy_work_gets_a_turn_after_each_picture_that_a_review_fingerprints(tmp_path, monkeypatch):
    splits, fingerprinted = open_data(write_classes(tmp_path, ("goldfish", "tench")), to_train=False), []
    learned = TrainingFingerprints(Fingerprints.of([fingerprint(Image.open(DOG))], ["tench"]))
    monkeypatch.setattr(evaluating, "fingerprint", lambda picture: fingerprinted.append(1) or fingerprint(picture))
    trained = replace(model(), provenance=Provenance(learned=learned))
    steps = folder_question.reviewing(SimpleNamespace(splits=lambda options: splits), trained, False, TableChoices())
    assert [len(fingerprinted) for _ in islice(steps, 12)] == list(range(1, 13))


class UnlockedOperations(torch.overrides.TorchFunctionMode):
    """Notes the operations that a thread runs without holding the device's lock."""

    def __init__(self, unlocked):
        super().__init__()
        self.unlocked = unlocked

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function.__name__ != "__get__" and not hardware.device_lock(torch.device("cpu"))._is_owned():
            self.unlocked.append(function)
        return function(*args, **kwargs or {})


def test_a_device_for_one_caller_is_locked_by_explain_the_viewer_and_the_app(services, monkeypatch, tmp_path):
    """The CPU plays MPS."""
    monkeypatch.setattr(hardware, "SINGLE_CALLER_DEVICES", ("cpu",))
    component, loaded, unlocked = vitdemo.Viewer(), model(), []
    with UnlockedOperations(unlocked):
        value = component.postprocess(vitdemo.explain(loaded, DOG, 56))
        component.flag(value, tmp_path)
        scene = MapRequest(picture=value["name"], model="", view=vitdemo.View("class"))
        assert viewer.ask(f'{{"question": "show", "scene": {scene.model_dump_json()}}}')["target"] is not None
    assert not unlocked

    def is_locked():
        return hardware.device_lock(loaded.device)._is_owned()

    scheduler = services.scheduler
    for queue in (scheduler.one_core, scheduler.interactive, scheduler.heavy, scheduler.queue_for(Priority.FINE)):
        assert run_async(queue.run(is_locked))


def test_many_passes_get_all_cores_for_a_program_and_one_behind_a_page():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    scheduler = Scheduler(torch.device("cpu"))
    torch.set_num_threads(before)
    for priority, cores in ((Priority.PATIENT, min(2, hardware.usable_cores())), (Priority.FINE, 1)):
        assert run_async(scheduler.queue_for(priority).run(torch.get_num_threads)) == cores
    scheduler.close()


def test_a_program_and_a_page_take_turns_with_their_many_passes():
    scheduler, order = Scheduler(torch.device("cpu")), []

    async def run_passes(priority):
        async for each in scheduler.queue_for(priority).stream(time.sleep(0.02) or priority for _ in range(4)):
            order.append(each)

    async def both():
        await asyncio.gather(run_passes(Priority.PATIENT), run_passes(Priority.FINE))

    run_async(both())
    assert order == [Priority.PATIENT, Priority.FINE] * 4
    scheduler.close()


def test_a_full_queue_says_busy_and_recovers():
    async def crowd():
        lane, gate = WorkQueue(2, ThreadPoolExecutor(1)), threading.Event()
        waiting = [asyncio.ensure_future(lane.run(gate.wait)) for _ in range(2)]
        await asyncio.sleep(0)
        with pytest.raises(Busy):
            await lane.run(int)
        gate.set()
        return *await asyncio.gather(*waiting), await lane.run(int)

    assert run_async(crowd()) == (True, True, 0)


def test_the_least_recently_used_goes_first():
    dropped = []
    recent = LRUCache(5, len, dropped.append)
    for text in ("aa", "bb"):
        recent.put(text, text)
    recent.get("aa")
    recent.put("cc", "cc")
    assert dropped == ["bb"] and recent.get("aa") and not recent.get("bb")


@pytest.mark.parametrize(
    ("priority", "gigaflops", "is_local", "cores", "queue"),
    [
        (Priority.NORMAL, 4, False, 2, "one_core"),
        (Priority.NORMAL, 12, False, 2, "interactive"),
        (Priority.NORMAL, 12, True, 2, "one_core"),
        (Priority.NORMAL, 12, True, 3, "interactive"),
        (Priority.NORMAL, 40, True, 2, "interactive"),
        (Priority.NORMAL, 41, False, 2, "heavy"),
        (Priority.TIMED, 41, False, 2, "heavy"),
    ],
)
def test_the_cost_of_a_job_picks_its_queue(priority, gigaflops, is_local, cores, queue):
    with closing(Scheduler(torch.device("cpu"))) as scheduler:
        scheduler._cores.count = cores
        assert scheduler.queue_for(priority, gigaflops, is_local) is getattr(scheduler, queue)
