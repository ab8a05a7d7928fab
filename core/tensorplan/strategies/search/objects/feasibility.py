"""Assign all records to a given set of objects, or find a few records that the objects cannot hold together."""

import math
from collections import Counter
from collections.abc import Generator
from typing import TypeVar

import numpy as np

from tensorplan._support.integers import Ints
from tensorplan.problem.records import Records
from tensorplan.strategies.context import STEPS_PER_CALL
from tensorplan.strategies.search.objects.assignment import NO_SHAPE, Assignment, ObjectShapes, SortedRecords, assign
from tensorplan.strategies.search.objects.boxes import Box, Boxes

_Result = TypeVar("_Result")
Work = Generator[int, None, _Result]  # it yields the steps that it has taken, and so can be paused

_STATES_REMEMBERED = 65_521  # a prime
_STEPS_PER_QUERY = 25_000  # in Python
_STEPS_TO_SHRINK = 2_000_000  # a smaller conflict is welcome, but not at any price
_CONFLICTS_KEPT = 8


class FeasibilityCheck:
    """Answers whether given objects can hold the records.

    Records are numbered by first task, except in `object_ids`.
    """

    def __init__(self, records: Records, boxes: Boxes, depth: int) -> None:
        count = len(records)
        self._births = births = np.argsort(records.first, kind="stable")
        self._records = SortedRecords(records.first[births], records.last[births], boxes.sides[births])
        self._largest_first = np.argsort(-records.nbytes[births], kind="stable")
        shape, alive_count = np.zeros((2, count), np.int64)
        visited = np.zeros((_STATES_REMEMBERED, depth + 2), np.int64)
        self._assignment = Assignment(shape, np.zeros((count, depth), np.int64), alive_count, visited)
        self._queries = 0
        self._conflicts: list[Ints] = []  # the latest first; objects that are much alike fail on the same records

    def conflict(self, objects: tuple[Box, ...]) -> Work[set[Box]]:
        """Return the boxes of some records that the objects cannot hold together; none if they can hold all."""
        shapes = _shapes(objects)
        for place, known in enumerate(self._conflicts):
            if (yield from self._is_impossible(known, shapes, _STEPS_TO_SHRINK)):
                self._conflicts.insert(0, self._conflicts.pop(place))
                return self._boxes_of(known)
        # Large records have few choices, so a conflict among them is cheap to find and dear to resolve.
        count = 0
        while count < len(self._largest_first):
            count = 2 * count + 8
            if (yield from self._is_impossible(self._largest_first[:count], shapes, math.inf)):
                conflict = yield from self._shrink(self._largest_first[:count], shapes)
                self._conflicts = [conflict, *self._conflicts[: _CONFLICTS_KEPT - 1]]
                return self._boxes_of(conflict)
        return set()

    def object_ids(self) -> Ints:
        """Return the assignment, after `conflict` has found none.

        Each record gets the first free object of its shape.
        """
        object_ids = np.empty_like(self._births)
        ids_of: dict[int, list[int]] = {}
        busy_until: list[int] = []
        for record, shape in enumerate(self._assignment.shape.tolist()):
            ids = ids_of.setdefault(shape, [])
            chosen = next(
                (object_id for object_id in ids if busy_until[object_id] < self._records.first[record]), len(busy_until)
            )
            if chosen == len(busy_until):
                ids.append(chosen)
                busy_until.append(0)
            object_ids[self._births[record]], busy_until[chosen] = chosen, self._records.last[record]
        return object_ids

    def _shrink(self, conflict: Ints, shapes: ObjectShapes) -> Work[Ints]:
        """Leave out ever shorter stretches, the small records first, as long as the rest is still impossible."""
        length = len(conflict)
        while length > 1:
            length = (length + 1) // 2
            for stop in range(len(conflict), 0, -length):
                rest = np.concatenate([conflict[: max(stop - length, 0)], conflict[stop:]])
                if (yield from self._is_impossible(rest, shapes, _STEPS_TO_SHRINK)):
                    conflict = rest
        return conflict

    def _is_impossible(self, chosen: Ints, shapes: ObjectShapes, most_steps: float) -> Work[bool]:
        """Say whether the objects are proven unable to hold the chosen records. It is False if the steps run out."""
        chosen = np.sort(chosen)
        records = SortedRecords(*(column[chosen] for column in self._records))
        self._queries += 1
        self._assignment.shape[0], record = NO_SHAPE, 0
        while 0 <= record < len(chosen) and most_steps > 0:
            record, steps_left = assign(records, shapes, self._assignment, self._queries, record, STEPS_PER_CALL)
            most_steps -= STEPS_PER_CALL
            yield _STEPS_PER_QUERY + STEPS_PER_CALL - steps_left
        return record < 0

    def _boxes_of(self, chosen: Ints) -> set[Box]:
        return set(map(tuple, self._records.sides[chosen].tolist()))


def _shapes(objects: tuple[Box, ...]) -> ObjectShapes:
    counts = Counter(sorted(objects, key=math.prod))
    return ObjectShapes(np.array(list(counts)), np.array(list(counts.values())))
