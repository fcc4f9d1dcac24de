"""A picture at every patch size, beside what is known of those sizes in general."""

from collections.abc import Sequence

from vitdemo.explaining.comparison import Measured
from vitdemo.figures.parts import FigurePart, chart, column, row, words
from vitdemo.loading.catalogue import CATALOGUE

# Top-1 on 507 photos, from benchmarks/patch_sizes.py: by default, and with the bare weights.
MEASURED = {
    "vit-ti16": ({8: 86.6, 14: 90.3, 16: 89.0, 28: 69.4, 32: 65.9, 56: 34.5}, {28: 63.1, 32: 53.1, 56: 21.3}),
    "vit-s16": ({8: 90.7, 14: 94.7, 16: 94.1, 28: 89.3, 32: 83.6, 56: 52.9}, {28: 80.7, 32: 71.2, 56: 27.4}),
    "vit-b16": ({8: 91.7, 14: 95.7, 16: 96.4, 28: 91.7, 32: 91.1, 56: 64.1}, {28: 91.3, 32: 88.4, 56: 50.9}),
}
EACH_AT_ITS_SIZE = ("vit-b8", "vit-b16", "vit-b32")
LESSON = (
    "Smaller patches cost more, and see more if the model was trained on them, as B/32, B/16 and B/8 each were. "
    "One set of weights does best near the size that it learned. The 507 photos are easier than ImageNet’s own test."
)


def sweep_figure(measured: Sequence[Measured]) -> FigurePart:
    """Of the sizes so far. The first is the model's own, whose answer is followed through the others."""
    first = measured[0].seen
    model, by_size = first.model, sorted(measured, key=lambda each: each.seen.patch_size)
    sizes = {"label": "patch size, in pixels", "low": 0, "high": max(*model.patch_sizes, 56) + 2}
    x, percent = sizes | {"marks": model.patch_sizes}, {"high": 100, "unit": "%"}

    def line(colour: int, values: dict[int, float], name: str | None = None, style: str = "line") -> FigurePart:
        return {"colour": colour, "style": style, "name": name, "points": sorted(values.items())}

    def of_picture(y: FigurePart, colour: int, values: Sequence[float]) -> FigurePart:
        points = {each.seen.patch_size: value for each, value in zip(by_size, values, strict=True)}
        return chart(x, y, [line(colour, points)], cursor=model.patch_size)

    this = [
        of_picture({"label": "Cost in GFLOPs"}, 1, [each.gigaflops for each in by_size]),
        of_picture({"label": "Measured time in ms"}, 3, [each.milliseconds for each in by_size]),
    ]
    if model.labels:
        index, label, _ = first.prediction()
        confidence = [100 * float(model.confidence(each.seen.logits)[index]) for each in by_size]
        this.insert(0, of_picture({"label": f"Confidence in “{label}”", **percent}, 0, confidence))

    name = model.name if model.name in MEASURED else "vit-s16"
    usual, bare = MEASURED[name]
    lines = [line(0, usual, "by default"), line(2, usual | bare, "bare weights", "dashed")]
    published = [
        (CATALOGUE[each].config.patch_size, CATALOGUE[each].accuracy, CATALOGUE[each].title[4:])
        for each in EACH_AT_ITS_SIZE
    ]
    in_general = row(
        chart(
            sizes | {"marks": list(usual)},
            {"label": f"{CATALOGUE[name].title} on 507 photos, measured:", **percent},
            lines,
        ),
        chart(
            sizes | {"marks": [size for size, *_ in published], "high": 40},
            {"label": "Trained at that size: on ImageNet, as published", "low": 78, "high": 88, "unit": "%"},
            [{"colour": 4, "style": "line", "points": published}],
        ),
    )
    return column(row(*this), in_general, words(LESSON))
