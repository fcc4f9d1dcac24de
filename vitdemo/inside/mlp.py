"""Step 7: the MLP and the residual connection, with an aside on dropout."""

import torch

from vitdemo.explaining.explanation import Explanation
from vitdemo.figures.parts import column, numbers, row, shape, typical_size, words
from vitdemo.inside.normalisation import block_source
from vitdemo.inside.step import Focus, Step, picture
from vitdemo.inside.token_tables import TokenRow, token_table
from vitdemo.inside.wording import Wording, names
from vitdemo.model.variant_layers import DropPath, GatedMLP
from vitdemo.model.vit import MLP

# The aside on dropout makes up a batch of this many pictures, and shows this many numbers of each.
BATCH_SIZE, NUMBERS_SHOWN = 8, 16
DROP_RATE = 0.3


def mlp(explanation: Explanation, focus: Focus) -> Step:
    config = explanation.model.vit.config
    steps, token = explanation.anatomy.mlp_steps(focus.layer), config.prefix + focus.patch
    before, hidden, added = steps.before[token], steps.hidden[token], steps.added[token]
    widest, limit = max(len(before), len(hidden)), typical_size(before)
    kind = "gated" if config.mlp != "plain" else "linear" if config.activation == "none" else "plain"
    text = Wording("mlp", hidden_width=len(hidden))
    addition = [
        TokenRow(names("token"), before, focus.patch),
        TokenRow(text("row.output"), added),
        TokenRow(text("row.sum"), before + added),
    ]
    return Step(
        title=text("title"),
        formula=text(f"formula.{config.norm_place}"),
        shapes=" → ".join(map(shape, (steps.before, steps.hidden, steps.after))),
        sentences=[text(f"kind.{kind}"), text("adding"), text("residual")],
        figure=row(
            picture(explanation),
            column(
                numbers(text("figure.token"), before, limit, width_share=len(before) / widest),
                numbers(text("figure.hidden"), hidden, width_share=len(hidden) / widest),
                numbers(text("figure.output"), added, limit, width_share=len(added) / widest),
                token_table(text("figure.table"), addition, marked=2),
                grow=2,
            ),
        ),
        source=[block_source(config), MLP.forward if config.mlp == "plain" else GatedMLP.forward],
    )


def dropout(explanation: Explanation, focus: Focus) -> Step:
    output = explanation.anatomy.mlp_steps(focus.layer).added[explanation.anatomy.trace.prefix + focus.patch]
    batch = output[:NUMBERS_SHOWN].expand(BATCH_SIZE, -1) / (1 - DROP_RATE)
    generator = torch.Generator().manual_seed(focus.seed)  # torch's own layers would use the process's generator.
    kept_numbers = torch.rand(batch.shape, generator=generator) >= DROP_RATE
    kept_pictures = torch.rand(BATCH_SIZE, 1, generator=generator) >= DROP_RATE
    text, limit = Wording("dropout", pictures=BATCH_SIZE, rate=DROP_RATE), typical_size(batch)
    return Step(
        title=text("title"),
        formula=text("formula"),
        sentences=[text("idea"), text("difference")],
        figure=column(
            words(text("figure.note")),
            row(
                numbers(text("figure.dropout"), batch * kept_numbers, limit, zero_is_grey=True),
                numbers(text("figure.drop_path"), batch * kept_pictures, limit, zero_is_grey=True),
            ),
        ),
        source=[DropPath.forward],
    )
