"""What is alive when, and the totals that no plan can go below."""

import numpy as np

from tensorplan._support.integers import Ints, round_up
from tensorplan.problem.records import UNPINNED, Records, block_alignment, padding_unit
from tensorplan.problem.spans import Spans

_GIVENS = ("sizes", "nbytes", "first", "last", "alignment", "pinned", "overlaps")


def share_bounds(one: Records, other: Records) -> bool:
    """Say whether the records agree in all that a bound depends on."""
    return one is other or all(np.array_equal(getattr(one, given), getattr(other, given)) for given in _GIVENS)


def live_bytes(records: Records) -> tuple[Ints, Ints]:
    """Return the tasks at which the set of live records changes, and the bytes alive from each of them on."""
    spans = Spans.at_every_change(records.first, records.last)
    return spans.tasks, spans.sum_by_slot(records.nbytes)


def peak_breadth(records: Records) -> int:
    """Return the most bytes alive in one task."""
    return int(live_bytes(records)[1].max(initial=0))


def task_profile(records: Records, task: int) -> Ints:
    """Return the indices of the records alive in a task, largest first."""
    alive = np.flatnonzero((records.first <= task) & (task <= records.last))
    return alive[np.argsort(-records.nbytes[alive], kind="stable")]


def positional_maxima(records: Records) -> Ints:
    """Return the positional maxima: entry k is the size of the k-th largest live record, at the task where that is
    most.
    """
    from tensorplan.problem.depth import deepest_overlaps

    # Place k holds a size of s or more exactly when k + 1 records that large are alive together.
    order = np.argsort(-records.nbytes)
    depths = deepest_overlaps(Spans.sections(records.first[order], records.last[order]))
    return records.nbytes[order[np.diff(depths, prepend=0) > 0]]


def objects_bound(records: Records) -> int:
    """Return the bytes that no plan of shared objects can go below."""
    return int(round_up(positional_maxima(records), block_alignment(records)).sum())


def offsets_bound(records: Records) -> int:
    """Return the bytes that no plan of offsets can go below."""
    pinned_ends = (records.pinned + records.nbytes)[records.pinned != UNPINNED]
    stacked = _peak_with_overlaps(records) if len(records.overlaps) else _peak_with_padding(records)
    return max(stacked, int(pinned_ends.max(initial=0)))


def _peak_with_padding(records: Records) -> int:
    """Return the peak of live bytes when every record is padded, except the one on top."""
    spans = Spans.at_every_change(records.first, records.last)
    alignment = padding_unit(records)
    padded = round_up(records.nbytes, alignment)
    heights = spans.sum_by_slot(padded)
    if alignment > 1:
        heights -= spans.max_by_slot(padded - records.nbytes)
    return int(heights.max(initial=0))


def _peak_with_overlaps(records: Records) -> int:
    """Return the peak of live bytes when each permitted pair shares all that it may."""
    output, source, distance = records.overlaps.T
    shared = np.clip(records.nbytes[output] - distance, 0, records.nbytes[source])
    task = records.first[output]
    spans = Spans.at_every_change(np.append(records.first, task), np.append(records.last, task))
    return int(spans.sum_by_slot(np.append(records.nbytes, -shared)).max())
