"""Depth-first search under a ceiling that gives way.

A loose capacity prunes little, so the search wastes room near the bottom and fails near the top. Starting from the
tightest capacity, and adding room only where the search is stuck, keeps the waste for the places that need it.
"""

import numpy as np

from tensorplan.problem.plans import OffsetPlan
from tensorplan.problem.records import Records
from tensorplan.strategies.search.offsets.backjumping import FITS, GAVE_UP, PAUSED
from tensorplan.strategies.search.offsets.restarts import RestartingSearch, Subproblem
from tensorplan.strategies.search.portfolio import STEPS_PER_TURN, Incumbent, Turn

_RISES = 30  # from the lower bound to the best total
_DEAD_ENDS_PER_RISE = 20
_LATE_FROM = 0.9  # of the first capacity: a record that ends higher goes earlier next time


class Dive:
    """One attempt, from a capacity of `lowest` up to `highest` in equal rises."""

    def __init__(self, search: RestartingSearch, lowest: int, highest: int, rises: int) -> None:
        self._search, self._lowest, self._highest = search, lowest, highest
        self._capacity, self._rise = lowest, -(-(highest - lowest) // rises)
        search.restart(lowest, _DEAD_ENDS_PER_RISE)

    def resume(self, until_steps: int) -> int:
        """Return FITS, GAVE_UP or PAUSED. A dive proves nothing."""
        search = self._search
        while (outcome := search.resume(until_steps)) not in (FITS, PAUSED) and self._capacity < self._highest:
            rise = min(self._rise, self._highest - self._capacity)
            self._capacity += rise
            search.loosen(rise, _DEAD_ENDS_PER_RISE)
        if outcome == PAUSED:
            return PAUSED
        search.promote_above(int(self._lowest * _LATE_FROM))
        return FITS if outcome == FITS else GAVE_UP


class ElasticSearch:
    """A solver that dives on the whole problem."""

    def __init__(self, records: Records, random: np.random.Generator) -> None:
        self._records, self._search = records, RestartingSearch(Subproblem.whole(records), random)
        self._dive: Dive | None = None

    def __call__(self, incumbent: Incumbent[OffsetPlan]) -> Turn[OffsetPlan]:
        search, started, outcome = self._search, self._search.steps, PAUSED
        while search.steps < started + STEPS_PER_TURN and outcome != FITS:
            self._dive = self._dive or Dive(search, incumbent.bound, incumbent.plan.total - 1, _RISES)
            outcome = self._dive.resume(started + STEPS_PER_TURN)
            if outcome != PAUSED:
                self._dive = None
        if outcome == FITS:
            incumbent = incumbent.with_plan(
                OffsetPlan(self._records, search.solution(self._records.pinned.clip(min=0)))
            )
        return Turn(incumbent, search.steps - started)
