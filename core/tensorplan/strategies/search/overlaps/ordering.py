"""Does a plan fit in so many bytes? An exact search over which of two records lies lower.

Once orders are chosen, every record sinks as far as they allow, so a pair is ordered only if it collides. A dead end
undoes the latest choice among its reasons, and not the latest of all, so that a hard spot in a long model is settled
by itself.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorplan._support.integers import Ints
from tensorplan._support.jit import helper, kernel
from tensorplan.strategies.search.offsets.backjumping import CANNOT_FIT, FITS, GAVE_UP, PAUSED
from tensorplan.strategies.search.overlaps.conflicts import Conflicts
from tensorplan.strategies.search.overlaps.facts import (
    CHOSEN,
    CONSISTENT,
    FORCED,
    GIVEN,
    NO_ROOM,
    Facts,
    Trail,
    Work,
    enqueue,
    forget_latest,
    learn,
    order_of,
    propagate,
    room_in,
)

UNGUIDED = -1
_NONE = -1


class Course(NamedTuple):
    """What steers the search. It has no bearing on what is proven."""

    agenda: Ints  # the pairs, in the order in which to decide them
    guide: Ints  # by pair, the arc to try first, or UNGUIDED for the one that leaves more room
    dead_ends_at: NDArray[np.float64]  # by pair: how often it was the choice to undo
    place: Ints  # one number: where in the agenda the search stands


class Reasons(NamedTuple):
    choices: Ints  # for each FORCED change, the choices that it rests on, and then _NONE
    length: Ints  # one number
    pending: Ints  # the changes that tracing has met
    was_met: Ints  # by change


@kernel
def ordering_search(
    conflicts: Conflicts,
    facts: Facts,
    trail: Trail,
    work: Work,
    course: Course,
    reasons: Reasons,
    dead_ends: int,
    steps: int,
) -> tuple[int, int]:
    """Go on until `work.steps` reaches `steps`. Return the outcome, and how many more dead ends it may meet."""
    while work.steps[0] < steps:
        outcome = propagate(conflicts, facts, trail, work)
        if outcome == CONSISTENT:
            if not _choose(conflicts, facts, trail, work, course):
                return FITS, dead_ends
        elif outcome == NO_ROOM or dead_ends <= 0 or reasons.length[0] + trail.length[0] >= len(reasons.choices):
            return GAVE_UP, 0
        elif _jump_back(conflicts, facts, trail, work, course, reasons):
            dead_ends -= 1
        else:
            return CANNOT_FIT, dead_ends
    return PAUSED, dead_ends


@helper
def _choose(conflicts: Conflicts, facts: Facts, trail: Trail, work: Work, course: Course) -> bool:
    """Order the next pair that collides. Return False if none does."""
    count, place = len(course.agenda), course.place[0]
    for _ in range(count):
        arc = 2 * course.agenda[place]
        rise = facts.value[conflicts.target[arc]] - facts.value[conflicts.source[arc]]
        if -conflicts.gap[arc + 1] < rise < conflicts.gap[arc]:
            course.place[0] = place
            _order(conflicts, facts, trail, work, _promising(conflicts, facts, course, arc), CHOSEN, place)
            return True
        work.steps[0] += 2
        place = place + 1 if place + 1 < count else 0
    return False


@helper
def _promising(conflicts: Conflicts, facts: Facts, course: Course, arc: int) -> int:
    guided: int = course.guide[arc >> 1]
    if guided != UNGUIDED:
        return guided
    return arc if room_in(conflicts, facts, arc) >= room_in(conflicts, facts, arc + 1) else arc + 1


@helper
def _order(conflicts: Conflicts, facts: Facts, trail: Trail, work: Work, arc: int, cause: int, detail: int) -> None:
    learn(facts, trail, order_of(conflicts, arc), arc, cause, detail)
    enqueue(work, conflicts.source[arc])


@helper
def _jump_back(conflicts: Conflicts, facts: Facts, trail: Trail, work: Work, course: Course, reasons: Reasons) -> bool:
    """Undo the latest choice behind the dead end, and take its other order. Return False if no choice is behind it."""
    count, latest = _trace(trail, work, reasons), _NONE
    for change in reasons.pending[:count]:
        reasons.was_met[change] = 0
        if trail.cause[change] == CHOSEN:
            latest = max(latest, change)
    if latest == _NONE:
        return False
    arc, course.place[0] = facts.value[trail.fact[latest]], trail.other_cause[latest]
    course.dead_ends_at[arc >> 1] += 1
    work.steps[0] += 4 * count + 2 * (trail.length[0] - latest)
    while trail.length[0] > latest:
        forget_latest(facts, trail)
        if trail.cause[trail.length[0]] == FORCED:
            reasons.length[0] = trail.other_cause[trail.length[0]]
    start = reasons.length[0]
    for change in reasons.pending[:count]:
        if change < latest and trail.cause[change] == CHOSEN:
            _add_reason(reasons, change)
    _add_reason(reasons, _NONE)
    _order(conflicts, facts, trail, work, arc ^ 1, FORCED, start)
    return True


@helper
def _add_reason(reasons: Reasons, change: int) -> None:
    reasons.choices[reasons.length[0]] = change
    reasons.length[0] += 1


@helper
def _trace(trail: Trail, work: Work, reasons: Reasons) -> int:
    """List in `pending` every change that the dead end follows from, and return their number."""
    count = done = 0
    for change in work.blamed:
        count = _meet(reasons, change, count)
    while done < count:
        change, done = reasons.pending[done], done + 1
        if trail.cause[change] == FORCED:
            place = trail.other_cause[change]
            while reasons.choices[place] != _NONE:
                count, place = _meet(reasons, reasons.choices[place], count), place + 1
            work.steps[0] += place - trail.other_cause[change]
        elif trail.cause[change] != CHOSEN:
            count = _meet(reasons, trail.other_cause[change], _meet(reasons, trail.cause[change], count))
    return count


@helper
def _meet(reasons: Reasons, change: int, count: int) -> int:
    if change == GIVEN or reasons.was_met[change]:
        return count
    reasons.was_met[change], reasons.pending[count] = 1, change
    return count + 1
