"""Sixty students do the lab together, on a server that has just started and is capped at AVX2.

python -m benchmarks.classroom [STUDENTS]

One real browser does the lab, and its requests to vitdemo's routes are recorded, prefetches included. Each simulated
student replays them on a fresh server. The lab is squeezed into about two minutes.
"""

import asyncio
import json
import random
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path
from statistics import quantiles
from typing import NamedTuple

import httpx

import vitdemo
from benchmarks.common import row
from benchmarks.harness import API, chromium, server, settled
from benchmarks.student import Student
from vitdemo.model.loaded import Model

AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
COUNTING_APP = (sys.executable, "-m", "benchmarks.classroom", "--serve")
ARRIVAL_SECONDS = 10  # All students open the page within this time.
PAUSE_SECONDS = (1, 5)  # A student thinks for this long before each of the lab's 30 stages.


class Request(NamedTuple):
    method: str
    path: str
    body: dict | None

    @property
    def is_prefetch(self):
        return self.path.endswith("/prefetch")


def serve():
    """Runs the app, and adds a byte to a file for each forward pass."""
    run, tally = Model.run, Path(tempfile.gettempdir(), "passes").open("ab", buffering=0)  # noqa: SIM115

    def counted(*arguments, **options):
        tally.write(b".")
        return run(*arguments, **options)

    Model.run = counted
    vitdemo.create_app().launch()


def passes(running):
    return (running.folder / "passes").stat().st_size


def record(url):
    """Returns the requests of each stage of the lab. The browser waits at each stage until its prefetches end."""
    stages = [[]]

    def note(sent):
        if sent.is_navigation_request() or API in sent.url:
            request = Request(sent.method, sent.url.removeprefix(url), sent.post_data_json)
            if request not in stages[-1]:  # A prefetch that was put off is sent again.
                stages[-1].append(request)

    def end_stage():
        count = -1
        while count < len(stages[-1]):
            count = len(stages[-1])
            page.wait_for_timeout(1500)
        stages.append([])

    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.set_default_timeout(120_000)
        page.on("request", note)
        page.goto(url)
        settled(page)
        end_stage()
        for _ in Student(page).do_the_lab():
            end_stage()
    return stages[:-1]


async def send(client, request, visitor):
    """Returns how a request ended, and the seconds until all of its answer had arrived."""
    body = request.body and request.body | {"visitor": visitor, "is_local": False}
    attempt = partial(client.request, request.method, request.path, json=body, headers={"X-Visitor": visitor})
    start = time.perf_counter()
    try:
        response = await attempt()
    except (httpx.ReadError, httpx.RemoteProtocolError):
        response = await attempt()  # The server has just closed an idle connection. A browser tries again too.
    seconds = time.perf_counter() - start
    last_line = response.content.rstrip().rpartition(b"\n")[2]
    if last_line.startswith(b'{"error"'):
        refusal = json.loads(last_line)
        return "busy" if refusal.get("busy") else refusal["error"], seconds
    return "answered" if response.is_success else f"status {response.status_code}", seconds


async def prefetch(client, requests, visitor):
    """Behaves as web/core/prefetch.js does: it waits, and asks a busy server less and less often."""
    await asyncio.sleep(0.5)
    for request in requests:
        pause = 1
        while (await send(client, request, visitor))[0] == "busy":
            await asyncio.sleep(pause)
            pause *= 2


async def student(url, stages, seed):
    """Returns (request, outcome, seconds) for each request that the student waited for."""
    rng, visitor, results = random.Random(seed), f"{seed:020}", []
    await asyncio.sleep(ARRIVAL_SECONDS * rng.random())
    async with httpx.AsyncClient(base_url=url, trust_env=False, timeout=120, verify=False) as client:
        for stage in stages:
            for request in stage:
                if not request.is_prefetch:
                    results.append((request, *await send(client, request, visitor)))
            prefetching = asyncio.create_task(prefetch(client, [each for each in stage if each.is_prefetch], visitor))
            await asyncio.sleep(rng.uniform(*PAUSE_SECONDS))
            prefetching.cancel()
            await asyncio.wait([prefetching])
    return results


async def lesson(url, stages, students):
    everyone = await asyncio.gather(*(student(url, stages, seed) for seed in range(students)))
    return [result for results in everyone for result in results]


def main(students=60):
    with server(*COUNTING_APP, **AVX2) as running:
        stages = record(running.url)
        requests = [request for stage in stages for request in stage]
        prefetches = sum(request.is_prefetch for request in requests)
        row("one browser", f"{len(requests)} requests", f"{prefetches} of them prefetches", f"{passes(running)} passes")
    with server(*COUNTING_APP, **AVX2) as running:
        start = time.perf_counter()
        results = asyncio.run(lesson(running.url, stages, int(students)))
        row(f"{students} students", f"{time.perf_counter() - start:.0f} s", f"{passes(running)} passes")
    row("outcomes", dict(Counter(outcome for _, outcome, _ in results)))
    questions = [result for result in results if "/ask/" in result[0].path]
    for title, chosen in (("all requests", results), ("questions to a model", questions)):
        seconds = [each for _, _, each in chosen]
        cuts = quantiles(seconds, n=20)
        row(title, f"median {cuts[9]:.2f} s", f"p95 {cuts[-1]:.2f} s", f"longest {max(seconds):.2f} s")


if __name__ == "__main__":
    if sys.argv[1:] == ["--serve"]:
        serve()
    else:
        main(*sys.argv[1:])
