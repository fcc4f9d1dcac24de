"""Step 11: how attention rollout, the map that Explore opens on, is built one layer at a time."""

from torch import Tensor

from vitdemo.explaining.explanation import Explanation, pass_of
from vitdemo.figures.part_types import FigurePart
from vitdemo.figures.parts import column, heat_map, row, shape, words
from vitdemo.figures.payload import shown_aspect
from vitdemo.inside.depth import sample_layers
from vitdemo.inside.step import Focus, Step, picture
from vitdemo.inside.wording import Wording
from vitdemo.maps.rollout import CLASS_TOKEN_KEEPS, PATCH_KEEPS, rollout, transitions, weighted_transitions


def building_the_rollout(explanation: Explanation, focus: Focus) -> Step:
    trace, layer = pass_of(explanation).trace, focus.layer
    matrices, rollouts = list(transitions(trace)), explanation.rollout()
    text = Wording(
        "rollout",
        layer=layer + 1,
        patch_keeps=PATCH_KEEPS,
        patch_takes=1 - PATCH_KEEPS,
        class_token_keeps=CLASS_TOKEN_KEEPS,
    )
    reader = "class_token" if trace.reads_class_token else "pooled"

    def percent_map(title: str, shares: Tensor) -> FigurePart:
        return heat_map(title, shown_aspect(explanation), 100 * shares, unit="%")

    one_layer = percent_map(text(f"figure.one_layer.{reader}"), trace.on_grid(trace.query_weights() @ matrices[layer]))
    if layer:
        shares = rollout(trace, matrices[:layer], trace.query_weights(focus.patch))[-1]
        # The patch's own share is left out, because it follows from PATCH_KEEPS and says little about the model.
        shares[divmod(focus.patch, trace.grid[1])] = 0
        mixture = percent_map(text("figure.mixed"), shares)
    else:
        mixture = picture(explanation, text("figure.unmixed"))
    small = [percent_map(text("figure.small", layer=each + 1), rollouts[each]) for each in sample_layers(len(rollouts))]
    return Step(
        title=text("title"),
        formula=text("formula"),
        shapes=text("shapes", layers=layer + 1, matrix_shape=shape(matrices[0]), map_shape=shape(rollouts[layer])),
        sentences=[text("problem"), text("matrices"), text(f"idea.{reader}")],
        figure=column(
            row(one_layer, mixture, percent_map(text("figure.rollout"), rollouts[layer]), grow=2),
            row(*small, grow=1.2),
            words(text("figure.weighting")),
            words(text("figure.note")),
        ),
        source=[rollout, weighted_transitions],
    )
