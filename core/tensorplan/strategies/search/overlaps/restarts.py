"""Decide whether records with overlaps fit in a capacity, by searches that restart and learn from their dead ends."""

import numpy as np

from tensorplan._support.integers import Ints, round_up
from tensorplan.problem.records import UNPINNED
from tensorplan.strategies.search.offsets.backjumping import CANNOT_FIT
from tensorplan.strategies.search.overlaps.conflicts import Conflicts
from tensorplan.strategies.search.overlaps.facts import GIVEN, OPEN, Facts, Trail, Work
from tensorplan.strategies.search.overlaps.ordering import UNGUIDED, Course, Reasons, ordering_search

_TRAIL_PER_PAIR, _TRAIL_PER_RECORD = 4, 500  # a search that needs more gives up
_STEPS_PER_RESTART, _RESTART_STEPS_PER_PAIR = 40_000, 60
_DEAD_ENDS_KEPT = 0.9  # older dead ends count for less at each restart
_SHARE_BY_TIME = _SHARE_GUIDED = 0.5


class RestartingOrdering:
    """Call `restart`, and then `resume` for as long as that returns PAUSED."""

    def __init__(self, conflicts: Conflicts, random: np.random.Generator) -> None:
        self._conflicts, self._random = conflicts, random
        count, pairs = len(conflicts.size), conflicts.pairs
        room = _TRAIL_PER_PAIR * pairs + _TRAIL_PER_RECORD * count
        fact, value_before, change_before, cause, other_cause, choices, pending, was_met = np.zeros((8, room), np.int64)
        self._trail = Trail(fact, value_before, change_before, cause, other_cause, _number())
        self._reasons = Reasons(choices, _number(), pending, was_met)
        self._dead_ends_at, self._steps = np.zeros(pairs), _number()
        self._smaller = np.minimum(conflicts.size[conflicts.source[::2]], conflicts.size[conflicts.target[::2]])
        # Some best plan has every record as low as it can go, and then its total is a multiple of this.
        amounts = (
            conflicts.size,
            conflicts.gap,
            conflicts.pinned.clip(min=0),
            conflicts.alignment[conflicts.alignment > 1],
        )
        self._grain = int(np.gcd.reduce(np.concatenate(amounts))) or 1

    @property
    def steps(self) -> int:
        return int(self._steps[0])

    def restart(self, capacity: int, dead_ends: int, best: Ints) -> None:
        conflicts, count = self._conflicts, len(self._conflicts.size)
        lowest, highest = conflicts.pinned.clip(min=0), capacity - conflicts.size
        highest -= highest % conflicts.alignment
        highest = np.where(conflicts.pinned == UNPINNED, highest, np.minimum(highest, conflicts.pinned))
        values = np.concatenate([lowest, highest, np.full(conflicts.pairs, OPEN)])
        self._facts = Facts(values, np.full(len(values), GIVEN))
        self._is_overfull, self._dead_ends = bool((lowest > highest).any()), dead_ends
        self._work = Work(np.arange(count), np.ones(count, np.int64), np.array([0, count]), _number(3), self._steps)
        self._course = Course(self._agenda(), self._guide(best), self._dead_ends_at, _number())
        self._trail.length[0] = self._reasons.length[0] = 0
        self._steps += _STEPS_PER_RESTART + _RESTART_STEPS_PER_PAIR * conflicts.pairs

    def resume(self, until_steps: int) -> int:
        if self._is_overfull:
            return CANNOT_FIT
        state = self._conflicts, self._facts, self._trail, self._work, self._course, self._reasons
        outcome, self._dead_ends = ordering_search(*state, self._dead_ends, until_steps)
        return outcome

    def solution(self, others: Ints) -> Ints:
        return self._facts.value[: len(others)].copy()

    def next_total_above(self, capacity: int) -> int:
        return round_up(capacity + 1, self._grain)

    def _agenda(self) -> Ints:
        """Pairs that led to dead ends come first, and then the others by size or by time."""
        self._dead_ends_at *= _DEAD_ENDS_KEPT
        noise = self._random.uniform(0.5, 1, (2, len(self._smaller)))
        is_by_time = self._random.random() < _SHARE_BY_TIME
        rank = np.zeros(len(self._smaller)) if is_by_time else self._smaller * noise[0]
        return np.lexsort((-rank, -noise[1] * self._dead_ends_at * self._smaller))

    def _guide(self, best: Ints) -> Ints:
        """Half of the searches try each pair first as the best plan has it."""
        conflicts = self._conflicts
        if self._random.random() >= _SHARE_GUIDED:
            return np.full(conflicts.pairs, UNGUIDED)
        arcs = np.arange(0, len(conflicts.source), 2)
        return arcs + (best[conflicts.source[arcs]] + conflicts.gap[arcs] > best[conflicts.target[arcs]])


def _number(count: int = 1) -> Ints:
    return np.zeros(count, np.int64)
