"""Do these records fit in a capacity? Dives that start afresh, each steered by the failures of those before."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tensorplan.records import UNPINNED, Ints, Records, round_up
from tensorplan.spans import Spans
from tensorplan.strategies.search.offsets.board import FREE, WAITING, Board, Ceiling, Pieces, Trail
from tensorplan.strategies.search.offsets.dive import CANNOT_FIT, dive
from tensorplan.strategies.search.offsets.valleys import Advice, Scratch

_TRAIL_PER_RECORD = 64  # a dive that needs more gives up
_TROUBLE_KEPT, _PROMOTION_KEPT = 0.85, 0.9  # from one dive to the next
_PROMOTION = 0.2  # for the record blamed most in a dive
_WEIGHT_RANGES = (1, 0, 0), (1, 0.6, 6)  # of the logarithms of length, size and alignment


@dataclass(frozen=True)
class Puzzle:
    """Some records of 1 byte or more, to be placed above a floor."""

    indices: Ints  # which they are, in the order of `pieces`
    pieces: Pieces
    spans: Spans
    padding: Ints
    floor: Ints

    @classmethod
    def of(cls, records: Records, indices: Ints, spans: Spans, floor: Ints, unit: int) -> "Puzzle":
        """`spans` are those of the records at `indices`, and `floor` has a multiple of `unit` for each slot."""
        own = (column[indices] for column in (records.pinned, records.alignment, records.nbytes))
        columns = np.array([*own, spans.end, spans.begin])
        order = np.lexsort(columns)
        pinned, alignment, nbytes, end, begin = columns = columns.take(order, axis=1)
        is_twin = np.append(0, (columns[:, 1:] == columns[:, :-1]).all(axis=0))
        size, first_from = round_up(nbytes, unit), np.searchsorted(begin, np.arange(len(floor) + 1))
        pins = np.flatnonzero(pinned != UNPINNED)
        pieces = Pieces(begin, end, size, alignment, pinned, is_twin, first_from, pins, unit)
        return cls(indices[order], pieces, Spans(spans.tasks, begin, end), size - nbytes, floor)

    @cached_property
    def stacked(self) -> Ints:
        """Each section's height if nothing were wasted."""
        return self.floor + self.spans.sum_by_slot(self.pieces.size)

    @cached_property
    def crossing(self) -> Ints:
        alive = self.spans.sum_by_slot(np.ones_like(self.padding))
        return np.append(alive - np.diff(self.pieces.first_from), 0)

    @cached_property
    def can_trade(self) -> Ints:
        """Lifting other records by this one's size would break no alignment and move no pin."""
        pieces = self.pieces
        keeps_alignment = pieces.size % math.lcm(*np.unique(pieces.alignment).tolist()) == 0
        pins_before = np.append(0, np.cumsum(self.spans.sum_by_slot(1 * (pieces.pinned != UNPINNED))))
        return np.asarray(keeps_alignment & (pins_before[pieces.begin] == pins_before[pieces.end]), np.int64)


class Fitter:
    """Call `restart`, and then `resume` for as long as that returns PAUSED."""

    def __init__(self, puzzle: Puzzle, random: np.random.Generator) -> None:
        self._puzzle, self._random = puzzle, random
        count, sections = len(puzzle.indices), len(puzzle.floor)
        kind, record, begin, end, before = np.empty((5, _TRAIL_PER_RECORD * count), np.int64)
        self._trail = Trail(kind, record, begin, end, before, length=np.zeros(1, np.int64))
        candidates, from_left, from_right, change = np.empty((4, max(count, sections + 1)), np.int64)
        self._scratch = Scratch(candidates, from_left, from_right, change, steps=np.zeros(1, np.int64))
        self._advice = Advice(np.zeros(count), np.zeros(sections), np.zeros(count))
        self._promotion = np.zeros(count)
        self._traits = np.log([puzzle.spans.end - puzzle.spans.begin, puzzle.pieces.size, puzzle.pieces.alignment])

    @property
    def steps(self) -> int:
        """The work done so far. Unlike seconds, it is the same in every run."""
        return int(self._scratch.steps[0])

    def restart(self, capacity: int, dead_ends: int) -> None:
        puzzle, unit = self._puzzle, self._puzzle.pieces.unit
        height = capacity // unit * unit
        overhangs = 1 * (height + unit - puzzle.padding <= capacity)
        overhanging = puzzle.spans.sum_by_slot(overhangs)
        self._ceiling = Ceiling(height, overhangs, puzzle.can_trade & ~overhangs)
        self._board = Board(
            offset=np.full(len(overhangs), WAITING),
            bar=np.full(len(overhangs), FREE),
            floor=puzzle.floor.copy(),
            slack=height + unit * (overhanging > 0) - puzzle.stacked,
            overhanging=overhanging,
            crossing=puzzle.crossing.copy(),
        )
        self._is_overfull = self._board.slack.min() < 0
        self._trail.length[0], self._dead_ends = 0, dead_ends
        self._learn()

    def resume(self, until_steps: int) -> int:
        if self._is_overfull:
            return CANNOT_FIT
        state = (self._puzzle.pieces, self._ceiling, self._board, self._trail, self._scratch, self._advice)
        outcome, self._dead_ends = dive(*state, self._dead_ends, until_steps)
        return outcome

    def solution(self, others: Ints) -> Ints:
        """After FITS: the offsets `others`, with those of the puzzle's records replaced."""
        offsets = others.copy()
        offsets[self._puzzle.indices] = self._board.offset
        return offsets

    def _learn(self) -> None:
        """Long, large and strictly aligned records go first, and so do those that were lately left with no room."""
        priority, trouble, blame = self._advice
        self._promotion = _PROMOTION_KEPT * self._promotion + _PROMOTION * blame / max(blame.max(), 1)
        weights = self._random.uniform(*_WEIGHT_RANGES)
        priority[:] = self._promotion + self._random.random() * self._random.random(len(priority))
        priority += (weights[:, np.newaxis] * self._traits).sum(axis=0)
        trouble *= _TROUBLE_KEPT
        blame[:] = 0
