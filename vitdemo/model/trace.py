"""What one forward pass leaves behind. B pictures, H heads, T tokens, D numbers per token."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from torch import Tensor

from vitdemo.errors import check_range
from vitdemo.model.config import ViTConfig
from vitdemo.model.value_norms import has_hooks, head_gains, value_norms
from vitdemo.pictures.framing import Grid

Keep = Literal["nothing", "attention", "tokens", "everything"]  # "tokens" has no attention, and skips no token


class AttentionActivations(NamedTuple):
    """All that one layer's attention worked out."""

    tokens: Tensor  # [B, T, D]: what it was given
    queries: Tensor  # [B, H, T, D/H], and so are the keys and the values
    keys: Tensor
    values: Tensor
    weights: Tensor  # [B, H, T, T]
    update: Tensor | None = None  # [B, T, D]: what the block got back from it, after any hooks


@dataclass(frozen=True)
class LayerTrace:
    attention: Tensor  # [B, H, T, T]: row i says where token i looks, and sums to 1
    value_norms: Tensor  # [B, H, T]: the size of what each token sends through each head
    attended: AttentionActivations | None = None  # with keep="everything"

    def details(self) -> AttentionActivations:
        assert self.attended, "The pass must keep everything."
        return self.attended


@dataclass(frozen=True)
class Trace:
    logits: Tensor  # [B, classes]
    # [B, T, D] entering the first block, then leaving each block. Unless tokens or everything are kept,
    # the last one may have only the tokens that the head reads.
    states: list[Tensor]
    layers: list[LayerTrace]
    grid: Grid
    prefix: int  # tokens before the patches: class, distillation, registers
    reads_class_token: bool  # otherwise the head reads the patches
    pooling: Tensor | None = None  # [B, H, T]: the weights by which it does, if it pools by attention

    def of_picture(self, row: int) -> "Trace":
        """One picture's part of a pass that kept the attention."""
        one = slice(row, row + 1)
        layers = [LayerTrace(layer.attention[one], layer.value_norms[one]) for layer in self.layers]
        states, pooling = [state[one] for state in self.states], None if self.pooling is None else self.pooling[one]
        return replace(self, logits=self.logits[one], states=states, layers=layers, pooling=pooling)

    def on_grid(self, per_token: Tensor) -> Tensor:
        """[..., T] to [..., rows, cols], without the prefix tokens."""
        return per_token[..., self.prefix :].unflatten(-1, self.grid)

    def query_weights(self, patch: int | None = None) -> Tensor:
        """[T] weights of whose map it is: one patch, or what the head reads (the class token, or the patches)."""
        weights = self.states[0].new_zeros(self.states[0].shape[1])
        if patch is not None:
            check_range("patch", patch, len(weights) - self.prefix)
            weights[self.prefix + patch] = 1
        elif self.pooling is not None:
            weights = self.pooling[0].detach().mean(dim=0)
        else:
            weights[slice(1) if self.reads_class_token else slice(self.prefix, None)] = 1
        return weights / weights.sum()


class Recorder:
    """Collects the trace during a pass."""

    def __init__(self, config: ViTConfig, grid: Grid, keep: Keep, embedded: Tensor) -> None:
        self._config, self._grid, self._keep = config, grid, keep
        self._states = [embedded]
        self._layers: list[LayerTrace] = []

    def tokens_needed(self, last_block: Any) -> int | None:
        """How many of the tokens that leave the last block will be read. None means all."""
        if has_hooks(last_block.attn):
            return None
        # A model with no classes is there for its tokens.
        wants_only_scores = self._keep == "nothing" or (self._keep == "attention" and self._config.classes)
        return self._config.prefix if self._config.pool == "class" and wants_only_scores else None

    def add(self, block: Any, tokens: Tensor, attended: AttentionActivations) -> None:
        self._states.append(tokens)
        if self._keep in ("attention", "everything"):
            norms = value_norms(block.attn.proj, attended.values)
            if attended.update is not None and has_hooks(block.attn):
                norms *= head_gains(block.attn.proj, attended.weights @ attended.values, attended.update)[..., None]
            self._layers.append(LayerTrace(attended.weights, norms, attended if self._keep == "everything" else None))

    def finish(self, logits: Tensor) -> Trace:
        reads_class_token = self._config.pool in ("class", "class_and_mean")
        return Trace(logits, self._states, self._layers, self._grid, self._config.prefix, reads_class_token)
