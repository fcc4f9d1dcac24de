"""A review as the data that web/viewer/review.js draws, on the page and in a report."""

from collections import Counter
from typing import Any

from torch import Tensor

from vitdemo.data.labelled_pictures import summarise_left_out
from vitdemo.figures.colours import levels
from vitdemo.figures.payload import encode, jpeg
from vitdemo.model.class_search import numbered_name
from vitdemo.review.result import Review
from vitdemo.review.shortcuts import MeanMap

MOST_CLASSES = 10  # in the matrix. Any more share one row and one column.


def summary(review: Review, most_pictures: int | None = None) -> dict[str, Any]:
    """Its pictures are the mistakes, the surest first, and then the right answers, the least sure first."""
    order = review.confidences.where(review.is_right, -review.confidences).argsort(stable=True).tolist()
    pairs = list(zip(review.labels.tolist(), review.predictions.tolist(), strict=True))
    shown, has_others = _classes_of_the_matrix([pairs[place] for place in order])
    places = {index: place for place, index in enumerate(shown)}
    cells = [tuple(places.get(index, len(shown)) for index in pair) for pair in pairs]
    counts, side = Counter(cells), range(len(shown) + has_others)
    # Where the names are only assumed, the model goes on calling its classes by their numbers.
    names = list(review.classes)
    if review.names_are_assumed:
        for index in {index for data_class, index in review.match.indices.items() if data_class.name == names[index]}:
            names[index] = numbered_name(names[index], index)
    return {
        "title": review.model.title,
        "headline": review.headline,
        "notes": review.notes,
        "left_out": summarise_left_out(review.left_out),
        "left_out_count": len(review.left_out),
        "classes": [names[index] for index in shown] + (["all others"] if has_others else []),
        "confusion": [[counts[row, col] for col in side] for row in side],
        "mistakes": int((~review.is_right).sum()),
        "true_classes": [[index, review.classes[index]] for index, _ in Counter(review.labels.tolist()).most_common()],
        "phrases": review.model.labels if review.model.text else None,
        "pictures": [
            {
                "id": review.pictures[each.place].position,
                "file": each.file,
                "truth": names[pairs[each.place][0]],
                "answer": names[pairs[each.place][1]],
                "probability": round(each.probability, 4),
                "target": each.view.target,
                "against": each.view.against,
                "cell": cells[each.place],
            }
            for each in review.answers(order[:most_pictures])
        ],
    }


def _classes_of_the_matrix(pairs: list[tuple[int, int]]) -> tuple[list[int], bool]:
    """Those of the most frequent confusions, and then of the first; and whether that leaves any out."""
    counts = Counter(pairs)
    mistakes_first = sorted(counts, key=lambda pair: (pair[0] == pair[1], -counts[pair]))
    classes = list(dict.fromkeys(index for pair in mistakes_first for index in pair))
    return sorted(classes[:MOST_CLASSES]), len(classes) > MOST_CLASSES


def encode_mean_map(mean: MeanMap, region: Tensor) -> dict[str, Any]:
    return {
        "label": mean.label,
        "grid": mean.values.shape,
        "levels": encode(levels(mean.values)),
        "picture": encode(jpeg(mean.picture)),
        "pictures": mean.pictures,
        "region": region.flatten().nonzero()[:, 0].tolist(),
    }
