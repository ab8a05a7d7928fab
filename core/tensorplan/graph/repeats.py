"""Find the blocks of a model that names no modules, from the operators that repeat."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tensorplan._support.integers import Ints

_LONGEST_BLOCK = 500
_LEAST_OPERATORS = 8  # in a run of blocks; fewer repeat by chance
_LEAST_BETWEEN = 3
_SHORT, _NEAR = 4, 8  # operators

_Run = tuple[float, int, int, int]  # its rank, the length of its blocks, its start and its stop


def blocks_of(kinds: Sequence[str], crossing: Ints) -> list[range]:
    """Return the places of each block, in order. What lies between repeated blocks is a block too.

    `crossing` counts the tensors that are alive just before each operator. Blocks start where those are fewest.
    """
    codes = np.unique(kinds, return_inverse=True)[1]
    waiting, is_free, starts = list(_runs(codes, crossing)), np.ones(len(kinds), bool), set[int]()
    heapq.heapify(waiting)
    while waiting:
        _, period, start, stop = heapq.heappop(waiting)
        if not is_free[start:stop].all():
            for first, end in _stretches(is_free[start:stop], 2 * period):
                heapq.heappush(waiting, _run(crossing, period, start + first, start + end))
            continue
        passing, start = _best_start(crossing, period, start, stop)
        if period <= _SHORT and passing >= crossing[max(start - _NEAR, 1) : min(stop + _NEAR, len(kinds))].min() + 0.5:
            continue  # these are the branches of a larger block
        stop -= (stop - start) % period
        is_free[start:stop] = False
        starts.update(range(start, stop + 1, period))
    edges = sorted({0, *starts, len(kinds)}) if starts else []
    return [range(*ends) for ends in pairwise(edges) if not is_free[ends[0]] or ends[1] - ends[0] >= _LEAST_BETWEEN]


def _runs(codes: Ints, crossing: Ints) -> Iterator[_Run]:
    for period in range(2, min(len(codes) // 2, _LONGEST_BLOCK) + 1):
        for start, stop in _stretches(codes[:-period] == codes[period:], period):
            block = codes[start : start + period].astype(np.int32).tobytes()
            is_made_of_shorter = (block + block).find(block, 1) < len(block)
            if not is_made_of_shorter and stop + period - start >= _LEAST_OPERATORS:
                yield _run(crossing, period, start, stop + period)


def _run(crossing: Ints, period: int, start: int, stop: int) -> _Run:
    """A run sorts first if it covers many operators, few tensors pass between its blocks, and those have few such
    narrow places inside them.
    """
    passing, first = _best_start(crossing, period, start, stop)
    narrows = max(int((crossing[first + 1 : first + period + 1] <= passing).sum()), 1)
    return -((stop - start) // period * period) / max(passing, 1) ** 3 / narrows, period, start, stop


def _best_start(crossing: Ints, period: int, start: int, stop: int) -> tuple[float, int]:
    """Return the mean number of tensors that pass between blocks, and the start that makes it least."""
    count = (stop - start) // period
    shifts = min(period, stop - start - 2 * period + 1)
    means = crossing[start + period : start + count * period].reshape(-1, period).mean(axis=0)[:shifts]
    return float(means.min()), start + int(means.argmin())


def _stretches(flags: NDArray[np.bool_], least: int) -> list[list[int]]:
    """Return the start and the stop of each stretch of true flags that has at least so many."""
    ends = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
    found: list[list[int]] = ends[ends[:, 1] - ends[:, 0] >= least].tolist()
    return found
