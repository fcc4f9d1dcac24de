"""Converts cues and changes to the JSON that web/viewer/review-findings.js draws, on the page and in a report."""

from collections.abc import Mapping

import torch
from typing_extensions import TypedDict

from vitdemo.figures.payload import encode, jpeg
from vitdemo.pictures.edits import marked_patches
from vitdemo.review.findings.changes import CHANGES
from vitdemo.review.findings.cues import Cue
from vitdemo.review.findings.finding_types import FEWEST_LOST, STRONG_FALL, Finding, Findings, Preview
from vitdemo.review.findings.ranking import ChangeFinding
from vitdemo.review.reporting.summary import ReviewedPicture, reviewed_pictures
from vitdemo.review.result import Review
from vitdemo.review.value_review import ValueReview
from vitdemo.text import number_text

CROPS_IN_A_ROW = 6
MOST_TABLE_ROWS = 20  # A change's table lists the classes that lose most.


class EncodedCrop(TypedDict):
    image: str  # a JPEG in base 64
    picture: ReviewedPicture  # It was cut from this one.
    grid: tuple[int, int]
    patches: list[int]  # those that the cue covers in the whole picture, once it has been measured


class EncodedFinding(TypedDict):
    title: str
    cost: str  # a few words beside the title
    is_strong: bool
    result: str  # the sentences behind the cost
    crops: list[EncodedCrop]
    table: list[list[str]]  # a change's result for each class or output, under a row of headings


class EncodedFindings(TypedDict):
    label: str  # the class, or what else the list is about
    legend: str
    findings: list[EncodedFinding]
    verdict: str  # It is empty until the search has ended.


def encode_findings(found: Findings[Finding]) -> EncodedFindings:
    """Returns the ranked findings, followed by the cues that have not been measured yet."""
    review = found.review
    label = "All tested classes" if found.target is None else review.classes[found.target]

    def name(cue: Cue | Preview) -> str:
        of_class = review.classes[cue.target]
        return f"Cue {cue.number}" + ("" if of_class == label else f" of “{of_class}”")

    rows = []
    for each in found:
        rows.append(
            EncodedFinding(
                title=name(each) if isinstance(each, Cue) else each.title,
                cost=_cost(each, label),
                is_strong=each.is_strong,
                result=each.verdict,
                crops=_crops(review, each) if isinstance(each, Cue) else [],
                table=[] if isinstance(each, Cue) else _class_table(each.before, each.after),
            )
        )
    for preview in found.previews:
        result, crops = "This cue has not been erased yet.", _crops(review, preview)
        rows.append(
            EncodedFinding(
                title=name(preview), cost="not tested yet", is_strong=False, result=result, crops=crops, table=[]
            )
        )
    legend = (
        "A cue is a thing that recurs in the pictures. Each cue is erased, and each change is made, to count the "
        "points of accuracy that this costs beyond a control. Choose a crop to see the erased patches."
    )
    return {"label": label, "legend": legend, "findings": rows, "verdict": found.verdict if found.done == 1 else ""}


def _cost(finding: Finding, label: str) -> str:
    if isinstance(finding, ChangeFinding) and not finding.change.keeps_shapes:
        return "not ranked"
    is_of_another = finding.lost and not isinstance(finding, Cue) and finding.label != label
    cost = f"costs {finding.points}" + (f" of “{finding.label}”" if is_of_another else "")
    is_of_few = finding.fall >= STRONG_FALL and not finding.is_strong  # In a small class, one picture is many points.
    return f"{cost}, but under {FEWEST_LOST} pictures" if is_of_few else cost


def _crops(review: Review, cue: Cue | Preview) -> list[EncodedCrop]:
    sources, grid = cue.sources[:CROPS_IN_A_ROW], review.model.grid_at(review.model.patch_size)
    pictures = reviewed_pictures(review, [source.place for source in sources])
    masks = cue.masks if isinstance(cue, Cue) else {}
    return [
        EncodedCrop(
            image=encode(jpeg(crop)),
            picture={**picture, "target": int(review.scores.true_classes[source.place]), "against": None},
            grid=grid,
            patches=marked_patches(masks.get(source.file, torch.zeros(grid, dtype=torch.bool))),
        )
        for crop, source, picture in zip(cue.crops, sources, pictures, strict=False)
    ]


def _class_table(before: Review, after: Review) -> list[list[str]]:
    scores = zip(before.class_scores(), after.class_scores(), strict=True)
    rows = sorted(
        ((name, count, old, new) for (name, old, count), (_, new, _) in scores), key=lambda row: row[3] - row[2]
    )
    if others := rows[MOST_TABLE_ROWS:]:
        count, old, new = map(sum, list(zip(*others, strict=True))[1:])
        rows[MOST_TABLE_ROWS:] = [(f"{len(others):,} other classes", count, old, new)]
    cells = [[name, *(f"{number:,}" for number in numbers)] for name, *numbers in rows]
    return [["Class", "Pictures", "Right before", "Right after"], *cells]


def encode_changes(
    review: Review | ValueReview, under: Mapping[str, Review | ValueReview], is_complete: bool = True
) -> EncodedFindings:
    """Returns the whole score under each change, the worst first. This is all that can be tested of a regressor."""
    rows = sorted((_change(review, name, after) for name, after in under.items()), key=lambda row: -row[0])
    measure = "mean absolute error" if isinstance(review, ValueReview) else "accuracy"
    verdict = f"The pictures were scored again under {len(rows)} change{'s' * (len(rows) != 1)}, with no control. "
    return {
        "label": "All pictures",
        "legend": f"Each change is made to all pictures, to see what it does to the {measure}.",
        "findings": [row for _, row in rows],
        "verdict": f"{verdict}The model may also depend on things that were not tested." if is_complete else "",
    }


def _change(before: Review | ValueReview, name: str, after: Review | ValueReview) -> tuple[float, EncodedFinding]:
    """Returns how much worse the score has become, and the row that shows it."""
    if isinstance(before, Review) and isinstance(after, Review):
        loss, cost = before.accuracy - after.accuracy, f"{before.accuracy:.1%} → {after.accuracy:.1%}"
        table = _class_table(before, after)
    else:
        assert isinstance(before, ValueReview) and isinstance(after, ValueReview)
        old, new = before.mean_absolute_error, after.mean_absolute_error
        loss, cost = new - old, f"{number_text(old)} → {number_text(new)}"
        table = [["Output", "Error before", "Error after"]] + [
            [one.label, number_text(one.mean_absolute_error), number_text(other.mean_absolute_error)]
            for one, other in zip(before.output_scores(), after.output_scores(), strict=True)
        ]
    title = CHANGES[name].title if name in CHANGES else name
    return loss, EncodedFinding(title=title, cost=cost, is_strong=False, result=after.headline, crops=[], table=table)
