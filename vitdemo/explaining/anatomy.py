"""`Explanation.anatomy`: the inside of one pass, part by part."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from vitdemo.errors import check_range
from vitdemo.intervention import Intervention
from vitdemo.lazy import lazy
from vitdemo.maps import anatomy_arrays
from vitdemo.maps.features import token_colours
from vitdemo.maps.sinks import sinks
from vitdemo.model.loaded import Model
from vitdemo.model.model_state import ModelState
from vitdemo.model.traced_vit import TracedViT
from vitdemo.model.weight_cache import WeightCache
from vitdemo.pictures.framing import Grid, to_patches

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FigureName = Literal["architecture", "patches", "features", "positions", "filters", "heads", "distance", "lens"]
_OF_WEIGHTS: WeakKeyDictionary[TracedViT, WeightCache[Tensor]] = WeakKeyDictionary()


class Anatomy:
    """Layers, heads and patches count from 0. T is the number of tokens, N of patches, and D their width."""

    def __init__(self, model: Model, pixels: Tensor, grid: Grid, patch_size: int, intervention: Intervention) -> None:
        self.patch_size, self._intervention = patch_size, intervention
        self._state, self.pixels, self.grid = ModelState(model), pixels, grid
        self.trace = model.trace(pixels[None], grid, intervention, keep="everything")

    @property
    def model(self) -> Model:
        """The model of the pass. It is refused if its weights or hooks have changed since."""
        return self._state.unchanged_model()

    @property
    def network(self) -> TracedViT:
        return self.model.vit

    @lazy
    def feature_map(self) -> Tensor:
        """[channels, h, w]: what is cut into patches. The pixels, or a hybrid's feature map."""
        return self.network.patch_embed.backbone(self.pixels[None])[0].cpu()

    @property
    def patches(self) -> Tensor:
        """[N, channels, p, p], as they are embedded: enlarged, if they are smaller than in training."""
        return to_patches(self.feature_map, self.grid)

    @lazy
    def tokens(self) -> Tensor:
        """[T, D]: the embedded patches behind the class token, before positions are added."""
        return self.network.prepend_tokens(self.network.patch_embed(self.pixels[None], self.grid))[0].cpu()

    def filters(self) -> Tensor:
        """[up to 28, channels, p, p]: the principal components of the patch embedding."""
        return self._of_weights(anatomy_arrays.filter_components)

    def position_similarity(self, table: Literal["own", "sincos"] = "own") -> Tensor:
        """[rows, cols, rows, cols] cosines between position embeddings."""
        return self._of_weights(anatomy_arrays.position_similarity, self.grid, table)

    def entering(self, layer: int) -> Tensor:
        """[T, D]: the tokens as they enter a layer."""
        check_range("layer", layer, len(self.trace.layers))
        return self.trace.states[layer][0].cpu()

    def entering_negative(self, layer: int) -> Tensor:
        """The same for the picture's negative: another picture to share a batch with."""
        return self._negative[layer][0].cpu()

    @lazy
    def _negative(self) -> list[Tensor]:
        return self.model.trace(-self.pixels[None], self.grid, self._intervention).states

    def heads(self, layer: int, patch: int | None = None) -> Tensor:
        """[heads, rows, cols]: where the class token, or `patch`, looks."""
        return anatomy_arrays.head_maps(self.trace, layer, patch)

    def attention_steps(self, layer: int, head: int, patch: int) -> anatomy_arrays.AttentionSteps:
        check_range("patch", patch, self.grid[0] * self.grid[1])
        return anatomy_arrays.attention_steps(self.trace, layer, head, self.trace.prefix + patch)

    def mlp_steps(self, layer: int) -> anatomy_arrays.MlpSteps:
        return anatomy_arrays.mlp_steps(self.network, self.trace, layer)

    @lazy
    def attention_distance(self) -> Tensor:
        """[layers, heads], in the model's pixels."""
        return anatomy_arrays.attention_distance(self.trace, self.patch_size)

    def token_colours(self, layer: int) -> Tensor:
        """[rows, cols, 3]: the tokens that leave a layer, as the Features view colours them."""
        check_range("layer", layer, len(self.trace.layers))
        return self._colours[layer].unflatten(0, self.grid)

    @lazy
    def _colours(self) -> Tensor:
        tokens = self.network.norm(torch.cat(self.trace.states[1:]))[:, self.trace.prefix :].float().cpu()
        return token_colours(tokens, sinks(self.trace)[self.trace.prefix :].cpu())

    @lazy
    def logit_lens(self) -> Tensor:
        """[layers, classes]: what the model would answer after each layer."""
        self.model.class_index(0)  # refuses a model with no classifier
        return anatomy_arrays.logit_lens(self.model, self.trace)

    def patch_lens(self, layer: int) -> Tensor:
        """[rows, cols, classes]: what each patch would answer after a layer."""
        self.model.class_index(0)
        return anatomy_arrays.patch_lens(self.model, self.trace, layer)

    def figure(self, name: FigureName, layer: int | None = None, patch: int | None = None) -> "Figure":
        """A matplotlib figure. `layer` and `patch` choose what it shows, where it has a choice."""
        from vitdemo.lessons.anatomy_figures import anatomy_figure

        return anatomy_figure(self, name, layer, patch)

    def _of_weights(self, analysis: Callable[..., Tensor], *arguments: Any) -> Tensor:
        """Computed once per network, while the weights of its embedding stay the same."""
        weights: list[Tensor] = [
            weight for name, weight in self.network.named_parameters() if name.startswith(("patch_embed.proj", "pos_"))
        ]
        remembered = _OF_WEIGHTS.setdefault(self.network, WeightCache(6))
        return remembered.get(weights, (analysis, *arguments), lambda: analysis(self.network, *arguments)).clone()
