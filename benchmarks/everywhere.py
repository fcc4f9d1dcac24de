"""Every feature through every interface, and memory over 1,000 explanations.

python -m benchmarks.everywhere PHOTOS
"""

import sys
import tempfile
from functools import partial
from statistics import median

import psutil

import vitdemo
from benchmarks.browser import Ours, timed
from benchmarks.common import VITDEMO, camera_sized, labelled_photos, measure_command, race, row
from benchmarks.harness import API, APP, ask, chromium, explain_over_http, http, server, settled
from vitdemo.figures.export import FORMATS, render

CASES = [
    ("vit-ti16", 16, 0),
    ("vit-s16", 56, 0),
    ("vit-s16", 16, 0),
    ("vit-s16", 16, 48),
    ("vit-s16", 8, 0),
    ("vit-b16", 16, 0),
    ("vit-l16", 16, 0),
]
TIMM_LOOP = """
import sys
from benchmarks.baseline import HookedViT
model = HookedViT("vit-s16")
for path in sys.argv[1:]:
    model.explain_file(path)
"""


def memory(photos):
    model, readings = vitdemo.load(), []
    for number in range(1, 1001):
        vitdemo.explain(model, photos[number % len(photos)], model.patch_sizes[1 + number % 5]).rollout()
        if number in (100, 500, 1000):
            readings.append(f"{psutil.Process().memory_info().rss / 1e9:.2f}")
    row("GB resident after 100, 500 and 1,000 explanations", ", ".join(readings))


def interfaces(app, client, photos, large):
    row("model", "patch size", "photo", "Python, ms", "HTTP API, ms", "page, ms", "command line from cold, s")
    for name, size, megapixels in CASES:
        paths, model = large if megapixels else photos[:5], vitdemo.load(name)
        app.page.select_option(".explore [aria-label=Model]", name)
        app.page.click(f'.explore .size-slider >> text="{size}"')
        settled(app.page)
        ms = race(
            paths,
            python=lambda path, model=model, size=size: vitdemo.explain(model, path, size).rollout(),
            api=lambda path, name=name, size=size: explain_over_http(client, path.read_bytes(), name, size)["grid"],
        )
        command, _ = measure_command(*VITDEMO, "explain", paths[0], "--model", name, "--patch-size", str(size))
        row(
            name,
            size,
            f"{megapixels} MP" if megapixels else "small",
            *ms.values(),
            median(map(app.upload, paths)),
            command,
        )


def features(app, client, photos):
    model = vitdemo.load()
    app.page.select_option(".explore [aria-label=Model]", "vit-s16")
    row("feature, S/16, from a new picture", "Python, ms", "the page's request, ms")

    def request(question, path, **scene):
        reply = ask(
            client,
            question,
            picture=client.post(f"{API}/pictures", content=path.read_bytes()).headers["X-Picture"],
            **scene,
        )
        assert "error" not in reply, reply

    cases = {
        "class map": (lambda explanation: explanation.class_map(), partial(request, "show", view={"kind": "class"})),
        "deletion curves": (
            lambda explanation: explanation.deletion_curves(explanation.rollout()[-1]),
            partial(request, "deletion"),
        ),
        "attention distance": (
            lambda explanation: explanation.anatomy.attention_distance,
            partial(request, "inside", step=7),
        ),
        **{
            f"export, {kind}": (partial(render, file_format=kind), partial(request, "export", export=kind))
            for kind in FORMATS
        },
    }
    for name, (in_python, over_http) in cases.items():
        row(
            name,
            *race(
                photos[:3],
                python=lambda path, run=in_python: run(vitdemo.explain(model, path)),
                http=over_http,
            ).values(),
        )
    app.page.get_by_role("tab", name="Compare").click()
    settled(app.page, "compare")
    cnn = vitdemo.load("resnet50")
    python = race(photos[:3], python=partial(vitdemo.compare, [model, (model, 32), cnn]))["python"]
    laps = [
        timed(app.page, partial(app.page.set_input_files, ".explore [type=file]", path), ".compare")
        for path in photos[5:8]
    ]
    row("Compare, three set-ups (to paint)", python, median(laps))


def main(folder):
    photos = [path for path, _ in labelled_photos(folder)]
    memory(photos)
    row("vitdemo --help, s", median(measure_command(*VITDEMO, "--help")[0] for _ in range(5)))
    ours, theirs = (
        measure_command(*command, *photos[:500])[0]
        for command in ((*VITDEMO, "explain", "--json"), (sys.executable, "-c", TIMM_LOOP))
    )
    row(
        "500 photos: vitdemo explain --json; a loop over timm",
        f"{ours:.1f} s; {theirs:.1f} s; {theirs / ours:.1f}x",
    )
    with (
        tempfile.TemporaryDirectory() as scratch,
        server(*APP) as running,
        chromium() as browser,
        http(running.url) as client,
    ):
        app = Ours(browser, running.url)
        app.page.set_default_timeout(120_000)
        interfaces(app, client, photos, [camera_sized(path, 48, scratch) for path in photos[:3]])
        features(app, client, photos)


if __name__ == "__main__":
    main(sys.argv[1])
