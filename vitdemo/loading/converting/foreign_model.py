"""What another library records about a model beside its weights, and how that becomes a `Model`."""

from dataclasses import dataclass, field, replace
from typing import Any

from torch import Tensor, nn

from vitdemo.loading.converting.class_names import answers_as_imagenet
from vitdemo.loading.converting.unsupported import UnsupportedPart
from vitdemo.loading.regressors import as_regressor
from vitdemo.loading.single_output import as_binary
from vitdemo.model.labels import imagenet_labels, numbered_labels
from vitdemo.model.loaded import Model
from vitdemo.model.outputs import vectors_in
from vitdemo.model.provenance import Provenance
from vitdemo.model.tasks import Task
from vitdemo.model.text_tower import TextTower
from vitdemo.pictures.framing import Preprocessing


@dataclass(kw_only=True)
class ForeignModel:
    preprocessing: Preprocessing
    provenance: Provenance
    names: list[tuple[str, ...]] = field(default_factory=list)  # each list of class names that it records, best first
    multi_label: bool = False
    is_regressor: bool = False
    text: TextTower | None = None

    def as_model(self, name: str, network: Any, ending: str | None) -> Model:
        """Returns the model with this network. `ending` names any softmax or sigmoid that the original ends in."""
        count = network.config.classes
        if count == 1 and ending in ("softmax", "log_softmax"):
            raise UnsupportedPart("it takes the softmax of a single output, which is the same for every picture")
        names = next((each for each in self.names if len(each) == count), None)
        model = Model(
            name,
            name.replace("\\", "/").rstrip("/").rpartition("/")[2],
            network,
            self.preprocessing,
            names or numbered_labels(count),
            task=Task.MULTI_LABEL if count > 0 and (self.multi_label or ending == "sigmoid") else Task.MULTICLASS,
            provenance=replace(self.provenance, ending=ending),
            text=self.text,
        )
        if count > 0 and self.is_regressor:
            return as_regressor(model)
        if count == 1:
            if no_and_yes := next((each for each in self.names if len(each) == 2), None):
                return as_binary(model, no_and_yes)
            return as_binary(model) if model.multi_label else model
        if not names and answers_as_imagenet(model):
            model.labels = imagenet_labels()
        return model


def scores_in(output: Any) -> Tensor | None:
    """Returns the scores in a model's output, or None if it has none."""
    vectors = vectors_in(output)
    if len(vectors) > 1:
        raise UnsupportedPart(
            f"it gives {len(vectors)} outputs that could be its scores. Make it return only the scores"
        )
    return next(iter(vectors), None)


def check_finite(module: nn.Module) -> None:
    """Refuses broken weights. One of them spoils every measurement, so it is the cause to name."""
    for path, tensor in module.named_parameters():
        if not tensor.isfinite().all():
            raise UnsupportedPart(f"its {path} holds values that are not numbers (NaN or infinity)")
