"""Decide whether records fit in a capacity, by searches that restart and learn from their dead ends."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tensorplan._support.integers import Ints, distinct_values, round_up
from tensorplan.problem.records import UNPINNED, Records, padding_unit
from tensorplan.problem.spans import Spans
from tensorplan.strategies.search.offsets.backjumping import CANNOT_FIT, backjumping_search
from tensorplan.strategies.search.offsets.search_state import FREE, WAITING, Ceiling, SearchItems, SearchState, Trail
from tensorplan.strategies.search.offsets.valleys import Heuristics, WorkArrays

_TRAIL_PER_RECORD = 64  # a search that needs more gives up
_STEPS_PER_RESTART, _RESTART_STEPS_PER_RECORD = 40_000, 30  # for setting one up in Python
_DEAD_ENDS_KEPT, _PROMOTION_KEPT = 0.85, 0.9  # from one restart to the next
_MUCH_SLACK = 0.05  # of the height
_PROMOTION = 0.2  # for the record that most often had no room
_LATE_PROMOTION = 0.25  # at most, for a record that ended near the top
_WEIGHT_RANGES = (1, 0, 0), (1, 0.6, 6)  # of the logarithms of length, size and alignment


@dataclass(frozen=True)
class Subproblem:
    """Some records of 1 byte or more, to be placed above a floor."""

    indices: Ints  # which they are, in the order of `items`
    items: SearchItems
    spans: Spans
    padding: Ints
    floor: Ints

    @classmethod
    def of(cls, records: Records, indices: Ints, spans: Spans, floor: Ints, unit: int) -> "Subproblem":
        """`spans` are those of the records at `indices`, and `floor` has a multiple of `unit` for each slot."""
        own = (column[indices] for column in (records.pinned, records.alignment, records.nbytes))
        columns = np.array([*own, spans.end, spans.begin])
        order = np.lexsort(columns)
        pinned, alignment, nbytes, end, begin = columns = columns.take(order, axis=1)
        is_twin = np.append(0, (columns[:, 1:] == columns[:, :-1]).all(axis=0))
        size, first_from = round_up(nbytes, unit), np.searchsorted(begin, np.arange(len(floor) + 1))
        pins = np.flatnonzero(pinned != UNPINNED)
        much_slack = _MUCH_SLACK * float((floor + spans.sum_by_slot(records.nbytes[indices])).max(initial=1))
        items = SearchItems(begin, end, size, alignment, pinned, is_twin, first_from, pins, unit, much_slack)
        return cls(indices[order], items, Spans(spans.tasks, begin, end), size - nbytes, floor)

    @classmethod
    def whole(cls, records: Records) -> "Subproblem":
        indices = np.flatnonzero(records.nbytes)
        spans = Spans.sections(records.first[indices], records.last[indices])
        return cls.of(records, indices, spans, np.zeros_like(spans.tasks), padding_unit(records))

    @cached_property
    def stacked(self) -> Ints:
        """Return each section's height if nothing were wasted."""
        return self.floor + self.spans.sum_by_slot(self.items.size)

    @cached_property
    def crossing(self) -> Ints:
        alive = self.spans.sum_by_slot(np.ones_like(self.padding))
        return np.append(alive - np.diff(self.items.first_from), 0)

    @cached_property
    def can_swap(self) -> Ints:
        """For each record, whether lifting others by its size would break no alignment and move no pin."""
        items = self.items
        keeps_alignment = items.size % math.lcm(*distinct_values(items.alignment)) == 0
        pins_before = np.append(0, np.cumsum(self.spans.sum_by_slot(1 * (items.pinned != UNPINNED))))
        return np.asarray(keeps_alignment & (pins_before[items.begin] == pins_before[items.end]), np.int64)


class RestartingSearch:
    """Call `restart`, and then `resume` for as long as that returns PAUSED."""

    def __init__(self, subproblem: Subproblem, random: np.random.Generator) -> None:
        self._subproblem, self._random = subproblem, random
        count, sections = len(subproblem.indices), len(subproblem.floor)
        kind, record, begin, end, before = np.empty((5, _TRAIL_PER_RECORD * count), np.int64)
        self._trail = Trail(kind, record, begin, end, before, length=np.zeros(1, np.int64))
        candidates, change = np.empty((2, max(count, sections + 1)), np.int64)
        from_left, from_right = np.empty((2, sections + 1))
        self._work = WorkArrays(candidates, from_left, from_right, change, steps=np.zeros(1, np.int64))
        self._heuristics = Heuristics(np.zeros(count), np.zeros(sections), np.zeros(count))
        self._promotion = np.zeros(count)
        self._traits = np.log(
            [subproblem.spans.end - subproblem.spans.begin, subproblem.items.size, subproblem.items.alignment]
        )

    @property
    def steps(self) -> int:
        """The work done so far. Unlike seconds, it is the same in every run."""
        return int(self._work.steps[0])

    def restart(self, capacity: int, dead_ends: int, best: Ints | None = None) -> None:
        subproblem, unit = self._subproblem, self._subproblem.items.unit
        height = capacity // unit * unit
        overhangs = 1 * (height + unit - subproblem.padding <= capacity)
        overhanging = subproblem.spans.sum_by_slot(overhangs)
        self._ceiling = Ceiling(height, overhangs, subproblem.can_swap & ~overhangs)
        self._state = SearchState(
            offset=np.full(len(overhangs), WAITING),
            bar=np.full(len(overhangs), FREE),
            floor=subproblem.floor.copy(),
            slack=height + unit * (overhanging > 0) - subproblem.stacked,
            overhanging=overhanging,
            crossing=subproblem.crossing.copy(),
        )
        self._is_overfull = self._state.slack.min() < 0
        self._trail.length[0], self._dead_ends = 0, dead_ends
        self._work.steps[0] += _STEPS_PER_RESTART + _RESTART_STEPS_PER_RECORD * len(overhangs)
        self._learn()

    def resume(self, until_steps: int) -> int:
        if self._is_overfull:
            return CANNOT_FIT
        state = (self._subproblem.items, self._ceiling, self._state, self._trail, self._work, self._heuristics)
        outcome, self._dead_ends = backjumping_search(*state, self._dead_ends, until_steps)
        return outcome

    def loosen(self, nbytes: int, dead_ends: int) -> None:
        """Go on from where the search stands, with more room. It can then prove nothing until the next restart."""
        self._state.slack[:] += nbytes
        self._is_overfull, self._dead_ends = self._state.slack.min() < 0, dead_ends

    def promote_above(self, height: int) -> None:
        """Favour in later restarts the records that now end above `height`, or have no place yet."""
        offset = self._state.offset
        is_late = (offset == WAITING) | (offset + self._subproblem.items.size > height)
        self._promotion += _LATE_PROMOTION * is_late * self._random.random(len(offset))

    def solution(self, others: Ints) -> Ints:
        """Call after FITS. Return the offsets `others`, with those of the subproblem's records replaced."""
        offsets = others.copy()
        offsets[self._subproblem.indices] = self._state.offset
        return offsets

    def _learn(self) -> None:
        """Set the next priorities.

        Long, large and strictly aligned records go first, and so do those that lately had no room.
        """
        priority, dead_ends_at, failures = self._heuristics
        self._promotion = _PROMOTION_KEPT * self._promotion + _PROMOTION * failures / max(failures.max(), 1)
        weights = self._random.uniform(*_WEIGHT_RANGES)
        priority[:] = self._promotion + self._random.random() * self._random.random(len(priority))
        priority += (weights[:, np.newaxis] * self._traits).sum(axis=0)
        dead_ends_at *= _DEAD_ENDS_KEPT
        failures[:] = 0
