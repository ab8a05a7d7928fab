"""What can go into the low places of the floor, and how to see early that nothing will do.

A valley is a level run of sections between higher walls. Only the records wholly inside it can lie below the
lower wall. A basin is the same with an uneven floor.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorplan.kernel import helper
from tensorplan.records import UNPINNED, Ints
from tensorplan.strategies.search.offsets.board import FREE, NO_WALL, WAITING, Board, Pieces, lowest_offset, wall

DEAD_END = -1
NO_SECTION = -1

_MOST_BASINS = 16  # further out they cost more than they prune


class Scratch(NamedTuple):
    candidates: Ints  # the records that can be the next in the valley surveyed last
    from_left: Ints  # by boundary: the valley's floor can be covered up to here
    from_right: Ints
    change: Ints  # by boundary: the steps of a sum over records
    steps: Ints  # one number: the work done


class Advice(NamedTuple):
    """What steers the search. It has no bearing on what is proven."""

    priority: NDArray[np.float64]  # by record
    trouble: NDArray[np.float64]  # by section: the dead ends met there
    blame: NDArray[np.float64]  # by record: how often it was left with no room


@helper
def survey(pieces: Pieces, board: Board, scratch: Scratch, begin: int, end: int) -> tuple[int, int]:
    """List a valley's candidates. Return their number or DEAD_END, and the least waste in a section they skip."""
    floor, rim = board.floor[begin], min(wall(board, begin, begin - 1), wall(board, end, end))
    count, least_waste, can_raise = 0, rim - floor, rim != NO_WALL
    for record in range(pieces.first_from[begin], pieces.first_from[end]):
        if board.offset[record] != WAITING or pieces.end[record] > end:
            continue
        if pieces.is_twin[record] and board.offset[record - 1] == WAITING:
            continue
        offset = lowest_offset(pieces, record, floor)
        top = offset + pieces.size[record]
        if board.bar[record] == FREE and _can_lie_at(pieces, board, record, offset):
            scratch.candidates[count] = record
            count += 1
            least_waste = min(least_waste, top - floor)
        elif top <= rim or UNPINNED < pieces.pinned[record] < rim:
            can_raise = False  # it could drop into the gap, which was tried already, or it would be buried
    scratch.steps[0] += (pieces.first_from[end] - pieces.first_from[begin]) * (1 + len(pieces.pins)) + 4 * (end - begin)
    if count == 0 and not can_raise:
        return DEAD_END, least_waste
    return _keep_those_that_tile(pieces, board, scratch, begin, end, count, least_waste), least_waste


@helper
def _can_lie_at(pieces: Pieces, board: Board, record: int, offset: int) -> bool:
    """With nothing beneath it but the floor: its sections can afford the gap, and no pin is in the way."""
    begin, end, top = pieces.begin[record], pieces.end[record], offset + pieces.size[record]
    gap = offset - board.floor[begin]
    if gap > 0:
        for section in range(begin, end):
            if board.slack[section] < gap:
                return False
    for pin in pieces.pins:
        together = pieces.begin[pin] < end and begin < pieces.end[pin]
        if together and pin != record and pieces.pinned[pin] < top and board.offset[pin] == WAITING:
            return False
    return not UNPINNED < pieces.pinned[record] < offset


@helper
def _keep_those_that_tile(
    pieces: Pieces, board: Board, scratch: Scratch, begin: int, end: int, count: int, least_waste: int
) -> int:
    """The lowest records lie side by side, and skip only sections that can afford it."""
    candidates, from_left, from_right = scratch.candidates, scratch.from_left, scratch.from_right
    for boundary in range(begin, end + 1):
        from_left[boundary], from_right[boundary] = boundary == begin, boundary == end
    place = 0
    for section in range(begin, end):
        from_left[section + 1] |= from_left[section] & (board.slack[section] >= least_waste)
        while place < count and pieces.begin[candidates[place]] == section:
            from_left[pieces.end[candidates[place]]] |= from_left[section]
            place += 1
    if not from_left[end]:
        return DEAD_END
    for section in range(end - 1, begin - 1, -1):
        from_right[section] = from_right[section + 1] & (board.slack[section] >= least_waste)
        while place > 0 and pieces.begin[candidates[place - 1]] == section:
            place -= 1
            from_right[section] |= from_right[pieces.end[candidates[place]]]
    kept = 0
    for place in range(count):
        record = candidates[place]
        candidates[kept] = record
        kept += from_left[pieces.begin[record]] & from_right[pieces.end[record]]
    return kept


@helper
def unfillable_basin(
    pieces: Pieces, board: Board, scratch: Scratch, advice: Advice, section: int, height: int
) -> tuple[int, int, int]:
    """Flood outwards from a section, up to `height`. Return a section that would waste too much, and its basin."""
    begin, end, level = section, section + 1, board.floor[section]
    for _ in range(_MOST_BASINS):
        while wall(board, begin, begin - 1) <= level:
            begin -= 1
        while wall(board, end, end) <= level:
            end += 1
        level = min(wall(board, begin, begin - 1), wall(board, end, end))
        if level > height:
            break
        short = _short_section(pieces, board, scratch, begin, end, level)
        if short != NO_SECTION:
            for record in range(pieces.first_from[short + 1]):
                is_outside = pieces.begin[record] < begin or pieces.end[record] > end
                advice.blame[record] += is_outside & (pieces.end[record] > short) & (board.offset[record] == WAITING)
            return short, begin, end
    return NO_SECTION, begin, end


@helper
def _short_section(pieces: Pieces, board: Board, scratch: Scratch, begin: int, end: int, rim: int) -> int:
    """A section that cannot reach the rim with all its slack and all the records inside the basin."""
    change = scratch.change
    for boundary in range(begin, end + 1):
        change[boundary] = 0
    for record in range(pieces.first_from[begin], pieces.first_from[end]):
        if board.offset[record] == WAITING and pieces.end[record] <= end:
            change[pieces.begin[record]] += pieces.size[record]
            change[pieces.end[record]] -= pieces.size[record]
    scratch.steps[0] += pieces.first_from[end] - pieces.first_from[begin] + end - begin
    inside = 0
    for section in range(begin, end):
        inside += change[section]
        if board.floor[section] + inside + board.slack[section] < rim:
            return section
    return NO_SECTION
