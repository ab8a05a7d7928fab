"""GREEDY_BY_BREADTH: settle the fullest tasks first, each record in the tightest object that is open to it."""

from typing import NamedTuple

import numpy as np

from tensorplan._support.integers import Ints
from tensorplan._support.jit import helper, kernel
from tensorplan.problem.plans import ObjectPlan
from tensorplan.problem.records import Records
from tensorplan.problem.spans import Spans
from tensorplan.strategies.context import StrategyContext
from tensorplan.strategies.delegate.object_intervals import ObjectIntervals, add_interval, free_interval


class _BreadthState(NamedTuple):
    size: Ints
    first: Ints
    last: Ints
    turn: Ints  # records of one turn are alive at one task
    object_ids: Ints
    object_sizes: Ints
    intervals: ObjectIntervals
    earlier_objects: Ints  # by turn, how many objects there were at its start; -1 before it


def greedy_by_breadth(records: Records, context: StrategyContext) -> ObjectPlan:
    """Upstream: GreedyByBreadthAssignment in greedy_by_breadth_assignment.cc."""
    count, turn = len(records), _turns(records)
    order = np.lexsort((-records.nbytes, turn))
    object_ids, object_sizes = np.zeros((2, count), np.int64)
    intervals = ObjectIntervals.for_records(count)
    earlier = np.full(turn.max(initial=0) + 1, -1)
    state = _BreadthState(
        records.nbytes, records.first, records.last, turn, object_ids, object_sizes, intervals, earlier
    )
    object_count = 0
    for start, stop in context.chunks(count, steps_each=count):
        object_count = _assign(state, order[start:stop], object_count)
    return ObjectPlan(records, object_ids)


def _turns(records: Records) -> Ints:
    """Rank the records by the broadest task that has them."""
    spans = Spans.at_every_change(records.first, records.last)
    broadest_first = np.argsort(-spans.sum_by_slot(records.nbytes), kind="stable")
    return -spans.max_by_record(-np.argsort(broadest_first))


@kernel
def _assign(state: _BreadthState, records: Ints, object_count: int) -> int:
    for record in records:
        if state.earlier_objects[state.turn[record]] < 0:
            state.earlier_objects[state.turn[record]] = object_count
        chosen = _tightest_open_object(state, record, object_count)
        object_count = max(object_count, chosen + 1)
        state.object_ids[record] = chosen
        state.object_sizes[chosen] = max(state.object_sizes[chosen], state.size[record])
        add_interval(state.intervals, chosen, state.first[record], state.last[record])
    return object_count


@helper
def _tightest_open_object(state: _BreadthState, record: int, object_count: int) -> int:
    """Return the smallest free object that is big enough, or else the largest, or else a new one."""
    best, best_key = object_count, (True, 0)
    for candidate in range(state.earlier_objects[state.turn[record]]):  # the later ones are in use at its task
        spare = state.object_sizes[candidate] - state.size[record]
        key = (spare < 0, abs(spare))
        if best == object_count or key < best_key:
            before, after = free_interval(state.intervals, candidate, state.first[record])
            if before < state.first[record] and state.last[record] < after:
                best, best_key = candidate, key
                if spare == 0:
                    break
    return best
