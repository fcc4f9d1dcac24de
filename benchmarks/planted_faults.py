"""Does `review.findings` name a planted fault first, and does it keep quiet about a clean model?

    python -m benchmarks.planted_faults DATA WORK [--cases tuning|held-out|all] [--every-class]
    python -m benchmarks.planted_faults DATA WORK --timing

DATA holds the folders cifar10, photos and objects. The pictures and the models are kept in WORK for the next run.
Each model is ViT-Ti/16 with a new head. It is reviewed on new pictures that have the same fault, as a validation
split would. The search is for the class that has the fault, or with --every-class for all classes.
"""

import argparse
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch.nn.functional as F
from PIL import Image

import vitdemo
from benchmarks.common import row
from benchmarks.planted_pictures import HELD_OUT, TUNING, write_case
from vitdemo.pictures.framing import to_tensor

TRAIN, TEST = 60, 40  # pictures of each class
TOUCHING = 0.7  # A cue is on a mark, or on the object, if this share of its patches touch it.
LEARNED = 0.1  # A model has learned its fault if the class's accuracy falls by this much without it.


def trained(case, data, work, base="vit-ti16", test=TEST):
    """Returns the case's model and its folder."""
    folder = work / f"{case.name} {base} {test}".replace("%", "").replace(",", "").replace(" ", "-")
    if not (folder / "run").exists():
        write_case(case, data, folder, TRAIN, test)
        vitdemo.finetune(folder / "train", folder / "run", base, "head")
    return vitdemo.load(folder / "run"), folder


def share_touching(cue, folder):
    touching = 0
    for file, mask in cue.masks.items():
        pixels = to_tensor(Image.open(folder / "masks" / file).convert("RGB"))[:1].float()
        touching += int((mask & (F.adaptive_max_pool2d(pixels, mask.shape)[0] > 0)).sum())
    return touching / max(1, sum(int(mask.sum()) for mask in cue.masks.values()))


def is_the_fault(finding, case, folder):
    if finding.kind == "change":
        about = {finding.before.classes[each] for each in (finding.target, finding.rival) if each is not None}
        return finding.change.name == case.change and case.classes[0] in about
    return share_touching(finding, folder) >= TOUCHING


def accuracy_of(review, label):
    return next(score.right / score.pictures for score in review.class_scores() if score.name == label)


def score(cases, data, work, every_class=False):
    ranks, false_alarms = [], []
    row("Model", "Classes", "Class's accuracy", "Without the fault", "Rank of the fault", "Its fall", "Best other")
    for case in cases:
        model, folder = trained(case, data, work)
        review, label = vitdemo.evaluate(model, folder / "test"), case.classes[0]
        known = case.name, ", ".join(case.classes), f"{accuracy_of(review, label):.0%}"
        if not case.fault:
            strong = [cue for each in case.classes for cue in review.cues(each) if cue.is_strong]
            shares = [share_touching(cue, folder) for cue in strong]
            false_alarms.append(sum(share < TOUCHING for share in shares))
            row(*known, "", "", "", "Strong cues on the object by: " + ", ".join(f"{each:.0%}" for each in shares))
            continue
        without = accuracy_of(vitdemo.evaluate(model, folder / "unplanted"), label)
        if round(accuracy_of(review, label) - without, 6) < LEARNED:
            row(*known, f"{without:.0%}", "not learned", "", "")
            continue
        findings = review.findings(None if every_class else label)
        # A finding that costs nothing has found nothing, wherever it stands in the list.
        hits = [each.fall > 0 and is_the_fault(each, case, folder) for each in findings]
        other, rank = findings[hits.index(False)], hits.index(True) + 1 if any(hits) else None
        ranks.append(rank)
        fall = f"{100 * findings[rank - 1].fall:.0f}" if rank else ""
        row(*known, f"{without:.0%}", rank or "missed", fall, f"{other.title}, {100 * other.fall:.0f}")
    first, among_three = (sum(rank is not None and rank <= most for rank in ranks) for most in (1, 3))
    print(f"Of {len(ranks)} faults that were learned, {first} are first and {among_three} are among the first three.")
    print(f"{len(false_alarms)} clean models have {sum(false_alarms)} strong cues that are not on the object.")


def timed(run, files, label):
    """Returns the seconds of a class's review, of its first crops and of all its cues, and the peak megabytes."""
    model = vitdemo.load(run)
    vitdemo.evaluate(model, {label: files[:8]})  # The first pass prepares the weights.
    start = time.perf_counter()
    review = vitdemo.evaluate(model, {label: files})
    reviewed = time.perf_counter()
    with_crops = [time.perf_counter() for step in review.cue_steps(label) if step or step.previews]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return reviewed - start, with_crops[0] - reviewed, with_crops[-1] - reviewed, peak


def timing(data, work, counts):
    case = TUNING[0]
    _, folder = trained(case, data, work, "vit-s16", max(counts))
    files = sorted((folder / "test" / case.classes[0]).iterdir())
    row("Pictures", "Review, s", "First crops, s", "All cues, s", "Times the review", "Peak memory, MB")
    for count in counts:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:  # Each has its own peak of memory.
            review, first, whole, peak = fresh.submit(timed, folder / "run", files[:count], case.classes[0]).result()
        row(count, review, first, whole, whole / review, peak)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--cases", choices=("tuning", "held-out", "all"), default="all")
    parser.add_argument("--every-class", action="store_true", help="do not tell the search which class has the fault")
    parser.add_argument("--timing", action="store_true", help="time the cues of ViT-S/16 instead")
    parser.add_argument("--pictures", type=int, nargs="+", default=[100, 1000], help="the sizes of the class to time")
    options = parser.parse_args()
    if options.timing:
        timing(options.data, options.work, options.pictures)
    else:
        chosen = {"tuning": TUNING, "held-out": HELD_OUT, "all": TUNING + HELD_OUT}[options.cases]
        score(chosen, options.data, options.work, options.every_class)
