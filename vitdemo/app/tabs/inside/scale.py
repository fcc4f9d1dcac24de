"""Step 10: larger models, and more data."""

from vitdemo.app.tabs.inside.step import Focus, Step
from vitdemo.explaining.explanation import Explanation
from vitdemo.figures.parts import chart, column, table, words
from vitdemo.loading.catalogue import CATALOGUE
from vitdemo.model.config import ViTConfig
from vitdemo.model.cost import vit_gigaflops
from vitdemo.model.vit import ViT

FAMILY = ("vit-ti16", "vit-s16", "vit-b16", "vit-l16", "vit-h14")
USUAL_DATA, MORE_DATA = "14 million photos", "2 billion photos"  # ImageNet-21k; LAION-2B
PRETRAINED_ON_MORE = ("vit-h14",)
# For comparison with H/14: timm's vit_large_patch14_clip_224.laion2b_ft_in12k_in1k, and its top-1.
LARGE_ON_MORE = ViTConfig(patch_size=14, width=1024, depth=24, heads=16), 87.9
PAPER = (
    ("After 300 million photos", "ImageNet", "CIFAR-100", "Cost of training"),
    ("ViT-H/14", "88.55%", "94.55%", "2,500 days of a TPU core"),
    ("ViT-L/16", "87.76%", "93.90%", "680"),
    ("BiT-L, a large CNN", "87.54%", "93.51%", "9,900"),
)
PAPER_SOURCE = "Dosovitskiy et al., “An Image is Worth 16x16 Words”, ICLR 2021, Tables 2 and 5"
PRETRAINING_SETS = ("1.3 million", "14 million", "300 million")  # ImageNet, ImageNet-21k and JFT-300M
AFTER_PRETRAINING = {
    "smaller ViT (B/16)": (77.91, 83.97, 84.15),
    "larger ViT (L/16)": (76.53, 85.15, 87.12),
}  # top-1 on ImageNet


def _gigaflops_as_trained(config: ViTConfig) -> float:
    return vit_gigaflops(config, config.grid, config.patch_size)


def _family() -> tuple[list[tuple[object, ...]], list[dict[str, object]]]:
    """Rows for a table, and a line for each amount of pretraining, so that size and data can be told apart."""
    rows: list[tuple[object, ...]] = []
    points = {USUAL_DATA: [], MORE_DATA: [(_gigaflops_as_trained(LARGE_ON_MORE[0]), LARGE_ON_MORE[1], "L/14")]}
    for name in FAMILY:
        entry, data = CATALOGUE[name], MORE_DATA if name in PRETRAINED_ON_MORE else USUAL_DATA
        if isinstance(config := entry.config, ViTConfig) and entry.accuracy:
            sizes = (config.depth, config.width, config.heads, f"{entry.parameters:g} M")
            cost = _gigaflops_as_trained(config)
            rows.append((entry.title, *sizes, f"{cost:.1f}", data, f"{entry.accuracy}%"))
            points[data].append((cost, entry.accuracy, entry.title[4:]))
    return rows, [{"name": data, "points": line, "style": "line"} for data, line in points.items()]


def scale(explanation: Explanation, focus: Focus) -> Step:
    series = [
        {"name": name, "points": list(enumerate(tops)), "style": "line"} for name, tops in AFTER_PRETRAINING.items()
    ]
    photos = {"label": "photos that it first learned from", "low": -0.3, "high": 2.3, "marks": [0, 1, 2]}
    return Step(
        "A ViT needs much data",
        "larger models need more photos",
        f"yours has {explanation.model.parameters:,} learned numbers",
        [
            "A convolutional network (CNN), the older kind of model, has it built in that near pixels belong together, "
            "while a ViT must learn that from examples.",
            "With 1.3 million photos the paper’s large ViT did worse than its smaller one, and with 300 million it did "
            "better, and passed its largest CNN too.",
            "The Train tab lets you try a ViT against a CNN on little and on more data.",
        ],
        column(
            chart(
                photos | {"names": PRETRAINING_SETS},
                {"label": "Right on ImageNet, a standard test:", "low": 75, "high": 90, "unit": "%"},
                series,
            ),
            table("", PAPER),
            words(f"The table’s models were tuned further. A TPU is a chip made for this work. From {PAPER_SOURCE}."),
        ),
        [ViT.__init__],
    )


def family(explanation: Explanation, focus: Focus) -> Step:
    model, own, (members, lines) = explanation.model, explanation.model.vit.config, _family()
    yours = (f"Yours: {model.title}, P = {explanation.patch_size}", own.depth, own.width, own.heads)
    rows = [
        ("", "Layers", "Width D", "Heads", "Size", "GFLOPs", "First trained on", "Right"),
        *members,
        (
            *yours,
            f"{model.parameters / 1e6:.1f} M",
            f"{model.gigaflops(explanation.grid, explanation.patch_size):.1f}",
            "",
            "",
        ),
    ]
    return Step(
        "From Tiny to Huge",
        f"parameters ≈ {4 + (2 if own.mlp == 'plain' else 3) * own.mlp_ratio:.3g} · layers · D²",
        f"{own.depth} layers, D = {own.width}: {model.parameters:,} in all",
        [
            "A larger ViT is the same design with more layers, wider tokens and more heads, so it has more learned "
            "numbers (parameters) and takes more billions of operations per picture (GFLOPs).",
            "On ImageNet, a standard test, size alone leads from Ti to L; most of the step from there to H comes from "
            "more photos, since an L trained the same way gets 87.9%.",
        ],
        column(
            table(
                "After the slash is the patch size. Size is in millions (M) of parameters", rows, marked=len(rows) - 1
            ),
            chart({"label": "GFLOPs"}, {"label": "Right on ImageNet", "low": 70, "high": 90, "unit": "%"}, lines),
        ),
        [ViT.__init__],
    )
