"""GREEDY_BY_SIZE for objects: large records first, each in the object that is used nearest to it in time.

Every waiting record has a nearest object. Ties depend on the order in which those changed, so they are kept up
to date after every placement, as upstream does. Only records inside the free interval that was just split
can be affected, and with records in order of birth those are one stretch of the arrays. A new object affects
only those that end before its record or begin after it, so records that are all alive at once take linear time.
"""

from typing import NamedTuple

import numpy as np

from tensorplan._support.integers import Ints
from tensorplan._support.jit import helper, kernel
from tensorplan.problem.bounds import positional_maxima
from tensorplan.problem.plans import ObjectPlan
from tensorplan.problem.records import Records
from tensorplan.strategies.context import STEPS_PER_CALL, StrategyContext
from tensorplan.strategies.delegate.object_intervals import (
    NO_TASK_AFTER,
    NO_TASK_BEFORE,
    ObjectIntervals,
    add_interval,
    free_interval,
)
from tensorplan.strategies.shifting import push_front

_NONE = -1
_FAR = np.iinfo(np.int64).max


class _SizeState(NamedTuple):
    """The strategy's arrays. Records are numbered by their first task."""

    first: Ints
    last: Ints
    rank: Ints  # how many positional maxima are at least as large
    queue: Ints  # the placed records, then the waiting ones by size descending and index
    object_ids: Ints  # _NONE while waiting
    nearest_object: Ints
    distance: Ints  # in tasks, to the nearest object
    displaced: Ints  # a stack of records whose nearest object is no longer free for them
    intervals: ObjectIntervals
    by_death: Ints  # the records in order of their last tasks
    has_near: Ints  # by rank, whether any record of it has had a nearest object


def greedy_by_size(records: Records, context: StrategyContext) -> ObjectPlan:
    """Upstream: GreedyBySizeDistPriorityAssignment in greedy_by_size_assignment.cc."""
    count = len(records)
    births = np.argsort(records.first)
    sizes = records.nbytes[births]
    state = _SizeState(
        first=records.first[births],
        last=records.last[births],
        rank=np.searchsorted(-positional_maxima(records), -sizes, side="right"),
        queue=np.lexsort((births, -sizes)),
        object_ids=np.full(count, _NONE),
        nearest_object=np.full(count, _NONE),
        distance=np.full(count, _FAR),
        displaced=np.empty(count, np.int64),
        intervals=ObjectIntervals.for_records(count),
        by_death=np.argsort(records.last[births]),
        has_near=np.zeros(count + 1, np.int64),
    )
    placed = object_count = displaced = 0
    while placed < count:
        context.checkpoint(placed, count)
        placed, object_count, displaced = _advance(state, placed, object_count, displaced, STEPS_PER_CALL)
    return ObjectPlan(records, state.object_ids[np.argsort(births)])


@kernel
def _advance(state: _SizeState, placed: int, object_count: int, displaced: int, steps: int) -> tuple[int, int, int]:
    while placed < len(state.queue) and steps > 0:
        if displaced:
            displaced -= 1
            _choose_afresh(state, state.displaced[displaced], object_count)
            steps -= object_count
            continue
        record = _take_next(state, placed)
        if state.nearest_object[record] == _NONE:
            state.nearest_object[record] = object_count
            object_count += 1
            _open_object(state, record)
        else:
            displaced = _place(state, record, state.nearest_object[record])
        placed += 1
        steps -= len(state.queue)
    return placed, object_count, displaced


@helper
def _take_next(state: _SizeState, placed: int) -> int:
    """Of the waiting records of lowest rank, move the one that is nearest to an object to the front, and return it."""
    queue, best = state.queue, placed
    for place in range(placed + 1, len(queue) if state.has_near[state.rank[queue[placed]]] else 0):
        if state.rank[queue[place]] != state.rank[queue[placed]] or state.distance[queue[best]] == 1:
            break
        if state.distance[queue[place]] < state.distance[queue[best]]:
            best = place
    record: int = queue[best]
    push_front(queue[placed : best + 1], record)
    return record


@helper
def _open_object(state: _SizeState, record: int) -> None:
    """Assign the record to a new object, which is free for every record that is not alive beside it."""
    chosen, first, last = state.nearest_object[record], state.first[record], state.last[record]
    add_interval(state.intervals, chosen, first, last)
    state.object_ids[record] = chosen
    for other in state.by_death:
        if state.last[other] >= first:
            break
        _offer(state, other, chosen, first - state.last[other])
    for other in range(len(state.first) - 1, -1, -1):
        if state.first[other] <= last:
            break
        _offer(state, other, chosen, state.first[other] - last)


@helper
def _offer(state: _SizeState, record: int, chosen: int, distance: int) -> None:
    if state.object_ids[record] == _NONE and distance < state.distance[record]:
        state.nearest_object[record], state.distance[record] = chosen, distance
        state.has_near[state.rank[record]] = 1


@helper
def _place(state: _SizeState, record: int, chosen: int) -> int:
    """Assign the record, update the others' nearest objects, and return how many of them lost theirs."""
    first, last = state.first[record], state.last[record]
    before, after = free_interval(state.intervals, chosen, first)
    add_interval(state.intervals, chosen, first, last)
    state.object_ids[record] = chosen
    other, displaced = record, 0
    while other > 0 and state.first[other - 1] > before:
        other -= 1
    while other < len(state.first) and state.first[other] < after:
        if state.object_ids[other] == _NONE and state.last[other] < after:
            distance = max(state.first[other] - last, first - state.last[other])
            if distance > 0:
                _offer(state, other, chosen, distance)
            elif state.nearest_object[other] == chosen:
                state.displaced[displaced] = other
                displaced += 1
        other += 1
    return displaced


@helper
def _choose_afresh(state: _SizeState, record: int, object_count: int) -> None:
    """Find the record's nearest free object again. On a tie it is the one of lowest id."""
    first, last = state.first[record], state.last[record]
    nearest_object, least = _NONE, _FAR
    for candidate in range(object_count):
        before, after = free_interval(state.intervals, candidate, first)
        since = _FAR if before == NO_TASK_BEFORE else first - before
        until = _FAR if after == NO_TASK_AFTER else after - last
        if 0 < min(since, until) < least:
            nearest_object, least = candidate, min(since, until)
    state.nearest_object[record], state.distance[record] = nearest_object, least
