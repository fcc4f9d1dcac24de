"""Many visitors at once: speed beside the plain demo, overload, and a long mixed load.

python -m benchmarks.crowd PHOTOS
"""

import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from statistics import quantiles

import psutil
from gradio_client import Client, handle_file

import vitdemo
from benchmarks.common import labelled_photos, row
from benchmarks.harness import API, APP, PLAIN_DEMO, ask, explain_over_http, http, server
from vitdemo.app.services.storage.picture_store import EXAMPLE_PHRASES
from vitdemo.app.web_files import files_to_load

MODELS = ("vit-ti16", "vit-s16", "vit-b16", "hybrid-ti")


def visit(url, files, *rest):
    """Each file in turn: [(answer, seconds)]."""
    laps = []
    with http(url) as client:
        for file in files:
            start = time.perf_counter()
            laps.append((explain_over_http(client, file, *rest), time.perf_counter() - start))
    return laps


def crowd(url, files, visitors, *rest):
    visit(url, files[-2:], *rest)
    start, each = time.perf_counter(), len(files) // visitors
    with ThreadPoolExecutor(visitors) as threads:
        visits = threads.map(lambda first: visit(url, files[first : first + each], *rest), range(0, len(files), each))
        answers, seconds = zip(*(lap for laps in visits for lap in laps), strict=True)
    return answers, quantiles(seconds, n=20)[-1], len(files) / (time.perf_counter() - start)


def real_clients(url, paths):
    """The 95th percentile of 20 visitors with 5 photos each. Each has connected beforehand."""
    clients = [Client(url, verbose=False, analytics_enabled=False) for _ in range(20)]

    def laps(number):
        for path in paths[5 * number : 5 * number + 5]:
            start = time.perf_counter()
            clients[number].predict(handle_file(path), "vit-s16", 16, api_name="/explain")
            yield time.perf_counter() - start

    with ThreadPoolExecutor(20) as threads:
        seconds = [lap for each in threads.map(lambda number: list(laps(number)), range(20)) for lap in each]
    for client in clients:
        client.close()
    return quantiles(seconds, n=20)[-1]


def full_room(url):
    """200 visitors arrive within 20 seconds, load the page's own files, and click each example 4 seconds apart."""

    def visitor(seed):
        rng, outcomes = random.Random(seed), []
        time.sleep(20 * rng.random())
        with http(url) as client:
            for path in ("/", f"{API}/{files_to_load('page')['bundle']}"):
                client.get(path).raise_for_status()
            for example in rng.sample(list(EXAMPLE_PHRASES), len(EXAMPLE_PHRASES)):
                start = time.perf_counter()
                client.get(f"{API}/example", params={"name": example}).raise_for_status()
                answer = ask(client, "show", picture=example, visitor=f"{seed:020}")
                outcomes.append((answer.get("error", "answered"), time.perf_counter() - start))
                time.sleep(max(0, 4 - outcomes[-1][1]))
        return outcomes

    with ThreadPoolExecutor(200) as threads:
        outcomes, seconds = zip(*(each for visit in threads.map(visitor, range(200)) for each in visit), strict=True)
    row("a room of 200 on the examples", dict(Counter(outcomes)), f"p95 {quantiles(seconds, n=20)[-1]:.2f} s")


def one_of_many(client, files, seed):
    rng = random.Random(seed)
    if seed % 20 == 0:
        return explain_over_http(client, rng.choice([b"", b"%PDF-1.4", files[0][:3000]]), "vit-s16", None)
    if seed % 20 == 1:
        return {"runs": client.get(f"{API}/runs", headers={"X-Visitor": f"{seed:020}"}).json()}
    model = rng.choices(MODELS, (4, 4, 1, 1))[0]
    size = rng.choice((16, 32, 56) if model == "hybrid-ti" else (14, 16, 16, 28, 32, 56))
    size = 8 if seed % 100 == 7 else size
    if seed % 50 == 5:
        return ask(client, "show", model="siglip-b16", phrases=["a dog", f"{seed} cats"], view={"kind": "class"})
    if seed % 25 == 9:
        pair = dict(zip(("picture", "second"), rng.sample(list(EXAMPLE_PHRASES), 2), strict=True))
        return ask(client, "show", model="dinov2-s", view={"kind": "features"}, **pair)
    if seed % 4 == 2:
        return explain_over_http(client, rng.choice(files), model, size)
    scene = {
        "picture": client.post(f"{API}/pictures", content=rng.choice(files)).headers["X-Picture"],
        "model": model,
        "patch_size": size,
    }
    question, more = rng.choice(
        [
            ("show", {"view": {"kind": rng.choice(["rollout", "classic", "attention", "class"])}}),
            ("show", {"edits": {"erased": [1, 2], "shuffle": seed}}),
            (
                "column",
                {"beside": {"model": rng.choice(["resnet50", "vit-ti16"])}, "view": {"kind": "class"}},
            ),
            ("inside", {"step": rng.randrange(12)}),
        ]
    )
    export = "export_step" if question == "inside" else "export"
    return ask(client, export if seed % 100 == 3 else question, **scene, **more)


def soak(running, files):
    process, errors = psutil.Process(running.process.pid), Counter()
    with http(running.url) as client, ThreadPoolExecutor(3) as threads:
        for first in range(0, 2000, 400):
            peak = 0
            for answer in threads.map(lambda seed: one_of_many(client, files, seed), range(first, first + 400)):
                errors.update([str(answer["error"])[:30]] if "error" in answer else [])
                peak = max(peak, process.memory_info().rss)
            disk = sum(file.stat().st_size for file in running.folder.rglob("*") if file.exists())
            row(
                f"mixed requests, to {first + 400}",
                f"{peak / 1e9:.2f} GB resident at most",
                f"{disk / 1e6:.0f} MB on disk",
            )
    row("refusals among them", dict(errors))


def main(folder):
    files = [path.read_bytes() for path, _ in labelled_photos(folder)]
    model = vitdemo.load()
    expected = [vitdemo.explain(model, file).to_dict()["predictions"] for file in files[:100]]
    with server(*PLAIN_DEMO) as plain:
        _, p95, plain_rate = crowd(plain.url, files[:100], 20)
        row("plain demo, 20 visitors", f"p95 {p95:.2f} s", f"{plain_rate:.1f} a second")
    with server(*APP) as ours:
        answers, p95, rate = crowd(ours.url, files[:100], 20, "vit-s16", 16)
        own = sum(answer["predictions"] == own for answer, own in zip(answers, expected, strict=True))
        row(
            "vitdemo, 20 visitors",
            f"p95 {p95:.2f} s",
            f"{rate:.1f} a second, {rate / plain_rate:.1f}x",
            f"{own} of 100 their own",
        )
        paths = [path for path, _ in labelled_photos(folder)[300:400]]
        row("20 visitors through gradio_client", f"p95 {real_clients(ours.url, paths):.2f} s")
        full_room(ours.url)
        answers, p95, _ = crowd(ours.url, files[100:300], 200, "vit-s16", 16)
        [(after, seconds)] = visit(ours.url, files[:1], "vit-s16", 16)
        outcomes = Counter(answer.get("error", "answered") for answer in answers)
        row(
            "200 visitors",
            f"p95 {p95:.2f} s",
            dict(outcomes),
            f"afterwards right: {after['predictions'] == expected[0]}, in {1000 * seconds:.0f} ms",
        )
        if "--quick" not in sys.argv:
            soak(ours, files)


if __name__ == "__main__":
    main(sys.argv[1])
