"""Exact search for objects: grow them from sizes that every plan needs, the cheapest set first.

If a set of objects cannot hold some records together, then in any plan whose objects cover the set, one of those
records lies in an object that grew for it, or in a further one. Those growths are the set's successors. So the
cheapest set not yet refuted is a lower bound, and the first that holds all records is optimal.
"""

from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import zip_longest

import numpy as np

from tensorplan._support.integers import round_up
from tensorplan.problem.bounds import live_bytes, positional_maxima, task_profile
from tensorplan.problem.plans import ObjectPlan
from tensorplan.problem.records import Records, SizeKind
from tensorplan.strategies.search.objects.boxes import Box, Boxes
from tensorplan.strategies.search.objects.feasibility import FeasibilityCheck, Work
from tensorplan.strategies.search.portfolio import STEPS_PER_TURN, Incumbent, Turn

_STEPS_PER_GROWTH = 8_000
_MOST_SETS = 500_000  # a few hundred megabytes

_Objects = tuple[Box, ...]  # sorted


class Growth:
    def __init__(self, records: Records, boxes: Boxes) -> None:
        self._records, self._boxes = records, boxes
        maxima = positional_maxima(records)
        self._maxima: list[int] = round_up(maxima, boxes.alignment).tolist()
        if records.kind is SizeKind.BYTES:
            needed = [(size, 1, 1) for size in maxima.tolist()]
        else:
            tasks, alive = live_bytes(records)
            needed = list(map(tuple, boxes.sides[task_profile(records, tasks[np.argmax(alive)])].tolist()))
        self._work = self._search(tuple(sorted(needed)))

    def __call__(self, incumbent: Incumbent[ObjectPlan]) -> Turn[ObjectPlan]:
        self._incumbent, steps = incumbent, 0
        while steps < STEPS_PER_TURN and self._incumbent.bound < self._incumbent.plan.total:
            steps += next(self._work, STEPS_PER_TURN)
        return Turn(self._incumbent, steps)

    def _search(self, needed: _Objects) -> Work[None]:
        feasibility = FeasibilityCheck(self._records, self._boxes, depth=len(self._maxima))
        queue, seen = [(self._least_total(needed), needed)], {needed}
        while queue and queue[0][0] < self._incumbent.plan.total:
            least_total, objects = heappop(queue)
            self._incumbent = self._incumbent.with_bound(least_total)
            if len(seen) > _MOST_SETS:
                return
            conflict = yield from feasibility.conflict(objects)
            if not conflict:
                self._incumbent = self._incumbent.with_plan(ObjectPlan(self._records, feasibility.object_ids()))
                return
            for grown in self._growths(objects, conflict):
                if grown not in seen and (total := self._least_total(grown)) < self._incumbent.plan.total:
                    seen.add(grown)
                    heappush(queue, (total, grown))
                yield _STEPS_PER_GROWTH
        self._incumbent = self._incumbent.with_bound(self._incumbent.plan.total)

    def _growths(self, objects: _Objects, conflict: set[Box]) -> Iterator[_Objects]:
        for box in _least(conflict):
            yield tuple(sorted((*objects, box)))
        for box in sorted(set(objects)):
            place = objects.index(box)
            for grown in _least({_cover(box, other) for other in conflict} - {box}):
                if self._boxes.nbytes(grown) <= self._boxes.most_bytes:
                    yield tuple(sorted((*objects[:place], grown, *objects[place + 1 :])))

    def _least_total(self, objects: _Objects) -> int:
        """Return a bound for plans that cover these objects.

        The k-th largest object is at least the k-th positional maximum.
        """
        nbytes = sorted(map(self._boxes.nbytes, objects), reverse=True)
        return sum(map(max, zip_longest(nbytes, self._maxima, fillvalue=0)))


def _cover(one: Box, other: Box) -> Box:
    return max(one[0], other[0]), max(one[1], other[1]), max(one[2], other[2])


def _least(boxes: set[Box]) -> list[Box]:
    """Return the boxes that cover no other. The rest can be reached from them by growing."""
    least: list[Box] = []
    for box in sorted(boxes):
        if not any(_cover(box, smaller) == box for smaller in least):
            least.append(box)
    return least
