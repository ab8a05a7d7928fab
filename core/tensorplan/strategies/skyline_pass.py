"""One pass of the skyline: fill the block from the bottom, always at its lowest place.

The height filled so far is kept as runs of sections. The lowest run takes the best-ranked waiting record that
lies wholly inside it. If there is none, it is raised to its lower neighbour.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tensorplan.kernel import helper, kernel
from tensorplan.records import Ints
from tensorplan.spans import Spans
from tensorplan.strategies.effort import STEPS_PER_CALL

_NONE = np.iinfo(np.int64).max  # no record, and above every height, rank and section
_BEFORE_ALL = -1
_STEPS_PER_MOVE = 200


class Pins(NamedTuple):
    """Records that are in place before the pass, by offset."""

    begin: Ints
    end: Ints
    offset: Ints
    size: Ints


class Items(NamedTuple):
    """The records to place, of 1 byte or more, with lifetimes in sections.

    They are stored along a Z-order curve through (begin, end). Neighbours are then alike in both, which lets a
    search pass over whole stretches of them, however long the lifetimes are.
    """

    begin: Ints
    end: Ints
    size: Ints
    alignment: Ints
    place_of: Ints  # where each of the caller's records is stored
    first_from: Ints  # the records inside the sections a up to b are stored between first_from[a] and [b]

    @classmethod
    def arrange(cls, spans: Spans, size: Ints, alignment: Ints) -> "Items":
        spread = _spread_bits(np.arange(len(spans.tasks) + 1))
        curve = spread[spans.begin] << 1 | spread[spans.end]
        order = np.argsort(curve)
        first_from = np.searchsorted(curve[order], spread << 1 | spread)
        return cls(spans.begin[order], spans.end[order], size[order], alignment[order], np.argsort(order), first_from)


def _spread_bits(values: Ints) -> Ints:
    """Move bit k to bit 2k."""
    spread = np.zeros_like(values)
    for bit in range(int(values.max()).bit_length()):
        spread |= (values & 1 << bit) << bit
    return spread


class _Waiting(NamedTuple):
    """A binary tree with a leaf for each record. Node 1 is the root."""

    best_rank: Ints
    latest_begin: Ints
    earliest_end: Ints
    by_rank: Ints
    stack: Ints  # nodes that a query has yet to visit


class _Skyline(NamedTuple):
    """A run is named by its first section, and neighbours always differ in height."""

    stop: Ints  # where the next run begins
    previous: Ints
    height: Ints
    lowest: Ints  # a tournament tree with a leaf for each section: the lowest run below a node, leftmost on ties


def fill(items: Items, pins: Pins, by_rank: Ints, keep_going: Callable[[], bool]) -> Ints | None:
    """Each record's offset, given the records from best rank to worst; None if told to stop."""
    count, sections = len(by_rank), len(items.first_from) - 1
    best_rank, earliest_end = np.full((2, 2 << count.bit_length()), _NONE)
    latest_begin = np.full_like(best_rank, _BEFORE_ALL)
    waiting = _Waiting(best_rank, latest_begin, earliest_end, items.place_of[by_rank], stack=np.empty(256, np.int64))
    stop, previous, height = np.full((3, sections + 1), _NONE)
    skyline = _Skyline(stop, previous, height, lowest=np.full(2 << sections.bit_length(), sections))
    offsets = np.empty(count, np.int64)
    _start(items, waiting, skyline)
    while keep_going():
        if _advance(items, pins, waiting, skyline, offsets, STEPS_PER_CALL // (_STEPS_PER_MOVE + len(pins.size)) + 1):
            return offsets[items.place_of]
    return None


@kernel
def _start(items: Items, waiting: _Waiting, skyline: _Skyline) -> None:
    leaves, sections = len(waiting.best_rank) // 2, len(skyline.stop) - 1
    for rank, record in enumerate(waiting.by_rank):
        _set_node(waiting, leaves + record, rank, items.begin[record], items.end[record])
    for node in range(leaves - 1, 0, -1):
        _refresh(waiting, node)
    _link(skyline, sections, 0)  # the run past the end is a wall of height _NONE, on both sides
    _link(skyline, 0, sections)
    _set_height(skyline, 0, 0)


@kernel
def _advance(items: Items, pins: Pins, waiting: _Waiting, skyline: _Skyline, offsets: Ints, moves: int) -> bool:
    """Make some moves, and say whether every record is placed."""
    for _ in range(moves):
        if waiting.best_rank[1] == _NONE:
            return True
        run = skyline.lowest[1]
        stop, height = skyline.stop[run], skyline.height[run]
        rank = _best_inside(waiting, items, run, stop)
        if rank == _NONE:
            begin, end, top = run, stop, min(skyline.height[skyline.previous[run]], skyline.height[stop])
        else:
            record = waiting.by_rank[rank]
            _remove(waiting, record)
            offsets[record] = _lowest_offset(items, pins, record, height)
            begin, end, top = items.begin[record], items.end[record], offsets[record] + items.size[record]
        _lift(skyline, run, begin, end, top)
    return False


@helper
def _lowest_offset(items: Items, pins: Pins, record: int, height: int) -> int:
    """From `height` up, aligned and clear of the pins."""
    alignment = items.alignment[record]
    offset: int = height + -height % alignment
    for pin in range(len(pins.size)):
        if pins.offset[pin] >= offset + items.size[record]:
            break
        if pins.begin[pin] < items.end[record] and items.begin[record] < pins.end[pin]:
            pin_top = pins.offset[pin] + pins.size[pin]
            offset = max(offset, pin_top + -pin_top % alignment)
    return offset


@helper
def _set_node(waiting: _Waiting, node: int, rank: int, begin: int, end: int) -> None:
    waiting.best_rank[node], waiting.latest_begin[node], waiting.earliest_end[node] = rank, begin, end


@helper
def _remove(waiting: _Waiting, record: int) -> None:
    node = len(waiting.best_rank) // 2 + record
    _set_node(waiting, node, _NONE, _BEFORE_ALL, _NONE)
    while node > 1 and _refresh(waiting, node >> 1):
        node >>= 1


@helper
def _refresh(waiting: _Waiting, node: int) -> bool:
    """Sum up a node's children again, and say whether that changed it."""
    left, right = 2 * node, 2 * node + 1
    before = waiting.best_rank[node], waiting.latest_begin[node], waiting.earliest_end[node]
    rank = min(waiting.best_rank[left], waiting.best_rank[right])
    begin = max(waiting.latest_begin[left], waiting.latest_begin[right])
    end = min(waiting.earliest_end[left], waiting.earliest_end[right])
    _set_node(waiting, node, rank, begin, end)
    return (rank, begin, end) != before


@helper
def _best_inside(waiting: _Waiting, items: Items, run: int, stop: int) -> int:
    """The best rank among the waiting records that lie within the sections from `run` up to `stop`."""
    leaves, best = len(waiting.best_rank) // 2, _NONE
    depth = _stack_range(waiting.stack, leaves + items.first_from[run], leaves + items.first_from[stop])
    while depth:
        depth -= 1
        node = waiting.stack[depth]
        if waiting.best_rank[node] >= best or waiting.latest_begin[node] < run or waiting.earliest_end[node] > stop:
            continue
        record = waiting.by_rank[waiting.best_rank[node]]
        if run <= items.begin[record] and items.end[record] <= stop:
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
