"""Exact search on a part that reaches the top, while everything beneath it stays where it is."""

import numpy as np

from tensorplan._support.integers import Ints, round_up
from tensorplan._support.jit import kernel
from tensorplan.problem.plans import OffsetPlan
from tensorplan.problem.records import Records, padding_unit
from tensorplan.problem.spans import Spans
from tensorplan.strategies.search.offsets.backjumping import FITS
from tensorplan.strategies.search.offsets.elastic import Dive
from tensorplan.strategies.search.offsets.restarts import RestartingSearch, Subproblem
from tensorplan.strategies.search.portfolio import STEPS_PER_TURN, Incumbent, Turn

_MOST_RECORDS = 1000
_DIVES, _RISES = 3, 10
_MOST_STEPS = 4 * STEPS_PER_TURN  # for one part
_SIDEWAYS_SHARE = 0.25  # of the attempts only rearrange a part, to give the later ones something new
_STEPS_PER_PART, _STEPS_PER_RECORD = 200_000, 50  # to cut one out


class NeighbourhoodSearch:
    """A solver that re-places parts of a plan.

    It keeps its own copy, since the total falls only when every peak is lowered.
    """

    def __init__(self, records: Records, random: np.random.Generator) -> None:
        self._records, self._random = records, random
        self._plan: OffsetPlan | None = None

    def __call__(self, incumbent: Incumbent[OffsetPlan]) -> Turn[OffsetPlan]:
        if self._plan is None or incumbent.plan.total < self._plan.total:
            self._plan = incumbent.plan
        steps = 0
        while steps < STEPS_PER_TURN and self._plan.total == incumbent.plan.total:
            steps += _STEPS_PER_PART + _STEPS_PER_RECORD * len(self._records)
            part = self._choose_part(self._plan)
            if len(part) <= _MOST_RECORDS:
                self._plan, work = self._replace(self._plan, part, incumbent.bound)
                steps += work
        return Turn(incumbent.with_plan(self._plan), steps)

    def _replace(self, plan: OffsetPlan, part: Ints, bound: int) -> tuple[OffsetPlan, int]:
        """Return the plan with the part placed anew if that worked, and the steps taken."""
        subproblem = self._subproblem(plan, part)
        search = RestartingSearch(subproblem, self._random)
        for _ in range(_DIVES):
            highest = plan.total - (self._random.random() > _SIDEWAYS_SHARE)
            lowest = min(highest, max(bound, int(subproblem.stacked.max())))
            if Dive(search, lowest, highest, _RISES).resume(_MOST_STEPS) == FITS:
                return OffsetPlan(self._records, search.solution(plan.offsets)), search.steps
        return plan, search.steps

    def _choose_part(self, plan: OffsetPlan) -> Ints:
        """Choose records around the highest one, to a random width and depth, together with all that rest on them."""
        records, random = self._records, self._random
        solid = np.flatnonzero(records.nbytes)
        highest = solid[np.argmax((plan.offsets + records.nbytes)[solid])]
        distance = np.maximum(records.first - records.last[highest], records.first[highest] - records.last)[solid]
        neighbours = int(min(len(solid), 2 * _MOST_RECORDS) ** random.uniform(0.5, 1)) - 1
        reach = max(np.partition(distance, neighbours)[neighbours], 0)
        near = np.sort(plan.offsets[solid[distance <= reach]])
        depth = min(len(near), _MOST_RECORDS) * random.uniform(0.1, 1.1)
        above = solid
        while True:
            lowest = min(near[max(len(near) - 1 - int(depth), 0)], plan.offsets[highest])
            above = above[plan.offsets[above] >= lowest]
            above = above[np.argsort(plan.offsets[above], kind="stable")]
            window = records.first[highest] - reach, records.last[highest] + reach
            part: Ints = above[: _keep_cone(above, records.first, records.last, *window)].copy()
            if len(part) <= _MOST_RECORDS or depth < 1:
                return part
            above, depth = part, depth / 2

    def _subproblem(self, plan: OffsetPlan, part: Ints) -> Subproblem:
        records, unit = self._records, padding_unit(self._records)
        spans = Spans.at_every_change(records.first[part], records.last[part])
        stays = (records.nbytes > 0) & (records.last >= spans.tasks[0]) & (records.first < spans.tasks[-1])
        stays[part] = False
        begin = np.searchsorted(spans.tasks, records.first[stays], side="right").clip(min=1) - 1
        beneath = Spans(spans.tasks, begin, np.searchsorted(spans.tasks, records.last[stays], side="right"))
        floor = beneath.max_by_slot(round_up((plan.offsets + records.nbytes)[stays], unit))
        is_used = spans.sum_by_slot(np.ones_like(part)) > 0
        return Subproblem.of(records, part, spans, floor * is_used, unit)


@kernel
def _keep_cone(by_offset: Ints, first: Ints, last: Ints, earliest: int, latest: int) -> int:
    """Move to the front the records alive in a window of tasks, which widens to each one's lifetime.

    Return their number.
    """
    count = 0
    for record in by_offset:
        if first[record] <= latest and earliest <= last[record]:
            earliest, latest = min(earliest, first[record]), max(latest, last[record])
            by_offset[count] = record
            count += 1
    return count
