"""Describes the plots of predicted against true values, which web/viewer/value-plot.js draws."""

from typing_extensions import TypedDict

from vitdemo.figures.parts import value_range
from vitdemo.review.value_review import ValueReview
from vitdemo.shuffling import shuffled

MOST_PLOTS = 12
WORST_DOTS, OTHER_DOTS = 200, 1800  # A large review shows its worst pictures, and a random sample of the others.


class ValuePlot(TypedDict):
    """One output's plot. Both axes have the same range, so the diagonal is where a prediction is exact."""

    label: str
    low: float
    high: float
    marks: list[tuple[float, str]]
    dots: list[tuple[int, float, float]]  # each picture's id, true value and predicted value


def value_plots(review: ValueReview, worst_first: list[int]) -> list[ValuePlot]:
    """Returns a plot for each of the first outputs. `worst_first` has the places of all pictures."""
    from matplotlib.ticker import MaxNLocator  # matplotlib is slow to import.

    others = worst_first[WORST_DOTS:]
    places = worst_first[:WORST_DOTS] + [others[index] for index in shuffled(len(others), 0)[:OTHER_DOTS].tolist()]
    ids, plots = [review.pictures[place].position for place in places], []
    for output, label in enumerate(review.model.labels[:MOST_PLOTS]):
        truths, answers = review.truths[places, output].tolist(), review.predictions[places, output].tolist()
        low, high = value_range(truths + answers)
        ticks = map(float, MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(low, high))
        marks = [(tick, f"{tick:z,.10g}") for tick in ticks if low <= tick <= high]
        dots = list(zip(ids, truths, answers, strict=True))
        plots.append(ValuePlot(label=label, low=low, high=high, marks=marks, dots=dots))
    return plots
