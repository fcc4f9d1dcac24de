"""Times the tasks that take many passes, on small and large inputs, through each interface.

python -m benchmarks.long_tasks PHOTOS CIFAR10 [heads|reviews|finetuning]
"""

import json
import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from uuid import uuid4

import vitdemo
from benchmarks.common import VITDEMO, labelled_photos, measure_command, race, row
from benchmarks.harness import API, APP, ask, call, http, server
from vitdemo.model.labels import imagenet_synsets

MODEL = "vit-s16"


def seconds(work):
    """Returns the seconds that the work takes, and its result."""
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def command(*arguments):
    return measure_command(*VITDEMO, *map(str, arguments))[0]


def heads(client, photos, _cifar10, _scratch):
    row("task, from a new picture", "model", "Python, s", "HTTP API, s", "the page's request, s", "command line, s")

    def over_api(name, *arguments):
        def send(path):
            sent = client.post("/gradio_api/upload", files={"files": ("photo.jpg", path.read_bytes())}).json()[0]
            assert call(client, name, {"path": sent, "meta": {"_type": "gradio.FileData"}}, *arguments)[-1][0]["grid"]

        return send

    def from_page(question, path, **scene):
        picture = client.post(f"{API}/pictures", content=path.read_bytes()).headers["X-Picture"]
        reply = ask(client, question, picture=picture, **scene)
        assert "error" not in reply, reply

    paths, off = (path for path, _ in photos), {"heads": [(9, 2)], "neurons": [(6, 700)]}
    for name in (MODEL, "vit-b16"):
        model = vitdemo.load(name)
        tasks = {
            "a head and a neuron off": (
                lambda model, path: vitdemo.explain(model, path, edits=vitdemo.Edits(**off)).rollout(),
                over_api("compute_map", name, None, "rollout", None, off),
                partial(from_page, "show", model=name, edits=off),
                ("--off-head", "10:3", "--off-neuron", "7:701"),
            ),
            "exact effects of all heads": (
                lambda model, path: vitdemo.explain(model, path).head_effects(exact=True),
                over_api("head_effects", name, None, None, True, None),
                partial(from_page, "head_effects", model=name),
                ("--head-effects", "exact"),
            ),
        }
        for task, (in_python, api, page, options) in tasks.items():
            # The server caches by picture, so each interface gets pictures of its own.
            runners = partial(in_python, model), api, page
            times = [race(range(3), each=lambda _, run=run: run(next(paths)))["each"] / 1000 for run in runners]
            row(task, name, *times, command("explain", next(paths), "--model", name, *options))


def table_zip(photos, count, scratch):
    """Writes a zip whose CSV file labels the pictures, with a training split of three quarters."""
    (folder := scratch / f"table-{count}").mkdir()
    lines = ["file,label,split"]
    for number, (path, index) in enumerate(photos[:count]):
        shutil.copy(path, folder)
        lines.append(f"{path.name},{imagenet_synsets()[index]},{'train' if number % 4 else 'test'}")
    (folder / "labels.csv").write_text("\n".join(lines), encoding="utf-8")
    return Path(shutil.make_archive(folder, "zip", folder))


def reviews(client, photos, _cifar10, scratch):
    row("task, each with its review", "pictures", "Python, s", "the page's requests, s", "command line, s")
    model = vitdemo.load(MODEL)
    target = photos[0][1]
    tasks = {
        "review of a table": (lambda review, data: review, "review", {}, lambda data: ()),
        "findings of one class": (
            lambda review, data: review.findings(target),
            "findings",
            {"target": target},
            lambda data: ("--findings-for", imagenet_synsets()[target]),
        ),
        "doubtful labels": (
            lambda review, data: review.doubtful_labels(data),
            "doubtful",
            {},
            lambda data: ("--training-data", data),
        ),
    }

    def from_page(data, question, choices):
        folder = client.post(f"{API}/folders/new?zip", content=data.read_bytes()).json()["name"]
        replies = client.post(f"{API}/ask/{question}", json={"folder": folder, "model": MODEL, **choices})
        assert json.loads(replies.text.splitlines()[-1]).get("done") == 1, replies.text[-300:]
        client.delete(f"{API}/folders/{folder}")

    for count in (40, 500):
        data = table_zip(photos, count, scratch)
        for task, (in_python, question, choices, options) in tasks.items():
            python, _ = seconds(lambda data=data, run=in_python: run(vitdemo.evaluate(model, data), data))
            page, _ = seconds(partial(from_page, data, question, choices))
            row(task, count, python, page, command("evaluate", MODEL, data, *options(data)))


def finetuning(client, _photos, cifar10, scratch):
    row("task", "pictures", "Python, s", "the page's requests, s", "command line, s")

    def from_page(data):
        job = {"kind": "finetune", "title": "Timed", "data": "zip", "model": MODEL}
        headers = {"X-Visitor": uuid4().hex}
        files = {"zip": (data.name, data.read_bytes())}
        client.post(f"{API}/runs/new", headers=headers, data={"job": json.dumps(job)}, files=files).raise_for_status()
        while (run := client.get(f"{API}/runs", headers=headers).json()[-1])["training"]:
            time.sleep(0.5)
        assert run["finished"], run

    for each in (6, 100):
        folder = scratch / f"cifar-{each}"
        for source in Path(cifar10, "train").iterdir():
            (folder / source.name).mkdir(parents=True)
            for path in sorted(source.iterdir())[-each:]:
                shutil.copy(path, folder / source.name)
        data = Path(shutil.make_archive(folder, "zip", folder))
        python, _ = seconds(partial(vitdemo.finetune, data, scratch / f"python-{each}", MODEL))
        page, _ = seconds(partial(from_page, data))
        row("fine-tuning", 10 * each, python, page, command("finetune", data, "--out", scratch / f"command-{each}"))


PARTS = {"heads": heads, "reviews": reviews, "finetuning": finetuning}


def main(folder, cifar10, *parts):
    with tempfile.TemporaryDirectory() as scratch, server(*APP) as running, http(running.url) as client:
        for part in parts or PARTS:
            PARTS[part](client, labelled_photos(folder), cifar10, Path(scratch))


if __name__ == "__main__":
    main(*sys.argv[1:])
