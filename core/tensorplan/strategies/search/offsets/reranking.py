"""Skyline passes with ever new rankings. Their cost suits problems of any size."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from tensorplan.problem.plans import OffsetPlan
from tensorplan.strategies.search.portfolio import STEPS_PER_TURN, Incumbent, Turn
from tensorplan.strategies.skyline import Passes

_FRESH_SHARE = 0.5
_PATIENCE = 4  # passes without a gain before it returns to its best ranking
# Beside the logarithm of the length: the ranges of the weights of that of the size, of the load, and of chance.
_LOG_WEIGHT_RANGES = np.log([(0.1, 1, 0.02), (1.5, 300, 1)])

_Priority = NDArray[np.float64]


class Reranking:
    """A solver that tries skyline passes with a new blend of traits, or with the highest records of the last pass
    promoted.
    """

    def __init__(self, passes: Callable[[], Passes], wanted: Callable[[], bool], random: np.random.Generator) -> None:
        self._passes, self._wanted, self._random = passes, wanted, random
        self._best: tuple[OffsetPlan, _Priority] | None = None
        self._latest: tuple[OffsetPlan, _Priority] | None = None
        self._failures = 0

    def __call__(self, incumbent: Incumbent[OffsetPlan]) -> Turn[OffsetPlan]:
        passes = self._passes()
        count = 1 + STEPS_PER_TURN // passes.steps
        for _ in range(count):
            priority = self._next_priority(passes, incumbent.bound)
            if (plan := passes.one_pass((priority,), self._wanted)) is None:
                break
            self._remember(plan, priority)
            incumbent = incumbent.with_plan(plan)
        return Turn(incumbent, count * passes.steps)

    def _next_priority(self, passes: Passes, bound: int) -> _Priority:
        random, count = self._random, len(passes.size)
        if self._latest is not None and random.random() > _FRESH_SHARE:
            plan, priority = self._latest
            too_high = passes.ends_above(plan, int(random.integers(bound, max(plan.total, bound + 1))))
            return priority + too_high * random.random(count) * random.exponential()
        length = passes.tasks if random.random() < 0.5 else passes.length
        load = passes.highest_load / passes.highest_load.max(initial=1)
        by_size, by_load, by_chance = np.exp(random.uniform(*_LOG_WEIGHT_RANGES))
        blend = np.log(length) + by_size * np.log(passes.size) + by_load * load + by_chance * random.random(count)
        return np.asarray(blend)

    def _remember(self, plan: OffsetPlan, priority: _Priority) -> None:
        self._latest, self._failures = (plan, priority), self._failures + 1
        if self._best is None or plan.total < self._best[0].total:
            self._best, self._failures = self._latest, 0
        elif self._failures % _PATIENCE == 0:
            self._latest = self._best
