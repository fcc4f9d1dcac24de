"""The questions about the review of a labelled folder, which the page shows in the Explore tab."""

from collections.abc import Generator, Iterator
from typing import NotRequired

from pydantic import Field

from vitdemo.app import limits
from vitdemo.app.services.storage.kept_reviews import KeptReview
from vitdemo.app.tabs.folder_question import (
    FolderQuestion,
    FolderWork,
    Pace,
    Progress,
    ReviewReply,
    ReviewRequest,
    WithModelBefore,
    WithTraining,
)
from vitdemo.errors import InputError
from vitdemo.figures.payload import encode
from vitdemo.review.findings.changes import CHANGES
from vitdemo.review.reporting.encoded_findings import EncodedFindings, encode_changes, encode_findings
from vitdemo.review.reporting.encoded_pictures import (
    NEIGHBOURS,
    EncodedSimilar,
    PictureGroups,
    encode_comparison,
    encode_doubtful,
    similar_steps,
)
from vitdemo.review.reporting.report import Results, report_steps
from vitdemo.review.reporting.summary import summary
from vitdemo.review.result import Review
from vitdemo.review.steps import reported
from vitdemo.review.value_review import ValueReview


class FindingsRequest(ReviewRequest):
    target: int = 0  # the class. A regressor has none.


class SimilarRequest(ReviewRequest, WithTraining):
    picture: int = 0  # its id in the review's summary


class DoubtfulRequest(ReviewRequest, WithTraining):
    pass


class ComparisonRequest(ReviewRequest, WithModelBefore):
    pass


class ReportRequest(ReviewRequest, WithTraining, WithModelBefore):
    """The page names what it has shown, because the server may have dropped those results."""

    targets: list[int] = Field([], max_length=limits.CLASSES_WITH_FINDINGS)
    with_training: bool = False


class FindingsReply(Progress):
    found: NotRequired[EncodedFindings]  # It is sent whenever it has changed.


class SimilarReply(Progress):
    similar: NotRequired[EncodedSimilar]


class DoubtfulReply(Progress):
    doubtful: NotRequired[PictureGroups]


class ComparisonReply(Progress):
    comparison: NotRequired[PictureGroups]


class ReportReply(Progress):
    file: NotRequired[str]  # in base 64


def score(work: FolderWork, request: ReviewRequest) -> Iterator[Progress | ReviewReply]:
    kept = yield from work.review(shows_pictures=True)
    yield {"done": 1, "summary": summary(kept.review), "has_training_split": kept.has_training_split}


def findings(work: FolderWork, request: FindingsRequest) -> Iterator[Progress | FindingsReply]:
    kept = yield from work.review()
    yield {"done": 1, "found": (yield from _finding_steps(kept, request.target))}


def similar(work: FolderWork, request: SimilarRequest) -> Iterator[Progress | SimilarReply]:
    kept = yield from work.review()
    places = [place for place, each in enumerate(kept.review.pictures) if each.position == request.picture]
    if not places:
        raise InputError("The review has no such picture.")
    steps = similar_steps(kept.review, kept.review.answers(places)[0], (yield from work.embedded(kept, request)))
    stage = "Finding why the pictures are alike…"
    found = yield from reported(steps, lambda done: Progress(done=done / (NEIGHBOURS + 1), stage=stage))
    yield {"done": 1, "similar": found}


def doubtful(work: FolderWork, request: DoubtfulRequest) -> Iterator[Progress | DoubtfulReply]:
    training = yield from work.embedded((yield from work.review()), request)
    yield {"done": 1, "doubtful": encode_doubtful(training)}


def comparison(work: FolderWork, request: ComparisonRequest) -> Iterator[Progress | ComparisonReply]:
    if not request.before:
        raise InputError("A comparison needs the model that came before.")
    yield {"done": 1, "comparison": (yield from _comparing(work, request))}


def report(work: FolderWork, request: ReportRequest) -> Iterator[Progress | ReportReply]:
    kept, found = (yield from work.review()), []
    for target in dict.fromkeys(request.targets):
        found.append((yield from reported(_finding_steps(kept, target), _progress_of)))
    results = Results(
        findings=found,
        training=(yield from work.embedded(kept, request)) if request.with_training else None,
        comparison=(yield from _comparing(work, request)) if request.before else None,
    )
    page = yield from reported(report_steps(kept.review, results), lambda stage: Progress(done=0, stage=stage))
    yield {"done": 1, "file": encode(page)}


def _progress_of(reply: FindingsReply) -> Progress:
    return Progress(done=reply["done"], stage=reply["stage"])


def _comparing(work: FolderWork, request: WithModelBefore) -> Generator[Progress, None, PictureGroups]:
    after = yield from work.review()
    before = yield from work.review_before(request)
    return encode_comparison(before.review, after.review)


def _finding_steps(kept: KeptReview, target: int) -> Generator[FindingsReply, None, EncodedFindings]:
    if target not in kept.findings:
        review = kept.review
        kept.findings[target] = yield from (
            _change_steps(review) if isinstance(review, ValueReview) else _class_steps(review, target)
        )
    return kept.findings[target]


def _class_steps(review: Review, target: int) -> Generator[FindingsReply, None, EncodedFindings]:
    steps, pace, sent = review.finding_steps(target), Pace(), None
    for so_far in steps:
        reply = FindingsReply(done=0.99 * so_far.done, stage=so_far.status or "Ranking the cues…")
        if pace.is_due() and (found := encode_findings(so_far)) != sent:
            reply["found"] = sent = found
        if so_far.done < 1:
            yield reply
    return encode_findings(so_far)


def _change_steps(review: ValueReview) -> Generator[FindingsReply, None, EncodedFindings]:
    under = dict[str, ValueReview]()

    def progress(done: int) -> FindingsReply:
        return {"done": 0.99 * (len(under) + done / len(review.pictures)) / len(CHANGES), "stage": change.status}

    for change in CHANGES.values():
        yield {**progress(0), "found": encode_changes(review, under, is_complete=False)}
        under[change.name] = yield from reported(review.under_steps(change.name), progress)
    return encode_changes(review, under)


QUESTIONS = {
    "review": FolderQuestion(score),
    "findings": FolderQuestion(findings),
    "similar": FolderQuestion(similar),
    "doubtful": FolderQuestion(doubtful),
    "comparison": FolderQuestion(comparison),
    "report": FolderQuestion(report),
}
