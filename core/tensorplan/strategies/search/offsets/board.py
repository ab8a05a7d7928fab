"""The exact search's state, and the moves that change it. The block is filled from the bottom."""

from typing import NamedTuple

import numpy as np

from tensorplan.kernel import helper
from tensorplan.records import Ints

WAITING = -1
NO_WALL = np.iinfo(np.int64).max

# Why a waiting record cannot be the lowest in its sections: the search has tried that, and found no plan.
FREE = 0
BARRED = 1  # until any record is placed beneath it
# Records within its own sections could trade places with it, so they do not help: it needs one that sticks out.
FIRMLY_BARRED = 2

PLACE, RAISE, BAR, UNBAR = range(4)


class Pieces(NamedTuple):
    """The records to place, in order of `begin`, with lifetimes in sections."""

    begin: Ints
    end: Ints
    size: Ints  # 1 or more, and padded to the unit
    alignment: Ints
    pinned: Ints
    is_twin: Ints  # just like the record before it, which may therefore always go first
    first_from: Ints  # for each section, the first record that begins there or later
    pins: Ints  # the pinned records
    unit: int  # every alignment is a multiple of this


class Ceiling(NamedTuple):
    """The capacity in padded sizes. The top record needs no padding, so some may end one unit higher."""

    height: int
    overhangs: Ints  # by record: it has enough padding for that
    can_trade: Ints  # by record: it can swap with whatever lies beneath it within its own sections


class Board(NamedTuple):
    offset: Ints  # by record; WAITING until placed
    bar: Ints  # by record
    floor: Ints  # by section: every waiting record lies above this
    slack: Ints  # by section: the bytes above the floor that may stay empty
    overhanging: Ints  # by section: the waiting records that may overhang
    crossing: Ints  # by section: the waiting records that are also in the one before


class Trail(NamedTuple):
    """The moves so far."""

    kind: Ints
    record: Ints
    begin: Ints  # the sections that it changed; for a BAR, those that its proof rests on
    end: Ints
    before: Ints  # the floor or the bar that it replaced
    length: Ints  # one number


@helper
def lowest_offset(pieces: Pieces, record: int, floor: int) -> int:
    alignment = pieces.alignment[record]
    aligned: int = floor if alignment == pieces.unit else floor + -floor % alignment
    return max(aligned, pieces.pinned[record])


@helper
def wall(board: Board, boundary: int, section: int) -> int:
    """The floor of a section beyond a boundary. If no waiting record crosses that, the sides are independent."""
    height: int = board.floor[section] if board.crossing[boundary] else NO_WALL
    return height


@helper
def with_walls(board: Board, begin: int, end: int) -> tuple[int, int]:
    return begin - (board.crossing[begin] > 0), end + (board.crossing[end] > 0)


@helper
def note(trail: Trail, kind: int, record: int, begin: int, end: int, before: int) -> None:
    move = trail.length[0]
    trail.kind[move], trail.record[move], trail.before[move] = kind, record, before
    trail.begin[move], trail.end[move] = begin, end
    trail.length[0] += 1


@helper
def place(pieces: Pieces, ceiling: Ceiling, board: Board, trail: Trail, record: int) -> bool:
    """Make a record the lowest in its sections, and say whether the rest still have room there."""
    begin, end = pieces.begin[record], pieces.end[record]
    floor = board.floor[begin]
    note(trail, PLACE, record, begin, end, floor)
    board.offset[record] = lowest_offset(pieces, record, floor)
    for other in range(pieces.first_from[end]):
        if board.bar[other] != FREE and pieces.end[other] > begin:
            sticks_out = begin < pieces.begin[other] or end > pieces.end[other]
            if sticks_out or board.bar[other] == BARRED:
                note(trail, UNBAR, other, 0, 0, board.bar[other])
                board.bar[other] = FREE
    return _book(pieces, ceiling, board, record, floor, 1)


@helper
def _book(pieces: Pieces, ceiling: Ceiling, board: Board, record: int, floor: int, sign: int) -> bool:
    """Enter a placement in the record's sections, or with a sign of -1 take it out again."""
    begin, end = pieces.begin[record], pieces.end[record]
    waste, top = board.offset[record] - floor, board.offset[record] + pieces.size[record]
    forgoes_overhang = ceiling.overhangs[record] and top <= ceiling.height
    has_room = True
    for section in range(begin, end):
        board.floor[section] = top if sign > 0 else floor
        board.crossing[section] -= sign * (section > begin)
        board.slack[section] -= sign * waste
        if forgoes_overhang:
            board.overhanging[section] -= sign
            if board.overhanging[section] == (sign < 0):
                board.slack[section] -= sign * pieces.unit
        has_room &= board.slack[section] >= 0
    return has_room


@helper
def set_floor(board: Board, begin: int, end: int, height: int) -> None:
    for section in range(begin, end):
        board.slack[section] -= height - board.floor[section]
        board.floor[section] = height


@helper
def undo(pieces: Pieces, ceiling: Ceiling, board: Board, trail: Trail) -> int:
    """Take back the latest move, and return its place on the trail."""
    trail.length[0] -= 1
    move: int = trail.length[0]
    record = trail.record[move]
    if trail.kind[move] == PLACE:
        _book(pieces, ceiling, board, record, trail.before[move], -1)
        board.offset[record] = WAITING
    elif trail.kind[move] == RAISE:
        set_floor(board, trail.begin[move], trail.end[move], trail.before[move])
    else:
        board.bar[record] = trail.before[move]
    return move
