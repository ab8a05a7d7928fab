"""Can some records be seated in given objects? Depth-first through time, never visiting a state twice.

Objects of one shape are interchangeable, so a record only chooses a shape. All that matters later of the choices
so far is the shapes of the records still alive, and few are alive at a time.
"""

from typing import NamedTuple

from tensorplan.kernel import helper, kernel
from tensorplan.records import Ints

NO_SHAPE = -1


class Guests(NamedTuple):
    """The records to seat, in order of birth."""

    first: Ints
    last: Ints
    sides: Ints


class Shapes(NamedTuple):
    """The objects, smallest first."""

    sides: Ints
    copies: Ints


class Seating(NamedTuple):
    shape: Ints  # by guest
    alive: Ints  # by guest: the earlier guests that are alive at its birth
    alive_count: Ints
    visited: Ints  # a hash table of whole states; a new one replaces an old, which at worst repeats some work


@kernel
def seat(guests: Guests, shapes: Shapes, seating: Seating, question: int, guest: int, steps: int) -> tuple[int, int]:
    """Go on from `guest`. Return the next one and the steps left: -1 if there is no way, and the count if done.

    `question` is a new number for each set of guests and shapes.
    """
    while 0 <= guest < len(guests.first) and steps > 0:
        steps -= 8 * (len(shapes.copies) + seating.alive_count[guest])
        seating.shape[guest] = _next_shape(guests, shapes, seating, guest)
        if seating.shape[guest] == NO_SHAPE:
            guest = guest - 1 if seating.alive_count[guest] else -1  # with nobody alive, the past is not to blame
        elif guest + 1 == len(guests.first) or _is_new_state(guests, seating, question, guest + 1):
            guest += 1
    return guest, steps


@helper
def _next_shape(guests: Guests, shapes: Shapes, seating: Seating, guest: int) -> int:
    for shape in range(seating.shape[guest] + 1, len(shapes.copies)):
        free = shapes.copies[shape]
        for axis in range(3):
            free *= shapes.sides[shape, axis] >= guests.sides[guest, axis]
        for place in range(seating.alive_count[guest] if free else 0):
            free -= seating.shape[seating.alive[guest, place]] == shape
        if free:
            return shape
    return NO_SHAPE


@helper
def _is_new_state(guests: Guests, seating: Seating, question: int, guest: int) -> bool:
    """Prepare a guest's turn. A state that was visited before has led nowhere."""
    count, slot = 0, guest
    seating.alive[guest - 1, seating.alive_count[guest - 1]] = guest - 1
    for place in range(seating.alive_count[guest - 1] + 1):
        other = seating.alive[guest - 1, place]
        if guests.last[other] >= guests.first[guest]:
            seating.alive[guest, count] = other
            slot = (slot * 1_000_003 + 7919 * seating.shape[other]) & 0x7FFF_FFFF
            count += 1
    seating.shape[guest], seating.alive_count[guest] = NO_SHAPE, count
    slot %= len(seating.visited)
    is_new = seating.visited[slot, 0] != question or seating.visited[slot, 1] != guest
    seating.visited[slot, 0], seating.visited[slot, 1] = question, guest
    for place in range(count):
        is_new |= seating.visited[slot, 2 + place] != seating.shape[seating.alive[guest, place]]
        seating.visited[slot, 2 + place] = seating.shape[seating.alive[guest, place]]
    return bool(is_new)
