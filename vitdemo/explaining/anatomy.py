"""Defines `Anatomy`, which gives the intermediate values of one forward pass, from the patches to the logits."""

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
_WEIGHT_ANALYSES: WeakKeyDictionary[TracedViT, WeightCache[Tensor]] = WeakKeyDictionary()


class Anatomy:
    """The intermediate values of one forward pass through a ViT. Get it from `Explanation.anatomy`.

    Layers, heads and patches count from 0. In shapes, T is the number of tokens, N is the number of patches, D is
    the width of a token, and p is the side of a patch.
    """

    def __init__(self, model: Model, pixels: Tensor, grid: Grid, patch_size: int, intervention: Intervention) -> None:
        self.patch_size, self._intervention = patch_size, intervention
        self._state, self.pixels, self.grid = ModelState(model), pixels, grid
        self.trace = model.trace(pixels[None], grid, intervention, keep="everything")

    @property
    def model(self) -> Model:
        """The model that ran the pass. This raises an error if its weights or hooks have changed since then."""
        return self._state.unchanged_model()

    @property
    def network(self) -> TracedViT:
        return self.model.vit

    @lazy
    def feature_map(self) -> Tensor:
        """The [channels, height, width] input that is cut into patches: the pixels, or the output of a hybrid's CNN."""
        return self.network.patch_embed.backbone(self.pixels[None])[0].cpu()

    @property
    def patches(self) -> Tensor:
        """The [N, channels, p, p] patches as they are embedded. Patches smaller than in training are enlarged."""
        return to_patches(self.feature_map, self.grid)

    @lazy
    def tokens(self) -> Tensor:
        """The [T, D] tokens before positions are added: the class token, and then the embedded patches."""
        return self.network.prepend_tokens(self.network.patch_embed(self.pixels[None], self.grid))[0].cpu()

    def filters(self) -> Tensor:
        """Returns up to 28 principal components of the patch embedding's filters, as [count, channels, p, p]."""
        return self._cached_analysis(anatomy_arrays.filter_components)

    def position_similarity(self, table: Literal["own", "sincos"] = "own") -> Tensor:
        """Returns the cosine between the position embeddings of every two patches, as [rows, cols, rows, cols]."""
        return self._cached_analysis(anatomy_arrays.position_similarity, self.grid, table)

    def entering(self, layer: int) -> Tensor:
        """Returns the [T, D] tokens that enter a layer."""
        check_range("layer", layer, len(self.trace.layers))
        return self.trace.states[layer][0].cpu()

    def entering_negative(self, layer: int) -> Tensor:
        """Returns `entering(layer)` for the picture's negative, which the aside on BatchNorm adds to the batch."""
        return self._negative_states[layer][0].cpu()

    @lazy
    def _negative_states(self) -> list[Tensor]:
        return self.model.trace(-self.pixels[None], self.grid, self._intervention).states

    def heads(self, layer: int, patch: int | None = None) -> Tensor:
        """Returns each head's attention from the class token, or from `patch`, as [heads, rows, cols]."""
        return anatomy_arrays.head_maps(self.trace, layer, patch)

    def attention_steps(self, layer: int, head: int, patch: int) -> anatomy_arrays.AttentionSteps:
        """Returns the intermediate values of one patch's attention in one head, from its query to its output."""
        check_range("patch", patch, self.grid[0] * self.grid[1])
        return anatomy_arrays.attention_steps(self.trace, layer, head, self.trace.prefix + patch)

    def after_attention(self, layer: int) -> Tensor:
        """Returns the [T, D] tokens after the result of a layer's attention has been added to them."""
        return anatomy_arrays.after_attention(self.network, self.trace, layer)[0].float().cpu()

    def mlp_steps(self, layer: int) -> anatomy_arrays.MlpSteps:
        """Returns every token's values before, inside and after a layer's MLP."""
        return anatomy_arrays.mlp_steps(self.network, self.trace, layer)

    @lazy
    def attention_distance(self) -> Tensor:
        """Each head's mean attention distance in pixels of the model's input, as [layers, heads]."""
        return anatomy_arrays.attention_distance(self.trace, self.patch_size)

    def token_colours(self, layer: int) -> Tensor:
        """Returns the tokens that leave a layer as [rows, cols, 3] colours, like those of the Features view."""
        check_range("layer", layer, len(self.trace.layers))
        return self._colours[layer].unflatten(0, self.grid)

    @lazy
    def _colours(self) -> Tensor:
        tokens = self.network.norm(torch.cat(self.trace.states[1:]))[:, self.trace.prefix :].float().cpu()
        return token_colours(list(tokens), sinks(self.trace)[self.trace.prefix :].cpu())

    @lazy
    def logit_lens(self) -> Tensor:
        """The probabilities that the classifier would give after each layer, as [layers, classes]."""
        self.model.require_classes()
        return anatomy_arrays.logit_lens(self.model, self.trace)

    def patch_lens(self, layer: int) -> Tensor:
        """Returns the probabilities that each patch's token would give after a layer, as [rows, cols, classes]."""
        self.model.require_classes()
        return anatomy_arrays.patch_lens(self.model, self.trace, layer)

    def figure(self, name: FigureName, layer: int | None = None, patch: int | None = None) -> "Figure":
        """Returns a matplotlib figure. `layer` applies to "features" and "heads", and `patch` selects a patch."""
        from vitdemo.inside.anatomy_figures import anatomy_figure

        return anatomy_figure(self, name, layer, patch)

    def _cached_analysis(self, analysis: Callable[..., Tensor], *arguments: Any) -> Tensor:
        """Returns an analysis of the embedding's weights. It is cached for each network until those weights change."""
        weights: list[Tensor] = [
            weight for name, weight in self.network.named_parameters() if name.startswith(("patch_embed.proj", "pos_"))
        ]
        cache = _WEIGHT_ANALYSES.setdefault(self.network, WeightCache(6))
        return cache.get(weights, (analysis, *arguments), lambda: analysis(self.network, *arguments)).clone()
