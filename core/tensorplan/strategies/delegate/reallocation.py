"""Which records may share an object even if independent operators run in parallel."""

from collections.abc import Sequence
from functools import reduce
from graphlib import CycleError, TopologicalSorter
from operator import and_, or_

import numpy as np
from numpy.typing import NDArray

from tensorplan._support.errors import InputError

MAX_LINKED_RECORDS = 20_000  # the graph is a square matrix


def reallocation_graph(dependents: Sequence[Sequence[int]]) -> NDArray[np.bool_]:
    """Return a symmetric matrix that links x with every record computed from all of x's dependents."""
    count = len(dependents)
    if count > MAX_LINKED_RECORDS:
        raise InputError(f"dependents can be given for {MAX_LINKED_RECORDS:,} records at most, not {count:,}.")
    try:
        consumers_first = list(TopologicalSorter(dict(enumerate(dependents))).static_order())
    except CycleError as error:
        raise InputError(f"dependents form a cycle through the records {error.args[1]}.") from error
    reachable = [0] * count  # sets of records, as bits
    linked = np.zeros((count, count), bool)
    for record in consumers_first:
        if direct := [int(dependent) for dependent in dependents[record]]:
            reachable[record] = reduce(or_, (reachable[choice] | 1 << choice for choice in direct))
            after_all = reduce(and_, (reachable[choice] for choice in direct))
            packed = np.frombuffer(after_all.to_bytes(count // 8 + 1, "little"), np.uint8)
            linked[record] = np.unpackbits(packed, count=count, bitorder="little")
    return linked | linked.T
