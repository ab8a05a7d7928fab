"""One pass of the skyline: fill the block from the bottom, always at its lowest place.

The height filled so far is kept as runs of sections. The lowest run takes the best-ranked waiting record that
lies wholly inside it. If there is none, it is raised to its lower neighbour.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tensorplan.kernel import helper, kernel
from tensorplan.records import Ints
from tensorplan.strategies.effort import STEPS_PER_CALL

_NONE = np.iinfo(np.int64).max  # no record, and above every height, rank and section
_STEPS_PER_MOVE = 100


class Items(NamedTuple):
    """Records of 1 byte or more in order of `begin`, their lifetimes in sections."""

    begin: Ints
    end: Ints
    size: Ints
    alignment: Ints
    first_from: Ints  # for each section, and one past the last: the first record that begins there or later


class _Waiting(NamedTuple):
    """A binary tree with a leaf for each record. Node 1 is the root."""

    best_rank: Ints
    earliest_end: Ints
    by_rank: Ints
    stack: Ints  # nodes that a query has yet to visit


class _Skyline(NamedTuple):
    """A run is named by its first section, and neighbours always differ in height."""

    stop: Ints  # where the next run begins
    previous: Ints
    height: Ints
    lowest: Ints  # a tournament tree with a leaf for each section: the lowest run below a node, leftmost on ties


def fill(items: Items, by_rank: Ints, keep_going: Callable[[], bool]) -> Ints | None:
    """Each record's offset, given the records from best rank to worst; None if told to stop."""
    count, sections = len(by_rank), len(items.first_from) - 1
    best_rank, earliest_end = np.full((2, 2 << count.bit_length()), _NONE)
    waiting = _Waiting(best_rank, earliest_end, by_rank, stack=np.empty(256, np.int64))
    stop, previous, height = np.full((3, sections + 1), _NONE)
    skyline = _Skyline(stop, previous, height, lowest=np.full(2 << sections.bit_length(), sections))
    offsets = np.empty(count, np.int64)
    _start(items, waiting, skyline)
    while keep_going():
        if _advance(items, waiting, skyline, offsets, STEPS_PER_CALL // _STEPS_PER_MOVE + 1):
            return offsets
    return None


@kernel
def _start(items: Items, waiting: _Waiting, skyline: _Skyline) -> None:
    leaves, sections = len(waiting.best_rank) // 2, len(skyline.stop) - 1
    for rank, record in enumerate(waiting.by_rank):
        waiting.best_rank[leaves + record], waiting.earliest_end[leaves + record] = rank, items.end[record]
    for node in range(leaves - 1, 0, -1):
        _refresh(waiting, node)
    _link(skyline, sections, 0)  # the run past the end is a wall of height _NONE, on both sides
    _link(skyline, 0, sections)
    _set_height(skyline, 0, 0)


@kernel
def _advance(items: Items, waiting: _Waiting, skyline: _Skyline, offsets: Ints, moves: int) -> bool:
    """Make some moves, and say whether every record is placed."""
    for _ in range(moves):
        if waiting.best_rank[1] == _NONE:
            return True
        run = skyline.lowest[1]
        stop, height = skyline.stop[run], skyline.height[run]
        rank = _best_inside(waiting, items.first_from[run], items.first_from[stop], stop)
        if rank == _NONE:
            begin, end, top = run, stop, min(skyline.height[skyline.previous[run]], skyline.height[stop])
        else:
            record = waiting.by_rank[rank]
            _remove(waiting, record)
            offsets[record] = height + -height % items.alignment[record]
            begin, end, top = items.begin[record], items.end[record], offsets[record] + items.size[record]
        _lift(skyline, run, begin, end, top)
    return False


@helper
def _remove(waiting: _Waiting, record: int) -> None:
    node = len(waiting.best_rank) // 2 + record
    waiting.best_rank[node] = waiting.earliest_end[node] = _NONE
    while node > 1:
        node >>= 1
        _refresh(waiting, node)


@helper
def _refresh(waiting: _Waiting, node: int) -> None:
    left, right = 2 * node, 2 * node + 1
    waiting.best_rank[node] = min(waiting.best_rank[left], waiting.best_rank[right])
    waiting.earliest_end[node] = min(waiting.earliest_end[left], waiting.earliest_end[right])


@helper
def _best_inside(waiting: _Waiting, low: int, high: int, stop: int) -> int:
    """The best rank among the waiting records from `low` up to `high` that end by section `stop`."""
    leaves, best = len(waiting.best_rank) // 2, _NONE
    depth = _stack_range(waiting.stack, leaves + low, leaves + high)
    while depth:
        depth -= 1
        node = waiting.stack[depth]
        if waiting.earliest_end[node] > stop or waiting.best_rank[node] >= best:
            continue
        if waiting.earliest_end[leaves + waiting.by_rank[waiting.best_rank[node]]] <= stop:
            best = waiting.best_rank[node]
        else:
            better = 2 * node + (waiting.best_rank[2 * node + 1] < waiting.best_rank[2 * node])
            waiting.stack[depth], waiting.stack[depth + 1] = better ^ 1, better
            depth += 2
    return best


@helper
def _stack_range(stack: Ints, low: int, high: int) -> int:
    """Push the nodes that cover exactly the leaves from `low` up to `high`, and return how many they are."""
    depth = 0
    while low < high:
        stack[depth] = low
        depth += low & 1
        stack[depth] = high - 1
        depth += high & 1
        low, high = (low + 1) >> 1, high >> 1
    return depth


@helper
def _lift(skyline: _Skyline, run: int, begin: int, end: int, top: int) -> None:
    """Raise the sections from `begin` up to `end`, all in one run, to the height `top`."""
    stop = skyline.stop[run]
    left = run if begin > run else skyline.previous[run]
    if end < stop:
        _link(skyline, end, stop)
        _set_height(skyline, end, skyline.height[run])
    elif skyline.height[stop] == top:
        end = skyline.stop[stop]
        _set_height(skyline, stop, _NONE)
    if skyline.height[left] == top:
        _link(skyline, left, end)
        _set_height(skyline, begin, _NONE)
    else:
        _link(skyline, left, begin)
        _link(skyline, begin, end)
        _set_height(skyline, begin, top)


@helper
def _link(skyline: _Skyline, run: int, following: int) -> None:
    skyline.stop[run], skyline.previous[following] = following, run


@helper
def _set_height(skyline: _Skyline, run: int, height: int) -> None:
    """A height of _NONE ends the run."""
    skyline.height[run] = height
    node = len(skyline.lowest) // 2 + run
    skyline.lowest[node] = run
    while node > 1:
        node >>= 1
        left, right = skyline.lowest[2 * node], skyline.lowest[2 * node + 1]
        winner = right if skyline.height[right] < skyline.height[left] else left
        if winner == skyline.lowest[node] and winner != run:
            return
        skyline.lowest[node] = winner
