"""What the search for an order knows, and why.

The facts are each record's lowest and highest offset, and each pair's order. Every change goes on a trail with the
two earlier changes that it follows from. So a dead end can be traced back to the choices that led to it.
"""

from typing import NamedTuple

from tensorplan._support.integers import Ints
from tensorplan._support.jit import helper
from tensorplan.strategies.search.overlaps.conflicts import Conflicts

OPEN = -1  # a pair that has no order yet; otherwise its fact is the arc that holds
# As a cause: none, for what holds from the start; a choice; and the only order that is left after a dead end.
GIVEN, CHOSEN, FORCED = -1, -2, -3
CONSISTENT, DEAD_END, NO_ROOM = range(3)


class Facts(NamedTuple):
    """The lowest offsets come first, then the highest, and then the orders."""

    value: Ints
    change: Ints  # the latest on the trail, or GIVEN


class Trail(NamedTuple):
    fact: Ints
    value_before: Ints
    change_before: Ints
    cause: Ints
    other_cause: Ints  # for CHOSEN, its place in the agenda; for FORCED, where its reasons begin
    length: Ints  # one number


class Work(NamedTuple):
    queue: Ints  # a ring of the records whose limits have changed
    is_queued: Ints
    ends: Ints  # of the queue: how many were taken, and how many were put
    blamed: Ints  # the three changes that contradict one another
    steps: Ints  # one number: the work done


@helper
def highest_of(conflicts: Conflicts, record: int) -> int:
    return len(conflicts.size) + record


@helper
def order_of(conflicts: Conflicts, arc: int) -> int:
    return 2 * len(conflicts.size) + (arc >> 1)


@helper
def learn(facts: Facts, trail: Trail, fact: int, value: int, cause: int, other_cause: int) -> None:
    change = trail.length[0]
    trail.fact[change], trail.cause[change], trail.other_cause[change] = fact, cause, other_cause
    trail.value_before[change], trail.change_before[change] = facts.value[fact], facts.change[fact]
    facts.value[fact], facts.change[fact] = value, change
    trail.length[0] += 1


@helper
def forget_latest(facts: Facts, trail: Trail) -> None:
    trail.length[0] -= 1
    change = trail.length[0]
    facts.value[trail.fact[change]] = trail.value_before[change]
    facts.change[trail.fact[change]] = trail.change_before[change]


@helper
def enqueue(work: Work, record: int) -> None:
    if not work.is_queued[record]:
        work.is_queued[record] = 1
        work.queue[work.ends[1] % len(work.queue)] = record
        work.ends[1] += 1


@helper
def propagate(conflicts: Conflicts, facts: Facts, trail: Trail, work: Work) -> int:
    """Pass the queued records' limits on to their neighbours. The queue ends empty, whatever the outcome."""
    outcome = CONSISTENT
    while work.ends[0] < work.ends[1]:
        record = work.queue[work.ends[0] % len(work.queue)]
        work.ends[0] += 1
        work.is_queued[record] = 0
        if outcome == CONSISTENT:
            outcome = _revise(conflicts, facts, trail, work, record)
    return outcome


@helper
def _revise(conflicts: Conflicts, facts: Facts, trail: Trail, work: Work, record: int) -> int:
    first, end = conflicts.first_arc[record], conflicts.first_arc[record + 1]
    work.steps[0] += 3 * (2 + end - first)
    if trail.length[0] + 3 * (end - first) + 2 > len(trail.fact):
        return NO_ROOM
    for place in range(first, end):
        arc = conflicts.by_source[place]
        if facts.value[order_of(conflicts, arc)] == OPEN:
            if _has_no_room(conflicts, facts, arc):
                _rule_out(conflicts, facts, trail, arc)
            elif _has_no_room(conflicts, facts, arc ^ 1):
                _rule_out(conflicts, facts, trail, arc ^ 1)
            else:
                continue
        if not _push_apart(conflicts, facts, trail, work, facts.value[order_of(conflicts, arc)]):
            return DEAD_END
    return CONSISTENT


@helper
def room_in(conflicts: Conflicts, facts: Facts, arc: int) -> int:
    """Return the bytes to spare if the arc holds."""
    ceiling: int = facts.value[highest_of(conflicts, conflicts.target[arc])]
    return int(ceiling - facts.value[conflicts.source[arc]] - conflicts.gap[arc])


@helper
def _has_no_room(conflicts: Conflicts, facts: Facts, arc: int) -> bool:
    return room_in(conflicts, facts, arc) < 0


@helper
def _rule_out(conflicts: Conflicts, facts: Facts, trail: Trail, arc: int) -> None:
    floor, ceiling = conflicts.source[arc], highest_of(conflicts, conflicts.target[arc])
    learn(facts, trail, order_of(conflicts, arc), arc ^ 1, facts.change[floor], facts.change[ceiling])


@helper
def _push_apart(conflicts: Conflicts, facts: Facts, trail: Trail, work: Work, arc: int) -> bool:
    """Tighten the limits of an ordered pair, and say whether it has room."""
    lower, upper, gap = conflicts.source[arc], conflicts.target[arc], conflicts.gap[arc]
    why, why_floor = facts.change[order_of(conflicts, arc)], facts.change[lower]
    why_ceiling = facts.change[highest_of(conflicts, upper)]
    floor, ceiling = facts.value[lower] + gap, facts.value[highest_of(conflicts, upper)] - gap
    if facts.value[lower] > ceiling:
        work.blamed[0], work.blamed[1], work.blamed[2] = why, why_floor, why_ceiling
        return False
    if floor > facts.value[upper]:
        learn(facts, trail, upper, floor + -floor % conflicts.alignment[upper], why, why_floor)
        enqueue(work, upper)
    if ceiling < facts.value[highest_of(conflicts, lower)]:
        aligned = ceiling - ceiling % conflicts.alignment[lower]
        learn(facts, trail, highest_of(conflicts, lower), aligned, why, why_ceiling)
        enqueue(work, lower)
    return True
