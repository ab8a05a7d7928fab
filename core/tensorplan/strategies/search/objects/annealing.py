"""Local search for objects: rounds of swaps that first tolerate some growth, and in the end none."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from tensorplan._support.errors import InputError
from tensorplan._support.integers import Ints
from tensorplan.problem.plans import ObjectPlan
from tensorplan.strategies.search.objects.boxes import Boxes
from tensorplan.strategies.search.objects.swaps import NO_RECORD, Clusters, Costs, ObjectLists, swap
from tensorplan.strategies.search.portfolio import STEPS_PER_TURN, Incumbent, Turn, luby

_STEPS_PER_RECORD = 30_000  # in the shortest round
_TOLERANCES = (0.02, 0.6)  # a round starts between these, times the mean bytes of an object
_MOST_RECORDS_AT_FULL_TOLERANCE = 500  # a larger problem has less time to cool down again
_STAGES_PER_TURN = 8
_SPARE_OBJECTS = 2
_STEPS_TO_READ_A_RECORD = 20


class Annealing:
    """A solver that anneals in rounds, each of which starts from the best plan."""

    def __init__(self, boxes: Boxes, random: np.random.Generator) -> None:
        self._boxes, self._random = boxes, random
        self._costs = Costs(float(boxes.cell_bytes), float(boxes.alignment), float(boxes.most_bytes))
        self._lengths = luby()
        self._round: Iterator[Ints] = iter(())

    def __call__(self, incumbent: Incumbent[ObjectPlan]) -> Turn[ObjectPlan]:
        if (object_ids := next(self._round, None)) is None:
            self._round = self._anneal(incumbent.plan)
            object_ids = next(self._round)
        with suppress(InputError):  # on its way, a round may pass the largest total that a plan can have
            is_used = np.bincount(object_ids) > 0
            incumbent = incumbent.with_plan(ObjectPlan(incumbent.plan.records, (np.cumsum(is_used) - 1)[object_ids]))
        return Turn(incumbent, STEPS_PER_TURN + _STEPS_TO_READ_A_RECORD * len(object_ids))

    def _anneal(self, plan: ObjectPlan) -> Iterator[Ints]:
        """Run one round, and yield the object ids after each turn."""
        count, random = len(plan.records), self._random
        lists = self._object_lists(plan)
        members, of_member, turned = np.empty((3, count), np.int64)
        clusters = Clusters(members, of_member, np.empty((count, 2, 3)), turned)
        turns = next(self._lengths) * (1 + _STEPS_PER_RECORD * count // STEPS_PER_TURN)
        start = np.exp(random.uniform(*np.log(_TOLERANCES))) * min(1, _MOST_RECORDS_AT_FULL_TOLERANCE / count) ** 2
        start *= plan.total / len(plan.object_bytes)
        for turn in range(turns):
            for stage in range(_STAGES_PER_TURN):
                left = 1 - (turn + (stage + 1) / _STAGES_PER_TURN) / turns
                seed = random.integers(1, 2**32, size=1)
                swap(lists, self._costs, clusters, float(start * left**3), seed, STEPS_PER_TURN // _STAGES_PER_TURN)
            yield lists.object_ids

    def _object_lists(self, plan: ObjectPlan) -> ObjectLists:
        records = plan.records
        object_ids = np.argsort(np.argsort(-plan.object_bytes, kind="stable"))[plan.object_ids]
        order = np.lexsort((records.first, object_ids))
        is_first = np.diff(object_ids[order], prepend=NO_RECORD) > 0
        following, earliest = (
            np.full(len(order), NO_RECORD),
            np.full(len(plan.object_bytes) + _SPARE_OBJECTS, NO_RECORD),
        )
        following[order[:-1]] = np.where(is_first[1:], NO_RECORD, order[1:])
        earliest[object_ids[order[is_first]]] = order[is_first]
        return ObjectLists(
            records.first, records.last, self._boxes.sides.astype(float), object_ids, following, earliest
        )
