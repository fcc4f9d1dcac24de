"""The types of figure parts: the plain data that describes a figure before anything is drawn.

A figure is a tree of parts, which `parts.py` builds. `web/widgets/figures.js` draws the tree on the page, and
`slides.py` draws it with matplotlib. The scripts' types are generated from these classes.
"""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from vitdemo.figures.class_rows import ClassRow


class PartLayout(TypedDict):
    """The fields that every part has."""

    title: str  # It may be empty.
    grow: float  # The part's share of its group's free space. At 0 it is only as tall as its content.


class ColourScale(TypedDict):
    """The values at the two ends of a colour bar."""

    low: float
    high: float
    unit: str
    is_signed: bool  # A signed scale runs from blue through white to red.
    is_logarithmic: bool


class ScaledValues(TypedDict):
    """An array of numbers with its colour scale. Arrays are in base64, row by row."""

    levels: str  # Each number's place on the scale is one byte.
    values: str  # The exact numbers are float32. The page shows them under the pointer.
    scale: ColourScale


class GroupPart(PartLayout):
    """Parts side by side, or one above another."""

    kind: Literal["row", "column"]
    children: list["FigurePart"]


class WordsPart(PartLayout):
    """A paragraph of text."""

    kind: Literal["words"]
    text: str


class ClassBarsPart(PartLayout):
    """A bar for the probability of each class."""

    kind: Literal["classes"]
    classes: list[ClassRow]


class TablePart(PartLayout):
    """A table whose first row and first column are headings."""

    kind: Literal["table"]
    rows: list[list[str]]
    marked: int | None  # This row is highlighted.
    patches: list[int | None]  # A row may start with a thumbnail of a patch.
    shades: list[list[float]] | None  # Each cell may be tinted, from blue at -1 to red at 1.


class PicturePart(PartLayout):
    """The picture with its patch grid. As a "sequence", its patches are pulled apart."""

    kind: Literal["picture", "sequence"]
    aspect: float  # This is the width divided by the height.


class HeatMapPart(PartLayout, ScaledValues):
    """One number for each patch, drawn as colours over the picture."""

    kind: Literal["heat_map"]
    aspect: float
    opacity: float
    pointing_selects: bool  # If it is false, pointing only shows a value, and a click selects the patch.
    patch_notes: list[str] | None  # A patch's note is shown after its value.


class NumbersPart(PartLayout, ScaledValues):
    """A vector or a small matrix, drawn as coloured cells that fill their box."""

    kind: Literal["numbers"]
    shape: tuple[int, int]
    width_share: float  # A shorter vector takes less of the width, so that lengths can be compared.
    zero_is_grey: bool


class AttentionMatrixPart(PartLayout):
    """The attention weights of one head on a logarithmic scale. Pointing at a row selects its patch."""

    kind: Literal["attention_matrix"]
    shape: tuple[int, int]
    levels: str
    scale: ColourScale
    stride: int  # A large matrix keeps only one row and one column in this many.
    first_patch: int  # This many tokens stand before the patches.


class ImagePart(PartLayout):
    """An image that is given pixel by pixel."""

    kind: Literal["image"]
    shape: tuple[int, int]
    rgb: str
    aspect: float
    scale: ColourScale | None  # If the colours stand for numbers, this is their legend.


class NeuronButton(TypedDict):
    neuron: int
    label: str
    note: str  # It stands below the label, and may be empty.
    is_chosen: bool


class NeuronButtonsPart(PartLayout):
    """A row of buttons, each for one neuron of a layer. A slide lists the choices, and leaves out a switch."""

    kind: Literal["neuron_buttons"]
    layer: int
    action: Literal["choose", "switch"]  # A click selects the neuron, or switches it off or on.
    buttons: list[NeuronButton]


class Crop(TypedDict):
    jpeg: str  # This is a square picture in base64.
    label: str
    note: str


class CropsPart(PartLayout):
    """A row of small pictures, each with a caption."""

    kind: Literal["crops"]
    places: int  # The row has room for this many.
    crops: list[Crop]


class ChartAxis(TypedDict):
    """One axis of a chart. Ends and tick marks that are left out are fitted to the data."""

    label: str
    low: NotRequired[float]
    high: NotRequired[float]
    unit: NotRequired[str]
    marks: NotRequired[list[int]]
    names: NotRequired[list[str]]  # These replace the numbers at the marks.


ChartPoint = tuple[float, float] | tuple[float, float, str]  # A point is x and y, and may have a label.


class ChartSeries(TypedDict):
    """One line or one set of dots in a chart."""

    points: list[ChartPoint]
    style: Literal["line", "dashed", "dots"]
    name: NotRequired[str]
    colour: NotRequired[int]  # This is an index into the palette. The default is the series' own index.


class ChartPart(PartLayout):
    """Lines and dots on two axes."""

    kind: Literal["chart"]
    x: ChartAxis
    y: ChartAxis
    series: list[ChartSeries]
    cursor: float | None  # The page draws a vertical line at this x.
    selects_layer: bool  # If it is true, x is the layer, and pointing selects it.


class StepLink(TypedDict):
    """A label in the diagram of the model. A click on it opens a step of the Inside tab."""

    step: int
    title: str


class PatchesStage(StepLink):
    """The diagram's first stage, in which the picture is cut into patches."""

    kind: Literal["patches"]
    note: str


class TokensStage(StepLink):
    """A stage of the diagram that shows the first numbers of a few tokens."""

    kind: Literal["tokens"]
    note: str
    tokens: NumbersPart
    prefix_label: str | None  # It names the tokens before the patches, of which only the first is shown.
    first_patch: int


class ResidualBranch(TypedDict):
    """Attention or the MLP: the parts that the residual connection goes around, and the parts after the sum."""

    parts: list[StepLink]
    after: list[StepLink]


class BlockStage(StepLink):
    """The stage of the diagram that shows one Transformer block."""

    kind: Literal["block"]
    note: str
    branches: list[ResidualBranch]


class AnswerStage(StepLink):
    """The diagram's last stage, which shows the most probable classes."""

    kind: Literal["answer"]
    note: str
    classes: list[ClassRow]


DiagramStage = PatchesStage | TokensStage | BlockStage | AnswerStage


class DiagramPart(PartLayout):
    """The whole model as a row of stages."""

    kind: Literal["diagram"]
    aspect: float
    stages: list[DiagramStage]


FigurePart = (
    GroupPart
    | WordsPart
    | ClassBarsPart
    | TablePart
    | PicturePart
    | HeatMapPart
    | NumbersPart
    | AttentionMatrixPart
    | ImagePart
    | NeuronButtonsPart
    | CropsPart
    | ChartPart
    | DiagramPart
)
