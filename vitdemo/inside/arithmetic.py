"""Works out by hand the four sums that recur in a ViT: a dot product, a norm, a softmax and a residual connection.

Each table starts and ends with the numbers of the real pass, so one step continues where the one before ended.
"""

from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor, nn

from vitdemo.explaining.explanation import Explanation
from vitdemo.figures.part_types import FigurePart, GroupPart, TablePart
from vitdemo.figures.parts import column, row, table, words
from vitdemo.inside.step import picture
from vitdemo.inside.token_tables import ENTRIES_SHOWN, TokenRow, digits, token_table
from vitdemo.inside.wording import Wording, names

FINE_PLACES = 3  # Parameters and products are small, so they get one more decimal place than tokens.


def rounding_note() -> FigurePart:
    return words(names("rounded"))


def beside_picture(explanation: Explanation, *parts: FigurePart, below_picture: Sequence[FigurePart] = ()) -> GroupPart:
    """Returns worked arithmetic beside the picture in which its patch is chosen."""
    return row(column(picture(explanation), *below_picture), column(*parts, rounding_note(), grow=3))


def dot_product(
    given: TokenRow,
    matrix_name: str,
    matrix_row: Tensor,
    bias: float,
    result: float,
    first: int = 0,
    index: int = 0,
    title: str = "",
) -> list[FigurePart]:
    """Works out entry `index` of a matrix times the `given` vector, plus a bias. It shows products from `first` on."""
    text = Wording("dot_product", entry=index + 1, row=index + 1, matrix=matrix_name)
    matrix_row = matrix_row.detach().float().cpu()
    products = given.values.float().cpu() * matrix_row
    rows = [
        given,
        TokenRow(text("row.matrix"), matrix_row, places=FINE_PLACES),
        TokenRow(text("row.product"), products, places=FINE_PLACES),
    ]
    shown = products[first : first + ENTRIES_SHOWN]
    # The pass may have multiplied in bf16. The hidden products are taken from its result, so they include its rounding.
    sums = {"shown_sum": float(shown.sum()), "hidden_sum": result - bias - float(shown.sum()), "bias": bias}
    written = {name: digits(value, FINE_PLACES) for name, value in sums.items()}
    sentence = text("sum", shown=len(shown), hidden=len(products) - len(shown), result=digits(result), **written)
    return [token_table(title or text("title"), rows, first=first), words(sentence)]


def bias_of(linear: Any, index: int = 0) -> float:
    """Returns one entry of a layer's bias, which is 0 if the layer has none."""
    return 0.0 if linear.bias is None else float(linear.bias.detach()[index])


def norm_table(title: str, norm: Any, token: TokenRow, result: Tensor) -> TablePart:
    """Works out how a LayerNorm, or a trained BatchNorm, turns the token into `result`."""
    text, x = Wording("norm_table"), token.values.float().cpu()
    gamma, beta = norm.weight.detach().cpu(), norm.bias.detach().cpu()
    if isinstance(norm, nn.LayerNorm):
        mean, std = x.mean(), (x.var(correction=0) + norm.eps).sqrt()
        scaling = [
            TokenRow(text("row.centred", mean=digits(mean, FINE_PLACES)), x - mean),
            TokenRow(text("row.scaled", std=digits(std, FINE_PLACES)), (x - mean) / std),
        ]
    else:
        mean, std = norm.running_mean.cpu(), (norm.running_var.cpu() + norm.eps).sqrt()
        scaling = [
            TokenRow(text("row.batch_mean"), mean),
            TokenRow(text("row.batch_std"), std),
            TokenRow(text("row.batch_scaled"), (x - mean) / std),
        ]
    rows = [
        token,
        *scaling,
        TokenRow(text("row.gamma"), gamma),
        TokenRow(text("row.stretched"), gamma * scaling[-1].values),
        TokenRow(text("row.beta"), beta),
        TokenRow(text("row.result"), result),
    ]
    return token_table(title, rows, marked=len(rows) - 1)


def softmax_table(
    of: Literal["attention", "classes"], scores: Tensor, shown: dict[int, str], patches: Sequence[int | None] = ()
) -> TablePart:
    """Works out the softmax of the scores. `shown` gives the index and the label of each that has a row of its own."""
    shifted = scores - scores.max()
    powers, shares = shifted.exp(), scores.softmax(dim=0)
    total = digits(powers.sum(), FINE_PLACES)
    text = Wording("softmax_table", total=total)

    def sums(indices: Tensor) -> list[str]:
        return [digits(each[indices].sum(), FINE_PLACES) for each in (powers, shares)]

    rows = [["", *text.cells(f"columns.{of}")]]
    rows += [[label, digits(scores[i]), digits(shifted[i]), *sums(torch.tensor(i))] for i, label in shown.items()]
    if len(others := other_indices(len(scores), list(shown))):
        rows.append([text("row.others", others=len(others)), "", "", *sums(others)])
    rows.append([text("row.sum"), "", "", total, digits(1, FINE_PLACES)])
    return table(text(f"title.{of}"), rows, marked=1, patches=patches)


def other_indices(count: int, shown: list[int]) -> Tensor:
    return torch.tensor([index for index in range(count) if index not in shown], dtype=torch.long)


def residual_table(before: Tensor, result: TokenRow, layer_scale: Any, after: Tensor, patch: int) -> TablePart:
    """Works out how the result of attention or of the MLP is added to the token."""
    text = Wording("residual_table")
    rows = [result]
    if layer_scale is not None:
        rows.append(TokenRow(text("row.scaled"), result.values * layer_scale.gamma.detach().cpu()))
    rows += [TokenRow(text("row.token"), before, patch), TokenRow(text("row.sum"), after)]
    return token_table(text("title"), rows, marked=len(rows) - 1)
