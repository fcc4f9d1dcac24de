"""Where the server's work runs, and what waits for what. Events hold the work, so nothing depends on its speed."""

import asyncio
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice

import pytest
import torch
from PIL import Image

import vitdemo
from tests.helpers import DOG, model, wait_until, write_classes
from tests.helpers.hosts import run_async
from vitdemo.app import viewer
from vitdemo.app.protocol.refusals import Busy
from vitdemo.app.protocol.requests import Question, Scene
from vitdemo.app.services.caches import model_cache
from vitdemo.app.services.caches.lru_cache import LRUCache
from vitdemo.app.services.dispatcher import Dispatcher
from vitdemo.app.services.scheduling import work_queues
from vitdemo.app.services.scheduling.work_queues import WorkQueue
from vitdemo.app.services.served_models import choose_served_models
from vitdemo.app.services.storage.folder_store import UploadedFolder
from vitdemo.app.services.storage.picture_store import find_examples
from vitdemo.app.tabs import compare, explore, review
from vitdemo.data.sources import open_data
from vitdemo.model import hardware
from vitdemo.pictures.fingerprints import Fingerprints, TrainingFingerprints, fingerprint
from vitdemo.review import evaluating


@pytest.fixture
def dispatcher(tmp_path, monkeypatch):
    """It believes that it has three cores."""
    monkeypatch.setenv("VITDEMO_RUNS", str(tmp_path))
    monkeypatch.setattr(work_queues, "usable_cores", lambda: 3)
    served_models, before = choose_served_models([model()], "cpu"), torch.get_num_threads()
    torch.set_num_threads(3)
    running = Dispatcher(served_models, find_examples(None), "cpu", None)
    torch.set_num_threads(before)
    run_async(answer(running, explore.QUESTIONS["search"]))  # the one pass runs on one core, since few may be free
    yield running
    running.close()


async def answer(dispatcher, question, **scene):
    scene = Scene(**{"picture": "dog", "model": "vit-ti16", "patch_size": 56, **scene})
    return [reply async for reply in dispatcher.answer(question, scene, False)]


def test_a_slow_job_does_not_hold_up_a_quick_one(dispatcher):
    has_started, may_end = threading.Event(), threading.Event()

    def held(explanation, scene):
        has_started.set()
        yield {"was_released": may_end.wait(60)}

    async def both():
        slow = asyncio.ensure_future(answer(dispatcher, Question(held, passes=10_000)))
        await asyncio.to_thread(has_started.wait, 60)
        quick = await answer(dispatcher, explore.QUESTIONS["show"], picture="car")
        may_end.set()
        return quick, await slow

    quick, slow = run_async(both())
    assert quick[0]["classes"] and slow == [{"was_released": True}]


def test_a_timed_question_gets_all_cores_whatever_else_is_running(dispatcher):
    def cores(explanation, scene):
        yield {"cores": torch.get_num_threads()}

    async def at_each_cost():
        questions = [Question(cores, passes, is_timed=True) for passes in (1, 100, 10_000)]
        return [(await answer(dispatcher, question))[0]["cores"] for question in questions]

    async def alone_and_in_company():
        alone, may_end = await at_each_cost(), threading.Event()
        other = asyncio.ensure_future(dispatcher.light.run(may_end.wait))
        try:
            return alone, await at_each_cost()
        finally:
            may_end.set()
            await other

    assert run_async(alone_and_in_company()) == ([3, 3, 3], [3, 3, 3])
    assert all(compare.QUESTIONS[name].is_timed for name in ("column", "sweep", "export_sweep"))


def test_a_shared_reply_does_not_keep_its_question(dispatcher):
    phrases = [f"{number:0100}" for number in range(100)]
    run_async(answer(dispatcher, explore.QUESTIONS["show"], phrases=phrases))
    sizes = []
    dispatcher._shared.forget(lambda key: sizes.extend(map(sys.getsizeof, key)))
    assert sizes and max(sizes) < 200


def test_a_model_that_is_asked_for_while_it_loads_is_loaded_once(monkeypatch):
    loads, may_end = [], threading.Event()

    def held_load(source, device):
        loads.append(source)
        assert source != "slow" or may_end.wait(60)
        return model()

    monkeypatch.setattr(model_cache, "load", held_load)
    cache = model_cache.ModelCache(torch.device("cpu"), on_drop=id)
    with ThreadPoolExecutor(2) as threads:
        ahead = threads.submit(cache.load, "slow")
        wait_until(lambda: loads)
        clicked = threads.submit(cache.load, "slow")
        wait_until(clicked.running)
        cache.load("another")  # which waits for neither
        may_end.set()
        assert ahead.result() is clicked.result()
    assert loads == ["slow", "another"]


def test_other_heavy_work_gets_a_turn_after_each_picture_that_a_review_fingerprints(tmp_path, monkeypatch):
    splits, fingerprinted = open_data(write_classes(tmp_path, ("goldfish", "tench")), to_train=False), []
    learned = TrainingFingerprints(Fingerprints.of([fingerprint(Image.open(DOG))], ["tench"]))
    monkeypatch.setattr(evaluating, "fingerprint", lambda picture: fingerprinted.append(1) or fingerprint(picture))
    steps = review._reviewing(UploadedFolder(tmp_path, 0, splits), replace(model(), learned=learned), is_training=False)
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


def test_a_device_for_one_caller_is_locked_by_explain_the_viewer_and_the_app(dispatcher, monkeypatch, tmp_path):
    """The CPU plays MPS."""
    monkeypatch.setattr(hardware, "SINGLE_CALLER_DEVICES", ("cpu",))
    component, loaded, unlocked = vitdemo.Viewer(), model(), []
    with UnlockedOperations(unlocked):
        value = component.postprocess(vitdemo.explain(loaded, DOG, 56))
        component.flag(value, tmp_path)
        scene = Scene(picture=value["name"], model="", view=vitdemo.View("class"))
        assert viewer.ask(f'{{"question": "show", "scene": {scene.model_dump_json()}}}')["target"] is not None
    assert not unlocked

    def is_locked():
        return hardware.device_lock(loaded.device)._is_owned()

    for queue in (dispatcher.light, dispatcher.quick, dispatcher.slow, dispatcher.fine):
        assert run_async(queue.run(is_locked))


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
