"""The last part of step 7: the neurons that fire on a patch, where else they fire, and what happens without them."""

from torch import Tensor

from vitdemo.explaining.explanation import Explanation, pass_of
from vitdemo.explaining.view import View
from vitdemo.figures.class_rows import class_rows
from vitdemo.figures.part_types import Crop, CropsPart, FigurePart, NeuronButton, NeuronButtonsPart
from vitdemo.figures.parts import class_bars, column, heat_map, row, shape, words
from vitdemo.figures.payload import encode, jpeg, shown_aspect
from vitdemo.inside.mlp import mlp_kind
from vitdemo.inside.neuron_peaks import strengths_in
from vitdemo.inside.step import Focus, Step, picture
from vitdemo.inside.token_tables import digits
from vitdemo.inside.wording import Wording
from vitdemo.maps.neurons import top_neurons

NEURONS_SHOWN, CROPS_SHOWN, CLASSES_SHOWN = 6, 6, 3
WEAKEST_CROP = 0.2  # A picture is shown only if the neuron reaches this share of its greatest strength there.


def neurons(explanation: Explanation, focus: Focus) -> Step:
    strengths, is_sink = strengths_in(explanation, focus.layer), explanation.sinks().flatten()
    listed = top_neurons(strengths, is_sink, focus.patch, NEURONS_SHOWN)
    chosen = listed[0] if focus.neuron is None else focus.neuron
    if chosen not in listed:  # A link chose it, or the visitor has brought it along from another picture.
        listed[-1] = chosen
    off = {neuron for layer, neuron in pass_of(explanation).edits.neurons if layer == focus.layer}
    counted_from_1 = {"layer": focus.layer + 1, "patch": focus.patch + 1, "neuron": chosen + 1}
    text = Wording("neurons", count=strengths.shape[1], **counted_from_1)

    choices = [
        NeuronButton(
            neuron=neuron,
            label=text("button.choice", neuron=neuron + 1),
            note=text("button.off") if neuron in off else digits(strengths[focus.patch, neuron]),
            is_chosen=neuron == chosen,
        )
        for neuron in listed
    ]
    title = text("figure.choices_on_sink" if is_sink[focus.patch] else "figure.choices")
    return Step(
        title=text("title"),
        formula=text("formula"),
        shapes=text("shapes", hidden_shape=shape(strengths), map_shape=list(explanation.grid)),
        sentences=[
            text(f"idea.{'plain' if mlp_kind(explanation.model.vit.config) == 'plain' else 'signed'}"),
            text("ranking"),
            text("depth"),
            text("switching"),
        ],
        figure=column(
            NeuronButtonsPart(
                kind="neuron_buttons", title=title, grow=0, layer=focus.layer, action="choose", buttons=choices
            ),
            row(
                picture(explanation),
                _where_it_fires(explanation, text, strengths[:, chosen], is_sink, chosen in off),
                column(_switch(text, focus.layer, chosen, chosen in off), *_answer(explanation, text, focus.layer)),
                grow=3,
            ),
            *_strongest_patches(explanation, text, focus, chosen),
        ),
        source=[top_neurons],
    )


def _where_it_fires(explanation: Explanation, text: Wording, values: Tensor, is_sink: Tensor, off: bool) -> FigurePart:
    ends = (0, max(float(values[~is_sink].max()), 0.01))
    title, aspect = text("figure.map_off" if off else "figure.map"), shown_aspect(explanation)
    return heat_map(title, aspect, values.view(explanation.grid), ends, pointing_selects=False)


def _switch(text: Wording, layer: int, neuron: int, is_off: bool) -> NeuronButtonsPart:
    label = text("button.switch_on" if is_off else "button.switch_off")
    button = NeuronButton(neuron=neuron, label=label, note="", is_chosen=False)
    return NeuronButtonsPart(kind="neuron_buttons", title="", grow=0, layer=layer, action="switch", buttons=[button])


def _answer(explanation: Explanation, text: Wording, layer: int) -> list[FigurePart]:
    """Returns the top classes and their changes. They include the class that was on top before the switches."""
    model = explanation.model
    if not model.capabilities.classes:
        return [words(text("figure.no_classes"))]
    first = pass_of(explanation).untouched_class
    rows = class_rows(explanation, View("class", target=first))
    shown = rows[:CLASSES_SHOWN]
    if all(each["index"] != first for each in shown):
        shown[-1] = next(each for each in rows if each["index"] == first)
    is_unread = layer == model.vit.config.depth - 1 and model.vit.config.pool == "class"
    return [class_bars("", shown), *([words(text("figure.last_layer"))] if is_unread else [])]


def _strongest_patches(explanation: Explanation, text: Wording, focus: Focus, neuron: int) -> list[FigurePart]:
    """Returns a crop from each of the pictures on which the neuron fires most, and a note on the search."""
    found = sorted(((float(each.strengths[focus.layer, neuron]), each) for each in focus.searched), key=lambda x: -x[0])
    strong = [(strength, each) for strength, each in found if strength > max(0, WEAKEST_CROP * found[0][0])]
    crops = [
        Crop(
            jpeg=encode(jpeg(each.crop(focus.layer, neuron))),
            label=text("crop.own") if each.example is None else each.example.replace("-", " "),
            note=digits(strength),
        )
        for strength, each in strong[:CROPS_SHOWN]
    ]
    note = text("crop.searched", pictures=len(found), strong=len(strong)) if found else text("crop.searching")
    credits = dict.fromkeys(each.credit.text for _, each in strong[:CROPS_SHOWN] if each.credit)
    title = text("figure.crops_unswitched" if pass_of(explanation).edits.has_switches else "figure.crops")
    part = CropsPart(kind="crops", title=title, grow=1.9, places=CROPS_SHOWN, crops=crops)
    return [part, words(" ".join([note, *credits]))]
