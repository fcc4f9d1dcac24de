"""The warnings that the page and the command line show beside a training run's accuracy."""

from vitdemo.loading.saved_runs import Record
from vitdemo.metrics import ClassScore, cautions
from vitdemo.text import quoted


def run_cautions(record: Record) -> list[str]:
    """Returns a sentence for each reason to doubt the run's last score."""
    if not any(each.held_out for each in record.counts):
        return ["This run is from an earlier vitdemo, which did not check for copies among the held-out pictures."]
    if any(each.right is None for each in record.counts):
        return ["The run was cut off before it was tested on all held-out pictures."]
    said = cautions([ClassScore(each.name, each.right or 0, each.held_out) for each in record.counts if each.held_out])
    if untested := [each.name for each in record.counts if not each.held_out]:
        said.append(f"No held-out picture tested {quoted(untested)}.")
    if not record.remembers_all:
        said.append("It began from a run with no full record of its training pictures, so the score may include some.")
    return said + record.remarks
