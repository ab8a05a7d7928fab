"""Exact search on the whole problem. It alone can raise the lower bound."""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np

from tensorplan._support.integers import Ints, distinct_values, round_up
from tensorplan.problem.plans import OffsetPlan
from tensorplan.problem.records import UNPINNED, Records, padding_unit
from tensorplan.strategies.search.offsets.backjumping import CANNOT_FIT, FITS, GAVE_UP, PAUSED
from tensorplan.strategies.search.offsets.restarts import RestartingSearch, Subproblem
from tensorplan.strategies.search.portfolio import STEPS_PER_TURN, Incumbent, Turn, luby

_DEAD_ENDS_PER_RESTART = 100

Aim = Callable[[Incumbent[OffsetPlan], np.random.Generator], int]


def at_the_bound(incumbent: Incumbent[OffsetPlan], random: np.random.Generator) -> int:
    """Aim at the lower bound.

    With no slack the pruning is at its best, so this is often easier than a looser capacity.
    """
    return incumbent.bound


def below_the_best(incumbent: Incumbent[OffsetPlan], random: np.random.Generator) -> int:
    """Aim below the best plan: mostly just below, and at times far."""
    highest = incumbent.plan.total - 1
    return max(highest - int((highest - incumbent.bound) * random.random() ** 3), incumbent.bound)


class Decider(Protocol):
    """Decides whether the records fit in a capacity. After FITS it has a solution."""

    @property
    def steps(self) -> int: ...

    def restart(self, capacity: int, dead_ends: int, best: Ints) -> None: ...

    def resume(self, until_steps: int) -> int: ...

    def solution(self, others: Ints) -> Ints: ...

    def next_total_above(self, capacity: int) -> int:
        """Return the bound that follows from CANNOT_FIT, or 0 if none does."""


class ExactSearch:
    """A solver that tries one capacity after another, each for a while."""

    def __init__(self, search: Decider, aim: Aim, random: np.random.Generator) -> None:
        self._search, self._aim, self._random = search, aim, random
        self._patience = luby()
        self._capacity, self._outcome = 0, GAVE_UP

    def __call__(self, incumbent: Incumbent[OffsetPlan]) -> Turn[OffsetPlan]:
        started = self._search.steps
        return Turn(self._improved(incumbent, started + STEPS_PER_TURN), self._search.steps - started)

    def _improved(self, incumbent: Incumbent[OffsetPlan], until: int) -> Incumbent[OffsetPlan]:
        search, records = self._search, incumbent.plan.records
        while search.steps < until:
            if self._outcome != PAUSED or not incumbent.bound <= self._capacity < incumbent.plan.total:
                self._capacity = self._aim(incumbent, self._random)
                search.restart(self._capacity, _DEAD_ENDS_PER_RESTART * next(self._patience), incumbent.plan.offsets)
            self._outcome = search.resume(until)
            if self._outcome == FITS:
                return incumbent.with_plan(OffsetPlan(records, search.solution(records.pinned.clip(min=0))))
            if self._outcome == CANNOT_FIT:
                return incumbent.with_bound(search.next_total_above(self._capacity))
        return incumbent


class WholeSearch(RestartingSearch):
    """The Decider for records that must all stay apart."""

    def __init__(self, records: Records, random: np.random.Generator) -> None:
        super().__init__(Subproblem.whole(records), random)
        self._records, self._grain = records, _grain(records, padding_unit(records))

    def next_total_above(self, capacity: int) -> int:
        """A total is the end of some record, which starts at a multiple of the grain."""
        if len(self._records.overlaps):  # it has kept apart some that need not be
            return 0
        return capacity + 1 + int(((self._records.nbytes - capacity - 1) % self._grain).min())


def _grain(records: Records, unit: int) -> int:
    """Return the number that all offsets are multiples of, when every record lies as low as it can."""
    grain = int(np.gcd.reduce(np.append(round_up(records.nbytes, unit), records.pinned[records.pinned != UNPINNED])))
    alignments = distinct_values(records.alignment)
    return grain if all(grain % alignment == 0 for alignment in alignments) else math.gcd(grain, *alignments)
