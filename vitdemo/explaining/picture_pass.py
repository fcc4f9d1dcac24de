"""`PicturePass`: one picture's forward pass, with the further passes and the caches behind an `Explanation`."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import InitVar, dataclass, field, replace
from typing import Union

import torch
from PIL import Image
from torch import Tensor

from vitdemo.errors import InputError
from vitdemo.explaining.anatomy import Anatomy
from vitdemo.explaining.long_lists import ListStore, droppable, keep_droppable
from vitdemo.lazy import lazy
from vitdemo.maps.class_maps import class_map_method
from vitdemo.maps.class_pass import ClassPass, Target
from vitdemo.maps.deletion import DeletionCurves, deletion_steps
from vitdemo.maps.fine import FineStep, fine_class_steps, fine_steps
from vitdemo.maps.head_effects import Ablation
from vitdemo.maps.rollout import Fusion, rollout, transitions
from vitdemo.maps.sinks import sinks
from vitdemo.model.families.family import Output
from vitdemo.model.loaded import Model
from vitdemo.model.model_state import ModelState
from vitdemo.model.trace import Trace
from vitdemo.pictures.edits import EditGrid, Edits
from vitdemo.pictures.framing import Grid, to_picture, to_tensor

FINE_MAPS_KEPT = 4  # An export or a deletion test then finds the fine map that is on the screen.
_DEFAULT_ROLLOUT: tuple[bool, None, Fusion, float] = (True, None, "mean", 0)  # weighted, patch, fusion and discard

ClassChoice = int | str | None  # A class is given by its index or its name. None is the most probable class.
TargetChoice = Union[ClassChoice, "PicturePass"]  # A class map can also explain the likeness to another picture.


@dataclass(eq=False, repr=False)
class PicturePass:
    """Runs the model when it is made, and computes all else on first use. Threads may share one.

    Every further pass is refused if the model's weights or hooks have changed since the first.
    """

    model: Model  # It includes the adapter, if one is in use.
    picture: Image.Image | Callable[[], Image.Image]  # This is the unedited picture, or a function that reads it.
    untouched_pixels: Tensor  # These are the model's input before the edits, [3, height, width].
    grid: Grid
    patch_size: int
    edits: Edits
    output: InitVar[Output | None] = None  # If the model has already run on these pixels, it need not run again.
    counted_on: EditGrid | None = None  # See `edit_grid`.
    untouched: "PicturePass | None" = None  # This is the pass without the edits, if there has been one.
    list_store: ListStore | None = None  # The passes of a long list share one.
    lacks_switches: bool = False  # In a comparison, the first set-up has switches that belong to another model.
    logits: Tensor = field(init=False)  # [classes]
    embedding: Tensor = field(init=False)  # [D]
    answers: Tensor = field(init=False)  # These are the probabilities, or a regressor's values.
    _fine_maps: dict[Hashable, FineStep] = field(default_factory=dict, init=False)

    def __post_init__(self, output: Output | None) -> None:
        self._state, batch = ModelState(self.model), self.pixels[None]
        with torch.inference_mode():
            output = output or self.model.run(batch, self.grid, self.edits.intervention, keep="attention")
        if output.trace:
            keep_droppable(self, "trace", output.trace)
        self.logits = output.logits[0].cpu()
        self.embedding = output.embedding[0].to("cpu", torch.float32, copy=True)  # A view would keep all tokens.
        self.answers = self.model.task.answers(self.logits)

    @property
    def unchanged_model(self) -> Model:
        """The model, for code that runs it again or reads its weights."""
        return self._state.unchanged_model()

    @property
    def edit_grid(self) -> EditGrid:
        """The grid that the edits are counted on. In a comparison it is the first set-up's, and else this pass's."""
        return self.counted_on or EditGrid(self.grid, self.patch_size)

    @droppable
    def pixels(self) -> Tensor:
        return self.edits.apply(self.untouched_pixels, self.edit_grid)

    @droppable
    def untouched_image(self) -> Image.Image:
        return self.picture if isinstance(self.picture, Image.Image) else self.picture()

    @droppable
    def image(self) -> Image.Image:
        return self.edited_image(self.edits)

    def edited_image(self, edits: Edits) -> Image.Image:
        """Returns the picture with these edits, at about its own resolution."""
        if not edits.changes_pixels:
            return self.untouched_image
        ((rows, cols), patch_size), (width, height) = self.edit_grid, self.untouched_image.size
        across, down = (max(patch_size, cell) for cell in (width // cols, height // rows))
        pixels = to_tensor(self.untouched_image.resize((cols * across, rows * down), Image.Resampling.BILINEAR))
        blank = torch.tensor(self.model.preprocessing.blank, dtype=torch.uint8).view(3, 1, 1)
        return to_picture(edits.apply(pixels, self.edit_grid, blank))

    @lazy
    def holes(self) -> Tensor:
        """A mask on the grid that the edits are counted on, which is true where the picture is erased."""
        return self.edits.holes(self.edit_grid.grid)

    @lazy
    def untouched_logits(self) -> Tensor:
        if self.untouched:
            return self.untouched.logits
        if self.edits == Edits():
            return self.logits
        return self.unchanged_model.logits(self.untouched_pixels[None], self.grid)[0].cpu()

    @property
    def untouched_class(self) -> int:
        """The class that is on top without any edit. Its fall is what a switch is about."""
        return self.model.task.ranking(self.untouched_logits)[0]

    @droppable
    def trace(self) -> Trace:
        return self._trace_of(self.pixels)

    @torch.inference_mode()
    def _trace_of(self, pixels: Tensor) -> Trace:
        return self.unchanged_model.trace(pixels[None], self.grid, self.edits.intervention, keep="attention")

    @droppable
    @torch.inference_mode()
    def all_features(self) -> list[Tensor]:
        """The features after each layer or stage, [patches, D] each. D may differ from stage to stage."""
        model, trace = self.unchanged_model, vars(self).get("trace")
        layers = model.family.features(model.network, self.pixels[None], self.grid, self.edits.intervention, trace)
        return [layer.float().cpu() for layer in layers]

    @droppable
    def anatomy(self) -> Anatomy:
        return Anatomy(self.unchanged_model, self.pixels, self.grid, self.patch_size, self.edits.intervention)

    def sinks(self) -> Tensor:
        return self.trace.on_grid(sinks(self.trace)).cpu()

    def rollout(self, weighted: bool, patch: int | None, fusion: Fusion, discard: float) -> Tensor:
        if (weighted, patch, fusion, discard) == _DEFAULT_ROLLOUT:
            return self._default_rollout.clone()
        return _rollout_of(self.trace, weighted, patch, fusion, discard).cpu()

    @lazy
    def _default_rollout(self) -> Tensor:
        """The default rollout is small, so a long list keeps it after it has dropped the trace."""
        return _rollout_of(self.trace, *_DEFAULT_ROLLOUT).cpu()

    def fine_rollout_steps(
        self, weighted: bool, patch: int | None, fusion: Fusion, discard: float
    ) -> Iterator[FineStep]:
        """Yields the fine rollout after each of its passes."""
        options = (weighted, patch, fusion, discard)

        @torch.inference_mode()
        def rollout_of_pixels(pixels: Tensor) -> Tensor:
            return _rollout_of(self._trace_of(pixels), *options)

        def steps() -> Iterator[FineStep]:  # This is a generator, so that nothing runs for a cached map.
            yield from fine_steps(_rollout_of(self.trace, *options), rollout_of_pixels, self.pixels)

        return self._cached_steps(options, steps())

    def class_index(self, target: ClassChoice) -> int:
        self.model.require_classes()
        return self.model.class_index(self.model.task.ranking(self.answers)[0] if target is None else target)

    def class_map(self, target: TargetChoice, method: str, against: TargetChoice) -> Tensor:
        return self._class_pass(target, against).map_by(class_map_method(method).for_model(self.model).compute).cpu()

    def fine_class_map_steps(self, target: TargetChoice, method: str, against: TargetChoice) -> Iterator[FineStep]:
        """Yields the fine class map after each of its passes."""
        class_pass, chosen = self._class_pass(target, against), class_map_method(method).for_model(self.model)
        return self._cached_steps((chosen, class_pass.target, class_pass.against), fine_class_steps(class_pass, chosen))

    def ablation(self, target: ClassChoice) -> Ablation:
        """Returns what measures the effects of heads and layers on this class."""
        self.model.require("switches")
        return Ablation(self._class_pass(target, None), self.trace)

    def _class_pass(self, target: TargetChoice, against: TargetChoice) -> ClassPass:
        if against is not None and isinstance(target, PicturePass) != isinstance(against, PicturePass):
            raise InputError("A class can be set only against another class, and a picture against another picture.")
        if isinstance(against, int | str):
            self.model.require_rival_classes()
        first, second = self._target(target), None if against is None else self._target(against)
        if first is second or (isinstance(first, int) and first == second):
            name = f"“{self.model.labels[first]}”" if isinstance(first, int) else "A picture"
            raise InputError(f"{name} cannot be compared with itself. Choose another.")
        return ClassPass(self.unchanged_model, self.pixels, self.grid, first, self.edits.intervention, second)

    def _target(self, choice: TargetChoice) -> Target:
        return self.comparable(choice).embedding if isinstance(choice, PicturePass) else self.class_index(choice)

    def comparable(self, other: "PicturePass") -> "PicturePass":
        """Returns `other`, or raises an `InputError` if its features come from another model."""
        # The first convolution tells models apart, and is the same under any adapter or set of classes.
        ours, theirs = (max(each.model.network.parameters(), key=Tensor.dim).cpu() for each in (self, other))
        if not torch.equal(ours, theirs) or self.embedding.shape != other.embedding.shape:
            raise InputError("Features can be compared only between explanations by the same model.")
        return other

    def _cached_steps(self, key: Hashable, steps: Iterator[FineStep]) -> Iterator[FineStep]:
        """Yields the steps with their maps on the CPU. For a map that was made before, it yields only the last."""
        known = self._fine_maps.get(key)
        for step in [known] if known else steps:
            if step.passes == step.all_passes:
                self._fine_maps = dict([*self._fine_maps.items(), (key, step)][-FINE_MAPS_KEPT:])
            yield step._replace(maps=step.maps.to("cpu", copy=True))

    def deletion_steps(self, heat: Tensor, target: ClassChoice) -> Iterator[DeletionCurves]:
        """Yields the deletion curves of a map each time that they gain a point."""
        index = self.class_index(target)
        return deletion_steps(self.unchanged_model, self.pixels, self.grid, heat, index, self.edits.intervention)

    def edited(self, edits: Edits, counted_on: EditGrid | None = None, lacks_switches: bool = False) -> "PicturePass":
        """Returns a new pass over the untouched picture with these edits."""
        untouched = self if self.edits == Edits() else self.untouched
        return replace(
            self,
            model=self.unchanged_model,
            edits=edits,
            counted_on=counted_on,
            lacks_switches=lacks_switches,
            untouched=None if edits == Edits() else untouched,
        )

    def with_classes(self, classes: Iterable[str] | str, template: str | None) -> "PicturePass":
        """Returns this pass with other phrases as its classes. It reuses the trace, and runs only the text tower."""
        model = self.unchanged_model.with_classes(classes, template)
        with torch.inference_mode():
            trace = replace(self.trace, logits=model.vit.classify(self.trace.states[-1]))
        untouched = self.untouched and self.untouched.with_classes(classes, template)
        return replace(self, model=model, output=Output.of_trace(trace), untouched=untouched)

    def bytes_held(self) -> int:
        """Estimates the memory of the picture and of all that has been computed so far."""
        computed = vars(self)
        held = 8 * self.untouched_image.width * self.untouched_image.height + 2 * self.pixels.nbytes
        if trace := computed.get("trace"):
            tensors = [*(layer.attention for layer in trace.layers), *trace.states]
            held += sum(tensor.nbytes for tensor in tensors) * (4 if "anatomy" in computed else 1)
        if "all_features" in computed:
            held += 2 * sum(layer.nbytes for layer in self.all_features)
        return held


def _rollout_of(trace: Trace, weighted: bool, patch: int | None, fusion: Fusion, discard: float) -> Tensor:
    return rollout(trace, transitions(trace, weighted, fusion, discard), trace.query_weights(patch))
