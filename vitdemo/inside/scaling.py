"""Step 10: how accuracy grows with the amount of training data and with the size of the model."""

from vitdemo.explaining.explanation import Explanation
from vitdemo.figures.part_types import ChartAxis, ChartPoint, ChartSeries
from vitdemo.figures.parts import chart, column, table, words
from vitdemo.inside.step import Focus, Step
from vitdemo.inside.wording import Wording
from vitdemo.loading.catalogue import CATALOGUE
from vitdemo.model.config import ViTConfig
from vitdemo.model.cost import vit_gigaflops
from vitdemo.model.vit import ViT

# The ViT paper's top-1 accuracy on ImageNet, after pretraining on ImageNet, on ImageNet-21k and on JFT-300M.
ACCURACY_BY_PRETRAINING = {"base": (77.91, 83.97, 84.15), "large": (76.53, 85.15, 87.12)}
# The catalogue's ViTs from small to large, each with the data set that it was pretrained on.
PRETRAINING = {
    "vit-ti16": "imagenet_21k",
    "vit-s16": "imagenet_21k",
    "vit-b16": "imagenet_21k",
    "vit-l16": "imagenet_21k",
    "vit-h14": "laion_2b",
}
# timm's vit_large_patch14_clip_224.laion2b_ft_in12k_in1k had the same data as H/14, so the two differ only in size.
LAION_LARGE = ViTConfig(patch_size=14, width=1024, depth=24, heads=16)
LAION_LARGE_ACCURACY = 87.9


def training_data(explanation: Explanation, focus: Focus) -> Step:
    text = Wording("training_data", parameters=explanation.model.parameters)
    x_axis = ChartAxis(
        label=text("chart.x_axis"), low=-0.3, high=2.3, marks=[0, 1, 2], names=text.cells("chart.data_sets")
    )
    series = [
        ChartSeries(name=text(f"chart.{size}"), points=list(enumerate(accuracies)), style="line")
        for size, accuracies in ACCURACY_BY_PRETRAINING.items()
    ]
    return Step(
        title=text("title"),
        sentences=[text("parameters"), text("idea"), text("evidence"), text("try_it")],
        figure=column(
            chart(x_axis, ChartAxis(label=text("chart.y_axis"), low=75, high=90, unit="%"), series),
            table("", [text.cells(f"table.{row}") for row in ("columns", "huge", "large", "cnn")]),
            words(text("table.note")),
        ),
        source=[ViT.__init__],
    )


def _gigaflops_as_trained(config: ViTConfig) -> float:
    return vit_gigaflops(config, config.grid, config.patch_size)


def _catalogue_models(text: Wording) -> tuple[list[list[object]], list[ChartSeries]]:
    """Returns a table row for each model, and a chart line for each data set, which tells size and data apart."""
    rows: list[list[object]] = []
    points: dict[str, list[ChartPoint]] = {
        "imagenet_21k": [],
        "laion_2b": [(_gigaflops_as_trained(LAION_LARGE), LAION_LARGE_ACCURACY, "L/14")],
    }
    for name, data in PRETRAINING.items():
        entry = CATALOGUE[name]
        assert isinstance(entry.config, ViTConfig) and entry.accuracy
        sizes = entry.config.depth, entry.config.width, entry.config.heads, f"{entry.parameters:g}"
        cost = _gigaflops_as_trained(entry.config)
        rows.append([entry.title, *sizes, f"{cost:.1f}", text(f"pretraining.{data}"), f"{entry.accuracy}%"])
        points[data].append((cost, entry.accuracy, entry.title.removeprefix("ViT-")))
    return rows, [ChartSeries(name=text(f"pretraining.{data}"), points=points[data], style="line") for data in points]


def model_sizes(explanation: Explanation, focus: Focus) -> Step:
    model, config = explanation.model, explanation.model.vit.config
    text = Wording("model_sizes")
    # Attention has four D × D matrices. The MLP has two matrices, or three if it is gated.
    matrices_per_layer = 4 + (2 if config.mlp == "plain" else 3) * config.mlp_ratio
    others, series = _catalogue_models(text)
    name = text("table.yours", model=model.title, patch_size=explanation.patch_size)
    cost = model.gigaflops(explanation.grid, explanation.patch_size)
    own = [name, config.depth, config.width, config.heads, f"{model.parameters / 1e6:.1f}", f"{cost:.1f}", "", ""]
    y_axis = ChartAxis(label=text("chart.y_axis"), low=70, high=90, unit="%")
    return Step(
        title=text("title"),
        formula=text("formula", factor=matrices_per_layer),
        sentences=[
            text("idea"),
            text("count", factor=matrices_per_layer, in_mlp=matrices_per_layer - 4),
            text("cost"),
            text("evidence", large_accuracy=LAION_LARGE_ACCURACY),
        ],
        figure=column(
            table("", [["", *text.cells("table.columns")], *others, own], marked=len(others) + 1),
            chart(ChartAxis(label=text("chart.x_axis")), y_axis, series),
        ),
        source=[ViT.__init__],
    )
