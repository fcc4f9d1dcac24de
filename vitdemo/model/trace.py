"""The trace: what one forward pass records, from which the maps are computed. vit.py explains the shapes."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from torch import Tensor

from vitdemo.errors import check_range
from vitdemo.model.config import ViTConfig
from vitdemo.model.gates import ALL_ON, Gates
from vitdemo.model.value_norms import has_hooks, head_gains, value_norms
from vitdemo.pictures.framing import Grid

# What a pass records besides the logits and the tokens. "attention" adds each layer's attention weights. "tokens"
# makes the last block compute every token. "everything" does both, and adds the queries, keys and values.
Keep = Literal["nothing", "attention", "tokens", "everything"]


class AttentionActivations(NamedTuple):
    """All the tensors that one layer's attention computed."""

    inputs: Tensor  # [B, T, D]: the tokens that it was given
    queries: Tensor  # [B, H, T, d], and so are the keys and the values
    keys: Tensor
    values: Tensor
    weights: Tensor  # [B, H, T, T]
    output: Tensor | None = None  # [B, T, D]: what the block received from it, after any hooks


@dataclass(frozen=True)
class LayerTrace:
    """The part of a trace that belongs to one layer."""

    attention: Tensor  # [B, H, T, T]: row i holds the weights that token i gives to all tokens, and sums to 1
    value_norms: Tensor  # [B, H, T]: the length of the vector that each token sends through each head
    kept_activations: AttentionActivations | None = None
    gates: Gates = ALL_ON

    @property
    def heads_on(self) -> list[int]:
        """The heads whose results reach the tokens. A head that is off still has weights, but they carry nothing."""
        factors = [1] * self.attention.shape[1] if self.gates.heads is None else self.gates.heads.tolist()
        return [head for head, factor in enumerate(factors) if factor and not self.gates.skipped]

    @property
    def attention_of_heads_on(self) -> Tensor:
        """The first picture's weights in the heads that are on, [heads, T, T]."""
        heads = self.heads_on
        return self.attention[0] if len(heads) == self.attention.shape[1] else self.attention[0, heads]

    @property
    def activations(self) -> AttentionActivations:
        assert self.kept_activations, "The pass must keep everything."
        return self.kept_activations


@dataclass(frozen=True)
class Trace:
    """The record of one forward pass."""

    logits: Tensor  # [B, classes]
    embedding: Tensor  # [B, D]: the vector that the last layer of the classifier reads
    # The tokens [B, T, D] as they enter the first block, and then as they leave each block. Unless the pass keeps
    # "tokens" or "everything", the last entry may have only the tokens that the classifier reads.
    states: list[Tensor]
    layers: list[LayerTrace]  # empty unless the pass keeps "attention" or "everything"
    grid: Grid
    prefix: int  # the number of tokens before the patches: class token, distillation token and registers
    reads_class_token: bool  # whether the classifier reads the class token. If not, it reads the patches
    pooling: Tensor | None = None  # [B, H, T]: the weights of attention pooling, if the model has it

    def of_picture(self, row: int) -> "Trace":
        """Returns one picture's part of a batch's trace, without its queries, keys and values."""
        one = slice(row, row + 1)
        layers = [LayerTrace(layer.attention[one], layer.value_norms[one], None, layer.gates) for layer in self.layers]
        states, pooling = [state[one] for state in self.states], None if self.pooling is None else self.pooling[one]
        logits, embedding = self.logits[one], self.embedding[one]
        return replace(self, logits=logits, embedding=embedding, states=states, layers=layers, pooling=pooling)

    def attending_layers(self) -> list[int]:
        """Returns the layers in which tokens exchange information. If switches leave none, it returns all layers."""
        return [index for index, layer in enumerate(self.layers) if layer.heads_on] or list(range(len(self.layers)))

    def on_grid(self, per_token: Tensor) -> Tensor:
        """Reshapes [..., T] to [..., rows, cols], and leaves out the prefix tokens."""
        return per_token[..., self.prefix :].unflatten(-1, self.grid)

    def query_weights(self, patch: int | None = None) -> Tensor:
        """Returns weights [T] that select whose map is drawn: one patch, or the tokens that the classifier reads."""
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
    """Collects the trace during a pass. Each pass has a recorder of its own."""

    def __init__(self, config: ViTConfig, grid: Grid, keep: Keep, embedded: Tensor) -> None:
        self._config, self._grid, self._keep = config, grid, keep
        self._states = [embedded]
        self._layers: list[LayerTrace] = []

    def tokens_needed(self, last_block: Any) -> int | None:
        """Returns how many of the tokens that leave the last block will be read, or None if all will be."""
        # A model without classes is used for its tokens, so an explanation of it needs them all.
        wants_only_logits = self._keep == "nothing" or (self._keep == "attention" and self._config.classes)
        return tokens_read(self._config, last_block) if wants_only_logits else None

    @property
    def keeps_attention(self) -> bool:
        return self._keep in ("attention", "everything")

    def add_tokens(self, tokens: Tensor) -> None:
        self._states.append(tokens)

    def add(self, block: Any, tokens: Tensor, activations: AttentionActivations, gates: Gates) -> None:
        """Records the tokens that leave a block, and as much of its attention as is to be kept."""
        self.add_tokens(tokens)
        if self.keeps_attention:
            weights, values, output = activations.weights, activations.values, activations.output
            norms = value_norms(block.attn.proj, values)
            if output is not None and has_hooks(block.attn):
                norms *= head_gains(block.attn.proj, weights @ values, output)[..., None]
            self._layers.append(LayerTrace(weights, norms, activations if self._keep == "everything" else None, gates))

    def finish(self, logits: Tensor, embedding: Tensor, pooling: Tensor | None) -> Trace:
        prefix, reads_class_token = self._config.prefix, self._config.pool in ("class", "class_and_mean")
        return Trace(logits, embedding, self._states, self._layers, self._grid, prefix, reads_class_token, pooling)


def tokens_read(config: ViTConfig, last_block: Any) -> int | None:
    """Returns how many of the last block's tokens the classifier reads, or None if it or a hook may read them all."""
    return config.prefix if config.pool == "class" and not has_hooks(last_block.attn) else None


def logits_of(output: Trace | Tensor) -> Tensor:
    """Returns the logits in a network's output, which is a trace for a ViT and the logits themselves for a CNN."""
    return output.logits if isinstance(output, Trace) else output
