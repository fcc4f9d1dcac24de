"""SigLIP's maps and typed classes, and DINOv2's features.

python -m benchmarks.todays_models PHOTOS [COUNT]
"""

import statistics
import sys
import time
from functools import partial
from statistics import fmean

import timm
import torch
import torch.nn.functional as F
import transformers
from PIL import Image

import vitdemo
from benchmarks.class_maps import METHODS, heat_of
from benchmarks.common import labelled_photos, mean_and_error, race, row
from benchmarks.harness import APP, chromium, server, settled
from vitdemo.loading.catalogue import CATALOGUE
from vitdemo.maps.deletion import deletion_steps
from vitdemo.model.hardware import map_over_cores
from vitdemo.model.labels import imagenet_labels

COMPARED = ("vitdemo", "legrad", "legrad, all layers")
FIRST_PHRASES = ["a happy dog", "a pink tongue", "green leaves", "a wolf"]
# Milliseconds from a comma in the box until the classes have been painted again.
ADD_A_PHRASE = """(phrase) => new Promise((resolve) => {
  const box = document.querySelector(".explore .phrases"), start = performance.now();
  const look = () => document.querySelector(".explore .classes").textContent.includes(phrase)
    ? setTimeout(() => resolve(performance.now() - start)) : requestAnimationFrame(look);
  box.value = `${box.value.split(",").slice(0, 4)}, ${phrase},`;
  box.dispatchEvent(new Event("input"));
  requestAnimationFrame(look);
})"""
POINT = """() => {
  const canvas = document.querySelector(".explore .stage canvas"), box = canvas.getBoundingClientRect();
  return Array.from({ length: 100 }, (_, i) => {
    const start = performance.now();
    const place = { clientX: box.x + (box.width * (i % 20)) / 20, clientY: box.y + (box.height * i) / 100 };
    canvas.dispatchEvent(new PointerEvent("pointermove", place));
    for (const each of document.querySelectorAll(".stage canvas")) each.getContext("2d").getImageData(0, 0, 1, 1);
    return performance.now() - start;
  });
}"""


def maps(model, photos):
    names = imagenet_labels()

    def of_pair(pair):
        both = Image.new("RGB", (598, 299))
        for side, (path, _) in enumerate(pair):
            both.paste(Image.open(path).resize((299, 299)), (299 * side, 0))
        explanation = vitdemo.explain(model, both, classes=[names[label] for _, label in pair])
        cols = explanation.grid[1]
        return [
            fmean((int(heat_of(explanation, side, method).argmax()) % cols >= cols / 2) == side for side in (0, 1))
            for method in COMPARED
        ]

    pairs = [pair for pair in zip(photos[::2], photos[1::2], strict=False) if pair[0][1] != pair[1][1]]
    columns = zip(*map_over_cores(of_pair, pairs, model.device), strict=True)
    row("peaks in its own half", *(f"{fmean(column):.1%}" for column in columns))

    among = model.with_classes([names[label] for _, label in photos])

    def gaps(photo):
        explanation = vitdemo.explain(among, photo[0])
        index = explanation.prediction().index
        test = partial(
            deletion_steps, among, explanation.pixels, explanation.grid, index=index, orders=("most", "least")
        )
        return [list(test(heat_of(explanation, index, method)))[-1].gap for method in COMPARED]

    ours, *others = columns = list(zip(*map_over_cores(gaps, photos[: len(photos) // 4], model.device), strict=True))
    row("deletion gap", *map(mean_and_error, columns), f"{fmean(ours) / max(map(fmean, others)):.2f}x")

    fits = [
        vitdemo.explain(model, path, classes=[f"a {names[label]}", f"a {names[label - 500]}"]).fit
        for path, label in photos[:60]
    ]
    row(
        "fit of a true and of a false phrase: quartiles",
        *torch.stack(fits).quantile(torch.tensor([0.25, 0.5, 0.75]), 0).T.tolist(),
    )


def on_the_page():
    name, phrases = CATALOGUE["siglip-b16"].repository, [f"a {label}" for label in imagenet_labels()[400:412]]
    plain, processor = transformers.AutoModel.from_pretrained(name), transformers.AutoProcessor.from_pretrained(name)

    @torch.no_grad()
    def plain_call(phrase, in_bf16=False):
        start, picture = time.perf_counter(), Image.open(vitdemo.EXAMPLES / "dog.jpg")
        with torch.autocast("cpu", enabled=in_bf16):
            plain(**processor(picture, [*FIRST_PHRASES, phrase], padding="max_length", return_tensors="pt"))
        return 1000 * (time.perf_counter() - start)

    with server(*APP) as running, chromium() as browser:
        page, times = browser.new_page(viewport={"width": 1280, "height": 720}), []
        page.goto(f"{running.url}/?model=siglip-b16&example=dog")
        settled(page)
        for phrase in phrases:
            page.wait_for_timeout(400)
            ours = page.evaluate(ADD_A_PHRASE, phrase)
            page.wait_for_timeout(400)
            times.append((ours, plain_call(phrase), plain_call(phrase, in_bf16=True)))
        ours, usual, tuned = (statistics.median(column[2:]) for column in zip(*times, strict=True))
        row(
            "a phrase added, ms: ours; plain; plain in bf16",
            ours,
            usual,
            tuned,
            f"{usual / ours:.1f}x, {tuned / ours:.1f}x",
        )
        for query in ("", "&second=spaniels"):
            page.goto(f"{running.url}/?model=dinov2-s&example=dog{query}")
            settled(page)
            page.wait_for_timeout(1500)
            times = sorted(page.evaluate(POINT))
            row(f"pointing{query}, ms: median; 95th percentile", times[50], times[95])


def features(photos):
    ours, paths = vitdemo.load("dinov2-s"), [path for path, _ in photos[:20]]
    theirs = timm.create_model(CATALOGUE["dinov2-s"].weights, pretrained=True, img_size=336).eval()
    transform = timm.data.create_transform(
        **timm.data.resolve_model_data_config(theirs) | {"input_size": (3, 336, 336)}
    )

    @torch.no_grad()
    def plain(path, in_bf16=False):
        with torch.autocast("cpu", enabled=in_bf16):
            return theirs.forward_features(transform(Image.open(path))[None])[0, 5:]

    for model in (vitdemo.load("dinov2-s", "fp32"), ours):
        cosines = torch.cat(
            [F.cosine_similarity(vitdemo.explain(model, path).features().flatten(0, 1), plain(path)) for path in paths]
        )
        row(
            f"DINOv2's cosine to timm in {model.precision}: mean; least",
            f"{cosines.mean():.5f}",
            f"{cosines.min():.5f}",
        )
    ms = race(
        paths,
        timm=plain,
        timm_bf16=partial(plain, in_bf16=True),
        ours=lambda path: vitdemo.explain(ours, path).features(),
    )
    row("features from a file, ms", *(f"{name} {each:.0f} ({ms['timm'] / each:.1f}x)" for name, each in ms.items()))


def main(folder, count=200):
    photos = labelled_photos(folder)[: int(count)]
    features(photos)
    on_the_page()
    if int(count) > 20:
        row("SigLIP", *(name for name in METHODS if name in COMPARED))
        maps(vitdemo.load("siglip-b16"), photos)


if __name__ == "__main__":
    main(*sys.argv[1:])
