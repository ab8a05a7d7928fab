"""Skyline passes with ever new rankings. Their cost suits problems of any size."""

from collections.abc import Callable

import numpy as np

from tensorplan.plans import OffsetPlan
from tensorplan.strategies.search.race import Standing
from tensorplan.strategies.skyline import Layout

_FRESH_SHARE = 0.3
_PATIENCE = 4  # passes without a gain before it returns to its best ranking


class Reranking:
    """Either a fresh blend of the records' traits, or the latest ranking with the records at the top promoted."""

    def __init__(self, layout: Callable[[], Layout], random: np.random.Generator, wanted: Callable[[], bool]) -> None:
        self._layout, self._random, self._wanted = layout, random, wanted
        self._best: tuple[OffsetPlan, np.ndarray] | None = None
        self._latest, self._failures = self._best, 0

    def __call__(self, standing: Standing[OffsetPlan]) -> Standing[OffsetPlan]:
        layout, random = self._layout(), self._random
        if self._latest is None or random.random() < _FRESH_SHARE:
            priority = self._blend(layout)
        else:
            plan, priority = self._latest
            too_high = layout.ends_above(plan, random.integers(standing.bound, max(plan.total, standing.bound + 1)))
            priority = priority + too_high * random.random(len(priority)) * random.exponential()
        passed = layout.one_pass((priority,), self._wanted)
        if passed is None:
            return standing
        self._latest, self._failures = (passed, priority), self._failures + 1
        if self._best is None or passed.total < self._best[0].total:
            self._best, self._failures = self._latest, 0
        elif self._failures % _PATIENCE == 0:
            self._latest = self._best
        return standing.with_plan(passed)

    def _blend(self, layout: Layout) -> np.ndarray:
        random = self._random
        length = np.log(layout.tasks if random.random() < 0.5 else layout.length)
        size, load, noise = random.random(3) * (random.random(3) < 0.7) * (1.5, 30, 1.5)
        crowding = layout.highest_load / layout.highest_load.max()
        return np.asarray(length + size * np.log(layout.size) + load * crowding + noise * random.random(len(length)))
