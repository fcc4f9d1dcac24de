"""Opens a CNN that is stored with a `CNNConfig`: a run of the `cnn` recipe, or a model that an older vitdemo saved."""

from torch import Tensor

from vitdemo.loading.as_is.measuring import measured
from vitdemo.model.as_is import AsIsNetwork
from vitdemo.model.blueprint import Blueprint
from vitdemo.model.cnn import SMALL, CNNConfig


def from_stored_cnn(config: CNNConfig, weights: dict[str, Tensor]) -> AsIsNetwork:
    is_ours = config.architecture == SMALL
    blueprint = Blueprint.of("vitdemo" if is_ours else "timm", config.architecture, num_classes=config.classes)
    inner = blueprint.make().eval()
    inner.load_state_dict(weights)
    return measured(inner, 3, config.input_size, blueprint=blueprint, cell_size=config.patch_size)
