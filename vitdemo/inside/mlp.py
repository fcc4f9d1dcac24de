"""Step 7: the MLP and the residual connection, with an aside on dropout."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from vitdemo.explaining.explanation import Explanation, pass_of
from vitdemo.figures.part_types import ChartAxis, ChartPart, ChartSeries, TablePart
from vitdemo.figures.parts import chart, numbers, row, shape, typical_size
from vitdemo.inside.arithmetic import beside_picture, bias_of, dot_product, norm_table, residual_table
from vitdemo.inside.step import Focus, Step, block_source
from vitdemo.inside.token_tables import TokenRow, token_table
from vitdemo.inside.wording import Wording, names
from vitdemo.maps.anatomy_arrays import MlpSteps
from vitdemo.model.config import ViTConfig
from vitdemo.model.variant_layers import DropPath, GatedMLP
from vitdemo.model.vit import MLP

# The aside on dropout makes up a batch of this many pictures, and shows this many numbers of each.
BATCH_SIZE, NUMBERS_SHOWN = 8, 16
DROP_RATE = 0.3


def _steps_of_patch(explanation: Explanation, focus: Focus) -> MlpSteps:
    """Returns the MLP's intermediate results for the selected patch alone."""
    steps, token = explanation.anatomy.mlp_steps(focus.layer), explanation.anatomy.trace.prefix + focus.patch
    return MlpSteps(**{name: tokens[token] for name, tokens in vars(steps).items()})


def _block(explanation: Explanation, focus: Focus) -> Any:
    return explanation.anatomy.network.blocks[focus.layer]


def mlp_kind(config: ViTConfig) -> str:
    return "gated" if config.mlp != "plain" else "linear" if config.activation == "none" else "plain"


def _source(config: ViTConfig) -> Any:
    return MLP.forward if config.mlp == "plain" else GatedMLP.forward


def _off_note(explanation: Explanation, focus: Focus) -> list[str]:
    """Returns a sentence if any neuron of the selected layer is switched off, and otherwise none."""
    off = [neuron + 1 for layer, neuron in pass_of(explanation).edits.neurons if layer == focus.layer]
    return [names("neuron_off" if len(off) == 1 else "neurons_off", neuron=off[0], count=len(off))] if off else []


def _addition(explanation: Explanation, focus: Focus, steps: MlpSteps) -> TablePart:
    is_output = explanation.model.vit.config.norm_place == "pre"  # Otherwise a norm still follows the sum.
    result = TokenRow(Wording("mlp")("row.result"), steps.output)
    after = steps.after if is_output else steps.before + steps.added
    return residual_table(steps.before, result, _block(explanation, focus).ls2, after, focus.patch)


def mlp(explanation: Explanation, focus: Focus) -> Step:
    config, steps = explanation.model.vit.config, _steps_of_patch(explanation, focus)
    tokens, hidden_width = len(explanation.anatomy.tokens), len(steps.hidden)
    widest, limit = max(config.width, hidden_width), typical_size(steps.before)
    text = Wording("mlp", width=config.width, hidden_width=hidden_width)
    return Step(
        title=text("title"),
        formula=text(f"formula.{config.norm_place}"),
        shapes=" → ".join(f"[{tokens}, {width}]" for width in (config.width, hidden_width, config.width)),
        sentences=[text("idea"), text(f"kind.{mlp_kind(config)}"), text("adding"), *_off_note(explanation, focus)],
        figure=beside_picture(
            explanation,
            numbers(text("figure.token"), steps.before, limit, width_share=config.width / widest),
            numbers(text("figure.hidden"), steps.hidden, width_share=hidden_width / widest),
            numbers(text("figure.output"), steps.added, limit, width_share=config.width / widest),
            _addition(explanation, focus, steps),
        ),
        source=[block_source(config), _source(config)],
    )


def mlp_norm(explanation: Explanation, focus: Focus) -> Step:
    config, block = explanation.model.vit.config, _block(explanation, focus)
    token = explanation.anatomy.after_attention(focus.layer)[config.prefix + focus.patch]
    norm = block.norm2 if config.norm_place == "pre" else block.norm1
    result = _steps_of_patch(explanation, focus).normalised
    text = Wording("mlp_norm", patch=focus.patch + 1, layer=focus.layer + 1)
    arithmetic = norm_table(text("figure.table"), norm, TokenRow(names("token"), token, focus.patch), result)
    return Step(
        title=text("title"),
        formula=text("formula"),
        shapes=f"{shape(token)} → {shape(token)}",
        sentences=[text("idea"), text(f"place.{config.norm_place}")],
        figure=beside_picture(explanation, arithmetic),
        source=[block_source(config)],
    )


def _second_input(config: ViTConfig, layers: Any, hidden: Tensor) -> Tensor:
    """Returns what the MLP's second matrix multiplies. EVA-02 normalises the hidden vector first."""
    return layers.norm(hidden.to(layers.fc2.weight.device)).cpu() if config.mlp == "gated_with_norm" else hidden


def _activation_chart(text: Wording, kind: str, layers: Any) -> ChartPart:
    x = torch.linspace(-4, 3, 36)
    y = F.silu(x) if kind == "gated" else layers.act(x)
    series = ChartSeries(points=list(zip(x.tolist(), y.tolist(), strict=True)), style="line")
    x_axis = ChartAxis(label=text("chart.x_axis"), low=-4, high=3)
    return chart(x_axis, ChartAxis(label=text(f"chart.y_axis.{kind}"), low=-1, high=3), [series])


def mlp_hidden(explanation: Explanation, focus: Focus) -> Step:
    config, steps = explanation.model.vit.config, _steps_of_patch(explanation, focus)
    layers, kind = _block(explanation, focus).mlp, mlp_kind(config)
    text = Wording("mlp_hidden", rows=len(steps.widened))
    if kind == "gated":
        gate, gated = steps.widened.chunk(2)
        vectors = {"first_half": gate, "silu": F.silu(gate), "second_half": gated, "gated": steps.activations}
    else:
        vectors = {"product": steps.widened} | ({"activated": steps.activations} if kind == "plain" else {})
    if off_note := _off_note(explanation, focus):
        vectors["switched"] = steps.hidden
    if config.mlp == "gated_with_norm":
        vectors["normalised"] = _second_input(config, layers, steps.hidden)
    rows = [TokenRow(text(f"row.{name}"), vector) for name, vector in vectors.items()]
    given = TokenRow(names("normalised_token"), steps.normalised, focus.patch)
    return Step(
        title=text("title"),
        formula=text(f"formula.{kind}"),
        shapes=f"{shape(layers.fc1.weight)} · {shape(steps.normalised)} → {shape(steps.widened)}",
        sentences=[text("product"), text(f"activation.{kind}"), text("reason"), *off_note],
        figure=beside_picture(
            explanation,
            *dot_product(given, "W₁", layers.fc1.weight[0], bias_of(layers.fc1), float(steps.widened[0])),
            token_table("", rows, marked=len(rows) - 1),
            below_picture=[] if kind == "linear" else [_activation_chart(text, kind, layers)],
        ),
        source=[_source(config)],
    )


def mlp_output(explanation: Explanation, focus: Focus) -> Step:
    config, steps = explanation.model.vit.config, _steps_of_patch(explanation, focus)
    layers, text = _block(explanation, focus).mlp, Wording("mlp_output", width=config.width, layer=focus.layer + 1)
    hidden = TokenRow(text("row.hidden"), _second_input(config, layers, steps.hidden), focus.patch)
    return Step(
        title=text("title"),
        formula=text("formula"),
        shapes=f"{shape(layers.fc2.weight)} · {shape(steps.hidden)} → {shape(steps.output)}",
        sentences=[text("product"), text(f"adding.{config.norm_place}")],
        figure=beside_picture(
            explanation,
            *dot_product(hidden, "W₂", layers.fc2.weight[0], bias_of(layers.fc2), float(steps.output[0])),
            _addition(explanation, focus, steps),
        ),
        source=[_source(config), block_source(config)],
    )


def dropout(explanation: Explanation, focus: Focus) -> Step:
    output = _steps_of_patch(explanation, focus).added
    batch = output[:NUMBERS_SHOWN].expand(BATCH_SIZE, -1) / (1 - DROP_RATE)
    generator = torch.Generator().manual_seed(focus.seed)  # torch's own layers would use the process's generator.
    kept_numbers = torch.rand(batch.shape, generator=generator) >= DROP_RATE
    kept_pictures = torch.rand(BATCH_SIZE, 1, generator=generator) >= DROP_RATE
    text, limit = Wording("dropout", pictures=BATCH_SIZE, entries=batch.shape[1], rate=DROP_RATE), typical_size(batch)
    return Step(
        title=text("title"),
        formula=text("formula"),
        sentences=[text("idea"), text("difference"), text("how_to_read")],
        figure=row(
            numbers(text("figure.dropout"), batch * kept_numbers, limit, zero_is_grey=True),
            numbers(text("figure.drop_path"), batch * kept_pictures, limit, zero_is_grey=True),
        ),
        source=[DropPath.forward],
    )
