"""Depth-first search for a plan within a capacity.

Each step takes a record in the lowest valley: either it is the lowest in its sections, or it is barred from that.
A valley with no candidate left is raised to its lower wall. A dead end comes with the range of sections that
explains it, and moves outside that range are taken back without trying their alternatives.
"""

import numpy as np

from tensorplan.kernel import helper, kernel
from tensorplan.strategies.search.offsets.board import (
    BAR,
    BARRED,
    FIRMLY_BARRED,
    NO_WALL,
    PLACE,
    RAISE,
    UNBAR,
    WAITING,
    Board,
    Ceiling,
    Pieces,
    Trail,
    lowest_offset,
    note,
    place,
    set_floor,
    undo,
    wall,
    with_walls,
)
from tensorplan.strategies.search.offsets.valleys import DEAD_END, NO_SECTION, Advice, Scratch, survey, unfillable_basin

PAUSED, FITS, CANNOT_FIT, GAVE_UP = range(4)

_STEPS_PER_MOVE = 100
_WASTE_PENALTY = 100.0  # above any priority: a record that would leave a gap goes last
_CERTAIN = 1000.0


@kernel
def dive(
    pieces: Pieces,
    ceiling: Ceiling,
    board: Board,
    trail: Trail,
    scratch: Scratch,
    advice: Advice,
    dead_ends: int,
    steps: int,
) -> tuple[int, int]:
    """Go on until `scratch.steps` reaches `steps`. Return the outcome, and how many more dead ends it may meet."""
    count = len(pieces.size)
    begin, end = 0, len(board.floor)  # the sections that changed last, or that explain a dead end
    while scratch.steps[0] < steps:
        scratch.steps[0] += _STEPS_PER_MOVE + count
        first = 0
        while first < count and board.offset[first] != WAITING:
            first += 1
        if first == count:
            return FITS, dead_ends
        if dead_ends <= 0 or trail.length[0] + count >= len(trail.kind):
            return GAVE_UP, 0
        failed, begin, end = _advance(pieces, ceiling, board, trail, scratch, advice, pieces.begin[first], begin, end)
        if failed != NO_SECTION:
            advice.trouble[failed] += 1
            dead_ends -= 1
            record = _jump_back(pieces, ceiling, board, trail, begin, end)
            if record == DEAD_END:
                return CANNOT_FIT, dead_ends
            begin, end = pieces.begin[record], pieces.end[record]
    return PAUSED, dead_ends


@helper
def _advance(
    pieces: Pieces,
    ceiling: Ceiling,
    board: Board,
    trail: Trail,
    scratch: Scratch,
    advice: Advice,
    start: int,
    changed_begin: int,
    changed_end: int,
) -> tuple[int, int, int]:
    """Make one move. Return the section at fault, if any, and the range that changed or explains the fault."""
    begin, end, count, least_waste = _lowest_valley(pieces, board, scratch, start, changed_begin, changed_end)
    if count == DEAD_END:
        return ((begin + end) // 2, *with_walls(board, begin, end))
    if count == 0:
        note(trail, RAISE, 0, begin, end, board.floor[begin])
        set_floor(board, begin, end, board.floor[begin] + least_waste)
        return NO_SECTION, begin, end
    section = _hardest_section(pieces, board, scratch, advice, begin, end, count, least_waste)
    record = _best_candidate(pieces, ceiling, board, scratch, advice, count, section)
    begin, end = pieces.begin[record], pieces.end[record]
    if not place(pieces, ceiling, board, trail, record):
        return section, begin, end
    for boundary, beside in ((begin, begin - 1), (end, end)):
        if wall(board, boundary, beside) < board.floor[begin]:
            failed, low, high = unfillable_basin(pieces, board, scratch, advice, beside, board.floor[begin])
            if failed != NO_SECTION:
                return (failed, *with_walls(board, low, high))
    return NO_SECTION, begin, end


@helper
def _lowest_valley(
    pieces: Pieces, board: Board, scratch: Scratch, start: int, changed_begin: int, changed_end: int
) -> tuple[int, int, int, int]:
    """The range and survey of the lowest valley, or of a dead one. Sides that are independent wait their turn."""
    lowest_floor, lowest, begin, is_done = NO_WALL, (start, start), start, False
    while not is_done:
        floor, end = board.floor[begin], begin + 1
        while wall(board, end, end) == floor:
            end += 1
        is_done = not board.crossing[end]
        if wall(board, begin, begin - 1) > floor < wall(board, end, end):
            if floor < lowest_floor:
                lowest_floor, lowest = floor, (begin, end)
            has_changed = begin <= changed_end and changed_begin <= end
            if has_changed and survey(pieces, board, scratch, begin, end)[0] == DEAD_END:
                return begin, end, DEAD_END, 0
        begin = end
    begin, end = lowest
    return (begin, end, *survey(pieces, board, scratch, begin, end))


@helper
def _hardest_section(
    pieces: Pieces, board: Board, scratch: Scratch, advice: Advice, begin: int, end: int, count: int, least_waste: int
) -> int:
    """The one with the fewest ways to go on, for the trouble that it has given."""
    for boundary in range(begin, end + 1):
        scratch.change[boundary] = 0
    for record in scratch.candidates[:count]:
        scratch.change[pieces.begin[record]] += 1
        scratch.change[pieces.end[record]] -= 1
    hardest, least_ease, covering = begin, np.inf, 0
    for section in range(begin, end):
        covering += scratch.change[section]
        ways = covering + (board.slack[section] >= least_waste)
        if covering and ways < least_ease * (1 + advice.trouble[section]):
            hardest, least_ease = section, ways / (1 + advice.trouble[section])
    return hardest


@helper
def _best_candidate(
    pieces: Pieces, ceiling: Ceiling, board: Board, scratch: Scratch, advice: Advice, count: int, section: int
) -> int:
    """By priority, with a point for each end that touches a wall and another if it is level with it."""
    floor, best, best_score = board.floor[section], 0, -np.inf
    for record in scratch.candidates[:count]:
        begin, end = pieces.begin[record], pieces.end[record]
        if begin <= section < end:
            left, right, top = wall(board, begin, begin - 1), wall(board, end, end), floor + pieces.size[record]
            score = advice.priority[record] + (left > floor) + (left == top) + (right > floor) + (right == top)
            if lowest_offset(pieces, record, floor) > floor:
                score -= _WASTE_PENALTY
            elif left == right == NO_WALL and ceiling.can_trade[record]:
                score += _CERTAIN
            if score > best_score:
                best, best_score = record, score
    return best


@helper
def _jump_back(pieces: Pieces, ceiling: Ceiling, board: Board, trail: Trail, low: int, high: int) -> int:
    """Undo moves up to a placement that the sections `low` to `high` depend on. Bar its record, and return it."""
    while trail.length[0]:
        move = undo(pieces, ceiling, board, trail)
        kind, record, begin, end = trail.kind[move], trail.record[move], trail.begin[move], trail.end[move]
        touched = (pieces.begin[record], pieces.end[record]) if kind == BAR else (begin, end)
        if kind == UNBAR or touched[1] <= low or high <= touched[0]:
            continue
        if kind == RAISE:
            begin, end = with_walls(board, begin, end)
        low, high = min(low, begin), max(high, end)
        if kind == PLACE:
            floor = board.floor[begin]
            is_firm = ceiling.can_trade[record] and lowest_offset(pieces, record, floor) == floor
            if not is_firm or board.crossing[begin] or board.crossing[end]:  # or nothing could ever unbar it
                note(trail, BAR, record, low, high, board.bar[record])
                board.bar[record] = FIRMLY_BARRED if is_firm else BARRED
                return int(record)
    return DEAD_END
