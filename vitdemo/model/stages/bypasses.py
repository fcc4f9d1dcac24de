"""Counts the paths that lead around each step of a pass, from the graph that autograd recorded."""

from collections import defaultdict
from graphlib import TopologicalSorter
from itertools import accumulate

from torch.autograd.graph import Node


def count_bypasses(source: Node, result: Node) -> dict[Node, int]:
    """Returns, for each step on the way from `source` to `result`, how many earlier tensors are still needed after it.

    The count is 0 where everything flows through one tensor, as it does between two residual blocks. Inside such a
    block it is at least 1, because the skip connection leads around.
    """
    inputs: dict[Node, list[Node]] = {}
    waiting = [result]
    while waiting:
        if (step := waiting.pop()) not in inputs:
            inputs[step] = [earlier for earlier, _ in step.next_functions if earlier is not None]
            waiting += inputs[step]

    places: dict[Node, int] = {}  # Steps that depend only on weights are left out.
    last_use: dict[Node, int] = {}
    for step in TopologicalSorter(inputs).static_order():
        used = [earlier for earlier in inputs[step] if earlier in places]
        if used or step is source:
            places[step] = len(places)
            last_use |= dict.fromkeys(used, places[step])

    changes: defaultdict[int, int] = defaultdict(int)
    for step, end in last_use.items():
        changes[places[step] + 1] += 1
        changes[end] -= 1
    return dict(zip(places, accumulate(changes[place] for place in places.values()), strict=True))
