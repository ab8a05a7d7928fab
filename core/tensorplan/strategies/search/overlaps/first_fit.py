"""First fit with overlaps, in the order of the best plan's offsets, with the records at its top moved forward."""

import numpy as np

from tensorplan._support.integers import Ints
from tensorplan._support.jit import helper, kernel
from tensorplan.problem.plans import OffsetPlan
from tensorplan.problem.records import UNPINNED
from tensorplan.strategies.search.overlaps.conflicts import Conflicts
from tensorplan.strategies.search.portfolio import STEPS_PER_TURN, Incumbent, Turn

_STEPS_PER_PASS = 40_000
_TOP_SHARE = 0.25  # at most, of the way from the total down to the bound


class Refitting:
    """A solver. It keeps its own copy of the plan, which may change without getting smaller."""

    def __init__(self, conflicts: Conflicts, random: np.random.Generator) -> None:
        self._conflicts, self._random = conflicts, random
        self._plan: OffsetPlan | None = None
        self._order = self._offsets = np.zeros(0, np.int64)
        self._placed = 0

    def __call__(self, incumbent: Incumbent[OffsetPlan]) -> Turn[OffsetPlan]:
        plan = self._plan if self._plan and self._plan.total <= incumbent.plan.total else incumbent.plan
        steps = np.zeros(1, np.int64)
        while steps[0] < STEPS_PER_TURN and plan.total > incumbent.bound:
            if self._placed == len(self._order):
                self._begin(plan, incumbent.bound)
                steps += _STEPS_PER_PASS
            self._placed = _fit(self._conflicts, self._order, self._offsets, self._placed, steps, STEPS_PER_TURN)
            if self._placed == len(self._order) and (self._offsets + self._conflicts.size).max() <= plan.total:
                plan = OffsetPlan(plan.records, self._offsets)
            self._plan = plan
        return Turn(incumbent.with_plan(plan), int(steps[0]))

    def _begin(self, plan: OffsetPlan, bound: int) -> None:
        rank = plan.offsets.astype(float)
        if self._plan is not None:
            depth = self._random.random() * _TOP_SHARE * (plan.total - bound)
            is_on_top = rank + self._conflicts.size >= plan.total - depth
            rank[is_on_top] *= self._random.random(is_on_top.sum())
        self._order, self._offsets, self._placed = np.argsort(rank, kind="stable"), self._conflicts.pinned.copy(), 0


@kernel
def _fit(conflicts: Conflicts, order: Ints, offsets: Ints, placed: int, steps: Ints, most_steps: int) -> int:
    """Place the records from this place in the order on, and return how far that got."""
    while placed < len(order) and steps[0] < most_steps:
        if offsets[order[placed]] == UNPINNED:
            offsets[order[placed]] = _lowest_gap(conflicts, offsets, order[placed], steps)
        placed += 1
    return placed


@helper
def _lowest_gap(conflicts: Conflicts, offsets: Ints, record: int, steps: Ints) -> int:
    first, end = conflicts.first_arc[record], conflicts.first_arc[record + 1]
    offset, before = 0, -1
    while offset != before:
        before = offset
        steps[0] += 2 * (1 + end - first)
        for place in range(first, end):
            arc = conflicts.by_source[place]
            other = offsets[conflicts.target[arc]]
            if other != UNPINNED and -conflicts.gap[arc] < offset - other < conflicts.gap[arc ^ 1]:
                offset = other + conflicts.gap[arc ^ 1]
                offset += -offset % conflicts.alignment[record]
    return offset
