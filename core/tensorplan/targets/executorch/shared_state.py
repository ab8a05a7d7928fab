"""State that must stay where it is, because other methods, or the application, look for it there."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tensorplan.formats.pte.graph import TracedMethod

SHARED_ARENA = 2  # where the exporter puts the state, with share_mutable_buffers


class SharedState(NamedTuple):
    pins: Mapping[tuple[int, int], int]  # by method and buffer, the offset that it must have
    fixed: frozenset[tuple[int, int]]  # the methods' arenas that hold nothing but state, and keep their sizes
    sharers: tuple[int, ...]  # the methods that have one SHARED_ARENA between them


def shared_state(methods: Sequence[TracedMethod]) -> SharedState:
    state = [
        (traced.number, buffer, tensor, tensor.address)
        for traced in methods
        for buffer in sorted(traced.flow.state)
        if (tensor := traced.method.tensors[buffer]).address and tensor.address.arena > 1
    ]
    with_others = {
        (traced.number, tensor.address.arena)
        for traced in methods
        for value, tensor in traced.method.tensors.items()
        if tensor.address and traced.flow.owners.get(value) == value and value not in traced.flow.state
    }
    fixed = frozenset((number, address.arena) for number, _, _, address in state) - with_others
    # A method that uses none of the state may still list its arena.
    sharers = tuple(
        traced.number
        for traced in methods
        if any(traced.method.arenas[SHARED_ARENA:][:1]) and (traced.number, SHARED_ARENA) not in with_others
    )
    counts = Counter((address, tensor.nbytes) for _, _, tensor, address in state)
    pins, by_name = dict[tuple[int, int], int](), dict[tuple[str, int], int]()
    for number, buffer, tensor, address in state:
        if number in sharers and address.arena == SHARED_ARENA and tensor.name:
            pins[number, buffer] = by_name.setdefault((tensor.name, tensor.nbytes), address.offset)
        elif (number, address.arena) in fixed or counts[address, tensor.nbytes] > 1:
            pins[number, buffer] = address.offset
    return SharedState(pins, fixed, sharers if sharers[1:] else ())
